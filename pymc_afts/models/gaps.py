"""Lags that were not observed: a Kalman filter on the mean's earlier values and shocks.

An unseen value enters the state as its expectation, with a variance. That widens the next dates'
laws, and those dates in turn correct it. For an ARMA with normal errors this is exact.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt

from pymc_afts.components.parameters import Tensor, Tensors

MISSING = "missing"
"""In a row: 1 if its y was not observed. Data with no gap have no such entry."""
COVARIANCE = "lag_covariance"
"""In a state: that of its `uncertain` entries."""


def uncertain(state: dict[str, Any], ndim: int = 1) -> dict[str, Any]:
    """The lags, and the shocks unless each regime has its own."""
    return {k: state[k] for k in ("lags", "shocks") if k in state and state[k].ndim == ndim}


def predict(mean: Callable[[Tensors], Tensor], state: Tensors) -> tuple:
    """The mean, the variance that unseen lags add, and the observation's covariance with them."""
    own = {name: values.copy() for name, values in uncertain(state).items()}
    loc, covariance = mean(state | own), state[COVARIANCE]
    slopes = pt.concatenate(pt.grad(loc, list(own.values()), disconnected_inputs="ignore"))
    slopes = slopes[: covariance.type.shape[0]]
    pull = (covariance * slopes).sum(axis=1)
    return loc, (slopes * pull).sum(), pull


def update(
    state: Tensors, y: Tensor, error: Any, variance: Any, doubt: Any, pull: Any, seen: Any
) -> Tensors:
    """The next lags and their covariance, given the one-step `error` of y and its `variance`."""
    earlier, own = uncertain(state), variance - doubt
    # The joint law of the earlier entries, this date's y and this date's shock.
    with_y = pt.concatenate([pull, [variance, own]])
    with_shock = pt.concatenate([pt.zeros_like(pull), [own, own]])
    top = pt.concatenate([state[COVARIANCE], pull[:, None], pt.zeros_like(pull)[:, None]], axis=1)
    covariance = pt.concatenate([top, with_y[None], with_shock[None]])
    gain = with_y * (seen / variance)
    # A y that was seen has no variance left, nor the rounding error that a threshold would see.
    unknown = pt.ones_like(with_y)[-2].set(1 - seen)
    covariance = (covariance - gain[:, None] * with_y) * unknown * unknown[:, None]
    values = pt.concatenate([*earlier.values(), [y, 0.0]]) + (gain * error)[-2].set(0.0)

    kept, first, count = {}, 0, pull.type.shape[0]
    for name, lags in earlier.items():
        length = lags.type.shape[0]
        kept[name] = np.r_[count + (name == "shocks"), first : first + length - 1]
        first += length
    order = np.concatenate(list(kept.values()))
    return {name: values[i] for name, i in kept.items()} | {COVARIANCE: covariance[order][:, order]}
