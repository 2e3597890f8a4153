"""Choose the code and settings for a model, run the method, and label the draws."""

import warnings
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from tqdm import tqdm

from pymc_afts.inference import advi, nuts
from pymc_afts.inference.compiled import Compiled
from pymc_afts.inference.guide import guided
from pymc_afts.inference.identity import equation
from pymc_afts.inference.laplace import Mode, find_modes
from pymc_afts.inference.target import Target
from pymc_afts.inference.threads import serial_blas
from pymc_afts.models.origins import origins, value_of
from pymc_afts.models.specification import Origin, Sampling, Source, Specification
from pymc_afts.numerics.lock import locked
from pymc_afts.parts import has_users_parts, is_plain

_MAX_BY_DATE = 600
_MAX_POOLED = 1000  # Parameters. Beyond this, a dense curvature costs more than the likelihood.
_compiled: dict[tuple, Compiled] = {}
_BAR = "{l_bar}{bar:30}| {elapsed}"


def attempts(
    model: pm.Model,
    method: str,
    cores: int,
    rng: np.random.Generator,
    progressbar: bool,
    chains: int = 4,
    **given: Any,
) -> Generator[xr.DataTree, None, None]:
    """A posterior and then, for a caller who is not satisfied, more careful ones."""
    found = origins(model)
    whole = next((origin for origin in found if origin.is_all_of(model)), None)
    spec = whole.source.spec if whole else None
    if spec and spec.sampled() != spec:
        spec = spec.sampled()
        model = spec.build(found[0].source.data, found[0].source.name, nested=False)
    if not model.free_RVs:
        yield _labelled(model, (1, 1), {}, {}, {"method": "fixed"})
        return
    settings = replace(_sampling(whole, model) if whole else _cautious(model, found), **given)
    # The matrices here are tiny, and threads of their own would only fight the chains'.
    with (
        tqdm(
            desc="Compiling", bar_format=_BAR, total=1, leave=False, disable=not progressbar
        ) as bar,
        serial_blas(),
    ):
        compiled = _compile(model, spec, is_open=bool(whole and whole.is_panel))
        start = Target.of(compiled, compiled.data_of(model), dense=False)
        for origin in found:
            start = guided(start, origin.source) if origin.is_panel else start
        modes = _modes(start, found, settings, method, rng)
        bar.set_description(method.upper(), refresh=False)
        if method == "nuts":
            runs = nuts.runs(modes, settings, given, chains, cores, rng, bar)
        else:
            runs = advi.runs(modes, settings.draws, cores, rng, bar)
        for points, stats, attrs in runs:
            values = compiled.constrain(points.reshape(-1, start.size), start.data)
            count = points.shape[:2]
            posterior = {k: v.reshape(*count, *v.shape[1:]) for k, v in values.items()}
            yield _labelled(model, count, posterior, stats, {"method": method, **attrs})


def _modes(
    start: Target, found: list[Origin], settings: Sampling, method: str, rng: np.random.Generator
) -> list[Mode]:
    """With a parameter for each date a dense curvature is too large, so NUTS goes without."""
    if settings.by_date and method == "nuts":
        return [Mode(start, 0.0)]
    if settings.by_date and start.size > _MAX_BY_DATE:
        raise ValueError(
            f"This model has {start.size:,} parameters, with some for each date or series: too "
            'many for full-rank ADVI. Use method="nuts".'
        )

    def is_spike(point: np.ndarray) -> bool:
        values = start.compiled.constrain(point[None], start.data)
        alone = [origin.source for origin in found if not origin.is_panel]
        return any(s.spec.is_spike(s.data, s.own(values)) for s in alone)

    return find_modes(replace(start, factor=np.eye(start.size)), settings.searches, rng, is_spike)


