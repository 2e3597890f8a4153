"""The `gp_beta` factory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from pymc_afts.components.errors import ERRORS, Errors, Normal, StudentT
from pymc_afts.components.variances import VARIANCES, Constant, Variance
from pymc_afts.factories.building import part_of
from pymc_afts.gp import tables
from pymc_afts.gp.dense import tabulate
from pymc_afts.gp.errors import Joint
from pymc_afts.gp.kernels import KERNELS
from pymc_afts.gp.parameters import KERNEL
from pymc_afts.gp.specification import GPBeta
from pymc_afts.inputs.guesses import CheckData
from pymc_afts.inputs.validation import MAX_ORDER, one_of, whole_number

MAX_ASSETS = 40
MAX_FACTORS = 10


def gp_beta(
    y: Any,
    x: Any,
    *,
    kernel: Any = "matern32",
    lag: int = 0,
    variance: str | Variance | None = None,
    covariance: Any = "lkj",
    white_noise: bool | None = None,
    dist: str | Errors | None = None,
    collapse: bool | None = None,
    priors: Mapping[str, Any] | None = None,
    name: str = "",
    check_data: CheckData = True,
) -> pm.Model:
    """A regression whose betas move as a Gaussian process.

    ::

        y[t] = intercept + X[t - lag] beta[t] + e[t]
        beta[t] = level + f(t),   Cov(f_d(t), f_d(s)) = amplitude[d]^2 k((t - s) / length_scale[d])

    The paths of different factors are correlated through `path_correlation`. Time is counted in
    rows. `afts.fit` integrates beta out, at a cost that is linear in the dates. By default the
    errors are GARCH with t tails, so that a turbulent spell is not taken for a move in beta.

    Parameters
    ----------
    y : Series, DataFrame or array
        One asset, or a column for each. NaN is a date on which an asset was not observed.
    x : Series, DataFrame, array or dict
        Common factors, a column for each, give every asset its own betas. Factor values for each
        asset give betas that the assets share: pass a dict from factor to a table like `y`, a
        table with (asset, factor) columns, or an array of dates x assets x factors.
    kernel : {"matern32", "matern12", "matern52", "expquad"} or a stationary `pm.gp.cov` kernel
        The latter is a function of the lag in rows, with its own length scale. It costs time as
        the cube of the dates.
    lag : int
        How many rows the factors lead `y` by. The first `lag` values of `y` are not scored.
    variance : str or Variance, default "garch"
        The equation of the errors' variance, whose parameters are named as "variance::alpha".
        "constant" gives the classical model, and is implied by known values of `covariance`, a
        prior on `sigma`, or ``collapse=False``.
    covariance : {"lkj", "diagonal"}, array or pandas object
        Whether the assets' errors have a `correlation`, or else their known covariance: one
        matrix, or by date either variances or matrices.
    white_noise : bool, optional
        Let beta also have a part that is independent between dates, with sd `white_noise`. By
        default it has if the variance moves.
    dist : str or Errors, optional
        By default "t", or "normal" if the variance is constant. Several assets take only those.
    collapse : bool, optional
        Return the model with beta integrated out, in place of one built on `pm.gp.Latent`. By
        default it is if the variance moves.
    priors : dict, optional
        By parameter: a `Prior`, a number to fix it, or a variable of an enclosing model.
    name : str
        A prefix for the variables, to nest several regressions in one model.
    check_data : bool or dict
        Refuse or name data that look broken. A dict turns off single checks, by name.

    Returns
    -------
    pm.Model

    Examples
    --------
    >>> asset, market = afts.datasets.industries()["Utils"], afts.datasets.factors()["MktRF"]
    >>> hedge = afts.fit(afts.gp_beta(asset, market))
    >>> paths = hedge.betas("smoothed")
    """
    priors = dict(priors or {})
    part, errors = _noise(variance, dist, _need_of_constancy(covariance, collapse, priors))
    if isinstance(covariance, str):
        form, covariance = one_of(covariance, "covariance", ("lkj", "diagonal")), None
    elif tables.is_one_matrix(covariance, assets := tables.asset_table(y).columns):
        form, priors, covariance = "lkj", _fixing(covariance, assets, priors), None
    else:
        form = "supplied"
    lag = whole_number(lag, "lag", 0, MAX_ORDER)
    data = tables.joined(y, x, covariance, lag)
    tables.require_usable(data, lag, check_data)
    count = whole_number(len(tables.asset_names(data)), "The number of assets", 1, MAX_ASSETS)
    Joint(errors, count)
    lags = 0
    if isinstance(kernel, pm.gp.cov.BaseCovariance):
        priors = _tabulated(kernel, len(data["y"])) | priors
        kernel, lags = type(kernel).__name__, pt.as_tensor(priors[KERNEL]).type.shape[0]
    spec = GPBeta(
        kernel=kernel if lags else one_of(kernel, "kernel", KERNELS),
        kernel_lags=lags,
        assets=count,
        factors=whole_number(
            len(tables.factor_names(data)), "The number of factors", 1, MAX_FACTORS
        ),
        shared=data["x"].columns.nlevels == 2,
        variance=part,
        covariance="diagonal" if (form, count) == ("lkj", 1) else form,
        lag=lag,
        white_noise=bool(_moves(part) if white_noise is None else white_noise),
        errors=errors,
        collapse=bool(part or collapse),
    )
    return spec.with_priors(priors).build(data, name)


def _need_of_constancy(covariance: Any, collapse: bool | None, priors: dict[str, Any]) -> str:
    """Name the argument, if any, that only the classical model can take."""
    needs = {
        "A known covariance": not isinstance(covariance, str),
        "A prior on sigma": "sigma" in priors,
        "collapse=False, the form on pm.gp.Latent,": collapse is not None and not collapse,
    }
    return next((need for need, applies in needs.items() if applies), "")


def _noise(variance: Any, dist: Any, need: str) -> tuple[Variance | None, Errors]:
    """The variance equation, which the classical model does without, and the errors' law."""
    part = part_of(variance or ("constant" if need else "garch"), "variance", VARIANCES, Variance)
    if part.is_latent:
        raise ValueError("Moving betas need a variance that earlier data settle, not a hidden one.")
    errors = part_of(dist or ("t" if _moves(part) else "normal"), "dist", ERRORS, Errors)
    if not _moves(part) and type(errors) in (Normal, StudentT):
        return None, errors
    if need:
        raise ValueError(f'{need} needs variance="constant", with normal or t errors.')
    return part, errors


def _moves(variance: Variance | None) -> bool:
    return variance not in (None, Constant())


def _tabulated(kernel: pm.gp.cov.BaseCovariance, dates: int) -> dict[str, Any]:
    """The kernel as a parameter. One that has a variance of its own needs no amplitude."""
    table = tabulate(kernel, dates)
    first = pm.draw(pt.as_tensor(table)[0], random_seed=0, mode="FAST_COMPILE")
    return {KERNEL: table} | ({} if np.isclose(first, 1, atol=1e-4) else {"amplitude": 1.0})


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
