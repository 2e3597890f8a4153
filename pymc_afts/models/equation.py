"""A mean, a variance and a law of errors, joined as y[t] = mean + sqrt(variance) z[t]."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pymc as pm
import pytensor.tensor as pt

from pymc_afts.components.errors import Errors
from pymc_afts.components.means import Mean
from pymc_afts.components.parameters import RAW, Parameters, Shapes, Tensor, Tensors
from pymc_afts.components.roots import half_life
from pymc_afts.components.variances import Constant, Variance
from pymc_afts.models import gaps
from pymc_afts.parts import Part


class Outlook(NamedTuple):
    """The law of the next observation: one entry for each hidden state, or scalars if none."""

    weight: Tensor
    loc: Tensor
    variance: Tensor
    doubt: Any = None
    """The part of the variance that is due to lags that were not observed."""
    pull: Any = None
    """The observation's covariance with those lags."""

    @property
    def mean(self) -> Tensor:
        return (self.weight * self.loc).sum()

    @property
    def volatility(self) -> Tensor:
        if not self.weight.ndim:
            return pt.sqrt(self.variance)
        return pt.sqrt((self.weight * (self.variance + (self.loc - self.mean) ** 2)).sum())


@dataclass(frozen=True, kw_only=True)
class Equation(Part):
    """What holds within one regime."""

    mean: Mean
    variance: Variance
    errors: Errors
    initial_variance: float | None = None
    variance_regressors: int = 0

    @property
    def is_constant(self) -> bool:
        return isinstance(self.variance, Constant)

    @property
    def own_shapes(self) -> Shapes:
        parts = [self.mean.shapes, self.variance.shapes, self.errors.shapes]
        if self.variance_regressors:
            parts.append({"variance_coef": {"variance_regressor": self.variance_regressors}})
        names = [name for shapes in parts for name in shapes]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"Two parts of the model have a parameter named {twice[0]!r}.")
        return {name: dims for shapes in parts for name, dims in shapes.items()}

    def begin(self, known: Tensors, row: Tensors, p: Tensors) -> Tensors:
        """The first state, from the `presample` and `backcast` among `known`, and the first row."""
        if self.initial_variance is None:
            variance = self.variance.start(known["backcast"], p)
        else:
            variance = self.variance.start_at(known["backcast"], row, p)
        return self.mean.start(known["presample"], p) | variance

    def conditional(self, state: Tensors, row: Tensors, p: Tensors) -> Outlook:
        variance = self.variance.predict(state, row, p)
        if gaps.COVARIANCE not in state:
            return Outlook(pt.ones(()), self.mean.predict(state, row, variance, p), variance)
        loc, doubt, pull = gaps.predict(lambda s: self.mean.predict(s, row, variance, p), state)
        return Outlook(pt.ones(()), loc, variance + doubt, doubt, pull)

    def advance(
        self, state: Tensors, y: Tensor, outlook: Outlook, row: Tensors, p: Tensors
    ) -> Tensors:
        shock, variance = y - outlook.loc, outlook.variance
        if outlook.doubt is not None:  # The variance's equation sees only its own share.
            variance = variance - outlook.doubt
            shock = shock * pt.sqrt(variance / outlook.variance)
        following = self.variance.update(state, shock, variance, row, p)
        if gaps.MISSING in row:
            skipped = self.variance.skip(state, row["shock_size"], variance, row, p)
            following = {k: pt.switch(row[gaps.MISSING], skipped[k], following[k]) for k in skipped}
            shock = shock * (1 - row[gaps.MISSING])
        return self.mean.update(state, y, shock, row, p) | following

    # Priors.

    def declare_errors(self, p: Parameters) -> None:
        """The law, and the variance's regressors: all that the variance's own priors may use."""
        self.errors.declare(p)
        p.errors = self.errors
        if self.variance_regressors:
            shape, scale = p.shape("variance_coef"), p["variance_x_scale"]
            p.add("variance_coef", lambda: pm.Normal("variance_coef" + RAW, shape=shape) / scale)

    def declare_variance(self, p: Parameters) -> None:
        self.variance.declare(p)
        if self.variance.has_persistence:
            p["carryover"] = self.variance.carryover(self.errors, p)
            p.report("persistence", p["carryover"].sum())

    def declare_long_run(self, p: Parameters) -> None:
        """Half-life and unconditional moments, where they follow from the equations."""
        if self.variance.decays(self.errors):
            p.report("half_life", half_life(p["carryover"]))
        variance = None if self.variance_regressors else self.variance.long_run(p)
        variance = self.mean.declare_long_run(p, variance, self.is_constant)
        if variance is not None:
            p.record("unconditional_sd", pt.sqrt(variance))
