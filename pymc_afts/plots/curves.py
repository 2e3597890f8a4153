"""Functions of the parameters, with their uncertainty: news impact and regime transitions."""

from typing import Any

import numpy as np
import pandas as pd

from pymc_afts.models.specification import Curve
from pymc_afts.numerics.batches import evaluate, size, take, thin
from pymc_afts.plots import canvas
from pymc_afts.summaries.draws import band


def news_impact(fit: Any, ax: Any = None, units: str | None = None, prob: float = 0.9) -> Any:
    """The next volatility against today's shock, when all earlier dates were typical.

    Examples
    --------
    >>> ax = afts.plots.news_impact(fit)
    """
    curve = fit.source.spec.news_impact(fit.source.data)
    return _draw(fit, curve, ax, units, prob, canvas.in_units("Next volatility", units))


def transition(fit: Any, ax: Any = None, units: str | None = None, prob: float = 0.9) -> Any:
    """The weight of the upper regime in a smooth-transition or threshold model.

    Examples
    --------
    >>> ax = afts.plots.transition(afts.fit(afts.star_arch(y), method="advi"))
    """
    curve = fit.source.spec.transition(fit.source.data)
    return _draw(fit, curve, ax, units, prob, "Weight of the upper regime")


def _draw(fit: Any, curve: Curve, ax: Any, units: str | None, prob: float, ylabel: str) -> Any:
    draws, grid = thin({name: fit.draws[name] for name in fit.source.spec.shapes}, 500), curve.grid
    pairs = take(draws, np.repeat(np.arange(size(draws)), len(grid)))
    pairs["at"] = np.tile(grid, size(draws))
    values = evaluate(lambda p: {"value": curve.function(p["at"], p)}, pairs)["value"]
    (ax,) = canvas.panels(ax, width=6)
    canvas.band(ax, band(values.reshape(-1, len(grid)), pd.Index(grid), prob), prob)
    ax.set(xlabel=canvas.in_units(curve.label, units), ylabel=ylabel, xmargin=0)
    canvas.legend(ax)
    return ax
