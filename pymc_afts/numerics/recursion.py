"""The recursion driver: `pytensor.scan`, run as a tight loop wherever Numba can run."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.gradient import DisconnectedType, grad
from pytensor.graph import Apply, FunctionGraph, node_rewriter
from pytensor.graph.fg import FrozenFunctionGraph
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.tensor import TensorVariable
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.basic import register_canonicalize, register_specialize

from pymc_afts.numerics import array_loops, loops
from pymc_afts.numerics.generated import GeneratedOp
from pymc_afts.numerics.step import Step
from pymc_afts.numerics.unroll import NotUnrollable
from pymc_afts.numerics.writer import Code, Writer

type Tensors = dict[str, TensorVariable]

# Unrolled, a step of this size takes half a minute to compile, and twice the size takes over a
# minute. On arrays any size takes half a minute. It is Hamilton's form with about 100 states.
MOST_SCALARS = 2000


def recur(
    step: Callable[[Tensors, Tensors, Tensors], tuple[Tensors, Tensors]],
    state: Tensors,
    sequences: Tensors,
    constants: Tensors,
) -> tuple[Tensors, Tensors]:
    """Scan `step(state, row, constants) -> (next state, outputs)` over the dates.

    Every shape but the number of dates must be static. A small step is unrolled to scalars; a
    large one, or one with linear algebra, runs on arrays. Returns the last state, and the outputs
    by date.
    """
    groups = [
        {k: pt.cast(v, "float64") for k, v in g.items()} for g in (state, sequences, constants)
    ]
    now, row, fixed = (
        {name: v.type.clone(shape=v.type.shape[skip:])() for name, v in group.items()}
        for group, skip in zip(groups, (0, 1, 0), strict=True)
    )
    following, outputs = step(now, row, fixed)
    graph = FrozenFunctionGraph.from_io(
        [*now.values(), *row.values(), *fixed.values()],
        [pt.specify_shape(following[name], now[name].type.shape) for name in now]
        + [pt.cast(output, "float64") for output in outputs.values()],
    )
    recursion = Recursion(Step(graph, len(now), len(row)))
    results = recursion(*[v for group in groups for v in group.values()], return_list=True)
    last, by_date = results[: len(now)], results[len(now) :]
    return dict(zip(now, last, strict=True)), dict(zip(outputs, by_date, strict=True))


def forward_loop(step: Step, writer: type[Writer] = Writer) -> Code:
    return _write(loops.forward, array_loops.forward, step, writer)


def _write(unrolled: Callable, on_arrays: Callable, step: Step, option: Any) -> Code:
    """Scalars are the quickest to run, but their code grows with the step."""
    if unknown := [v.type.shape for v in step.graph.inputs if None in v.type.shape]:
        raise ValueError(
            f"A recursion needs every length but the number of dates, and got {unknown[0]}. "
            "Give it with pt.specify_shape."
        )
    if step.size <= MOST_SCALARS:
        with suppress(NotUnrollable):
            return unrolled(step, option)
    return on_arrays(step, option)


class Recursion(GeneratedOp):
    """(first states, sequences, constants) -> (last states, outputs by date)."""

    __props__ = ("step",)

    def __init__(self, step: Step) -> None:
        self.step = step

    def __str__(self) -> str:
        return "Recursion"

    def make_node(self, *inputs: TensorVariable) -> Apply:
        states, dates = self.step.states, inputs[self.step.states].type.shape[0]
        shapes = [output.type.shape for output in self.step.graph.outputs]
        shapes[states:] = [(dates, *shape) for shape in shapes[states:]]
        return Apply(self, inputs, [pt.tensor(dtype="float64", shape=s) for s in shapes])

    def source(self) -> Code:
        return forward_loop(self.step)

    def scan(self, *inputs: TensorVariable) -> list[TensorVariable]:
        """The same outputs, from the plain `pytensor.scan`."""
        step = self.step
        states, sequences, constants = step.split(inputs)

        def body(*args: TensorVariable) -> list[TensorVariable]:
            rows, rest = args[: step.sequences], args[step.sequences :]
            values = [*rest[: step.states], *rows, *rest[step.states :]]
            shaped = zip(values, step.graph.inputs, strict=True)
            return step.graph.bind([pt.specify_shape(v, like.type.shape) for v, like in shaped])

        results = pytensor.scan(
            body,
            sequences=sequences,
            outputs_info=states + [None] * (len(step.graph.outputs) - step.states),
            non_sequences=constants,
            strict=True,
            return_list=True,
            return_updates=False,
        )
        return [path[-1] for path in results[: step.states]] + results[step.states :]

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list:
        """The gradient of sum(cotangent * output), with the cotangents as further sequences."""
        step = self.step
        used = {i: c for i, c in enumerate(cotangents) if not isinstance(c.type, DisconnectedType)}
        if min(used) < step.states:
            raise NotImplementedError("The last state of a recursion has no gradient.")
        arguments, results = step.thawed()
        weights = [results[i].type() for i in used]
        output = pt.add(*[(results[i] * w).sum() for i, w in zip(used, weights, strict=True)])
        cut = step.states + step.sequences
        graph = FrozenFunctionGraph.from_io(
            [*arguments[:cut], *weights, *arguments[cut:]], [*results[: step.states], output]
        )
        total = Total(Step(graph, step.states, step.sequences + len(used)))
        _, *gradients = total(*inputs[:cut], *used.values(), *inputs[cut:])
        return gradients[:cut] + gradients[cut + len(used) :]


class Total(GeneratedOp):
    """A recursion's one output summed over dates, then that sum's gradient by each input.

    `wanted` picks among those results, so that the loop skips the others.
    """

    __props__ = ("step", "wanted")

    def __init__(self, step: Step, wanted: tuple[int, ...] | None = None) -> None:
        self.step = step
        self.wanted = wanted or tuple(range(len(step.graph.inputs) + 1))

    def __str__(self) -> str:
        return "Total"

    def make_node(self, *inputs: TensorVariable) -> Apply:
        results = [pt.dscalar(), *[pt.tensor(dtype="float64", shape=v.type.shape) for v in inputs]]
        return Apply(self, inputs, [results[i] for i in self.wanted])

    def source(self) -> Code:
        return _write(loops.adjoint, array_loops.adjoint, self.step, self.wanted)

    def scan(self, *inputs: TensorVariable) -> list[TensorVariable]:
        """The same outputs, from the plain `pytensor.scan` and PyTensor's gradient of it."""
        apart = [v.copy() for v in inputs]
        total = Recursion(self.step).scan(*apart)[-1].sum()
        results = [
            total,
            *grad(total, apart, consider_constant=apart, disconnected_inputs="ignore"),
        ]
        return [results[i] for i in self.wanted]

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list:
        if all(isinstance(c.type, DisconnectedType) for c in cotangents[1:]) and not self.wanted[0]:
            return [cotangents[0] * gradient for gradient in Total(self.step)(*inputs)[1:]]
        # Second derivatives are rare enough to leave to the plain scan.
        apart = [v.copy() for v in inputs]
        pairs = zip(self.scan(*apart), cotangents, strict=True)
        known = {out: c for out, c in pairs if not isinstance(c.type, DisconnectedType)}
        return grad(None, apart, apart, known_grads=known, disconnected_inputs="ignore")


