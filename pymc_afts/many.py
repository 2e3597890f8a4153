"""Fit one model to many series."""

import re
import warnings
from collections.abc import Callable, Hashable, Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any
from zlib import crc32

import pandas as pd
import pymc as pm

from pymc_afts.fitting import entropy, fit_quietly, load, take_settings
from pymc_afts.models.origins import origins
from pymc_afts.parallel import run_all
from pymc_afts.results import storage
from pymc_afts.results.checks import ConvergenceWarning
from pymc_afts.results.fit import Fit


class Fits(dict[Hashable, Fit]):
    """A `Fit` for each column that could be fitted; `failures` has the error of each other."""

    failures: dict[Hashable, Exception]

    def summary(self) -> pd.DataFrame:
        """A row for each series: its posterior means, and whether it converged."""
        means = {key: fit.summary()["mean"] for key, fit in self.items()}
        converged = [fit.converged for fit in self.values()]
        return pd.DataFrame(means).T.assign(converged=converged)

    def __repr__(self) -> str:
        failed = "".join(f"\n{key!r} failed: {error}" for key, error in self.failures.items())
        return f"{self.summary()}{failed}"


def fit_many(
    factory: Callable[..., pm.Model],
    data: pd.DataFrame | Mapping[Hashable, Any],
    executor: Any = None,
    *,
    output: str | Path | None = None,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
    **options: Any,
) -> Fits:
    """Fit a model to each column. One bad series is reported, and does not lose the rest.

    Parameters
    ----------
    factory : callable
        Such as `gjr_garch`.
    data : DataFrame or dict
        The columns may start and end on different dates.
    executor : concurrent.futures.Executor or dask.distributed.Client, optional
        By default, the local `cores`. The results do not depend on it.
    output : path, optional
        A folder that each fit is saved in as it finishes. A rerun loads those whose data, model
        and settings are unchanged.
    random_seed : int, optional
        Each column's seed comes from this and its name.
    **options
        For `fit` (``method``, ``draws``, ``tune``, ``chains``, ``target_accept``) or the factory.

    Examples
    --------
    >>> fits = afts.fit_many(afts.gjr_garch, afts.datasets.factors(), random_seed=1)
    >>> list(fits), fits.failures
    (['MktRF', 'SMB', 'HML'], {})
    """
    columns = dict(data.items() if isinstance(data, Mapping) else pd.DataFrame(data).items())
    if not isinstance(data, Mapping) and len(columns) < pd.DataFrame(data).shape[1]:
        raise ValueError("data has two columns with the same name.")
    settings, seed = take_settings(options), entropy(random_seed)
    factory = partial(factory, **options)
    results, files = {}, {}
    if output is not None:
        Path(output).expanduser().mkdir(parents=True, exist_ok=True)
        recipe = repr((sorted(settings.items()), None if random_seed is None else seed))
        for key, y in columns.items():
            # A series that cannot be built, or whose file is damaged, is left to its task.
            with suppress(ValueError, FileNotFoundError):
                files[key] = Path(output).expanduser() / _file_name(key, factory(y), recipe)
                results[key] = load(files[key])
    tasks = {
        key: partial(_fit_one, factory, y, [seed, crc32(str(key).encode())], settings)
        for key, y in columns.items()
        if key not in results
    }
    with closing(run_all(tasks, executor, cores, progressbar)) as finished:
        for key, result in finished:
            results[key] = result
            if key in files and isinstance(result, Fit):
                result.save(files[key])
    return _collected({key: results[key] for key in columns})


def _fit_one(factory: Callable, y: Any, seed: list[int], settings: dict, cores: int) -> Fit:
    return fit_quietly(factory(y), cores=cores, random_seed=seed, **settings)


def _file_name(key: Hashable, model: pm.Model, recipe: str) -> str:
    """Named by content, so that a rerun neither reuses a stale fit nor overwrites another."""
    arrays, description = storage.describe(tuple(origin.source for origin in origins(model)))
    digest = storage.checksum(f"{key!r}{recipe}{description}", arrays)
    return f"{re.sub(r'[^A-Za-z0-9_]+', '_', str(key))[:40]}-{digest[:12]}.nc"


def _collected(results: dict[Hashable, Any]) -> Fits:
    fits = Fits({key: fit for key, fit in results.items() if isinstance(fit, Fit)})
    fits.failures = {key: error for key, error in results.items() if key not in fits}
    if not fits and len({str(error) for error in fits.failures.values()}) == 1:
        raise next(iter(fits.failures.values()))  # The fault is in the call, not in one series.
    if fits.failures:
        reasons = " ".join(f"{key!r}: {error}" for key, error in list(fits.failures.items())[:5])
        warnings.warn(
            f"{len(fits.failures)} series failed (see .failures). {reasons}", stacklevel=3
        )
    if doubtful := [key for key, fit in fits.items() if not fit.converged]:
        message = f"These fits may not have converged; see their check(): {doubtful}."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return fits
