"""Kernels for correlated paths, each as a covariance function and in the filter's form.

Every path is correlated white noise passed through its own smoothing filter, which is a valid
covariance for any length scales. The functions take NumPy arrays or tensors alike.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable

# exp(-u^2 / 2) = Re sum weight * exp(-rate * u) to 3e-12 for u >= 0: rates, then weights, each as
# real and imaginary parts. A least-squares fit, penalised for large weights, which would cancel.
WAVES = np.array(
    [
        [2.4568552630263087, 0.295742947967191, 4.940671436317597, 6.341796844438411],
        [2.529081410255805, 0.7490843322571108, 0.5059560617686522, 8.883733964561504],
        [2.6926283893268232, 1.429547600089775, -6.732237553078416, -4.322386587921184],
        [2.759653328528777, 2.1871501746015247, 2.4525794711126165, -0.755928583209602],
        [2.7808837025521598, 2.9941317203980233, -0.16304422549667036, 0.32298590819307627],
        [2.7693367487553897, 3.881430056020555, -0.004045557026497594, -0.018290030107900996],
        [2.72289083812279, 4.936076939692308, 0.00012036640226450454, 0.00016191918839395718],
    ]
)


def namespace(*values: Any) -> Any:
    """Return the module, PyTensor's or NumPy, whose functions suit the values."""
    for value in values:
        if isinstance(value, Variable):
            return pt
    return np


class StateSpace(NamedTuple):
    """A covariance H A^lag G, laid out as `pymc_afts.gp.filter` describes."""

    transition: Any
    readout: np.ndarray
    cross: Any

    @property
    def states(self) -> int:
        return self.readout.shape[1]

    @property
    def prior(self) -> np.ndarray:
        """The filter's state before any data."""
        return np.zeros((self.states + 1, self.states))

    def beside(self, other: "StateSpace") -> "StateSpace":
        """Return the sum of two independent processes on the same paths."""
        pairs = zip(self, other, strict=True)
        return StateSpace(*(namespace(*pair).concatenate(pair, axis=1) for pair in pairs))

    def copies(self, count: int) -> "StateSpace":
        """Return independent copies of all the paths, one copy after another."""
        paths, states = self.readout.shape
        rows, columns = np.tile(np.arange(paths), count), np.tile(np.arange(states), count)
        own = np.kron(np.eye(count), np.ones((paths, states)))
        readout, cross = (own * part[rows][:, columns] for part in (self.readout, self.cross))
        return StateSpace(self.transition[:, columns], readout, cross)


def white_noise(scale: Any, paths: int) -> StateSpace:
    """Return noise that is independent between dates and between paths."""
    return StateSpace(np.zeros((3, paths)), np.eye(paths), np.eye(paths) * scale**2)


@dataclass(frozen=True)
class Matern:
    """Smoothness ``degree + 1/2``: the causal filter u^degree exp(-rate u), which is exact."""

    degree: int
    variance: ClassVar[float] = 1.0
    noise_floor: ClassVar[float] = 0.0

    def correlation(self, lag: Any, later: Any, earlier: Any) -> Any:
        """Return Corr(f(t + lag), g(t)) under one noise, from the length scales of f and g."""
        xp = namespace(lag, later, earlier)
        rate, other = self._rate(later), self._rate(earlier)
        decay = xp.exp(-xp.where(lag >= 0, rate, other) * abs(lag))
        return decay * sum(c * abs(lag) ** j for j, c in enumerate(self._polynomial(rate, other)))

    def state_space(self, length_scale: Any, covariance: Any, linked: np.ndarray) -> StateSpace:
        """Return one Jordan block for each path, given the covariance of the driving noises."""
        xp, paths, size = namespace(length_scale, covariance), len(linked), self.degree + 1
        path, power = np.divmod(np.arange(paths * size), size)
        rate = self._rate(length_scale)
        bands = np.stack([0 * power, 1 + 0 * power, power < self.degree])
        # The block's powers hold binomial(lag, j), and lag^2 = 2 binomial(lag, 2) + lag.
        binomials = np.array([[1, 0, 0], [0, 1, 0], [0, 1, 2]])[:size, power]
        polynomial = self._polynomial(rate[path], rate[:, None])
        cross = covariance[:, path] * sum(c * b for c, b in zip(polynomial, binomials, strict=True))
        readout = np.eye(paths)[:, path] * (power == 0)
        return StateSpace(bands * xp.exp(-rate[path]), readout, cross)

    def _rate(self, length_scale: Any) -> Any:
        return math.sqrt(2 * self.degree + 1) / length_scale

    def _polynomial(self, rate: Any, other: Any) -> list[Any]:
        """Return the coefficients of 1, lag and lag^2 that multiply the decay."""
        p, both = self.degree, rate + other
        overlap = (2 * (rate * other) ** 0.5 / both) ** (2 * p + 1)
        return [overlap * math.comb(p, j) / math.perm(2 * p, j) * both**j for j in range(p + 1)]


@dataclass(frozen=True)
class ExpQuad:
    """The squared exponential: a Gaussian filter, which seven damped waves match to 3e-12."""

    variance: ClassVar[float] = 1.0
    # Error variances are held above this share of the signal's, where that 3e-12 could show.
    noise_floor: ClassVar[float] = 1e-6

    def correlation(self, lag: Any, later: Any, earlier: Any) -> Any:
        """Return Corr(f(t + lag), g(t)) under one noise, from the length scales of f and g."""
        height, width = self._shape(later, earlier)
        return height * namespace(lag, width).exp(-0.5 * (lag / width) ** 2)

    def state_space(self, length_scale: Any, covariance: Any, linked: np.ndarray) -> StateSpace:
        """Return a rotating pair of states for each wave and each ordered pair of linked paths."""
        xp, select = namespace(length_scale, covariance), np.eye(len(linked))
        rates, weights = WAVES[:, 0] + 1j * WAVES[:, 1], WAVES[:, 2:].ravel()
        later, earlier = (np.repeat(index, len(weights)) for index in np.nonzero(linked))
        rates, weights = np.resize(rates.repeat(2), len(later)), np.resize(weights, len(later))
        real = np.resize([1.0, 0.0], len(later))
        height, width = self._shape(length_scale[later], length_scale[earlier])
        decay, angle = xp.exp(-rates.real / width), rates.imag / width
        sine = decay * xp.sin(angle)
        transition = xp.stack([(real - 1) * sine, decay * xp.cos(angle), real * sine])
        cross = select[:, earlier] * (covariance[later, earlier] * height * weights)
        return StateSpace(transition, select[:, later] * real, cross)

    @staticmethod
    def _shape(first: Any, second: Any) -> tuple[Any, Any]:
        """Return the height and width of the Gaussian that links two paths."""
        width = (0.5 * (first**2 + second**2)) ** 0.5
        return (first * second) ** 0.5 / width, width


KERNELS: dict[str, Matern | ExpQuad] = {
    "matern12": Matern(0),
    "matern32": Matern(1),
    "matern52": Matern(2),
    "expquad": ExpQuad(),
}
