"""Loops over the dates for a step that is too large to unroll, or has no scalar form.

PyTensor compiles the step, linear algebra included. The loop holds the arrays and calls it.
"""

from collections.abc import Sequence

from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.graph import Variable, clone_replace, rewrite_graph
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.graph.traversal import ancestors, explicit_graph_inputs, toposort
from pytensor.tensor import TensorType, TensorVariable
from pytensor.tensor.basic import infer_static_shape

from pymc_afts.numerics.fusion import compile_fused
from pymc_afts.numerics.lock import locked
from pymc_afts.numerics.step import Step, pull_back
from pymc_afts.numerics.writer import Array, Code, Writer

# A PyMC density in a step then gives -inf for a bad parameter, as it does in a model.
_NEVER_RAISE = dfs_rewriter(local_check_parameter_to_ninf_switch)


@locked
def forward(step: Step, writer: type[Writer] = Writer) -> Code:
    """(first states, sequences, constants) -> (last states, outputs by date)."""
    loop = _Loop(step, writer)
    code = loop.code
    last = [loop.allocate(state) for state in loop.states]
    by_date = [loop.allocate(output, by_date=True) for output in loop.outputs]
    with code.block("for t in range(n)"):
        loop.load_rows()
        results = loop.compute(loop.following + loop.outputs)
        code.copy(loop.held(loop.states) + by_date, results)
    code.copy(last, loop.held(loop.states))
    return code.finish([array.name for array in last + by_date])


@locked
def adjoint(step: Step, wanted: tuple[int, ...]) -> Code:
    """(first states, sequences, constants) -> the step's one output summed, and its gradients.

    `wanted` picks the results: 0 is the sum, and i + 1 its gradient by input i.
    """
    loop = _Loop(step)
    if wanted == (0,):
        return _total(loop)
    code, (output,) = loop.code, loop.outputs
    inputs = loop.states + loop.rows + loop.constants
    asked = [inputs[i - 1] for i in wanted if i]
    rows = [row for row in loop.rows if row in asked]
    constants = [constant for constant in loop.constants if constant in asked]
    fixed = [v for v, formula in loop.fixed.items() if set(ancestors([formula])) & set(constants)]

    # The gradient of all later dates' outputs by the next states, and sums over those dates.
    future, sums, (total,) = loop.zeros(loop.states), loop.zeros(fixed), loop.zeros([output])
    stored = [loop.allocate(row, by_date=True) for row in rows]
    gradients = pull_back([output, *loop.following], [1.0, *future], loop.states + rows + fixed)
    cut = len(future) + len(stored)

    tape = _tape(loop)
    with code.block("for t in range(n - 1, -1, -1)"):
        loop.load_rows()
        code.copy(loop.held(loop.states), tape)
        results = loop.compute([*gradients, output])
        code.copy(loop.held(future) + stored, results[:cut])
        code.copy(loop.held([*sums, total]), results[cut:], "+=")

    by_constant = [loop.allocate(constant) for constant in constants]
    formulas = [loop.fixed[v] for v in fixed]
    code.copy(by_constant, loop.compute(pull_back(formulas, sums, constants)))
    arrays = loop.held(future) + stored + by_constant
    found = dict(zip(loop.states + rows + constants, arrays, strict=True))
    return code.finish([(found[inputs[i - 1]] if i else loop.arrays[total]).name for i in wanted])


