"""Checks that rest on no guess: types, order of dates, gaps, alignment and limits."""

import warnings
from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from pymc_afts.inputs.dates import following_dates, is_dated, name_dates

MAX_DATES = 200_000
MAX_ORDER = 30
MAX_REGRESSORS = 40
MAX_REGIMES = 8


def as_series(values: Any, what: str = "y") -> pd.Series:
    """Finite floats in date order, without the missing values at either end."""
    if isinstance(values, pd.DataFrame) and values.shape[1] > 1:
        raise ValueError(f"{what} must be one series, but has the columns {list(values.columns)}.")
    frame = as_frame(values, what)
    if frame.shape[1] != 1:
        raise ValueError(f"{what} must be one series, but has shape {frame.shape}.")
    name = frame.columns[0] if isinstance(values, pd.DataFrame) else getattr(values, "name", None)
    return frame.iloc[:, 0].rename(name)


def as_frame(values: Any, what: str) -> pd.DataFrame:
    """Columns of finite floats in date order, without the incomplete rows at either end."""
    frame = _as_floats(values, what)
    complete = np.flatnonzero(frame.notna().all(axis=1))
    if not len(complete):
        raise ValueError(f"{what} has no values.")
    frame = frame.iloc[complete[0] : complete[-1] + 1]
    _require_finite(frame, what)
    return frame


def as_regressors(values: Any, index: pd.Index, what: str) -> pd.DataFrame:
    """A row for each label of `index`: by label for dated pandas objects, else by position."""
    frame = _as_floats(values, what)
    # Columns with two levels are a grid over assets, which has its own limits.
    if frame.shape[1] > MAX_REGRESSORS and frame.columns.nlevels == 1:
        raise ValueError(f"{what} has {frame.shape[1]} columns; the limit is {MAX_REGRESSORS}.")
    if is_dated(frame.index):
        require_same_calendar(frame.index, index, what)
        frame = frame.reindex(index)
    elif len(frame) != len(index):
        raise ValueError(f"{what} has {len(frame)} rows, and {len(index)} are needed.")
    frame = frame.set_axis(index)
    _require_finite(frame, what)
    return frame


def join_regressors(y: Any, **regressors: Any) -> dict[str, Any]:
    """`y` and each set of regressors, on the dates that they all have."""
    series = as_series(y)
    frames = {}
    for what, values in regressors.items():
        if values is None:
            continue
        frame = frames[what] = _as_floats(values, what)
        if is_dated(frame.index) or (
            _is_pandas(values) and _is_pandas(y) and not is_dated(series.index)
        ):
            require_same_calendar(frame.index, series.index, what)
        elif len(frame) == len(y):
            frame = frame.set_axis(_as_floats(y, "y").index)
        else:
            raise ValueError(f"{what} has {len(frame)} rows and no dates, but y has {len(y)}.")
        _require_same_frequency(series.index, frame.index, what)
        frames[what] = as_frame(frame.loc[series.index[0] : series.index[-1]], what)
    index = series.index
    for frame in frames.values():
        index = index.intersection(frame.index)
    if len(dropped := series.index.difference(index)):
        message = f"Dropped {len(dropped)} dates with no regressors: {name_dates(dropped)}."
        warnings.warn(message, stacklevel=4)
    joined = {what: as_regressors(f.loc[index], index, what) for what, f in frames.items()}
    return {"y": series.loc[index] if len(dropped) else series, **joined}


def matching_regressors(
    fitted: dict[str, pd.DataFrame], given: dict[str, Any], index: pd.Index
) -> dict[str, pd.DataFrame]:
    """New values of the fitted regressors, for the dates of `index`."""
    if unused := [
        what for what, values in given.items() if values is not None and what not in fitted
    ]:
        raise ValueError(f"This model does not use {unused[0]}=.")
    frames = {}
    for what, columns in ((what, frame.columns) for what, frame in fitted.items()):
        values = given.get(what)
        if values is None:
            raise ValueError(
                f"This model has regressors: pass {what}= with their values for the "
                f"{len(index)} future dates, from {name_dates(index[:1])}."
            )
        if isinstance(values, pd.DataFrame) and not isinstance(columns, pd.RangeIndex):
            if len(absent := columns.difference(values.columns)):
                raise ValueError(f"{what} lacks the fitted columns {list(absent)}.")
            values = values[columns]
        frame = as_regressors(values, index, what)
        if frame.shape[1] != len(columns):
            raise ValueError(
                f"{what} has {frame.shape[1]} columns, and {len(columns)} were fitted."
            )
        frames[what] = frame.set_axis(columns, axis=1)
    return frames


