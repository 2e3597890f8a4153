"""Pareto-smoothed importance weights."""

import numpy as np
from arviz_stats.base import array_stats

RELIABLE_K = 0.7


def smoothed(log_ratios: np.ndarray) -> tuple[np.ndarray, float]:
    """Normalised log weights and their Pareto k, which is NaN if their tail cannot be fitted.

    Ratios within a factor of e have no tail.
    """
    if np.ptp(log_ratios) < 1:
        return log_ratios - log_mean(log_ratios, 0.0), 0.0
    try:
        log_weights, k = array_stats.psislw(-log_ratios)
    except ValueError:  # The tail has too few distinct values.
        return log_ratios - log_mean(log_ratios, 0.0), np.nan
    return log_weights, float(k)


def k_limit(draws: int) -> float:
    """The largest Pareto k at which this many draws give a reliable estimate, as in ArviZ."""
    return min(1 - 1 / np.log10(max(draws, 10)), RELIABLE_K)


def is_reliable(k: float, draws: int) -> bool:
    """A k of NaN is not."""
    return bool(k <= k_limit(draws))


def log_mean(logp: np.ndarray, log_weights: np.ndarray | float) -> float:
    """SciPy's logsumexp, without the overhead that would dominate a call for each date."""
    values = logp + log_weights
    best = values.max()
    return best + np.log(np.exp(values - best).sum())
