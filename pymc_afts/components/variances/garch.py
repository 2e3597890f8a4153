"""GARCH and its relatives whose coefficients change with the sign of a shock."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytensor.tensor as pt

from pymc_afts.components.errors import Errors
from pymc_afts.components.parameters import Parameters, Shapes, Tensor, Tensors, as_array, logistic
from pymc_afts.components.variances import persistence
from pymc_afts.components.variances.base import Variance, settled, total
from pymc_afts.components.variances.floor import default_floor, usual_log_multiplier
from pymc_afts.parts import is_built_in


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

    def impact(self, shock: Tensor, variance: Tensor, p: Tensors) -> Tensor:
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

    def impact(self, shock: Tensor, variance: Tensor, p: Tensors) -> Tensor:
        return super().impact(shock, variance, p | {"alpha": p["alpha"] + p["gamma"] * (shock < 0)})


@dataclass(frozen=True)
class TarGarch(Garch):
    """GARCH with alpha + gamma and beta + delta after shocks below the threshold."""

    threshold: float = 0.0

    has_jumps: ClassVar = True
    differences: ClassVar = {"alpha": "gamma", "beta": "delta"}

    def impact(self, shock: Tensor, variance: Tensor, p: Tensors) -> Tensor:
        return super().impact(shock, variance, self._blend(shock < np.float64(self.threshold), p))

    def typical_impact(self, variance: Tensor, p: Tensors) -> Tensor:
        return super().impact(pt.sqrt(variance), variance, self._blend(0.5, p))

    def _blend(self, weight: Tensor | float, p: Tensors) -> Tensors:
        return {base: p[base] + weight * p[step] for base, step in self.differences.items()}


@dataclass(frozen=True)
class StarArch(Garch):
    """ARCH + (gamma0 + gamma1 e[t-1]^2) logistic(speed e[t-1])."""

    q: int = 0

    differences: ClassVar = {"alpha": "gamma1"}

    @property
    def shapes(self) -> Shapes:
        return super().shapes | {"gamma1": {}, "gamma0": {}, "speed": {}}

    def impact(self, shock: Tensor, variance: Tensor, p: Tensors) -> Tensor:
        smooth = p["gamma1"] * shock**2 * self.transition(shock, p)
        return total(super().impact(shock, variance, p), pt.atleast_1d(smooth))

    def predict(self, state: Tensors, row: Tensors, p: Tensors) -> Tensor:
        # gamma0 belongs to the floor, so that regressors keep its sum with omega positive.
        return super().predict(
            state, row, p | {"omega": p["omega"] + p["gamma0"] * state["transition"]}
        )

    def update(
        self, state: Tensors, shock: Tensor, variance: Tensor, row: Tensors, p: Tensors
    ) -> Tensors:
        return super().update(state, shock, variance, row, p) | {
            "transition": self.transition(shock, p)
        }

    def start(self, backcast: Tensor, p: Tensors) -> Tensors:
        return super().start(backcast, p) | {"transition": pt.constant(0.5, dtype=float)}

    def start_at(self, variance: Tensor, row: Tensors, p: Tensors) -> Tensors:
        return super().start_at(variance, row, p) | {"transition": pt.zeros(())}

    def transition(self, shock: Tensor, p: Tensors) -> Tensor:
        return pt.sigmoid(p["speed"] * shock)

    def declare(self, p: Parameters) -> None:
        super().declare(p)
        # Much faster and the transition is a step, which the data cannot tell from faster yet.
        p.add("speed", lambda: pt.exp(logistic("speed", np.log(10), 0.3)) / p.scale, lower=0.0)

    def declare_floor(self, p: Parameters) -> None:
        def ratio() -> Tensor:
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
        return errors.is_symmetric and is_built_in(self.impact) and is_built_in(self.transition)

    def long_run(self, p: Parameters) -> Tensor | None:
        return settled(p["omega"] + p["gamma0"] / 2, p) if self.decays(p.errors) else None


@dataclass(frozen=True)
class Igarch(Garch):
    """GARCH whose alpha and beta sum to one."""

    def declare(self, p: Parameters) -> None:
        persistence.declare_integrated(p)
        lower = -np.inf if p.priors.get("omega") == 0 else 0.0  # RiskMetrics has no floor.

        def omega() -> Tensor:
            level = p["log_variance"] if "log_variance" in p else logistic("omega", 0, 0.8)
            return p.scale**2 * pt.exp(level - 4.5 - usual_log_multiplier(p))

        p.add("omega", omega, lower)

    @property
    def has_persistence(self) -> bool:
        """It is 1 by construction, so there is nothing to report."""
        return False
