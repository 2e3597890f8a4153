"""Ding, Granger and Engle's asymmetric power ARCH."""

from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_afts.components.parameters import (
    Parameters,
    Shapes,
    Tensors,
    logistic,
)
from pymc_afts.components.variances import persistence
from pymc_afts.components.variances.base import total
from pymc_afts.components.variances.floor import default_floor
from pymc_afts.components.variances.garch import Garch


@dataclass(frozen=True)
class Aparch(Garch):
    """s[t]^delta = omega + alpha . (|e[t-k]| - gamma e[t-k])^delta + beta . s[t-k]^delta."""

    @property
    def shapes(self) -> Shapes:
        return super().shapes | {"gamma": {"shock_lag": self.p}, "delta": {}}

    def link(self, variance: TensorVariable, p: Tensors) -> TensorVariable:
        return variance ** (p["delta"] / 2)

    def inverse_link(self, level: TensorVariable, p: Tensors) -> TensorVariable:
        return level ** (2 / p["delta"])

    def impact(self, shock: TensorVariable, variance: TensorVariable, p: Tensors) -> TensorVariable:
        news = p["alpha"] * self.size(shock, p)
        return total(news, p["beta"] * self.link(variance, p)) if self.q else news

    def size(self, shock: TensorVariable, p: Tensors) -> TensorVariable:
        """Kept above zero, where a power has no gradient."""
        return (abs(shock) - p["gamma"] * shock + 1e-100) ** p["delta"]

    def typical_impact(self, variance: TensorVariable, p: Tensors) -> TensorVariable:
        return self.impact(pt.sqrt(variance), variance, p | {"gamma": pt.zeros(self.p)})

    def long_run(self, p: Parameters) -> None:
        """Only the mean of s^delta has a closed form."""

    def declare(self, p: Parameters) -> None:
        p.add("delta", lambda: pt.exp(logistic("delta", np.log(1.4), 0.15)), lower=0.0)
        p.add("gamma", lambda: pt.tanh(logistic("gamma", 0.3, 0.35, (self.p,))), -1.0, 1.0)
        mean_size = p.errors.nodes(p).expect(self.size, {k: p[k] for k in ("gamma", "delta")})
        persistence.declare_coefficients(p, {}, mean_size)
        p.add("omega", lambda: default_floor(p) * p.scale ** (p["delta"] - 2), lower=0.0)
