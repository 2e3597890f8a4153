"""The variables by date: `beta` on `pm.gp.Latent`, and the observed `y`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable

from pymc_afts.components.observed import declare_y
from pymc_afts.components.parameters import RAW, Tensors
from pymc_afts.gp.dense import MAX_DENSE
from pymc_afts.gp.regression import Paths, Regression
from pymc_afts.gp.solver import JITTER

_small_enough = CheckAndRaise(
    ValueError,
    f"pm.gp.Latent factors a dense matrix, so dates times factors may not pass {MAX_DENSE}. "
    "Use afts.fit on the factory's own model, or build it with collapse=True.",
)


class PathCovariance(pm.gp.cov.BaseCovariance):
    """The paths' covariance for `pm.gp`. An input is a date's position and a factor's."""

    def __init__(self, paths: Paths) -> None:
        self.paths = paths

    def full(self, X: Any, Xs: Any = None) -> TensorVariable:
        X, Xs = (pt.as_tensor(a).astype("int64") for a in (X, X if Xs is None else Xs))
        X = _small_enough(X, X.shape[0] <= MAX_DENSE)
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


def observe(values: Tensors, logp: Callable, draw: Callable, dims: tuple) -> TensorVariable:
    """Add `y`, whose two functions see it as (T, A) even if there is one asset."""
    assets = pm.modelcontext(None)["y_data"].get_value().shape[1:]
    return declare_y(
        values,
        lambda y, v: logp(pt.specify_shape(y, (None, *assets)) if assets else y[:, None], v),
        lambda v, _: draw(v) if assets else draw(v)[:, 0],
        dims,
        "GPRegression",
    )
