"""A model of one series on posterior draws: likelihood terms, predictions and forecasts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from pymc_afts.components.means import EXPRESSION
from pymc_afts.components.mixture import Mixture
from pymc_afts.components.parameters import Tensor, Tensors
from pymc_afts.inputs import validation
from pymc_afts.models import gaps, moments
from pymc_afts.models.series import SeriesModel
from pymc_afts.models.specification import POSITION, Curve, Data, Draws, state_of
from pymc_afts.numerics.batches import Arrays, batches, evaluate, recur_draws, take


@dataclass(frozen=True, kw_only=True)
class Univariate(SeriesModel):
    """The forward filter, which sums out any hidden regimes as it goes."""

    @property
    def hidden_states(self) -> int:
        return self.regimes.hidden_states

    @property
    def filter_cost(self) -> int:
        return self.hidden_states

    @property
    def has_quick_paths(self) -> bool:
        return self.filter_cost <= 32

    # The filter.

    def walk(
        self, step: Callable, data: Data, draws: Draws, later: Data | None = None, keep: Any = None
    ) -> tuple[Arrays, Arrays]:
        """Each draw's last state and outputs: over the scored dates, or else over `later`."""
        rows, p = self.rows_by_draw(data, draws, later), self.parameters(draws)
        if later is None:
            state = self._first_state(data, p, rows)
        else:
            state = state_of(self.with_state(data, draws))
            count = sum(lags.shape[1] for lags in gaps.uncertain(state, ndim=2).values())
            if count and gaps.MISSING in rows:
                state.setdefault(gaps.COVARIANCE, np.zeros((1, count, count)))
        return recur_draws(
            step, state, rows, p | evaluate(partial(self.for_gaps, rows=rows), p), keep
        )

    def filtered(self, data: Data, draws: Draws, name: str) -> np.ndarray:
        """One of the filter's outputs, (draws, dates, ...)."""
        return self.walk(self.filter_step, data, draws, keep=[name])[1][name]

    def parameters(self, draws: Draws) -> Draws:
        return {name: draws[name] for name in self.shapes}

    def rows_by_draw(self, data: Data, draws: Draws, later: Data | None = None) -> Arrays:
        """`rows` with a leading axis: of draws for a user's mean, and otherwise of one."""
        rows = {name: values[None] for name, values in self.rows(data, later).items()}
        if not self.by_date:
            return rows
        if later is None:
            return rows | {EXPRESSION: draws[EXPRESSION]}
        means = later["mean"].to_numpy().T
        if len(means) == 1:
            return rows | {EXPRESSION: means}
        places, (count, *_) = draws[POSITION].T
        if len(means) != count:
            raise ValueError(f"mean has {len(means)} rows, but the fit has {count} draws.")
        return rows | {EXPRESSION: means[places]}

    def last_state(self, data: Data, draws: Draws) -> Arrays:
        state = self.walk(self.filter_step, data, draws, keep=())[0]
        if abs(state.get(gaps.COVARIANCE, np.zeros(1))).max() < 1e-12 * data["y"].var():
            state.pop(gaps.COVARIANCE, None)
        return state

    def log_likelihood(self, data: Data, draws: Draws, later: Data | None = None) -> np.ndarray:
        return self.walk(self.score_step, data, draws, later)[1]["logp"]

    def volatility(self, data: Data, draws: Draws) -> np.ndarray:
        return self.filtered(data, draws, "volatility")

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

    def _first_state(self, data: Data, p: Draws, rows: Arrays) -> Arrays:
        known = {name: pt.constant(value) for name, value in self.known(data).items()}
        first = {name: pt.constant(values[0, 0]) for name, values in rows.items()}
        return evaluate(lambda p: self.start(known, first, p), p)

    # Simulation and forecasts.

    def simulate(
        self, data: Data, draws: Draws, steps: int, rng: np.random.Generator, **regressors: Any
    ) -> pd.DataFrame:
        own = {k: v[:steps] for k, v in self.rows(data).items() if k in data.keys() - {"y"}}
        own |= {"mean": draws[EXPRESSION][0, :steps]} if self.by_date else {}
        future = self.future(data, pd.RangeIndex(steps), **own | regressors)
        rows = self.rows_by_draw(data, draws, future) | self._noise(draws, steps, 1, rng)
        p = self.parameters(draws)
        _, path = recur_draws(self.simulate_step, self._first_state(data, p, rows), rows, p)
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
        rows = {k: v[:, :steps] for k, v in self.rows_by_draw(data, draws, future).items()}
        rows |= self._noise(draws, steps, paths, rng)
        return recur_draws(self.simulate_step, state, rows, self.parameters(draws))[1]

    def next_states(self, draws: Draws, paths: int, rng: np.random.Generator) -> Arrays:
        """The states that paths start from, in turn."""
        return state_of(draws)

    def moments(self, data: Data, draws: Draws, future: Data, paths: Arrays) -> moments.Moments:
        state, p = state_of(self.with_state(data, draws)), self.parameters(draws)
        is_common = self.mean.shapes.keys() <= self.shapes.keys() - set(self.regimes.switching)
        rows = self.rows_by_draw(data, draws, future)
        if self.regimes.hidden_states == 1:
            variance = self.expected_variance(p, paths)
        else:
            variance = self.regimes.expected_variance(self, state, rows, p, paths, is_common)
        if not (self.mean.is_linear and is_common) or gaps.COVARIANCE in state:
            return moments.of_paths(paths, variance)
        return moments.of_linear_mean(self.mean, state, rows, p, variance)

    def expected_variance(self, p: Draws, paths: Arrays) -> np.ndarray:
        """Values (paths, dates) whose mean is each future shock's variance."""
        return moments.expected_variance(self.variance, self.errors, p, paths)

    def has_moments(self, draws: Draws) -> bool:
        p = self.parameters(draws)
        first = {name: p[name][:, 0] for name in self.regimes.switching}
        return moments.exist(self.variance, self.errors, p | first)

    def _noise(self, draws: Draws, steps: int, paths: int, rng: np.random.Generator) -> Arrays:
        shape = {name: np.resize(draws[name], paths)[:, None] for name in self.errors.shapes}
        shocks = self.errors.sample(shape, (paths, steps), rng)
        return {"shock": shocks, "uniform": rng.random((paths, steps))}

    # What else a fit can show.

    def regime_laws(self, data: Data, draws: Draws, kind: str, rng: Any = None) -> np.ndarray:
        each = batches(draws, self.hidden_states * len(data["y"]))
        laws = [self.regimes.laws(partial(self.filtered, data, d), d, kind, rng) for d in each]
        return np.concatenate(laws)

    def regime_means(self, data: Data, draws: Draws) -> np.ndarray:
        mean: Any = self.mean
        if not {"intercept", "mean"} & self.shapes.keys() or not mean.is_linear or mean.in_mean:
            raise ValueError("The level of a regime has no closed form with this mean.")
        known = {name: value for name, value in self.known(data).items() if name == "x_mean"}

        def levels(p: Tensors) -> Tensors:
            level = mean.if_stationary(self.regimes.level(self, p | known), p)
            return {"level": level * np.ones(self.regimes.count)}

        return evaluate(levels, self.parameters(draws))["level"]

    def news_impact(self, data: Data) -> Curve:
        if not self.variance.has_impact or self.variance.is_latent or self.hidden_states > 1:
            return super().news_impact(data)
        known = self.known(data)
        typical, row = (
            pt.constant(known["y_scale"] ** 2),
            {"variance_x": known.get("variance_x_mean")},
        )

        def volatility(shock: Tensor, p: Tensors) -> Tensor:
            state = self.variance.update(self.variance.start(typical, p), shock, typical, row, p)
            return pt.sqrt(self.variance.predict(state, row, p))

        return Curve("Shock", np.linspace(-4, 4, 161) * known["y_scale"], volatility)

    def transition(self, data: Data) -> Curve:
        y = data["y"]
        if self.regimes.memory:
            grid = np.linspace(y.min(), y.max(), 201)
            return Curve(f"y[t-{self.regimes.memory}]", grid, self.regimes.transition)
        if (smooth := getattr(self.variance, "transition", None)) and not self.regimes.count:
            return Curve("Last shock", np.linspace(-1, 1, 201) * y.std(), smooth)
        return super().transition(data)

    def remarks(self, data: Data, draws: Draws) -> list[str]:
        if self.variance.shapes.keys() & self.regimes.switching:
            return []
        return list(self.variance.remarks(self.errors, self.parameters(draws)))

    # Data that come later.

    def later(self, data: Data, y: Any, **regressors: Any) -> Data:
        series = validation.as_later(y, data["y"].index)
        return {"y": series} | self.future(data, series.index, series.isna(), **regressors)

    def future(self, data: Data, index: pd.Index, unseen: Any = False, **regressors: Any) -> Data:
        means = (
            {"mean": validation.as_means(regressors.pop("mean", None), index, unseen)}
            if self.by_date
            else {}
        )
        needed = {name: frame for name, frame in data.items() if name != "y"}
        return means | validation.matching_regressors(needed, regressors, index, unseen)
