"""The contract of a structure of regimes. By itself it is the structure with none."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pytensor.tensor as pt

from pymc_afts.components.parameters import Parameters, Shapes, Tensor, Tensors
from pymc_afts.models.equation import Equation, Outlook
from pymc_afts.models.specification import Draws, Sampling
from pymc_afts.numerics.batches import Arrays
from pymc_afts.parts import Part


class Likelihood(NamedTuple):
    """The scored `rows` with their "lags", and their `terms` at any parameters."""

    rows: Callable[[], Arrays]
    terms: Callable[[Tensors], Tensor]


@dataclass(frozen=True, kw_only=True)
class Regimes(Part):
    switching: tuple[str, ...] = ()
    """The parameters that differ by regime."""

    labels_paths: ClassVar[bool] = False
    """Whether each simulated date lies in one regime."""

    @property
    def count(self) -> int:
        return 0

    @property
    def hidden_states(self) -> int:
        return 1

    @property
    def memory(self) -> int:
        """How many earlier values choose the regime."""
        return 0

    @property
    def prior_names(self) -> list[str]:
        """What takes a prior, though it is not among the `shapes`."""
        return []

    def title(self, mean: str, rest: str) -> str:
        return "-".join(filter(None, [mean, rest])) or "AR(0)"

    def shapes(self, plain: Shapes) -> Shapes:
        regime = {"regime": self.count}
        return {k: regime | dims if k in self.switching else dims for k, dims in plain.items()}

    def of_regime(self, p: Tensors, regime: int) -> Tensors:
        return p | {name: p[name][regime] for name in self.switching}

    def each(self, function: Callable[[Tensors], Tensors], p: Tensors) -> Tensors:
        """Constants that follow from the variance's parameters, as the steps will need them."""
        return function(p)

    def start(self, equation: Equation, known: Tensors, row: Tensors, p: Tensors) -> Tensors:
        return equation.begin(known, row, p)

    def predict(self, equation: Equation, state: Tensors, row: Tensors, p: Tensors) -> Outlook:
        return equation.conditional(state, row, p)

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
        return equation.advance(state, y, outlook, row, p)

    def shares(self, state: Tensors, belief: Tensor, p: Tensors) -> Tensors:
        """The "shares" of the regimes in this date, given a `belief` about its hidden state."""
        return {}

    # Priors and sampling.

    def known(self, y: np.ndarray) -> Arrays:
        """What the default priors take from the data."""
        return {}

    def declare(self, equation: Equation, p: Parameters, likelihood: Likelihood) -> None:
        equation.mean.declare(p)
        equation.declare_errors(p)
        equation.declare_variance(p)
        equation.declare_long_run(p)

    def sampling(self, plain: Sampling) -> Sampling:
        return plain

    def sampled(self, priors: dict[str, Any]) -> Self:
        """The structure that `afts.fit` samples in this one's place, for the same posterior."""
        return self

    @property
    def scores_itself(self) -> bool:
        """Whether `declare` adds the whole likelihood, so that the dates' terms are zero."""
        return False

    def is_spike(self, equation: Equation, draw: Draws) -> bool:
        """Whether one regime's variance has all but vanished, as it can on tied values."""
        return False

    def require_valid(self, values: Draws) -> None:
        """Refuse parameter values that make no sense."""

    # On posterior draws.

    def laws(
        self, filtered: Callable[[str], np.ndarray], draws: Draws, kind: str, rng: Any
    ) -> np.ndarray:
        """(draws, dates, regimes) probabilities, from the outputs of the filter by name."""
        return filtered("shares")

    def expected_variance(
        self, equation: Equation, state: Draws, rows: Draws, p: Draws, paths: Draws, is_common: bool
    ) -> np.ndarray:
        """Values (paths, dates) whose mean is each future shock's variance, in any regime."""
        return paths["volatility"] ** 2

    def level(self, equation: Equation, p: Tensors) -> Tensor:
        """What y would settle at if each regime lasted."""
        raise NotImplementedError

    def transition(self, at: Tensor, p: Tensors) -> Tensor:
        """The weight of the upper regimes after a value `at`, if earlier values choose."""
        raise NotImplementedError


def pick(weights: Tensor, uniform: Tensor) -> Tensor:
    """One entry set to 1, chosen with these probabilities."""
    passed = pt.concatenate([[1.0], pt.cumsum(weights)[:-1] <= uniform, [0.0]])
    return passed[:-1] - passed[1:]
