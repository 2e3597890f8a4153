"""Forecasts and backtests."""

from typing import Any

import pandas as pd

from pymc_afts.plots import canvas
from pymc_afts.plots.canvas import ALERT, DATA, MODEL


def fan(forecast: Any, cumulative: bool = False, ax: Any = None, units: str | None = None) -> Any:
    """The last observations, and the 50%, 90% and 98% intervals of those to come.

    Examples
    --------
    >>> ax = afts.plots.fan(fit.forecast(10), cumulative=True)
    """
    history = pd.DataFrame(forecast.history).iloc[-max(2 * len(forecast.index), 20) :]
    history = history.cumsum() - history.sum() if cumulative else history
    axes = canvas.panels(ax, history.shape[1])
    past, ahead = canvas.times(history.index), canvas.times(forecast.index)
    for i, each in enumerate(axes):
        paths = forecast.simulated["y"].reshape(-1, len(ahead), len(axes))[..., i]
        paths = pd.DataFrame(
            forecast.ahead.accumulated(paths) if cumulative else paths, columns=ahead
        )
        paths.insert(0, past[-1], history.iloc[-1, i])
        each.plot(past, history.iloc[:, i], color=DATA, lw=1.2, label="Observed")
        each.plot(paths.columns, paths.median(), color=MODEL, lw=1.4, label="Median")
        for prob, alpha in ((0.5, 0.45), (0.9, 0.25), (0.98, 0.12)):
            low, high = paths.quantile([(1 - prob) / 2, (1 + prob) / 2]).to_numpy()
            each.fill_between(
                paths.columns, low, high, color=MODEL, alpha=alpha, lw=0, label=f"{prob:.0%}"
            )
        name = _name(forecast.history, i)
        each.set_ylabel(canvas.in_units(name, forecast.units(cumulative, units)))
        canvas.label_time(each, history.index)
        canvas.legend(each)
    return canvas.drawn(axes)


def value_at_risk(
    scored: Any, level: float = 0.01, ax: Any = None, units: str | None = None
) -> Any:
    """The series above its value at risk, with the breaches marked.

    Examples
    --------
    >>> ax = afts.plots.value_at_risk(afts.fit(afts.garch(y[:-250])).predict(y[-250:]))
    """
    y, floor = pd.DataFrame(scored.y), -pd.DataFrame(scored.value_at_risk(level))
    axes, x = canvas.panels(ax, y.shape[1]), canvas.times(y.index)
    for i, each in enumerate(axes):
        values, below = y.iloc[:, i], (y.iloc[:, i] < floor.iloc[:, i]).to_numpy()
        each.plot(x, values, color=DATA, lw=0.5, label="Observed")
        each.plot(x, floor.iloc[:, i], color=MODEL, lw=1, label=f"{100 * level:g}% value at risk")
        label = f"{below.sum()} breaches ({level * values.count():.1f} expected)"
        each.plot(x[below], values[below], "o", color=ALERT, ms=3.5, label=label)
        each.set_ylabel(canvas.in_units(_name(scored.y, i), scored.labels.words(name=units)))
        canvas.label_time(each, y.index)
        canvas.legend(each)
    return canvas.drawn(axes)


def _name(y: pd.Series | pd.DataFrame, position: int) -> Any:
    return y.columns[position] if y.ndim > 1 else "y" if y.name is None else y.name
