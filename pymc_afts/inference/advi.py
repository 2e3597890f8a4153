"""Full-rank ADVI, started from the curvature at the mode."""

from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from pymc_afts.inference.importance import is_reliable, k_limit, smoothed
from pymc_afts.inference.laplace import Mode
from pymc_afts.inference.target import Target

_TOLERANCE = 0.03  # Posterior standard deviations.
_MAX_STEPS = 60
_WEIGHED = 1000  # The fewest draws that are weighed against the exact density.


def runs(
    modes: list[Mode], draws: int, cores: int, rng: np.random.Generator, bar: tqdm
) -> Iterator[tuple[np.ndarray, dict, dict]]:
    """Unconstrained points (1, draws, size), no statistics by draw, and the verdict on the fit."""
    bar.reset(_MAX_STEPS)
    target, converged = _fit_gaussian(modes[0].target, rng, cores, bar)
    points, k = _draw(target, draws, rng, cores)
    elsewhere = 1 - 1 / sum(np.exp(mode.log_mass - modes[0].log_mass) for mode in modes)
    verdict = {"pareto_k": k, "pareto_k_limit": k_limit(max(draws, _WEIGHED))}
    yield points[None], {}, verdict | {"converged": int(converged), "mass_elsewhere": elsewhere}


def _fit_gaussian(
    target: Target, rng: np.random.Generator, cores: int, bar: tqdm
) -> tuple[Target, bool]:
    """Move the coordinates until N(0, I) maximises the evidence lower bound. Did they settle?

    At the maximum, E[gradient] = 0 and E[-gradient z'] = I. Natural-gradient steps on one fixed
    sample solve those equations, with no noise to wait out and no learning rate to tune.
    """
    z = _balanced_sample(target.size, rng)
    rate, last = 1.0, np.zeros(target.size * (target.size + 1))
    for _ in range(_MAX_STEPS):
        bar.update()
        logp, gradient = target(z, cores)
        if not np.isfinite(logp).all():
            target = target.moved(np.zeros(target.size), 0.7 * np.eye(target.size))
            continue
        slope, curvature = gradient.mean(axis=0), -(gradient.T @ z + z.T @ gradient) / (2 * len(z))
        residual = np.r_[slope, np.ravel(curvature - np.eye(target.size)) / 2]
        if abs(residual).max() < _TOLERANCE:
            return target, True
        rate = rate * 0.6 if residual @ last < 0 else min(1.0, rate * 1.2)
        last = residual
        values, vectors = np.linalg.eigh(curvature)
        precision = np.maximum(1 + rate * (values - 1), 0.5)
        shift = rate * (vectors / precision) @ vectors.T @ slope
        target = target.moved(shift.clip(-1, 1), (vectors / np.sqrt(precision)) @ vectors.T)
    return target, False


def _draw(
    target: Target, draws: int, rng: np.random.Generator, cores: int
) -> tuple[np.ndarray, float]:
    """Draws from the approximation, and the Pareto k of its importance ratios.

    The ratios are taken with the Gaussian widened to a t, since bounded parameters have
    exponential tails. Where k shows them reliable, resampling restores the skew that it lacks.
    """
    count, nu = max(draws, _WEIGHED), target.size + 4
    normal = rng.normal(size=(count, target.size))
    z = normal * np.sqrt(nu / rng.chisquare(nu, size=(count, 1)))
    log_proposal = -(nu + target.size) / 2 * np.log1p((z**2).sum(axis=1) / nu)
    z *= 1 + 0.8 / np.sqrt(target.size)
    log_ratio = np.maximum(target(z, cores)[0] - log_proposal, -1e300)
    log_weights, k = smoothed(log_ratio)
    if not is_reliable(k, count):
        return target.points(normal[:draws]), k
    edges = np.cumsum(np.exp(log_weights))
    evenly = (rng.random() + rng.permutation(draws)) / draws
    return target.points(z[np.searchsorted(edges / edges[-1], evenly)]), k


def _balanced_sample(size: int, rng: np.random.Generator) -> np.ndarray:
    """Normal draws whose first three moments are exact."""
    half = rng.normal(size=(max(32, 2 * size), size))
    half = np.linalg.solve(np.linalg.cholesky(half.T @ half / len(half)), half.T).T
    return np.vstack([half, -half])
