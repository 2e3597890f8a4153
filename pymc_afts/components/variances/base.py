"""The contract of a conditional variance.

A variance model says what impact one date has on each of the next few. The state holds the
impacts still pending, so GARCH(1, 1) carries one number and no model keeps lags of its own.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytensor.tensor as pt

from pymc_afts.components.errors import Errors, OfShock
from pymc_afts.components.parameters import Parameters, Shapes, Tensor, Tensors, logistic
from pymc_afts.components.variances.floor import log_multiplier, usual_log_multiplier
from pymc_afts.components.variances.forms import Form, form_of
from pymc_afts.numerics.batches import Arrays, evaluate
from pymc_afts.parts import Part, is_built_in

CAP = 8.0
"""The default cap on the shock that moves a log variance, in standard deviations."""


@dataclass(frozen=True)
class Variance(Part):
    """h[t] = floor + the impacts of earlier dates.

    A subclass states its `shapes`, `declare` and `impact`. One that needs a state of its own, or
    its date's row, also extends `start`, `predict` and `update`.
    """

    has_jumps: ClassVar[bool] = False
    """Whether the likelihood is discontinuous, which NUTS must be told."""
    is_latent: ClassVar[bool] = False
    """Whether it has `noise` of its own, which a filter must sum out."""
    is_logarithmic: ClassVar[bool] = False
    """Whether floor and impacts add up to the log of the variance."""

    @property
    def title(self) -> str:
        """The class's name and orders, as in GJR-GARCH(1,1)."""
        name = re.sub("(?<=[a-z])(?=[A-Z])", "-", type(self).__name__).upper()
        p, q = getattr(self, "p", 0), getattr(self, "q", 0)
        return f"{name}({p},{q})" if q else f"{name.replace('GARCH', 'ARCH')}({p})" if p else name

    @property
    def shapes(self) -> Shapes:
        """Each parameter's dimensions, such as {"omega": {}, "alpha": {"shock_lag": 2}}."""
        raise NotImplementedError

    def declare(self, p: Parameters) -> None:
        """Add the parameters to the model."""
        raise NotImplementedError

    def impact(self, shock: Tensor, variance: Tensor, p: Tensors) -> Tensor:
        """What this date adds to the variance 1, 2, ... dates later, on the last axis."""
        raise NotImplementedError

    def growth(self, z: Tensor, p: Tensors) -> Tensor:
        """The share of a high variance that a shock of `z` sds passes on to each later date."""
        low, high = (pt.constant(np.array([level])) for level in (1.0, 1e30))
        rise = self.impact(z * pt.sqrt(high), high, p) - self.impact(z * low, low, p)
        return rise / (self.link(high, p) - self.link(low, p))

    def carryover(self, errors: Errors, p: Tensors) -> Tensor:
        """The expected `growth`. Its sum over the lags is the persistence."""
        nodes = errors.halves(p) if form_of(self).is_quadratic else errors.nodes(p)
        return nodes.expect(self.growth, {name: p[name] for name in self.shapes})

    @property
    def has_impact(self) -> bool:
        return type(self).impact is not Variance.impact

    @property
    def has_persistence(self) -> bool:
        """Whether `impact` is all that one date passes to the next."""
        return self.has_impact and is_built_in(self.predict) and is_built_in(self.update)

    def decays(self, errors: Errors) -> bool:
        """Whether a shock is expected to fade by `carryover`, from any level of the variance."""
        return self.has_persistence and form_of(self).is_linear

    def long_run(self, p: Parameters) -> Tensor | None:
        """The unconditional variance, if it has a closed form."""
        is_plain = self.has_persistence and is_built_in(self.floor) and is_built_in(self.link)
        if not (is_plain and form_of(self).is_proportional):
            return None
        return settled(self.floor({}, p), p)

    def floor(self, row: Tensors, p: Tensors) -> Tensor:
        return p["omega"] * pt.exp(log_multiplier(row, p))

    def predict(self, state: Tensors, row: Tensors, p: Tensors) -> Tensor:
        return self.inverse_link(self.floor(row, p) + state["pending"][0], p)

    def update(
        self, state: Tensors, shock: Tensor, variance: Tensor, row: Tensors, p: Tensors
    ) -> Tensors:
        return {"pending": total(state["pending"][1:], self.impact(shock[None], variance[None], p))}

    def skip(
        self, state: Tensors, size: Tensor, variance: Tensor, row: Tensors, p: Tensors
    ) -> Tensors:
        """The expected `update` by an unseen shock, whose sd is `size`. `p` has `for_skipping`."""
        fall, rise = (self.update(state, z * size, variance, row, p) for z in p["skip_z"])
        state = {k: p["skip_chance"] * fall[k] + (1 - p["skip_chance"]) * rise[k] for k in fall}
        if "skip_slope" in p:
            state["pending"] += p["skip_offset"] + p["skip_slope"] * self.link(variance, p)
        return state

    def for_skipping(self, errors: Errors, p: Tensors) -> Tensors:
        """One fall and one rise, and for a linear equation the line that makes those exact."""
        halves, own = errors.halves(p), {name: p[name] for name in self.shapes}
        known = {"skip_z": halves.z, "skip_chance": pt.exp(halves.log_weight[0])}
        form = form_of(self) if self.has_persistence and not self.is_latent else Form()
        if not form.is_linear or (form.is_proportional and form.is_quadratic):
            return known

        def missed(function: OfShock) -> Tensor:
            return errors.nodes(p).expect(function, own) - halves.expect(function, own)

        one, slope = pt.ones(1), missed(self.growth)
        offset = missed(lambda z, p: self.impact(z * one, one, p)) - slope * self.link(one, p)
        return known | {"skip_offset": offset, "skip_slope": slope}

    def start(self, backcast: Tensor, p: Tensors) -> Tensors:
        """Every earlier date had variance `backcast`, and a shock of that size and either sign."""
        impact = self.typical_impact(backcast[None], p)
        return {"pending": pt.cumsum(impact[::-1])[::-1]}

    def start_at(self, variance: Tensor, row: Tensors, p: Tensors) -> Tensors:
        """As `start`, but the first variance is `variance` itself."""
        pending = self.start(variance, p)["pending"]
        return {"pending": pending[0].set(self.link(variance, p) - self.floor(row, p))}

    def typical_impact(self, variance: Tensor, p: Tensors) -> Tensor:
        size = pt.sqrt(variance)
        return (self.impact(size, variance, p) + self.impact(-size, variance, p)) / 2

    def link(self, variance: Tensor, p: Tensors) -> Tensor:
        """The scale on which floor and impacts add up."""
        return pt.log(variance) if self.is_logarithmic else variance

    def inverse_link(self, level: Tensor, p: Tensors) -> Tensor:
        # In this form the variance, its root and their inverses all come from one exponential.
        return pt.sqr(1 / pt.exp(-0.5 * level)) if self.is_logarithmic else level

    def noise(self, p: Tensors) -> Tensor:
        """The standard deviation of normal noise that each date adds on that scale."""
        return pt.zeros(())

    def remarks(self, errors: Errors, draws: Arrays) -> Iterator[str]:
        """What `Fit.check` should say of this posterior, in plain words."""
        if self.has_persistence:
            sums = evaluate(lambda p: {"sum": self.carryover(errors, p).sum()}, draws)["sum"]
            if explosive := np.mean(sums >= 1):
                yield (
                    f"the persistence is 1 or more in {explosive:.1%} of the draws, which have no "
                    "half-life or long-run variance. The summary leaves those out."
                )


