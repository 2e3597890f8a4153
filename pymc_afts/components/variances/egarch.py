"""Nelson's exponential GARCH."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytensor.tensor as pt

from pymc_afts.components.errors import Errors
from pymc_afts.components.parameters import (
    Parameters,
    Shapes,
    Tensor,
    Tensors,
    logistic,
    logistic_from_normal,
    share,
    split,
)
from pymc_afts.components.variances import persistence
from pymc_afts.components.variances.base import CAP, Variance, capped, total
from pymc_afts.components.variances.floor import log_multiplier, usual_log_multiplier
from pymc_afts.components.variances.garch import GjrGarch
from pymc_afts.numerics.batches import Arrays


@dataclass(frozen=True)
class Egarch(Variance):
    """log h[t] = omega + alpha . (|z[t-k]| - sqrt(2 / pi)) + gamma . z[t-k] + beta . log h[t-k]."""

    p: int = 1
    q: int = 1
    cap: float | None = CAP
    """The largest |z| that counts. The exponential of an uncapped t has no mean."""

    is_logarithmic: ClassVar = True

    @property
    def shapes(self) -> Shapes:
        return GjrGarch(self.p, self.q).shapes

    def impact(self, shock: Tensor, variance: Tensor, p: Tensors) -> Tensor:
        z = capped(shock / pt.sqrt(variance), self.cap)
        news = p["alpha"] * (abs(z) - np.sqrt(2 / np.pi)) + p["gamma"] * z
        return total(news, p["beta"] * pt.log(variance))

    def typical_impact(self, variance: Tensor, p: Tensors) -> Tensor:
        return total(pt.zeros(self.p), p["beta"] * pt.log(variance))

    def floor(self, row: Tensors, p: Tensors) -> Tensor:
        return p["omega"] + log_multiplier(row, p)

    def remarks(self, errors: Errors, draws: Arrays) -> Iterator[str]:
        yield from super().remarks(errors, draws)
        tilt = abs(draws["gamma"] / draws["alpha"])
        if tilt.max() <= 1 and (np.median(tilt, axis=0) > 0.9).any():
            yield (
                "gamma presses against its prior's bound, |gamma| < alpha, which keeps a large "
                "shock from lowering the variance. To lift it, give gamma a prior such as "
                'priors={"gamma": Prior("Normal", mu=0, sigma=0.2)}.'
            )

    def declare(self, p: Parameters) -> None:
        def beta() -> Tensor:
            total = p.add("persistence", lambda: share("persistence", 3.4, 0.6), 0.0, 1.0)
            return total * split("beta", persistence.lag_weights(self.q), (self.q,))

        def alpha() -> Tensor:
            size = pt.exp(logistic("alpha", np.log(0.15), 0.3))
            return size * split("alpha_lags", persistence.lag_weights(self.p), (self.p,))

        def gamma() -> Tensor:
            # With |gamma| > alpha a large shock can lower the variance, and the filter collapse.
            # Equity indices press against that bound.
            return p["alpha"] * pt.tanh(logistic_from_normal("gamma", -0.35, 0.4, (self.p,)))

        def omega() -> Tensor:
            level = 2 * pt.log(p.scale) * (1 - p["persistence"]) - usual_log_multiplier(p)
            if "log_variance" in p:
                return level + p["log_variance"] * (1 - p["persistence"])
            return level + (0.003 + 0.4 * (1 - p["persistence"])) * logistic("omega", 0, 1)

        if {"beta", "persistence"} <= p.priors.keys():
            raise ValueError("Give a prior on persistence or on beta, which it sums, not on both.")
        p.add("beta", beta, -1.0, 1.0)
        if "persistence" not in p:
            p.record("persistence", p["beta"].sum())
        p.add("alpha", alpha)
        p.add("gamma", gamma)
        p.add("omega", omega)
