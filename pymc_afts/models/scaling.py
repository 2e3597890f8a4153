"""Have PyMC sample the default priors in units of their widths.

With its defaults, `pm.fit` moves a coordinate by 3 units at most, and narrows it to about 0.15.
So a posterior must lie that near the prior's centre, and be that wide. Changing the units of a
coordinate changes no prior and no posterior.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor.basic import get_underlying_scalar_constant_value
from pytensor.tensor.exceptions import NotScalarConstantError

from pymc_afts.components.parameters import RAW, Tensor

_SPREADS = 2.6
"""A logistic prior's spreads to a unit. Long series of stocks reach 5 spreads from the centre."""
_FEWER_SPREADS = {"nu" + RAW: 2.0, "sigma" + RAW: 2.0}
"""For those that data pin down more closely."""
_VAGUE = 0.25
"""Any other prior that is wider than this says little of where the posterior lies."""


@dataclass(frozen=True)
class Scaled(Transform):
    """A variable with a location-scale prior, in this `unit`.

    Where the prior's centre depends on other variables, as omega's does, the origin goes half way
    with it. If it stayed, `pm.fit` would crawl along a ridge; if it went all the way, NUTS would.
    """

    unit: float

    name = "scaled"
    ndim_supp = 0

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        *_, centre, _ = inputs
        return (value - centre / 2) / self.unit

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        *_, centre, _ = inputs
        return centre / 2 + self.unit * value

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.zeros_like(value) + np.log(self.unit)


def scale(model: pm.Model, free: Iterable[Tensor]) -> None:
    """Put `Scaled` on those of the `free` variables whose priors suggest a unit."""
    for rv in free:
        if rv.name.endswith(RAW) and not model.rvs_to_transforms[rv] and (unit := _unit(rv)):
            value, transform = model.rvs_to_values[rv], Scaled(unit)
            value.name, value.tag.transform = f"{rv.name}_{transform.name}__", transform
            model.rvs_to_transforms[rv] = transform


def unscaled(model: pm.Model) -> pm.Model:
    """A view of the model without `Scaled`, for methods that measure the posterior themselves."""
    transforms = model.rvs_to_transforms
    view = object.__new__(pm.Model)  # PyMC's own copy clones the graph, which is slow.
    vars(view).update(vars(model))
    view.rvs_to_transforms = {
        rv: None if isinstance(transform, Scaled) else transform
        for rv, transform in transforms.items()
    }
    return view


def _unit(rv: Tensor) -> float | None:
    op = rv.owner.op
    if not isinstance(op, pm.Logistic | pm.Normal | pm.StudentT | pm.Cauchy):
        return None
    try:
        spread = float(get_underlying_scalar_constant_value(rv.owner.inputs[-1]))
    except NotScalarConstantError:
        return None
    if isinstance(op, pm.Logistic):
        return spread * _FEWER_SPREADS.get(rv.name.split("::")[-1], _SPREADS)
    return spread if spread < _VAGUE else None
