"""Classical tests of residuals and of risk forecasts. Each returns a p-value."""

import numpy as np
from scipy import special, stats


def autocorrelations(values: np.ndarray, lags: int) -> np.ndarray:
    centred = values - values.mean()
    return np.array([centred[k:] @ centred[:-k] for k in range(1, lags + 1)]) / (centred @ centred)


def ljung_box(residuals: np.ndarray, lags: int, fitted: int = 0) -> float:
    """Against autocorrelation, in the residuals of `fitted` ARMA coefficients."""
    acf, n, k = autocorrelations(residuals, lags), len(residuals), np.arange(1, lags + 1)
    return float(stats.chi2.sf(n * (n + 2) * (acf**2 / (n - k)).sum(), max(lags - fitted, 1)))


def arch_lm(residuals: np.ndarray, lags: int) -> float:
    """Engle's test, against volatility clustering."""
    windows = np.lib.stride_tricks.sliding_window_view(residuals**2, lags + 1)
    centred = windows - windows.mean(axis=0)
    now, past = centred[:, -1], centred[:, :-1]
    explained = past @ np.linalg.lstsq(past, now)[0]
    return float(stats.chi2.sf(len(now) * explained.var() / now.var(), lags))


def uniformity(pit: np.ndarray) -> float:
    return float(stats.kstest(pit, "uniform", method="asymp").pvalue)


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
    depth = np.maximum(level - pit, 0) / level
    z = (depth.mean() - level / 2) / np.sqrt(level * (1 / 3 - level / 4) / len(pit))
    return float(2 * stats.norm.sf(abs(z)))


def basel_zone(breaches: np.ndarray, level: float) -> str:
    """The traffic light of the last 250 dates. At 1%, yellow starts at 5 breaches and red at 10."""
    recent = breaches[-250:]
    confidence = stats.binom.cdf(recent.sum(), len(recent), level)
    return (
        "green"
        if confidence < 0.95 or not recent.any()
        else "yellow"
        if confidence < 0.9999
        else "red"
    )


def _log_likelihood(breaches: np.ndarray, rate: float | None = None) -> float:
    hits = breaches.sum()
    rate = hits / max(len(breaches), 1) if rate is None else rate
    return special.xlogy(hits, rate) + special.xlog1py(len(breaches) - hits, -rate)
