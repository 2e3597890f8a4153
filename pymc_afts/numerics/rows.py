"""A Numba type for one matrix row held in vector registers.

The filters' matrices are too small for BLAS, and Numba leaves loops this short scalar. A row of
fixed width has ``+``, ``-`` and ``*`` with rows and floats, and compiles to SIMD instructions.
The width is the length of a tuple, ``states``, because a tuple's length is part of its type.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


class Row(types.Type):
    """The type of ``width`` floats."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.stored = ir.VectorType(ir.DoubleType(), width)
        # Whole registers, filled out with zeros, run nearly twice as fast as ragged ones.
        self.lanes = width if width < 3 else 4 * math.ceil(width / 4)
        self.vector = ir.VectorType(ir.DoubleType(), self.lanes)
        super().__init__(name=f"Row({width})")

    def __reduce__(self) -> tuple:
        return Row, (self.width,)


@register_model(Row)
class RowModel(models.PrimitiveModel):
    """Rows live in LLVM vectors."""

    def __init__(self, manager: Any, row: Row) -> None:
        super().__init__(manager, row, row.vector)


def _address(context: Any, builder: Any, signature: Any, args: Any, row: Row) -> ir.Value:
    """Point at the start of ``array[index]``, for the arguments ``(array, index, ...)``."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    ]
    index += [context.get_constant(types.intp, 0)] * (array_type.ndim - len(index))
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(first, row.stored.as_pointer())


def _pick(builder: Any, vector: ir.Value, positions: list[int]) -> ir.Value:
    """Gather from a vector; the position one past its end holds zero."""
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(positions)), positions)
    return builder.shuffle_vector(vector, ir.Constant(vector.type, None), mask)


def _as_vector(builder: Any, value: ir.Value, row: Row) -> ir.Value:
    if value.type == row.vector:
        return value
    first = builder.insert_element(ir.Constant(row.vector, None), value, ir.IntType(32)(0))
    return _pick(builder, first, [0] * row.lanes)


@intrinsic
def zeros(_: Any, states: Any) -> Any:
    """Return a row of zeros."""
    row = Row(len(states))
    return row(states), lambda *_: ir.Constant(row.vector, None)


@intrinsic
def load(_: Any, array: Any, index: Any, states: Any) -> Any:
    """Return the row that starts at ``array[index]``, in a C-contiguous array."""
    row = Row(len(states))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        address = _address(context, builder, signature, args, row)
        stored = builder.load(address, align=8, typ=row.stored)
        return _pick(builder, stored, [min(i, row.width) for i in range(row.lanes)])

    return (row(array, index, states), generate) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, index: Any, row: Any) -> Any:
    """Write a row from ``array[index]`` on, in a C-contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        stored = _pick(builder, args[2], list(range(row.width)))
        builder.store(stored, _address(context, builder, signature, args, row), align=8)

    return (types.none(array, index, row), generate) if array.layout == "C" else None


@intrinsic
def total(_: Any, row: Any) -> Any:
    """Return the sum of a row."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), row.vector])
        name = f"llvm.vector.reduce.fadd.v{row.lanes}f64"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [ir.DoubleType()(-0.0), args[0]], fastmath=("reassoc",))

    return types.float64(row), generate


@intrinsic
def previous(_: Any, row: Any) -> Any:
    """Return the row whose entry i is ``row[i - 1]``, with zero first."""
    positions = [i - 1 if 0 < i < row.width else row.lanes for i in range(row.lanes)]
    return row(row), lambda _, builder, __, args: _pick(builder, args[0], positions)


@intrinsic
def following(_: Any, row: Any) -> Any:
    """Return the row whose entry i is ``row[i + 1]``, with zero last."""
    positions = list(range(1, row.lanes + 1))
    return row(row), lambda _, builder, __, args: _pick(builder, args[0], positions)


def _define(operation: Callable, instruction: str) -> None:
    """Give rows an elementwise operation, whose left operand may be a float."""

    @type_callable(operation)
    def _(context: Any) -> Callable:
        return lambda left, right: right if isinstance(right, Row) else None

    @lower_builtin(operation, Row, Row)
    @lower_builtin(operation, types.float64, Row)
    def _(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        operands = [_as_vector(builder, value, signature.return_type) for value in args]
        return getattr(builder, instruction)(*operands, flags=("contract",))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
