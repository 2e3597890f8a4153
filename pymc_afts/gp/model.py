"""The structure of a regression with moving betas, and the `pm.Model` that it declares."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_afts.components.errors import Normal, StudentT
from pymc_afts.components.parameters import Parameters, Shapes, Tensors, data_by_date, fixed_data
from pymc_afts.components.variances import Variance
from pymc_afts.gp import observed, parameters, tables
from pymc_afts.gp.dense import MAX_DENSE, Tabulated
from pymc_afts.gp.errors import Gaps, Joint, sufficient
from pymc_afts.gp.kernels import KERNELS
from pymc_afts.gp.moving import PREFIX, Equation, MovingRegression
from pymc_afts.gp.parameters import KERNEL
from pymc_afts.gp.regression import Paths, Regression
from pymc_afts.inputs.dates import plain_dates
from pymc_afts.models.specification import Data, Sampling, Specification

MAX_STATES = 400
MAX_BYTES = 2**30
"""Of the filter's states over all dates, which each chain keeps for the gradient."""


class Rows(NamedTuple):
    """The scored dates' lagged factors and observations (T, A), and what else is known by date.

    That is the fields of `Gaps`, and the ``root`` of a supplied covariance.
    """

    x: np.ndarray
    y: np.ndarray
    known: dict[str, np.ndarray]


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
    variance: Variance | None = None
    """With none, the errors' covariance is constant or supplied."""
    kernel_lags: int = 0
    """The length of a `pm.gp.cov` kernel's table, if there is one."""
    gaps: tuple[str, ...] = ()
    """Which fields of `Gaps` the data have, since the compiled code depends on that."""

    @property
    def title(self) -> str:
        errors = f"{self.variance.title if self.variance else ''} {self.errors.title}".strip()
        return f"GP beta ({self.kernel}), {errors} errors"

    @property
    def shapes(self) -> Shapes:
        asset = {"asset": self.assets} if self.assets > 1 else {}
        factor = {"factor": self.factors} if self.factors > 1 else {}
        shapes = {"intercept": asset, "level": factor if self.shared else asset | factor}
        shapes["amplitude"] = factor
        shapes |= (
            {KERNEL: {"lag": self.kernel_lags}} if self.kernel_lags else {"length_scale": factor}
        )
        if self.white_noise:
            shapes["white_noise"] = factor
        if factor:
            shapes["path_correlation"] = factor | {"other_factor": self.factors}
        if self.variance:
            for name, dims in self.variance.shapes.items():
                shapes[PREFIX + name] = {PREFIX + dim: length for dim, length in dims.items()}
            shapes |= {"relative_sd": asset} if asset else {}
        elif self.covariance != "supplied":
            shapes["sigma"] = asset
        if self.covariance == "lkj":
            shapes["correlation"] = asset | {"other_asset": self.assets}
        return shapes | self.errors.shapes

    @property
    def prior_names(self) -> list[str]:
        return super().prior_names + [PREFIX + "persistence"] * (PREFIX + "alpha" in self.shapes)

    @property
    def sampling(self) -> Sampling:
        if self.has_multipliers or not self.collapse:
            return Sampling(tune=500, by_date=True)
        # Small steps suit an amplitude near zero, but double the time of the largest models.
        target = 0.9 if self.assets * self.factors < 20 else 0.8
        return Sampling(target, has_jumps=bool(self.variance and self.variance.has_jumps), tune=300)

    @property
    def has_multipliers(self) -> bool:
        """Whether t errors are sampled exactly, as normal ones with a random variance each date."""
        return self.variance is None and "nu" in self.shapes

    @property
    def correlated_paths(self) -> bool:
        given = dict(self.priors).get("path_correlation")
        identity = tuple(map(tuple, np.eye(self.factors).tolist()))
        return self.factors > 1 and not (
            isinstance(given, float | tuple) and given in (0, identity)
        )

    @property
    def law(self) -> Joint:
        return Joint(self.errors, self.assets)

    @property
    def equation(self) -> Equation:
        assert self.variance
        return Equation(self.variance, self.errors)

    def sampled(self) -> Self:
        return replace(self, collapse=True)

    def scored(self, data: Data) -> pd.Index:
        return data["y"].index[self.lag :]

    def as_values(self, params: Any) -> dict[str, np.ndarray]:
        values = super().as_values(params)
        for name in values.keys() & {"correlation", "path_correlation"}:
            values[name] = parameters.as_correlation(params[name], name, len(values[name]))
        for name in sorted(values.keys() & {"length_scale", "relative_sd", "sigma"}):
            if values[name].min() <= 0:
                raise ValueError(f"{name} must be positive, not {params[name]!r}.")
        return values

    def rows(self, data: Data) -> Rows:
        y = data["y"].to_numpy().reshape(-1, self.assets)[self.lag :]
        known = {name: a for name, a in Gaps.of(y)._asdict().items() if a is not None}
        if "covariance" in data:
            known["root"] = tables.roots(data["covariance"])[self.lag :]
        self._require_room(len(y), "patterns" in known)
        return Rows(tables.factor_values(data)[: len(y)], y, known)

    def regression(self, v: dict[str, Any]) -> Any:
        """The regression at these parameters, tensors or arrays, with the errors' `root`."""

        def per(count: int, name: str, default: Any = None) -> Any:
            return v[name].reshape((count,)) if name in v else default

        correlation = v.get("path_correlation")
        if isinstance(correlation, np.ndarray) and (correlation == np.eye(self.factors)).all():
            correlation = None
        paths = Paths(
            Tabulated(v[KERNEL]) if self.kernel_lags else KERNELS[self.kernel],
            self.factors,
            per(self.factors, "amplitude"),
            per(self.factors, "length_scale", np.ones(self.factors)),
            correlation,
            None if self.variance else per(self.factors, "white_noise"),
        )
        common = {
            "paths": paths,
            "assets": self.assets,
            "shared": self.shared,
            "intercept": per(self.assets, "intercept"),
            "level": v["level"].reshape((1 if self.shared else self.assets, self.factors)),
            "root": v["root"],
            "diagonal": self.covariance == "diagonal" or self.assets == 1,
            "gaps": Gaps(*map(v.get, Gaps._fields)),
        }
        if self.variance is None:
            return Regression(**common, inflation=v.get("inflation"))
        return MovingRegression(
            **common,
            relative_sd=per(self.assets, "relative_sd", 1.0),
            white_noise=per(self.factors, "white_noise", 0.0),
            nu=v["nu"] if isinstance(self.errors, StudentT) else None,
        )

    def error_root(self, v: dict[str, Any], correlation_root: Any = None) -> Any:
        """The Cholesky factor of the errors' correlation, scaled by `sigma` if there is one."""
        root = np.eye(self.assets) if correlation_root is None else correlation_root
        return v["sigma"].reshape((self.assets, 1)) * root if "sigma" in v else root

    def build(self, data: Data, name: str = "", nested: bool = True) -> pm.Model:
        gaps = tuple(filter(Gaps._fields.__contains__, self.rows(data).known))
        return Specification.build(replace(self, gaps=gaps), data, name, nested)

    def declare(self, data: Data) -> tuple[TensorVariable, Tensors]:
        rows, dims = self.rows(data), self._add_coords(data)
        data_by_date("y_data", rows.y if self.assets > 1 else rows.y[:, 0])
        values = {k: data_by_date(f"{k}_data", a) for k, a in ({"x": rows.x} | rows.known).items()}
        scales = {k: fixed_data(k, v) for k, v in parameters.data_scales(rows.x, rows.y).items()}
        p = Parameters(dict(self.priors), self.shapes, scales["y_scale"], scales["y_mean"])
        p.update(scales)
        values |= self._declare_parameters(p)
        if not self.collapse:
            values["beta"] = observed.latent_beta(self.regression(values), len(rows.y))
            reported = values["beta"].reshape((-1, *p.shape("level")))
            pm.Deterministic("beta", reported, dims=(dims[0], *p.dims("level")))
        elif self.has_multipliers:
            values["inflation"] = parameters.declare_inflation(p["nu"], len(rows.y), dims[0])
        y = observed.observe(values, self._terms, self._draw, dims)
        return y, {name: p[name] for name in self.shapes}

    def _declare_parameters(self, p: Parameters) -> Tensors:
        """Add the parameters, and return what `regression` takes of them."""
        parameters.declare_paths(p)
        parameters.declare_mean(p)
        if self.factors > 1:
            parameters.declare_correlation(p, "path_correlation")
        if "sigma" in self.shapes:
            parameters.declare_sigma(p)
        is_full = self.covariance == "lkj"
        root = parameters.declare_correlation(p, "correlation") if is_full else None
        self.errors.declare(p)
        values = {} if self.covariance == "supplied" else {"root": self.error_root(p, root)}
        if self.variance:
            parameters.declare_variance(p, self.equation)
            values = {"root": pt.as_tensor(values["root"]), "backcast": p["static_sd"] ** 2}
        unused = ["sigma", "correlation"] + ["path_correlation"] * (not self.correlated_paths)
        return values | {name: p[name] for name in self.shapes if name not in unused}

    def _terms(self, y: TensorVariable, v: Tensors) -> TensorVariable:
        """The log density of each date of y (T, A): given beta if it is there, or else the past."""
        regression, x = self.regression(v), v["x"]
        if "beta" in v:
            whiten, gaps = regression.whitening, regression.gaps
            white = whiten(gaps.fill(y - regression.mean(x, v["beta"])))
            return self.law.log_density(
                sufficient(white, whiten.log_jacobian, self.assets, gaps), v
            )
        if self.variance is None:
            return regression.log_density(x, y)
        variance = self.equation.on_tensors(regression.past_drivers(x, y), v["backcast"], v)
        return self.law.log_density(replace(regression, variance=variance).surprises(x, y), v)

    def _draw(self, v: Tensors) -> TensorVariable:
        regression, x = replace(self.regression(v), gaps=Gaps()), v["x"]
        beta, dates = v.get("beta"), x.shape[0]
        if beta is None:
            shocks = pm.Normal.dist(size=(regression.beta_rows, dates, self.factors))
            beta = regression.level + regression.paths.solver.draw(shocks).swapaxes(0, 1)
        if "inflation" in v:
            white = Joint(Normal(), self.assets).draw(v, (dates,)) * v["inflation"][:, None] ** 0.5
        else:
            white = self.law.draw(v, (dates,))
        mean, errors = regression.mean(x, beta), regression.correlated(white)
        if self.variance:
            rows = regression.drivers(x, residual=regression.residual(x, mean), z=errors)
            errors *= pt.sqrt(self.equation.on_tensors(rows, v["backcast"], v))
        return mean + errors

    def _add_coords(self, data: Data) -> tuple[str, ...]:
        """Label the dimensions, and return those of y."""
        model = pm.modelcontext(None)
        names = {"asset": tables.asset_names(data), "factor": tables.factor_names(data)}
        for dim, length in {k: n for dims in self.shapes.values() for k, n in dims.items()}.items():
            labels = names.get(dim.removeprefix("other_"))
            model.add_coord(
                model.name_for(dim), range(length) if labels is None else labels.map(str)
            )
        model.add_coord(model.name_for("date"), plain_dates(self.scored(data)).to_numpy())
        return tuple(map(model.name_for, ("date", *self.shapes["intercept"])))

    def _require_room(self, dates: int, has_uneven_gaps: bool) -> None:
        """Refuse what would not fit in memory. Assets that are filtered together multiply it."""
        linked = self.covariance == "supplied" or (self.covariance == "lkj" and has_uneven_gaps)
        copies = self.assets if linked and not (self.shared or self.variance) else 1
        if self.kernel_lags:
            size = dates * max(copies * self.factors, self.assets if self.shared else 1)
            if size > MAX_DENSE:
                raise ValueError(
                    f"A pm.gp.cov kernel needs a dense matrix, here of {size:,} rows, and the "
                    f"limit is {MAX_DENSE:,}. The kernels that are given by name have none."
                )
            return
        ones = np.ones(self.factors)
        correlation = np.eye(self.factors) if self.correlated_paths else None
        white_noise = ones if self.white_noise and not self.variance else None
        paths = Paths(KERNELS[self.kernel], self.factors, ones, ones, correlation, white_noise)
        states = paths.system.states * copies
        if states > MAX_STATES or 8 * dates * states**2 > MAX_BYTES:
            raise ValueError(
                f"This model needs {states} states on each of {dates:,} dates, and the limits are "
                f"{MAX_STATES} states and {MAX_BYTES / 2**30:g} GB. Use a Matern kernel, fewer "
                'factors, independent paths (priors={"path_correlation": 0}), or a moving variance.'
            )
