"""The `gp_beta` factory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from pymc_afts.components.errors import ERRORS
from pymc_afts.gp import tables
from pymc_afts.gp.kernels import KERNELS
from pymc_afts.gp.regression import Paths
from pymc_afts.gp.specification import GPBeta
from pymc_afts.inputs.validation import MAX_ORDER, as_frame, one_of, whole_number

MAX_ASSETS = 40
MAX_FACTORS = 10
MAX_STATES = 400
MAX_BYTES = 2**30
"""Of the filter's states over all dates, which each chain keeps for the gradient."""


def gp_beta(
    y: Any,
    x: Any,
    *,
    kernel: str = "matern32",
    lag: int = 0,
    covariance: Any = "lkj",
    white_noise: bool = False,
    dist: str = "normal",
    collapse: bool = False,
    priors: Mapping[str, Any] | None = None,
    name: str = "",
    check_data: bool = True,
) -> pm.Model:
    """A regression whose betas move as a Gaussian process.

    ::

        y[t] = intercept + X[t - lag] beta[t] + e[t],   Cov(e[t]) = Sigma_y
        beta[t] = level + f(t),   Cov(f_d(t), f_d(s)) = amplitude[d]^2 k((t - s) / length_scale[d])

    The paths of different factors are correlated through `path_correlation`. Time is counted in
    rows. `afts.fit` integrates beta out, at a cost that is linear in the dates.

    Parameters
    ----------
    y : Series, DataFrame or array
        One asset, or a column for each.
    x : Series, DataFrame, array or dict
        Common factors, a column for each, give every asset its own betas. Factor values for each
        asset give betas that the assets share: pass a dict from factor to a table like `y`, a
        table with (asset, factor) columns, or an array of dates x assets x factors.
    kernel : {"matern32", "matern12", "matern52", "expquad"}
    lag : int
        How many rows the factors lead `y` by. The first `lag` values of `y` are not scored.
    covariance : {"lkj", "diagonal"}, array or pandas object
        Sigma_y: scales `sigma` with or without a `correlation`, or else its known values. Those
        are one matrix, or by date either variances or matrices.
    white_noise : bool
        Add to beta a part that is independent between dates, with sd `white_noise`.
    dist : {"normal", "t"}
        The errors' law. The t has `nu` degrees of freedom, and its covariance is Sigma_y.
    collapse : bool
        Return the model with beta integrated out, in place of the one built on `pm.gp.Latent`.
    priors : dict, optional
        By parameter: a `Prior`, a number to fix it, or a variable of an enclosing model.
    name : str
        A prefix for the variables, to nest several regressions in one model.
    check_data : bool
        Refuse data that look like stale values or filled weekends.

    Returns
    -------
    pm.Model

    Examples
    --------
    >>> asset, market = afts.datasets.industries()["Utils"], afts.datasets.factors()["MktRF"]
    >>> hedge = afts.fit(afts.gp_beta(asset, market))
    >>> paths = hedge.betas("smoothed")
    """
    if isinstance(covariance, str):
        form, covariance = one_of(covariance, "covariance", ("lkj", "diagonal")), None
    elif tables.is_one_matrix(covariance, assets := as_frame(y, "y").columns):
        form, priors, covariance = "lkj", _fixing(covariance, assets, priors or {}), None
    else:
        form = "supplied"
    data, lag = tables.joined(y, x, covariance), whole_number(lag, "lag", 0, MAX_ORDER)
    tables.require_usable(data, lag, check_data)
    count = whole_number(len(tables.asset_names(data)), "The number of assets", 1, MAX_ASSETS)
    spec = GPBeta(
        kernel=one_of(kernel, "kernel", KERNELS),
        assets=count,
        factors=whole_number(
            len(tables.factor_names(data)), "The number of factors", 1, MAX_FACTORS
        ),
        shared=data["x"].columns.nlevels == 2,
        covariance="diagonal" if (form, count) == ("lkj", 1) else form,
        lag=lag,
        white_noise=bool(white_noise),
        errors=ERRORS[one_of(dist, "dist", ("normal", "t"))],
        collapse=bool(collapse),
    ).with_priors(priors)
    _require_room(spec, len(data["y"]))
    return spec.build(data, name)


def _fixing(covariance: Any, assets: pd.Index, priors: Mapping[str, Any]) -> dict[str, Any]:
    """The priors, with `sigma` and `correlation` fixed at those of one matrix."""
    if clash := priors.keys() & {"sigma", "correlation"}:
        raise ValueError(f"covariance= fixes {min(clash)}, so it cannot have a prior too.")
    if isinstance(covariance, pd.DataFrame):
        covariance = covariance.reindex(index=assets, columns=assets)
    matrix = np.atleast_2d(np.asarray(covariance, dtype=float))
    if not np.isfinite(matrix).all() or not tables.is_covariance(matrix):
        raise ValueError("covariance must be a positive definite matrix over the assets of y.")
    sigma = np.sqrt(matrix.diagonal())
    fixed = {"correlation": matrix / sigma / sigma[:, None]} if len(sigma) > 1 else {}
    return {**priors, "sigma": sigma, **fixed}


def _require_room(spec: GPBeta, dates: int) -> None:
    ones, correlation = (
        np.ones(spec.factors),
        np.eye(spec.factors) if spec.correlated_paths else None,
    )
    white_noise = ones if spec.white_noise else None
    paths = Paths(KERNELS[spec.kernel], spec.factors, ones, ones, correlation, white_noise)
    jointly = spec.covariance == "supplied" and not spec.shared
    states = paths.system.states * (spec.assets if jointly else 1)
    if states > MAX_STATES or 8 * dates * states**2 > MAX_BYTES:
        raise ValueError(
            f"This model needs {states} states on each of {dates:,} dates, and the limits are "
            f"{MAX_STATES} states and {MAX_BYTES / 2**30:g} GB. Use a Matern kernel, fewer "
            'factors, or independent paths: priors={"path_correlation": 0}.'
        )
