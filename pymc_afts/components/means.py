"""Conditional means. Subclass `Mean` to write your own."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pymc_afts.components.parameters import RAW, Parameters, Shapes, Tensor, Tensors
from pymc_afts.components.roots import dominant_root
from pymc_afts.parts import Part

EXPRESSION = "mean_by_date"
"""The name of a user's expression for the mean: in a date's row, and in the posterior."""


@dataclass(frozen=True)
class Mean(Part):
    """The mean of y[t] given earlier dates.

    A subclass states its `shapes`, `declare` and `predict`, and its `memory` if it has one. One
    that needs a state of its own also extends `start` and `update`.
    """

    is_linear: ClassVar[bool] = False
    """Whether it is linear in earlier values and shocks, which gives forecasts a closed form."""

    @property
    def title(self) -> str:
        return type(self).__name__

    @property
    def memory(self) -> tuple[int, int]:
        """How many earlier values the state holds as "lags", and shocks as "shocks"."""
        return 0, 0

    @property
    def shapes(self) -> Shapes:
        """Each parameter's dimensions, such as {"intercept": {}, "phi": {"ar_lag": 2}}."""
        raise NotImplementedError

    def declare(self, p: Parameters) -> None:
        """Add the parameters to the model."""
        raise NotImplementedError

    def predict(self, state: Tensors, row: Tensors, variance: Tensor, p: Tensors) -> Tensor:
        """The state's lags and shocks run from the latest back, and `row["x"]` has regressors."""
        raise NotImplementedError

    def start(self, presample: Tensor, p: Tensors) -> Tensors:
        state = {"lags": presample[::-1], "shocks": pt.zeros(self.memory[1])}
        return {name: value for name, value in state.items() if value.type.shape != (0,)}

    def update(self, state: Tensors, y: Tensor, shock: Tensor, row: Tensors, p: Tensors) -> Tensors:
        newest = {"lags": y, "shocks": shock}
        return {
            k: pt.concatenate([v[None], state[k][:-1]]) for k, v in newest.items() if k in state
        }

    def declare_long_run(self, p: Parameters, variance: Any, is_constant: bool) -> Any:
        """Report what follows from the shock's long-run `variance`, and return the one to report.

        Either is None if it has no closed form.
        """
        return variance


