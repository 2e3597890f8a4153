"""Pictures that test a fit: its residuals, its calibration, and what the data changed."""

from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

from pymc_afts.plots import canvas
from pymc_afts.plots.canvas import DATA, MODEL
from pymc_afts.summaries.draws import scalars
from pymc_afts.summaries.statistics import autocorrelations


def residuals(fit: Any, lags: int = 20, ax: Any = None) -> Any:
    """Autocorrelations of the standardised residuals and of their squares, on two axes.

    Examples
    --------
    >>> axes = afts.plots.residuals(fit)
    """
    z = fit.residuals().to_numpy().reshape(len(fit.dates), -1)
    axes, lags = canvas.panels(ax, 2, 2, height=3), min(lags, len(z) - 1)
    for each, power, title in zip(axes, (1, 2), ("Residuals", "Squared residuals"), strict=True):
        limit = 1.96 / np.sqrt(np.isfinite(z).sum(axis=0).min())
        each.axhspan(-limit, limit, color="0.9", label="95% if uncorrelated")
        for column in z.T:
            each.bar(range(1, lags + 1), autocorrelations(column**power, lags), 0.5, color=MODEL)
        each.axhline(0, color=DATA, lw=0.8)
        each.locator_params(axis="x", integer=True)
        each.set(xlabel="Lag", ylabel="Autocorrelation")
        each.set_title(title, loc="left", fontsize="medium")
    canvas.legend(axes[-1])
    return canvas.drawn(axes)


def pit(result: Any, bins: int = 20, ax: Any = None) -> Any:
    """A histogram of the probability integral transform, which is flat if the model is right.

    Examples
    --------
    >>> ax = afts.plots.pit(fit)
    """
    values = np.ravel(result.pit() if callable(result.pit) else result.pit)
    values = values[np.isfinite(values)]
    (ax,) = canvas.panels(ax, width=6, height=3)
    limits = np.array(stats.binom.interval(0.95, len(values), 1 / bins)) * bins / len(values)
    ax.hist(values, bins, range=(0, 1), density=True, color=MODEL, alpha=0.7, rwidth=0.92)
    ax.axhspan(*limits, color="0.2", alpha=0.15, lw=0, label="95% if calibrated")
    ax.set(xlabel="Predicted probability of a lower value", ylabel="Density", xlim=(0, 1))
    canvas.legend(ax)
    return ax


def prior_posterior(fit: Any, names: list[str] | None = None, ax: Any = None) -> Any:
    """Each parameter's posterior over its prior. `names` are rows of the summary.

    Examples
    --------
    >>> axes = afts.plots.prior_posterior(fit, ["persistence", "nu"])
    """
    prior, posterior = scalars(fit.prior(2000, random_seed=0)), scalars(fit.idata["posterior"])
    known = [name for name in posterior if name in prior]
    if not known or not set(names or ()) <= set(known):
        raise ValueError(f"The parameters with a proper prior to draw are {known}.")
    names = names or known
    axes = canvas.panels(ax, len(names), min(len(names), 4), height=2.2)
    for each, name in zip(axes, names, strict=True):
        before, after = prior[name].ravel(), posterior[name].ravel()
        low = min(np.quantile(before, 0.1), np.quantile(after, 0.001))
        high = max(np.quantile(before, 0.9), np.quantile(after, 0.999))
        for values, colour, label in ((before, DATA, "Prior"), (after, MODEL, "Posterior")):
            inside = values[(low <= values) & (values <= high)]
            grid, density, _ = array_stats.kde(inside)
            density = density * len(inside) / len(values)
            each.fill_between(grid, density, color=colour, alpha=0.45, lw=0, label=label)
        each.set(xlabel=canvas.literal(name), yticks=[], xlim=(low, high), ymargin=0)
        each.locator_params(axis="x", nbins=4)
        each.spines["left"].set_visible(False)
    canvas.legend(axes[min(len(names), 4) - 1])
    return canvas.drawn(axes)
