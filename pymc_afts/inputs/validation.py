"""Checks that rest on no guess: types, order of dates, gaps, alignment and limits."""

from collections.abc import Collection, Hashable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from pymc_afts.inputs import alignment
from pymc_afts.inputs.alignment import on_calendar
from pymc_afts.inputs.alignment import require_same_calendar as require_same_calendar
from pymc_afts.inputs.dates import following_dates, is_dated, name_dates
from pymc_afts.inputs.guesses import warn

MAX_DATES = 200_000
MAX_ORDER = 30
MAX_REGRESSORS = 40
MAX_REGIMES = 8


def as_series(values: Any, what: str = "y") -> pd.Series:
    """Floats in date order, without the missing values at either end."""
    _require_one_column(values, what)
    return _only_column(as_frame(values, what), values)


def as_frame(values: Any, what: str, trim: bool = True) -> pd.DataFrame:
    """Columns of floats in date order. `trim` drops the incomplete rows at either end."""
    frame = _as_floats(values, what)
    frame = _trimmed(frame, what) if trim else frame
    _require_no_infinity(frame, what)
    return frame


def dates_of(y: Any) -> pd.Index:
    """The labels of `y` as it was given, those of missing values included."""
    return _as_floats(y, "y").index


def as_means(values: Any, index: pd.Index, unseen: Any = False) -> pd.DataFrame:
    """Later values of a user's `mean=`: one column, or one for each posterior draw."""
    if values is None:
        raise ValueError(
            f"This model's mean is your own expression: pass mean= with its values for the "
            f"{len(index)} dates from {name_dates(index[:1])}, or with a row of them for each draw."
        )
    if isinstance(values, pd.Series):
        return as_regressors(values, index, "mean", unseen).fillna(0.0)
    values = np.asarray(values, dtype=float)
    values = np.full(len(index), values) if not values.ndim else values
    if values.shape[-1] != len(index) or not np.isfinite(values).all():
        raise ValueError(f"mean must end in an axis of {len(index)} numbers, not {values.shape}.")
    return pd.DataFrame(values.reshape(-1, len(index)).T, index)


def as_regressors(values: Any, index: pd.Index, what: str, unseen: Any = False) -> pd.DataFrame:
    """A row for each label of `index`: by label for dated pandas objects, else by position.

    They may be missing only on the dates whose y is `unseen`.
    """
    frame = _as_floats(values, what)
    # Columns with two levels are a grid over assets, which has its own limits.
    if frame.shape[1] > MAX_REGRESSORS and frame.columns.nlevels == 1:
        raise ValueError(f"{what} has {frame.shape[1]} columns; the limit is {MAX_REGRESSORS}.")
    if is_dated(frame.index):
        frame = frame.set_axis(on_calendar(frame.index, index, what)).reindex(index)
    elif len(frame) != len(index):
        raise ValueError(f"{what} has {len(frame)} rows, and {len(index)} are needed.")
    frame = frame.set_axis(index)
    _require_no_infinity(frame, what)
    _require_complete(frame[~np.broadcast_to(unseen, len(index))], what)
    return frame


def join_regressors(y: Any, **regressors: Any) -> dict[str, Any]:
    """`y` and each set of regressors, over the span that they share."""
    series = as_series(y)
    frames = {
        what: _beside(y, series.index, values, what)
        for what, values in regressors.items()
        if values is not None
    }
    shared = np.ones(len(series), bool)
    for frame in frames.values():
        shared &= series.index.isin(frame.dropna().index)
    if not (shared | series.isna()).all():
        series = _with_regressors(series, shared)
    index, unseen = series.index, series.isna()
    joined = {k: as_regressors(f.reindex(index), index, k, unseen) for k, f in frames.items()}
    return {"y": series, **joined}


def matching_regressors(
    fitted: dict[str, pd.DataFrame], given: dict[str, Any], index: pd.Index, unseen: Any = False
) -> dict[str, pd.DataFrame]:
    """New values of the fitted regressors, for the dates of `index`."""
    if unused := [
        what for what, values in given.items() if values is not None and what not in fitted
    ]:
        raise ValueError(f"This model does not use {unused[0]}=.")
    frames = {}
    for what, before in fitted.items():
        values, columns = given.get(what), before.columns
        if values is None:
            raise ValueError(
                f"This model has regressors: pass {what}= with their values for the "
                f"{len(index)} future dates, from {name_dates(index[:1])}."
            )
        frame = as_regressors(_fitted_columns(values, columns, what), index, what, unseen)
        if _is_pandas(values) and is_dated(values.index) and len(values) > 5:
            alignment.require_same_frequency(before.index, values.index.sort_values(), what)
        if frame.shape[1] != len(columns):
            raise ValueError(
                f"{what} has {frame.shape[1]} columns, and {len(columns)} were fitted."
            )
        frames[what] = frame.set_axis(columns, axis=1)
    return frames


def as_later(values: Any, index: pd.Index) -> pd.Series:
    """Observations that come after `index`, each on its own date: no NaN is dropped."""
    _require_one_column(values, "y_later")
    return _only_column(as_later_frame(values, index), values)


