"""Compile a graph with its small tensors turned into straight scalar code.

PyTensor compiles and allocates for each node. For priors and transforms, which are hundreds of
nodes on a few numbers, that costs far more than the arithmetic.
"""

from collections.abc import Sequence
from itertools import groupby
from math import prod

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile import Function, get_mode
from pytensor.graph import Apply, Constant, Variable
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.graph.traversal import toposort
from pytensor.tensor import TensorType

from pymc_afts.numerics.generated import GeneratedOp
from pymc_afts.numerics.stand_ins import add_up, check_shape, fill
from pymc_afts.numerics.terms import symbols, walk
from pymc_afts.numerics.unroll import NotUnrollable, unroll_node
from pymc_afts.numerics.writer import Code, Writer

SMALL = 48  # Entries. Beyond this a loop compiles faster than its unrolled form.
_LAST = 101  # After every rewrite that might know what to do with the original Ops.
_MODE = get_mode("NUMBA").register((dfs_rewriter(check_shape, fill, add_up), _LAST))


def compile_fused(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Function:
    """A Numba function of arrays, which must already have the inputs' types."""
    return pytensor.function(
        inputs, _Fusion(outputs).outputs, mode=_MODE, on_unused_input="ignore", trust_input=True
    )


class Straight(GeneratedOp):
    """Scalar code with no loop."""

    __props__ = ("code", "shapes")

    def __init__(self, code: Code, shapes: tuple[tuple[int, ...], ...]) -> None:
        self.code, self.shapes = code, shapes

    def __str__(self) -> str:
        return "Straight"

    def make_node(self, *inputs: Variable) -> Apply:
        return Apply(self, inputs, [pt.tensor(shape=shape) for shape in self.shapes])

    def source(self) -> Code:
        return self.code


class _Fusion:
    """Rebuilds a graph in stages: its large nodes, with one `Straight` between each two stages."""

    def __init__(self, outputs: Sequence[Variable]) -> None:
        self.entries: dict[Variable, np.ndarray] = {}
        self.leaves: dict[Variable, np.ndarray] = {}
        self.stage: dict[Variable, int] = {}
        large = [node for node in toposort(outputs) if not self._unroll(node)]
        used = dict.fromkeys([*(v for node in large for v in node.inputs), *outputs])
        work = [(self.stage[node.outputs[0]], False, node) for node in large]
        work += [(self.stage[v], True, v) for v in used if v in self.entries]
        self.new: dict[Variable, Variable] = {}
        for (_, small), group in groupby(sorted(work, key=lambda w: w[:2]), lambda w: w[:2]):
            (self._join if small else self._copy)([item for *_, item in group])
        self.outputs = [self.new.get(v, v) for v in outputs]

    def _unroll(self, node: Apply) -> bool:
        """Note the node's stage and, if it is small, its entries."""
        values = [self._entries_of(v) for v in node.inputs]
        results = []
        if all(v is not None for v in values) and all(_may_be_small(v) for v in node.outputs):
            try:
                results = unroll_node(node, values)  # type: ignore[arg-type]
            except NotUnrollable:
                results = []
        small = bool(results) and all(r.size <= SMALL for r in results)
        if small:
            self.entries.update(zip(node.outputs, results, strict=True))
        after = [self.stage.get(v, 0) + (not small and v in self.entries) for v in node.inputs]
        self.stage.update(dict.fromkeys(node.outputs, max(after, default=0)))
        return small

    def _entries_of(self, variable: Variable) -> np.ndarray | None:
        if variable in self.entries:
            return self.entries[variable]
        if not _may_be_small(variable):
            return None
        if isinstance(variable, Constant):
            return np.asarray(variable.data)
        if variable.type.dtype != "float64" or None in variable.type.shape:
            return None
        return self.leaves.setdefault(variable, symbols(variable.type.shape))

    def _copy(self, nodes: list[Apply]) -> None:
        for node in nodes:
            copy = node.clone_with_new_inputs([self.new.get(v, v) for v in node.inputs], False)
            self.new.update(zip(node.outputs, copy.outputs, strict=True))

    def _join(self, variables: list[Variable]) -> None:
        unknown = {v: self.entries[v] for v in variables if self.entries[v].dtype == object}
        results = {v: self.entries[v] for v in variables} | self._straight(unknown)
        for variable, result in results.items():
            self.new[variable] = _retyped(result, variable)

    def _straight(self, results: dict[Variable, np.ndarray]) -> dict[Variable, Variable]:
        if not results:
            return {}
        needed = set(walk(entry for entries in results.values() for entry in entries.flat))
        leaves = {v: e for v, e in self.leaves.items() if not needed.isdisjoint(e.flat)}
        code = Writer(len(leaves))
        for entries, argument in zip(leaves.values(), code.arguments, strict=True):
            code.load(entries, argument)
        source = code.finish([code.array(entries) for entries in results.values()])
        op = Straight(source, tuple(entries.shape for entries in results.values()))
        outputs = op(*[self.new.get(v, v) for v in leaves], return_list=True)
        return dict(zip(results, outputs, strict=True))


def _may_be_small(variable: Variable) -> bool:
    if isinstance(variable.type, TensorType):
        return prod(n or 1 for n in variable.type.shape) <= SMALL
    return isinstance(variable.type, pytensor.scalar.ScalarType)


def _retyped(value: Variable | np.ndarray, like: Variable) -> Variable:
    tensor = pt.as_tensor(value).astype(like.type.dtype)
    return tensor if isinstance(like.type, TensorType) else pt.scalar_from_tensor(tensor)
