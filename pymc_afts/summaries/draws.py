"""Read a posterior: as the parameters of a specification, and as a table."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from xarray.backends import BackendArray
from xarray.core import indexing

from pymc_afts.components.parameters import RAW
from pymc_afts.inputs.dates import plain_dates
from pymc_afts.models.specification import POSITION, Draws, Source
from pymc_afts.numerics.batches import size, take, thin

PATH_DRAWS = 1000
"""Results by date use this many draws, evenly spaced. Their Monte Carlo error is 0.03 sd."""

_MAX_ENTRIES = 20_000_000


def parameter_draws(idata: xr.DataTree, source: Source) -> Draws:
    """Every draw of the parameters that the likelihood takes, the fixed ones repeated."""
    posterior = idata["posterior"]
    count = posterior.sizes["chain"] * posterior.sizes["draw"]
    fixed = idata.children.get("constant_data", {})
    draws = {}
    for name, dims in source.spec.shapes.items():
        variable, shape = source.named(name), (count, *dims.values())
        if variable in posterior:
            values = posterior[variable].sel(selection(source))
            draws[name] = values.transpose("chain", "draw", ...).to_numpy().reshape(shape)
        elif variable in fixed:
            draws[name] = np.broadcast_to(fixed[variable].to_numpy(), shape)
        else:
            raise ValueError(f"The posterior has no {variable!r}, so it is not this model's.")
    for name in source.spec.by_date:
        values = posterior[source.named(name)].transpose("chain", "draw", ...).to_numpy()
        draws |= {name: values.reshape(count, -1), POSITION: np.c_[:count, [count] * count]}
    return draws


def selection(source: Source) -> dict[str, str]:
    """What picks this series out of a panel's variables."""
    return {} if source.series is None else {source.named("series"): source.series}


