"""Have `pm.sample` take slice steps on the variables in which the likelihood jumps.

Jumps cap NUTS's acceptance at any step size, so its warm-up shrinks the step to nothing. Given
these variables the density is smooth, and NUTS can sample the rest.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pymc as pm
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import Competence
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable


class SliceOverJumps(pm.Slice):
    """Bids for the variables that `slice_jumps` has marked, and for no others."""

    @staticmethod
    def competence(var: TensorVariable, has_grad: bool) -> Competence:
        is_marked = getattr(var.tag, "slice_over_jumps", False)
        return Competence.IDEAL if is_marked else Competence.INCOMPATIBLE


STEP_METHODS.append(SliceOverJumps)


def slice_jumps(
    spec: Any, parameters: Mapping[str, TensorVariable], free: Sequence[TensorVariable]
) -> None:
    """Mark those of the `free` variables that can move a residual across a variance's threshold."""
    if not (hasattr(spec, "mean") and spec.variance.has_jumps):
        return
    names = parameters if getattr(spec.mean, "in_mean", False) else spec.mean.shapes
    moving = [value for name, value in parameters.items() if name in names]
    for variable in set(free).intersection(ancestors(moving)):
        variable.tag.slice_over_jumps = True
