"""A hidden Markov chain of regimes."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pytensor.tensor as pt

from pymc_afts.components.parameters import (
    Parameters,
    Shapes,
    Tensor,
    Tensors,
    as_array,
    share,
    split,
)
from pymc_afts.parts import Part
from pymc_afts.priors import Prior


@dataclass(frozen=True)
class Chain(Part):
    """P(s[t] = j | s[t-1] = i) = transition[i, j].

    A hidden state is the current regime together with the `memory` regimes before it.
    """

    regimes: int = 2
    memory: int = 0

    @property
    def shapes(self) -> Shapes:
        return {"transition": {"regime": self.regimes, "next_regime": self.regimes}}

    @property
    def states(self) -> np.ndarray:
        """The regimes s[t], s[t-1], ... of each hidden state, one state a row."""
        return np.array(list(product(range(self.regimes), repeat=self.memory + 1)))

    def start(self, p: Tensors) -> Tensor:
        """The stationary law of the hidden state."""
        states = self.states
        law = stationary(p["transition"])[states[:, -1]]
        for lag in range(self.memory):
            law = law * p["transition"][states[:, lag + 1], states[:, lag]]
        return law

    def moves(self, p: Tensors) -> Tensor:
        """The probability of each next regime (rows) from each hidden state (columns)."""
        return p["transition"][self.states[:, 0]].T

    def advance(self, belief: Tensor, p: Tensors) -> Tensor:
        """The law of the next hidden state."""
        flows = (self.moves(p) * belief).reshape((len(self.states), self.regimes))
        return flows.sum(axis=1)

    def retreat(self, belief: Tensor, later: Tensor, p: Tensors) -> Tensor:
        """The law of this hidden state, given its filtered `belief` and the next one's full law."""
        ratio = later / pt.maximum(self.advance(belief, p), 1e-300)
        successors = np.arange(len(self.states) * self.regimes) // self.regimes
        return belief * (self.moves(p) * ratio[successors.reshape(self.regimes, -1)]).sum(axis=0)

    def current(self, law: Any) -> Any:
        """The law of the current regime, from that of the hidden state on the last axis."""
        return law.reshape((*law.shape[:-1], self.regimes, self.regimes**self.memory)).sum(axis=-1)

    def declare(self, p: Parameters) -> None:
        k = self.regimes
        if p.is_fixed("transition"):
            require_stochastic(as_array(p.priors["transition"], "transition", (k, k)))
        p.shapes["stay"] = {"regime": k}
        prior = p.priors.get("transition")
        if prior is not None and "stay" in p.priors:
            raise ValueError("Give a prior on transition or on stay, not on both.")
        if isinstance(prior, Prior):
            if prior.distribution != "Dirichlet":
                raise ValueError('transition takes a Dirichlet prior; for Beta, use "stay".')
            options = {"shape": (k, k), "dims": p.dims("transition")}
            p["transition"] = prior.create_variable("transition", **options)
        else:
            p.add("transition", lambda: self._sticky(p))
        if "stay" not in p:
            p.record("stay", p["transition"][np.arange(k), np.arange(k)])

    def _sticky(self, p: Parameters) -> Tensor:
        k = self.regimes
        stay = p.add("stay", lambda: share("stay", 2.0, 0.4, (k,)), 0.0, 1.0)
        leave = (1 - stay)[:, None] * split("destination", 2.0, (k, k - 1))
        return (np.eye(k) * stay)[np.nonzero(1 - np.eye(k))].set(leave.ravel())


def stationary(transition: Tensor) -> Tensor:
    """By the state reduction of Grassmann, Taksar and Heyman, which never subtracts."""
    if transition.type.shape[0] == 1:
        return pt.ones(1)
    back = transition[-1, :-1] + 1e-100  # So that a regime with no way out gets all the mass.
    visits = transition[:-1, -1] / back.sum()
    rest = stationary(transition[:-1, :-1] + visits[:, None] * back)
    law = pt.concatenate([rest, (rest * visits).sum()[None]])
    return law / law.sum()


def require_stochastic(transition: np.ndarray) -> None:
    if (transition < 0).any() or not np.allclose(transition.sum(axis=-1), 1, atol=1e-5):
        raise ValueError("Each row of transition must hold probabilities that sum to 1.")