@register_canonicalize
@node_rewriter([Sum])
def sum_inside_the_loop(fgraph: FunctionGraph, node: Apply) -> Any:
    """A summed log-likelihood gets its value and gradient from one pass, with no array of terms."""
    (terms,) = node.inputs
    if not (terms.owner and isinstance(terms.owner.op, Recursion) and terms.ndim == 1):
        return None
    step = terms.owner.op.step
    if terms.index < step.states or node.outputs[0].ndim:
        return None
    arguments, results = step.thawed()
    graph = FrozenFunctionGraph.from_io(arguments, [*results[: step.states], results[terms.index]])
    return Total(Step(graph, step.states, step.sequences))(*terms.owner.inputs)[:1]


@node_rewriter([Total])
def skip_unused_gradients(fgraph: FunctionGraph, node: Apply) -> Any:
    pairs = zip(node.op.wanted, node.outputs, strict=True)
    used = {i: output for i, output in pairs if fgraph.clients[output]}
    if len(used) == len(node.outputs):
        return None
    fewer = Total(node.op.step, tuple(used))(*node.inputs, return_list=True)
    return dict(zip(used.values(), fewer, strict=True))


@node_rewriter([Recursion, Total])
def run_the_plain_scan(fgraph: FunctionGraph, node: Apply) -> Any:
    return node.op.scan(*node.inputs)


register_specialize(skip_unused_gradients)
optdb.register(
    "afts_plain_scan", dfs_rewriter(run_the_plain_scan), "jax", "pytorch", "mlx", position=0.05
)
