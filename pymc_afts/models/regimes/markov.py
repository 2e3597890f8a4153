"""Markov switching: any parameters may differ by a hidden regime, which the filter sums out.

Each regime runs its own variance and its own shocks on every date, as Haas, Mittnik and Paolella
(2004) do, so the likelihood does not depend on the path of regimes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt

from pymc_afts.components.means import LinearMean
from pymc_afts.components.parameters import Parameters, Shapes, Tensor, Tensors
from pymc_afts.components.variances import Variance
from pymc_afts.components.variances.forms import form_of
from pymc_afts.models import gaps, moments
from pymc_afts.models.equation import Equation, Outlook
from pymc_afts.models.regimes.base import Likelihood, Regimes, pick
from pymc_afts.models.regimes.chain import Chain, require_stochastic, stationary
from pymc_afts.models.regimes.ordering import Ordering
from pymc_afts.models.specification import Draws, Sampling
from pymc_afts.numerics.batches import evaluate, recur_draws

_COMMON = ("lags", "weight", gaps.COVARIANCE)
"""The entries of the state that have no axis of regimes."""
_EACH = "each:"


@dataclass(frozen=True, kw_only=True)
class Markov(Regimes):
    chain: Chain
    level_name: str = "intercept"
    """Or "mean", in Hamilton's form."""
    order_by: str | None = None
    """"level", "variance", "ar" or "x": what regime 0 is lowest in. None if the priors tell."""

    labels_paths: ClassVar = True

    @property
    def count(self) -> int:
        return self.chain.regimes

    @property
    def hidden_states(self) -> int:
        return len(self.chain.states)

    @property
    def prior_names(self) -> list[str]:
        return ["stay"]

    def title(self, mean: str, rest: str) -> str:
        return f"{self.count}-regime Markov switching {super().title(mean, rest)}"

    def shapes(self, plain: Shapes) -> Shapes:
        renamed = {self.level_name if k == "intercept" else k: v for k, v in plain.items()}
        return super().shapes(renamed) | self.chain.shapes

    def of_regime(self, p: Tensors, regime: int) -> Tensors:
        own = {k.removeprefix(_EACH): v[regime] for k, v in p.items() if k.startswith(_EACH)}
        return super().of_regime(p, regime) | own

    def _by_regime(self, p: Tensors) -> list[Tensors]:
        return [self.of_regime(p, k) for k in range(self.count)]

    def each(self, function: Callable[[Tensors], Tensors], p: Tensors) -> Tensors:
        constants = _joined(list(map(function, self._by_regime(p))))
        return {_EACH + name: values for name, values in constants.items()}

    def start(self, equation: Equation, known: Tensors, row: Tensors, p: Tensors) -> Tensors:
        each = [equation.begin(known, row, own) for own in self._by_regime(p)]
        return _joined(each) | {"weight": self.chain.start(p)}

    def predict(self, equation: Equation, state: Tensors, row: Tensors, p: Tensors) -> Outlook:
        each = []
        for k in range(self.count):
            own = self.of_regime(p, k)
            own = own | {"intercept": own["mean"]} if self.level_name == "mean" else own
            each.append(equation.conditional(_state_in(state, k), row, own))
        current = self.chain.states[:, 0]
        parts = (None if of[0] is None else pt.stack(of)[current] for of in zip(*each, strict=True))
        outlook = Outlook(*parts)._replace(weight=state["weight"])
        if self.level_name == "mean" and "phi" in p:
            return outlook._replace(loc=outlook.loc - self._earlier_means(equation.mean, p))
        return outlook

    def _earlier_means(self, mean: Any, p: Tensors) -> Tensor:
        """In Hamilton's form, each lag of y is taken less the mean of its own regime."""
        states = self.chain.states
        phi = p["phi"][states[:, 0]] if "phi" in self.switching else p["phi"]
        return (
            phi * (p["mean"][states[:, list(mean.ar)]] if self.chain.memory else p["mean"])
        ).sum(-1)

    def update(
        self,
        equation: Equation,
        state: Tensors,
        y: Tensor,
        outlook: Outlook,
        belief: Tensor,
        row: Tensors,
        p: Tensors,
    ) -> Tensors:
        each = []
        for k, hidden in enumerate(range(0, self.hidden_states, self.hidden_states // self.count)):
            own = Outlook(*(None if part is None else part[hidden] for part in outlook))
            each.append(equation.advance(_state_in(state, k), y, own, row, self.of_regime(p, k)))
        return _joined(each) | {"weight": self.chain.advance(belief, p)}

    def shares(self, state: Tensors, belief: Tensor, p: Tensors) -> Tensors:
        return {"shares": self.chain.current(belief)}

    # Priors and sampling.

    def declare(self, equation: Equation, p: Parameters, likelihood: Likelihood) -> None:
        self.chain.declare(p)
        ordering, mean = Ordering(self.count, self.switching, self.order_by), equation.mean
        has_level = isinstance(mean, LinearMean) and mean.expression is None
        if isinstance(mean, LinearMean):
            ordering.declare_mean(mean, p, self.level_name)
        else:
            mean.declare(p)
        equation.declare_errors(p)
        ordering.declare_variance(equation, p)
        # With switching slopes, the mean of y is not the mean of the regimes' levels.
        if has_level and not ("phi" in p and {"phi", "coef"} & set(self.switching)):
            level = self.level(equation, p)
            if "risk_premium" not in p and (equation.mean.memory[1] == 0 or not level.ndim):
                p.record("unconditional_mean", (stationary(p["transition"]) * level).sum())

    def sampling(self, plain: Sampling) -> Sampling:
        return replace(plain, target_accept=0.9, tune=150, searches=4)

    def is_spike(self, equation: Equation, draw: Draws) -> bool:
        floor = draw["sigma"] ** 2 if "sigma" in draw else draw.get("omega", np.ones(1))
        return not equation.variance.is_logarithmic and floor.min() < 1e-6 * floor.max()

    def require_valid(self, values: Draws) -> None:
        require_stochastic(values["transition"])

    # On posterior draws.

    def level(self, equation: Equation, p: Tensors) -> Tensor:
        mean: Any = equation.mean
        if self.level_name == "mean":
            p = p | {"intercept": p["mean"] * mean.slack(p)}
        return mean.long_run(p)

    def expected_variance(
        self, equation: Equation, state: Draws, rows: Draws, p: Draws, paths: Draws, is_common: bool
    ) -> np.ndarray:
        """With a common mean and a GARCH-like variance, the expected state has a recursion."""
        variance = equation.variance
        if not variance.has_impact or variance.is_logarithmic:
            return paths["volatility"] ** 2
        form = form_of(variance)
        if not (
            is_common and form.is_proportional and form.is_quadratic and variance.has_persistence
        ):
            return moments.less_surprises(variance, equation.errors, p, paths, self._by_regime)
        pending = state["pending"][:, None].repeat(self.count, axis=1)
        p = p | evaluate(
            partial(self.each, partial(equation.variance.for_skipping, equation.errors)), p
        )
        rows = rows | {"date": np.zeros((1, paths["y"].shape[1]))}
        step = partial(self._expected_step, equation.variance)
        outputs = recur_draws(step, {"pending": pending, "weight": state["weight"]}, rows, p)[1]
        return np.resize(outputs["expected"], paths["y"].shape)

    def _expected_step(
        self, variance: Variance, state: Tensors, row: Tensors, p: Tensors
    ) -> tuple[Tensors, Tensors]:
        """`pending[j, k]` is regime k's expected state, given that the current regime is j."""
        regimes, own, following = range(self.count), [], []
        each = self._by_regime(p)
        for j in regimes:
            states = [{"pending": state["pending"][j, k]} for k in regimes]
            h = [variance.predict(states[k], row, each[k]) for k in regimes]
            skipped = [variance.skip(states[k], pt.sqrt(h[j]), h[k], row, each[k]) for k in regimes]
            own.append(h[j])
            following.append(_joined(skipped)["pending"])
        flows = state["weight"][:, None] * p["transition"] + 1e-290
        weight = flows.sum(axis=0)
        pending = ((flows / weight)[..., None, None] * pt.stack(following)[:, None]).sum(axis=0)
        expected = (state["weight"] * pt.stack(own)).sum()
        return {"pending": pending, "weight": weight}, {"expected": expected}

    def laws(
        self, filtered: Callable[[str], np.ndarray], draws: Draws, kind: str, rng: Any
    ) -> np.ndarray:
        """With `rng`, the smoothed law is one path of zeros and ones."""
        laws = filtered("weight" if kind == "predicted" else "belief")
        if kind == "smoothed":
            p = {"transition": draws["transition"]}
            ahead = evaluate(
                lambda v: {"later": self.chain.advance(v["last"], v)}, p | {"last": laws[:, -1]}
            )
            rows = {"belief": laws[:, ::-1]}
            rows |= {"uniform": rng.random(laws.shape[:2])} if rng else {}
            laws = recur_draws(self._smooth_step, ahead, rows, p)[1]["law"][:, ::-1]
        return self.chain.current(laws)

    def _smooth_step(self, state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        law = self.chain.retreat(row["belief"], state["later"], p)
        law = pick(law, row["uniform"]) if "uniform" in row else law
        return {"later": law}, {"law": law}


def _state_in(state: Tensors, regime: int) -> Tensors:
    return {name: v if name in _COMMON else v[regime] for name, v in state.items()}


def _joined(each: list[Tensors]) -> Tensors:
    return {k: v if k in _COMMON else pt.stack([s[k] for s in each]) for k, v in each[0].items()}
