"""The default priors, which are free of units, and the user's in their place."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_afts.components.parameters import RAW, Parameters, as_array, logistic
from pymc_afts.gp.constancy import least_squares
from pymc_afts.gp.errors import multiplier_law
from pymc_afts.gp.moving import PREFIX, Equation
from pymc_afts.gp.tables import is_covariance
from pymc_afts.gp.transforms import Rescaled, Standardised
from pymc_afts.priors import Prior, as_tensor

INFLATION = "inflation" + RAW
KERNEL = "kernel" + RAW
"""A `pm.gp.cov` kernel's values by lag, which stand in place of the length scale."""
LKJ_ETA = 2.0
SHORTEST = 0.5
"""Below this length scale a path is white noise, which mimics fat tails and makes a second mode."""


def data_scales(x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    """What the default priors take from ``x`` (T, A or 1, D) and ``y`` (T, A), which may be NaN."""
    size, spread = np.sqrt((x**2).mean(axis=(0, 1))), np.sqrt(x.var(axis=0).mean(axis=0))
    spread = np.where(spread > 1e-8 * size, spread, size)
    sd = np.nanstd(y, axis=0)
    pooled = np.sqrt((sd**2).mean(keepdims=True))
    level_scale = (pooled if x.shape[1] > 1 else sd)[:, None] / spread
    return _static_estimate(x, y, level_scale) | {
        "y_scale": sd,
        "y_mean": np.nanmean(y, axis=0),
        "x_mean": np.nanmean(_where_observed(x, y), axis=0),
        "level_scale": level_scale,
        "amplitude_scale": pooled / size,
        "date_count": np.array(float(len(y))),
    }


def _static_estimate(x: np.ndarray, y: np.ndarray, scale: np.ndarray) -> dict[str, np.ndarray]:
    """About what the level's posterior and the errors' sd would be if beta were constant."""
    beta = least_squares(x, y, np.array([0]), np.array([len(y)]))[0]
    noise = np.nanvar(y - (x * beta).sum(axis=-1), axis=0) + 1e-12 * np.nanvar(y, axis=0)
    seen = _where_observed(x, y)
    centred = np.nan_to_num(seen - np.nanmean(seen, axis=0))
    information = np.einsum("tad,tae->ade", centred, centred) / noise[:, None, None]
    information = information.sum(axis=0, keepdims=True) if x.shape[1] > 1 else information
    covariance = np.linalg.inv(information + np.eye(x.shape[2]) / (3 * scale[:, None] ** 2))
    typical = np.exp(np.log(noise).mean() / 2)
    return {
        "static_mean": (covariance @ information @ beta[..., None])[..., 0],
        "static_variance": np.einsum("add->ad", covariance).copy(),
        "static_sd": np.array(typical),
        "static_relative_sd": np.sqrt(noise) / typical,
    }


def _where_observed(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(y)[..., None], np.nan, x)


def declare_mean(p: Parameters) -> None:
    """The level of beta, and an intercept that is centred on what the level leaves of y's mean."""

    def intercept() -> TensorVariable:
        explained = (p["x_mean"] * p["level"].reshape(p["level_scale"].type.shape)).sum(axis=-1)
        centre = _shaped(p, "intercept", p.centre - explained)
        return centre + _shaped(p, "intercept", p.scale) * _raw(p, "intercept", 0, 0.5)

    p.add("level", lambda: _level(p))
    p.add("intercept", intercept)


def _level(p: Parameters) -> TensorVariable:
    """A logistic prior, sampled in units of the width that the paths leave to the level.

    A slow, large path can stand in for the level, which would otherwise make a funnel.
    """
    if KERNEL in p:
        height, memory = p[KERNEL][0], abs(2 * p[KERNEL].sum() / p[KERNEL][0] - 1)
    else:
        height, memory = 1.0, 2.5 * p["length_scale"]
    unresolved = height * memory / (memory + p["date_count"])
    variance = p["static_variance"] + p["amplitude"] ** 2 * unresolved
    centre, width = p["static_mean"] / p["level_scale"], pt.sqrt(variance) / p["level_scale"]
    raw = pm.CustomDist(
        "level" + RAW,
        *(_shaped(p, "level", value) for value in (centre, width)),
        dist=lambda centre, width, size: pm.Logistic.dist(pt.zeros_like(centre), size=size),
        logp=lambda value, *_: pm.logp(pm.Logistic.dist(), value),
        support_point=lambda rv, size, centre, width: centre,
        default_transform=Rescaled(),
        shape=p.shape("level"),
        class_name="Level",
    )
    return _shaped(p, "level", p["level_scale"]) * raw


def declare_paths(p: Parameters) -> None:
    """Sizes whose exponential priors have their mode at zero, which is a constant beta."""

    def size(name: str) -> TensorVariable:
        raw = pm.Exponential(name + RAW, 5.0, shape=p.shape(name))
        return _shaped(p, name, p["amplitude_scale"]) * raw

    def length_scale() -> TensorVariable:
        raw = pm.Normal("length_scale" + RAW, shape=p.shape("length_scale"))
        return SHORTEST + 2 * pt.sqrt(p["date_count"]) * pt.exp(raw)

    for name in [name for name in ("amplitude", "white_noise") if name in p.shapes]:
        # A fixed size may be exactly zero.
        p.add(name, lambda name=name: size(name), lower=-1e-300 if p.is_fixed(name) else 0.0)  # type: ignore[misc]
    if KERNEL in p.shapes:
        p.add(KERNEL)
    else:
        p.add("length_scale", length_scale, lower=0.0)


def declare_sigma(p: Parameters) -> None:
    def sigma() -> TensorVariable:
        return _shaped(p, "sigma", p.scale) * pt.exp(_raw(p, "sigma", np.log(0.6), 0.5))

    p.add("sigma", sigma, lower=0.0)


def declare_variance(p: Parameters, equation: Equation) -> None:
    """The equation's parameters, which the assets share, and the size of each one's errors."""

    def relative_sd() -> TensorVariable:
        # Their product is one, or else they could trade places with the equation's own scale.
        raw = pm.ZeroSumNormal("relative_sd" + RAW, 0.5, shape=p.shape("relative_sd"))
        return p["static_relative_sd"] * pt.exp(raw)

    if "relative_sd" in p.shapes:
        p.add("relative_sd", relative_sd, lower=0.0)
    part, errors = equation.part, equation.errors
    priors = {k.removeprefix(PREFIX): v for k, v in p.priors.items() if k.startswith(PREFIX)}
    own = Parameters(priors, part.shapes, p["static_sd"], pt.zeros(()))
    own.update({name: p[name] for name in errors.shapes})
    own.errors = errors
    with pm.Model(name=PREFIX.rstrip(":")):
        part.declare(own)
        if part.has_persistence:
            own.report("persistence", part.carryover(errors, own).sum(-1))
    p.update({PREFIX + name: own[name] for name in part.shapes})


def declare_correlation(p: Parameters, name: str) -> TensorVariable:
    """Add a correlation matrix, LKJ unless it is given. Returns its Cholesky factor."""
    prior, (size, _) = p.priors.get(name), p.shape(name)
    if isinstance(prior, TensorVariable):
        return pt.linalg.cholesky(p.record(name, prior))
    if p.is_fixed(name):
        matrix = as_correlation(prior, name, size)
        p.record(name, as_tensor(matrix))
        return as_tensor(np.linalg.cholesky(matrix))
    if prior is not None and not (isinstance(prior, Prior) and prior.distribution == "LKJCorr"):
        raise ValueError(f'The prior of {name} must be a matrix or Prior("LKJCorr", n=, eta=).')
    root = _lkj_root(name, size, LKJ_ETA if prior is None else prior.arguments["eta"])
    p.record(name, (root @ root.T) * (1 - np.eye(size)) + np.eye(size))
    return root


def as_correlation(value: Any, name: str, size: int) -> np.ndarray:
    """A checked correlation matrix. One number stands for every pair's."""
    matrix = as_array(value, name, (size, size))
    if not np.ndim(value):
        np.fill_diagonal(matrix, 1.0)
    if not is_covariance(matrix) or not np.allclose(matrix.diagonal(), 1):
        raise ValueError(f"{name} must be a positive definite correlation matrix, not {value!r}.")
    return matrix


def declare_inflation(nu: TensorVariable, dates: int, dim: str) -> TensorVariable:
    """Each date's variance multiplier, given which t errors are normal."""
    shape = {"shape": (dates,), "dims": dim, "default_transform": Standardised()}
    return pm.InverseGamma(INFLATION, *multiplier_law(nu), **shape)


def _lkj_root(name: str, size: int, eta: Any) -> TensorVariable:
    """An LKJ matrix's Cholesky factor, from the independent partial correlations of a C-vine."""
    rows, columns = np.tril_indices(size, -1)
    weight = eta + (size - 2 - columns) / 2
    entries = 2 * pm.Beta(name + RAW, weight, weight, shape=rows.shape) - 1
    partial = pt.zeros((size, size))[rows, columns].set(entries)
    unexplained = pt.log1p(-(partial**2)) @ np.triu(np.ones((size, size)), 1)
    return (partial + np.eye(size)) * pt.exp(0.5 * unexplained)


def _raw(p: Parameters, name: str, centre: float, spread: float) -> TensorVariable:
    return logistic(name, centre, spread, p.shape(name))


def _shaped(p: Parameters, name: str, value: TensorVariable) -> TensorVariable:
    """Parameters have no axis for a single asset or factor."""
    return value.reshape(p.shape(name))
