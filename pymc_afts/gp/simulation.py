"""Paths of beta, and of y along them. Arrays are (paths, dates, A); paths take draws in turn."""

from typing import Any, NamedTuple

import numpy as np

from pymc_afts.gp import conditional, tables
from pymc_afts.gp.filtering import GPFilter
from pymc_afts.gp.model import Rows
from pymc_afts.models.moments import Moments, expected_variance, of_paths
from pymc_afts.models.specification import Data, Draws
from pymc_afts.numerics.batches import Arrays, size, stack


class Start(NamedTuple):
    """Beta on each path, and each draw's state of the variance equation, if there is one."""

    beta: np.ndarray
    state: Arrays


def from_prior(spec: GPFilter, rows: Rows, draws: Draws, dates: int, rng: Any) -> Start:
    """Start one path with no data."""
    regression = spec.at(draws, 0, rows.known)
    shocks = rng.standard_normal((regression.beta_rows, dates, spec.factors))
    beta = regression.level + regression.paths.solver.draw(shocks).swapaxes(0, 1)
    return Start(beta[None], spec.first_state(rows, draws) if spec.variance else {})


def from_data(spec: GPFilter, rows: Rows, draws: Draws, shape: tuple[int, int], rng: Any) -> Start:
    """Start paths after the last row; ``shape`` is their number, then their length."""
    beta, states = np.empty((*shape, 1 if spec.shared else spec.assets, spec.factors)), []
    for draw, regression in enumerate(spec.filtering(rows, draws)):
        own = beta[draw :: size(draws)]
        own[:] = conditional.future_betas(regression, rows.x, rows.y, own.shape[:2], rng)
        states.append(regression.state if spec.variance else {})
    return Start(beta, stack(states, len(states)))


def observe(
    spec: GPFilter, start: Start, draws: Draws, x: np.ndarray, future: Data, rng: Any
) -> Arrays:
    """Draw y along each path. Its "mean" and "volatility" are given beta."""
    known = {"root": tables.roots(future["covariance"])} if "covariance" in future else {}
    white = spec.law.sample(draws, start.beta.shape[:2], rng)
    paths: Arrays = {}
    for draw in range(size(draws)):
        own = slice(draw, None, size(draws))
        part = _given_beta(spec, spec.at(draws, draw, known), x, start.beta[own], white[own])
        paths = paths or {name: np.empty((len(white), *a.shape[1:])) for name, a in part.items()}
        for name, values in part.items():
            paths[name][own] = values
    if spec.variance:
        drivers = {name: paths.pop(name) for name in ("residual", "white", "spread", "relative")}
        _, path = spec.equation.on_arrays(start.state, drivers | {"z": paths["shock"]}, draws)
        paths |= {"volatility": np.sqrt(path["variance"]), "h": path["h"]}
    return paths | {"y": paths["mean"] + paths["volatility"] * paths["shock"], "beta": start.beta}


def moments(spec: GPFilter, draws: Draws, paths: Arrays) -> Moments:
    """Return the paths' moments, with the variance equation's own expectation in place of h."""
    variance = paths["volatility"] ** 2
    if spec.variance:
        relative = draws.get("relative_sd", np.ones((1, 1))) ** 2
        h, z, variance = (np.atleast_3d(a) for a in (paths["h"], paths["shock"], variance))
        for asset in range(spec.assets):
            sd = np.sqrt(h[..., asset])
            own = {"volatility": sd, "y": sd * z[..., asset], "mean": 0 * sd}
            mean = expected_variance(spec.variance, spec.errors, spec.equation.own(draws), own)
            variance[..., asset] += np.resize(relative[:, asset], (len(sd), 1)) * (mean - sd**2)
    return of_paths(paths, variance.reshape(paths["y"].shape))


def _given_beta(spec: GPFilter, regression: Any, x: Any, beta: Any, white: np.ndarray) -> Arrays:
    """Return what one draw's paths need, short of a moving variance."""
    mean, sd = regression.mean(x, beta), np.linalg.norm(regression.root, axis=-1)
    part = {"mean": mean, "shock": regression.correlated(white) / sd}
    part["volatility"] = np.broadcast_to(sd, mean.shape)
    if spec.assets > 1:
        unit = regression.root / sd[..., None]
        part["correlation"] = (unit @ unit.mT).reshape(1, -1, spec.assets, spec.assets)
    if spec.variance:
        part |= regression.drivers(x, residual=regression.residual(x, mean))
    return part
