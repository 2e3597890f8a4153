"""Markov switching: any parameters may differ by a hidden regime, which the filter sums out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.linalg import helmert

from pymc_afts.components.chain import Chain, require_stochastic, stationary
from pymc_afts.components.means import from_partial_autocorrelations
from pymc_afts.components.parameters import RAW, Parameters, Shapes, Tensors, as_array, logistic
from pymc_afts.components.variances import Constant
from pymc_afts.models import moments
from pymc_afts.models.process import Outlook, pick
from pymc_afts.models.specification import Data, Draws, Sampling, state_of
from pymc_afts.models.univariate import Univariate
from pymc_afts.numerics.batches import Arrays, evaluate, recur_draws, size, take
from pymc_afts.priors import Prior, restricted

# In standard deviations of y for the level, and in logs for the variance's square root.
_GAP = {
    "level": (12, 1.3),
    "variance": (3, 0.6),
    "ar": (3, 0.6),
    "x": (3, 0.8),
}  # Gamma shape and mean, if it orders the regimes.
_CONTRAST = {"level": 0.25, "variance": 0.11}  # Logistic scale of a difference, if it does not.


@dataclass(frozen=True, kw_only=True)
class MarkovSwitching(Univariate):
    chain: Chain
    switching: tuple[str, ...]
    """The parameters that differ by regime."""
    level: str = "intercept"
    """The name of the level: "intercept", or "mean" in Hamilton's form."""
    order_by: str | None = None
    """"level", "variance", "ar" or "x": what regime 0 is lowest in. None if the priors tell."""

    @property
    def title(self) -> str:
        return f"{self.regimes}-regime Markov switching {super().title}"

    @property
    def regimes(self) -> int:
        return self.chain.regimes

    @property
    def hidden_states(self) -> int:
        return len(self.chain.states)

    @property
    def shapes(self) -> Shapes:
        plain = {self.level if k == "intercept" else k: v for k, v in super().shapes.items()}
        regime = {"regime": self.regimes}
        shapes = {k: regime | dims if k in self.switching else dims for k, dims in plain.items()}
        return shapes | self.chain.shapes

    @property
    def prior_names(self) -> list[str]:
        return [*super().prior_names, "stay"]

    @property
    def sampling(self) -> Sampling:
        return Sampling(target_accept=0.9, tune=150, searches=4)

    def is_spike(self, data: Data, draw: Draws) -> bool:
        """A regime's variance can shrink to nothing on tied values, such as zero returns."""
        variance = draw["sigma"] ** 2 if "sigma" in draw else draw.get("omega", np.ones(1))
        return variance.min() < 1e-6 * variance.max() and data["y"].duplicated().any()

    def as_values(self, params: Any) -> Arrays:
        values = super().as_values(params)
        require_stochastic(values["transition"])
        return values

    def start(self, known: Tensors, row: Tensors, p: Tensors) -> Tensors:
        return super().start(known, row, p) | {"weight": self.chain.start(p)}

    def predict(self, state: Tensors, row: Tensors, p: Tensors) -> Outlook:
        states = self.chain.states
        own = p | {name: p[name][states[:, 0]] for name in self.switching}
        if self.level == "mean":
            own["intercept"] = own["mean"]
            if self.mean.ar:
                means = p["mean"][states[:, 1:]] if self.chain.memory else p["mean"]
                state = state | {"lags": state["lags"] - means}
        _, loc, variance = super().predict(state, row, own)
        each = np.ones(len(states))
        return Outlook(state["weight"], each * loc, each * variance)

    def update(
        self,
        state: Tensors,
        y: TensorVariable,
        outlook: Outlook,
        belief: TensorVariable,
        p: Tensors,
    ) -> Tensors:
        return super().update(state, y, outlook, belief, p) | {
            "weight": self.chain.advance(belief, p)
        }

    def describe(self, state: Tensors, belief: TensorVariable, p: Tensors) -> Tensors:
        return {"regime": (belief * self.chain.states[:, 0]).sum()}

    @property
    def has_linear_mean(self) -> bool:
        return self.level == "intercept" and not self.mean.shapes.keys() & self.switching

    def expected_variance(self, draws: Draws, rows: Arrays, paths: Arrays) -> np.ndarray:
        if not self.has_linear_mean:
            return paths["volatility"] ** 2
        parts = self.variance, self.errors, self.parameters(draws)
        return moments.expected_across_regimes(*parts, state_of(draws), paths)

    # Priors.

    def declare_parameters(self, p: Parameters, rows: Tensors, data: Data) -> None:
        if p.is_fixed("transition"):
            require_stochastic(
                as_array(p.priors["transition"], "transition", p.shape("transition"))
            )
        self.chain.declare(p)
        if self.mean.ar and not self.mean.of_returns:
            p.add("phi", lambda: self._default_phi(p))
        if self.order_by == "x":
            p.add("coef", lambda: self._ordered_coef(p))
        self.mean.declare_slopes(p)
        self._declare_level(p)
        if isinstance(self.variance, Constant):
            self._add(p, "sigma", "variance", lambda: p.scale * pt.exp(self._log_sd(p)), lower=0.0)
            self.errors.declare(p)
        else:
            if "omega" not in p.priors:
                p["log_variance"] = 2 * self._log_sd(p)
            self.declare_noise(p)
        law = stationary(p["transition"])
        if not {"phi", "coef"} & set(self.switching) or not self.mean.ar:
            p.record("unconditional_mean", (law * self.regime_mean(p)).sum())

    def regime_mean(self, p: Tensors) -> TensorVariable:
        if self.level == "mean":
            return self.mean.long_run(
                p | {"intercept": p["mean"] * (1 - p["phi"].sum(-1) if self.mean.ar else 1)}
            )
        return self.mean.long_run(p)

    def _default_phi(self, p: Parameters) -> TensorVariable:
        """Partial autocorrelations that are alike across regimes, and smaller at longer lags."""
        order = self.mean.ar
        common = pm.StudentT("phi" + RAW, nu=4, sigma=0.4 / np.arange(1, order + 1), shape=order)
        if "phi" in self.switching:
            common = pm.Normal("phi_by_regime" + RAW, common, 0.15, shape=p.shape("phi"))
        raw = self._first_in_order(common, "phi") if self.order_by == "ar" else common
        return from_partial_autocorrelations(pt.tanh(raw))

    def _ordered_coef(self, p: Parameters) -> TensorVariable:
        raw = pm.Normal("coef" + RAW, 0, 2, shape=p.shape("coef"))
        return p.scale / p["x_scale"] * self._first_in_order(raw, "coef")

    def _first_in_order(self, raw: TensorVariable, name: str) -> TensorVariable:
        """The regimes' coefficients, with the first of each spread to rise about their mean."""
        return raw[:, 0].set(raw[:, 0].mean() + self._spread(str(self.order_by), name))

    def _declare_level(self, p: Parameters) -> None:
        def default() -> TensorVariable:
            if self.mean.of_returns:
                return self.mean.default_intercept(p)
            middle = pm.Normal(self.level + RAW, 0, 0.7)
            spread = self._spread("level", self.level)
            base = self.mean.intercept_for(p.centre, p)
            base = base / (1 - p["phi"].sum(-1)) if self.level == "mean" and self.mean.ar else base
            return (base.mean() if base.ndim else base) + p.scale * (middle + spread)

        self._add(p, self.level, "level", default)

    def _log_sd(self, p: Parameters) -> TensorVariable:
        name = "sigma" if "sigma" in p.shapes else "omega"
        middle = logistic("log_sd", -0.15, 0.3)
        return middle + self._spread("variance", name)

    def _spread(self, quantity: str, name: str) -> Any:
        """The regimes' offsets from their middle: rising and apart if `quantity` orders them."""
        k = self.regimes
        if name not in self.switching:
            return 0.0
        if self.order_by == quantity:
            shape, gap = _GAP[quantity]
            # Sampled in logs, a large gap would meet a wall on which NUTS diverges.
            options = {"shape": k - 1, "default_transform": pm.distributions.transforms.log_exp_m1}
            gaps = pm.Gamma(f"{name}_gap{RAW}", shape, shape / 3, **options) * gap / 3
            return _centred(pt.concatenate([[0.0], pt.cumsum(gaps / np.sqrt(k - 1))]))
        contrasts = logistic(f"{name}_contrast", 0, _CONTRAST[quantity] / np.sqrt(2), (k - 1,))
        return (helmert(k).T * contrasts).sum(axis=1)

    def _add(
        self, p: Parameters, name: str, quantity: str, default: Any, lower: float = -np.inf
    ) -> None:
        """As `p.add`, but a user's prior on the ordering quantity is held to rising values."""
        prior = p.priors.get(name)
        if self.order_by != quantity or not isinstance(prior, Prior):
            p.add(name, default, lower)
            return
        values = [lower]
        for regime in range(self.regimes):
            entry = prior.entry((regime,), (self.regimes,))
            values.append(restricted(f"{name}_{regime}{RAW}", entry, values[-1], np.inf))
        p.record(name, pt.stack(values[1:]))

    # The regimes, given the data.

    def regime_laws(self, data: Data, draws: Draws, kind: str, rng: Any = None) -> np.ndarray:
        """(draws, dates, regimes) probabilities. With `rng`, a smoothed path of zeros and ones."""
        states = self.hidden_states * len(data["y"])
        batches = np.array_split(
            np.arange(size(draws)), min(size(draws), 1 + size(draws) * states // 2_000_000)
        )
        return np.concatenate([self._regime_laws(data, take(draws, b), kind, rng) for b in batches])

    def _regime_laws(self, data: Data, draws: Draws, kind: str, rng: Any) -> np.ndarray:
        name = "weight" if kind == "predicted" else "belief"
        laws = self.walk(self.filter_step, data, draws, keep=[name])[1][name]
        if kind == "smoothed":
            p = {"transition": draws["transition"]}
            ahead = evaluate(
                lambda v: {"later": self.chain.advance(v["last"], v)}, p | {"last": laws[:, -1]}
            )
            rows = {"belief": laws[:, ::-1]} | (
                {"uniform": rng.random(laws.shape[:2])} if rng else {}
            )
            laws = recur_draws(self._smooth_step, ahead, rows, p)[1]["law"][:, ::-1]
        return self.chain.current(laws)

    def _smooth_step(self, state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        law = self.chain.retreat(row["belief"], state["later"], p)
        law = pick(law, row["uniform"]) if "uniform" in row else law
        return {"later": law}, {"law": law}


def _centred(values: TensorVariable) -> TensorVariable:
    return values - values.mean()
