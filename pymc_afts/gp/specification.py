"""The model on posterior draws: likelihood terms, predictions, simulation and forecasts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pymc_afts.components.mixture import Mixture
from pymc_afts.gp import conditional, constancy, tables
from pymc_afts.gp.conditional import Predicted
from pymc_afts.gp.model import GPModel, Rows
from pymc_afts.gp.parameters import INFLATION
from pymc_afts.gp.regression import Regression
from pymc_afts.inputs import plausibility, validation
from pymc_afts.models.specification import Data, Draws
from pymc_afts.numerics.batches import Arrays, size, stack, thin

type Betas = tuple[np.ndarray, np.ndarray]

_FEW_DRAWS = 200
"""Enough for a mean over draws that varies little between them."""


@dataclass(frozen=True, kw_only=True)
class GPBeta(GPModel):
    """The specification of `afts.gp_beta`."""

    latent_names = ("beta", INFLATION)

    @property
    def subject(self) -> str:
        return "betas"

    @property
    def advice(self) -> dict[str, str]:
        scaled = "Pass variances by date as covariance=, such as those of a GARCH fit."
        return {
            "Ljung-Box": "Add lags of y or of the factors to x.",
            "ARCH-LM": scaled,
            "PIT": scaled if "nu" in self.shapes else 'Try dist="t".',
        }

    def at(self, draws: Draws, draw: int, root: np.ndarray | None) -> Regression:
        """The regression at one draw. ``root`` is the supplied one, if any."""
        v = {name: draws[name][draw, ...] for name in self.shapes}
        if root is None:
            is_full = "correlation" in v
            root = self.error_root(
                v["sigma"], np.linalg.cholesky(v["correlation"]) if is_full else None
            )
        return self.regression(v | {"root": root})

    def filtering(self, rows: Rows, draws: Draws) -> Iterator[Regression]:
        """Each draw's regression, in a form that looks at no later date."""
        for draw in range(size(draws)):
            regression = self.at(draws, draw, rows.root)
            if "nu" in draws:
                regression = conditional.reweighted(regression, rows.x, rows.y, draws["nu"][draw])
            yield regression

    def predicted(self, data: Data, draws: Draws, later: Data | None = None) -> Iterator[Predicted]:
        """Each draw's one-step moments: over the scored dates, or else over `later`."""
        rows, wanted = self._through(data, later)
        for regression in self.filtering(rows, draws):
            moments = conditional.predicted(regression, rows.x, rows.y)
            yield Predicted(*(part[wanted] for part in moments))

    def log_likelihood(self, data: Data, draws: Draws, later: Data | None = None) -> np.ndarray:
        rows, wanted = self._through(data, later)
        terms = np.empty((size(draws), len(rows.y[wanted])))
        for draw, regression in enumerate(self.filtering(rows, draws)):
            nu = _nu(draws, draw)
            terms[draw] = conditional.log_densities(regression, rows.x, rows.y, nu)[wanted]
        return terms

    def one_step(self, data: Data, draws: Draws, later: Data | None = None) -> list[Mixture]:
        moments = self.predicted(data, draws, later)
        laws = stack(({"loc": m.mean, "scale": m.sd} for m in moments), size(draws))
        weight = np.broadcast_to(1 / size(draws), laws["loc"].T.shape[1:])
        shape = {name: draws[name] for name in self.errors.shapes}
        by_asset = zip(laws["loc"].T, laws["scale"].T, strict=True)
        return [Mixture(weight, loc, scale, self.errors, shape) for loc, scale in by_asset]

    def volatility(self, data: Data, draws: Draws) -> np.ndarray:
        if self.assets > 1:
            raise ValueError("volatility() is for one asset. For many, see sigma and predict().")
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
        regression = self.at(draws, 0, _roots(future))
        beta = conditional.prior_betas(regression, steps, rng)
        path = self._observe(regression, tables.factor_values(future), beta, _nu(draws, 0), rng)
        return self._labelled(data, path)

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
        known = pd.concat([data["x"], future["x"]]) if "x" in future else data["x"]
        x, root = tables.factor_values({"x": known})[len(rows.y) :][:steps], _roots(future)
        result: Arrays = {}
        for draw, fitted in enumerate(self.filtering(rows, draws)):
            own = np.arange(draw, paths, size(draws))
            beta = conditional.future_betas(fitted, rows.x, rows.y, (len(own), steps), rng)
            ahead = self.at(draws, draw, root)
            part = self._observe(ahead, x, beta, _nu(draws, draw), rng)
            if self.assets > 1:
                unit = ahead.root / np.linalg.norm(ahead.root, axis=-1, keepdims=True)
                part["correlation"] = (unit @ unit.mT).reshape(1, -1, self.assets, self.assets)
            result = result or {k: np.empty((paths, *a.shape[1:])) for k, a in part.items()}
            for name, values in part.items():
                result[name][own] = values
        return result

    def smoothed_betas(self, data: Data, draws: Draws, rng: np.random.Generator) -> Betas:
        """Beta's mean given all the data, and a path for each draw."""
        if "beta" in draws:
            return draws["beta"].mean(axis=0), draws["beta"]
        if "nu" in draws and INFLATION not in draws and draws["amplitude"].any():
            raise ValueError(f"With t errors the posterior must hold beta or {INFLATION}.")
        rows = self.rows(data)
        each = (self.at(draws, draw, rows.root) for draw in range(size(draws)))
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

    def hedged(self, data: Data, draws: Draws, later: Data) -> dict[str, Any]:
        rows, wanted = self._through(data, later)
        dates, draws = np.arange(len(rows.y))[wanted], thin(draws, _FEW_DRAWS)
        recent = np.maximum(dates - constancy.ROLLING_WINDOW, 0)
        betas = {
            "gp": sum(law.beta for law in self.predicted(data, draws, later)) / size(draws),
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

    def later(self, data: Data, y: Any, check_data: bool = True, **regressors: Any) -> Data:
        y = tables.later_assets(y, data["y"])
        for before, after in zip(_columns(data["y"]), _columns(y), strict=True):
            if check_data:
                plausibility.require_continuation(before, after)
        fitted = {name: frame for name, frame in data.items() if name != "y"}
        given = tables.regressor_tables(regressors, tables.asset_names(data))
        return {"y": y} | validation.matching_regressors(fitted, given, y.index)

    def future(self, data: Data, index: pd.Index, **regressors: Any) -> Data:
        """The factors of the last `lag` future dates act beyond the horizon, and are not needed."""
        given, needed = (
            tables.regressor_tables(regressors, tables.asset_names(data)),
            index[: max(len(index) - self.lag, 0)],
        )
        x, fitted = given.pop("x", None), {k: v for k, v in data.items() if k == "covariance"}
        future = validation.matching_regressors(fitted, given, index)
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

    def _through(self, data: Data, later: Data | None) -> tuple[Rows, slice]:
        """The rows up to the end of `later`, and those of them that are asked about."""
        if later is None:
            return self.rows(data), slice(None)
        whole = {name: pd.concat([data[name], later[name]]) for name in data}
        return self.rows(whole), slice(len(self.scored(data)), None)

    def _gathered(self, pairs: Iterator[tuple[np.ndarray, np.ndarray]], draws: Draws) -> Betas:
        """The average of each draw's mean, and all of their paths."""
        total = 0.0
        for draw, (mean, path) in enumerate(pairs):
            if not draw:
                paths = np.empty((size(draws), len(path), *self.shapes["level"].values()))
            total, paths[draw] = total + mean, path.reshape(paths.shape[1:])
        return np.reshape(total, paths.shape[1:]) / size(draws), paths

    def _observe(
        self, regression: Regression, x: np.ndarray, beta: np.ndarray, nu: Any, rng: Any
    ) -> Arrays:
        """Draw y along each path of beta. A single asset or factor gets no axis."""
        mean = regression.mean(x, beta)
        errors = (regression.root @ rng.standard_normal((*mean.shape, 1)))[..., 0]
        if nu is not None:
            errors *= np.sqrt((nu - 2) / rng.chisquare(nu, (*mean.shape[:-1], 1)))
        sd = np.broadcast_to(np.linalg.norm(regression.root, axis=-1), mean.shape)
        path = {"y": mean + errors, "mean": mean, "volatility": sd, "shock": errors / sd}
        path = {name: a if self.assets > 1 else a[..., 0] for name, a in path.items()}
        return path | {"beta": beta.reshape(*beta.shape[:-2], *self.shapes["level"].values())}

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


def _nu(draws: Draws, draw: int) -> float | None:
    return draws["nu"][draw] if "nu" in draws else None


def _roots(data: Data) -> np.ndarray | None:
    return tables.roots(data["covariance"]) if "covariance" in data else None


def _columns(y: pd.Series | pd.DataFrame) -> list[pd.Series]:
    return [series for _, series in pd.DataFrame(y).items()]


def _by_position(table: Any) -> Any:
    return table.reset_index(drop=True) if isinstance(table, pd.Series | pd.DataFrame) else table