@locked
def sample_prior(source: Source, draws: int, rng: np.random.Generator) -> xr.Dataset:
    """Draws of the reported parameters. Empty if a prior is flat, or belongs to a larger model."""
    spec = source.spec.sampled()
    values: dict[str, np.ndarray] = {}
    if spec.by_date or not is_plain(spec.priors):
        return xr.Dataset()
    model = spec.build(source.data, source.name, nested=False)
    variables = [
        v for v in model.unobserved_RVs if v.name.removeprefix(source.named("")) in spec.prior_names
    ]
    with suppress(NotImplementedError), warnings.catch_warnings(action="ignore"):
        samples = pm.draw(variables, draws, random_seed=rng, mode="FAST_COMPILE")
        first = (None, None) if draws == 1 else None  # PyMC gives one draw no axis.
        values = {v.name: sample[first] for v, sample in zip(variables, samples, strict=True)}
    return _labelled(model, (1, draws), values, {}, {})["posterior"].to_dataset()


@locked
def _compile(model: pm.Model, spec: Specification | None, is_open: bool) -> Compiled:
    """Code is kept only for a factory's own output, whose priors are all plain numbers."""
    if spec is None or spec.by_date or not is_plain(spec.priors):
        return Compiled(model)
    # A user's class, or a global that it reads, may have changed since it was last compiled.
    identity = equation(model) if has_users_parts(spec) else spec
    shapes = [rv.type.shape for rv in model.free_RVs]
    key = (identity, model.name, *shapes, *(data.name for data in model.data_vars))
    if key not in _compiled:
        _compiled[key] = Compiled(model, is_open)
    return _compiled[key]


def _sampling(origin: Origin, model: pm.Model) -> Sampling:
    own = origin.source.spec.sampling
    if not origin.is_panel:
        return own
    size = len(origin.sources) * len(model.coords[origin.source.named("pooled")])
    is_large = size > _MAX_POOLED
    return replace(
        own,
        target_accept=max(own.target_accept, 0.9),
        tune=max(own.tune, 500 if is_large or own.has_jumps else 200),
        by_date=is_large,
        searches=1,
        low_rank=is_large or own.has_jumps,
    )


def _cautious(model: pm.Model, found: list[Origin]) -> Sampling:
    """Settings for a model that the user has extended, and whose shape we do not know."""
    own = [_sampling(origin, model) for origin in found]
    is_alone = len(found) == 1 and not found[0].is_panel
    if is_alone and len(model.free_RVs) <= len(found[0].source.spec.prior_names):
        return own[0]  # No more than other priors.
    return Sampling(
        target_accept=0.9,
        has_jumps=any(settings.has_jumps for settings in own),
        tune=600,
        searches=max((settings.searches for settings in own), default=1),
        low_rank=True,
        by_date=any(settings.by_date for settings in own),
    )


def _labelled(
    model: pm.Model, count: tuple[int, ...], posterior: dict, stats: dict, attrs: dict
) -> xr.DataTree:
    labels = {"chain": np.arange(count[0]), "draw": np.arange(count[1])}

    def dataset(values: dict[str, np.ndarray], leading: tuple[str, ...]) -> xr.Dataset:
        variables = {}
        for name, value in values.items():
            given = model.named_vars_to_dims.get(name) or [None] * (value.ndim - len(leading))
            dims = [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(given)]
            variables[name] = ((*leading, *dims), value)
        result = xr.Dataset(variables)
        named = {dim: labels.get(dim, model.coords.get(dim)) for dim in result.dims}
        return result.assign_coords(
            {d: np.arange(result.sizes[d]) if v is None else pd.Index(v) for d, v in named.items()}
        )

    observed = {rv.name: value_of(model.rvs_to_values[rv]) for rv in model.observed_RVs}
    # PyMC's predictive sampler takes any `pm.Data` that is not recorded to have changed.
    seen = {model.rvs_to_values[rv] for rv in model.observed_RVs}
    constant = {v.name: value_of(v) for v in model.data_vars if v not in seen}
    draws = dataset(posterior, ("chain", "draw")).assign_coords(labels)
    groups = {
        "posterior": draws.assign_attrs(attrs),
        "observed_data": dataset(observed, ()),
        "constant_data": dataset(constant, ()),
    }
    if stats:
        groups["sample_stats"] = dataset(stats, ("chain", "draw"))
    return xr.DataTree.from_dict(groups)
