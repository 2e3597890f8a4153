"""A fit as one netCDF file: ArviZ's groups, the data, and the specification as JSON."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pymc_afts.files import replacing
from pymc_afts.models.specification import Source
from pymc_afts.results.storage import fingerprints, tables
from pymc_afts.results.storage.encoding import decode, encode
from pymc_afts.results.storage.migration import FORMAT_VERSION, migrate

_VERSION, _SOURCES, _CHECKSUM, _DATA = (
    f"pymc_afts_{name}" for name in ("format_version", "sources", "checksum", "data")
)
_ANY_YEAR = xr.coders.CFDatetimeCoder(time_unit="us")  # Nanoseconds reach back only to 1678.


def write(path: str | Path, idata: xr.DataTree, sources: tuple[Source, ...]) -> None:
    fingerprints.record(idata, sources)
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
    # HDF5 crashes the process if a write fails, so it never touches the disk.
    content = tree.to_netcdf(None, engine="h5netcdf", encoding=encoding)
    with replacing(path) as partial:
        partial.write_bytes(content)


def read(path: str | Path) -> tuple[xr.DataTree, tuple[Source, ...]]:
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    damaged = ValueError(f"{path} is damaged, or is not a saved fit.")
    try:
        tree = xr.load_datatree(path, engine="h5netcdf", decode_times=_ANY_YEAR)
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
    sources = tuple(_source(i, arrays, **item) for i, item in enumerate(items))
    for source in sources:
        fingerprints.verify(tree, source)
    return tree, sources


def describe(sources: tuple[Source, ...]) -> tuple[xr.Dataset, str]:
    """The sources' numbers, and all else about them as JSON."""
    arrays: dict[str, Any] = {}
    items = []
    for i, source in enumerate(sources):
        labels = {}
        for name, table in source.data.items():
            values, stamps, labels[name] = tables.take_apart(table)
            key = f"{i}_{name}"
            arrays[key] = [f"{key}_row", f"{key}_column"][: values.ndim], values
            arrays[f"{key}_index"] = f"{key}_row", stamps
        item = {"name": source.name, "spec": encode(source.spec), "labels": labels}
        items.append(item if source.series is None else item | {"series": source.series})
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


def _source(
    i: int, arrays: xr.Dataset, name: str, spec: dict, labels: dict, series: str | None = None
) -> Source:
    data = {}
    for key, own in labels.items():
        values, stamps = arrays[f"{i}_{key}"], arrays[f"{i}_{key}_index"]
        data[key] = tables.put_together(values.to_numpy(), stamps.to_numpy(), own)
    return Source(decode(spec), data, name, series)
