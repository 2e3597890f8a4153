"""Run nutpie on our callback. The one place that builds on nutpie's internals."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import nutpie
from numba import types
from nutpie.compile_pymc import CompiledPyMCModel

from pymc_afts.inference.target import Target
from pymc_afts.models.specification import Sampling
from pymc_afts.numerics.generated import callback

_COPY = """
def callback(size, expanded, source, destination, table):
    for i in range(size):
        destination[i] = source[i]
    return 0
"""


def sample(
    target: Target,
    starts: list[np.ndarray],
    settings: Sampling,
    chains: int,
    cores: int,
    rng: np.random.Generator,
    report: Callable[[int], Any],
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Unconstrained points (chains, draws, size) and the sampler's statistics.

    Each chain begins a standard deviation or so from one of `starts`.
    """

    def first_point(seed: int) -> np.ndarray:
        own = np.random.default_rng(seed)
        return starts[own.integers(len(starts))] + own.normal(size=target.size)

    running = nutpie.sample(
        _as_nutpie_model(target, first_point),
        draws=settings.draws,
        tune=settings.tune,
        chains=chains,
        cores=cores,
        seed=int(rng.integers(2**63)),
        target_accept=settings.target_accept,
        adaptation="low_rank" if settings.low_rank else "diag",
        save_warmup=False,
        progress_bar=False,
        progress_callback=lambda states: report(sum(state.finished_draws for state in states)),
        blocking=False,
    )
    try:
        trace = running.wait()
    except BaseException:
        # Left to itself, nutpie would answer Ctrl-C with half a posterior.
        running.cancel()
        raise
    stats = trace["sample_stats"].data_vars
    by_draw = {name: v.to_numpy() for name, v in stats.items() if v.ndim == 2 and v.dtype != object}
    return target.points(trace["posterior"]["z"].to_numpy()), by_draw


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
