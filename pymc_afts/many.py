"""Fit one model to many series."""

import re
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any
from zlib import crc32

import pandas as pd
import pymc as pm

from pymc_afts.fitting import load
from pymc_afts.inference.identity import equation, inputs
from pymc_afts.inference.settings import entropy, take_settings
from pymc_afts.inputs.dates import is_dated, name_dates, plain_dates
from pymc_afts.inputs.validation import columns_of
from pymc_afts.models.origins import origins
from pymc_afts.parallel import run_all
from pymc_afts.results import storage
from pymc_afts.results.checks import ConvergenceWarning
from pymc_afts.results.fit import Fit, fit_quietly

_MOST_NAMED = 5


class Fits(Mapping[Hashable, Fit]):
    """A `Fit` for each column that could be fitted, as a mapping that cannot be changed.

    Attributes
    ----------
    failures : dict
        The error of each column that could not be fitted, or updated.

    Examples
    --------
    >>> fits = afts.fit_many(afts.gjr_garch, afts.datasets.factors(), random_seed=1)
    >>> table, volatility = fits.summary(), fits["HML"].volatility()
    """

    def __init__(
        self, fits: Mapping[Hashable, Fit], failures: Mapping[Hashable, Exception] | None = None
    ) -> None:
        self._fits, self.failures = dict(fits), dict(failures or {})

    def __getitem__(self, key: Hashable) -> Fit:
        return self._fits[key]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def summary(self) -> pd.DataFrame:
        """A row for each series: its posterior means, its last date, and whether it converged."""
        means = {key: fit.summary()["mean"] for key, fit in self.items()}
        last_date = [next(iter(_end(fit)), None) for fit in self.values()]
        converged = [fit.converged for fit in self.values()]
        return pd.DataFrame(means).T.assign(last_date=last_date, converged=converged)

    def update(
        self,
        new_rows: pd.DataFrame | pd.Series | Mapping[Hashable, Any],
        executor: Any = None,
        *,
        cores: int | None = None,
        random_seed: Any = None,
        progressbar: bool = True,
        **options: Any,
    ) -> "Fits":
        """New `Fits`, each updated with its column's later values. These stay as they are.

        A series with no later value, or whose update fails, keeps its fit, with a warning.

        Parameters
        ----------
        new_rows : DataFrame or dict
            Or one row of a DataFrame, as a Series named by its date.
        executor, cores, random_seed, progressbar
            As in `fit_many`.
        **options
            For `Fit.update`.

        Examples
        --------
        >>> returns = afts.datasets.factors()
        >>> fits = afts.fit_many(afts.gjr_garch, returns[:-2], random_seed=1)
        >>> fits = fits.update(returns[-2:], random_seed=1)
        """
        if isinstance(new_rows, pd.Series) and new_rows.name not in self:
            new_rows = new_rows.to_frame().T
        columns, seed = columns_of(new_rows, "new_rows"), entropy(random_seed)
        if unknown := [key for key in columns if key not in self and key not in self.failures]:
            raise ValueError(f"new_rows has the column {unknown[0]!r}, which was not fitted.")
        options["progressbar"] = False
        tasks = {
            key: partial(self[key].update, y, random_seed=_seed(seed, key), **options)
            for key, y in columns.items()
            if key in self and pd.Series(y).notna().any()
        }
        if not tasks:
            raise ValueError("new_rows has no value for any fitted series.")
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            results = dict(run_all(tasks, executor, cores, progressbar))
        updated, failures = _sorted_out({key: results[key] for key in tasks})
        never_fitted = {key: error for key, error in self.failures.items() if key not in self}
        fits = Fits(self._fits | updated, failures | never_fitted)
        _warn(fits, on_one_index=True)
        return fits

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
        The columns may start and end on different dates. A warning names any that ends early.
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
    columns = columns_of(data, "data")
    settings, seed = take_settings(options), entropy(random_seed)
    factory = partial(factory, **options)
    results, files = {}, {}
    if output is not None:
        recipe = repr((sorted(settings.items()), None if random_seed is None else seed))
        files = _files(Path(output).expanduser(), factory, columns, recipe)
    for key, file in files.items():
        with suppress(ValueError, FileNotFoundError):  # A damaged file is fitted again.
            results[key] = load(file)
    tasks = {
        key: partial(_fit_one, factory, y, _seed(seed, key), settings)
        for key, y in columns.items()
        if key not in results
    }
    with closing(run_all(tasks, executor, cores, progressbar)) as finished:
        for key, result in finished:
            results[key] = result
            if key in files and isinstance(result, Fit):
                result.save(files[key])
    fits = Fits(*_sorted_out({key: results[key] for key in columns}))
    _warn(fits, on_one_index=not isinstance(data, Mapping))
    return fits


