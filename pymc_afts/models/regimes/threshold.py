"""Threshold means: the regime is a known function of an earlier observation."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pymc_afts.components.parameters import (
    RAW,
    Parameters,
    Shapes,
    Tensor,
    Tensors,
    data_by_date,
    fixed_data,
    logistic,
)
from pymc_afts.models import gaps
from pymc_afts.models.equation import Equation, Outlook
from pymc_afts.models.regimes import splits
from pymc_afts.models.regimes.base import Likelihood, Regimes
from pymc_afts.models.specification import Sampling
from pymc_afts.numerics.batches import Arrays, take
from pymc_afts.numerics.recursion import recur
from pymc_afts.priors import Prior


@dataclass(frozen=True, kw_only=True)
class Threshold(Regimes):
    """Each regime has its own AR. `phi` is padded with zeros to the longest of the `orders`."""

    orders: tuple[int, ...]
    delay: int = 1

    @property
    def count(self) -> int:
        return len(self.orders)

    @property
    def memory(self) -> int:
        return self.delay

    def title(self, mean: str, rest: str) -> str:
        name = f"{type(self).__name__.upper()}({','.join(map(str, self.orders))})"
        return super().title(name + " with MA terms" * ("MA" in mean), rest)

    def weights(self, trigger: Tensor, doubt: Any, p: Tensors) -> Tensor:
        """Each regime's, when y[t - delay] is `trigger`. If that is a guess, it has a variance."""
        raise NotImplementedError

    def shares(self, state: Tensors, belief: Any, p: Tensors) -> Tensors:
        lag = self.delay - 1
        doubt = state[gaps.COVARIANCE][lag, lag] if gaps.COVARIANCE in state else None
        return {"shares": self.weights(state["lags"][lag], doubt, p)}

    def predict(self, equation: Equation, state: Tensors, row: Tensors, p: Tensors) -> Outlook:
        weights = self.shares(state, None, p)["shares"]
        blended = {name: (p[name].T * weights).sum(-1) for name in self.switching}
        return equation.conditional(state, row, p | blended)

    def transition(self, at: Tensor, p: Tensors) -> Tensor:
        return 1 - self.weights(at, None, p)[0]

    def level(self, equation: Any, p: Tensors) -> Tensor:
        return equation.mean.long_run(p)

    def sampling(self, plain: Sampling) -> Sampling:
        return replace(plain, target_accept=0.9, tune=150, searches=4)

    def declare(self, equation: Any, p: Parameters, likelihood: Likelihood) -> None:
        def intercept() -> Tensor:
            raw = pm.Normal("intercept" + RAW, 0, 0.7, shape=self.count)
            return equation.mean.intercept_for(p.centre, p) + p.scale * raw

        if equation.mean.ar:
            self._declare_phi(p)
        equation.mean.declare_slopes(p)
        p.add("intercept", intercept)
        equation.declare_errors(p)
        equation.declare_variance(p)

    def _declare_phi(self, p: Parameters) -> None:
        """No regime need be stationary by itself, so the coefficients are free."""
        used = np.nonzero(np.arange(max(self.orders)) < np.array(self.orders)[:, None])
        prior, shape = p.priors.get("phi"), p.shape("phi")
        if prior is None:
            # The same lag is alike across regimes, which steadies one that has few dates.
            cov = (0.8 * (used[1] == used[1][:, None]) + 0.2 * np.eye(len(used[1]))) / (1 + used[1])
            free = (np.linalg.cholesky(cov) * pm.Normal("phi" + RAW, shape=len(cov))).sum(axis=1)
        elif isinstance(prior, Prior) and len(set(self.orders)) > 1:
            free = prior.entry(used, shape).create_variable("phi" + RAW, shape=len(used[1]))
        else:
            p.add("phi")
            return
        p.record("phi", pt.zeros(shape)[used].set(free))


@dataclass(frozen=True, kw_only=True)
class Lstar(Threshold):
    def shapes(self, plain: Shapes) -> Shapes:
        if "speed" in plain:
            raise ValueError(
                "LSTAR and a STAR variance both have a speed: use setar, or another variance."
            )
        return super().shapes(plain) | {"threshold": {}, "speed": {}}

    def weights(self, trigger: Tensor, doubt: Any, p: Tensors) -> Tensor:
        speed = p["speed"]
        if doubt is not None:  # A logistic, averaged over a normal, is nearly a slower logistic.
            speed = speed / pt.sqrt(1 + np.pi / 8 * speed**2 * abs(doubt))
        high = pt.sigmoid(speed * (trigger - p["threshold"]))
        return pt.stack([1 - high, high])

    def known(self, y: np.ndarray) -> Arrays:
        return {"y_range": np.nanquantile(y, [0.1, 0.9])}

    def declare(self, equation: Equation, p: Parameters, likelihood: Likelihood) -> None:
        def threshold() -> Tensor:
            low, high = p["y_range"]
            return low + (high - low) * pm.Beta("threshold" + RAW, 3, 3)

        def speed() -> Tensor:
            return (1 + pt.exp(logistic("speed", np.log(4), 0.35))) / p.scale

        super().declare(equation, p, likelihood)
        p.add("threshold", threshold)
        p.add("speed", speed, lower=0.0)


