"""Evaluate a PyTensor graph of small tensors on arrays of scalar terms."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import TypeCastingOp
from pytensor.graph import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import basic, subtensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.math import Dot
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape

from pymc_afts.numerics.terms import Scalar, Term, term

# These only move or add up the entries of an array, so their own Python code handles terms.
_REARRANGING = (
    DimShuffle,
    basic.ExtractDiag,
    basic.Split,
    Reshape,
    Shape,
    Shape_i,
    SpecifyShape,
    subtensor.Subtensor,
    subtensor.IncSubtensor,
    subtensor.AdvancedSubtensor,
    subtensor.AdvancedIncSubtensor,
)
_SCALAR: dict[type, Callable[..., Scalar]] = {
    ps.Add: lambda *xs: reduce(partial(term, "add"), xs),
    ps.Mul: lambda *xs: reduce(partial(term, "mul"), xs),
    ps.Sub: lambda x, y: x + -1.0 * y,
    ps.Neg: lambda x: -1.0 * x,
    ps.Sqr: lambda x: x * x,
    ps.TrueDiv: lambda x, y: x * term("reciprocal", y),
    ps.AND: lambda x, y: x * y,
    ps.OR: partial(term, "maximum"),
    ps.Invert: lambda x: 1.0 + -1.0 * x,
    ps.Second: lambda _, y: y,
    ps.Identity: lambda x: x,
    ps.Cast: lambda x: x,
}
_NAMED: tuple = (ps.Reciprocal, ps.Pow, ps.Sqrt, ps.Exp, ps.Log, ps.Log1p, ps.Abs, ps.Switch)
_NAMED += (ps.LT, ps.LE, ps.GT, ps.GE, ps.EQ, ps.NEQ, ps.Maximum, ps.Minimum, ps.GammaLn)
_SCALAR |= {kind: partial(term, kind.__name__.lower()) for kind in _NAMED}


class NotUnrollable(NotImplementedError):
    """The operation has no scalar form."""


def unroll(
    inputs: Sequence[Variable], outputs: Sequence[Variable], values: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """The outputs of a graph, entry by entry, given the entries of its inputs."""
    known = dict(zip(inputs, values, strict=True))

    def value(variable: Variable) -> np.ndarray:
        return np.asarray(variable.data) if isinstance(variable, Constant) else known[variable]

    for node in toposort(outputs, blockers=inputs):
        results = unroll_node(node, [value(v) for v in node.inputs])
        known.update(zip(node.outputs, results, strict=True))
    return [value(v) for v in outputs]


def unroll_node(node: Apply, values: list[np.ndarray]) -> list[np.ndarray]:
    """One node's outputs. Those with no unknown in them are ordinary numeric arrays."""
    if isinstance(node.op, OpFromGraph):
        return unroll(node.op.fgraph.inputs, node.op.fgraph.outputs, values)
    if isinstance(node.op, _REARRANGING) or all(v.dtype != object for v in values):
        results = _perform(node, values)
    else:
        results = [_symbolic(node, values)]
    return [_settle(r, out.type.dtype) for r, out in zip(results, node.outputs, strict=True)]


def _settle(result: Any, dtype: str) -> np.ndarray:
    result = np.asarray(result)
    if result.dtype == object:  # Setting one entry leaves it wrapped in an array of no dimensions.
        result = np.asarray(np.frompyfunc(lambda x: np.asarray(x).item(), 1, 1)(result), object)
    unknown = result.dtype == object and any(isinstance(x, Term) for x in result.flat)
    return result if unknown else result.astype(dtype)


def _perform(node: Apply, values: list[np.ndarray]) -> list[Any]:
    pairs = list(zip(node.inputs, values, strict=True))
    if any(v.dtype == object and not i.type.dtype.startswith("float") for i, v in pairs):
        raise NotUnrollable(f"{node.op} is indexed by an unknown")
    if any(v.dtype == object for v in values):
        values = [v.astype(object) if i.type.dtype.startswith("float") else v for i, v in pairs]
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    with np.errstate(all="ignore"):
        node.op.perform(node, [v.copy() for v in values], storage)
    return [cell[0] for cell in storage]


def _symbolic(node: Apply, values: list[np.ndarray]) -> Any:
    op, (first, *rest) = node.op, values
    entries = [v.astype(object) for v in values]
    numeric_rest = all(v.dtype != object for v in rest)
    match op:
        case Elemwise():
            return _entrywise(op.scalar_op, node, len(values))(*entries)
        case CAReduce():
            axes = range(first.ndim) if op.axis is None else op.axis
            return reduce(_entrywise(op.scalar_op, node, 2).reduce, sorted(axes)[::-1], first)
        case Dot() | Blockwise(core_op=Dot()):
            return np.matmul(*entries)
        case CumOp():
            return (np.cumsum if op.mode == "add" else np.cumprod)(first, axis=op.axis)
        case basic.MakeVector():
            return np.stack(entries)
        case basic.Join():
            return np.concatenate(entries, axis=op.axis)
        case basic.Alloc() if numeric_rest:
            return np.broadcast_to(first, [int(n) for n in rest])
        case CheckAndRaise() if numeric_rest and all(rest):
            return first
        case TypeCastingOp():
            return first
    raise NotUnrollable(f"{op} has no scalar form")


def _entrywise(op: ps.ScalarOp, node: Apply, arity: int) -> np.ufunc:
    """Terms are floats, with 0 and 1 for truth values, so integer arithmetic has no place."""
    integer = "int" in node.outputs[0].type.dtype and node.inputs[0].type.dtype != "bool"
    if integer or op.nout > 1:
        raise NotUnrollable(f"{op} has no scalar form")
    return np.frompyfunc(_SCALAR.get(type(op), partial(term, op)), arity, 1)