def as_later_frame(values: Any, index: pd.Index) -> pd.DataFrame:
    """As `as_later`, for columns. Values with no labels of their own continue `index`."""
    later = _as_floats(values, "y_later")
    if _is_pandas(values):
        later = later.set_axis(on_calendar(later.index, index, "y_later"))
        # Differencing from the last fitted price leaves a NaN on a fitted date.
        later = later[(later.index > index[-1]) | later.notna().any(axis=1)]
    elif len(later):
        later = later.set_axis(following_dates(index, len(later)))
    if later.empty:
        raise ValueError("y_later has no values.")
    if later.index[0] <= index[-1]:
        raise ValueError(
            f"y_later starts at {name_dates(later.index[:1])}, so it overlaps or precedes the "
            f"fitted data, which end at {name_dates(index[-1:])}. Pass only later dates."
        )
    return as_frame(later, "y_later", trim=False)


def columns_of(data: Any, what: str) -> dict[Hashable, Any]:
    if isinstance(data, Mapping):
        return dict(data)
    table = pd.DataFrame(data)
    if table.columns.has_duplicates:
        raise ValueError(f"{what} has two columns with the same name.")
    table.attrs = getattr(data, "attrs", {})
    return dict(table.items())


def require_name(name: Any) -> None:
    if not isinstance(name, str) or "/" in name:
        raise ValueError(f"name must be text with no '/', which netCDF forbids, not {name!r}.")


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


def _beside(y: Any, index: pd.Index, values: Any, what: str) -> pd.DataFrame:
    """Regressors, labelled as `y` is, over the span of its validated `index`."""
    frame = _as_floats(values, what)
    if is_dated(frame.index) or (_is_pandas(values) and _is_pandas(y) and not is_dated(index)):
        own = frame.index
        frame = frame.set_axis(on_calendar(own, index, what))
        alignment.require_same_frequency(index, frame.dropna(how="all").index, what)
        if not index.isin(frame.index).any():
            raise ValueError(alignment.no_shared_dates(index, own, what))
    elif len(frame) == len(y):
        frame = frame.set_axis(dates_of(y))
    else:
        raise ValueError(f"{what} has {len(frame)} rows and no dates, but y has {len(y)}.")
    return _trimmed(frame.loc[index[0] : index[-1]], what)


def _with_regressors(y: pd.Series, shared: np.ndarray) -> pd.Series:
    """`y` on the `shared` dates: cut at its ends and unobserved within, saying so."""
    if not (usable := shared & y.notna()).any():
        raise ValueError("y and its regressors share no dates.")
    lost, kept = y.index[y.notna() & ~shared], y.index[usable]
    is_inner = (kept[0] < lost) & (lost < kept[-1])
    messages = []
    if len(ends := lost[~is_inner]):
        messages.append(f"Dropped {len(ends)} dates with no regressors: {name_dates(ends)}.")
    if len(inner := lost[is_inner]):
        messages.append(
            f"{len(inner)} dates inside y have no regressors, and are taken as not observed: "
            f"{name_dates(inner)}.{alignment.period_advice(y.index)}"
        )
    warn(" ".join(messages))
    return y.where(shared).loc[kept[0] : kept[-1]]


def _fitted_columns(values: Any, columns: pd.Index, what: str) -> Any:
    """Named regressors go by their names."""
    if isinstance(values, pd.Series) and isinstance(values.name, str):
        values = values.to_frame() if isinstance(columns[0], str) else values
    if not isinstance(values, pd.DataFrame) or isinstance(columns, pd.RangeIndex):
        return values
    if len(absent := columns.difference(values.columns)):
        raise ValueError(
            f"{what} lacks the fitted columns {list(absent)}: it has {list(values.columns)}."
        )
    return values[columns]


def _require_one_column(values: Any, what: str) -> None:
    if len(shape := np.shape(values)) == 2 and shape[1] != 1:
        found = f"the columns {list(values.columns)}" if _is_pandas(values) else f"shape {shape}"
        raise ValueError(f"{what} must be one series, but has {found}.")


def _only_column(frame: pd.DataFrame, values: Any) -> pd.Series:
    name = frame.columns[0] if isinstance(values, pd.DataFrame) else getattr(values, "name", None)
    return frame.iloc[:, 0].rename(name)


def _trimmed(frame: pd.DataFrame, what: str) -> pd.DataFrame:
    complete = np.flatnonzero(frame.notna().all(axis=1))
    if not len(complete):
        raise ValueError(f"{what} has no values.")
    return frame.iloc[complete[0] : complete[-1] + 1]


def _is_pandas(values: Any) -> bool:
    return isinstance(values, pd.Series | pd.DataFrame)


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
    floats = pd.DataFrame(numbers, _in_order(frame.index, what), frame.columns)
    floats.attrs = dict(values.attrs) if _is_pandas(values) else {}
    return floats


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


def _require_no_infinity(frame: pd.DataFrame, what: str) -> None:
    if len(bad := frame.index[np.isinf(frame.to_numpy()).any(axis=1)]):
        raise ValueError(f"{what} is infinite at {name_dates(bad)}. Correct those dates.")


def _require_complete(frame: pd.DataFrame, what: str) -> None:
    if len(bad := frame.index[frame.isna().any(axis=1)]):
        raise ValueError(
            f"{what} is missing (NaN) at {name_dates(bad)}. Nothing is filled in: "
            "correct those dates, or make y NaN on them."
        )
