"""What the data say about the paths at one draw of the parameters. All on NumPy arrays."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.signal import fftconvolve

from pymc_afts.gp import solver
from pymc_afts.gp.filter import Array
from pymc_afts.gp.kernels import StateSpace
from pymc_afts.gp.regression import Regression, Split

# Each sweep of `reweighted` uses the weights of the one before, for earlier dates only.
SWEEPS = 3


class Predicted(NamedTuple):
    """Beta's mean and variance, and y's mean (T, A) and covariance, from the dates before each."""

    beta: Array
    beta_variance: Array
    mean: Array
    covariance: Array

    @property
    def sd(self) -> Array:
        return np.sqrt(np.diagonal(self.covariance, axis1=1, axis2=2))


def log_densities(regression: Regression, x: Array, y: Array, nu: float | None = None) -> Array:
    """Return the log density of each date given those before it.

    With t errors that law has no closed form, and is taken to be a t with the filter's moments.
    """
    if nu is None:
        split = regression.split(x, y)
        terms = [solver.normal_log_density(run.error, run.variance) for run in _filtered(split)]
        return np.sum(terms, axis=(0, 2)) + split.log_jacobian
    law, assets = predicted(regression, x, y), y.shape[1]
    constant = special.gammaln(assets / 2) - special.betaln(assets / 2, nu / 2)
    volume = np.linalg.slogdet(np.pi * (nu - 2) * law.covariance)[1]
    return constant - volume / 2 - (nu + assets) / 2 * np.log1p(_distance(law, y) / (nu - 2))


def reweighted(regression: Regression, x: Array, y: Array, nu: float) -> Regression:
    """Set each date's error variance from its own surprise, as t errors do, using no later date."""
    regression = replace(regression, inflation=None)
    for _ in range(SWEEPS):
        distance = _distance(predicted(regression, x, y), y)
        regression = replace(regression, inflation=(nu - 2 + distance) / (nu + y.shape[1]))
    return regression


def predicted(regression: Regression, x: Array, y: Array) -> Predicted:
    """Return the one-step moments. The covariance leaves out the date's own ``inflation``."""
    split, (dates, assets) = regression.split(x, y), y.shape
    moments = [solver.predicted_paths(split.system, run.tape) for run in _filtered(split)]
    means, covariances = (np.stack(part) for part in zip(*moments, strict=True))
    beta = regression.level + _by_asset(regression, split.rotation, means)
    variances = np.maximum(np.diagonal(covariances, axis1=2, axis2=3), 0.0)
    signal = np.einsum("tip,stpq,tjq->tijs", split.loadings, covariances, split.loadings)
    # Either the series or the observations of a date number one, so the axes merge into assets.
    turned = np.tensordot(signal, split.rotation.T[:, :, None] * split.rotation.T[:, None], 1)
    covariance = turned.reshape(dates, assets, assets) + regression.error_covariance
    beta_variance = _by_asset(regression, split.rotation**2, variances)
    return Predicted(beta, beta_variance, regression.mean(x, beta), covariance)


def smoothed(
    regression: Regression, x: Array, y: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return beta's mean given all the data, and an exact draw of it.

    The draw is the mean plus the error that the smoother makes on a data set from the prior.
    """
    split = regression.split(x, y)
    paths = np.stack([draw_paths(split.system, len(y), rng) for _ in split.y])
    errors = np.sqrt(split.noise) * rng.standard_normal(split.y.shape)
    made_up = split._replace(y=np.einsum("tkp,stp->stk", split.design, paths) + errors)
    mean = regression.level + _smooth(regression, split)
    error = _by_asset(regression, split.rotation, paths) - _smooth(regression, made_up)
    return mean, mean + error


def future_betas(
    regression: Regression, x: Array, y: Array, shape: tuple[int, int], rng: np.random.Generator
) -> Array:
    """Draw beta after the last date; ``shape`` is the number of draws, then of dates."""
    split, (count, dates) = regression.split(x, y), shape
    ends = [run.tape[-1] for run in _filtered(split)]
    draws = ([draw_paths(split.system, dates, rng, end) for end in ends] for _ in range(count))
    return regression.level + np.stack(
        [_by_asset(regression, split.rotation, np.stack(paths)) for paths in draws]
    )


def prior_betas(regression: Regression, dates: int, rng: np.random.Generator) -> Array:
    """Draw beta with no data."""
    system = regression.paths.system
    paths = [draw_paths(system, dates, rng) for _ in range(regression.beta_rows)]
    return regression.level + np.stack(paths, axis=1)


def draw_paths(
    system: StateSpace, dates: int, rng: np.random.Generator, start: Array | None = None
) -> Array:
    """Draw paths (T, P) from the prior, or onwards from the last entry of a tape."""
    shocks = rng.standard_normal((dates, len(system.readout)))
    start = system.prior if start is None else start
    return solver.paths_from_shocks(*solver.arguments(*system, start, shocks))


def _filtered(split: Split) -> list[solver.Filtered]:
    series = zip(split.noise, split.y, strict=True)
    return [solver.filtered(split.system, split.design, noise, y) for noise, y in series]


def _smooth(regression: Regression, split: Split) -> Array:
    """Return E(f | y) = K X' Cov(y)^-1 y, where Cov(y)^-1 y is minus the gradient in y."""
    d_y = solver.score(*solver.arguments(*split.system, *split[2:5]))[-1]
    pull = _by_asset(regression, split.rotation, -np.einsum("stk,tkp->stp", d_y, split.design))
    kernel = regression.paths.covariance(np.arange(1.0 - len(pull), len(pull)))
    return fftconvolve(kernel[:, None], pull[:, :, None], "valid", axes=0).sum(axis=-1)


def _by_asset(regression: Regression, rotation: Array, paths: Array) -> Array:
    """Turn the split's paths (S, T, P) into beta's layout."""
    turned = np.tensordot(rotation, paths, 1).swapaxes(0, 1)
    return turned.reshape(len(turned), regression.beta_rows, -1)


def _distance(law: Predicted, y: Array) -> Array:
    """Return each date's squared Mahalanobis distance from its prediction."""
    error = y - law.mean
    return (error * np.linalg.solve(law.covariance, error[..., None])[..., 0]).sum(axis=1)
