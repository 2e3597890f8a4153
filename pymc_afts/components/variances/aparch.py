"""Ding, Granger and Engle's asymmetric power ARCH."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt

from pymc_afts.components.errors import Errors, Nodes
from pymc_afts.components.parameters import Parameters, Shapes, Tensor, Tensors, logistic, share
from pymc_afts.components.variances import persistence
from pymc_afts.components.variances.base import total
from pymc_afts.components.variances.floor import default_floor
from pymc_afts.components.variances.garch import Garch
from pymc_afts.numerics.batches import Arrays


@dataclass(frozen=True)
class Aparch(Garch):
    """s[t]^delta = omega + alpha . (|e[t-k]| - gamma e[t-k])^delta + beta . s[t-k]^delta."""

    @property
    def shapes(self) -> Shapes:
        return super().shapes | {"gamma": {"shock_lag": self.p}, "delta": {}}

    def link(self, variance: Tensor, p: Tensors) -> Tensor:
        return variance ** (p["delta"] / 2)

    def inverse_link(self, level: Tensor, p: Tensors) -> Tensor:
        return level ** (2 / p["delta"])

    def impact(self, shock: Tensor, variance: Tensor, p: Tensors) -> Tensor:
        news = p["alpha"] * self.size(shock, p)
        return total(news, p["beta"] * self.link(variance, p)) if self.q else news

    def size(self, shock: Tensor, p: Tensors) -> Tensor:
        """Kept above zero, where a power has no gradient."""
        return (abs(shock) - p["gamma"] * shock + 1e-100) ** p["delta"]

    def growth(self, z: Tensor, p: Tensors) -> Tensor:
        return self.impact(z[None], pt.ones(1), p)

    def typical_impact(self, variance: Tensor, p: Tensors) -> Tensor:
        return self.impact(pt.sqrt(variance), variance, p | {"gamma": pt.zeros(self.p)})

    def long_run(self, p: Parameters) -> None:
        """Only the mean of s^delta has a closed form."""

    def remarks(self, errors: Errors, draws: Arrays) -> Iterator[str]:
        yield from super().remarks(errors, draws)
        power = draws["delta"]
        if 1 < power.min() < power.max() < 2 and not 1.1 < np.median(power) < 1.9:
            yield "delta presses against its prior's bounds, 1 and 2. Give it a prior to lift them."

    def declare(self, p: Parameters) -> None:
        p.add("delta", lambda: 1 + share("delta", -0.3, 0.5), lower=0.0)
        p.add("gamma", lambda: pt.tanh(logistic("gamma", 0.3, 0.35, (self.p,))), -1.0, 1.0)
        nodes, own = p.errors.nodes(p), {name: p[name] for name in ("gamma", "delta")}
        mean_size = nodes.expect(self.size, own)
        if p.priors.keys() & {"alpha", "beta", "persistence"}:
            persistence.declare_coefficients(p, {}, mean_size)
        else:
            self._declare_stationary(p, nodes, own)
            p["persistence"] = (p["alpha"] * mean_size).sum() + (p["beta"].sum() if self.q else 0)
        p.add("omega", lambda: default_floor(p) * p.scale ** (p["delta"] - 2), lower=0.0)

    def _declare_stationary(self, p: Parameters, nodes: Nodes, own: Tensors) -> None:
        """Scale alpha and beta so that h has a long-run mean, and not only s^delta."""
        total, weights = persistence.default_total(p), persistence.default_weights(p)
        growth = nodes.expect(lambda z, p: self.inverse_link(self.growth(z, p), p), own | weights)
        scale = self.link(total, p) / self.link(growth, p).sum()
        for name, weight in weights.items():
            p.record(name, scale * weight)
