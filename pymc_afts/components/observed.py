"""The observed variable of a model: one `pm.CustomDist` with a density for each date."""

from collections.abc import Callable

import pymc as pm
import pytensor.tensor as pt

from pymc_afts.components.parameters import Tensor, Tensors


def declare_y(
    inputs: Tensors,
    logp: Callable[[Tensor, Tensors], Tensor],
    draw: Callable[[Tensors, Tensor], Tensor],
    dims: tuple[str, ...],
    class_name: str,
) -> Tensor:
    """Add `y`, observed at the model's "y_data". `draw` is also given the number of dates."""
    y, shapes = pm.modelcontext(None)["y_data"], {k: v.type.shape for k, v in inputs.items()}

    def named(values: tuple) -> Tensors:
        # PyMC hands the inputs back by position, and without their static shapes.
        return {k: pt.specify_shape(v, shapes[k]) for k, v in zip(shapes, values, strict=False)}

    core = [",".join(f"n{i}_{j}" for j in range(v.ndim)) for i, v in enumerate(inputs.values())]
    return pm.CustomDist(
        "y",
        *inputs.values(),
        logp=lambda y, *values: logp(y, named(values)),
        dist=lambda *values_and_size: draw(named(values_and_size), values_and_size[-1]),
        signature=f"({'),('.join(core)})->({'assets' * (y.ndim - 1)})",
        observed=y,
        shape=y.shape,
        dims=dims,
        class_name=class_name,
    )
