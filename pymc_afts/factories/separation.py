"""Judge, before any fit, whether a series' regimes differ more in level or in variance."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import logsumexp

_BLOCK = 4


def separating_quantity(y: np.ndarray, ar: int, x: np.ndarray | None = None) -> str:
    """ "level" or "variance": whichever, switching alone, explains more of the series.

    Regimes persist, so a short block of dates mostly lies in one. That turns each hypothesis
    into a plain mixture of regressions, which EM fits in milliseconds with no filter.
    """
    windows = sliding_window_view((y - y.mean()) / y.std(), ar + 1)
    target, design = windows[:, -1], windows[:, :-1]
    if x is not None:
        design = np.hstack([design, ((x - x.mean(axis=0)) / x.std(axis=0))[ar:]])
    gains = {q: _mixture_fit(target, design, q) for q in ("level", "variance")}
    return max(gains, key=gains.__getitem__)


def _mixture_fit(target: np.ndarray, design: np.ndarray, quantity: str) -> float:
    """The log-likelihood of two regimes that differ only in `quantity`."""
    starts = np.arange(0, len(target), _BLOCK)
    block = np.arange(len(target)) // _BLOCK
    levels = np.eye(2) if quantity == "level" else np.ones((2, 1))
    designs = np.stack([np.hstack([design, np.tile(row, (len(target), 1))]) for row in levels])
    feature = np.add.reduceat(target if quantity == "level" else abs(target), starts)
    high = feature > np.median(feature)
    weight, variance = 0.05 + 0.9 * np.stack([~high, high]), np.ones((2, 1))
    for _ in range(30):
        by_date = weight[:, block]
        weighted = np.swapaxes(designs * (by_date / variance)[..., None], 1, 2)
        coef = np.linalg.lstsq((weighted @ designs).sum(0), weighted.sum(0) @ target)[0]
        squares = (target - designs @ coef) ** 2
        axis = None if quantity == "level" else 1
        sums = [a.sum(axis, keepdims=True) for a in (by_date * squares, by_date)]
        variance = (sums[0] + 0.01 * squares.mean()) / (sums[1] + 0.01)
        logp = np.add.reduceat(-(np.log(variance) + squares / variance) / 2, starts, axis=1)
        logp += np.log(weight.mean(axis=1, keepdims=True) + 1e-9)
        weight = np.exp(logp - (marginal := logsumexp(logp, axis=0)))
    return float(marginal.sum())