@dataclass(frozen=True)
class Constant(Variance):
    """h[t] = sigma^2."""

    title: ClassVar = ""

    @property
    def shapes(self) -> Shapes:
        return {"sigma": {}}

    def declare(self, p: Parameters) -> None:
        def default() -> Tensor:
            if "log_variance" in p:
                return p.scale * pt.exp((p["log_variance"] - usual_log_multiplier(p)) / 2)
            raw = logistic("sigma", -0.3, 0.5, p.shape("sigma"))
            return p.scale * pt.exp(raw - usual_log_multiplier(p) / 2)

        p.add("sigma", default, lower=0.0)

    def long_run(self, p: Parameters) -> Tensor:
        return p["sigma"] ** 2

    def predict(self, state: Tensors, row: Tensors, p: Tensors) -> Tensor:
        return p["sigma"] ** 2 * pt.exp(log_multiplier(row, p))

    def update(
        self, state: Tensors, shock: Tensor, variance: Tensor, row: Tensors, p: Tensors
    ) -> Tensors:
        return {}

    def start(self, backcast: Tensor, p: Tensors) -> Tensors:
        return {}


def capped(z: Tensor, cap: float | None) -> Tensor:
    return z if cap is None else pt.minimum(pt.maximum(z, -np.float64(cap)), np.float64(cap))


def settled(floor: Tensor, p: Tensors) -> Tensor:
    """The level at which a variance with this floor settles, given its carryover."""
    slack = 1 - p["carryover"].sum()
    return pt.switch(slack > 0, floor / slack, np.inf)


def total(first: Tensor, second: Tensor) -> Tensor:
    """The sum of two impacts that may reach different numbers of dates ahead."""
    short, long = sorted((first, second), key=lambda impact: impact.type.shape[-1])
    reach = short.type.shape[-1]
    if reach == long.type.shape[-1]:
        return short + long
    return long[:reach].inc(short) if reach else long
