"""Threshold means: the regime is a known function of an earlier observation."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.lib.stride_tricks import sliding_window_view
from pytensor.tensor import TensorVariable

from pymc_afts.components.parameters import (
    RAW,
    Parameters,
    Shapes,
    Tensors,
    data_by_date,
    fixed_data,
    logistic,
)
from pymc_afts.components.variances import Constant
from pymc_afts.models import splits
from pymc_afts.models.process import Outlook
from pymc_afts.models.specification import Data, Draws, Sampling
from pymc_afts.models.univariate import Univariate
from pymc_afts.numerics.batches import Arrays, recur_draws, take
from pymc_afts.numerics.recursion import recur
from pymc_afts.priors import Prior


@dataclass(frozen=True, kw_only=True)
class Threshold(Univariate):
    """Each regime has its own AR. `phi` is padded with zeros to the longest of the `orders`."""

    orders: tuple[int, ...]
    delay: int = 1

    @property
    def title(self) -> str:
        orders = ",".join(map(str, self.orders))
        return super().title.replace(
            f"AR({self.mean.ar})", f"{type(self).__name__.upper()}({orders})"
        )

    @property
    def regimes(self) -> int:
        return len(self.orders)

    @property
    def switching(self) -> list[str]:
        return ["intercept", "phi"]

    @property
    def shapes(self) -> Shapes:
        regime = {"regime": self.regimes}
        return {k: regime | v if k in self.switching else v for k, v in super().shapes.items()}

    @property
    def conditioned(self) -> int:
        return max(self.mean.ar, self.delay)

    @property
    def sampling(self) -> Sampling:
        return replace(super().sampling, target_accept=0.9, tune=150, searches=4)

    def weights(self, trigger: TensorVariable, p: Tensors) -> TensorVariable:
        """The weight of each regime when y[t - delay] is `trigger`."""
        raise NotImplementedError

    def regime_mean(self, p: Tensors) -> TensorVariable:
        return self.mean.long_run(p)

    def triggers(self, data: Data) -> np.ndarray:
        """y[t - delay] for each scored date."""
        return data["y"].shift(self.delay).to_numpy()[self.conditioned :]

    def regime_laws(self, data: Data, draws: Draws, kind: str, rng: Any = None) -> np.ndarray:
        """(draws, dates, regimes) weights. Earlier data settle them, so every kind is the same."""

        def step(_: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
            return {}, {"weights": self.weights(row["trigger"], p)}

        return recur_draws(step, {}, {"trigger": self.triggers(data)[None]}, draws)[1]["weights"]

    @property
    def has_linear_mean(self) -> bool:
        return False

    def predict(self, state: Tensors, row: Tensors, p: Tensors) -> Outlook:
        weights = self.weights(state["lags"][self.delay - 1], p)
        blended = {name: (p[name].T * weights).sum(-1) for name in self.switching if name in p}
        return super().predict(state, row, p | blended)

    def declare_parameters(self, p: Parameters, rows: Tensors, data: Data) -> None:
        if self.mean.ar:
            self._declare_phi(p)
        self.mean.declare_slopes(p)

        def intercept() -> TensorVariable:
            raw = pm.Normal("intercept" + RAW, 0, 0.7, shape=self.regimes)
            return self.mean.intercept_for(p.centre, p) + p.scale * raw

        p.add("intercept", intercept)
        self.declare_noise(p)

    def _declare_phi(self, p: Parameters) -> None:
        """No regime need be stationary by itself, so the coefficients are free."""
        used = np.nonzero(np.arange(self.mean.ar) < np.array(self.orders)[:, None])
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
    @property
    def shapes(self) -> Shapes:
        return super().shapes | {"threshold": {}, "speed": {}}

    def weights(self, trigger: TensorVariable, p: Tensors) -> TensorVariable:
        high = pt.sigmoid(p["speed"] * (trigger - p["threshold"]))
        return pt.stack([1 - high, high])

    def known(self, data: Data) -> Arrays:
        return super().known(data) | {"y_range": np.quantile(data["y"], [0.1, 0.9])}

    def declare_parameters(self, p: Parameters, rows: Tensors, data: Data) -> None:
        def threshold() -> TensorVariable:
            low, high = p["y_range"]
            return low + (high - low) * pm.Beta("threshold" + RAW, 3, 3)

        super().declare_parameters(p, rows, data)
        p.add("threshold", threshold)
        p.add(
            "speed", lambda: (1 + pt.exp(logistic("speed", np.log(4), 0.35))) / p.scale, lower=0.0
        )


@dataclass(frozen=True, kw_only=True)
class Setar(Threshold):
    """Regime k holds while threshold[k-1] < y[t - delay] <= threshold[k]."""

    @property
    def switching(self) -> list[str]:
        return [*super().switching, "sigma"]

    @property
    def shapes(self) -> Shapes:
        return super().shapes | {"threshold": {"cut": self.regimes - 1} if self.regimes > 2 else {}}

    def weights(self, trigger: TensorVariable, p: Tensors) -> TensorVariable:
        above = pt.concatenate([[1.0], trigger > pt.atleast_1d(p["threshold"]), [0.0]])
        return above[:-1] - above[1:]

    def describe(self, state: Tensors, belief: TensorVariable, p: Tensors) -> Tensors:
        weights = self.weights(state["lags"][self.delay - 1], p)
        return {"regime": (weights * np.arange(self.regimes)).sum()}

    @property
    def infers_threshold(self) -> bool:
        return isinstance(dict(self.priors).get("threshold"), Prior | None)

    def sampled(self) -> "Setar":
        return _SummedSetar(**vars(self)) if self.infers_threshold else self

    def declare_parameters(self, p: Parameters, rows: Tensors, data: Data) -> None:
        super().declare_parameters(p, rows, data)
        if self.infers_threshold:
            self._sum_out_threshold(p, rows, data)
        else:
            p.add("threshold")

    def _sum_out_threshold(self, p: Parameters, rows: Tensors, data: Data) -> None:
        """Sample the posterior with the threshold summed out, and draw that given the rest.

        The potential swaps the likelihood at the drawn threshold for the sum over all, so the
        sampler sees no step, while each date's term and predictive draws still use the threshold.
        """
        own = {name: p[name] for name in self.shapes if name != "threshold"}
        ordered = self._by_trigger(data)
        found = splits.candidates(ordered["lags"][:, self.delay - 1], self.regimes, self.mean.ar)
        if isinstance(self.variance, Constant):
            cuts, gains, base = self._score_every_split(found, ordered, own)
        else:
            found = splits.grid(found, ordered["lags"][:, : self.mean.ar], ordered["y"])
            cuts, gains, base = self._score_grid(found, p, rows, own)
        log_prior = splits.log_prior(cuts, p.priors.get("threshold"))
        scores = splits.chain([gain + log_prior for gain in gains], cuts)
        rank = pm.math.invprobit(pm.Normal("threshold" + RAW, shape=self.regimes - 1))
        drawn = splits.draw_cuts(scores, rank, cuts)
        threshold = p.record("threshold", drawn if self.regimes > 2 else drawn[0])
        at_drawn = self.terms(p, rows, own | {"threshold": threshold}).sum()
        pm.Potential("threshold_summed_out", base + splits.logsumexp(scores[-1]) - at_drawn)

    def _by_trigger(self, data: Data) -> Arrays:
        """The scored rows with their lags, in the order of their triggers."""
        rows = {name: values[0] for name, values in self.rows(data, self.conditioned).items()}
        lags = sliding_window_view(data["y"].to_numpy()[:-1], self.conditioned)[:, ::-1]
        return take(rows | {"lags": lags}, np.argsort(self.triggers(data), kind="stable"))

    def _score_every_split(self, found: Arrays, ordered: Arrays, p: Tensors) -> tuple:
        """Start with all dates in the top regime. A split gains a running sum over those below."""

        def step(state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
            _, loc, variance = Univariate.predict(self, row, row, p)
            logp = self.errors.logpdf(row["y"] - loc, variance, p)
            gains = state["gains"] + logp[:-1] - logp[1:]
            return {"gains": gains}, {"top": logp[-1]} | {f"{k}": g for k, g in enumerate(gains)}

        rows = {name: data_by_date(f"sorted_{name}", values) for name, values in ordered.items()}
        top, *gains = recur(step, {"gains": pt.zeros(self.regimes - 1)}, rows, p)[1].values()
        return {k: pm.Data(f"split_{k}", v) for k, v in found.items()}, gains, top.sum()

    def _score_grid(self, found: Arrays, known: Tensors, rows: Tensors, p: Tensors) -> tuple:
        """A moving variance links the dates, so each split takes a pass of its own."""
        cuts = {k: fixed_data(f"split_{k}", v) for k, v in found.items()}
        each = (self.run(self.score_step, known, rows, p | {"threshold": c}) for c in cuts["cuts"])
        return cuts, [pt.stack([terms["logp"].sum() for terms in each])], 0.0


@dataclass(frozen=True, kw_only=True)
class _SummedSetar(Setar):
    """The same density, without the terms at the drawn threshold that cancel in it."""

    def terms(self, known: Tensors, rows: Tensors, p: Tensors) -> TensorVariable:
        return pt.zeros_like(rows["y"])
