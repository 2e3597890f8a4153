"""What a regression asks of its paths' law, answered by the filter in time linear in the dates.

Arrays are laid out as `pymc_afts.gp.filter` describes, with a leading axis of independent series
on ``noise`` and ``y``. All methods but `predicted` take tensors as well.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pymc_afts.gp import op, solver
from pymc_afts.gp.filter import Array, run_filter
from pymc_afts.gp.kernels import StateSpace, namespace


@dataclass(frozen=True)
class Kalman:
    system: StateSpace

    def copies(self, count: int) -> Self:
        """Return the solver of independent copies of all the paths."""
        return type(self)(self.system.copies(count))

    def score(self, design: Any, noise: Any, y: Any) -> tuple[Any, Any]:
        """Return the normal log densities by date, and the gradient of their sum in ``y``."""
        none = np.empty((0, 0, 0))
        terms, *_, d_y = self._apply(op.Score, design, noise, y, none, none)
        return terms, d_y

    def innovations(self, design: Any, noise: Any, y: Any) -> tuple[Any, Any]:
        """Return each observation's one-step error, and its variance."""
        if namespace(*self.system, design, noise, y) is not np:
            return self._apply(op.Innovations, design, noise, y)
        error, variance = np.empty((2, *y.shape))
        for s, (_, steps) in enumerate(self._runs(design, noise, y)):
            error[s], variance[s] = steps[..., -2], steps[..., -1]
        return error, variance

    def predicted(self, design: Array, noise: Array, y: Array) -> tuple[Array, Array]:
        """Return the paths' mean (S, T, P) and covariance (S, T, P, P), from the dates before."""
        (below, on, above), readout, cross = self.system
        ahead = readout @ (np.diag(below[1:], -1) + np.diag(on) + np.diag(above[:-1], 1))
        paths, n = ahead.shape
        tapes = (tape[:-1].reshape(-1, n) for tape, _ in self._runs(design, noise, y))
        half = np.stack([(tape @ ahead.T).reshape(-1, n + 1, paths) for tape in tapes])
        explained = np.tensordot(half[:, :, :n], ahead, axes=(2, 1))
        return half[:, :, n], readout @ cross.T - explained

    def draw(self, shocks: Any) -> Any:
        """Turn standard normals (N, T, P) into N paths from the prior."""
        return self._apply(op.PathsFromShocks, self.system.prior, shocks)

    def draw_onward(self, design: Array, noise: Array, y: Array, shocks: Array) -> Array:
        """Turn standard normals (S, N, dates, P) into paths that follow each series."""
        runs = zip(self._runs(design, noise, y), shocks, strict=True)
        return np.stack([self._apply(op.PathsFromShocks, tape[-1], z) for (tape, _), z in runs])

    def _apply(self, kind: type[op.FilterOp], *inputs: Any) -> Any:
        function, inputs = kind(self.system.states), (*self.system, *inputs)
        return function.run(*inputs) if namespace(*inputs) is np else function(*inputs)

    def _runs(self, design: Array, noise: Array, y: Array) -> Iterator[tuple[Array, Array]]:
        """Yield each series' tape and steps."""
        n, (_, dates, count) = self.system.states, y.shape
        *shared, noise, y = solver.arguments(*self.system, design, noise, y)
        for series in zip(noise, y, strict=True):
            tape, steps = np.empty((dates + 1, n + 1, n)), np.empty((dates, count, n + 2))
            tape[0] = 0.0
            run_filter(*shared, *series, False, tape, steps, np.empty((2, n)))
            yield tape, steps
