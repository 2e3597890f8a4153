"""Sum a threshold out over the distinct ways in which it can split the dates."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.tensor import TensorVariable

from pymc_afts.numerics.batches import Arrays, take
from pymc_afts.numerics.recursion import Tensors, recur
from pymc_afts.priors import Prior

GRID = 32
"""Where each split needs its own pass over the dates, only this many splits are scored."""

NEVER = -1e30
"""The log weight of a split that is not allowed. Unlike -inf, it leaves gradients finite."""


def candidates(triggers: np.ndarray, regimes: int, order: int) -> Arrays:
    """The split after each of the sorted `triggers`.

    A split is allowed, with a `log_weight` of 0, if it leaves each regime enough dates: 15% of
    them, or less with many regimes. `cuts` lie midway between triggers that are `gaps` apart,
    and `room` counts the splits far enough below each one to end the regime before it.
    """
    least = max(int(0.3 / regimes * len(triggers)), order + 3)
    gaps, below = np.diff(triggers, append=triggers[-1]), np.arange(len(triggers)) + 1
    allowed = (gaps > 0) & (below >= least) & (len(triggers) - below >= least)
    left = below[allowed]
    for _ in range(regimes - 2):
        left = left[left <= left.max(initial=0) - least]
    if not len(left):
        raise ValueError(
            f"y is too short, or has too few distinct values, for {regimes} regimes of at least "
            f"{least} dates each. Give threshold=, or use fewer regimes or lags."
        )
    return {
        "cuts": (triggers + np.r_[triggers[1:], triggers[-1]]) / 2,
        "gaps": gaps,
        "log_weight": np.where(allowed, 0, NEVER),
        "room": np.maximum(below - least, 0),
    }


def grid(splits: Arrays, design: np.ndarray, target: np.ndarray) -> Arrays:
    """`GRID` of the splits, denser where least squares fits well, and what each stands for."""
    columns = np.column_stack([np.ones(len(target)), design, target])
    columns[:, 1:] = (columns[:, 1:] - target.mean()) / target.std()
    grams = np.cumsum(columns[:, :, None] * columns[:, None, :], axis=0)
    allowed, ridge = splits["log_weight"] == 0, 1e-8 * np.eye(columns.shape[1])
    below, splits = grams[allowed], take(splits, allowed)
    squares = sum(1 / np.linalg.inv(g + ridge)[:, -1, -1] for g in (below, grams[-1] - below))
    # Tempered, because least squares is overconfident when volatility clusters.
    density = np.exp(-len(target) / 8 * np.log(squares / np.min(squares)))
    edges = np.cumsum(density / density.sum() + 1 / len(density)) / 2
    chosen = np.searchsorted(edges, (np.arange(GRID) + 0.5) / GRID)
    cells = np.diff(np.r_[-0.5, (chosen[1:] + chosen[:-1]) / 2, len(density) - 0.5]) + 1e-9
    return {
        "cuts": splits["cuts"][chosen],
        "gaps": np.diff(_bounds(splits, chosen)),
        "log_weight": np.log(cells),
    }


def _bounds(splits: Arrays, chosen: np.ndarray) -> np.ndarray:
    cuts = splits["cuts"]
    middles = (cuts[chosen][1:] + cuts[chosen][:-1]) / 2
    return np.r_[cuts[0] - splits["gaps"][0] / 2, middles, cuts[-1] + splits["gaps"][-1] / 2]


def log_prior(splits: Tensors, prior: Prior | None) -> TensorVariable:
    """By default every allowed split is as likely as another."""
    if prior is None:
        return splits["log_weight"]
    mass = pm.logp(prior.dist(), splits["cuts"]) + pt.log(splits["gaps"] + 1e-300)
    return pt.switch(splits["log_weight"] > NEVER, pt.maximum(mass, -1e20), NEVER)


def chain(gains: list[TensorVariable], splits: Tensors) -> list[TensorVariable]:
    """For each threshold and split, its gain summed over the thresholds below it."""
    scores = gains[:1]
    for gain in gains[1:]:
        earlier = pt.concatenate([[NEVER], _running_logsumexp(scores[-1])])
        scores.append(earlier[splits["room"]] + gain)
    return scores


def draw_cuts(
    scores: list[TensorVariable], uniforms: TensorVariable, splits: Tensors
) -> TensorVariable:
    """Thresholds from their conditional posterior, the highest first."""
    chosen: list[TensorVariable] = []
    for k, score in reversed(list(enumerate(scores))):
        if chosen:
            score = pt.switch(pt.arange(score.shape[0]) < splits["room"][chosen[0]], score, NEVER)
        edges = pt.exp(score - score.max()).cumsum()
        chosen.insert(0, (edges[:-1] < uniforms[k] * edges[-1]).sum())
    return disconnected_grad(pt.stack([splits["cuts"][c] for c in chosen]))


def logsumexp(values: TensorVariable) -> TensorVariable:
    best = disconnected_grad(values.max())
    return best + pt.log(pt.exp(values - best).sum())


def _running_logsumexp(values: TensorVariable) -> TensorVariable:
    def step(state: Tensors, row: Tensors, _: Tensors) -> tuple[Tensors, Tensors]:
        total = {"total": logsumexp(pt.stack([state["total"], row["value"]]))}
        return total, total

    _, by_date = recur(step, {"total": pt.constant(NEVER, dtype=float)}, {"value": values}, {})
    return by_date["total"]
