"""The conditional mean."""

from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_afts.components.parameters import RAW, Parameters, Shapes, Tensors
from pymc_afts.components.roots import dominant_root
from pymc_afts.parts import Part


@dataclass(frozen=True)
class LinearMean(Part):
    """m[t] = intercept + phi . y[t-k] + theta . e[t-k] + coef . x[t] + risk_premium * h[t].

    Parameters may have a leading axis of regimes, here and in the variances.
    """

    ar: int = 0
    ma: int = 0
    regressors: int = 0
    in_mean: bool = False
    of_returns: bool = True
    """Whether the priors may expect a small mean and little autocorrelation."""

    @property
    def shapes(self) -> Shapes:
        vectors = {
            "phi": ("ar_lag", self.ar),
            "theta": ("ma_lag", self.ma),
            "coef": ("regressor", self.regressors),
        }
        shapes: Shapes = {name: {dim: n} for name, (dim, n) in vectors.items() if n}
        return {"intercept": {}} | shapes | ({"risk_premium": {}} if self.in_mean else {})

    def start(self, presample: TensorVariable) -> Tensors:
        state = {"lags": presample[::-1], "shocks": pt.zeros(self.ma)}
        return {name: value for name, value in state.items() if value.type.shape != (0,)}

    def predict(
        self, state: Tensors, row: Tensors, variance: TensorVariable, p: Tensors
    ) -> TensorVariable:
        mean = p["intercept"]
        if self.ar:
            mean += (p["phi"] * state["lags"][..., : self.ar]).sum(-1)
        if self.ma:
            mean += (p["theta"] * state["shocks"]).sum(-1)
        if self.regressors:
            mean += (p["coef"] * row["x"]).sum(-1)
        return mean + p["risk_premium"] * variance if self.in_mean else mean

    def update(self, state: Tensors, y: TensorVariable, shock: TensorVariable) -> Tensors:
        newest = {"lags": y, "shocks": shock}
        return {
            k: pt.concatenate([v[None], state[k][:-1]]) for k, v in newest.items() if k in state
        }

    def declare(self, p: Parameters) -> None:
        self.declare_slopes(p)
        p.add("intercept", lambda: self.default_intercept(p))

    def declare_slopes(self, p: Parameters) -> None:
        """Everything but the intercept."""
        spread = 0.15 if self.of_returns else 0.5

        def stable(name: str) -> TensorVariable:
            raw = pm.StudentT(name + RAW, nu=4, sigma=spread, shape=p.shape(name))
            return from_partial_autocorrelations(pt.tanh(raw))

        def coef() -> TensorVariable:
            return p.scale / p["x_scale"] * pm.Normal("coef" + RAW, 0, 2, shape=p.shape("coef"))

        defaults = {
            "phi": lambda: stable("phi"),
            "theta": lambda: -stable("theta"),
            "coef": coef,
            "risk_premium": lambda: pm.StudentT("risk_premium" + RAW, 4, sigma=0.1) / p.scale,
        }
        for name, default in defaults.items():
            if name in self.shapes and name not in p:
                p.add(name, default)

    def intercept_for(self, level: TensorVariable, p: Tensors) -> TensorVariable:
        """The intercept that gives y this long-run mean when the regressors are at theirs."""
        intercept = level * (1 - p["phi"].sum(-1)) if self.ar else level
        return intercept - (p["coef"] * p["x_mean"]).sum(-1) if self.regressors else intercept

    def long_run(self, p: Tensors) -> TensorVariable:
        """The inverse of `intercept_for`."""
        base = self.intercept_for(pt.zeros(()), p)
        return (p["intercept"] - base) / (1 - p["phi"].sum(-1) if self.ar else 1)

    def settled(self, p: Parameters, **changes: TensorVariable) -> TensorVariable:
        """`long_run`, or NaN where a user's prior allows an AR that never settles."""
        level = self.long_run(p | changes)
        return self.if_stationary(level, p) if "phi" in p.priors else level

    def if_stationary(self, level: TensorVariable, p: Tensors) -> TensorVariable:
        return pt.switch(dominant_root(p["phi"]) < 1, level, np.nan) if self.ar else level

    def variance_ratio(self, p: Tensors) -> TensorVariable | None:
        """Var(y) / Var(e), for a pure AR or MA."""
        if self.ar:
            return None if self.ma else _ar_variance_ratio(p["phi"])
        return 1 + (p["theta"] ** 2).sum() if self.ma else pt.ones(())

    def default_intercept(self, p: Parameters) -> TensorVariable:
        if self.of_returns:
            anchor, raw = pt.zeros(()), pm.Cauchy("intercept" + RAW, 0.02, 0.04)
        else:
            anchor, raw = p.centre, pm.Normal("intercept" + RAW)
        return self.intercept_for(anchor, p) + p.scale * raw


def from_partial_autocorrelations(partial: TensorVariable) -> TensorVariable:
    """Durbin-Levinson: any values in (-1, 1) give the coefficients of a stationary AR."""
    phi = partial[..., :1]
    for k in range(1, partial.type.shape[-1]):
        last = partial[..., k : k + 1]
        phi = pt.concatenate([phi - last * phi[..., ::-1], last], axis=-1)
    return phi


def _ar_variance_ratio(phi: TensorVariable) -> TensorVariable:
    """Var(y) / Var(e) of a stationary AR, by running Durbin-Levinson backwards."""
    last, rest = phi[-1], phi[:-1]
    unexplained = 1 - last**2
    if phi.type.shape == (1,):
        return 1 / unexplained
    return _ar_variance_ratio((rest + last * rest[::-1]) / unexplained) / unexplained
