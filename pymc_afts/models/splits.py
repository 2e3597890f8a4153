"""Sum a threshold out over the distinct ways in which it can split the dates."""

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.tensor import TensorVariable

from pymc_afts.numerics.batches import Arrays
from pymc_afts.numerics.recursion import Tensors, recur

GRID = 32
"""How many splits stand for all, where each needs a pass of its own over the dates."""

_NEVER = -1e30


def candidates(triggers: np.ndarray, regimes: int, order: int) -> Arrays:
    """The splits that leave each regime enough dates: 15% of them, or less with many regimes.

    `cuts` lie midway between triggers and `gaps` apart; `bucket` counts the cuts below each
    date's trigger, and `room` those far enough below each cut to end the regime before it.
    """
    least = max(int(0.3 / regimes * len(triggers)), order + 3)
    values, counts = np.unique(triggers, return_counts=True)
    below = np.cumsum(counts)[:-1]
    allowed = (below >= least) & (len(triggers) - below >= least)
    cuts, below = ((values[1:] + values[:-1]) / 2)[allowed], below[allowed]
    room = np.searchsorted(below, below - least, side="right")
    left = len(cuts)
    for _ in range(regimes - 2):
        left = left and room[left - 1]
    if not left:
        raise ValueError(
            f"y is too short, or has too few distinct values, for {regimes} regimes of at least "
            f"{least} dates each. Give threshold=, or use fewer regimes or lags."
        )
    bucket = np.searchsorted(cuts, triggers)
    return {"cuts": cuts, "gaps": np.diff(values)[allowed], "bucket": bucket, "room": room}


def grid(splits: Arrays, design: np.ndarray, target: np.ndarray) -> Arrays:
    """`GRID` of the splits, denser where least squares fits well, and how many each stands for."""
    columns = np.column_stack([np.ones(len(target)), design, target])
    columns[:, 1:] = (columns[:, 1:] - target.mean()) / target.std()
    grams = np.zeros((len(splits["cuts"]) + 1, columns.shape[1], columns.shape[1]))
    np.add.at(grams, splits["bucket"], columns[:, :, None] * columns[:, None, :])
    below, ridge = grams.cumsum(axis=0)[:-1], 1e-8 * np.eye(columns.shape[1])
    squares = sum(1 / np.linalg.inv(g + ridge)[:, -1, -1] for g in (below, grams.sum(0) - below))
    # Tempered, because least squares is overconfident when volatility clusters.
    density = np.exp(-len(target) / 8 * np.log(squares / np.min(squares)))
    edges = np.cumsum(density / density.sum() + 1 / len(density)) / 2
    chosen = np.searchsorted(edges, (np.arange(GRID) + 0.5) / GRID)
    cells = np.diff(np.r_[-0.5, (chosen[1:] + chosen[:-1]) / 2, len(density) - 0.5]) + 1e-9
    return {
        "cuts": splits["cuts"][chosen],
        "gaps": np.diff(_bounds(splits, chosen)),
        "cells": cells,
    }


def _bounds(splits: Arrays, chosen: np.ndarray) -> np.ndarray:
    cuts = splits["cuts"]
    middles = (cuts[chosen][1:] + cuts[chosen][:-1]) / 2
    return np.r_[cuts[0] - splits["gaps"][0] / 2, middles, cuts[-1] + splits["gaps"][-1] / 2]


def chain_of_splits(
    logp: TensorVariable, log_prior: TensorVariable, splits: Tensors
) -> list[TensorVariable]:
    """For each threshold and cut, the log-likelihood summed over the thresholds below it.

    `logp` is (dates, regimes). Running sums make the cost linear in the dates.
    """
    regimes = logp.type.shape[1]
    sums = pt.zeros((splits["cuts"].shape[0] + 1, regimes))[splits["bucket"]].inc(logp)
    below = sums.cumsum(axis=0)
    scores = [below[:-1, 0] - below[:-1, 1] + log_prior + below[-1, -1]]
    for k in range(1, regimes - 1):
        earlier = pt.concatenate([[_NEVER], _running_logsumexp(scores[-1])])[splits["room"]]
        scores.append(earlier + below[:-1, k] - below[:-1, k + 1] + log_prior)
    return scores


def draw_cuts(
    scores: list[TensorVariable], uniforms: TensorVariable, splits: Tensors
) -> TensorVariable:
    """Thresholds from their conditional posterior, the highest first."""
    chosen: list[TensorVariable] = []
    for k, score in reversed(list(enumerate(scores))):
        if chosen:
            score = pt.switch(pt.arange(score.shape[0]) < splits["room"][chosen[0]], score, _NEVER)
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

    return recur(step, {"total": pt.constant(_NEVER, dtype=float)}, {"value": values}, {})[1][
        "total"
    ]