def affordable(draws: Draws, entries: int, most: int = PATH_DRAWS, least: int = 20) -> Draws:
    """The draws to use for a result with this many entries per draw, to bound its memory."""
    return thin(draws, min(most, max(_MAX_ENTRIES // entries, least)))


def interval_ends(prob: float) -> list[float]:
    """The quantiles that bound a central interval."""
    if not 0 < prob < 1:
        raise ValueError(f"prob must lie between 0 and 1, not {prob}.")
    return [(1 - prob) / 2, (1 + prob) / 2]


def band(values: np.ndarray, index: pd.Index, prob: float) -> pd.DataFrame:
    """The mean and central interval of (draws, dates) values, which it reorders."""
    tails, mean = interval_ends(prob), values.mean(axis=0)
    # NumPy sorts along a contiguous axis several times faster than it selects across one.
    blocks = np.array_split(values, 1 + values.shape[1] // 512, axis=1)
    ranks = np.round(np.multiply(tails, len(values) - 1)).astype(int)
    lower, upper = np.vstack([np.sort(block.T.copy())[:, ranks] for block in blocks]).T
    return pd.DataFrame({"mean": mean, "lower": lower, "upper": upper}, index)


def scalars(group: Any) -> dict[str, np.ndarray]:
    """The (chains, draws) values of each reported scalar that varies, and exists at every draw."""
    found = {}
    for name, variable in group.data_vars.items():
        if name.endswith((RAW, "_")) or any(dim.endswith("date") for dim in variable.dims):
            continue
        values = variable.transpose("chain", "draw", ...)
        labels, numbers = [values[dim].to_numpy() for dim in values.dims[2:]], values.to_numpy()
        for index in np.ndindex(values.shape[2:]):
            entry = numbers[:, :, *index]
            where = ", ".join(str(axis[i]) for axis, i in zip(labels, index, strict=True))
            if np.isfinite(entry).all() and not np.allclose(
                entry, entry.flat[0], rtol=1e-12, atol=0
            ):
                found[f"{name}[{where}]" if index else name] = entry
    return found


def estimates(group: Any, prob: float) -> pd.DataFrame:
    entries = scalars(group)
    values = np.array([entry.ravel() for entry in entries.values()]).T
    if not entries:
        return pd.DataFrame(columns=["mean", "sd", "lower", "upper"])
    table = band(values, pd.Index(list(entries)), prob)
    table.insert(1, "sd", values.std(axis=0, ddof=1))
    return table


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """A summary as text, with no more digits than help."""
    formats = {"ess_bulk": "{:.0f}", "ess_tail": "{:.0f}", "r_hat": "{:.3f}"}
    return table.apply(lambda column: column.map(formats.get(column.name, "{:.4g}").format))


def diagnostics(group: Any, names: Sequence[str]) -> pd.DataFrame:
    """The named columns among "ess_bulk", "ess_tail" and "r_hat"."""
    entries = scalars(group)
    values = np.array(list(entries.values()))
    if not entries or values.shape[2] < 8:
        return pd.DataFrame(np.nan, list(entries), names)
    if values.shape[1] == 1:  # One chain is judged by its halves.
        values = values[..., : values.shape[2] // 2 * 2].reshape(len(values), 2, -1)
    measures = {
        "ess_bulk": array_stats.ess,
        "ess_tail": partial(array_stats.ess, method="tail", prob=(0.05, 0.95)),
        "r_hat": array_stats.rhat,
    }
    with np.errstate(invalid="ignore", divide="ignore"):
        return pd.DataFrame({name: measures[name](values) for name in names}, list(entries))


def lazy_log_likelihood(idata: xr.DataTree, sources: tuple[Source, ...]) -> xr.Dataset:
    """ArviZ's group of pointwise terms, computed only when read: it can dwarf all the rest."""
    posterior = idata["posterior"].to_dataset()
    coords: dict = {dim: posterior[dim].to_numpy() for dim in ("chain", "draw")}
    variables = {}
    for _, group in groupby(sources, lambda source: source.name):
        first, *others = members = list(group)
        dates = [plain_dates(s.spec.scored(s.data)[_observed(s)]).rename(None) for s in members]
        dim = first.named("observation" if others else "date")
        if others:  # A panel's dates lie end to end.
            labels = np.array([source.series for source in members], dtype=object)
            coords[f"{dim}_series"] = dim, np.repeat(labels, list(map(len, dates)))
            coords[f"{dim}_date"] = dim, dates[0].append(dates[1:])
        else:
            coords[dim] = dates[0]
        shape = posterior.sizes["chain"], posterior.sizes["draw"], sum(map(len, dates))
        draws = [parameter_draws(idata, source) for source in members]
        terms = indexing.LazilyIndexedArray(_Terms(members, draws, shape))
        cached = indexing.MemoryCachedArray(terms)
        variables[first.named("y")] = xr.Variable(("chain", "draw", dim), cached)
    return xr.Dataset(variables, coords, {"computed_on_demand": 1})


def _observed(source: Source) -> np.ndarray:
    """Which scored dates have a value. The others' terms are all zero, which LOO cannot weigh."""
    y = pd.DataFrame(source.data["y"]).loc[source.spec.scored(source.data)]
    return y.notna().any(axis=1).to_numpy()


def _without_gaps(source: Source, terms: np.ndarray) -> np.ndarray:
    return terms if (observed := _observed(source)).all() else terms[:, observed]


class _Terms(BackendArray):
    dtype = np.dtype(float)

    def __init__(self, sources: list[Source], draws: list[Draws], shape: tuple[int, ...]) -> None:
        self.sources, self.draws, self.shape = sources, draws, shape

    def __getitem__(self, key: Any) -> np.ndarray:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple) -> np.ndarray:
        which = np.arange(size(self.draws[0])).reshape(self.shape[:2])[key[:2]]
        each = [
            _without_gaps(
                source, source.spec.log_likelihood(source.data, take(draws, which.ravel()))
            )
            for source, draws in zip(self.sources, self.draws, strict=True)
        ]
        terms = np.hstack(each) if len(each) > 1 else each[0]
        return terms.reshape(*which.shape, -1)[..., key[2]]
