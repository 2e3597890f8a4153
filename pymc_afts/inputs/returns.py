"""Returns from prices."""

from typing import Any

import numpy as np
import pandas as pd

from pymc_afts.inputs import calendars
from pymc_afts.inputs.dates import name_dates
from pymc_afts.inputs.gaps import name_holes
from pymc_afts.inputs.guesses import CheckData, checking, doubt, is_on
from pymc_afts.inputs.jumps import doubt_price_jumps, require_no_spike
from pymc_afts.inputs.units import Units, marked
from pymc_afts.inputs.validation import as_series, one_of


def returns(
    prices: Any, kind: str = "log", percent: bool = False, *, check_data: CheckData = True
) -> pd.Series | pd.DataFrame:
    """Turn prices into returns, each labelled by the date on which it ends.

    Parameters
    ----------
    prices : Series, DataFrame, array or list
        Oldest first. The columns of a DataFrame may start and end on different dates. A date with
        no price has no return, and the next runs from the last price; after a gap too long for a
        holiday, it is NaN too.
    kind : {"log", "simple", "difference"}
        ``log(p[t] / p[t-1])``, ``p[t] / p[t-1] - 1`` or ``p[t] - p[t-1]``.
    percent : bool
        Multiply by 100.
    check_data : bool or dict
        Look for a slipped decimal point ("spike"), an unadjusted "split" and a long "gap".

    Examples
    --------
    >>> afts.returns([100, 110, 99], kind="simple", percent=True).round(1).tolist()
    [10.0, -10.0]
    """
    units = Units(one_of(kind, "kind", ("log", "simple", "difference")), bool(percent))
    if isinstance(prices, pd.DataFrame):
        columns = [returns(p, kind, percent, check_data=check_data) for _, p in prices.items()]
        table = pd.concat(columns, axis=1, sort=True).set_axis(prices.columns, axis=1)
        return marked(table, units)
    name = getattr(prices, "name", None)
    what = "prices" if name is None else f"The price series {name!r}"
    series = as_series(prices, what)
    with checking(check_data):
        changes = _changes(series.dropna(), kind, what)
    return marked(changes.reindex(series.index[1:]) * units.whole, units)


def _changes(prices: pd.Series, kind: str, what: str) -> pd.Series:
    previous = prices.shift().mask(_follows_hole(prices.index, what))
    if kind == "difference":
        return prices - previous
    _require_positive(prices, what)
    require_no_spike(prices)
    ratio = prices / previous
    doubt_price_jumps(np.log(ratio), what)
    return np.log(ratio) if kind == "log" else ratio - 1


def _follows_hole(index: pd.Index, what: str) -> np.ndarray:
    holes = calendars.holes(index, index) & is_on("gap")
    if holes.any():
        gap = name_holes(index, holes)
        doubt("gap", f"{what} has {gap}. The change across it is no period's return, and is NaN.")
    return np.r_[False, holes]


def _require_positive(prices: pd.Series, what: str) -> None:
    if len(bad := prices.index[prices <= 0]):
        no_trade = "If zero marks a day with no trade, drop those days: prices[prices > 0]. "
        raise ValueError(
            f"{what} is zero or negative at {name_dates(bad)}, so it has no return there. "
            + (no_trade if prices.min() == 0 else "")
            + 'For rates and spreads use kind="difference"; returns need no converting.'
        )
