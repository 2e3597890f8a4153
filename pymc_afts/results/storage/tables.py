"""A Series or DataFrame as plain arrays, with its labels as JSON."""

import json
from contextlib import suppress
from datetime import time, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
from dateutil.tz import tzfile
from pandas.tseries.frequencies import to_offset

from pymc_afts.inputs.dates import plain_dates
from pymc_afts.results.storage.encoding import decode

type Table = pd.Series | pd.DataFrame


def take_apart(table: Table) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """The values, the index as numbers, and the labels."""
    names = pd.Index([table.name], tupleize_cols=False) if table.ndim == 1 else table.columns
    stamps, labels = _index_apart(table.index)
    labels |= {"columns": names.tolist(), "column_levels": names.names}
    if "pymc_afts" in table.attrs:
        labels["attrs"] = {"pymc_afts": table.attrs["pymc_afts"]}
    return table.to_numpy(), stamps, labels


def put_together(values: np.ndarray, stamps: np.ndarray, labels: dict[str, Any]) -> Table:
    index, names = _index(stamps, labels), list(decode(labels["columns"]))
    table: Table
    if values.ndim == 1:
        table = pd.Series(values, index, name=names[0])
    else:
        # Columns that are only numbered are matched by position, not by name.
        columns = pd.RangeIndex(len(names)) if names == list(range(len(names))) else pd.Index(names)
        table = pd.DataFrame(values, index, columns.set_names(decode(labels["column_levels"])))
    table.attrs = labels.get("attrs", {})
    return table


def _index_apart(index: pd.Index) -> tuple[np.ndarray, dict[str, Any]]:
    """An index is written only if it would be read back the same."""
    plain = plain_dates(index)
    stamps = plain.to_numpy().view("int64") if plain.dtype.kind == "M" else plain.to_numpy()
    labels = {"name": index.name, "dtype": str(plain.dtype)}
    labels["periods"] = isinstance(index, pd.PeriodIndex)
    with suppress(ValueError, TypeError, KeyError):
        labels |= {"zone": _zone(index), "freq": _frequency(index)}
        if _is_same(index, _index(stamps, json.loads(json.dumps(labels, default=str)))):
            return stamps, labels
    raise ValueError(
        f"A file cannot hold an index of {index.dtype} with freq={getattr(index, 'freq', None)}. "
        "Use a named time zone, such as 'Europe/London', and one of pandas' own frequencies; "
        "`fit.y.index.freq = None` drops any other."
    )


def _index(stamps: np.ndarray, labels: dict[str, Any]) -> pd.Index:
    index = pd.Index(stamps, name=decode(labels["name"])).astype(labels["dtype"])
    if labels["zone"]:
        index = index.tz_localize("UTC").tz_convert(labels["zone"])
    if labels["periods"]:
        return index.to_period(labels["freq"])
    if labels["freq"]:
        # Version 1 kept a business calendar's name alone, which may not fit the dates.
        with suppress(ValueError):
            index.freq = _offset(labels["freq"])
    return index


def _is_same(index: pd.Index, other: pd.Index) -> bool:
    if not isinstance(index, pd.DatetimeIndex):
        return index.equals(other)
    return index.freq == other.freq and index.tz_localize(None).equals(other.tz_localize(None))


def _zone(index: pd.Index) -> str | None:
    """The name that pandas knows the zone by, or else its offset."""
    if (zone := getattr(index, "tz", None)) is None:
        return None
    name = pyarrow.timestamp("s", zone).tz
    return f"dateutil/{name}" if isinstance(zone, tzfile) else name


def _frequency(index: pd.Index) -> str | dict[str, Any] | None:
    """Its name, or else the offset in full: holidays and opening hours are not in the name."""
    offset = getattr(index, "freq", None)
    if offset is None or isinstance(index, pd.PeriodIndex):
        return offset and index.freqstr
    with suppress(ValueError):
        if to_offset(offset.freqstr) == offset:
            return offset.freqstr
    keywords = {k: _plain(v) for k, v in offset.kwds.items() if k != "calendar"}
    return {"kind": type(offset).__name__, "n": offset.n, "normalize": offset.normalize} | keywords


def _plain(keyword: Any) -> Any:
    match keyword:
        case tuple():
            return [_plain(item) for item in keyword]
        case time():
            return keyword.strftime("%H:%M")
        case timedelta():
            return keyword.total_seconds()
    return keyword


def _offset(frequency: str | dict[str, Any]) -> pd.DateOffset:
    if isinstance(frequency, str):
        return to_offset(frequency)
    keywords = dict(frequency)
    if "offset" in keywords:
        keywords["offset"] = timedelta(seconds=keywords["offset"])
    return vars(pd.offsets)[keywords.pop("kind")](**keywords)
