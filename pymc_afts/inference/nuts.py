"""Run nutpie on our callback. The one place that builds on nutpie's internals."""

from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import nutpie
import pyarrow
from arviz_stats.base import array_stats
from numba import types
from nutpie.compile_pymc import CompiledPyMCModel
from scipy.special import expit
from tqdm import tqdm

from pymc_afts.inference.laplace import Mode, offset
from pymc_afts.inference.target import Target
from pymc_afts.models.specification import Sampling
from pymc_afts.numerics.generated import callback

_MOST_RUNS = 4
_STATISTICS = {name: name for name in ("diverging", "energy", "n_steps", "step_size")}
_STATISTICS |= {"lp": "logp", "tree_depth": "depth", "acceptance_rate": "mean_tree_accept"}
_COPY = """
def callback(size, expanded, source, destination, table):
    for i in range(size):
        destination[i] = source[i]
    return 0
"""


def runs(
    modes: list[Mode],
    settings: Sampling,
    given: Container[str],
    chains: int,
    cores: int,
    rng: np.random.Generator,
    bar: tqdm,
) -> Iterator[tuple[np.ndarray, dict, dict]]:
    """Unconstrained points (chains, draws, size), statistics by draw, and the settings used.

    Each further run starts from what the last one learnt of the posterior's shape, and takes
    smaller steps if that diverged, or else more draws. Settings that the user gave are kept.
    """
    target = modes[0].target
    # Chains also start at any rival mode, so that R-hat can tell if they never meet.
    starts = [offset(m.target, target) for m in modes if m.log_mass > modes[0].log_mass - 3]
    if settings.has_jumps and not settings.low_rank:
        # The curvature at the mode misses the jumps, so a short run must find the shape.
        pilot = replace(settings, target_accept=0.5, tune=100, draws=600 // chains + 1)
        z, _ = _sample(target, starts, pilot, chains, cores, rng, bar)
        target, starts = _like_draws(target, z)
    for run in range(1, _MOST_RUNS + 1):
        z, stats = _sample(target, starts, settings, chains, cores, rng, bar)
        yield target.points(z), stats, {"tuning_steps": settings.tune, "runs": run}
        if settings.by_date or "tune" in given or are_apart(z):
            return
        careful = _more_careful(settings, z, bool(stats["diverging"].any()), given)
        if careful == settings:
            return
        settings, (target, starts) = careful, _like_draws(target, z)


def are_apart(z: np.ndarray) -> bool:
    """Whether two chains sit in separate modes, which another run would only hide.

    Their central intervals then do not meet. R-hat would shrink with the number of other chains.
    """
    lower, upper = np.quantile(z, [0.05, 0.95], axis=1)
    return bool((lower.max(axis=0) > upper.min(axis=0)).any())


def _like_draws(target: Target, z: np.ndarray) -> tuple[Target, list[np.ndarray]]:
    """Coordinates in which these draws are round, and a start at their centre."""
    z = z.reshape(-1, target.size)
    spread = np.atleast_2d(np.cov(z.T)) + 1e-6 * np.eye(target.size)
    return target.moved(z.mean(axis=0), np.linalg.cholesky(spread)), [0 * z[0]]


def _more_careful(last: Sampling, z: np.ndarray, diverged: bool, given: Container[str]) -> Sampling:
    settings = last
    if diverged and "target_accept" not in given:
        settings = replace(last, target_accept=1 - (1 - last.target_accept) / 4)
    if "draws" not in given and (not diverged or array_stats.ess(z, 0, 1).min() < 600):
        settings = replace(settings, draws=2 * last.draws)
    return settings


def _sample(
    target: Target,
    starts: list[np.ndarray],
    settings: Sampling,
    chains: int,
    cores: int,
    rng: np.random.Generator,
    bar: tqdm,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each chain begins a standard deviation or so from one of `starts`."""

    def first_point(seed: int) -> np.ndarray:
        own = np.random.default_rng(seed)
        return starts[own.integers(len(starts))] + own.normal(size=target.size)

    bar.reset(chains * (settings.tune + settings.draws))
    accept, depth = settings.target_accept, 10
    if settings.has_jumps:
        depth = 7 if settings.low_rank else 5  # Bounds the cost if the step collapses after all.
        reachable = _reachable_acceptance(target, rng)
        accept = min(accept, reachable - min(0.6 * (1 - accept) + 0.02, reachable / 2))
    running = nutpie.sample(
        _as_nutpie_model(target, first_point),
        draws=settings.draws,
        tune=settings.tune,
        chains=chains,
        cores=cores,
        seed=int(rng.integers(2**63)),
        target_accept=accept,
        adaptation="low_rank" if settings.low_rank else "diag",
        maxdepth=depth,
        progress_bar=False,
        progress_callback=lambda states: bar.update(sum(s.finished_draws for s in states) - bar.n),
        blocking=False,
        return_raw_trace=True,
    )
    try:
        trace = running.wait()
    except BaseException:
        # Left to itself, nutpie would answer Ctrl-C with half a posterior.
        running.cancel()
        raise
    draws, stats = trace.get_arrow_trace()

    def kept(batches: list, name: str) -> np.ndarray:
        columns = [pyarrow.array(batch.column(name))[settings.tune :] for batch in batches]
        return np.array([(c.flatten() if name == "z" else c).to_numpy(False) for c in columns])

    z = kept(draws, "z").reshape(chains, settings.draws, target.size)
    return z, {name: kept(stats, column) for name, column in _STATISTICS.items()}


def _reachable_acceptance(target: Target, rng: np.random.Generator) -> float:
    """The acceptance rate of endlessly small steps, across a density with jumps.

    Between two typical points, the jumps are the change in density that the gradient misses.
    """
    start, end = rng.normal(size=(2, 60, target.size))
    nodes, weights = np.polynomial.legendre.leggauss(3)
    slopes = [
        (target(start + (end - start) * (1 + t) / 2)[1] * (end - start)).sum(1) for t in nodes
    ]
    missed = target(end)[0] - target(start)[0] - weights @ slopes / 2
    return float(np.nanmean(2 * expit(-abs(missed))))


def _as_nutpie_model(target: Target, first_point: Callable[[int], np.ndarray]) -> CompiledPyMCModel:
    size = target.size
    return CompiledPyMCModel(
        compiled_logp_func=target.compiled.callback,
        compiled_expand_func=_copy(),
        initial_point_func=first_point,
        user_data=target.table,
        shared_data={"keep alive": target},
        shared_var_keys={},
        n_expanded=size,
        shape_info=(["z"], [slice(size)], [(size,)]),
        logp_func=None,
        expand_func=None,
        dims={},
        reparameterized_names=[],
        _n_dim=size,
        _shapes={"z": (size,)},
        _coords={},
    )


@cache
def _copy() -> Any:
    pointer = types.CPointer(types.double)
    return callback(_COPY, types.int64(types.uint64, types.uint64, pointer, pointer, types.voidptr))
