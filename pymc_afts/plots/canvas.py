"""What the plots share: axes, labels, dates and bands."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import dates as mdates
from matplotlib.axes import Axes

from pymc_afts.inputs.dates import is_dated

DATA, MODEL, ALERT = "0.45", "C0", "C3"


def panels(
    ax: Any, count: int = 1, columns: int = 1, height: float = 3.6, **options: Any
) -> list[Axes]:
    """`count` axes: the user's, or those of a new figure."""
    if ax is not None:
        if len(axes := list(np.ravel(ax))) != count:
            raise ValueError(f"This plot needs {count} axes, not {len(axes)}.")
        return axes
    rows, width = -(-count // columns), options.pop("width", 9)
    figure, grid = plt.subplots(
        rows,
        columns,
        figsize=(width, height * rows),
        squeeze=False,
        layout="constrained",
        **options,
    )
    for spare in grid.flat[count:]:
        spare.remove()
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure.axes


def drawn(axes: list[Axes]) -> Any:
    return axes[0] if len(axes) == 1 else np.array(axes)


def literal(name: Any) -> str:
    """A user's text, which matplotlib must not read as mathematics."""
    return (" on ".join(map(str, name)) if isinstance(name, tuple) else str(name)).replace(
        "$", r"\$"
    )


def in_units(name: Any, units: str | None) -> str:
    return literal(f"{'y' if name is None else name} ({units or 'units of the data'})")


def times(index: pd.Index) -> pd.Index:
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    return index.tz_localize(None) if isinstance(index, pd.DatetimeIndex) else index


def label_time(ax: Axes, index: pd.Index, crowded: bool = False) -> None:
    ax.margins(x=0)
    ax.set_xlabel("Date" if is_dated(index) else "Observation")
    if is_dated(index):
        ax.xaxis.set_major_locator(
            locator := mdates.AutoDateLocator(minticks=2, maxticks=5 if crowded else 11)
        )
        ax.xaxis.set_major_formatter(mdates.ConciseDateFormatter(locator))


def band(ax: Axes, table: pd.DataFrame, prob: float, label: str = "Posterior mean") -> None:
    """The mean, lower and upper columns of a table."""
    x = times(table.index)
    ax.plot(x, table["mean"], color=MODEL, lw=1.4, label=label)
    interval = f"{prob:.0%} interval"
    ax.fill_between(
        x, table["lower"], table["upper"], color=MODEL, alpha=0.25, lw=0, label=interval
    )


def legend(ax: Axes) -> None:
    """Above the axes, where it can hide no data."""
    options = {"frameon": False, "fontsize": "small", "borderaxespad": 0}
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, **options)
