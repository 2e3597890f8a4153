"""The structure of a model of one series, and the `pm.Model` that it declares."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from numpy.lib.stride_tricks import sliding_window_view
from pytensor.tensor import NoneConst

from pymc_afts.components.means import EXPRESSION
from pymc_afts.components.observed import declare_y
from pymc_afts.components.parameters import (
    Parameters,
    Shapes,
    Tensor,
    Tensors,
    data_by_date,
    fixed_data,
)
from pymc_afts.inputs.dates import plain_dates
from pymc_afts.models import gaps
from pymc_afts.models.process import Process
from pymc_afts.models.regimes.base import Likelihood
from pymc_afts.models.specification import Data, Draws, Sampling, Specification
from pymc_afts.numerics.batches import Arrays
from pymc_afts.numerics.recursion import recur
from pymc_afts.parts import External

_REGRESSOR_DIMS = {"x": "regressor", "variance_x": "variance_regressor"}


@dataclass(frozen=True, kw_only=True)
class SeriesModel(Process, Specification):
    @property
    def title(self) -> str:
        equations = self.regimes.title(self.mean.title, self.variance.title)
        return f"{equations}, {self.errors.title} errors"

    @property
    def shapes(self) -> Shapes:
        return self.regimes.shapes(self.own_shapes)

    @property
    def prior_names(self) -> list[str]:
        persistence = ["persistence"] * ("shock_lag" in self.shapes.get("alpha", {}))
        return super().prior_names + persistence + self.regimes.prior_names

    @property
    def by_date(self) -> tuple[str, ...]:
        return () if getattr(self.mean, "expression", None) is None else (EXPRESSION,)

    @property
    def regime_count(self) -> int:
        return self.regimes.count

    @property
    def conditioned(self) -> int:
        """How many first observations are conditioned on, and not scored."""
        return max(self.mean.memory[0], self.regimes.memory)

    @property
    def sampling(self) -> Sampling:
        plain = Sampling(0.9, has_jumps=True) if self.variance.has_jumps else Sampling()
        return self.regimes.sampling(plain)

    def sampled(self) -> Self:
        return replace(self, regimes=self.regimes.sampled(dict(self.priors)))

    def is_spike(self, data: Data, draw: Draws) -> bool:
        return self.regimes.is_spike(self, draw) and data["y"].dropna().duplicated().any()

    def as_values(self, params: Any) -> Arrays:
        values = super().as_values(params)
        self.regimes.require_valid(values)
        return values

    def scored(self, data: Data) -> pd.Index:
        return data["y"].index[self.conditioned :]

    def known(self, data: Data) -> Arrays:
        """What the start-up and the default priors take from the data."""
        y = data["y"].to_numpy()
        seen = np.flatnonzero(~np.isnan(y))
        known = {
            "presample": np.interp(np.arange(self.conditioned), seen, y[seen]),
            "backcast": self.initial_variance or y[seen].var(),
            "y_scale": y[seen].std(),
            "y_mean": y[seen].mean(),
        }
        for name in data.keys() & _REGRESSOR_DIMS:
            x = data[name].to_numpy()[seen]
            known |= {f"{name}_scale": x.std(axis=0), f"{name}_mean": x.mean(axis=0)}
        known |= self.regimes.known(y)
        return {name: np.array(value, dtype=float) for name, value in sorted(known.items())}

    def rows(self, data: Data, later: Data | None = None) -> Arrays:
        """What the steps are given of each scored date, or else of each `later` one."""
        own, skip = (data, self.conditioned) if later is None else (later, 0)
        rows = {k: own[k].to_numpy()[skip:] for k in ("y", *_REGRESSOR_DIMS) if k in own}
        if np.isnan(rows.get("y", 0.0)).any():
            for name in rows.keys() - {"y"}:  # On a date with no y, they may be missing too.
                rows[name] = np.where(np.isnan(rows[name]), data[name].mean(), rows[name])
            rows[gaps.MISSING] = np.isnan(rows["y"]).astype(float)
        return rows

    def declare(self, data: Data) -> tuple[Tensor, Tensors]:
        date, scored = self._add_coords(data), self.rows(data)
        known = {name: fixed_data(name, value) for name, value in self.known(data).items()}
        rows = {name: data_by_date(f"{name}_data", values) for name, values in scored.items()}
        if self.by_date:
            rows[EXPRESSION] = pm.Deterministic(EXPRESSION, self._expression(data), dims=date)

        def with_lags() -> Arrays:
            lags = sliding_window_view(data["y"].to_numpy()[:-1], self.conditioned)[:, ::-1]
            return scored | {"lags": lags}

        p = Parameters(dict(self.priors), self.shapes, known["y_scale"], known["y_mean"])
        p.update(known)
        self.regimes.declare(self, p, Likelihood(with_lags, partial(self.terms, known, rows)))
        parameters = {name: p[name] for name in self.shapes}
        return self._observed(known, rows, parameters, date), parameters

    def terms(self, known: Tensors, rows: Tensors, p: Tensors) -> Tensor:
        """Each date's log density given the earlier ones."""
        return self.run(self.score_step, known, rows, p)[1]["logp"]

    def run(
        self, step: Callable, known: Tensors, rows: Tensors, p: Tensors
    ) -> tuple[Tensors, Tensors]:
        """One of the steps over all dates, from the start-up, as tensors."""
        first = {name: values[0] for name, values in rows.items()}
        return recur(step, self.start(known, first, p), rows, p | self.for_gaps(p, rows))

    def _add_coords(self, data: Data) -> str:
        model = pm.modelcontext(None)
        coords = {dim: range(n) for dims in self.shapes.values() for dim, n in dims.items()}
        for name in data.keys() & _REGRESSOR_DIMS:
            coords[_REGRESSOR_DIMS[name]] = data[name].columns.map(str)
        coords["date"] = plain_dates(self.scored(data)).to_numpy()
        model.add_coords({model.name_for(dim): labels for dim, labels in coords.items()})
        return model.name_for("date")

    def _expression(self, data: Data) -> Tensor:
        expression = self.mean.expression  # type: ignore[attr-defined]
        if isinstance(expression, External) or expression.type.shape != data["y"].shape:
            raise ValueError("This model's mean= belongs to the model that it was built in.")
        return expression[self.conditioned :]

    def _observed(self, known: Tensors, rows: Tensors, p: Tensors, date: str) -> Tensor:
        regressors = {name: values for name, values in rows.items() if name != "y"}
        groups = {name: known[name] for name in ("presample", "backcast")}, regressors, p

        def regroup(values: Tensors) -> list[Tensors]:
            return [{name: values[name] for name in group} for group in groups]

        def logp(y: Tensor, values: Tensors) -> Tensor:
            known, rows, p = regroup(values)
            if self.regimes.scores_itself:
                return pt.zeros(y.shape)
            return self.terms(known, rows | {"y": y}, p)

        def draw(values: Tensors, size: Any) -> Tensor:
            known, rows, p = regroup(values)
            rows.pop(gaps.MISSING, None)
            # PyMC also calls this with no size, to count dimensions.
            size = (1,) if size.type == NoneConst.type else size
            noise = {"shock": self.errors.draw(p, size), "uniform": pm.Uniform.dist(size=size)}
            return self.run(self.simulate_step, known, rows | noise, p)[1]["y"]

        inputs = groups[0] | regressors | p
        return declare_y(inputs, logp, draw, (date,), type(self.variance).__name__)
