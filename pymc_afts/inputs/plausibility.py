"""Which guesses are made of fitted data, and which of later data. All allow for NaN."""

from typing import Any

import numpy as np
import pandas as pd

from pymc_afts.inputs import filled, gaps, jumps, levels
from pymc_afts.inputs.guesses import CheckData, checking, doubt, refuse
from pymc_afts.inputs.scales import doubt_change_of_units, require_same_units

MIN_DATES = 20


def require_enough(y: pd.Series, conditioned: int, check_data: CheckData) -> None:
    count, needed = y.count(), conditioned + MIN_DATES
    problem = f"y has {count} observations, and this model needs at least {needed}."
    if count < conditioned + 2:
        raise ValueError(problem)
    with checking(check_data):
        if count < needed:
            refuse("length", problem)
    if not 1e-100 < y.std() < 1e100 or y.min() == y.max():
        raise ValueError(f"y is constant. The model needs at least {needed} varying observations.")


def require_plausible(y: pd.Series, check_data: CheckData = True, what: str = "y") -> None:
    """Refuse or name the marks that errors leave in a series that is to be fitted."""
    with checking(check_data):
        filled.require_no_missing_marks(y, what)
        _require_sound(y.iloc[:0], y, what)
        gaps.doubt_holes(y.index)


def doubt_look_ahead(y: pd.Series, variance_x: pd.DataFrame) -> None:
    """Name a regressor that knows more of this date's move, or the next, than of the last."""
    size = (y - y.median()).abs().rank()
    for name, column in variance_x.items():
        # Dummies and seasonal patterns repeat their values, and are known in advance.
        if column.nunique() < len(column) / 4 or y.count() < MIN_DATES or size.nunique() < 3:
            continue
        last, same, following = (abs(column.rank().corr(size.shift(k))) for k in (1, 0, -1))
        if max(same, following) - last > max(0.05, 4 / np.sqrt(y.count())):
            doubt(
                "look_ahead",
                f"Column {name!r} of variance_x moves with the size of y before y is known. That "
                "is look-ahead, and flatters a backtest: lag it, with shift().",
            )


def require_later(fitted: dict[str, Any], later: dict[str, Any]) -> None:
    """Refuse later data that skip dates, or are not the same kind of thing as the fitted data."""
    y, y_later = fitted["y"], later["y"]
    gaps.require_following(y.index, y_later.index, "y_later")
    if y.ndim == 1:
        _require_continuation(y, y_later, "y_later")
    else:
        for name in y:
            _require_continuation(y[name], y_later[name], f"Column {name!r} of y_later")
    require_regressors_alike(fitted, later)


def _require_continuation(y: pd.Series, later: pd.Series, what: str) -> None:
    """The part of `require_later` that judges the values of one series."""
    if isinstance(y.name, str) and isinstance(later.name, str) and y.name != later.name:
        doubt("name", f"{what} is named {later.name!r}, but {y.name!r} was fitted.")
    filled.require_no_missing_marks(pd.concat([y.iloc[-1:], later]), what)
    levels.require_later_returns(y, later, what)
    require_same_units(y, later, what)
    _require_sound(y, later, what)


def require_no_gap(index: pd.Index, first: Any, what: str) -> None:
    """Judge the first date of a forecast, as that of later data."""
    gaps.require_following(index, pd.Index([first]), what)


def require_regressors_alike(fitted: dict[str, Any], later: dict[str, Any]) -> None:
    for what in sorted((later.keys() & fitted.keys()) - {"y", "covariance"}):
        for (name, before), (_, after) in zip(
            fitted[what].items(), later[what].items(), strict=True
        ):
            require_same_units(before, after, f"Column {name!r} of {what}")


def _require_sound(known: pd.Series, new: pd.Series, what: str) -> None:
    """Check the `new` values, which follow `known` ones that were checked before."""
    whole = pd.concat([known, new]) if len(known) else new
    filled.require_no_stale_run(whole.dropna(), what, known.count())
    filled.require_no_filled_days(new, what)
    if problem := filled.too_many_zeros(new, what):
        doubt("zeros", problem)
    if whole.min() < 0:  # A series that is never negative, such as a variance, leaps by nature.
        jumps.doubt_jumps(whole, what, new.index)
        doubt_change_of_units(whole, what, new.index)
