"""The calendar that an index seems to follow: its usual gap, its weekdays and its hours."""

import numpy as np
import pandas as pd

DAY, WEEK = np.timedelta64(1, "D"), np.timedelta64(7, "D")
_A_MONDAY = np.datetime64("1970-01-05")
_LONGEST_HOLIDAY = 10  # Trading days. Lunar New Year closes some exchanges for eight.


def is_dated(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)


def local(index: pd.Index) -> pd.Index:
    """Times as a local clock shows them, and periods by their start."""
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    return index.tz_localize(None) if isinstance(index, pd.DatetimeIndex) else index


def gaps(index: pd.Index) -> np.ndarray:
    """From each label to the next: in days, if they are dates."""
    if is_dated(index):
        return np.diff(local(index).to_numpy()) / DAY
    return np.diff(index.to_numpy(dtype=float))


def usual_gap(index: pd.Index) -> float:
    return float(np.quantile(gaps(index), 0.5, method="lower")) if len(index) > 1 else np.nan


def is_intraday(index: pd.Index) -> bool:
    return is_dated(index) and usual_gap(index) < 0.9


def is_daily(index: pd.Index) -> bool:
    return is_dated(index) and 0.9 <= usual_gap(index) < 2


def days(index: pd.Index) -> np.ndarray:
    return local(index).to_numpy().astype("datetime64[D]")


def weekmask(index: pd.Index) -> list[bool]:
    """Which days of the week are trading days, from Monday."""
    recent = pd.DatetimeIndex(np.unique(days(index))[-250:])
    counts = np.bincount(recent.day_of_week, minlength=7)
    too_short_to_tell = len(recent) < 10
    return list((counts > counts.max() / 4) | (too_short_to_tell & (np.arange(7) < 5)))


def bars(index: pd.Index) -> np.ndarray | None:
    """When a week's intraday bars fall, as times since Monday. None if no hours recur."""
    times = local(index)
    times = times[times >= times[-1].normalize() - 4 * WEEK]
    if len(times) < 1.5 * (times - times.normalize()).nunique():
        return None
    week = []
    for weekday in np.flatnonzero(weekmask(index)):
        own = times[times.day_of_week == weekday]
        sessions = own if own.normalize().nunique() > 2 else times
        counts = (sessions - sessions.normalize()).value_counts().sort_index()
        week.append(counts.index[counts >= counts.max() / 2].to_numpy() + weekday * DAY)
    return np.concatenate(week)


def bar_numbers(index: pd.Index, week: np.ndarray) -> np.ndarray:
    """For each time, the running number of the last bar up to it."""
    weeks, within = np.divmod(local(index).to_numpy() - _A_MONDAY, WEEK)
    return weeks * len(week) + np.searchsorted(week, within, side="right") - 1


def bar_times(numbers: np.ndarray, week: np.ndarray) -> pd.DatetimeIndex:
    weeks, within = np.divmod(numbers, len(week))
    return pd.DatetimeIndex(_A_MONDAY + weeks * WEEK + week[within])


def skipped(index: pd.Index, like: pd.Index) -> np.ndarray:
    """How many periods of the calendar of `like` lie between each label and the next."""
    if is_daily(like):
        return _skipped_days(index, like)
    if is_intraday(like) and (week := bars(like)) is not None:
        return np.maximum(np.diff(bar_numbers(index, week)) - 1, 0)
    return np.maximum(np.round(gaps(index) / usual_gap(like)) - 1, 0).astype(int)


def holes(index: pd.Index, like: pd.Index) -> np.ndarray:
    """Whether the gap from each label to the next is too long for a holiday."""
    if len(index) < 2:
        return np.zeros(0, bool)
    if not is_dated(like):
        # Numbers such as 199912 are dates in digits, which leap at the end of each year.
        return (skipped(index, like) > _LONGEST_HOLIDAY) & (like[0] < 100_000)
    if (gap := usual_gap(like)) < 2:
        return _skipped_days(index, like) > _LONGEST_HOLIDAY
    # A holiday can take out a week, but not two, and never a month.
    return skipped(index, like) > 13 // gap


def absent_days(index: pd.Index, like: pd.Index) -> pd.DatetimeIndex:
    """The trading days of `like` that `index` passes over."""
    span = _trading_days(index, like)
    return span[~np.isin(days(span), days(index))]


def is_usual_holiday(dates: pd.DatetimeIndex, like: pd.Index) -> np.ndarray:
    """Whether `like` was mostly closed on this day of earlier years."""
    history = _trading_days(like[-2500:], like)
    closed = pd.Series(~np.isin(days(history), days(like[-2500:])))
    rates = [closed.groupby(key).mean() for key in _days_of_year(history)]
    holidays = [rate.index[rate > 0.5] for rate in rates]
    usual = np.any(list(map(np.isin, _days_of_year(dates), holidays)), axis=0)
    # A fixed holiday that falls at a weekend is kept on a day beside it.
    for shift in (0, 1, -1, -2):
        moved = dates + shift * DAY
        is_fixed = np.isin(100 * moved.month + moved.day, [101, 1225, *holidays[0]])
        usual |= is_fixed & ((shift == 0) | (moved.day_of_week > 4))
    return usual


def season(index: pd.Index) -> int:
    """The lag of the same time of day or of year; 0 if there is none. Numbers may be months."""
    if not is_dated(index):
        return 12
    if is_intraday(index):
        return int(np.median(np.unique(days(index), return_counts=True)[1]))
    per_year = round(365.25 / usual_gap(index))
    return per_year if 1 < per_year <= 53 else 0


def _skipped_days(index: pd.Index, like: pd.Index) -> np.ndarray:
    dates = days(index)
    return np.maximum(np.busday_count(dates[:-1] + DAY, dates[1:], weekmask(like)), 0)


def _trading_days(index: pd.Index, like: pd.Index) -> pd.DatetimeIndex:
    span = np.arange(*days(index[[0, -1]]))
    return pd.DatetimeIndex(span[np.is_busday(span, weekmask(like))])


def _days_of_year(dates: pd.DatetimeIndex) -> list[np.ndarray]:
    """The ways to fix a holiday: a date, a month's nth or last weekday, or from Easter."""
    weekday = 100 * dates.month + 10 * dates.day_of_week
    years, which = np.unique(dates.year, return_inverse=True)
    easters = pd.DatetimeIndex([pd.Timestamp(year, 1, 1) + pd.offsets.Easter() for year in years])
    keys = [
        100 * dates.month + dates.day,
        weekday + (dates.day - 1) // 7,
        weekday + (dates.days_in_month - dates.day) // 7,
        (days(dates) - days(easters)[which]) // DAY,
    ]
    return [np.asarray(key) for key in keys]
