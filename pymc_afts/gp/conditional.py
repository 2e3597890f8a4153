"""What the data say about the paths at one draw of the parameters. All on NumPy arrays."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.signal import fftconvolve

from pymc_afts.gp.errors import Whitening, likely_multiplier, sufficient
from pymc_afts.gp.filter import Array
from pymc_afts.gp.regression import Regression, Split

# Each sweep of `reweighted` uses the weights of the one before, for earlier dates only.
SWEEPS = 3


class Predicted(NamedTuple):
    """The mean and variance of beta, and of y (T, A), from the dates before each."""

    beta: Array
    beta_variance: Array
    mean: Array
    sd: Array


def predicted(regression: Regression, x: Array, y: Array) -> Predicted:
    """Return the one-step moments. Those of y leave out the date's own ``inflation``."""
    split = regression.split(x, y)
    means, covariances = split.solver.predicted(*split.inputs)
    beta = regression.level + _by_asset(regression, split, means)
    own = np.maximum(np.diagonal(covariances, axis1=2, axis2=3), 0.0)
    signal = np.einsum("tkp,stpq,tkq->stk", split.loadings, covariances, split.loadings)
    beta_variance, signal = (_by_asset(regression, split, part, 2) for part in (own, signal))
    sd = np.sqrt(signal.reshape(y.shape) + regression.error_variance)
    return Predicted(beta, beta_variance, regression.mean(x, beta), sd)


def reweighted(regression: Regression, x: Array, y: Array, nu: float) -> Regression:
    """Set each date's error variance from its own surprise, as t errors do, using no later date."""
    for _ in range(SWEEPS):
        surprise = surprises_before_weighting(regression, x, y)
        inflation = likely_multiplier(nu, surprise["size"] ** 2, surprise["count"])
        regression = replace(regression, inflation=inflation)
    return regression


def surprises_before_weighting(regression: Regression, x: Array, y: Array) -> dict[str, Array]:
    """Return `Regression.surprises`, with each date's own ``inflation`` left out."""
    split, (dates, assets), gaps = regression.split(x, y), y.shape, regression.gaps
    means, covariances = split.solver.predicted(*split.inputs)
    error = y - regression.mean(x, regression.level + _by_asset(regression, split, means))
    signal = np.einsum("tip,stpq,tjq->tijs", split.loadings, covariances, split.loadings)
    axes = np.eye(len(means)) if split.rotation is None else split.rotation.T
    # Either the series or the observations of a date number one, so the axes merge into assets.
    signal = np.tensordot(signal, axes[:, :, None] * axes[:, None], 1).reshape(dates, assets, -1)
    root = np.linalg.cholesky(signal + regression.root @ regression.root.mT)
    whiten = Whitening.of(root, assets, assets == 1, gaps)
    return sufficient(whiten(gaps.fill(error)), whiten.log_jacobian, assets, gaps)


def smoothed(
    regression: Regression, x: Array, y: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return beta's mean given all the data, and an exact draw of it.

    The draw is the mean plus the error that the smoother makes on a data set from the prior.
    """
    split = regression.split(x, y)
    paths = split.solver.draw(rng.standard_normal((*split.y.shape[:2], split.design.shape[-1])))
    errors = np.sqrt(np.nan_to_num(split.noise, posinf=0)) * rng.standard_normal(split.y.shape)
    made_up = split._replace(y=np.einsum("tkp,stp->stk", split.design, paths) + errors)
    mean = regression.level + _smooth(regression, split)
    error = _by_asset(regression, split, paths) - _smooth(regression, made_up)
    return mean, mean + error


def future_betas(
    regression: Regression, x: Array, y: Array, shape: tuple[int, int], rng: np.random.Generator
) -> Array:
    """Draw beta after the last date; ``shape`` is the number of draws, then of dates."""
    split, (count, dates) = regression.split(x, y), shape
    series, paths = len(split.y), split.design.shape[-1]
    shocks = rng.standard_normal((count, series, dates, paths)).swapaxes(0, 1)
    drawn = split.solver.draw_onward(*split.inputs, shocks).reshape(series, -1, paths)
    return regression.level + _by_asset(regression, split, drawn).reshape(
        *shape, *regression.level.shape
    )


def _smooth(regression: Regression, split: Split) -> Array:
    """Return E(f | y) = K X' Cov(y)^-1 y, where Cov(y)^-1 y is minus the gradient in y."""
    _, d_y = split.solver.score(*split.inputs)
    pull = _by_asset(regression, split, -np.einsum("stk,tkp->stp", d_y, split.design))
    kernel = regression.paths.covariance(np.arange(1.0 - len(pull), len(pull)))
    return fftconvolve(kernel[:, None], pull[:, :, None], "valid", axes=0).sum(axis=-1)


def _by_asset(regression: Regression, split: Split, paths: Array, power: int = 1) -> Array:
    """Turn the split's paths (S, T, P), or with ``power`` 2 their variances, into beta's layout."""
    if split.rotation is not None:
        paths = np.tensordot(split.rotation**power, paths, 1)
    return paths.swapaxes(0, 1).reshape(paths.shape[1], regression.beta_rows, -1)
