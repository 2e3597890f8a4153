"""The posterior of one data set, in coordinates that can be stretched until it is round."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pymc_afts.inference.compiled import Compiled


@dataclass(frozen=True, eq=False)
class Target:
    """The log density of z, where the model's unconstrained point is centre + factor @ z.

    An empty factor stands for the identity, and cannot be stretched.
    """

    compiled: Compiled
    data: list[np.ndarray]
    centre: np.ndarray
    factor: np.ndarray

    @classmethod
    def of(cls, compiled: Compiled, data: list[np.ndarray], dense: bool = True) -> Self:
        start = compiled.first_point(data)
        return cls(compiled, data, start, np.eye(len(start) * dense))

    @property
    def size(self) -> int:
        return len(self.centre)

    @cached_property
    def table(self) -> np.ndarray:
        """The addresses and shapes that the callback reads. They live as long as this object."""
        arrays = [self.centre, self.factor, *self.data]
        return np.array([n for a in arrays for n in (a.ctypes.data, *a.shape)], dtype=np.int64)

    def moved(self, shift: np.ndarray, stretch: np.ndarray | None = None) -> Self:
        """The same posterior in coordinates w, where z = shift + stretch @ w."""
        factor = self.factor if stretch is None else np.ascontiguousarray(self.factor @ stretch)
        return replace(self, centre=self.points(shift), factor=factor)

    def points(self, z: np.ndarray) -> np.ndarray:
        return self.centre + (z @ self.factor.T if self.factor.size else z)

    def __call__(self, z: np.ndarray, cores: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Log density and gradient at each row of `z`. Where they fail: -inf and zeros."""
        z = np.ascontiguousarray(z, dtype=float)
        logp, gradient = np.empty(len(z)), np.empty_like(z)
        size, table, function = self.size, self.table.ctypes.data, self._function
        z_at, gradient_at, logp_at = (a.ctypes.data for a in (z, gradient, logp))

        def fill(rows: range) -> None:
            for i in rows:
                offset = 8 * size * i
                if function(size, z_at + offset, gradient_at + offset, logp_at + 8 * i, table):
                    logp[i], gradient[i] = -np.inf, 0.0

        if cores == 1:
            fill(range(len(z)))
        else:
            with ThreadPoolExecutor(cores) as threads:
                list(threads.map(fill, [range(i, len(z), cores) for i in range(cores)]))
        return logp, gradient

    @property
    def _function(self) -> Any:
        prototype = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
        return prototype(self.compiled.callback.address)
