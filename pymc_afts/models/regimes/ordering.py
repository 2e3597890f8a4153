"""Default priors for hidden regimes, which keep them apart and in one order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.linalg import helmert

from pymc_afts.components.means import LinearMean, coefficients
from pymc_afts.components.parameters import RAW, Parameters, Tensor, logistic
from pymc_afts.models.equation import Equation
from pymc_afts.priors import Prior, restricted

# The Gamma shape and mean of the gap between regimes, in the quantity that orders them. It is in
# standard deviations of y for the level, and in logs for the variance's square root.
_GAP = {"level": (12, 1.3), "variance": (3, 0.6), "ar": (3, 0.6), "x": (3, 0.8)}
_CONTRAST = {"level": 0.25, "variance": 0.11}  # Logistic scale of a difference in another one.


@dataclass(frozen=True)
class Ordering:
    regimes: int
    switching: tuple[str, ...]
    order_by: str | None

    def declare_mean(self, mean: LinearMean, p: Parameters, level: str) -> None:
        def default_level() -> Tensor:
            if mean.of_returns:
                return mean.default_intercept(p)
            offset = pm.Normal(level + RAW, 0, 0.7) + self._spread("level", level)
            base = mean.intercept_for(p.centre, p) / (mean.slack(p) if level == "mean" else 1)
            return base.mean() + p.scale * offset

        if mean.ar and not mean.of_returns:
            p.add("phi", lambda: self._default_phi(mean.ar, p))
        if self.order_by == "x":
            p.add("coef", lambda: self._ordered_coef(p))
        mean.declare_slopes(p)
        if level in p.shapes:
            self._add(p, level, "level", default_level)

    def declare_variance(self, equation: Equation, p: Parameters) -> None:
        names = list(equation.variance.shapes)
        if names[0] not in self.switching:
            equation.declare_variance(p)
            return
        floor = "sigma" if equation.is_constant else "omega"
        if isinstance(p.priors.get(floor), Prior):
            self._add(
                p, floor, "variance", None, -np.inf if equation.variance.is_logarithmic else 0.0
            )
        p.shapes["persistence"] = {"regime": self.regimes}
        each = [p.of_regime(k, [*names, "persistence"]) for k in range(self.regimes)]
        if floor not in p.priors:
            log_sd = logistic("log_sd", -0.15, 0.3) + self._spread("variance", names[0])
        for k, own in enumerate(each):
            if floor not in p.priors:
                own["log_variance"] = 2 * log_sd[k]
            with pm.Model(f"regime_{k}"):
                equation.declare_variance(own)
        for name in names + ["persistence"] * equation.variance.has_persistence:
            p.report(name, pt.stack([own[name] for own in each]))

    def _default_phi(self, lags: tuple[int, ...], p: Parameters) -> Tensor:
        """Partial autocorrelations that are alike across regimes, and smaller at longer lags."""
        spread = 0.4 / np.arange(1, len(lags) + 1)
        common = pm.StudentT("phi" + RAW, nu=4, sigma=spread, shape=len(lags))
        if "phi" in self.switching:
            common = pm.Normal("phi_by_regime" + RAW, common, 0.15, shape=p.shape("phi"))
        raw = self._first_in_order(common, "phi") if self.order_by == "ar" else common
        return coefficients(raw, lags)

    def _ordered_coef(self, p: Parameters) -> Tensor:
        raw = pm.Normal("coef" + RAW, 0, 2, shape=p.shape("coef"))
        return p.scale / p["x_scale"] * self._first_in_order(raw, "coef")

    def _first_in_order(self, raw: Tensor, name: str) -> Tensor:
        """The regimes' coefficients, with the first of each spread to rise about their mean."""
        return raw[:, 0].set(raw[:, 0].mean() + self._spread(str(self.order_by), name))

    def _spread(self, quantity: str, name: str) -> Any:
        """The regimes' offsets from their middle: rising and apart if `quantity` orders them."""
        k = self.regimes
        if name not in self.switching:
            return 0.0
        if self.order_by == quantity:
            shape, gap = _GAP[quantity]
            # Sampled in logs, a large gap would meet a wall on which NUTS diverges.
            options = {"shape": k - 1, "default_transform": pm.distributions.transforms.log_exp_m1}
            gaps = pm.Gamma(f"{name}_gap{RAW}", shape, shape / 3, **options) * gap / 3
            levels = pt.concatenate([[0.0], pt.cumsum(gaps / np.sqrt(k - 1))])
            return levels - levels.mean()
        contrasts = logistic(f"{name}_contrast", 0, _CONTRAST[quantity] / np.sqrt(2), (k - 1,))
        return (helmert(k).T * contrasts).sum(axis=1)

    def _add(
        self, p: Parameters, name: str, quantity: str, default: Any, lower: float = -np.inf
    ) -> None:
        """As `p.add`, but a user's prior on the ordering quantity is held to rising values."""
        prior = p.priors.get(name)
        if self.order_by != quantity or not isinstance(prior, Prior):
            p.add(name, default, lower)
            return
        values = [lower]
        for regime in range(self.regimes):
            entry = prior.entry((regime,), (self.regimes,))
            values.append(restricted(f"{name}_{regime}{RAW}", entry, values[-1], np.inf))
        p.record(name, pt.stack(values[1:]))
