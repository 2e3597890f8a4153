"""Indexes: naming dates in messages, continuing them, and giving them to xarray."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pymc_afts.inputs import calendars
from pymc_afts.inputs.calendars import is_dated as is_dated


def name_dates(index: pd.Index, most: int = 3) -> str:
    """The first few labels, as text for a message."""
    names = ", ".join(index[:most].astype(str))
    names = names if is_dated(index) else f"row {names}"
    return names + (f" and {len(index) - most} more" if len(index) > most else "")


def name_span(index: pd.Index) -> str:
    return f"from {name_dates(index[:1])} to {name_dates(index[-1:])}"


def plain_dates(index: pd.Index) -> pd.Index:
    """Labels that netCDF can hold: periods by their start, zoned times in UTC."""
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    is_zoned = isinstance(index, pd.DatetimeIndex) and index.tz is not None
    return index.tz_convert(None) if is_zoned else index


def following_dates(index: pd.Index, steps: int) -> pd.Index:
    """The `steps` labels after the last. Holidays are unknown, so trading days are weekdays."""
    ahead = range(1, steps + 1)
    if isinstance(index, pd.PeriodIndex):
        return following_dates(index.to_timestamp(), steps).to_period(index.freq)
    if isinstance(index, pd.DatetimeIndex):
        if not index.freq and (week := _session_bars(index)) is not None:
            numbers = calendars.bar_numbers(index[-1:], week) + np.array(ahead)
            times = calendars.bar_times(numbers, week).as_unit(index.unit).rename(index.name)
            return times.tz_localize(index.tz, ambiguous=False, nonexistent="shift_forward")
        offset = (lambda k: index.freq * k) if index.freq else _spacing(index[-250:])
        return pd.DatetimeIndex([index[-1] + offset(k) for k in ahead], name=index.name)
    strides = np.diff(index.to_numpy())
    stride = np.median(strides).astype(strides.dtype)
    return pd.Index([index[-1] + stride * k for k in ahead], name=index.name)


def _session_bars(index: pd.DatetimeIndex) -> np.ndarray | None:
    """The bars of a week, if these are intraday times of a market that closes."""
    if not calendars.is_intraday(index) or np.ptp(np.diff(index.asi8)) == 0:
        return None
    week = calendars.bars(index)
    return week if week is not None and len(week) * calendars.usual_gap(index) < 6.99 else None


def _spacing(index: pd.DatetimeIndex) -> Callable[[int], Any]:
    """The offset to k dates later, judged by the usual gap."""
    gap = pd.Series(index.tz_localize(None)).diff().median()
    days = gap / pd.Timedelta(days=1)
    if days < 0.9:
        return lambda k: gap * k
    if days < 2:
        week = "".join(str(int(is_open)) for is_open in calendars.weekmask(index))
        return lambda k: pd.offsets.CustomBusinessDay(k, weekmask=week)
    if days < 27:
        return lambda k: pd.DateOffset(days=round(days) * k)
    at_month_end = (index.days_in_month - index.day).max() <= 5
    last_day = {"day": 31} if at_month_end else {}
    return lambda k: pd.DateOffset(months=round(days / 30.44) * k, **last_day)
