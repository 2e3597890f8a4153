"""Predictive laws by date: an exact mixture over draws and regimes, or a simulated sample."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import ndtri

from pymc_afts.components.errors import Errors
from pymc_afts.numerics.batches import Arrays


@dataclass(frozen=True, eq=False)
class Mixture:
    """y = loc + scale * z with probability `weight`; all three are (dates, components).

    `shape` holds the parameters of the law of z, each (components,).
    """

    weight: np.ndarray
    loc: np.ndarray
    scale: np.ndarray
    errors: Errors
    shape: Arrays

    def __len__(self) -> int:
        return len(self.loc)

    def mean(self) -> np.ndarray:
        return self._average(self.loc)

    def sd(self) -> np.ndarray:
        return np.sqrt(self._average(self.scale**2 + (self.loc - self.mean()[:, None]) ** 2))

    def cdf(self, y: np.ndarray, dates: np.ndarray | slice = slice(None)) -> np.ndarray:
        z = (y[:, None] - self.loc[dates]) / self.scale[dates]
        return (self.weight[dates] * self.errors.cdf(z, self.shape)).sum(-1)

    def quantile(self, level: float) -> np.ndarray:
        mean, sd = self.mean(), self.sd()

        def excess(z: np.ndarray, dates: np.ndarray) -> np.ndarray:
            # On the normal scale a distribution function is nearly straight, so few steps do.
            probability = self.cdf(mean[dates] + sd[dates] * z, dates)
            return ndtri(np.clip(probability, 1e-300, 1 - 1e-16)) - ndtri(level)

        cantelli = -1.01 * np.sqrt((1 - level) / level), 1.01 * np.sqrt(level / (1 - level))
        root = find_root(
            excess, cantelli, args=(np.arange(len(mean)),), tolerances={"fatol": 1e-10}
        )
        return mean + sd * root.x

    def tail_mean(self, quantile: np.ndarray) -> np.ndarray:
        """E[y | y < quantile]."""
        below, depth = self.tail(quantile)
        return quantile - self._average(depth) / self._average(below)

    def tail(self, quantile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each component, P(y < quantile) and E[quantile - y; y < quantile]."""
        z = (quantile[:, None] - self.loc) / self.scale
        below = self.errors.cdf(z, self.shape)
        return below, self.scale * (z * below - self.errors.partial_mean(z, self.shape))

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """(dates, count) values, from components picked evenly by weight."""
        evenly = (np.arange(count) + 0.5) / count
        which = np.array([np.cumsum(weight).searchsorted(evenly) for weight in self.weight])
        loc, scale = (np.take_along_axis(a, which, axis=1) for a in (self.loc, self.scale))
        shape = {name: values[which] for name, values in self.shape.items()}
        return loc + scale * self.errors.sample(shape, which.shape, rng)

    def _average(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("dc,dc->d", self.weight, values)


@dataclass(frozen=True, eq=False)
class Sample:
    """Equally likely `values`, (dates, paths)."""

    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def quantile(self, level: float) -> np.ndarray:
        return np.quantile(self.values, level, axis=1)

    def tail(self, quantile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        depth = np.maximum(quantile[:, None] - self.values, 0)
        return depth > 0, depth
