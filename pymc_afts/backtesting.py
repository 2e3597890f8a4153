"""Predict a series out of sample, refitting as time goes on."""

import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import pandas as pd
import pymc as pm

from pymc_afts.inference.settings import entropy, take_settings
from pymc_afts.inputs.dates import is_dated, name_dates
from pymc_afts.inputs.guesses import GUESSES, checking
from pymc_afts.inputs.validation import MAX_DATES, whole_number
from pymc_afts.models.origins import only_origin
from pymc_afts.models.specification import Data, rows_of
from pymc_afts.parallel import run_all
from pymc_afts.results.checks import ConvergenceWarning
from pymc_afts.results.fit import fit_quietly
from pymc_afts.results.labels import Labels
from pymc_afts.results.predictions import Predictions


def backtest(
    factory: Callable[..., pm.Model],
    y: Any,
    x: Any = None,
    *,
    start: Any = None,
    refit_every: int = 250,
    window: int | None = None,
    executor: Any = None,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
    **options: Any,
) -> Predictions:
    """Predict each date from `start` on, one step ahead, from fits to earlier dates only.

    Parameters
    ----------
    factory : callable
        Such as `gjr_garch`.
    y, x
        The whole series, and its regressors or factors if any.
    start : date or int, optional
        The first date to predict, or how many dates precede it. By default, after one `window`
        or half the series.
    refit_every : int
        The number of dates predicted from each fit.
    window : int, optional
        Fit on at most this many dates. By default, on all that came before.
    executor, cores, random_seed, progressbar
        As in `fit_many`.
    **options
        For `fit` (``method``, ``draws``, ``tune``, ``chains``, ``target_accept``) or the factory.

    Examples
    --------
    >>> scored = afts.backtest(afts.gjr_garch, y, start="2018", window=500, random_seed=1)
    >>> table = scored.summary()
    """
    settings, seed = take_settings(options), entropy(random_seed)
    options |= {} if x is None else {"x": x}
    refit_every = whole_number(refit_every, "refit_every", 1, MAX_DATES)
    window = window if window is None else whole_number(window, "window", 1, MAX_DATES)
    # Building on the whole series validates and aligns it. Nothing else of that model is used.
    source = only_origin(factory(y, **options)).source
    data = source.data
    index, by_date = data["y"].index, data.keys() & options.keys()
    factory = partial(factory, **{k: v for k, v in options.items() if k not in by_date})
    tasks = {}
    for first in range(_position(start, index, window), len(index), refit_every):
        earlier = rows_of(data, max(first - (window or first), 0), first)
        later = rows_of(data, first, first + refit_every)
        tasks[first] = partial(_block, factory, by_date, earlier, later, [seed, first], settings)
    blocks = {}
    with closing(run_all(tasks, executor, cores, progressbar)) as finished:
        for first, result in finished:
            if isinstance(result, ValueError):
                raise ValueError(
                    f"Fitting before {name_dates(index[[first]])}: {result}"
                ) from result
            if isinstance(result, Exception):
                raise result
            blocks[first] = result
    if doubtful := [first for first in tasks if not blocks[first][1]]:
        message = f"The fits before {name_dates(index[doubtful])} may not have converged."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    scored = Predictions.join([blocks[first][0] for first in tasks])
    with checking(options.get("check_data", True)):
        return replace(scored, labels=Labels.of(source))


def _block(
    factory: Callable,
    by_date: set,
    earlier: Data,
    later: Data,
    seed: Any,
    settings: dict,
    cores: int,
) -> tuple[Predictions, bool]:
    # The whole series was judged once. Only a window's length is new.
    with checking({guess: guess == "length" for guess in GUESSES}):
        model = factory(earlier["y"], **{name: earlier[name] for name in by_date})
    source = only_origin(model).source
    y, kept = earlier["y"], source.data["y"]
    if not kept.dropna(how="all").equals(y.dropna(how="all")):
        raise ValueError("The factory changes y. Transform the series before the backtest.")
    if kept.index[-1] < y.index[-1]:  # The filter must also pass the missing dates at the end.
        whole = rows_of(earlier, y.index.get_loc(kept.index[0]), len(y))
        model = source.spec.build(whole, source.name, nested=False)
    fit = fit_quietly(model, cores=cores, random_seed=seed, **settings)
    return fit.score(later), fit.converged


def _position(start: Any, index: pd.Index, window: int | None) -> int:
    if start is None:
        position = window or len(index) // 2
    elif isinstance(start, Integral) and (is_dated(index) or int(start) < len(index)):
        position = int(start)
        if is_dated(index) and position < len(index) and index[0].year < position <= index[-1].year:
            raise ValueError(
                f'start={start} may be a year or a count. Pass "{start}" for the year, or '
                f'"{name_dates(index[[position]])}" for the count.'
            )
    else:
        try:
            label = start if is_dated(index) else float(start)
            position = index.slice_locs(label)[0]
        except (KeyError, TypeError, ValueError):
            raise ValueError(f"start={start!r} is not a date of y's kind, or a count.") from None
    if not 0 < position < len(index):
        raise ValueError(
            f"The backtest must start after the first date and by the last, but y has {len(index)} "
            f"dates, from {name_dates(index[:1])} to {name_dates(index[-1:])}. Set start=."
        )
    return position
