"""Rank fits by how well they would predict data that they have not seen."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pymc_afts.inference.importance import is_reliable, log_mean, smoothed
from pymc_afts.inference.settings import entropy
from pymc_afts.inputs.validation import MAX_ORDER, one_of, whole_number
from pymc_afts.models.specification import Draws, rows_of
from pymc_afts.results.checks import ConvergenceWarning
from pymc_afts.results.fit import Fit, fit_quietly
from pymc_afts.summaries.draws import affordable


def compare(
    fits: Mapping[str, Fit],
    method: str = "loo",
    *,
    min_observations: int | None = None,
    cores: int | None = None,
    random_seed: Any = None,
) -> pd.DataFrame:
    """Expected log predictive density (elpd) of each fit, on the dates that all of them score.

    Parameters
    ----------
    fits : dict
        Fits to the same data, by name.
    method : {"loo", "lfo"}
        PSIS-LOO leaves out one date's term, but later dates still inform the parameters.
        Leave-future-out predicts each date from earlier ones alone, refitting where needed.
    min_observations : int, optional
        For "lfo", how many of those dates precede the first prediction. By default, half.
    cores, random_seed : int, optional
        For the refits of "lfo".

    Returns
    -------
    DataFrame
        Best first: ``elpd`` and its ``se``, ``elpd_diff`` from the best and its ``dse``, and the
        number of ``dates``. "loo" adds the effective parameters ``p`` and the count of dates
        with a ``high_k``; "lfo" adds ``refits``.

    Examples
    --------
    >>> other = afts.fit(afts.garch(y), random_seed=1)
    >>> list(afts.compare({"gjr": fit, "garch": other}).index)
    ['gjr', 'garch']
    """
    dates = _common_dates(fits)
    if one_of(method, "method", ("loo", "lfo")) == "loo":
        if min_observations is not None:
            raise ValueError('min_observations is for method="lfo".')
        results = {name: _leave_one_out(fit, dates) for name, fit in fits.items()}
    else:
        first = len(dates) // 2 if min_observations is None else min_observations
        dates = dates[whole_number(first, "min_observations", 10, len(dates) - 1) :]
        seed = entropy(random_seed)
        results = {name: _leave_future_out(fit, dates, cores, seed) for name, fit in fits.items()}
    table = _ranked({name: terms for name, (terms, _) in results.items()})
    table = table.join(
        pd.DataFrame.from_dict({n: r[1] for n, r in results.items()}, orient="index")
    )
    if "high_k" in table and table["high_k"].any():
        message = 'LOO is unreliable on the dates counted in high_k. Confirm with method="lfo".'
        warnings.warn(message, stacklevel=2)
    return table


def _common_dates(fits: Mapping[str, Fit]) -> pd.Index:
    if not isinstance(fits, Mapping) or not all(isinstance(fit, Fit) for fit in fits.values()):
        raise TypeError("fits must be a dict of Fits, by name.")
    if len(fits) < 2:
        raise ValueError("Give at least two fits to compare.")
    (first, reference), *others = fits.items()
    dates = reference.dates
    for name, fit in others:
        if not _same_data(reference.y, fit.y):
            raise ValueError(f"{first!r} and {name!r} were fitted to different data.")
        dates = dates.intersection(fit.dates)
    return dates.intersection(reference.y.dropna(how="all").index)


def _same_data(a: pd.Series | pd.DataFrame, b: pd.Series | pd.DataFrame) -> bool:
    """Equal, but for a few first dates that lagged regressors may have cost one of them."""
    shorter = min(len(a), len(b))
    if a.shape[1:] != b.shape[1:] or abs(len(a) - len(b)) > MAX_ORDER:
        return False
    a, b = a.iloc[-shorter:], b.iloc[-shorter:]
    return a.index.equals(b.index) and np.allclose(a, b, rtol=1e-9, atol=0, equal_nan=True)


def _ranked(pointwise: dict[str, np.ndarray]) -> pd.DataFrame:
    terms = pd.DataFrame(pointwise)
    terms = terms[terms.sum().sort_values(ascending=False, kind="stable").index]
    gaps, root = terms.sub(terms.iloc[:, 0], axis=0), np.sqrt(len(terms))
    columns = {"rank": range(terms.shape[1]), "elpd": terms.sum(), "se": root * terms.std(ddof=0)}
    columns |= {"elpd_diff": gaps.sum(), "dse": root * gaps.std(ddof=0), "dates": len(terms)}
    return pd.DataFrame(columns)


def _to_weigh(fit: Fit, dates: int) -> Draws:
    """As many draws as memory allows a term on each date, and enough to judge their tail."""
    return affordable(fit.draws, dates, most=4000, least=500)


def _leave_one_out(fit: Fit, dates: pd.Index) -> tuple[np.ndarray, dict]:
    draws = _to_weigh(fit, len(fit.y))
    terms = fit.source.spec.log_likelihood(fit.source.data, draws).T
    elpd, within, high_k = np.empty(len(dates)), 0.0, 0
    for i, position in enumerate(fit.dates.get_indexer(dates)):
        logp = terms[position].copy()
        log_weights, k = smoothed(-logp)
        elpd[i] = log_mean(logp, log_weights)
        within += log_mean(logp, -np.log(len(logp)))
        high_k += not is_reliable(k, len(logp))
    return elpd, {"p": within - elpd.sum(), "high_k": high_k}


def _leave_future_out(
    fit: Fit, dates: pd.Index, cores: int | None, seed: int
) -> tuple[np.ndarray, dict]:
    """Bürkner, Gabry and Vehtari's PSIS-LFO: reweight one fit by each new date while that holds."""
    spec, data = fit.standalone.spec, fit.source.data
    first, elpd, refits, doubtful = fit.y.index.get_loc(dates[0]), [], 0, 0
    while first < len(fit.y):
        earlier = rows_of(data, 0, first)
        refit = fit_quietly(
            spec.build(earlier, nested=False),
            cores=cores,
            random_seed=[seed, first],
            **fit.settings,
        )
        refits, doubtful = refits + 1, doubtful + (not refit.converged)
        later = rows_of(data, first, first + 2500)
        terms = spec.log_likelihood(earlier, _to_weigh(refit, len(later["y"])), later)
        log_ratios = np.zeros(len(terms))
        for logp in terms.T:
            log_weights, k = smoothed(log_ratios)
            if not is_reliable(k, len(logp)):
                break
            elpd.append(log_mean(logp, log_weights))
            log_ratios, first = log_ratios + logp, first + 1
    if doubtful:
        warnings.warn(
            f"{doubtful} refits may not have converged.", ConvergenceWarning, stacklevel=3
        )
    return np.array(elpd)[fit.y.loc[dates[0] :].index.isin(dates)], {"refits": refits}