class _Loop:
    """The start of every loop: the arguments in arrays of our own, and what no date changes."""

    def __init__(self, step: Step, writer: type[Writer] = Writer) -> None:
        inputs, results = step.thawed()
        results = rewrite_graph(results, include=(), custom_rewrite=_NEVER_RAISE)
        self.code = writer(len(inputs))
        self.arrays: dict[Variable, Array] = {v: self.code.zeros(_shape(v)) for v in inputs}
        self.states, self.rows, self.constants = step.split(inputs)
        starts, sequences, given = step.split(self.code.arguments)
        self.code.count_dates(sequences[0])
        self.sequences = _arrays(sequences, self.rows, by_date=True)
        once = self.states + self.constants
        self.code.copy(self.held(once), _arrays(starts + given, once))

        # Each stands in the step for a formula of the constants, which is computed here.
        self.fixed = {v.type(): v for v in _invariants(results, self.states + self.rows)}
        results = clone_replace(results, {formula: v for v, formula in self.fixed.items()})
        self.following, self.outputs = results[: step.states], results[step.states :]
        self.arrays.update(zip(self.fixed, self.compute(list(self.fixed.values())), strict=True))

    def held(self, variables: Sequence[Variable]) -> list[Array]:
        return [self.arrays[v] for v in variables]

    def zeros(self, like: Sequence[TensorVariable]) -> list[TensorVariable]:
        """New variables, whose arrays start at zero."""
        new = {v.type(): self.code.zeros(_shape(v)) for v in like}
        self.arrays |= new
        return list(new)

    def allocate(self, like: TensorVariable, by_date: bool = False) -> Array:
        shape = _shape(like)
        return Array(self.code.allocate(*["n"] * by_date, *shape), shape, by_date)

    def load_rows(self) -> None:
        self.code.copy(self.held(self.rows), self.sequences)

    def compute(self, outputs: list[TensorVariable]) -> list[Array]:
        """Write a call that computes `outputs` from the variables that are held."""
        if not outputs:
            return []
        needed = set(ancestors(outputs))
        inputs = [v for v in self.arrays if v in needed]
        arguments = [array.name for array in self.held(inputs)]
        names = self.code.call(compile_fused(inputs, outputs), arguments, len(outputs))
        return [Array(name, v.type.shape) for name, v in zip(names, outputs, strict=True)]


def _total(loop: _Loop) -> Code:
    """The sum alone needs no tape and no way back."""
    total = loop.code.zeros(())
    with loop.code.block("for t in range(n)"):
        loop.load_rows()
        *following, output = loop.compute(loop.following + loop.outputs)
        loop.code.copy(loop.held(loop.states), following)
        loop.code.copy([total], [output], "+=")
    return loop.code.finish([total.name])


def _tape(loop: _Loop) -> list[Array]:
    """Run forward and keep each date's states, from which the way back recomputes the rest."""
    tape = [loop.allocate(state, by_date=True) for state in loop.states]
    with loop.code.block("for t in range(n)"):
        loop.load_rows()
        loop.code.copy(tape, loop.held(loop.states))
        loop.code.copy(loop.held(loop.states), loop.compute(loop.following))
    return tape


def _invariants(outputs: list[TensorVariable], varying: list[TensorVariable]) -> list[Variable]:
    """The largest parts of a graph that follow from its inputs, but from none that is `varying`."""
    moving = set(varying)
    fixed = set(explicit_graph_inputs(outputs)) - moving
    for node in toposort(outputs):
        if not moving.isdisjoint(node.inputs):
            moving.update(node.outputs)
        elif not fixed.isdisjoint(node.inputs):
            fixed.update(node.outputs)
    arrays = set(filter(_is_float_array, fixed))
    return [v for v in ancestors(outputs, blockers=arrays) if v in arrays]


def _is_float_array(variable: Variable) -> bool:
    kind = variable.type
    return isinstance(kind, TensorType) and kind.dtype == "float64" and None not in kind.shape


def _arrays(names: list[str], like: list[TensorVariable], by_date: bool = False) -> list[Array]:
    return [Array(name, _shape(v), by_date) for name, v in zip(names, like, strict=True)]


def _shape(variable: TensorVariable) -> tuple[int, ...]:
    """Some operations, such as `pt.diag`, leave out of their type a shape that can be inferred."""
    shape = variable.type.shape
    if None in shape:
        shape = tuple(infer_static_shape(tuple(variable.shape))[1])
    if None in shape:
        raise ValueError(f"A step's outputs must keep their shapes, unlike {variable}.")
    return shape
