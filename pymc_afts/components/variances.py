"""Conditional variances.

A variance model says what impact one date has on each of the next few. The state holds the
impacts still pending, so GARCH(1, 1) carries one number and no model keeps lags of its own.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_afts.components import persistence
from pymc_afts.components.errors import Errors
from pymc_afts.components.floor import default_floor, log_multiplier, usual_log_multiplier
from pymc_afts.components.forms import form_of
from pymc_afts.components.parameters import (
    Parameters,
    Shapes,
    Tensors,
    as_array,
    logistic,
    logistic_from_normal,
    share,
    split,
)
from pymc_afts.numerics.batches import Arrays
from pymc_afts.parts import Part

CAP = 8.0
"""The default cap on the shock that moves a log variance, in standard deviations."""


@dataclass(frozen=True)
class Variance(Part):
    """h[t] = floor + the impacts of earlier dates."""

    has_jumps: ClassVar[bool] = False
    """Whether the likelihood is discontinuous, which NUTS must be told."""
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
        raise NotImplementedError

    def declare(self, p: Parameters) -> None:
        """Add the parameters to the model."""
        raise NotImplementedError

    def impact(self, shock: TensorVariable, variance: TensorVariable, p: Tensors) -> TensorVariable:
        """What this date adds to the variance 1, 2, ... dates later, on the last axis."""
        raise NotImplementedError

    def growth(self, z: TensorVariable, p: Tensors) -> TensorVariable:
        """The share of a high variance that a shock of `z` sds passes on to each later date."""
        low, high = (pt.constant(np.array([level])) for level in (1.0, 1e30))
        rise = self.impact(z * pt.sqrt(high), high, p) - self.impact(z * low, low, p)
        return rise / (self.link(high, p) - self.link(low, p))

    def carryover(self, errors: Errors, p: Tensors) -> TensorVariable:
        """The expected `growth`. Its sum over the lags is the persistence."""
        nodes = errors.halves(p) if form_of(self).is_quadratic else errors.nodes(p)
        return nodes.expect(self.growth, {name: p[name] for name in self.shapes})

    @property
    def has_persistence(self) -> bool:
        """Whether `impact` is all that one date passes to the next."""
        has_impact = type(self).impact is not Variance.impact
        return has_impact and _is_ours(self.predict) and _is_ours(self.update)

    def decays(self, errors: Errors) -> bool:
        """Whether a shock is expected to fade by `carryover`, from any level of the variance."""
        return self.has_persistence and form_of(self).is_linear

    def long_run(self, p: Parameters) -> TensorVariable | None:
        """The unconditional variance, if it has a closed form."""
        is_plain = self.has_persistence and _is_ours(self.floor) and not self.is_logarithmic
        return _settled(p["omega"], p) if is_plain and form_of(self).is_proportional else None

    def floor(self, row: Tensors, p: Tensors) -> TensorVariable:
        return p["omega"] * pt.exp(log_multiplier(row, p))

    def predict(self, state: Tensors, row: Tensors, p: Tensors) -> TensorVariable:
        return self.floor(row, p) + state["pending"][..., 0]

    def update(
        self, state: Tensors, shock: TensorVariable, variance: TensorVariable, p: Tensors
    ) -> Tensors:
        impact = self.impact(shock[..., None], variance[..., None], p)
        return {"pending": total(state["pending"][..., 1:], impact)}

    def start(self, backcast: TensorVariable, p: Tensors) -> Tensors:
        """Every earlier date had variance `backcast`, and a shock of that size and either sign."""
        impact = self.typical_impact(backcast, p)
        return {"pending": pt.cumsum(impact[..., ::-1], axis=-1)[..., ::-1]}

    def start_at(self, variance: TensorVariable, row: Tensors, p: Tensors) -> Tensors:
        """As `start`, but the first variance is `variance` itself."""
        pending = self.start(variance, p)["pending"]
        return {"pending": pending[..., 0].set(self.link(variance, p) - self.floor(row, p))}

    def typical_impact(self, variance: TensorVariable, p: Tensors) -> TensorVariable:
        size = pt.sqrt(variance)
        return (self.impact(size, variance, p) + self.impact(-size, variance, p)) / 2

    def link(self, variance: TensorVariable, p: Tensors) -> TensorVariable:
        """The scale on which floor and impacts add up."""
        return pt.log(variance) if self.is_logarithmic else variance

    def noise(self, p: Tensors) -> TensorVariable:
        """The standard deviation of normal noise that each date adds on that scale."""
        return pt.zeros(())

    def remarks(self, draws: Arrays) -> Iterator[str]:
        """What `Fit.check` should say of this posterior, in plain words."""
        yield from ()


@dataclass(frozen=True)
class Constant(Variance):
    """h[t] = sigma^2."""

    title: ClassVar = ""

    @property
    def shapes(self) -> Shapes:
        return {"sigma": {}}

    def declare(self, p: Parameters) -> None:
        def default() -> TensorVariable:
            raw = logistic("sigma", -0.3, 0.5, p.shape("sigma"))
            return p.scale * pt.exp(raw - usual_log_multiplier(p) / 2)

        p.add("sigma", default, lower=0.0)

    def long_run(self, p: Parameters) -> TensorVariable:
        return p["sigma"] ** 2

    def predict(self, state: Tensors, row: Tensors, p: Tensors) -> TensorVariable:
        return p["sigma"] ** 2 * pt.exp(log_multiplier(row, p))

    def update(
        self, state: Tensors, shock: TensorVariable, variance: TensorVariable, p: Tensors
    ) -> Tensors:
        return {}

    def start(self, backcast: TensorVariable, p: Tensors) -> Tensors:
        return {}


@dataclass(frozen=True)
class Garch(Variance):
    """h[t] = omega + alpha . e[t-k]^2 + beta . h[t-k]. With q = 0 it is ARCH."""

    p: int = 1
    q: int = 1

    differences: ClassVar[dict[str, str]] = {}
    """For a coefficient that differs between two regimes, the name of the difference."""

    @property
    def shapes(self) -> Shapes:
        lags: Shapes = {"alpha": {"shock_lag": self.p}, "beta": {"variance_lag": self.q}}
        shapes: Shapes = {"omega": {}}
        for name in ("alpha", "beta") if self.q else ("alpha",):
            shapes |= {name: lags[name], self.differences.get(name, name): lags[name]}
        return shapes

    def impact(self, shock: TensorVariable, variance: TensorVariable, p: Tensors) -> TensorVariable:
        news = p["alpha"] * shock**2
        return total(news, p["beta"] * variance) if self.q else news

    def declare(self, p: Parameters) -> None:
        persistence.declare_coefficients(p, self.differences)
        self.declare_floor(p)

    def declare_floor(self, p: Parameters) -> None:
        p.add("omega", lambda: default_floor(p), lower=0.0)


@dataclass(frozen=True)
class GjrGarch(Garch):
    """GARCH + gamma . e[t-k]^2 after negative shocks."""

    differences: ClassVar = {"alpha": "gamma"}

    def impact(self, shock: TensorVariable, variance: TensorVariable, p: Tensors) -> TensorVariable:
        return super().impact(shock, variance, p | {"alpha": p["alpha"] + p["gamma"] * (shock < 0)})


@dataclass(frozen=True)
class TarGarch(Garch):
    """GARCH with alpha + gamma and beta + delta after shocks below the threshold."""

    threshold: float = 0.0

    has_jumps: ClassVar = True
    differences: ClassVar = {"alpha": "gamma", "beta": "delta"}

    def impact(self, shock: TensorVariable, variance: TensorVariable, p: Tensors) -> TensorVariable:
        return super().impact(shock, variance, self._blend(shock < np.float64(self.threshold), p))

    def typical_impact(self, variance: TensorVariable, p: Tensors) -> TensorVariable:
        return super().impact(pt.sqrt(variance), variance, self._blend(0.5, p))

    def _blend(self, weight: TensorVariable | float, p: Tensors) -> Tensors:
        return {base: p[base] + weight * p[step] for base, step in self.differences.items()}


@dataclass(frozen=True)
class StarArch(Garch):
    """ARCH + (gamma0 + gamma1 e[t-1]^2) logistic(speed e[t-1])."""

    q: int = 0

    differences: ClassVar = {"alpha": "gamma1"}

    @property
    def shapes(self) -> Shapes:
        return super().shapes | {"gamma1": {}, "gamma0": {}, "speed": {}}

    def impact(self, shock: TensorVariable, variance: TensorVariable, p: Tensors) -> TensorVariable:
        smooth = p["gamma1"] * shock**2 * self.transition(shock, p)
        return total(super().impact(shock, variance, p), pt.atleast_1d(smooth))

    def predict(self, state: Tensors, row: Tensors, p: Tensors) -> TensorVariable:
        # gamma0 belongs to the floor, so that regressors keep its sum with omega positive.
        return super().predict(
            state, row, p | {"omega": p["omega"] + p["gamma0"] * state["transition"]}
        )

    def update(
        self, state: Tensors, shock: TensorVariable, variance: TensorVariable, p: Tensors
    ) -> Tensors:
        return super().update(state, shock, variance, p) | {"transition": self.transition(shock, p)}

    def start(self, backcast: TensorVariable, p: Tensors) -> Tensors:
        return super().start(backcast, p) | {"transition": pt.constant(0.5, dtype=float)}

    def start_at(self, variance: TensorVariable, row: Tensors, p: Tensors) -> Tensors:
        return super().start_at(variance, row, p) | {"transition": pt.zeros(())}

    def transition(self, shock: TensorVariable, p: Tensors) -> TensorVariable:
        return pt.sigmoid(p["speed"] * shock)

    def declare(self, p: Parameters) -> None:
        super().declare(p)
        # Much faster and the transition is a step, which the data cannot tell from faster yet.
        p.add("speed", lambda: pt.exp(logistic("speed", np.log(10), 0.3)) / p.scale, lower=0.0)

    def declare_floor(self, p: Parameters) -> None:
        def ratio() -> TensorVariable:
            return pt.exp(logistic("gamma0", 0, 0.35))

        if "gamma0" in p.priors or "omega" in p.priors:
            fixed = p.priors["gamma0"] if p.is_fixed("gamma0") else 0.0
            least = max(0.0, -as_array(fixed, "gamma0", ()).item())
            p.add("omega", lambda: least + default_floor(p), lower=least)
            p.add("gamma0", lambda: p["omega"] * (ratio() - 1), lower=-p["omega"])
        else:
            average, high = default_floor(p), ratio()
            p.record("gamma0", p.record("omega", 2 * average / (1 + high)) * (high - 1))

    def decays(self, errors: Errors) -> bool:
        """Only with symmetric shocks does the transition average a half at every level."""
        return errors.is_symmetric and _is_ours(self.impact) and _is_ours(self.transition)

    def long_run(self, p: Parameters) -> TensorVariable | None:
        return _settled(p["omega"] + p["gamma0"] / 2, p) if self.decays(p.errors) else None


@dataclass(frozen=True)
class Igarch(Garch):
    """GARCH whose alpha and beta sum to one."""

    def declare(self, p: Parameters) -> None:
        persistence.declare_integrated(p)
        lower = -np.inf if p.priors.get("omega") == 0 else 0.0  # RiskMetrics has no floor.
        centre = -4.5 - usual_log_multiplier(p)
        p.add("omega", lambda: p.scale**2 * pt.exp(centre + logistic("omega", 0, 0.8)), lower)

    @property
    def has_persistence(self) -> bool:
        """It is 1 by construction, so there is nothing to report."""
        return False


@dataclass(frozen=True)
class Egarch(Variance):
    """log h[t] = omega + alpha . (|z[t-k]| - sqrt(2 / pi)) + gamma . z[t-k] + beta . log h[t-k]."""

    p: int = 1
    q: int = 1
    cap: float | None = None
    """The largest |z| that counts. The exponential of an uncapped t has no mean."""

    is_logarithmic: ClassVar = True

    @property
    def shapes(self) -> Shapes:
        return GjrGarch(self.p, self.q).shapes

    def impact(self, shock: TensorVariable, variance: TensorVariable, p: Tensors) -> TensorVariable:
        z = capped(shock / pt.sqrt(variance), self.cap)
        news = p["alpha"] * (abs(z) - np.sqrt(2 / np.pi)) + p["gamma"] * z
        return total(news, p["beta"] * pt.log(variance))

    def typical_impact(self, variance: TensorVariable, p: Tensors) -> TensorVariable:
        return total(pt.zeros(self.p), p["beta"] * pt.log(variance))

    def floor(self, row: Tensors, p: Tensors) -> TensorVariable:
        return p["omega"] + log_multiplier(row, p)

    def predict(self, state: Tensors, row: Tensors, p: Tensors) -> TensorVariable:
        # In this form the variance, its root and their inverses all come from one exponential.
        return pt.sqr(1 / pt.exp(-0.5 * super().predict(state, row, p)))

    def remarks(self, draws: Arrays) -> Iterator[str]:
        tilt = abs(draws["gamma"] / draws["alpha"])
        if tilt.max() <= 1 and (np.median(tilt, axis=0) > 0.9).any():
            yield (
                "gamma presses against its prior's bound, |gamma| < alpha, which keeps a large "
                "shock from lowering the variance. To lift it, give gamma a prior such as "
                'priors={"gamma": Prior("Normal", mu=0, sigma=0.2)}.'
            )

    def declare(self, p: Parameters) -> None:
        def beta() -> TensorVariable:
            total = p.add("persistence", lambda: share("persistence", 3.4, 0.6), 0.0, 1.0)
            return total * split("beta", persistence.lag_weights(self.q), (self.q,))

        def alpha() -> TensorVariable:
            size = pt.exp(logistic("alpha", np.log(0.15), 0.3))
            return size * split("alpha_lags", persistence.lag_weights(self.p), (self.p,))

        def gamma() -> TensorVariable:
            # With |gamma| > alpha a large shock can lower the variance, and the filter collapse.
            # Equity indices press against that bound.
            return p["alpha"] * pt.tanh(logistic_from_normal("gamma", -0.35, 0.4, (self.p,)))

        def omega() -> TensorVariable:
            level = 2 * pt.log(p.scale) * (1 - p["persistence"]) - usual_log_multiplier(p)
            return level + (0.003 + 0.4 * (1 - p["persistence"])) * logistic("omega", 0, 1)

        p.add("beta", beta, -1.0, 1.0)
        if "persistence" not in p:
            p.record("persistence", p["beta"].sum())
        p.add("alpha", alpha)
        p.add("gamma", gamma)
        p.add("omega", omega)


def capped(z: TensorVariable, cap: float | None) -> TensorVariable:
    return z if cap is None else pt.minimum(pt.maximum(z, -np.float64(cap)), np.float64(cap))


def _settled(floor: TensorVariable, p: Tensors) -> TensorVariable:
    return pt.switch(p["persistence"] < 1, floor / (1 - p["persistence"]), np.inf)


def _is_ours(method: Callable) -> bool:
    """Whether a user's subclass has left this method as it is."""
    return method.__module__.startswith("pymc_afts.")


def total(first: TensorVariable, second: TensorVariable) -> TensorVariable:
    """The sum of two impacts that may reach different numbers of dates ahead."""
    short, long = sorted((first, second), key=lambda impact: impact.type.shape[-1])
    reach = short.type.shape[-1]
    if reach == long.type.shape[-1]:
        return short + long
    return long[..., :reach].inc(short) if reach else long
