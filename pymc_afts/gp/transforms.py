"""Coordinates that help NUTS with a variable whose posterior width depends on other variables.

Such a variable makes a funnel, which no one step size suits. Measured in units of its own width
it makes none. The prior stays as it is.
"""

from typing import Any

import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable


class Rescaled(Transform):
    """Sample (value - centre) / width. The variable's first two parameters give those two."""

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
    """Sample an inverse gamma variable as the approximate z-score of its logarithm.

    t errors have one such variable for each date. Sampled as they are, their spread would fix
    the degrees of freedom `nu`, which could then move only as slowly as all of them together.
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
