"""One series' log density, summed over any number of series by the same compiled loop."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import prod

import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import rewrite_pregrad
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, rewrite_graph
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.tensor import TensorVariable

from pymc_afts.numerics.fusion import compile_fused
from pymc_afts.numerics.generated import GeneratedOp
from pymc_afts.numerics.graphs import digest
from pymc_afts.numerics.writer import Code

_TEXT = """
def kernel(points, edges, {names}):
    total, gradient = 0.0, np.empty(points.shape)
    for i in range(len(points)):
        start, stop = edges[i], edges[i + 1]
        value, slope = call0(points[i].copy(), {arguments})
        total += value[()]
        for k in range(len(slope)):
            gradient[i, k] = slope[k]
    return np.array(total), gradient
"""


def never_raising(logp: TensorVariable) -> TensorVariable:
    """A log density that is -inf at invalid parameters, simplified for its gradient."""
    rewrite = dfs_rewriter(local_check_parameter_to_ninf_switch)
    return rewrite_pregrad(rewrite_graph(logp, include=(), custom_rewrite=rewrite))


def pieces(flat: TensorVariable, shapes: Sequence[tuple[int, ...]]) -> list[TensorVariable]:
    """A vector, cut into tensors of these shapes."""
    edges = [0, *accumulate(map(prod, shapes))]
    return [
        flat[start:stop].reshape(shape) if shape else flat[start]
        for (start, stop), shape in zip(pairwise(edges), shapes, strict=True)
    ]


class EachSeries(GeneratedOp):
    """(points, edges, values by series, values by date) -> (sum of `logp`, gradient by points).

    `logp` is a function of one series' `point`, `known` values and `rows`. The dates of all
    series lie end to end, and those of series i run from edges[i] to edges[i + 1].
    """

    __props__ = ("equation",)

    def __init__(
        self,
        logp: TensorVariable,
        point: TensorVariable,
        known: Sequence[TensorVariable],
        rows: Sequence[TensorVariable],
    ) -> None:
        self.logp, self.point, self.known, self.rows = logp, point, list(known), list(rows)
        self.equation = digest([logp], [point, *known, *rows])

    def __str__(self) -> str:
        return "EachSeries"

    def make_node(self, points: TensorVariable, *data: TensorVariable) -> Apply:
        return Apply(self, [points, *data], [pt.dscalar(), points.type()])

    def source(self) -> Code:
        logp, inputs = never_raising(self.logp), [self.point, *self.known, *self.rows]
        slope = pytensor.grad(logp, self.point, disconnected_inputs="ignore")
        arguments = [f"np.asarray(known{k}[i]).copy()" for k in range(len(self.known))]
        arguments += [f"np.ascontiguousarray(rows{k}[start:stop])" for k in range(len(self.rows))]
        names = [f"known{k}" for k in range(len(self.known))]
        names += [f"rows{k}" for k in range(len(self.rows))]
        text = _TEXT.format(names=", ".join(names), arguments=", ".join(arguments))
        return Code(text, (compile_fused(inputs, [logp, slope]),))

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[i == 0] * 2 for i in range(len(node.inputs))]

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list:
        data = [DisconnectedType()() for _ in inputs[1:]]
        if isinstance(cotangents[1].type, DisconnectedType):
            return [cotangents[0] * outputs[1], *data]
        return [
            grad_not_implemented(self, 0, inputs[0], "A panel has no second derivative."),
            *data,
        ]
