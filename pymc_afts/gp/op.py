"""The compiled filter as PyTensor Ops."""

from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Variable
from pytensor.raise_op import CheckAndRaise

from pymc_afts.gp import filter, solver
from pymc_afts.numerics import rows
from pymc_afts.numerics.generated import KernelOp, jitted

_only_the_sum = CheckAndRaise(NotImplementedError, "Only the sum over dates has a gradient.")


class FilterOp(KernelOp):
    """A function of `solver`, for one number of states."""

    __props__ = ("states",)
    modules = (__name__, filter.__name__, rows.__name__, solver.__name__)
    function: ClassVar[str]

    def __init__(self, states: int) -> None:
        self.states = states

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor(value).astype("float64") for value in inputs]
        shapes = self.infer_shape([tensor.type.shape for tensor in tensors])
        return Apply(self, tensors, [pt.tensor(shape=shape, dtype="float64") for shape in shapes])

    def kernel(self) -> Callable:
        # The copies give every caller the same array types, and so the same compiled filter.
        run = getattr(solver, self.function)
        names = list(signature(run).parameters)[1:]
        copies = ", ".join(f"{name}.copy()" for name in names)
        text = f"def kernel({', '.join(names)}): return run(states, {copies})"
        return jitted(text, run=run, states=(False,) * self.states)

    def run(self, *inputs: np.ndarray) -> Any:
        return getattr(solver, self.function)(*solver.arguments(*inputs))


class Score(FilterOp):
    """The one-step log densities, and the gradient of their sum, in one call."""

    function = "score"

    def infer_shape(self, *arguments: Any) -> list:
        transition, _, cross, design, noise, y, *_ = arguments[-1]
        return [y[1:2], transition, cross, design, noise, y]

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list[Variable]:
        by_date, *others = cotangents
        gradients = [grad_not_implemented(self, i, value) for i, value in enumerate(inputs)]
        if all(isinstance(other.type, DisconnectedType) for other in others):
            weight = _only_the_sum(by_date[0], pt.eq(by_date, by_date[0]).all())
            gradients[0], *gradients[2:6] = (weight * gradient for gradient in outputs[1:])
        return gradients


class Innovations(FilterOp):
    """The one-step errors and their variances, for a law other than the normal."""

    function = "innovations"

    def infer_shape(self, *arguments: Any) -> list:
        return 2 * [arguments[-1][-1]]

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list[Variable]:
        _, d_transition, *rest = Score(self.states)(*inputs, *cotangents)
        return [d_transition, grad_not_implemented(self, 1, inputs[1]), *rest]


class PathsFromShocks(FilterOp):
    """Paths with the system's covariance, from standard normals."""

    function = "paths_from_shocks"

    def infer_shape(self, *arguments: Any) -> list:
        return [arguments[-1][-1]]
