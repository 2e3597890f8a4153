"""The latent log variance of stochastic volatility, and the grid on which it is summed out."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from pymc_afts.components.parameters import Parameters, Shapes, Tensor, Tensors, logistic, share
from pymc_afts.components.variances.base import CAP, Variance, capped
from pymc_afts.numerics.grid_filter import SPACING

_REACH = (5, 7)  # Stationary standard deviations below and above the mean. Crashes lie above.
_MOST_POINTS = 150  # On each side: enough for a persistence of 0.999.
# About the most that the default priors allow the log variance's stationary sd. The mean variance
# grows as exp(sd^2 / 2), so without a bound a few draws would decide a long forecast.
_WIDEST = 2.0
GRID_POINTS = 2 * _MOST_POINTS + 1


class Grid(NamedTuple):
    points: Tensor
    lowest: Tensor
    spacing: Tensor
    first_law: Tensor

    def position(self, value: Tensor) -> Tensor:
        return (value - self.lowest) / self.spacing


@dataclass(frozen=True)
class LogVariance(Variance):
    """The state is the log variance's next mean, and the `spread` of the noise still to come."""

    leverage: bool = False
    cap: float | None = CAP
    """The largest |z| that leverage passes on. The exponential of an uncapped t has no mean."""

    is_latent: ClassVar = True
    is_logarithmic: ClassVar = True

    @property
    def title(self) -> str:
        return "SV with leverage" if self.leverage else "SV"

    @property
    def shapes(self) -> Shapes:
        names = ["mean_log_variance", "persistence", "vol_of_vol"] + ["leverage"] * self.leverage
        return {name: {} for name in names}

    def drift(self, log_variance: Tensor, shock: Tensor, p: Tensors) -> Tensor:
        """The mean of the next log variance."""
        mean = p["mean_log_variance"] + p["persistence"] * (log_variance - p["mean_log_variance"])
        if not self.leverage:
            return mean
        z = capped(shock * pt.exp(-log_variance / 2), self.cap)
        return mean + p["leverage"] * p["vol_of_vol"] * z

    def impact(self, shock: Tensor, variance: Tensor, p: Tensors) -> Tensor:
        return self.drift(pt.log(variance), shock, p)

    def noise(self, p: Tensors) -> Tensor:
        """The standard deviation of the next log variance about its `drift`."""
        return (
            p["vol_of_vol"] * pt.sqrt(1 - p["leverage"] ** 2) if self.leverage else p["vol_of_vol"]
        )

    def stationary_sd(self, p: Tensors) -> Tensor:
        return p["vol_of_vol"] / pt.sqrt(1 - p["persistence"] ** 2)

    def start(self, backcast: Tensor, p: Tensors) -> Tensors:
        return {"log_variance": p["mean_log_variance"], "spread": self.stationary_sd(p)}

    def predict(self, state: Tensors, row: Tensors, p: Tensors) -> Tensor:
        return pt.exp(state["log_variance"])

    def update(
        self, state: Tensors, shock: Tensor, variance: Tensor, row: Tensors, p: Tensors
    ) -> Tensors:
        return {
            "log_variance": self.drift(state["log_variance"], shock, p),
            "spread": self.noise(p),
        }

    def grid(self, p: Tensors) -> Grid:
        """Points move smoothly with the parameters; only the far ends come and go."""
        spacing = SPACING * self.noise(p)
        width = self.stationary_sd(p) / spacing
        bounded = disconnected_grad(pt.switch(width < _MOST_POINTS, width, _MOST_POINTS))
        below, above = (pt.ceil(pt.minimum(reach * bounded, _MOST_POINTS)) for reach in _REACH)
        steps = disconnected_grad(pt.arange(-below, above + 1, dtype="float64"))
        law = pt.exp(-0.5 * (steps / width) ** 2) / (width * np.sqrt(2 * np.pi))
        mean = p["mean_log_variance"]
        return Grid(mean + spacing * steps, mean - spacing * below, spacing, law)

    def long_run(self, p: Parameters) -> Tensor | None:
        if self.leverage:
            return None
        return pt.exp(p["mean_log_variance"] + self.stationary_sd(p) ** 2 / 2)

    def declare(self, p: Parameters) -> None:
        def mean() -> Tensor:
            return 2 * pt.log(p.scale) + logistic("mean_log_variance", -0.25, 0.3)

        def persistence() -> Tensor:
            return share("persistence", 3.4, 0.5) / pt.sqrt(1 + (p["vol_of_vol"] / _WIDEST) ** 2)

        p.add("mean_log_variance", mean)
        p.add("vol_of_vol", lambda: pt.exp(logistic("vol_of_vol", np.log(0.17), 0.25)), lower=0.0)
        p.add("persistence", persistence, -1.0, 1.0)
        if self.leverage:
            p.add("leverage", lambda: pt.tanh(logistic("leverage", -0.2, 0.25)), -1.0, 1.0)
