"""Functions of the parameters, with their uncertainty: news impact and regime transitions."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pymc_afts.components.parameters import Tensors
from pymc_afts.components.variances import StarArch
from pymc_afts.models.threshold import Threshold
from pymc_afts.models.univariate import Univariate
from pymc_afts.numerics.batches import evaluate, size, take, thin
from pymc_afts.plots import canvas
from pymc_afts.results.draws import band

if TYPE_CHECKING:
    from pymc_afts.results.fit import Fit


def news_impact(fit: "Fit", ax: Any = None, units: str | None = None, prob: float = 0.9) -> Any:
    """The next volatility against today's shock, when all earlier dates were typical.

    Examples
    --------
    >>> ax = afts.plots.news_impact(fit)
    """
    spec = fit.source.spec
    if not isinstance(spec, Univariate) or "omega" not in spec.shapes or spec.hidden_states > 1:
        raise ValueError(f"{spec.title} has no news-impact curve.")
    known = spec.known(fit.source.data)
    shocks = np.linspace(-4, 4, 161) * known["y_scale"]
    table = _curve(fit, lambda p: spec.news_impact(p["at"], known, p), shocks, prob)
    labels = canvas.in_units("Shock", units), canvas.in_units("Next volatility", units)
    return _draw(table, ax, prob, *labels)


def transition(fit: "Fit", ax: Any = None, units: str | None = None, prob: float = 0.9) -> Any:
    """The weight of the upper regime in a smooth-transition or threshold model.

    Examples
    --------
    >>> ax = afts.plots.transition(afts.fit(afts.star_arch(y), method="advi"))
    """
    spec = fit.source.spec
    if isinstance(spec, Threshold):
        grid, name = np.linspace(fit.y.min(), fit.y.max(), 201), f"y[t-{spec.delay}]"
        table = _curve(fit, lambda p: 1 - spec.weights(p["at"], p)[0], grid, prob)
    elif isinstance(variance := getattr(spec, "variance", None), StarArch):
        grid, name = np.linspace(-1, 1, 201) * fit.y.std(), "Last shock"
        table = _curve(fit, lambda p: variance.transition(p["at"], p), grid, prob)
    else:
        raise ValueError(f"{spec.title} has no transition curve.")
    return _draw(table, ax, prob, canvas.in_units(name, units), "Weight of the upper regime")


def _curve(fit: "Fit", function: Callable[[Tensors], Any], grid: np.ndarray, prob: float) -> Any:
    draws = thin(fit.draws, 500)
    pairs = take(draws, np.repeat(np.arange(size(draws)), len(grid)))
    values = evaluate(lambda p: {"value": function(p)}, pairs | {"at": np.tile(grid, size(draws))})
    return band(values["value"].reshape(-1, len(grid)), pd.Index(grid), prob)


def _draw(table: pd.DataFrame, ax: Any, prob: float, xlabel: str, ylabel: str) -> Any:
    (ax,) = canvas.panels(ax, width=6)
    canvas.band(ax, table, prob)
    ax.set(xlabel=xlabel, ylabel=ylabel, xmargin=0)
    canvas.legend(ax)
    return ax
