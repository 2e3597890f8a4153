"""The structure of a regression with moving betas, and the `pm.Model` that it declares."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_afts.components.parameters import Parameters, Shapes, Tensors, data_by_date, fixed_data
from pymc_afts.gp import observed, parameters, tables
from pymc_afts.gp.kernels import KERNELS
from pymc_afts.gp.regression import Paths, Regression
from pymc_afts.inputs.dates import plain_dates
from pymc_afts.models.specification import Data, Sampling, Specification


class Rows(NamedTuple):
    """The scored dates' lagged factors, observations (T, A), and supplied Cholesky factors."""

    x: np.ndarray
    y: np.ndarray
    root: np.ndarray | None


@dataclass(frozen=True, kw_only=True)
class GPModel(Specification):
    """`covariance` is "lkj", "diagonal" or "supplied"; `shared` says which layout it is."""

    kernel: str
    assets: int
    factors: int
    shared: bool
    covariance: str
    lag: int
    white_noise: bool
    collapse: bool

    @property
    def title(self) -> str:
        return f"GP beta ({self.kernel}), {self.errors.title} errors"

    @property
    def shapes(self) -> Shapes:
        asset = {"asset": self.assets} if self.assets > 1 else {}
        factor = {"factor": self.factors} if self.factors > 1 else {}
        shapes = {"intercept": asset, "level": factor if self.shared else asset | factor}
        shapes |= {"amplitude": factor, "length_scale": factor}
        if self.white_noise:
            shapes["white_noise"] = factor
        if factor:
            shapes["path_correlation"] = factor | {"other_factor": self.factors}
        if self.covariance != "supplied":
            shapes["sigma"] = asset
        if self.covariance == "lkj":
            shapes["correlation"] = asset | {"other_asset": self.assets}
        return shapes | self.errors.shapes

    @property
    def sampling(self) -> Sampling:
        if "nu" in self.shapes or not self.collapse:
            return Sampling(tune=500, by_date=True)
        # Small steps suit an amplitude near zero, but double the time of the largest models.
        return Sampling(target_accept=0.9 if self.assets * self.factors < 20 else 0.8, tune=300)

    @property
    def correlated_paths(self) -> bool:
        given = dict(self.priors).get("path_correlation")
        identity = tuple(map(tuple, np.eye(self.factors).tolist()))
        return self.factors > 1 and not (
            isinstance(given, float | tuple) and given in (0, identity)
        )

    def sampled(self) -> Self:
        return replace(self, collapse=True)

    def scored(self, data: Data) -> pd.Index:
        return data["y"].index[self.lag :]

    def as_values(self, params: Any) -> dict[str, np.ndarray]:
        values = super().as_values(params)
        for name in values.keys() & {"correlation", "path_correlation"}:
            values[name] = parameters.as_correlation(params[name], name, len(values[name]))
        if wrong := [k for k in ("length_scale", "sigma") if k in values and values[k].min() <= 0]:
            raise ValueError(f"{wrong[0]} must be positive, not {params[wrong[0]]!r}.")
        return values

    def rows(self, data: Data) -> Rows:
        y = data["y"].to_numpy().reshape(-1, self.assets)[self.lag :]
        root = tables.roots(data["covariance"])[self.lag :] if "covariance" in data else None
        return Rows(tables.factor_values(data)[: len(y)], y, root)

    def regression(self, v: dict[str, Any]) -> Regression:
        """The regression at these parameters, tensors or arrays, with the errors' `root`."""
        per_factor = {
            name: v[name].reshape((self.factors,))
            for name in v.keys() & {"amplitude", "length_scale", "white_noise"}
        }
        correlation = v.get("path_correlation")
        if isinstance(correlation, np.ndarray) and (correlation == np.eye(self.factors)).all():
            correlation = None
        return Regression(
            Paths(KERNELS[self.kernel], self.factors, correlation=correlation, **per_factor),
            self.assets,
            self.shared,
            v["intercept"].reshape((self.assets,)),
            v["level"].reshape((1 if self.shared else self.assets, self.factors)),
            v["root"],
            diagonal=self.covariance == "diagonal" or self.assets == 1,
            inflation=v.get("inflation"),
        )

    def error_root(self, sigma: Any, correlation_root: Any = None) -> Any:
        """The Cholesky factor of diag(sigma) correlation diag(sigma)."""
        root = np.eye(self.assets) if correlation_root is None else correlation_root
        return sigma.reshape((self.assets, 1)) * root

    def declare(self, data: Data) -> tuple[TensorVariable, Tensors]:
        rows, dims = self.rows(data), self._add_coords(data)
        pm.Data("y_data", rows.y if self.assets > 1 else rows.y[:, 0])
        x = data_by_date("x_data", rows.x)
        known = {k: fixed_data(k, v) for k, v in parameters.data_scales(rows.x, rows.y).items()}
        p = Parameters(dict(self.priors), self.shapes, known["y_scale"], known["y_mean"])
        p.update(known)
        values = self._declare_parameters(p, rows)
        if self.collapse:
            if "nu" in p:
                values["inflation"] = parameters.declare_inflation(p["nu"], len(rows.y), dims[0])
            y = observed.collapsed(values | {"x": x}, self.regression, dims)
        else:
            regression = self.regression(values)
            beta = observed.latent_beta(regression, len(rows.y))
            reported = beta.reshape((-1, *p.shape("level")))
            pm.Deterministic("beta", reported, dims=(dims[0], *p.dims("level")))
            y = observed.given_beta(regression.mean(x, beta), regression.root, p.get("nu"), dims)
        return y, {name: p[name] for name in self.shapes}

    def _declare_parameters(self, p: Parameters, rows: Rows) -> Tensors:
        """Add the parameters, and return what `regression` takes."""
        parameters.declare_paths(p)
        parameters.declare_mean(p)
        values = {name: p[name] for name in self.shapes if name in p}
        if self.factors > 1:
            parameters.declare_correlation(p, "path_correlation")
        if self.correlated_paths:
            values["path_correlation"] = p["path_correlation"]
        if rows.root is None:
            parameters.declare_sigma(p)
            is_full = self.covariance == "lkj"
            root = parameters.declare_correlation(p, "correlation") if is_full else None
            values["root"] = self.error_root(p["sigma"], root)
        else:
            values["root"] = data_by_date("root_data", rows.root)
        self.errors.declare(p)
        return values

    def _add_coords(self, data: Data) -> tuple[str, ...]:
        """Label the dimensions, and return those of y."""
        model = pm.modelcontext(None)
        names = {"asset": tables.asset_names(data), "factor": tables.factor_names(data)}
        for dim in {dim: None for dims in self.shapes.values() for dim in dims}:
            model.add_coord(model.name_for(dim), names[dim.removeprefix("other_")].map(str))
        model.add_coord(model.name_for("date"), plain_dates(self.scored(data)).to_numpy())
        return tuple(map(model.name_for, ("date", *self.shapes["intercept"])))
