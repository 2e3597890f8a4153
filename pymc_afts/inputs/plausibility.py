"""Checks that rest on a guess about the data. `check_data=False` switches them all off."""

from typing import Any, NoReturn

import numpy as np
import pandas as pd

from pymc_afts.inputs.dates import name_dates, plain_dates

MIN_DATES = 20
STALE_RUN = 10  # Real daily returns repeat zero up to six times.
MISSING_MARKS = (-99.99, -999.0, -9999.0)


def require_enough(y: pd.Series, conditioned: int, check_data: bool) -> None:
    needed = conditioned + (MIN_DATES if check_data else 2)
    if len(y) < needed:
        problem = f"y has {len(y)} observations, and this model needs at least {needed}."
        if len(y) >= conditioned + 2:
            _refuse(problem)
        raise ValueError(problem)
    if not 1e-100 < y.std() < 1e100 or y.min() == y.max():
        raise ValueError(f"y is constant. The model needs at least {needed} varying observations.")


def require_plausible(y: pd.Series) -> None:
    """Refuse the marks that filled or missing values leave in a series."""
    _no_missing_marks(y)
    _no_stale_run(y)
    _no_filled_days(y)


def looks_like_prices(y: pd.Series) -> bool:
    """Whether each value is close to the last, as levels are and returns are not."""
    centred = y.to_numpy() - y.mean()
    return bool(centred[1:] @ centred[:-1] > (0.6 if y.min() > 0 else 0.95) * (centred @ centred))


def require_returns(y: pd.Series) -> None:
    """Refuse prices, and gross returns 1 + r."""
    if looks_like_prices(y):
        _refuse("y looks like prices, not returns. Convert it with afts.returns(prices).")
    if y.min() > 0 and any(abs(y.median() / one - 1) < 0.05 for one in (1, 100)):
        _refuse("y looks like gross returns 1 + r. Subtract 1, or use afts.returns(prices).")


def require_continuation(y: pd.Series, later: pd.Series, of_returns: bool = True) -> None:
    """Refuse later data that skip dates, or are not the same kind of thing as the fitted data."""
    require_no_gap(y.index, later.index[0], "y_later")
    require_same_units(y, later, "y_later")
    require_plausible(pd.concat([y.iloc[-1:], later]))
    if of_returns and len(later) >= MIN_DATES and y.min() < 0 < later.min():
        require_returns(later)


def require_no_gap(index: pd.Index, first: Any, what: str) -> None:
    """Refuse a first later date that leaves out observations: the filter would miss them."""
    recent = plain_dates(index[-250:].append(pd.Index([first])))
    gaps = pd.Series(recent).diff()
    if isinstance(recent, pd.DatetimeIndex):
        # Months differ in length, and holidays can add a day or two to the longest gap seen.
        is_daily = pd.Timedelta(hours=20) < gaps.median() < pd.Timedelta(days=2)
        longest = max(1.2 * gaps.iloc[:-1].max(), pd.Timedelta(days=5.1 * is_daily))
    else:
        longest = gaps.iloc[:-1].max() * (1 + 1e-9)
    if gaps.iloc[-1] > longest:
        _refuse(
            f"{what} starts at {name_dates(pd.Index([first]))}, but the fitted data end at "
            f"{name_dates(index[-1:])}. The dates between are needed too."
        )


def require_same_units(fitted: pd.Series, later: pd.Series, what: str) -> None:
    """One wild value may be a crash, so it takes a few large ones, or more small ones."""
    before, after = (np.abs(part[part != 0].to_numpy()) for part in (fitted[-250:], later[:20]))
    if not len(before) or not len(after):
        return
    ratio, all_wild = np.median(after) / np.median(before), after.min() > 10 * fitted.abs().max()
    if (
        all_wild
        or (len(after) >= 2 and after.min() > 30 * np.median(before))
        or (len(after) >= 5 and not 1 / 30 < ratio < 30)
    ):
        _refuse(f"{what} is {ratio:.3g} times the size of the fitted values. Are the units alike?")


def require_regressors_alike(fitted: dict[str, Any], later: dict[str, Any]) -> None:
    for what in sorted((later.keys() & fitted.keys()) - {"y", "covariance"}):
        for (name, before), (_, after) in zip(
            fitted[what].items(), later[what].items(), strict=True
        ):
            require_same_units(before, after, f"Column {name!r} of {what}")


def require_no_spike(prices: pd.Series) -> None:
    """Refuse a twenty-fold jump that soon reverses, or is too near an end to tell."""
    jumps = np.diff(np.log(prices.to_numpy()))
    huge = np.flatnonzero(np.abs(jumps) > np.log(20))
    for i in huge:
        reverses = (jumps[huge[(huge > i) & (huge <= i + 5)]] * jumps[i] < 0).any()
        if reverses or i == 0 or i >= len(jumps) - 5:
            date = name_dates(prices.index[[i + (reverses or i > 0)]])
            _refuse(f"The price at {date} is a spike, and is probably a slipped decimal point.")


def _no_missing_marks(y: pd.Series) -> None:
    marked = y.isin(MISSING_MARKS)
    if marked.any() and y[marked].abs().min() > y[~marked].abs().max():
        dates = name_dates(y.index[marked])
        _refuse(f"y is {y[marked].iloc[0]} at {dates}, which usually marks a missing value.")


def _no_stale_run(y: pd.Series) -> None:
    values = y.to_numpy()
    edges = np.flatnonzero(np.r_[True, values[1:] != values[:-1], True])
    longest = np.diff(edges).argmax()
    first, end = edges[longest : longest + 2]
    if end - first >= STALE_RUN:
        since, until = (name_dates(y.index[[i]]) for i in (first, end - 1))
        _refuse(
            f"y is {values[first]:g} on all {end - first} dates from {since} to {until}. "
            "Stale prices hide risk: drop those dates."
        )


def _no_filled_days(y: pd.Series) -> None:
    values = y.to_numpy()
    filled = (values == 0) | np.r_[False, values[1:] == values[:-1]]
    weekday = np.asarray(getattr(y.index, "day_of_week", np.arange(len(y)) % 7))
    days, hits = np.bincount(weekday), np.bincount(weekday, filled)
    if ((days >= 4) & (hits > 0.9 * days)).any():
        _refuse(
            "y does not move on the same day of every week, so weekends were probably filled "
            "forward. That fakes fat tails: keep only trading days."
        )


def _refuse(problem: str) -> NoReturn:
    raise ValueError(f"{problem} If the data are right, pass check_data=False.")
