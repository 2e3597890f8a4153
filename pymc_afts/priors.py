"""Priors that users give, and their restriction to a model's support."""

from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pymc.distributions.transforms import Interval, _default_transform
from pytensor.tensor import TensorVariable

from pymc_afts.parts import Part, frozen


@dataclass(frozen=True, init=False, repr=False)
class Prior(Part):
    """A PyMC distribution, by name, to use as a parameter's prior.

    It is in the units of your data. The model restricts it to values that keep the variance
    positive and stationary, so the joint density is the product of the priors on that region.

    Parameters
    ----------
    distribution : str
        The name of a continuous distribution in ``pymc``.
    **arguments
        Its arguments: numbers, arrays, or variables of an enclosing model.

    Examples
    --------
    >>> afts.Prior("Gamma", alpha=4, beta=0.5)
    Prior('Gamma', alpha=4.0, beta=0.5)
    """

    distribution: str
    settings: tuple[tuple[str, Any], ...]

    def __init__(self, distribution: str, settings: Any = (), **arguments: Any) -> None:
        family: Any = getattr(pm, distribution, None) if isinstance(distribution, str) else None
        if not hasattr(family, "dist"):
            raise ValueError(f"{distribution!r} is not the name of a PyMC distribution.")
        object.__setattr__(self, "distribution", distribution)
        object.__setattr__(self, "settings", frozen(sorted((dict(settings) | arguments).items())))
        # PyMC swallows an argument that it does not know, such as sd for sigma.
        known = [
            name for name in signature(family.dist).parameters if name not in ("args", "kwargs")
        ]
        if unknown := dict(self.settings).keys() - known:
            raise ValueError(f"{self} is not valid: {min(unknown)} is not among {known}.")
        try:
            is_continuous = self.dist().dtype.startswith("float")
        except (TypeError, ValueError) as error:
            raise ValueError(f"{self} is not valid: {error}") from None
        if not is_continuous:
            raise ValueError(f"{self} is discrete, and the parameters are continuous.")

    def __repr__(self) -> str:
        arguments = "".join(f", {name}={value}" for name, value in self.settings)
        return f"Prior({self.distribution!r}{arguments})"

    @property
    def arguments(self) -> dict[str, TensorVariable]:
        return {name: as_tensor(value) for name, value in self.settings}

    def dist(self, **changes: Any) -> TensorVariable:
        """The distribution outside any model."""
        return getattr(pm, self.distribution).dist(**self.arguments | changes)

    def create_variable(self, name: str, **options: Any) -> TensorVariable:
        """Add the distribution, unrestricted, to the current model."""
        return getattr(pm, self.distribution)(name, **self.arguments, **options)

    def entry(self, index: tuple, shape: tuple[int, ...]) -> "Prior":
        """The prior of one entry of an array of this shape."""
        spread = {k: pt.broadcast_to(v, shape)[index] for k, v in self.arguments.items() if v.ndim}
        return Prior(self.distribution, self.settings, **spread)


def as_tensor(value: Any) -> TensorVariable:
    return value if isinstance(value, TensorVariable) else pt.constant(np.array(value, float))


def restricted(name: str, prior: Prior, lower: Any, upper: Any, **options: Any) -> TensorVariable:
    """Add a variable with the prior's density between bounds that may be other variables.

    The density is not renormalised, so flat priors stay flat on a triangle.
    """
    own_lower, own_upper = _support(prior.dist())
    lower, upper = pt.maximum(as_tensor(lower), own_lower), pt.minimum(as_tensor(upper), own_upper)

    def law(arguments: tuple, **options: Any) -> TensorVariable:
        return prior.dist(**dict(zip(prior.arguments, arguments, strict=True)), **options)

    def logp(value: Any, lower: Any, upper: Any, *arguments: Any) -> TensorVariable:
        inside = (value >= lower) & (value <= upper)
        return pt.switch(inside, pm.logp(law(arguments), value), -np.inf)

    def draw(lower: Any, upper: Any, *arguments_and_size: Any) -> TensorVariable:
        *arguments, size = arguments_and_size
        if prior.distribution in ("Flat", "HalfFlat", "Uniform"):
            return pm.Uniform.dist(lower, upper, size=size)
        return pm.Truncated.dist(law(tuple(arguments)), lower, upper, size=size)

    def start(rv: Any, size: Any, lower: Any, upper: Any, *arguments: Any) -> TensorVariable:
        centre = support_point(law(arguments))
        width = pt.minimum(upper - lower, 2.0)
        fallback = pt.switch(pt.isinf(lower), upper - width / 2, lower + width / 2)
        return pt.full_like(rv, pt.switch((lower < centre) & (centre < upper), centre, fallback))

    return pm.CustomDist(
        name,
        lower,
        upper,
        *prior.arguments.values(),
        logp=logp,
        dist=draw,
        support_point=start,
        default_transform=Interval(bounds_fn=lambda size, lower, upper, *_: (lower, upper)),
        class_name=f"Restricted{prior.distribution}",
        **options,
    )


def _support(rv: TensorVariable) -> tuple[Any, Any]:
    """A distribution's bounds, read off the transform that PyMC samples it through."""
    transform = _default_transform(rv.owner.op, rv)
    if isinstance(transform, pm.logprob.transforms.IntervalTransform):
        lower, upper = transform.args_fn(*rv.owner.inputs)
        return -np.inf if lower is None else lower, np.inf if upper is None else upper
    bounds = {"log": (0.0, np.inf), "logodds": (0.0, 1.0)}
    return bounds.get(getattr(transform, "name", ""), (-np.inf, np.inf))
