"""Coordinates in which to sample a variable whose width depends on others. No prior changes."""

from typing import Any

import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable


class Rescaled(Transform):
    """(value - centre) / width, for a distribution whose parameters are those two."""

    name = "rescaled"
    ndim_supp = 0

    def forward(self, value: Any, *inputs: Any) -> TensorVariable:
        _, centre, width = inputs[:3]
        return (value - centre) / width

    def backward(self, value: Any, *inputs: Any) -> TensorVariable:
        _, centre, width = inputs[:3]
        return centre + width * value

    def log_jac_det(self, value: Any, *inputs: Any) -> TensorVariable:
        return pt.log(inputs[2])


class Standardised(Transform):
    """The log of an inverse gamma, less about its mean and over about its standard deviation.

    Each date says little of its own multiplier, so unstandardised they would pin `nu` in place.
    """

    name = "standardised"
    ndim_supp = 0

    def forward(self, value: Any, *inputs: Any) -> TensorVariable:
        alpha, beta = inputs[-2:]
        return pt.log(value * (alpha - 0.5) / beta) * pt.sqrt(alpha - 0.5)

    def backward(self, value: Any, *inputs: Any) -> TensorVariable:
        alpha, beta = inputs[-2:]
        return pt.exp(value / pt.sqrt(alpha - 0.5)) * beta / (alpha - 0.5)

    def log_jac_det(self, value: Any, *inputs: Any) -> TensorVariable:
        return pt.log(self.backward(value, *inputs)) - 0.5 * pt.log(inputs[-2] - 0.5)
