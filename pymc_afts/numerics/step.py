"""One date of a recursion, as a graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.gradient import grad
from pytensor.graph import Apply, Variable
from pytensor.graph.fg import FrozenFunctionGraph
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.math import Dot


@dataclass(frozen=True)
class Step:
    """The graph (states, a row of each sequence, constants) -> (next states, outputs)."""

    graph: FrozenFunctionGraph
    states: int
    sequences: int

    def split[T](self, inputs: Sequence[T]) -> tuple[list[T], list[T], list[T]]:
        """The states, the sequences (or their rows) and the constants among `inputs`."""
        first, second = self.states, self.states + self.sequences
        return list(inputs[:first]), list(inputs[first:second]), list(inputs[second:])

    def thawed(self) -> tuple[list[TensorVariable], list[TensorVariable]]:
        """The inputs and outputs of a copy of the graph, which can be built on."""
        inputs = [v.type() for v in self.graph.inputs]
        return inputs, self.graph.bind(inputs)

    @property
    def size(self) -> int:
        """About how many scalars the step reads and computes."""
        return sum(map(_entries, self.graph.inputs)) + sum(map(_arithmetic, self.graph.apply_nodes))


def pull_back(
    outputs: Sequence[TensorVariable], weights: Sequence, inputs: Sequence[TensorVariable]
) -> list[TensorVariable]:
    """The gradient of sum(weight * output) by each input."""
    cost = pt.add(0.0, *[(v * weight).sum() for v, weight in zip(outputs, weights, strict=True)])
    return grad(cost, list(inputs), disconnected_inputs="ignore")


def _arithmetic(node: Apply) -> int:
    match getattr(node.op, "core_op", node.op):
        case OpFromGraph() as inner:
            return sum(map(_arithmetic, inner.fgraph.apply_nodes))
        case Elemwise():
            return _entries(node.outputs[0])
        case Dot():
            return _entries(node.outputs[0]) * (node.inputs[0].type.shape[-1] or 1)
    return 0


def _entries(variable: Variable) -> int:
    return prod(1 if n is None else n for n in variable.type.shape)
