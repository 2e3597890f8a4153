"""Pareto-smoothed importance weights."""

import numpy as np
from arviz_stats.base import array_stats

RELIABLE_K = 0.7


def smoothed(log_ratios: np.ndarray) -> tuple[np.ndarray, float]:
    """Normalised log weights and their Pareto k. Ratios within a factor of e have no tail."""
    if np.ptp(log_ratios) < 1:
        return log_ratios - log_mean(log_ratios, 0.0), 0.0
    log_weights, k = array_stats.psislw(-log_ratios)
    return log_weights, float(k)


def log_mean(logp: np.ndarray, log_weights: np.ndarray | float) -> float:
    """SciPy's logsumexp, without the overhead that would dominate a call for each date."""
    values = logp + log_weights
    best = values.max()
    return best + np.log(np.exp(values - best).sum())
