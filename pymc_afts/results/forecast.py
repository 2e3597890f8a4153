"""Simulated paths from the last date, and the risk figures they give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pymc_afts.components.errors import Errors
from pymc_afts.components.mixture import Mixture
from pymc_afts.inputs import plausibility
from pymc_afts.inputs.dates import following_dates, is_dated
from pymc_afts.inputs.validation import require_same_calendar, whole_number
from pymc_afts.models.specification import Draws, Source
from pymc_afts.numerics.batches import Arrays, thin
from pymc_afts.results import betas
from pymc_afts.results.draws import PATH_DRAWS
from pymc_afts.results.laws import Laws, assets_of

_MOST_VALUES = 20_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Paths after the fitted data, with parameter uncertainty, labelled by target date.

    Each figure averages the exact law of a date's shock over the paths that lead up to it, so
    one step ahead there is no simulation error. With ``cumulative=True`` it is the figure of the
    sum of `y` up to that date, which for log returns is the holding-period return.

    Examples
    --------
    >>> ahead = fit.forecast(10, random_seed=1)
    >>> ten_day_var = ahead.value_at_risk(0.01, cumulative=True).iloc[-1]
    """

    history: pd.Series | pd.DataFrame
    index: pd.Index
    simulated: Arrays
    errors: Errors
    shape: Arrays
    """The parameters of the error law on each path."""
    regimes: int = 0
    beta_columns: pd.Index | None = None

    @classmethod
    def of(
        cls,
        source: Source,
        draws: Draws,
        horizon: int,
        paths: int,
        seed: Any,
        check_data: bool,
        regressors: dict,
    ) -> Self:
        spec, data, y = source.spec, source.data, source.data["y"]
        paths = whole_number(paths, "paths", 1, _MOST_VALUES)
        longest = _MOST_VALUES // (paths * y.size // len(y))
        horizon = whole_number(horizon, f"With {paths:,} paths, horizon", 1, longest)
        index = _target_dates(y.index, horizon, regressors)
        future, draws = spec.future(data, index, **regressors), thin(draws, min(paths, PATH_DRAWS))
        if check_data and future:
            plausibility.require_no_gap(y.index, index[0], "The future x")
            plausibility.require_regressors_alike(data, future)
        simulated = spec.forecast(data, draws, future, horizon, paths, np.random.default_rng(seed))
        shape = {name: np.resize(draws[name], paths) for name in spec.errors.shapes}
        return cls(y, index, simulated, spec.errors, shape, spec.regimes, betas.columns(source))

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
        return self._laws(cumulative).mean()

    def volatility(self, cumulative: bool = False) -> Any:
        """The predictive standard deviation."""
        return self._laws(cumulative).volatility()

    def quantile(self, q: float | Sequence[float], cumulative: bool = False) -> Any:
        """The value that `y` falls below with probability `q`; a column each if several."""
        laws = self._laws(cumulative)
        if isinstance(q, int | float):
            return laws.quantile(q)
        return pd.concat({one: laws.quantile(one) for one in q}, axis=1)

    def value_at_risk(
        self, level: float = 0.01, cumulative: bool = False, weights: Any = None
    ) -> Any:
        """The loss exceeded with probability `level`; with `weights`, that of a portfolio."""
        return self.portfolio(weights)._laws(cumulative).value_at_risk(level)

    def expected_shortfall(
        self, level: float = 0.025, cumulative: bool = False, weights: Any = None
    ) -> Any:
        """The mean loss beyond the value at risk; with `weights`, that of a portfolio."""
        return self.portfolio(weights)._laws(cumulative).expected_shortfall(level)

    def portfolio(self, weights: Any) -> Self:
        """The forecast of the weighted sum of the assets. Weights go by name, or else in order."""
        if weights is None:
            return self
        w, paths = _in_asset_order(weights, assets_of(self.history)), self.simulated
        exposure = paths["volatility"] * w
        variance = (exposure[..., None, :] @ paths["correlation"] @ exposure[..., None])[..., 0, 0]
        one = {"y": paths["y"] @ w, "mean": paths["mean"] @ w, "volatility": np.sqrt(variance)}
        return replace(self, history=(self.history @ w).rename("portfolio"), simulated=one)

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

    def summary(self, level: float = 0.01, cumulative: bool = False) -> pd.DataFrame:
        """The mean, volatility, value at risk and expected shortfall at `level`."""
        return pd.concat(self._laws(cumulative).table(level), axis=1)

    def plot(self, cumulative: bool = False, ax: Any = None, units: str | None = None) -> Any:
        """A fan chart."""
        from pymc_afts import plots

        return plots.fan(self, cumulative, ax, units)

    def _laws(self, cumulative: bool) -> Laws:
        y, loc, scale = (np.atleast_3d(self.simulated[k]).T for k in ("y", "mean", "volatility"))
        if cumulative:
            loc = loc + np.cumsum(y, axis=1) - y
        weight = np.broadcast_to(1 / y.shape[-1], y.shape[1:])
        block = [
            Mixture(weight, *law, self.errors, self.shape) for law in zip(loc, scale, strict=True)
        ]
        return Laws([block], self.index, assets_of(self.history))

    def __repr__(self) -> str:
        return self.summary().to_string(float_format="{:.4g}".format)

    def _repr_html_(self) -> str:
        return self.summary().to_html(float_format="{:.4g}".format, border=0)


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
            require_same_calendar(dates, index, what)
            if len(ahead := dates[dates > index[-1]].unique()) >= horizon:
                return ahead[:horizon]
    return following_dates(index, horizon)
