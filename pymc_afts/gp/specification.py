"""The model on posterior draws: likelihood terms, predictions, simulation and forecasts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pymc_afts.components.mixture import Mixture
from pymc_afts.gp import conditional, constancy, simulation, tables
from pymc_afts.gp.conditional import Predicted
from pymc_afts.gp.filtering import BATCH, GPFilter
from pymc_afts.gp.parameters import INFLATION
from pymc_afts.inputs import validation
from pymc_afts.models.moments import Moments
from pymc_afts.models.specification import Data, Draws
from pymc_afts.numerics.batches import Arrays, batches, evaluate, size, stack, thin

type Betas = tuple[np.ndarray, np.ndarray]

_FEW_DRAWS = 200
"""Enough for a mean over draws that varies little between them."""


class _BetasAlone(dict):
    """The paths of a forecast that was given no factors. Beta needs none, but y does."""

    def __missing__(self, name: str) -> None:
        raise ValueError(
            "This forecast has only betas(). For figures of y, pass x= with the factors' values "
            "on the future dates, and covariance= if it was supplied by date."
        )


@dataclass(frozen=True, kw_only=True)
class GPBeta(GPFilter):
    """The specification of `afts.gp_beta`."""

    @property
    def latent_names(self) -> tuple[str, ...]:
        """The variables by date that a posterior may hold."""
        return () if self.variance else ("beta", INFLATION)

    @property
    def subject(self) -> str:
        return "betas"

    @property
    def has_quick_paths(self) -> bool:
        return self.variance is not None and self.assets == self.factors == 1

    @property
    def advice(self) -> dict[str, str]:
        scaled = 'Try variance="gjr_garch".' if self.variance else 'Try variance="garch".'
        skewed = 'Try dist="skewt".' if self.variance and self.assets == 1 else scaled
        return {
            "Ljung-Box": "Add lags of y or of the factors to x.",
            "ARCH-LM": scaled,
            "PIT": skewed if "nu" in self.shapes else 'Try dist="t".',
        }

    def predicted(self, data: Data, draws: Draws, later: Data | None = None) -> Iterator[Predicted]:
        """Each draw's one-step moments: over the scored dates, or else over `later`."""
        rows, wanted = self.through(data, later)
        for regression in self.filtering(rows, draws, wanted.start):
            moments = conditional.predicted(regression, rows.x, rows.y)
            yield Predicted(*(part[wanted] for part in moments))

    def log_likelihood(self, data: Data, draws: Draws, later: Data | None = None) -> np.ndarray:
        (rows, wanted), terms = self.through(data, later), []
        if self.variance is None and not self.has_multipliers:
            each = (one.log_density(rows.x, rows.y) for one in self.regressions(rows, draws))
            return stack(({"logp": logp[wanted]} for logp in each), size(draws))["logp"]

        def surprises(regression: Any) -> Arrays:
            if self.has_multipliers:
                return conditional.surprises_before_weighting(regression, rows.x, rows.y)
            return regression.surprises(rows.x, rows.y)

        for some in batches(draws, len(rows.y), BATCH):
            found = stack(map(surprises, self.filtering(rows, some, wanted.start)), size(some))
            given = {name: values[:, wanted] for name, values in found.items()}
            given |= {name: some[name] for name in self.errors.shapes}
            terms.append(evaluate(lambda v: {"logp": self.law.log_density(v, v)}, given)["logp"])
        return np.concatenate(terms)

    def one_step(self, data: Data, draws: Draws, later: Data | None = None) -> list[Mixture]:
        moments = self.predicted(data, draws, later)
        laws = stack(({"loc": m.mean, "scale": m.sd} for m in moments), size(draws))
        weight = np.broadcast_to(1 / size(draws), laws["loc"].T.shape[1:])
        shape = {name: draws[name] for name in self.errors.shapes}
        by_asset = zip(laws["loc"].T, laws["scale"].T, strict=True)
        return [Mixture(weight, loc, scale, self.errors, shape) for loc, scale in by_asset]

    def volatility(self, data: Data, draws: Draws) -> np.ndarray:
        if self.assets > 1:
            raise ValueError("volatility() is for one asset. For many, use predict().")
        return stack(({"sd": m.sd[:, 0]} for m in self.predicted(data, draws)), size(draws))["sd"]

    def simulate(
        self, data: Data, draws: Draws, steps: int, rng: np.random.Generator, **regressors: Any
    ) -> pd.DataFrame:
        own = {"x": data["x"].iloc[: len(self.scored(data))]}
        own |= {"covariance": data["covariance"].iloc[self.lag :]} if "covariance" in data else {}
        own = {name: frame.iloc[:steps].reset_index(drop=True) for name, frame in own.items()}
        given = tables.regressor_tables(regressors, tables.asset_names(data))
        given = {name: _by_position(table) for name, table in given.items()}
        future = validation.matching_regressors(own, own | given, pd.RangeIndex(steps))
        start = simulation.from_prior(self, self.rows(data), draws, steps, rng)
        path = simulation.observe(self, start, draws, tables.factor_values(future), future, rng)
        reported = ("y", "mean", "volatility", "shock", "beta")
        return self._labelled(data, {name: self._trimmed(path)[name][0] for name in reported})

    def forecast(
        self,
        data: Data,
        draws: Draws,
        future: Data,
        steps: int,
        paths: int,
        rng: np.random.Generator,
    ) -> Arrays:
        rows, draws = self.rows(data), thin(draws, paths)
        start = simulation.from_data(self, rows, draws, (paths, steps), rng)
        known = pd.concat([data["x"], future["x"]]) if "x" in future else data["x"]
        x = tables.factor_values({"x": known})[len(rows.y) :][:steps]
        if len(x) < steps or ("covariance" in data and "covariance" not in future):
            return _BetasAlone(self._trimmed({"beta": start.beta}))
        return self._trimmed(simulation.observe(self, start, draws, x, future, rng))

    def moments(self, data: Data, draws: Draws, future: Data, paths: Arrays) -> Moments:
        return simulation.moments(self, draws, paths)

    def has_moments(self, draws: Draws) -> bool:
        return self.variance is None or self.equation.has_moments(draws)

    def smoothed_betas(self, data: Data, draws: Draws, rng: np.random.Generator) -> Betas:
        """Beta's mean given all the data, and a path for each draw."""
        if "beta" in draws:
            return draws["beta"].mean(axis=0), draws["beta"]
        if self.has_multipliers and INFLATION not in draws and draws["amplitude"].any():
            raise ValueError(f"With t errors the posterior must hold beta or {INFLATION}.")
        rows = self.rows(data)
        each = self.regressions(rows, draws)
        inflations = draws.get(INFLATION, [None] * size(draws))
        given = (replace(one, inflation=w) for one, w in zip(each, inflations, strict=True))
        return self._gathered(
            (conditional.smoothed(one, rows.x, rows.y, rng) for one in given), draws
        )

    def predicted_betas(self, data: Data, draws: Draws, rng: np.random.Generator) -> Betas:
        """Beta's mean given earlier dates, and for each draw a value from each date's law."""
        shocks = ndtri((rng.permutation(size(draws)) + 0.5) / size(draws))
        laws = zip(self.predicted(data, draws), shocks, strict=True)
        return self._gathered(((m.beta, m.beta + z * m.beta_variance**0.5) for m, z in laws), draws)

    def beta_moments(self, data: Data, draws: Draws, later: Data) -> Betas:
        """Beta's mean and standard deviation on each `later` date, given the dates before it."""
        draws = thin(draws, _FEW_DRAWS)
        laws = self.predicted(data, draws, later)
        total = sum(np.stack([law.beta, law.beta**2 + law.beta_variance]) for law in laws)
        mean, square = np.divide(total, size(draws))
        return mean, np.sqrt(np.maximum(square - mean**2, 0.0))

    def less_hedges(self, data: Data, later: Data, predicted: np.ndarray) -> dict[str, Any]:
        """`later`'s y less its hedge: by the `predicted` betas, and by least-squares ones."""
        rows, wanted = self.through(data, later)
        dates = np.arange(len(rows.y))[wanted]
        recent = np.maximum(dates - constancy.ROLLING_WINDOW, 0)
        betas = {
            "gp": predicted,
            "static": constancy.least_squares(rows.x, rows.y, np.zeros(1, int), dates[:1]),
            "rolling": constancy.least_squares(rows.x, rows.y, recent, dates),
        }
        hedges = {kind: (rows.x[wanted] * beta).sum(axis=-1) for kind, beta in betas.items()}
        return {kind: later["y"] - h.reshape(later["y"].shape) for kind, h in hedges.items()}

    def remarks(self, data: Data, draws: Draws) -> list[str]:
        draws = thin(draws, _FEW_DRAWS)
        amplitudes = draws["amplitude"].reshape(-1, self.factors)
        moving, remarks = self.log_likelihood(data, draws).sum(axis=1), []
        for d, name in enumerate(tables.factor_names(data)):
            still = (amplitudes * (np.arange(self.factors) != d)).reshape(draws["amplitude"].shape)
            gain = moving - self.log_likelihood(data, draws | {"amplitude": still}).sum(axis=1)
            subject = "Beta" if self.factors == 1 else f"The beta on {name}"
            remarks.append(constancy.movement(subject, amplitudes[:, d], gain))
        return remarks

    def later(self, data: Data, y: Any, **regressors: Any) -> Data:
        """A regressor may be missing if the date that it acts on is. Its mean then stands in."""
        y, later = tables.later_assets(y, data["y"]), {}
        given = tables.regressor_tables(regressors, tables.asset_names(data))
        fitted = {name: frame for name, frame in data.items() if name != "y"}
        unseen = pd.DataFrame(y).isna().all(axis=1)
        unused = unseen & unseen.shift(-self.lag, fill_value=False)
        for name, frame in validation.matching_regressors(fitted, given, y.index, unused).items():
            later[name] = frame.fillna(fitted[name].mean())
        return {"y": y} | later

    def future(self, data: Data, index: pd.Index, **regressors: Any) -> Data:
        """The factors of the last `lag` future dates act beyond the horizon, and are not needed."""
        given = tables.regressor_tables(regressors, tables.asset_names(data))
        if not given:
            return {}
        x, fitted = given.pop("x", None), {k: v for k, v in data.items() if k == "covariance"}
        future = validation.matching_regressors(fitted, given, index)
        needed = index[: max(len(index) - self.lag, 0)]
        if x is None and not len(needed):
            return future
        dates = index if x is not None and len(x) == len(index) else needed
        return future | validation.matching_regressors({"x": data["x"]}, {"x": x}, dates)

    def beta_columns(self, data: Data) -> pd.Index:
        """The labels of the paths: by asset, by factor, or by both."""
        names = {"asset": tables.asset_names(data), "factor": tables.factor_names(data)}
        dims = list(self.shapes["level"]) or ["factor"]
        columns = pd.MultiIndex.from_product([names[dim] for dim in dims], names=dims)
        return columns if len(dims) > 1 else columns.get_level_values(0)

    def _gathered(self, pairs: Iterator[tuple[np.ndarray, np.ndarray]], draws: Draws) -> Betas:
        """The average of each draw's mean, and all of their paths."""
        total = 0.0
        for draw, (mean, path) in enumerate(pairs):
            if not draw:
                paths = np.empty((size(draws), len(path), *self.shapes["level"].values()))
            total, paths[draw] = total + mean, path.reshape(paths.shape[1:])
        return np.reshape(total, paths.shape[1:]) / size(draws), paths

    def _trimmed(self, paths: Arrays) -> Arrays:
        """A single asset or factor gets no axis."""
        trimmed = {name: a if self.assets > 1 else a[..., 0] for name, a in paths.items()}
        beta = paths["beta"]
        return trimmed | {"beta": beta.reshape(*beta.shape[:2], *self.shapes["level"].values())}

    def _labelled(self, data: Data, path: Arrays) -> pd.DataFrame:
        """A table in which ``["y"]`` and ``["beta"]`` are each a Series if they have one column."""
        if self.assets == self.factors == 1:
            return pd.DataFrame(path)
        betas = self.beta_columns(data).map(
            lambda c: f"{c[0]}:{c[1]}" if isinstance(c, tuple) else c
        )
        frames = {}
        for name, values in path.items():
            labels = betas if name == "beta" else tables.asset_names(data)
            columns = labels if values.ndim > 1 else [""]
            frames[name] = pd.DataFrame(values.reshape(len(values), -1), columns=columns)
        return pd.concat(frames, axis=1)


def _by_position(table: Any) -> Any:
    return table.reset_index(drop=True) if isinstance(table, pd.Series | pd.DataFrame) else table
