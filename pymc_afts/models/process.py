"""One series as a filter: start, predict, update. Every use of a model builds on these three."""

from dataclasses import dataclass, field

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from pymc_afts.components.parameters import Tensor, Tensors
from pymc_afts.models import gaps
from pymc_afts.models.equation import Equation, Outlook
from pymc_afts.models.regimes.base import Regimes, pick


@dataclass(frozen=True, kw_only=True)
class Process(Equation):
    """An equation under a structure of regimes, as steps over the dates."""

    regimes: Regimes = field(default_factory=Regimes)

    def start(self, known: Tensors, row: Tensors, p: Tensors) -> Tensors:
        state = self.regimes.start(self, known, row, p)
        count = sum(lags.type.shape[0] for lags in gaps.uncertain(state).values())
        if count and gaps.MISSING in row:
            state[gaps.COVARIANCE] = pt.zeros((count, count))
        return state

    def for_gaps(self, p: Tensors, rows: dict) -> Tensors:
        """What the steps need beside the parameters, if these rows have a missing date."""
        if gaps.MISSING not in rows:
            return {}
        return self.regimes.each(lambda own: self.variance.for_skipping(self.errors, own), p)

    def predict(self, state: Tensors, row: Tensors, p: Tensors) -> Outlook:
        return self.regimes.predict(self, state, row, p)

    def update(
        self, state: Tensors, y: Tensor, outlook: Outlook, belief: Tensor, row: Tensors, p: Tensors
    ) -> Tensors:
        """The next state, given `y` and the probability of each hidden state in its light."""
        doubt = 0.0 if outlook.doubt is None else (outlook.weight * outlook.doubt).sum()
        variance, seen = outlook.volatility**2, 1 - row.get(gaps.MISSING, 0.0)
        row = row | {"shock_size": pt.sqrt(variance - doubt)}
        following = self.regimes.update(self, state, y, outlook, belief, row, p)
        if outlook.doubt is None:
            return following
        pull = (outlook.pull.T * outlook.weight).T
        pull = pull.sum(axis=0) if outlook.weight.ndim else pull
        return following | gaps.update(state, y, y - outlook.mean, variance, doubt, pull, seen)

    def score_step(self, state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        following, _, _, logp = self._observe(state, row, p)
        return following, {"logp": logp}

    def filter_step(self, state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        following, outlook, belief, _ = self._observe(state, row, p)
        outputs = {"loc": outlook.loc, "volatility": outlook.volatility}
        if outlook.weight.ndim:
            scale = pt.sqrt(outlook.variance)
            outputs |= {"weight": outlook.weight, "scale": scale, "belief": belief}
        else:
            outputs |= self.regimes.shares(state, belief, p)
        return following, outputs

    def simulate_step(self, state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        """Rows hold a standardised `shock`, and a `uniform` that picks the hidden state."""
        outlook = self.predict(state, row, p)
        chosen = pick(outlook.weight, row["uniform"]) if outlook.weight.ndim else outlook.weight
        loc, scale = (chosen * outlook.loc).sum(), pt.sqrt((chosen * outlook.variance).sum())
        y = loc + scale * row["shock"]
        outputs = {"y": y, "mean": loc, "volatility": scale}
        if self.regimes.labels_paths:
            shares = self.regimes.shares(state, chosen, p)["shares"]
            outputs["regime"] = (shares * np.arange(self.regimes.count)).sum()
        return self.update(state, y, outlook, chosen, row, p), outputs

    def _observe(
        self, state: Tensors, row: Tensors, p: Tensors
    ) -> tuple[Tensors, Outlook, Tensor, Tensor]:
        outlook, y = self.predict(state, row, p), row["y"]
        seen = 1 - row.get(gaps.MISSING, 0.0)
        if gaps.MISSING in row:
            y = pt.switch(row[gaps.MISSING], outlook.mean, y)
        belief, logp = outlook.weight, self.errors.logpdf(y - outlook.loc, outlook.variance, p)
        logp = logp * seen if gaps.MISSING in row else logp
        if outlook.weight.ndim:
            belief, logp = bayes(outlook.weight, logp)
        return self.update(state, y, outlook, belief, row, p), outlook, belief, logp


def bayes(prior: Tensor, logp: Tensor) -> tuple[Tensor, Tensor]:
    """The posterior over hidden states, and the log of the marginal density.

    Densities are taken relative to the largest, and every state is kept just possible, so the
    sum cannot underflow. No exponential waits for the prior, so successive dates overlap.
    """
    best = disconnected_grad(logp.max())
    joint = (prior + 1e-290) * pt.exp(logp - best)
    return joint / joint.sum(), best + pt.log(joint.sum())
