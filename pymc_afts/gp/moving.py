"""Errors whose variance moves, and may be fat-tailed, with no parameter for each date.

    Var(error[t, a]) = relative_sd[a]^2 h[t, a] + sum_d (white_noise[d] x[t, a, d])^2

Each asset's h follows one `Variance` equation. Its shock is the residual from the level of beta,
shrunk by the share of it that beta's movement would explain. So h depends on earlier data alone,
and the filter takes it as known.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_afts.components.errors import Errors
from pymc_afts.components.parameters import Tensors
from pymc_afts.components.variances import Variance
from pymc_afts.gp.errors import likely_multiplier
from pymc_afts.gp.kernels import namespace
from pymc_afts.gp.regression import Regression, Split
from pymc_afts.models.moments import exist
from pymc_afts.numerics.batches import Arrays, evaluate, recur_draws
from pymc_afts.numerics.recursion import recur

PREFIX = "variance::"
"""Starts the names of the equation's parameters, so that GARCH's beta is not the regression's."""


@dataclass(frozen=True, kw_only=True)
class MovingRegression(Regression):
    """``root`` is that of the errors' correlation, and ``variance`` (T, A) is from `Equation`.

    With a beta per asset, each is filtered alone and their one-step errors are correlated.
    ``state`` is the equation's after the last date.
    """

    relative_sd: Any
    white_noise: Any
    nu: Any = None
    variance: Any = None
    state: Any = None

    @property
    def error_variance(self) -> Any:
        return self.variance

    @property
    def is_separable(self) -> bool:
        return not self.shared

    @property
    def _rotates(self) -> bool:
        return False

    def drivers(self, x: Any, **known: Any) -> dict[str, Any]:
        """Return the rows of `Equation.step`, each (..., T, A)."""
        rows = known | {
            "relative": self.relative_sd**2,
            "white": (x**2 * self.white_noise**2).sum(axis=-1),
            "spread": self._signal(x),
        }
        ones = namespace(known["residual"]).ones_like(known["residual"])
        return {name: values * ones for name, values in rows.items() if values is not None}

    def past_drivers(self, x: Any, y: Any) -> dict[str, Any]:
        return self.drivers(x, residual=self.residual(x, y), observed=self.gaps.observed)

    def _whiten(self, x: Any, residual: Any) -> Split:
        xp, sd = namespace(self.variance), self.variance**0.5
        split = super()._whiten(x / sd[..., None], residual / sd)
        log_jacobian = split.log_jacobian - self.gaps.fill(xp.log(sd)).sum(axis=1)
        return split._replace(loadings=x, log_jacobian=log_jacobian)

    def _weighted(self, split: Split) -> Split:
        """Under a t, a large residual probably had a large variance, so it says less of beta."""
        if self.nu is None:
            return split
        distance = split.y**2 / (split.noise + self._signal(split.design))
        noise = split.noise * likely_multiplier(self.nu, distance)
        return split._replace(noise=noise, excess=noise - split.noise)

    def _standardised(self, error: Any, variance: Any) -> tuple[Any, Any]:
        white, log_jacobian = super()._standardised(error, variance)
        if self.shared or self.diagonal:
            return white, log_jacobian
        whiten = self.whitening
        return whiten(self.gaps.fill(white)), log_jacobian + whiten.log_jacobian


@dataclass(frozen=True)
class Equation:
    """A `Variance` run over each asset's dates, which compiles once for any number of assets."""

    part: Variance
    errors: Errors

    def own[T](self, values: dict[str, T]) -> dict[str, T]:
        """Pick what the part takes, by its own names, from the model's parameters."""
        law = {name: values[name] for name in self.errors.shapes}
        return law | {name: values[PREFIX + name] for name in self.part.shapes}

    def step(self, state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        """To simulate, a row has the error's ``z``, and its ``residual`` lacks the error."""
        h = self.part.predict(state, {}, p)
        variance = row["relative"] * h + row["white"]
        residual = row["residual"] + (pt.sqrt(variance) * row["z"] if "z" in row else 0.0)
        shock = residual * pt.sqrt(h / (variance + row["spread"]))
        following = self.part.update(state, shock, h, row, p)
        if "observed" in row:
            skipped = self.part.skip(state, pt.sqrt(h), h, row, p)
            following = _either(row["observed"], following, skipped)
        return following, {"variance": variance, "h": h}

    def on_tensors(self, rows: Tensors, backcast: TensorVariable, v: Tensors) -> TensorVariable:
        """Return the errors' variance (T, A). The assets run end to end, each from the start."""

        def step(state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
            if "first" in row:
                state = _either(row["first"], self.part.start(p["backcast"], p), state)
            return self.step(state, row, p)

        like, p = rows["residual"], self.own(v) | {"backcast": backcast}
        if "observed" in rows:
            p |= self.part.for_skipping(self.errors, p)
        if like.type.shape[1] != 1:
            rows = rows | {"first": pt.zeros_like(like)[0].set(1.0)}
        in_turn = {name: values.T.ravel() for name, values in rows.items()}
        _, outputs = recur(step, self.part.start(backcast, p), in_turn, p)
        return pt.specify_shape(outputs["variance"].reshape(like.T.shape).T, like.type.shape)

    def has_moments(self, draws: Arrays) -> bool:
        return exist(self.part, self.errors, self.own(draws))

    def start(self, backcast: float, draws: Arrays, assets: int) -> Arrays:
        """Return the first states, each (draws, A, ...)."""
        state = evaluate(lambda p: self.part.start(pt.constant(backcast), p), self.own(draws))
        return {name: values[:, None].repeat(assets, axis=1) for name, values in state.items()}

    def on_arrays(self, state: Arrays, rows: Arrays, draws: Arrays) -> tuple[Arrays, Arrays]:
        """Return the last states and the outputs. Rows are (N, T, A), and take draws in turn."""
        (count, dates, assets), p = rows["residual"].shape, self.own(draws)
        if "observed" in rows:
            p |= evaluate(partial(self.part.for_skipping, self.errors), p)
        last, outputs = recur_draws(
            self.step,
            {name: a.reshape(len(a) * assets, *a.shape[2:]) for name, a in state.items()},
            {name: a.mT.reshape(-1, dates) for name, a in rows.items()},
            {name: a.repeat(assets, axis=0) for name, a in p.items()},
        )
        return (
            {name: a.reshape(count, assets, *a.shape[1:]) for name, a in last.items()},
            {name: a.reshape(count, assets, dates).mT for name, a in outputs.items()},
        )


def _either(condition: TensorVariable, first: Tensors, second: Tensors) -> Tensors:
    return {name: pt.switch(condition, first[name], second[name]) for name in first}
