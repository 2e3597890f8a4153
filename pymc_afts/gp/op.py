"""The compiled filter as PyTensor Ops."""

from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op, Variable
from pytensor.link.numba.dispatch import basic
from pytensor.raise_op import CheckAndRaise

from pymc_afts.gp import filter, rows, solver

_only_the_sum = CheckAndRaise(NotImplementedError, "Only the sum over dates has a gradient.")


class FilterOp(Op):
    """A function of `solver`, for one number of states."""

    __props__ = ("states",)
    function: ClassVar[str]

    def __init__(self, states: int) -> None:
        self.states = states

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor(value).astype("float64") for value in inputs]
        shapes = self.infer_shape([tensor.type.shape for tensor in tensors])
        return Apply(self, tensors, [pt.tensor(shape=shape, dtype="float64") for shape in shapes])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], outputs: list) -> None:
        results = getattr(solver, self.function)(*solver.arguments(*inputs))
        for cell, result in zip(outputs, results if len(outputs) > 1 else [results], strict=True):
            cell[0] = result


class Score(FilterOp):
    """The one-step log densities, and the gradient of their sum, in one call."""

    function = "score"

    def infer_shape(self, *arguments: Any) -> list:
        transition, _, *rest = arguments[-1]
        return [rest[-1][1:2], transition, *rest]

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list[Variable]:
        by_date, *others = cotangents
        if not all(isinstance(other.type, DisconnectedType) for other in others):
            return [grad_not_implemented(self, i, value) for i, value in enumerate(inputs)]
        weight = _only_the_sum(by_date[0], pt.eq(by_date, by_date[0]).all())
        d_transition, *rest = (weight * gradient for gradient in outputs[1:])
        return [d_transition, grad_not_implemented(self, 1, inputs[1]), *rest]


class PathsFromShocks(FilterOp):
    """Paths with the system's covariance, from standard normals."""

    function = "paths_from_shocks"

    def infer_shape(self, *arguments: Any) -> list:
        return [arguments[-1][-1]]


@basic.register_funcify_and_cache_key(FilterOp)
def _(op: FilterOp, node: Apply, **_: Any) -> tuple[Callable, str]:
    # The copies give every caller the same array types, and so the same compiled filter.
    names = [f"x{i}" for i in range(len(node.inputs))]
    copies = ", ".join(f"{name}.copy()" for name in names)
    text = f"def {op.function}({', '.join(names)}): return run(states, {copies})"
    scope = {
        "__name__": __name__,
        "run": getattr(solver, op.function),
        "states": (False,) * op.states,
    }
    function = basic.compile_numba_function_src(text, op.function, scope)
    files = (__file__, filter.__file__, rows.__file__, solver.__file__)
    source = "".join(Path(file).read_text() for file in files)
    return basic.numba_njit(function), sha256(f"{op.states}{text}{source}".encode()).hexdigest()
