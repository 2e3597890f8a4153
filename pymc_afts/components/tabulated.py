"""Draws and tails of a law that gives only its density, from a table of it."""

from collections.abc import Callable

import numpy as np
import pytensor.tensor as pt

from pymc_afts.components.parameters import Tensor, Tensors
from pymc_afts.numerics.batches import Arrays, evaluate

# Cells are 0.004 wide near zero, and widen ever faster, out to a million standard deviations.
_STEP, _HALF = 0.004, 850
EDGES = np.sinh(np.sinh(_STEP * np.arange(-_HALF, _HALF + 1)))
"""The upper end of each cell. The first cell is empty."""
_MIDDLES, _WIDTHS = np.r_[EDGES[0], (EDGES[1:] + EDGES[:-1]) / 2], np.diff(EDGES, prepend=EDGES[0])


def masses(logpdf: Callable, p: Tensors) -> Tensor:
    """The probability of each cell."""
    mass = pt.exp(logpdf(pt.constant(_MIDDLES), pt.ones(()), p)) * _WIDTHS
    return mass / mass.sum()


class Table:
    """One row of cells for each distinct set of the parameters `p`, which share a shape."""

    def __init__(self, logpdf: Callable, p: Arrays) -> None:
        columns = np.stack(np.broadcast_arrays(0.0, *p.values()), axis=-1)
        distinct, rows = np.unique(columns.reshape(-1, 1 + len(p)), axis=0, return_inverse=True)
        draws = dict(zip(["", *p], distinct.T, strict=True))
        self.rows = rows.reshape(columns.shape[:-1])
        self.masses = evaluate(lambda p: {"mass": masses(logpdf, p)}, draws)["mass"]

    def below(self, z: np.ndarray, power: int = 0) -> np.ndarray:
        """E[Z^power; Z < z]."""
        parts, z = self.masses * _MIDDLES**power, z.clip(EDGES[0], EDGES[-1])
        cell = EDGES.searchsorted(z).clip(1, len(EDGES) - 1)
        beyond = (EDGES[cell] - z) / _WIDTHS[cell]
        return parts.cumsum(axis=1)[self.rows, cell] - beyond * parts[self.rows, cell]

    def quantile(self, probability: np.ndarray) -> np.ndarray:
        # Each row's probabilities are raised by its number, so that one search serves all rows.
        raised = self.masses.cumsum(axis=1) + 2 * np.arange(len(self.masses))[:, None]
        edges = np.tile(EDGES, len(self.masses))
        return np.interp(probability + 2 * self.rows, raised.ravel(), edges)
