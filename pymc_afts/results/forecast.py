"""A forecast from the last date, and the risk figures that it gives."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd

from pymc_afts.inputs import plausibility
from pymc_afts.inputs.alignment import on_calendar
from pymc_afts.inputs.dates import following_dates, is_dated, name_dates
from pymc_afts.inputs.validation import tail_probability, whole_number
from pymc_afts.models.specification import Draws, Source
from pymc_afts.numerics.batches import Arrays, size
from pymc_afts.results import betas
from pymc_afts.results.ahead import Ahead
from pymc_afts.results.labels import Labels
from pymc_afts.results.laws import Laws, assets_of, by_date_and_asset
from pymc_afts.summaries.draws import PATH_DRAWS

_PATHS, _MOST_VALUES = 10_000, 20_000_000
# Dates times draws. A short series has a wide posterior, and gets more draws whatever they cost.
_FILTERED, _SHORT = 4_000_000, 1000
# Three standard errors beyond these shares of a figure, and the forecast says so.
_TOLERANCE = {"volatility": 0.03, "value_at_risk": 0.05, "expected_shortfall": 0.05}
_NO_MOMENTS = (
    "Past the first date this model's volatility and expected shortfall are infinite, as the "
    "exponential of a fat-tailed shock has no mean. Build it with cap=8 to bound that shock."
)


class SimulationWarning(UserWarning):
    """A figure of a forecast would differ with another seed, or does not exist."""


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """The dates after the fitted data, with parameter uncertainty, labelled by target date.

    Means and volatilities are in closed form where the model has one. Other figures come from
    simulated paths, and `simulation_error` says how far another seed could move them.

    With ``cumulative=True`` a figure is that of the total up to its date. Simple returns from
    `afts.returns` are compounded; anything else is summed.

    Examples
    --------
    >>> ahead = fit.forecast(10, random_seed=1)
    >>> ten_day_var = ahead.value_at_risk(0.01, cumulative=True).iloc[-1]
    """

    history: pd.Series | pd.DataFrame
    index: pd.Index
    ahead: Ahead
    labels: Labels
    regimes: int = 0
    beta_columns: pd.Index | None = None

    @classmethod
    def of(
        cls,
        source: Source,
        some_draws: Callable[[int], Draws],
        horizon: int,
        paths: int | None,
        seed: Any,
        regressors: dict,
    ) -> Self:
        """`some_draws` gives at most so many draws, with their last filter states."""
        spec, data, y = source.spec, source.data, source.data["y"]
        count = whole_number(_PATHS if paths is None else paths, "paths", 1, _MOST_VALUES)
        longest = _MOST_VALUES // (count * y.size // len(y))
        horizon = whole_number(horizon, f"With {count:,} paths, horizon", 1, longest)
        index = _target_dates(y.index, horizon, regressors)
        future = spec.future(data, index, **regressors)
        if future.keys() & data.keys():
            plausibility.require_no_gap(y.index, index[0], "The future x")
            plausibility.require_regressors_alike(data, future)
        least = PATH_DRAWS * (2 if y.size <= _SHORT else 1)
        draws = some_draws(min(count, max(_FILTERED // (y.size * spec.filter_cost), least)))
        rng, labels = np.random.default_rng(seed), Labels.of(source)
        simulate = partial(spec.forecast, data, draws, future)
        ahead = Ahead(
            simulate(horizon, count, rng),
            spec.errors,
            {name: np.resize(draws[name], count) for name in spec.errors.shapes},
            size(draws),
            labels.units,
            partial(spec.moments, data, draws, future),
            partial(spec.has_moments, draws),
        )
        if paths is None and spec.has_quick_paths:
            ahead = replace(ahead, more_paths=partial(_more, simulate, rng.integers(2**63)))
        return cls(y, index, ahead, labels, spec.regime_count, betas.columns(source))

    @property
    def simulated(self) -> Arrays:
        return self.ahead.simulated

    @property
    def paths(self) -> pd.DataFrame:
        """The simulated `y`: a column for each path, or for each asset and path."""
        y, assets = self.simulated["y"], assets_of(self.history)
        columns = pd.RangeIndex(len(y), name="path")
        if assets is not None:
            columns = pd.MultiIndex.from_product([assets, columns])
        return pd.DataFrame(np.moveaxis(y, 0, -1).reshape(len(self.index), -1), self.index, columns)

    def mean(self, cumulative: bool = False) -> Any:
        """The predictive mean."""
        return self._labelled(self.ahead.mean(cumulative), "mean", cumulative)

    def volatility(self, cumulative: bool = False) -> Any:
        """The predictive standard deviation. If `cumulative`, it is always that of the sum."""
        return self._figure("volatility", self.ahead.volatility(cumulative), cumulative)

    def quantile(self, q: float | Sequence[float], cumulative: bool = False) -> Any:
        """The value that `y` falls below with probability `q`; a column each if several."""
        laws = self._laws(cumulative)
        if isinstance(q, int | float):
            return self._labelled(laws.quantile(q).to_numpy(), "quantile", cumulative, q)
        return pd.concat({one: laws.quantile(one) for one in q}, axis=1)

    def value_at_risk(
        self, level: float = 0.01, cumulative: bool = False, weights: Any = None
    ) -> Any:
        """The loss exceeded with probability `level`; with `weights`, that of a portfolio."""
        return self.portfolio(weights)._loss("value_at_risk", level, cumulative)

    def expected_shortfall(
        self, level: float = 0.025, cumulative: bool = False, weights: Any = None
    ) -> Any:
        """The mean loss beyond the value at risk; with `weights`, that of a portfolio."""
        return self.portfolio(weights)._loss("expected_shortfall", level, cumulative)

    def portfolio(self, weights: Any) -> Self:
        """The forecast of the weighted sum of the assets. Weights go by name, or else in order."""
        if weights is None:
            return self
        w = _in_asset_order(weights, assets_of(self.history))
        history = (self.history @ w).rename("portfolio")
        return replace(self, history=history, ahead=self.ahead.portfolio(w))

    def regime_probabilities(self) -> pd.DataFrame:
        """The share of paths in each regime."""
        if "regime" not in self.simulated:
            raise ValueError("This model has no regimes.")
        shares = (self.simulated["regime"][..., None] == np.arange(self.regimes)).mean(axis=0)
        return pd.DataFrame(shares, self.index).rename_axis(columns="regime")

    def betas(self, prob: float = 0.9) -> pd.DataFrame:
        """The mean and central interval of each beta."""
        if "beta" not in self.simulated or self.beta_columns is None:
            raise ValueError("This forecast has no betas.")
        return betas.bands(self.simulated["beta"], self.index, self.beta_columns, prob)

    def summary(
        self, level: float = 0.01, cumulative: bool = False, es_level: float | None = None
    ) -> pd.DataFrame:
        """The mean, volatility, VaR at `level`, and ES at `es_level`: by default, the same."""
        table, doubts = self._summary(level, cumulative, es_level or level)
        if doubts:
            warnings.warn(" ".join(doubts), SimulationWarning, stacklevel=2)
        return table

    def simulation_error(
        self, level: float = 0.01, cumulative: bool = False, es_level: float | None = None
    ) -> pd.DataFrame:
        """The standard errors of the `summary`'s volatility, VaR and ES."""
        figures = self._figures(level, cumulative, es_level or level)
        return self._table({name: error for name, (_, error) in figures.items()}, cumulative)

    def units(self, cumulative: bool = False, name: str | None = None) -> str:
        """What the figures are measured in, or else `name`, and what they take as known."""
        return self.labels.words(cumulative, name)

    def plot(self, cumulative: bool = False, ax: Any = None, units: str | None = None) -> Any:
        """A fan chart."""
        from pymc_afts import plots

        return plots.fan(self, cumulative, ax, units)

    def _laws(self, cumulative: bool) -> Laws:
        return Laws(self.ahead.laws(cumulative), self.index, assets_of(self.history))

    def _loss(self, name: str, level: float, cumulative: bool) -> Any:
        self.labels.require_returns()
        return self._figure(name, self._risk(level, cumulative)[name], cumulative, level)

    def _risk(self, level: float, cumulative: bool) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The VaR and the ES, each with its standard error."""
        blocks, level = self.ahead.laws(cumulative), tail_probability(level)
        each = [np.stack([_tail_risk(law, level) for law in block], axis=-1) for block in blocks]
        risk, risk_error, shortfall, shortfall_error = np.concatenate(each, axis=1)
        if cumulative and self.ahead.units and self.ahead.compounds:  # A holding can lose no more.
            risk, shortfall = np.minimum([risk, shortfall], self.ahead.units.whole)
        if len(self.index) > 1 and not self.ahead.has_moments():
            shortfall[1:], shortfall_error[1:] = np.inf, np.nan
        return {
            "value_at_risk": (risk, risk_error),
            "expected_shortfall": (shortfall, shortfall_error),
        }

    def _figures(self, level: float, cumulative: bool, es_level: float) -> dict[str, tuple]:
        figures = {"volatility": self.ahead.volatility(cumulative)}
        if not self.labels.of_level:
            figures |= self._risk(level, cumulative)
            if es_level != level:
                name = "expected_shortfall"
                figures[name] = self._risk(es_level, cumulative)[name]
        return figures

    def _summary(self, level: float, cumulative: bool, es_level: float) -> tuple[Any, list[str]]:
        figures = self._figures(level, cumulative, es_level)
        values = {"mean": self.ahead.mean(cumulative)} | {k: v for k, (v, _) in figures.items()}
        levels = {} if self.labels.of_level else {"level": level, "es_level": es_level}
        doubts = (self._doubt(name, *figure) for name, figure in figures.items())
        return self._table(values, cumulative, **levels), list(dict.fromkeys(filter(None, doubts)))

    def _table(self, columns: dict[str, np.ndarray], cumulative: bool, **rest: Any) -> pd.DataFrame:
        parts = {name: self._by_date(values, name) for name, values in columns.items()}
        return self.labels.table(parts, cumulative, **rest)

    def _by_date(self, values: np.ndarray, name: str) -> Any:
        return by_date_and_asset(values, self.index, assets_of(self.history), name)

    def _figure(self, name: str, figure: tuple, cumulative: bool, level: Any = None) -> Any:
        if doubt := self._doubt(name, *figure):
            warnings.warn(doubt, SimulationWarning, stacklevel=3 if level is None else 4)
        return self._labelled(figure[0], name, cumulative, level)

    def _labelled(self, values: np.ndarray, name: str, cumulative: bool, level: Any = None) -> Any:
        levels = {} if level is None else {"level": level}
        return self.labels.figure(self._by_date(values, name), name, cumulative, **levels)

    def _doubt(self, name: str, value: np.ndarray, error: np.ndarray) -> str:
        """Say so if a figure does not exist, or if another seed would give another."""
        if np.isinf(value).any():
            overflow = "The variance grows without bound: these parameters are explosive."
            return overflow if self.ahead.has_moments() else _NO_MOMENTS
        # A loss may be near zero by chance, so its error is also held against a shock's size.
        shock = np.median(self.simulated["volatility"], axis=0).reshape(value.shape)
        share = (error / np.maximum(abs(value), shock)).reshape(len(value), -1).max(axis=1)
        if not len(rough := self.index[3 * share > _TOLERANCE[name]]):
            return ""
        return (
            f"From {name_dates(rough[:1])} the {name.replace('_', ' ')} has a simulation error of "
            f"up to {share.max():.1%}: see simulation_error(). More paths= or draws= lower it."
        )

    def _shown(self) -> tuple[pd.DataFrame, str]:
        if "y" not in self.simulated:
            return self.betas(), "Beta, with 90% intervals. For figures of y, pass x=."
        table, doubts = self._summary(0.01, False, 0.025)
        heading = f"Units: {self.units()}."
        if "level" in table:
            heading += " Value at risk at 1%, and expected shortfall at 2.5%."
        names = [name for name in table.columns.unique(0) if name not in ("level", "es_level")]
        table = table[names].rename_axis(columns=[None] * table.columns.nlevels)
        return table, "\n".join([heading, *doubts])

    def __repr__(self) -> str:
        table, heading = self._shown()
        return f"{heading}\n{table.to_string(float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        table, heading = self._shown()
        return f"<p>{escape(heading)}</p>{table.to_html(float_format='{:.4g}'.format, border=0)}"


def _more(simulate: Any, seed: Any, steps: int, paths: int) -> np.ndarray:
    return simulate(steps, paths, np.random.default_rng([seed, steps]))["y"]


def _tail_risk(law: Any, level: float) -> np.ndarray:
    """By date: the VaR, its standard error over the law's paths, the ES, and its error."""
    quantile = law.quantile(level)
    below, depth = law.tail(quantile)
    beyond, scale = depth.mean(axis=1) / level, level * np.sqrt(depth.shape[1])
    # In a tail the density is about the probability over the mean depth.
    errors = beyond * below.std(axis=1) / scale, depth.std(axis=1) / scale
    return np.array([-quantile, errors[0], beyond - quantile, errors[1]])


def _in_asset_order(weights: Any, assets: pd.Index | None) -> np.ndarray:
    if assets is None:
        raise ValueError("weights need a model of several assets.")
    if isinstance(weights, dict | pd.Series):
        weights = pd.Series(weights)
        if len(unknown := weights.index.difference(assets)):
            raise ValueError(f"{unknown[0]!r} is not among the assets {list(assets)}.")
        weights = weights.reindex(assets, fill_value=0)
    weights = np.asarray(weights, dtype=float)
    if weights.shape != assets.shape or not np.isfinite(weights).all() or not weights.any():
        raise ValueError(f"weights must be {len(assets)} numbers, one for each of {list(assets)}.")
    return weights


def _target_dates(index: pd.Index, horizon: int, regressors: dict[str, Any]) -> pd.Index:
    """The dates of the future regressors if they have any, since those know the holidays."""
    for what, values in regressors.items():
        dates: Any = getattr(values, "index", None)
        if is_dated(dates):
            dates = on_calendar(dates, index, what)
            if len(ahead := dates[dates > index[-1]].unique()) >= horizon:
                return ahead[:horizon]
    return following_dates(index, horizon)
