"""Data, parameters and a dense oracle for the tests of `gp_beta`."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import pymc_afts as afts

DATES = pd.bdate_range("2020", periods=400)
ONE = {"intercept": 0.1, "level": 1.0, "amplitude": 0.5, "length_scale": 30.0, "sigma": 0.5}
MANY = {
    "intercept": [0.1, 0.0, -0.1],
    "level": [[1.0, 0.0], [0.5, 0.5], [1.5, -0.5]],
    "amplitude": [0.5, 0.3],
    "length_scale": [8.0, 15.0],
    "path_correlation": 0.7,
    "sigma": [0.3, 0.4, 0.5],
    "correlation": [[1, 0.5, 0], [0.5, 1, -0.4], [0, -0.4, 1]],
}
GARCH = {"variance::omega": 0.02, "variance::alpha": [0.1], "variance::beta": [0.82]}
MOVING = {k: v for k, v in ONE.items() if k != "sigma"} | GARCH | {"white_noise": 0.2, "nu": 6.0}
MANY_MOVING = MOVING | {k: v for k, v in MANY.items() if k != "sigma"}
MANY_MOVING |= {"white_noise": [0.2, 0.1], "relative_sd": [0.8, 1.0, 1.25]}
MANY_MOVING["path_correlation"] = [[1, 0.7], [0.7, 1]]
QUIET = {"cores": 1, "random_seed": 1, "progressbar": False}
INTERPRETED = {"mode": "FAST_COMPILE"}


def noise(*columns, seed=0):
    values = np.random.default_rng(seed).normal(size=(len(DATES), len(columns)))
    return pd.DataFrame(values, DATES, list(columns))


X, ASSETS = noise("market", "value"), noise("a", "b", "c", seed=1)
MARKET, ASSET = X["market"], ASSETS["a"]
OWN = {"market": noise("a", "b", "c", seed=2), "value": noise("a", "b", "c", seed=3)}


classical = partial(afts.gp_beta, variance="constant")


def simulated(y, x, params, **options):
    model = (classical if "sigma" in params else afts.gp_beta)(y, x, **options)
    return afts.simulate(model, params, random_seed=1).set_axis(DATES)


def with_gaps(y, share=0.15):
    """Random holes, a date with nothing, and for several assets a late start and an early end."""
    holes = np.random.default_rng(7).random(y.shape) < share
    holes[[0, -1]], holes[5] = False, True
    if y.ndim == 2:
        holes[:8, 1] = holes[-4:, 2] = True
    return y.mask(holes)


def matern32(dates, params):
    u = 3**0.5 * abs(np.subtract.outer(range(dates), range(dates))) / params["length_scale"]
    return params["amplitude"] ** 2 * (1 + u) * np.exp(-u)


def dense_law(x, params, variances=None):
    x = np.asarray(x)
    errors = np.eye(len(x)) * (params["sigma"] ** 2 if variances is None else variances)
    covariance = np.outer(x, x) * matern32(len(x), params) + errors
    return stats.multivariate_normal(params["intercept"] + params["level"] * x, covariance)
