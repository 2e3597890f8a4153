"""Plain loops in place of three Ops that each take Numba seconds to compile.

PyTensor's versions format their error messages, or sort their axes, in compiled code.
"""

from typing import Any

from pytensor.graph import Apply, FunctionGraph, Variable, node_rewriter
from pytensor.tensor.basic import Alloc
from pytensor.tensor.math import Sum
from pytensor.tensor.shape import SpecifyShape

from pymc_afts.numerics.generated import GeneratedOp
from pymc_afts.numerics.writer import Code, Writer


class StandIn(GeneratedOp):
    __props__ = ("code", "result", "is_view")

    def __init__(self, code: Code, result: Any, is_view: bool = False) -> None:
        self.code, self.result, self.is_view = code, result, is_view
        self.view_map = {0: [0]} if is_view else {}

    def make_node(self, *inputs: Variable) -> Apply:
        return Apply(self, inputs, [self.result()])

    def source(self) -> Code:
        return self.code


@node_rewriter([SpecifyShape])
def check_shape(fgraph: FunctionGraph, node: Apply) -> Any:
    (value, *lengths), result = node.inputs, node.outputs[0].type
    given = {axis: n for axis, n in enumerate(lengths) if hasattr(n.type, "dtype")}
    code = Writer(1 + len(given))
    for axis, length in zip(given, code.arguments[1:], strict=True):
        with code.block(f"if a0.shape[{axis}] != {length}.item()"):
            code.line("raise ValueError('A variable does not have its declared shape.')")
    return [StandIn(code.finish(["a0"]), result, is_view=True)(value, *given.values())]


@node_rewriter([Alloc])
def fill(fgraph: FunctionGraph, node: Apply) -> Any:
    value, result = node.inputs[0], node.outputs[0].type
    if result.dtype != "float64" or not all(value.broadcastable):
        return None
    code = Writer(len(node.inputs))
    out = code.allocate(*[f"{length}.item()" for length in code.arguments[1:]])
    code.line(f"{out}.fill(a0.item())")
    return [StandIn(code.finish([out]), result)(*node.inputs)]


@node_rewriter([Sum])
def add_up(fgraph: FunctionGraph, node: Apply) -> Any:
    (value,), result = node.inputs, node.outputs[0].type
    if result.dtype != "float64" or not result.ndim:
        return None
    axes, code = range(value.ndim), Writer(1)
    kept = [axis for axis in axes if axis not in node.op.axis]
    out = code.allocate(*[f"a0.shape[{axis}]" for axis in kept])
    code.line(f"{out}.fill(0.0)")
    for axis in axes:
        code.line("    " * axis + f"for i{axis} in range(a0.shape[{axis}]):")
    target, entry = (", ".join(f"i{axis}" for axis in some) for some in (kept, axes))
    code.line("    " * value.ndim + f"{out}[{target}] += a0[{entry}]")
    return [StandIn(code.finish([out]), result)(value)]
