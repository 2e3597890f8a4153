"""Classical tests of residuals and of risk forecasts. Each returns a p-value.

A residual or a PIT may be NaN, for a date that was not observed: lags keep their places.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special, stats

type Lags = int | Sequence[int]
"""Some lags, or all up to one."""

BASEL_DATES = 250


def autocorrelations(values: np.ndarray, lags: Lags) -> np.ndarray:
    centred = _centred(values)
    return _lagged_products(centred, lags) / (centred @ centred)


def ljung_box(residuals: np.ndarray, lags: Lags, fitted: int = 0) -> float:
    """Against autocorrelation, in the residuals of `fitted` ARMA coefficients."""
    seen = np.isfinite(residuals).astype(float)
    acf, n, pairs = autocorrelations(residuals, lags), seen.sum(), _lagged_products(seen, lags)
    statistic = n * (n + 2) * (acf**2 / np.maximum(pairs, 1)).sum()
    return float(stats.chi2.sf(statistic, max(np.count_nonzero(pairs) - fitted, 1)))


def arch_lm(residuals: np.ndarray, lags: Lags) -> float:
    """Engle's test, against volatility clustering. A missing lag counts as an average one."""
    back, squares = _listed(lags), _centred(residuals**2)
    dates = np.flatnonzero(np.isfinite(residuals))
    dates = dates[dates >= back.max()]
    if len(dates) < 2:
        return np.nan
    now, past = squares[dates], squares[dates[:, None] - back]
    now, past = now - now.mean(), past - past.mean(axis=0)
    explained = past @ np.linalg.lstsq(past, now)[0]
    return float(stats.chi2.sf(len(now) * explained.var() / now.var(), len(back)))


def same_spread(residuals: np.ndarray, groups: np.ndarray) -> float:
    """Levene's test, against larger residuals in some `groups`. Square roots tame fat tails."""
    seen = np.isfinite(residuals)
    _, group, counts = np.unique(groups[seen], return_inverse=True, return_counts=True)
    sizes = stats.zscore(np.sqrt(np.abs(residuals[seen])))
    explained = (np.bincount(group, sizes) ** 2 / counts).sum() / len(sizes)
    between, within = len(counts) - 1, len(sizes) - len(counts)
    return float(stats.beta.sf(explained, between / 2, within / 2))


def uniformity(pit: np.ndarray) -> float:
    return float(stats.kstest(pit[np.isfinite(pit)], "uniform", method="asymp").pvalue)


def kupiec(breaches: np.ndarray, level: float) -> float:
    """Against a breach rate other than `level`."""
    ratio = _log_likelihood(breaches) - _log_likelihood(breaches, level)
    return float(stats.chi2.sf(2 * ratio, 1))


def christoffersen(breaches: np.ndarray) -> float:
    """Against breaches that follow one another."""
    before, after = breaches[:-1], breaches[1:]
    apart = _log_likelihood(after[before]) + _log_likelihood(after[~before])
    return float(stats.chi2.sf(2 * (apart - _log_likelihood(after)), 1))


def du_escanciano(pit: np.ndarray, level: float) -> float:
    """Against a wrong expected shortfall: how deep in the tail the breaches fall, on average."""
    pit = pit[np.isfinite(pit)]
    depth = np.maximum(level - pit, 0) / level
    z = (depth.mean() - level / 2) / np.sqrt(level * (1 / 3 - level / 4) / len(pit))
    return float(2 * stats.norm.sf(abs(z)))


def basel_zone(breaches: np.ndarray, level: float) -> str:
    """The traffic light of the last 250 dates. At 1%, yellow starts at 5 breaches and red at 10."""
    recent = breaches[-BASEL_DATES:]
    confidence = stats.binom.cdf(recent.sum(), len(recent), level)
    if confidence < 0.95 or not recent.any():
        return "green"
    return "yellow" if confidence < 0.9999 else "red"


def worst_basel_zone(breaches: np.ndarray, level: float) -> str:
    """The traffic light of the 250 dates in a row that have the most breaches."""
    window = np.ones(min(BASEL_DATES, len(breaches)))
    first = np.convolve(breaches, window, "valid").argmax()
    return basel_zone(breaches[first : first + BASEL_DATES], level)


def _centred(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values - np.nanmean(values))


def _listed(lags: Lags) -> np.ndarray:
    return np.array(lags) if isinstance(lags, Sequence) else np.arange(1, lags + 1)


def _lagged_products(values: np.ndarray, lags: Lags) -> np.ndarray:
    return np.array([values[k:] @ values[:-k] for k in _listed(lags)])


def _log_likelihood(breaches: np.ndarray, rate: float | None = None) -> float:
    hits = breaches.sum()
    rate = hits / max(len(breaches), 1) if rate is None else rate
    return special.xlogy(hits, rate) + special.xlog1py(len(breaches) - hits, -rate)
