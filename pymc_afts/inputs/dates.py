"""Indexes: naming dates in messages, continuing them, and giving them to xarray."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd


def is_dated(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)


def name_dates(index: pd.Index, most: int = 3) -> str:
    """The first few labels, as text for a message."""
    names = ", ".join(index[:most].astype(str))
    names = names if is_dated(index) else f"row {names}"
    return names + (f" and {len(index) - most} more" if len(index) > most else "")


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
        offset = (lambda k: index.freq * k) if index.freq else _spacing(index[-250:])
        return pd.DatetimeIndex([index[-1] + offset(k) for k in ahead], name=index.name)
    stride = np.median(np.diff(index)).astype(index.dtype)
    return pd.Index([index[-1] + stride * k for k in ahead], name=index.name)


def _spacing(index: pd.DatetimeIndex) -> Callable[[int], Any]:
    """The offset to k dates later, judged by the usual gap."""
    gap = pd.Series(index.tz_localize(None)).diff().median()
    days = gap / pd.Timedelta(days=1)
    if days < 0.9:
        return lambda k: gap * k
    if days < 2:
        week = " ".join(set(index.day_name().str[:3]))
        return lambda k: pd.offsets.CustomBusinessDay(k, weekmask=week)
    if days < 27:
        return lambda k: pd.DateOffset(days=round(days) * k)
    at_month_end = (index.days_in_month - index.day).max() <= 5
    last_day = {"day": 31} if at_month_end else {}
    return lambda k: pd.DateOffset(months=round(days / 30.44) * k, **last_day)
