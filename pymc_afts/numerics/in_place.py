"""Let a kernel reuse its first argument for a result, wherever nothing else needs that array."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from pytensor.compile import optdb
from pytensor.graph import Apply, FunctionGraph, node_rewriter
from pytensor.graph.rewriting.basic import WalkingGraphRewriter, dfs_rewriter

from pymc_afts.numerics.generated import KernelOp, jitted

_ON_A_COPY = "def kernel(first, *rest): return overwrite(first.copy(), *rest)"


class OverwritingOp(KernelOp):
    """Runs on a copy of its first input, until the compiler finds that it may run in place."""

    __props__ = ("in_place",)
    overwrite: ClassVar[Callable]
    reused: ClassVar[int]
    """The result that `overwrite` leaves in its first argument."""

    def __init__(self, in_place: bool = False) -> None:
        self.in_place = in_place
        self.destroy_map = {self.reused: [0]} if in_place else {}

    def kernel(self) -> Callable:
        overwrite = type(self).overwrite
        return overwrite if self.in_place else jitted(_ON_A_COPY, overwrite=overwrite)

    def run(self, *inputs: np.ndarray) -> Any:
        return type(self).overwrite(inputs[0].copy(), *inputs[1:])


@node_rewriter([OverwritingOp], inplace=True)
def run_in_place(fgraph: FunctionGraph, node: Apply) -> Any:
    return None if node.op.in_place else type(node.op)(in_place=True)(*node.inputs)


_where_safe = dfs_rewriter(run_in_place, failure_callback=WalkingGraphRewriter.warn_inplace)
optdb.register("afts_in_place", _where_safe, "fast_run", "inplace", position=50.1)
