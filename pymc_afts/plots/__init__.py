"""Pictures of fits, forecasts and backtests.

Each function takes ``ax=`` and returns the axes that it drew on. ``units=`` names the data's
units, such as "log return, %", on the axes.
"""

from pymc_afts.plots.checks import pit, prior_posterior, residuals
from pymc_afts.plots.curves import news_impact, transition
from pymc_afts.plots.paths import betas, overview, regimes, volatility
from pymc_afts.plots.risk import fan, value_at_risk

__all__ = [
    "betas",
    "fan",
    "news_impact",
    "overview",
    "pit",
    "prior_posterior",
    "regimes",
    "residuals",
    "transition",
    "value_at_risk",
    "volatility",
]
