"""The specification of one series: its process, given priors and data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import NoneConst, TensorVariable

from pymc_afts.components.mixture import Mixture
from pymc_afts.components.observed import declare_y
from pymc_afts.components.parameters import (
    RAW,
    Parameters,
    Shapes,
    Tensors,
    data_by_date,
    fixed_data,
)
from pymc_afts.components.roots import half_life
from pymc_afts.components.variances import Constant
from pymc_afts.inputs import plausibility, validation
from pymc_afts.inputs.dates import plain_dates
from pymc_afts.models import moments
from pymc_afts.models.process import Process
from pymc_afts.models.specification import Data, Draws, Sampling, Specification, state_of
from pymc_afts.numerics.batches import Arrays, evaluate, recur_draws, take
from pymc_afts.numerics.recursion import recur

_REGRESSOR_DIMS = {"x": "regressor", "variance_x": "variance_regressor"}


@dataclass(frozen=True, kw_only=True)
class Univariate(Process, Specification):
    variance_regressors: int = 0

    @property
    def title(self) -> str:
        mean, variance = self.mean, self.variance.title
        lags = f"ARMA({mean.ar},{mean.ma})" if mean.ma else f"AR({mean.ar})"
        parts = [lags if mean.ar or mean.ma or not variance else "", variance]
        return f"{'-'.join(filter(None, parts))}, {self.errors.title} errors"

    @property
    def shapes(self) -> Shapes:
        shapes = self.mean.shapes | self.variance.shapes | self.errors.shapes
        if self.variance_regressors:
            shapes["variance_coef"] = {"variance_regressor": self.variance_regressors}
        return shapes

    @property
    def prior_names(self) -> list[str]:
        return super().prior_names + ["persistence"] * ("alpha" in self.shapes)

    @property
    def sampling(self) -> Sampling:
        return Sampling(0.9, has_jumps=True) if self.variance.has_jumps else Sampling()

    @property
    def filter_cost(self) -> int:
        return self.hidden_states

    @property
    def has_quick_paths(self) -> bool:
        return self.filter_cost <= 32

    @property
    def conditioned(self) -> int:
        """How many first observations are conditioned on, and not scored."""
        return self.mean.ar

    def scored(self, data: Data) -> pd.Index:
        return data["y"].index[self.conditioned :]

    def known(self, data: Data) -> Arrays:
        """What the start-up and the default priors take from the data."""
        y = data["y"].to_numpy()
        known = {"presample": y[: self.conditioned], "backcast": self.initial_variance or y.var()}
        known |= {"y_scale": y.std(), "y_mean": y.mean()}
        for name in data.keys() & _REGRESSOR_DIMS:
            x = data[name].to_numpy()
            known |= {f"{name}_scale": x.std(axis=0), f"{name}_mean": x.mean(axis=0)}
        return {name: np.array(value, dtype=float) for name, value in sorted(known.items())}

    # The PyMC model.

    def declare(self, data: Data) -> tuple[TensorVariable, Tensors]:
        model = pm.modelcontext(None)
        date = model.name_for("date")
        coords = {dim: range(n) for dims in self.shapes.values() for dim, n in dims.items()}
        for name in data.keys() & _REGRESSOR_DIMS:
            coords[_REGRESSOR_DIMS[name]] = data[name].columns.map(str)
        model.add_coords({model.name_for(dim): labels for dim, labels in coords.items()})
        model.add_coord(date, plain_dates(self.scored(data)).to_numpy())

        known = {name: fixed_data(name, value) for name, value in self.known(data).items()}
        scored = self.rows(data, self.conditioned)
        rows = {name: data_by_date(f"{name}_data", values[0]) for name, values in scored.items()}
        p = Parameters(dict(self.priors), self.shapes, known["y_scale"], known["y_mean"])
        p.update(known)
        self.declare_parameters(p, rows, data)
        parameters = {name: p[name] for name in self.shapes}
        return self._observed(known, rows, parameters, date), parameters

    def declare_parameters(self, p: Parameters, rows: Tensors, data: Data) -> None:
        self.mean.declare(p)
        self.declare_noise(p)
        self.declare_long_run(p)

    def declare_noise(self, p: Parameters) -> None:
        """The parameters of the variance and of the errors."""
        if self.variance_regressors:
            raw = partial(pm.Normal, "variance_coef" + RAW, shape=self.variance_regressors)
            p.add("variance_coef", lambda: raw() / p["variance_x_scale"])
        self.errors.declare(p)
        p.errors = self.errors
        self.variance.declare(p)
        if self.variance.has_persistence:
            p["carryover"] = self.variance.carryover(self.errors, p)
            p.shapes["persistence"] = p.shapes.get("omega", {})
            p.report("persistence", p["carryover"].sum(-1))

    def declare_long_run(self, p: Parameters) -> None:
        """Half-life and unconditional moments, where they follow from the equation."""
        variance = None if self.variance_regressors else self.variance.long_run(p)
        if self.variance.decays(self.errors):
            p.report("half_life", half_life(p["carryover"]))
        if not self.mean.in_mean:
            p.record("unconditional_mean", self.mean.settled(p))
        elif variance is not None:
            intercept = p["intercept"] + p["risk_premium"] * variance
            p.record("unconditional_mean", self.mean.settled(p, intercept=intercept))
        if isinstance(self.variance, Constant):
            if self.mean.ar:
                p.record("persistence", p["phi"].sum())
            # A user's prior may allow an AR that is not stationary, and so has no variance.
            ratio = None if "phi" in p.priors else self.mean.variance_ratio(p)
            variance = None if variance is None or ratio is None else variance * ratio
        if variance is not None:
            p.record("unconditional_sd", pt.sqrt(variance))

    def remarks(self, data: Data, draws: Draws) -> list[str]:
        remarks = list(self.variance.remarks(draws))
        if self.variance.has_persistence:
            carryover = evaluate(lambda p: {"": self.variance.carryover(self.errors, p)}, draws)[""]
            if explosive := np.mean(carryover.sum(-1) >= 1):
                remarks.append(
                    f"the persistence is 1 or more in {explosive:.1%} of the draws, which have no "
                    "half-life or long-run variance. The summary leaves those out."
                )
        return remarks

    def run(self, step: Callable, known: Tensors, rows: Tensors, p: Tensors) -> Tensors:
        """One of the steps over all dates, from the start-up, as tensors."""
        first = {name: values[0] for name, values in rows.items()}
        return recur(step, self.start(known, first, p), rows, p)[1]

    def terms(self, known: Tensors, rows: Tensors, p: Tensors) -> TensorVariable:
        return self.run(self.score_step, known, rows, p)["logp"]

    def _observed(self, known: Tensors, rows: Tensors, p: Tensors, date: str) -> TensorVariable:
        regressors = {name: values for name, values in rows.items() if name != "y"}
        groups = {name: known[name] for name in ("presample", "backcast")}, regressors, p

        def regroup(values: Tensors) -> list[Tensors]:
            return [{name: values[name] for name in group} for group in groups]

        def logp(y: TensorVariable, values: Tensors) -> TensorVariable:
            known, rows, p = regroup(values)
            return self.terms(known, rows | {"y": y}, p)

        def draw(values: Tensors, size: Any) -> TensorVariable:
            known, rows, p = regroup(values)
            # PyMC also calls this with no size, to count dimensions.
            size = (1,) if size.type == NoneConst.type else size
            noise = {"shock": self.errors.draw(p, size), "uniform": pm.Uniform.dist(size=size)}
            return self.run(self.simulate_step, known, rows | noise, p)["y"]

        inputs = groups[0] | regressors | p
        return declare_y(inputs, logp, draw, (date,), type(self.variance).__name__)

    def news_impact(self, shock: TensorVariable, known: Arrays, p: Tensors) -> TensorVariable:
        """The volatility that follows `shock`, when all earlier dates were typical."""
        typical = pt.constant(known["y_scale"] ** 2)
        state = self.variance.update(self.variance.start(typical, p), shock, typical, p)
        return pt.sqrt(
            self.variance.predict(state, {"variance_x": known.get("variance_x_mean")}, p)
        )

    # The same steps on posterior draws.

    def rows(self, data: Data, skip: int = 0) -> Arrays:
        return {name: values.to_numpy()[None, skip:] for name, values in data.items()}

    def first_state(self, data: Data, draws: Draws, rows: Arrays) -> Arrays:
        known = {name: pt.constant(value) for name, value in self.known(data).items()}
        first = {name: pt.constant(values[0, 0]) for name, values in rows.items()}
        return evaluate(lambda p: self.start(known, first, p), draws)

    def walk(
        self, step: Callable, data: Data, draws: Draws, later: Data | None = None, keep: Any = None
    ) -> tuple[Arrays, Arrays]:
        """Each draw's last state and outputs: over the scored dates, or else over `later`."""
        if later is None:
            rows = self.rows(data, self.conditioned)
            state = self.first_state(data, draws, rows)
        else:
            rows, state = self.rows(later), state_of(self.with_state(data, draws))
        return recur_draws(step, state, rows, self.parameters(draws), keep)

    def parameters(self, draws: Draws) -> Draws:
        return {name: draws[name] for name in self.shapes}

    def last_state(self, data: Data, draws: Draws) -> Arrays:
        return self.walk(self.filter_step, data, draws, keep=())[0]

    def log_likelihood(self, data: Data, draws: Draws, later: Data | None = None) -> np.ndarray:
        return self.walk(self.score_step, data, draws, later)[1]["logp"]

    def volatility(self, data: Data, draws: Draws) -> np.ndarray:
        return self.walk(self.filter_step, data, draws, keep=["volatility"])[1]["volatility"]

    def one_step(self, data: Data, draws: Draws, later: Data | None = None) -> list[Mixture]:
        laws = self.walk(self.filter_step, data, draws, later)[1]
        count, dates = laws["volatility"].shape
        weight, loc, scale = (
            np.moveaxis(a, 0, 1).reshape(dates, -1)
            for a in np.broadcast_arrays(
                laws.get("weight", 1.0) / count, laws["loc"], laws.get("scale", laws["volatility"])
            )
        )
        shape = {name: np.repeat(draws[name], loc.shape[1] // count) for name in self.errors.shapes}
        return [Mixture(weight, loc, scale, self.errors, shape)]

    def simulate(
        self, data: Data, draws: Draws, steps: int, rng: np.random.Generator, **regressors: Any
    ) -> pd.DataFrame:
        own = {k: v.to_numpy()[self.conditioned :][:steps] for k, v in data.items() if k != "y"}
        future = self.future(data, pd.RangeIndex(steps), **own | regressors)
        rows = self.rows(future) | self._noise(draws, steps, rng)
        state = self.first_state(data, draws, rows)
        _, path = recur_draws(self.simulate_step, state, rows, draws)
        frame = pd.DataFrame(take(path, 0)).assign(shock=rows["shock"][0])
        return frame.astype({"regime": int}) if "regime" in frame else frame

    def forecast(
        self,
        data: Data,
        draws: Draws,
        future: Data,
        steps: int,
        paths: int,
        rng: np.random.Generator,
    ) -> Arrays:
        state = self.next_states(self.with_state(data, draws), paths, rng)
        rows = {name: values[:, :steps] for name, values in self.rows(future).items()}
        rows |= self._noise(draws, steps, rng, paths)
        return recur_draws(self.simulate_step, state, rows, self.parameters(draws))[1]

    def next_states(self, draws: Draws, paths: int, rng: np.random.Generator) -> Arrays:
        """The states that paths start from, in turn."""
        return state_of(draws)

    def moments(self, data: Data, draws: Draws, future: Data, paths: Arrays) -> moments.Moments:
        draws, rows = self.with_state(data, draws), self.rows(future)
        variance = self.expected_variance(draws, rows, paths)
        if not self.has_linear_mean:
            return moments.of_paths(paths, variance)
        return moments.of_linear_mean(self.mean, state_of(draws), rows, draws, variance)

    @property
    def has_linear_mean(self) -> bool:
        return True

    def expected_variance(self, draws: Draws, rows: Arrays, paths: Arrays) -> np.ndarray:
        """Values (paths, dates) whose mean is each future shock's variance."""
        return moments.expected_variance(self.variance, self.errors, self.parameters(draws), paths)

    def has_moments(self, draws: Draws) -> bool:
        return moments.exist(self.variance, self.errors, self.parameters(draws))

    def _noise(self, draws: Draws, steps: int, rng: np.random.Generator, paths: int = 1) -> Arrays:
        shape = {name: np.resize(draws[name], paths)[:, None] for name in self.errors.shapes}
        shocks = self.errors.sample(shape, (paths, steps), rng)
        return {"shock": shocks, "uniform": rng.random((paths, steps))}

    # Data that come later.

    def later(self, data: Data, y: Any, check_data: bool = True, **regressors: Any) -> Data:
        series = validation.as_later(y, data["y"].index)
        if check_data:
            plausibility.require_continuation(data["y"], series, self.mean.of_returns)
        return {"y": series} | self.future(data, series.index, **regressors)

    def future(self, data: Data, index: pd.Index, **regressors: Any) -> Data:
        needed = {name: frame for name, frame in data.items() if name != "y"}
        return validation.matching_regressors(needed, regressors, index)
