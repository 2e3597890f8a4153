"""Whether the labels of two series can be matched: their kind, time zone and frequency."""

import pandas as pd

from pymc_afts.inputs import calendars
from pymc_afts.inputs.dates import name_dates

_PERIODS = {"Y": 300, "Q": 80, "M": 27, "W": 6}  # The least gap of each, in days.


def require_same_calendar(index: pd.Index, other: pd.Index, what: str) -> None:
    if _kind(index) != _kind(other):
        raise ValueError(f"{what} is indexed by {_kind(index)}, but y by {_kind(other)}.")


def on_calendar(index: pd.Index, like: pd.Index, what: str) -> pd.Index:
    """`index` in the time zone of `like`. Whole days keep their date, and times their instant."""
    require_same_calendar(index, like, what)
    if not getattr(like, "tz", None) or index.tz == like.tz:
        return index
    if index.is_normalized and like.is_normalized:
        return calendars.local(index).tz_localize(like.tz, nonexistent="shift_forward")
    return index.tz_convert(like.tz)


def require_same_frequency(index: pd.Index, regressors: pd.Index, what: str) -> None:
    if min(len(index), len(regressors)) < 3:
        return
    inside = regressors[(index[0] <= regressors) & (regressors <= index[-1])]
    usual = calendars.usual_gap(index)
    gap = calendars.usual_gap(inside if len(inside) > 5 else regressors)
    if not 1 / 1.9 < gap / usual < 1.9:
        unit = " days" * calendars.is_dated(index)
        periods, keep = (
            ("shorter", f"{what}.loc[y.index]")
            if gap < usual
            else ("longer", "a row for each date")
        )
        raise ValueError(
            f"{what} has another frequency than y: its dates are {gap:.3g}{unit} apart and y's "
            f"{usual:.3g}, so its returns cover {periods} periods. Resample one of them or, if "
            f"the values are right, pass {keep}."
        )


def no_shared_dates(index: pd.Index, regressors: pd.Index, what: str) -> str:
    def some(labels: pd.Index) -> str:
        zone = getattr(labels, "tz", None)
        return name_dates(labels, 2) + (f" in {zone}" if zone else "")

    advice = period_advice(index)
    if calendars.is_daily(index) and isinstance(index, pd.DatetimeIndex):
        has_times = not (index.is_normalized and regressors.is_normalized)
        advice = " To match whole days, use index.normalize() on both." * has_times
    return (
        f"y and {what} share no dates: y has {some(index)}; {what} has {some(regressors)}.{advice}"
    )


def period_advice(index: pd.Index) -> str:
    """A month may be dated by its first day, its last, or its last trading day."""
    if isinstance(index, pd.DatetimeIndex):
        for period, least in _PERIODS.items():
            if calendars.usual_gap(index) >= least:
                return f" If they date the same periods differently, use to_period('{period}')."
    return ""


def _kind(index: pd.Index) -> str:
    if isinstance(index, pd.PeriodIndex):
        return f"periods ({index.freqstr})"
    if isinstance(index, pd.DatetimeIndex):
        return "dates with a time zone" if index.tz else "dates with no time zone"
    return "numbers"