def as_later(values: Any, index: pd.Index) -> pd.Series:
    """Observations that come after `index`. Those with no labels of their own continue it."""
    later = as_series(values, "y_later")
    if not _is_pandas(values):
        return later.set_axis(following_dates(index, len(later)))
    require_same_calendar(later.index, index, "y_later")
    if later.index[0] <= index[-1]:
        raise ValueError(
            f"y_later starts at {name_dates(later.index[:1])}, so it overlaps or precedes the "
            f"fitted data, which end at {name_dates(index[-1:])}. Pass only later dates."
        )
    return later.tz_convert(index.tz) if getattr(index, "tz", None) else later


def require_same_calendar(index: pd.Index, other: pd.Index, what: str) -> None:
    if _calendar(index) != _calendar(other):
        raise ValueError(f"{what} is indexed by {_calendar(index)}, but y by {_calendar(other)}.")


def whole_number(value: Any, what: str, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise ValueError(f"{what} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def one_of(value: Any, what: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{what} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def tail_probability(level: float) -> float:
    if not 0 < level <= 0.5:
        raise ValueError(
            f"The level is a tail probability in (0, 0.5], such as 0.01 for a 99% VaR, not {level}."
        )
    return level


def _require_same_frequency(index: pd.Index, regressors: pd.Index, what: str) -> None:
    inside = ((index[0] <= regressors) & (regressors <= index[-1])).sum()
    if inside > 2 * len(index):
        raise ValueError(
            f"{what} has {inside} dates where y has {len(index)}, so its returns cover shorter "
            f"periods. Resample it or, if its values are right, pass {what}.loc[y.index]."
        )


def _is_pandas(values: Any) -> bool:
    return isinstance(values, pd.Series | pd.DataFrame)


def _calendar(index: pd.Index) -> str:
    if isinstance(index, pd.PeriodIndex):
        return f"periods ({index.freqstr})"
    if isinstance(index, pd.DatetimeIndex):
        return "dates with a time zone" if index.tz else "dates with no time zone"
    return "numbers"


def _as_floats(values: Any, what: str) -> pd.DataFrame:
    if not _is_pandas(values) and np.ndim(values) not in (1, 2):
        raise ValueError(f"{what} must be a Series, an array or a list of numbers.")
    if len(values) > MAX_DATES:
        raise ValueError(f"{what} has {len(values):,} dates; the limit is {MAX_DATES:,}.")
    frame = pd.DataFrame(values)
    try:
        if any(dtype.kind in "mMc" for dtype in frame.dtypes):
            raise TypeError("it holds dates or complex numbers")
        numbers = frame.to_numpy(dtype=float, na_value=np.nan, copy=True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must hold numbers: {error}.") from None
    return pd.DataFrame(numbers, _in_order(frame.index, what), frame.columns)


def _in_order(index: pd.Index, what: str) -> pd.Index:
    if not is_dated(index) and index.dtype.kind not in "iuf":
        try:
            index = pd.DatetimeIndex(pd.to_datetime(index, format="ISO8601"))
        except (TypeError, ValueError):
            raise ValueError(
                f"The index of {what} must hold dates or numbers. Convert it with pd.to_datetime."
            ) from None
    if index.hasnans:
        raise ValueError(f"The index of {what} has a missing date.")
    if index.has_duplicates:
        raise ValueError(f"{what} has repeated dates: {name_dates(index[index.duplicated()])}.")
    if not index.is_monotonic_increasing:
        late = index[1:][index[1:] < index[:-1]]
        raise ValueError(
            f"The dates of {what} are not sorted oldest first, at {name_dates(late[:1])}. "
            "Use sort_index(), before taking returns."
        )
    return index


def _require_finite(frame: pd.DataFrame, what: str) -> None:
    bad = frame.index[~np.isfinite(frame.to_numpy()).all(axis=1)]
    if len(bad):
        raise ValueError(
            f"{what} is missing (NaN) or infinite at {name_dates(bad)}. Nothing is filled in: "
            "correct or drop those dates."
        )