@dataclass(frozen=True, kw_only=True)
class Setar(Threshold):
    """Regime k holds while threshold[k-1] < y[t - delay] <= threshold[k]."""

    is_summed: bool = False
    """Whether to leave out the terms at the drawn threshold, which cancel in the density."""

    labels_paths: ClassVar = True

    def shapes(self, plain: Shapes) -> Shapes:
        return super().shapes(plain) | {
            "threshold": {"cut": self.count - 1} if self.count > 2 else {}
        }

    def weights(self, trigger: Tensor, doubt: Any, p: Tensors) -> Tensor:
        excess = trigger - pt.atleast_1d(p["threshold"])
        above = excess > 0
        if doubt is not None:  # The chance that an unseen value lay above, by a logistic.
            chance = pt.sigmoid(1.7 * excess / pt.sqrt(abs(doubt) + 1e-100))
            above = pt.switch(doubt[None] > 0, chance, above)
        above = pt.concatenate([[1.0], above, [0.0]])
        return above[:-1] - above[1:]

    def sampled(self, priors: dict[str, Any]) -> Self:
        return replace(self, is_summed=infers_threshold(priors))

    @property
    def scores_itself(self) -> bool:
        return self.is_summed

    def declare(self, equation: Equation, p: Parameters, likelihood: Likelihood) -> None:
        super().declare(equation, p, likelihood)
        if infers_threshold(p.priors):
            self._sum_out_threshold(equation, p, likelihood)
        else:
            p.add("threshold")

    def _sum_out_threshold(self, equation: Equation, p: Parameters, likelihood: Likelihood) -> None:
        """Sample the posterior with the threshold summed out, and draw that given the rest.

        The potential swaps the likelihood at the drawn threshold for the sum over all, so the
        sampler sees no step, while each date's term and predictive draws still use the threshold.
        """
        own, rows = {name: p[name] for name in equation.own_shapes}, likelihood.rows()
        whole = np.flatnonzero(np.isfinite(rows["lags"].sum(axis=1) + rows["y"]))
        ordered = take(rows, whole[np.argsort(rows["lags"][whole, self.delay - 1], kind="stable")])
        order = max(self.orders)
        found = splits.candidates(ordered["lags"][:, self.delay - 1], self.count, order)
        if equation.is_constant and not equation.mean.memory[1] and gaps.MISSING not in rows:
            cuts, gains, base = self._score_every_split(equation, found, ordered, own)
        else:
            found = splits.grid(found, ordered["lags"][:, :order], ordered["y"])
            cuts, gains, base = self._score_grid(equation, found, likelihood, own)
        log_prior = splits.log_prior(cuts, p.priors.get("threshold"))
        scores = splits.chain([gain + log_prior for gain in gains], cuts)
        rank = pm.math.invprobit(pm.Normal("threshold" + RAW, shape=self.count - 1))
        drawn = splits.draw_cuts(scores, rank, cuts)
        threshold = p.record("threshold", drawn if self.count > 2 else drawn[0])
        at_drawn = 0.0 if self.is_summed else likelihood.terms(own | {"threshold": threshold}).sum()
        pm.Potential("threshold_summed_out", base + splits.logsumexp(scores[-1]) - at_drawn)

    def _score_every_split(
        self, equation: Equation, found: Arrays, ordered: Arrays, p: Tensors
    ) -> tuple:
        """Start with all dates in the top regime. A split gains a running sum over those below."""

        def step(state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
            laws = (equation.conditional(row, row, self.of_regime(p, k)) for k in range(self.count))
            logp = pt.stack([equation.errors.logpdf(row["y"] - w.loc, w.variance, p) for w in laws])
            gains = state["gains"] + logp[:-1] - logp[1:]
            return {"gains": gains}, {"top": logp[-1]} | {f"{k}": g for k, g in enumerate(gains)}

        rows = {name: data_by_date(f"sorted_{name}", values) for name, values in ordered.items()}
        top, *gains = recur(step, {"gains": pt.zeros(self.count - 1)}, rows, p)[1].values()
        return {k: pm.Data(f"split_{k}", v) for k, v in found.items()}, gains, top.sum()

    def _score_grid(
        self, equation: Equation, found: Arrays, likelihood: Likelihood, p: Tensors
    ) -> tuple:
        """A moving variance, an MA term or a gap links the dates, so each split takes a pass."""
        if self.count > 2 or equation.variance.is_latent:
            raise ValueError(
                "Give threshold=. With a moving variance, MA terms or missing dates only one "
                "threshold can be inferred, and with stochastic volatility none."
            )
        cuts = {k: fixed_data(f"split_{k}", v) for k, v in found.items()}
        totals = [likelihood.terms(p | {"threshold": cut}).sum() for cut in cuts["cuts"]]
        return cuts, [pt.stack(totals)], 0.0


def infers_threshold(priors: Any) -> bool:
    return isinstance(priors.get("threshold"), Prior | None)
