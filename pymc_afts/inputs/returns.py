"""Returns from prices."""

from typing import Any

import numpy as np
import pandas as pd

from pymc_afts.inputs.dates import name_dates
from pymc_afts.inputs.plausibility import require_no_spike
from pymc_afts.inputs.validation import as_series, one_of


def returns(
    prices: Any, kind: str = "log", percent: bool = False, *, check_data: bool = True
) -> pd.Series | pd.DataFrame:
    """Turn prices into returns, each labelled by the date on which it ends.

    Parameters
    ----------
    prices : Series, DataFrame, array or list
        Oldest first. The columns of a DataFrame may start and end on different dates.
    kind : {"log", "simple", "difference"}
        ``log(p[t] / p[t-1])``, ``p[t] / p[t-1] - 1`` or ``p[t] - p[t-1]``.
    percent : bool
        Multiply by 100.
    check_data : bool
        Refuse a price that looks like a slipped decimal point.

    Examples
    --------
    >>> afts.returns([100, 110, 99], kind="simple", percent=True).round(1).tolist()
    [10.0, -10.0]
    """
    one_of(kind, "kind", ("log", "simple", "difference"))
    if isinstance(prices, pd.DataFrame):
        columns = [returns(p, kind, percent, check_data=check_data) for _, p in prices.items()]
        return pd.concat(columns, axis=1, sort=True).set_axis(prices.columns, axis=1)
    name = getattr(prices, "name", None)
    what = "prices" if name is None else f"The price series {name!r}"
    series = as_series(prices, what)
    if kind == "difference":
        changes = series.diff()
    else:
        _require_positive(series, what)
        if check_data:
            require_no_spike(series)
        ratio = series / series.shift()
        changes = np.log(ratio) if kind == "log" else ratio - 1
    return changes.iloc[1:] * (100 if percent else 1)


def _require_positive(prices: pd.Series, what: str) -> None:
    if len(bad := prices.index[prices <= 0]):
        raise ValueError(
            f"{what} is zero or negative at {name_dates(bad)}, so it has no return there. "
            'For rates and spreads use kind="difference"; returns need no converting.'
        )
