"""Choose the code and settings for a model, run the method, and label the draws."""

import os
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from pymc_afts.inference import advi, nuts
from pymc_afts.inference.compiled import Compiled
from pymc_afts.inference.laplace import Mode, find_modes, offset
from pymc_afts.inference.target import Target
from pymc_afts.models.specification import Origin, Sampling, Source, Specification, origins
from pymc_afts.numerics.batches import one_thread
from pymc_afts.parts import decode, encode

_compiled: dict[Specification, Compiled] = {}
_threads = ThreadpoolController()


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def sample_posterior(
    model: pm.Model,
    method: str,
    cores: int,
    rng: np.random.Generator,
    progressbar: bool,
    chains: int = 4,
    **overrides: Any,
) -> xr.DataTree:
    found = origins(model)
    if not model.free_RVs:
        return _labelled(model, (1, 1), {}, {}, {"method": "fixed"})
    whole = next((origin for origin in found if origin.is_all_of(model)), None)
    if whole and (sampled := whole.source.spec.sampled()) != whole.source.spec:
        model = sampled.build(whole.source.data, nested=False)
        found = origins(model)
    settings = replace(found[0].source.spec.sampling if whole else _cautious(found), **overrides)
    total = chains * (settings.tune + settings.draws) if method == "nuts" else advi.MAX_STEPS
    # The matrices here are tiny, and threads of their own would only fight the chains'.
    with (
        tqdm(desc="Compiling", total=total, leave=False, disable=not progressbar) as bar,
        _threads.limit(limits=1, user_api="blas"),
    ):
        compiled = _compile(model, found[0].source.spec if whole else None)
        target = Target.of(compiled, compiled.data_of(model))
        modes = find_modes(target, settings.searches, rng)
        bar.set_description(method.upper())
        bar.reset()
        if method == "nuts":
            points, stats, attrs = _nuts(modes, settings, chains, cores, rng, bar)
        else:
            points, stats, attrs = _advi(modes, settings, cores, rng, bar)
    values = compiled.constrain(points.reshape(-1, target.size), target.data)
    posterior = {k: v.reshape(*points.shape[:2], *v.shape[1:]) for k, v in values.items()}
    return _labelled(model, points.shape[:2], posterior, stats, {"method": method, **attrs})


@one_thread
def sample_prior(source: Source, draws: int, rng: np.random.Generator) -> xr.Dataset:
    """Draws of the reported parameters. Empty if a prior is flat, or belongs to a larger model."""
    spec = source.spec.sampled()
    values: dict[str, np.ndarray] = {}
    if decode(encode(spec)) != spec or "External" in str(encode(spec)):
        return xr.Dataset()
    model = spec.build(source.data, source.name, nested=False)
    variables = [
        v for v in model.unobserved_RVs if v.name.removeprefix(source.named("")) in spec.prior_names
    ]
    with suppress(NotImplementedError), warnings.catch_warnings(action="ignore"):
        samples = pm.draw(variables, draws, random_seed=rng, mode="FAST_COMPILE")
        values = {v.name: sample[None] for v, sample in zip(variables, samples, strict=True)}
    return _labelled(model, (1, draws), values, {}, {})["posterior"].to_dataset()


@one_thread
def _compile(model: pm.Model, spec: Specification | None) -> Compiled:
    """Code is kept only for a factory's own output, whose priors are all plain numbers."""
    if spec is None or decode(encode(spec)) != spec:
        return Compiled(model)
    if spec not in _compiled:
        _compiled[spec] = Compiled(model)
    return _compiled[spec]


def _cautious(found: list[Origin]) -> Sampling:
    """Settings for a model that the user has extended, and whose shape we do not know."""
    own = [origin.source.spec.sampling for origin in found] or [Sampling()]
    targets = [settings.target_accept for settings in own]
    return Sampling(
        target_accept=min(targets) if min(targets) < 0.8 else max(0.9, *targets),
        tune=max(600, *(settings.tune for settings in own)),
        searches=max(settings.searches for settings in own),
        low_rank=True,
    )


def _nuts(
    modes: list[Mode], settings: Sampling, chains: int, cores: int, rng: Any, bar: tqdm
) -> tuple[np.ndarray, dict, dict]:
    target = modes[0].target
    if os.environ.get("VI"):
        target, _ = advi.fit_gaussian(target, rng, 1)
    # Chains also start at any rival mode, so that R-hat can tell if they never meet.
    starts = [offset(m.target, target) for m in modes if m.log_mass > modes[0].log_mass - 3]
    points, stats = nuts.sample(
        target, starts, settings, chains, cores, rng, lambda done: bar.update(done - bar.n)
    )
    return points, stats, {"tuning_steps": settings.tune}


def _advi(
    modes: list[Mode], settings: Sampling, cores: int, rng: Any, bar: tqdm
) -> tuple[np.ndarray, dict, dict]:
    target, converged = advi.fit_gaussian(modes[0].target, rng, cores, bar.update)
    points, k = advi.draw(target, settings.draws, rng, cores)
    masses = np.exp([mode.log_mass - modes[0].log_mass for mode in modes])
    attrs = {"pareto_k": k, "converged": int(converged), "mass_elsewhere": 1 - 1 / masses.sum()}
    return points[None], {}, attrs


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

    observed = {rv.name: _value(model.rvs_to_values[rv]) for rv in model.observed_RVs}
    groups = {
        "posterior": dataset(posterior, ("chain", "draw"))
        .assign_coords(labels)
        .assign_attrs(attrs),
        "observed_data": dataset(observed, ()),
    }
    if stats:
        groups["sample_stats"] = dataset(stats, ("chain", "draw"))
    return xr.DataTree.from_dict(groups)


def _value(data: Any) -> np.ndarray:
    return data.get_value() if hasattr(data, "get_value") else data.eval(mode="FAST_COMPILE")
