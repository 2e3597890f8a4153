"""Engle and Lee's component GARCH."""

from dataclasses import dataclass

import pytensor.tensor as pt

from pymc_afts.components.parameters import Parameters, Shapes, Tensor, Tensors, share
from pymc_afts.components.variances.base import Variance
from pymc_afts.components.variances.floor import default_floor


@dataclass(frozen=True)
class ComponentGarch(Variance):
    """A slow trend q, and a quick GARCH about it.

    h[t] = q[t] + alpha (e[t-1]^2 - q[t-1]) + beta (h[t-1] - q[t-1])
    q[t] = omega + rho q[t-1] + eta (e[t-1]^2 - h[t-1])

    Substituting q out leaves a GARCH(2, 2), whose floor and impact these are.
    """

    @property
    def shapes(self) -> Shapes:
        return {name: {} for name in ("omega", "rho", "eta", "alpha", "beta")}

    def floor(self, row: Tensors, p: Tensors) -> Tensor:
        return super().floor(row, p) * (1 - p["alpha"] - p["beta"])

    def impact(self, shock: Tensor, variance: Tensor, p: Tensors) -> Tensor:
        quick = p["alpha"] * shock**2 + p["beta"] * variance
        slow = p["eta"] * (shock**2 - variance) + p["rho"] * variance
        crossed = (p["alpha"] + p["beta"]) * p["eta"] * (shock**2 - variance) + p["rho"] * quick
        return pt.stack([(quick + slow).sum(), -crossed.sum()])

    def start_at(self, variance: Tensor, row: Tensors, p: Tensors) -> Tensors:
        """The trend starts at its long-run level."""
        quick, trend = p["alpha"] + p["beta"], p["omega"] / (1 - p["rho"])
        second = p["omega"] * quick + (p["rho"] - quick) * trend - p["rho"] * variance
        return {"pending": pt.stack([variance - self.floor(row, p), second])}

    def declare(self, p: Parameters) -> None:
        # With alpha + beta < rho and eta < beta, the variance is positive and q the slower part.
        rho = p.add("rho", lambda: share("rho", 4.8, 0.5), 0.0, 1.0)
        p.add("alpha", lambda: rho * share("alpha", -2.6, 0.35), 0.0, 1.0)
        room = rho - p["alpha"]
        p.add("beta", lambda: room * share("beta", 2.2, 0.5), 0.0, room)
        p.add("eta", lambda: p["beta"] * share("eta", -3.6, 0.4), 0.0, p["beta"])
        p.record("persistence", rho)
        p.add("omega", lambda: default_floor(p), lower=0.0)
