"""The two forms of the model: with `beta` as a variable, and with it integrated out."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable

from pymc_afts.components.observed import declare_y
from pymc_afts.components.parameters import RAW, Tensors
from pymc_afts.gp.op import PathsFromShocks
from pymc_afts.gp.regression import Paths, Regression
from pymc_afts.gp.solver import JITTER

MAX_LATENT = 3000
_small_enough = CheckAndRaise(
    ValueError,
    f"pm.gp.Latent factors a dense matrix, so dates times factors may not pass {MAX_LATENT}. "
    "Use afts.fit on the factory's own model, or build it with collapse=True.",
)


class PathCovariance(pm.gp.cov.BaseCovariance):
    """The paths' covariance for `pm.gp`. An input is a date's position and a factor's."""

    def __init__(self, paths: Paths) -> None:
        self.paths = paths

    def full(self, X: Any, Xs: Any = None) -> TensorVariable:
        X, Xs = (pt.as_tensor(a).astype("int64") for a in (X, X if Xs is None else Xs))
        X = _small_enough(X, X.shape[0] <= MAX_LATENT)
        lag = X[:, 0, None] - Xs[:, 0]
        # Dates are whole numbers apart, so the kernel is needed only once for each lag.
        table = self.paths.covariance(pt.arange(lag.min(), lag.max() + 1).astype("float64"))
        return table[lag - lag.min(), X[:, 1, None], Xs[:, 1]]

    def diag(self, X: Any) -> TensorVariable:
        return self.paths.variance[pt.as_tensor(X)[:, 1].astype("int64")]


def latent_beta(regression: Regression, dates: int) -> TensorVariable:
    """Add the paths to the current model, and return beta (T, A or 1, D)."""
    paths, rows = regression.paths, regression.beta_rows
    inputs = pm.Data("gp_inputs", np.argwhere(np.ones((dates, paths.factors))).astype(float))
    covariance = PathCovariance(paths)
    jitter = JITTER * covariance.diag(inputs) + 1e-150
    deviation = pm.gp.Latent(cov_func=covariance).prior(
        "deviation" + RAW, inputs, rows, jitter=jitter
    )
    return regression.level + deviation.reshape((rows, -1, paths.factors)).swapaxes(0, 1)


def given_beta(mean: TensorVariable, root: TensorVariable, nu: Any, dims: tuple) -> TensorVariable:
    """Add `y`, normal or t about its mean."""

    def logp(y: TensorVariable, v: Tensors) -> TensorVariable:
        if "nu" not in v:
            return pm.logp(pm.MvNormal.dist(v["mean"], chol=v["root"]), y)
        root = v["root"] * pt.sqrt(1 - 2 / v["nu"])
        return pm.logp(pm.MvStudentT.dist(v["nu"], mu=v["mean"], chol=root), y)

    def draw(v: Tensors) -> TensorVariable:
        errors, dates = _errors(v["root"], v["mean"]), v["mean"].shape[0]
        if "nu" in v:
            errors *= pt.sqrt((v["nu"] - 2) / pm.ChiSquared.dist(v["nu"], size=(dates, 1)))
        return v["mean"] + errors

    return _observed(
        {"mean": mean, "root": root} | ({} if nu is None else {"nu": nu}), logp, draw, dims
    )


def collapsed(
    values: Tensors, build: Callable[[Tensors], Regression], dims: tuple
) -> TensorVariable:
    """Add `y` with the paths integrated out. ``build`` makes the regression from ``values``."""

    def draw(v: Tensors) -> TensorVariable:
        regression, x = build(v), v["x"]
        system, size = regression.paths.system, (x.shape[0], regression.paths.factors)
        paths = [
            PathsFromShocks(system.states)(*system, system.prior, pm.Normal.dist(size=size))
            for _ in range(regression.beta_rows)
        ]
        mean = regression.mean(x, regression.level + pt.stack(paths, axis=1))
        spread = 1.0 if regression.inflation is None else pt.sqrt(regression.inflation)[:, None]
        return mean + spread * _errors(regression.root, mean)

    return _observed(values, lambda y, v: build(v).log_density(v["x"], y), draw, dims)


def _errors(root: TensorVariable, mean: TensorVariable) -> TensorVariable:
    return (root * pm.Normal.dist(size=mean.shape)[:, None]).sum(axis=-1)


def _observed(values: Tensors, logp: Callable, draw: Callable, dims: tuple) -> TensorVariable:
    """Add `y`, whose two functions see it as (T, A) even if there is one asset."""
    assets = pm.modelcontext(None)["y_data"].get_value().shape[1:]
    return declare_y(
        values,
        lambda y, v: logp(pt.specify_shape(y, (None, *assets)) if assets else y[:, None], v),
        lambda v, _: draw(v) if assets else draw(v)[:, 0],
        dims,
        "GPRegression",
    )