def _seed(seed: int, key: Hashable) -> list[int]:
    return [seed, crc32(str(key).encode())]


def _fit_one(factory: Callable, y: Any, seed: list[int], settings: dict, cores: int) -> Fit:
    return fit_quietly(factory(y), cores=cores, random_seed=seed, **settings)


def _files(folder: Path, factory: Callable, columns: dict, recipe: str) -> dict[Hashable, Path]:
    folder.mkdir(parents=True, exist_ok=True)
    files = {}
    for key, y in columns.items():
        try:
            model = factory(y)
        except ValueError:
            continue  # Its task reports why.
        files[key] = folder / _file_name(key, model, recipe)
    return files


def _file_name(key: Hashable, model: pm.Model, recipe: str) -> str:
    """Named by content, so that a rerun neither reuses a stale fit nor overwrites another."""
    arrays, description = storage.describe(tuple(origin.source for origin in origins(model)))
    content = f"{key!r}{recipe}{description}{equation(model.root)}{inputs(model.root)}"
    digest = storage.checksum(content, arrays)
    return f"{re.sub(r'[^A-Za-z0-9_]+', '_', str(key))[:40]}-{digest[:12]}.nc"


def _sorted_out(results: dict[Hashable, Any]) -> tuple[dict, dict]:
    """The fits and the errors."""
    fits = {key: fit for key, fit in results.items() if isinstance(fit, Fit)}
    failures = {key: error for key, error in results.items() if key not in fits}
    if not fits and len({str(error) for error in failures.values()}) == 1:
        raise next(iter(failures.values()))  # The fault is in the call, not in one series.
    return fits, failures


def _warn(fits: Fits, on_one_index: bool) -> None:
    if fits.failures:
        reasons = [f"{key!r}: {error}" for key, error in fits.failures.items()]
        message = f"{len(reasons)} series failed (see .failures). {' '.join(reasons[:_MOST_NAMED])}"
        warnings.warn(message, stacklevel=3)
    if early := _ending_early(fits, on_one_index):
        ends = ", ".join(f"{key!r} at {name_dates(_end(fits[key]))}" for key in early[:_MOST_NAMED])
        warnings.warn(
            f"{len(early)} series end before the others, so their forecasts are of dates that "
            f"have passed: {ends}. summary() has each last date.",
            stacklevel=3,
        )
    if doubtful := [key for key, fit in fits.items() if not fit.converged]:
        message = f"These fits may not have converged; see their check(): {doubtful}."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _ending_early(fits: Fits, on_one_index: bool) -> list[Hashable]:
    """Dates can always be compared, but row numbers only if they are those of one table."""
    ends = {key: _end(fit) for key, fit in fits.items() if fit.sources}
    if on_one_index and not any(map(is_dated, ends.values())):
        last = {key: end[0] for key, end in ends.items()}
    else:
        last = {key: plain_dates(end)[0] for key, end in ends.items() if is_dated(end)}
    latest = max(last.values(), default=None)
    return [key for key in last if last[key] < latest]


def _end(fit: Fit) -> pd.Index:
    """The last date, as an index: empty if the factory built its model from PyMC alone."""
    return fit.sources[0].data["y"].index[-1:] if fit.sources else pd.Index([])