@dataclass(frozen=True)
class LinearMean(Mean):
    """m[t] = intercept + phi . y[t-k] + theta . e[t-k] + coef . x[t] + risk_premium * h[t]."""

    ar: tuple[int, ...] = ()
    ma: tuple[int, ...] = ()
    """The lags that each part has."""
    regressors: int = 0
    in_mean: bool = False
    of_returns: bool = True
    """Whether the priors may expect a small mean and little autocorrelation."""
    expression: Any = None
    """A tensor with a value for each date, in the intercept's place."""

    is_linear: ClassVar = True

    @property
    def title(self) -> str:
        ar, ma = (len(lags) if _is_full(lags) else list(lags) for lags in (self.ar, self.ma))
        return f"ARMA({ar},{ma})" if ma else f"AR({ar})" if ar else ""

    @property
    def memory(self) -> tuple[int, int]:
        return max(self.ar, default=0), max(self.ma, default=0)

    @property
    def shapes(self) -> Shapes:
        vectors = {
            "phi": ("ar_lag", len(self.ar)),
            "theta": ("ma_lag", len(self.ma)),
            "coef": ("regressor", self.regressors),
        }
        shapes: Shapes = {"intercept": {}} if self.expression is None else {}
        shapes |= {name: {dim: n} for name, (dim, n) in vectors.items() if n}
        return shapes | ({"risk_premium": {}} if self.in_mean else {})

    def predict(self, state: Tensors, row: Tensors, variance: Tensor, p: Tensors) -> Tensor:
        mean = p["intercept"] if self.expression is None else row[EXPRESSION]
        if self.ar:
            mean += (p["phi"] * state["lags"][np.subtract(self.ar, 1)]).sum()
        if self.ma:
            mean += (p["theta"] * state["shocks"][np.subtract(self.ma, 1)]).sum()
        if self.regressors:
            mean += (p["coef"] * row["x"]).sum()
        return mean + p["risk_premium"] * variance if self.in_mean else mean

    # Priors and long-run figures. Here the parameters may have a leading axis of regimes.

    def declare(self, p: Parameters) -> None:
        self.declare_slopes(p)
        if self.expression is None:
            p.add("intercept", lambda: self.default_intercept(p))

    def declare_slopes(self, p: Parameters) -> None:
        """Everything but the intercept, and whatever is declared already."""
        spread = 0.15 if self.of_returns else 0.5

        def on_lags(name: str, lags: tuple[int, ...]) -> Tensor:
            raw = pm.StudentT(name + RAW, nu=4, sigma=spread, shape=p.shape(name))
            return coefficients(raw, lags)

        def coef() -> Tensor:
            return p.scale / p["x_scale"] * pm.Normal("coef" + RAW, 0, 2, shape=p.shape("coef"))

        defaults = {
            "phi": lambda: on_lags("phi", self.ar),
            "theta": lambda: -on_lags("theta", self.ma),
            "coef": coef,
            "risk_premium": lambda: pm.StudentT("risk_premium" + RAW, 4, sigma=0.1) / p.scale,
        }
        for name, default in defaults.items():
            if name in self.shapes and name not in p:
                p.add(name, default)

    def default_intercept(self, p: Parameters) -> Tensor:
        if self.of_returns:
            anchor, raw = pt.zeros(()), pm.Cauchy("intercept" + RAW, 0.02, 0.04)
        else:
            anchor, raw = p.centre, pm.Normal("intercept" + RAW)
        return self.intercept_for(anchor, p) + p.scale * raw

    def declare_long_run(self, p: Parameters, variance: Any, is_constant: bool) -> Any:
        """With a constant variance the figures are those of y, and otherwise of the shock."""
        is_stationary = _is_full(self.ar) and "phi" not in p.priors
        if self.expression is None and not (self.in_mean and variance is None):
            premium = p["risk_premium"] * variance if self.in_mean else 0.0
            level = self.long_run(p | {"intercept": p["intercept"] + premium})
            p.record("unconditional_mean", level if is_stationary else self.if_stationary(level, p))
        if not is_constant:
            return variance
        if self.ar:
            p.record("persistence", p["phi"].sum())
        if variance is None or (self.ar and (self.ma or not is_stationary)):
            return None
        if self.ar:
            return variance * _ar_variance_ratio(p["phi"])
        return variance * (1 + (p["theta"] ** 2).sum()) if self.ma else variance

    def slack(self, p: Tensors) -> Any:
        """One less the sum of the AR coefficients."""
        return 1 - p["phi"].sum(-1) if self.ar else 1.0

    def intercept_for(self, level: Tensor, p: Tensors) -> Tensor:
        """The intercept that gives y this long-run mean when the regressors are at theirs."""
        intercept = level * self.slack(p)
        return intercept - (p["coef"] * p["x_mean"]).sum(-1) if self.regressors else intercept

    def long_run(self, p: Tensors) -> Tensor:
        """The inverse of `intercept_for`."""
        return (p["intercept"] - self.intercept_for(pt.zeros(()), p)) / self.slack(p)

    def if_stationary(self, level: Tensor, p: Tensors) -> Tensor:
        """`level`, or NaN where the AR never settles."""
        if not self.ar:
            return level
        every_lag = p["phi"] @ np.eye(max(self.ar))[np.subtract(self.ar, 1)]
        return pt.switch(dominant_root(every_lag) < 1, level, np.nan)


def coefficients(raw: Tensor, lags: tuple[int, ...]) -> Tensor:
    """AR coefficients from unbounded values: stationary ones, unless some lags are left out."""
    return from_partial_autocorrelations(pt.tanh(raw)) if _is_full(lags) else raw


def from_partial_autocorrelations(partial: Tensor) -> Tensor:
    """Durbin-Levinson: any values in (-1, 1) give the coefficients of a stationary AR."""
    phi = partial[..., :1]
    for k in range(1, partial.type.shape[-1]):
        last = partial[..., k : k + 1]
        phi = pt.concatenate([phi - last * phi[..., ::-1], last], axis=-1)
    return phi


def _ar_variance_ratio(phi: Tensor) -> Tensor:
    """Var(y) / Var(e) of a stationary AR, by running Durbin-Levinson backwards."""
    last, rest = phi[-1], phi[:-1]
    unexplained = 1 - last**2
    if phi.type.shape == (1,):
        return 1 / unexplained
    return _ar_variance_ratio((rest + last * rest[::-1]) / unexplained) / unexplained


def _is_full(lags: tuple[int, ...]) -> bool:
    return len(lags) == max(lags, default=0)
