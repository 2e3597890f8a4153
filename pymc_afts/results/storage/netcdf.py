"""A fit as one netCDF file: ArviZ's groups, the data, and the specification as JSON."""

import json
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_afts.files import replacing
from pymc_afts.inputs.dates import plain_dates
from pymc_afts.models.specification import Source
from pymc_afts.results.storage.encoding import decode, encode
from pymc_afts.results.storage.migration import FORMAT_VERSION, migrate

_VERSION, _SOURCES, _CHECKSUM, _DATA = (
    f"pymc_afts_{name}" for name in ("format_version", "sources", "checksum", "data")
)


def write(path: str | Path, idata: xr.DataTree, sources: tuple[Source, ...]) -> None:
    groups = {
        name: group.to_dataset()
        for name, group in idata.children.items()
        if not group.attrs.get("computed_on_demand")
    }
    groups[_DATA], description = describe(sources)
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = idata.attrs | {_VERSION: FORMAT_VERSION, _SOURCES: description}
    tree.attrs[_CHECKSUM] = checksum(description, groups[_DATA], groups["posterior"])
    encoding = {f"/{k}": _checked(group) for k, group in groups.items()}
    with replacing(path) as partial:
        tree.to_netcdf(partial, engine="h5netcdf", encoding=encoding)


def read(path: str | Path) -> tuple[xr.DataTree, tuple[Source, ...]]:
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    damaged = ValueError(f"{path} is damaged, or is not a saved fit.")
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except Exception as error:  # HDF5 reports damage in many ways.
        raise damaged from error
    version = tree.attrs.pop(_VERSION, None)
    if version is None:
        raise ValueError(f"{path} is not a fit saved by pymc_afts. Try afts.Fit.from_idata.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, newer than this release's {FORMAT_VERSION}. "
            "Upgrade pymc_afts."
        )
    try:
        description, arrays = tree.attrs.pop(_SOURCES), tree[_DATA].to_dataset()
        found = checksum(description, arrays, tree["posterior"].to_dataset())
    except KeyError as error:
        raise damaged from error
    if found != tree.attrs.pop(_CHECKSUM, None):
        raise damaged
    del tree[_DATA]
    items = migrate(json.loads(description), version)
    return tree, tuple(_source(i, arrays, **item) for i, item in enumerate(items))


def describe(sources: tuple[Source, ...]) -> tuple[xr.Dataset, str]:
    """The sources' numbers, and all else about them as JSON."""
    arrays: dict[str, Any] = {}
    items = []
    for i, source in enumerate(sources):
        labels = {}
        for name, values in source.data.items():
            key, plain = f"{i}_{name}", plain_dates(values.index).to_numpy()
            arrays[key] = [f"{key}_row", f"{key}_column"][: values.ndim], values.to_numpy()
            arrays[f"{key}_index"] = (
                f"{key}_row",
                plain.view("int64") if plain.dtype.kind == "M" else plain,
            )
            labels[name] = _labels(values)
        items.append({"name": source.name, "spec": encode(source.spec), "labels": labels})
    return xr.Dataset(arrays), json.dumps(items, default=str)


def checksum(text: str, *datasets: xr.Dataset) -> str:
    digest = sha256(text.encode())
    for dataset in datasets:
        for name in sorted(dataset.data_vars):
            digest.update(np.ascontiguousarray(dataset[name], dtype="<f8"))
    return digest.hexdigest()


def _checked(group: xr.Dataset) -> dict:
    """Have HDF5 checksum each array too."""
    numeric = (
        k for k, v in group.variables.items() if v.dtype.kind in "biuf" and v.ndim and v.size
    )
    return {name: {"fletcher32": True} for name in numeric}


def _labels(values: pd.Series | pd.DataFrame) -> dict[str, Any]:
    index = values.index
    names = pd.Index([values.name], tupleize_cols=False) if values.ndim == 1 else values.columns
    return {
        "columns": names.tolist(),
        "column_levels": names.names,
        "name": index.name,
        "dtype": str(plain_dates(index).dtype),
        "zone": getattr(index, "tz", None) and _zone(index),
        "freq": getattr(index, "freqstr", None),
        "periods": isinstance(index, pd.PeriodIndex),
    }


def _zone(index: pd.DatetimeIndex) -> str:
    """A zone's own name, or else its offset."""
    return (
        getattr(index.tz, "key", None)
        or getattr(index.tz, "zone", None)
        or ("UTC" if str(index.tz) == "UTC" else index[-1].strftime("%:z"))
    )


def _source(i: int, arrays: xr.Dataset, name: str, spec: dict, labels: dict) -> Source:
    data = {
        key: _labelled(
            arrays[f"{i}_{key}"].to_numpy(), arrays[f"{i}_{key}_index"].to_numpy(), label
        )
        for key, label in labels.items()
    }
    return Source(decode(spec), data, name)


def _labelled(values: np.ndarray, stamps: np.ndarray, labels: dict) -> pd.Series | pd.DataFrame:
    index = pd.Index(stamps.astype(labels["dtype"]), name=labels["name"])
    if labels["zone"]:
        index = index.tz_localize("UTC").tz_convert(labels["zone"])
    if labels["periods"]:
        index = index.to_period(labels["freq"])
    elif labels["freq"]:
        # A business calendar's holidays are not in its name, so the name may not fit the dates.
        with suppress(ValueError):
            index.freq = labels["freq"]
    columns = [tuple(name) if isinstance(name, list) else name for name in labels["columns"]]
    if values.ndim == 1:
        return pd.Series(values, index, name=columns[0])
    return pd.DataFrame(values, index, pd.Index(columns).set_names(labels["column_levels"]))
