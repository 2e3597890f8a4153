"""What a fit says of each date: its volatility, regimes or betas."""

from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from pymc_afts.plots import canvas
from pymc_afts.plots.canvas import DATA, MODEL


def overview(fit: Any, ax: Any = None, units: str | None = None) -> Any:
    """Whichever of `betas`, `regimes` and `volatility` suits the model."""
    if (subject := fit.source.spec.subject) == "betas":
        return betas(fit, ax=ax)
    return (regimes if subject == "regimes" else volatility)(fit, ax=ax, units=units)


def volatility(fit: Any, ax: Any = None, units: str | None = None, prob: float = 0.9) -> Any:
    """The series inside a band of two conditional standard deviations.

    Examples
    --------
    >>> ax = afts.plots.volatility(fit, units="log return, %")
    """
    (ax,) = canvas.panels(ax)
    table, centre, x = fit.volatility(prob), fit.fitted(), canvas.times(fit.dates)
    ax.plot(x, fit.y.loc[fit.dates], color=DATA, lw=0.5, label="Observed")
    for sign, shown in ((2, ""), (-2, "_")):
        mean, lower, upper = (centre + sign * table[column] for column in table)
        ax.plot(x, mean, color=MODEL, lw=0.9, label=f"{shown}Mean ± 2 × volatility")  # noqa: RUF001
        label = f"{shown}{prob:.0%} interval"
        ax.fill_between(x, lower, upper, color=MODEL, alpha=0.3, lw=0, label=label)
    ax.set_ylabel(canvas.in_units(fit.y.name, units))
    canvas.label_time(ax, fit.dates)
    canvas.legend(ax)
    return ax


def regimes(fit: Any, kind: str = "smoothed", ax: Any = None, units: str | None = None) -> Any:
    """The series, above the probability of each regime. `ax` is two axes, or one for the latter.

    Examples
    --------
    >>> axes = afts.plots.regimes(afts.fit(afts.markov_switching(afts.datasets.gnp())))
    """
    count = 2 if ax is None else min(np.size(ax), 2)
    layout: dict = {"height": 2.2, "sharex": True, "height_ratios": [3, 2]}
    *above, below = axes = canvas.panels(ax, count, **layout)
    table, x = fit.regime_probabilities(kind), canvas.times(fit.dates)
    for top in above:
        top.plot(x, fit.y.loc[fit.dates], color="0.2", lw=1 if len(x) < 1000 else 0.5)
        top.set_ylabel(canvas.in_units(fit.y.name, units).replace(" (", "\n("))
    colours = [MODEL, "0.88", *(f"C{k}" for k in range(1, table.shape[1]))]
    below.stackplot(x, table.T, labels=[f"Regime {k}" for k in table], colors=colours, lw=0)
    below.set(ylim=(0, 1), ylabel=f"{kind.capitalize()}\nprobability")
    below.yaxis.set_major_formatter(PercentFormatter(1))
    canvas.label_time(below, fit.dates)
    canvas.legend(below)
    return canvas.drawn(axes)


def betas(fit: Any, kind: str = "smoothed", ax: Any = None, prob: float = 0.9) -> Any:
    """Each beta's path with its interval, one to an axes.

    Examples
    --------
    >>> industry, market = afts.datasets.industries()["Utils"], afts.datasets.factors()["MktRF"]
    >>> ax = afts.plots.betas(afts.fit(afts.gp_beta(industry, market), method="advi"))
    """
    table = fit.betas(kind, prob)
    if table.columns.nlevels == 1:
        paths = {fit.source.data["x"].columns[0]: table}
    else:
        paths = {name: table.xs(name, axis=1, level=_inner(table)) for name in table["mean"]}
    columns, height = (1, 3.6 if len(paths) == 1 else 2.0) if len(paths) < 4 else (3, 1.8)
    axes = canvas.panels(ax, len(paths), columns, height)
    for position, (each, (name, path)) in enumerate(zip(axes, paths.items(), strict=True)):
        canvas.band(each, path, prob)
        each.set_title(canvas.literal(name), loc="left", fontsize="medium")
        canvas.label_time(each, fit.dates, crowded=columns > 1)
        each.set_ylabel(f"{kind.capitalize()} beta" if position % columns == 0 else "")
        if position < len(axes) - columns:
            each.set_xlabel("")
    if columns == 1:
        canvas.legend(axes[0])
    return canvas.drawn(axes)


def _inner(table: Any) -> int | list[int]:
    return 1 if table.columns.nlevels == 2 else [1, 2]
