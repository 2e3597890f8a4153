"""One series as a filter: start, predict, update. Every use of a model builds on these three."""

from dataclasses import dataclass
from typing import NamedTuple

import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.tensor import TensorVariable

from pymc_afts.components.errors import Errors
from pymc_afts.components.means import LinearMean
from pymc_afts.components.parameters import Tensors
from pymc_afts.components.variances import Variance
from pymc_afts.parts import Part


class Outlook(NamedTuple):
    """The law of the next observation: one entry for each hidden state, or scalars if none."""

    weight: TensorVariable
    loc: TensorVariable
    variance: TensorVariable

    @property
    def volatility(self) -> TensorVariable:
        if not self.weight.ndim:
            return pt.sqrt(self.variance)
        spread = self.loc - (self.weight * self.loc).sum()
        return pt.sqrt((self.weight * (self.variance + spread**2)).sum())


@dataclass(frozen=True, kw_only=True)
class Process(Part):
    """y[t] = mean + sqrt(variance) * z[t]. Regime models override the first three methods."""

    mean: LinearMean
    variance: Variance
    errors: Errors
    initial_variance: float | None = None

    def start(self, known: Tensors, row: Tensors, p: Tensors) -> Tensors:
        """The first state, from the `presample` and `backcast` among `known`, and the first row."""
        if self.initial_variance is None:
            variance = self.variance.start(known["backcast"], p)
        else:
            variance = self.variance.start_at(known["backcast"], row, p)
        return self.mean.start(known["presample"]) | variance

    def predict(self, state: Tensors, row: Tensors, p: Tensors) -> Outlook:
        variance = self.variance.predict(state, row, p)
        return Outlook(pt.ones(()), self.mean.predict(state, row, variance, p), variance)

    def update(
        self,
        state: Tensors,
        y: TensorVariable,
        outlook: Outlook,
        belief: TensorVariable,
        p: Tensors,
    ) -> Tensors:
        """The next state, given `y` and the probability of each hidden state in its light."""
        shock = y - outlook.loc
        variance = self.variance.update(state, shock, outlook.variance, p)
        return self.mean.update(state, y, shock) | variance

    def describe(self, state: Tensors, belief: TensorVariable, p: Tensors) -> Tensors:
        """What else a simulated date reports."""
        return {}

    def score_step(self, state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        following, _, _, logp = self._observe(state, row, p)
        return following, {"logp": logp}

    def filter_step(self, state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        following, outlook, belief, _ = self._observe(state, row, p)
        outputs = {"loc": outlook.loc, "volatility": outlook.volatility}
        if outlook.weight.ndim:
            outputs |= {
                "weight": outlook.weight,
                "scale": pt.sqrt(outlook.variance),
                "belief": belief,
            }
        return following, outputs

    def simulate_step(self, state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        """Rows hold a standardised `shock`, and a `uniform` that picks the hidden state."""
        outlook = self.predict(state, row, p)
        chosen = pick(outlook.weight, row["uniform"]) if outlook.weight.ndim else outlook.weight
        loc, scale = (chosen * outlook.loc).sum(), pt.sqrt((chosen * outlook.variance).sum())
        y = loc + scale * row["shock"]
        outputs = {"y": y, "mean": loc, "volatility": scale} | self.describe(state, chosen, p)
        return self.update(state, y, outlook, chosen, p), outputs

    def _observe(
        self, state: Tensors, row: Tensors, p: Tensors
    ) -> tuple[Tensors, Outlook, TensorVariable, TensorVariable]:
        outlook = self.predict(state, row, p)
        logp = self.errors.logpdf(row["y"] - outlook.loc, outlook.variance, p)
        belief, logp = (
            bayes(outlook.weight, logp) if outlook.weight.ndim else (outlook.weight, logp)
        )
        return self.update(state, row["y"], outlook, belief, p), outlook, belief, logp


def bayes(prior: TensorVariable, logp: TensorVariable) -> tuple[TensorVariable, TensorVariable]:
    """The posterior over hidden states, and the log of the marginal density.

    Densities are taken relative to the largest, and every state is kept just possible, so the
    sum cannot underflow. No exponential waits for the prior, so successive dates overlap.
    """
    best = disconnected_grad(logp.max())
    joint = (prior + 1e-290) * pt.exp(logp - best)
    return joint / joint.sum(), best + pt.log(joint.sum())


def pick(weights: TensorVariable, uniform: TensorVariable) -> TensorVariable:
    """One entry set to 1, chosen with these probabilities."""
    passed = pt.concatenate([[1.0], pt.cumsum(weights)[:-1] <= uniform, [0.0]])
    return passed[:-1] - passed[1:]
