"""Beta paths from a posterior, and as tables.

Any specification whose `subject` is "betas" will do. It gives `beta_columns`, `smoothed_betas`,
`predicted_betas`, `beta_moments`, `less_hedges` and `latent_names`, and has a parameter `level` in
the shape of one date's betas.
"""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from pymc_afts.inputs.dates import plain_dates
from pymc_afts.inputs.validation import one_of
from pymc_afts.models.specification import Data, Draws, Source
from pymc_afts.numerics.batches import size, take
from pymc_afts.summaries import draws as posterior


def table(idata: xr.DataTree, source: Source, kind: str, prob: float, random_seed: Any) -> Any:
    """The mean and central interval of each path."""
    spec, (mean, paths) = _spec(source), _paths(idata, source, kind, random_seed)
    return bands(paths, spec.scored(source.data), spec.beta_columns(source.data), prob, mean)


def draws(idata: xr.DataTree, source: Source, random_seed: Any) -> xr.DataArray:
    """Whole paths from the posterior, with their labels."""
    spec, (_, paths) = _spec(source), _paths(idata, source, "smoothed", random_seed)
    coords = {"draw": range(len(paths)), "date": plain_dates(spec.scored(source.data))}
    names = spec.beta_columns(source.data)
    coords |= {dim: names.unique(dim) for dim in spec.shapes["level"]}
    return xr.DataArray(paths, {dim: np.asarray(labels) for dim, labels in coords.items()})


def of_later_dates(source: Source, values: Draws, later: Data) -> tuple[Any, dict[str, Any]]:
    """A table of each later beta's predicted mean and sd, if there are any, and y less hedges."""
    if (names := columns(source)) is None:
        return None, {}
    spec, index = _spec(source), later["y"].index
    mean, sd = spec.beta_moments(source.data, values, later)
    moments = _labelled({"mean": mean, "sd": sd}, index, names)
    return moments, spec.less_hedges(source.data, later, mean)


def normal_bands(moments: pd.DataFrame, prob: float) -> pd.DataFrame:
    """As `bands`, from a table of means and standard deviations."""
    _, upper = posterior.interval_ends(prob)
    mean, reach = moments["mean"], ndtri(upper) * moments["sd"]
    return pd.concat({"mean": mean, "lower": mean - reach, "upper": mean + reach}, axis=1)


def columns(source: Source) -> pd.Index | None:
    """The labels of the paths, if the model has any."""
    return _spec(source).beta_columns(source.data) if source.spec.subject == "betas" else None


def bands(
    paths: np.ndarray, index: pd.Index, columns: pd.Index, prob: float, mean: Any = None
) -> pd.DataFrame:
    """Columns mean, lower and upper; for many paths, each of those has a column for each path."""
    each = [posterior.band(one, index, prob) for one in paths.reshape(*paths.shape[:2], -1).T.mT]
    values = np.stack(each, axis=-1)
    if mean is not None:
        values[:, 0] = mean.reshape(len(index), -1)
    return _labelled(dict(zip(each[0].columns, values.swapaxes(0, 1), strict=True)), index, columns)


def _labelled(parts: dict[str, np.ndarray], index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    frames = {k: pd.DataFrame(v.reshape(len(index), -1), index, columns) for k, v in parts.items()}
    table = pd.concat(frames, axis=1)
    return table.set_axis(list(parts), axis=1) if len(columns) == 1 else table


def _paths(idata: xr.DataTree, source: Source, kind: str, seed: Any) -> tuple[np.ndarray, ...]:
    spec, group, rng = _spec(source), idata["posterior"], np.random.default_rng(seed)
    values = posterior.parameter_draws(idata, source)
    for name in spec.latent_names:
        if source.named(name) in group:
            array = group[source.named(name)].transpose("chain", "draw", ...).to_numpy()
            values[name] = array.reshape(-1, *array.shape[2:])
    # A band needs many paths, even from few draws or from fixed parameters.
    if size(values) < posterior.PATH_DRAWS // 2:
        values = take(values, np.arange(posterior.PATH_DRAWS) % size(values))
    values = posterior.affordable(values, len(source.data["y"]) * values["level"][0].size)
    is_smoothed = one_of(kind, "kind", ("smoothed", "predicted")) == "smoothed"
    return (spec.smoothed_betas if is_smoothed else spec.predicted_betas)(source.data, values, rng)


def _spec(source: Source) -> Any:
    if source.spec.subject != "betas":
        raise ValueError(f"{source.spec.title} has no betas that move. See afts.gp_beta.")
    return source.spec
