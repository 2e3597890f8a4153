"""Laws of the standardised shock z, each with mean 0 and variance 1."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import vectorize_graph
from scipy import special

from pymc_afts.components import tabulated
from pymc_afts.components.parameters import Parameters, Shapes, Tensor, Tensors, logistic
from pymc_afts.numerics.batches import Arrays
from pymc_afts.numerics.lock import locked
from pymc_afts.parts import Part

# Double-exponential nodes on a half line. They reach the 1e30 that a t with nu near 2 needs.
_STEP = 0.1
_GRID = np.arange(-3.9, 5.6, _STEP)
_SIZES = np.exp(np.sinh(_GRID) / 2)
_WIDTHS = _STEP * np.cosh(_GRID) / 2 * _SIZES

type OfShock = Callable[[Tensor, Tensors], Tensor]


class Nodes(NamedTuple):
    """A discrete stand-in for a law: E f(z) is the sum of exp(log_weight) f(z)."""

    z: Tensor
    log_weight: Tensor

    def at(self, function: OfShock, p: Tensors) -> Tensor:
        """`function(z, p)` at each node, along a new first axis."""
        z, own = pt.dscalar(), {name: value.type() for name, value in p.items()}
        value = function(z, own) + pt.zeros_like(z)  # It gets the axis even if it ignores z.
        return vectorize_graph(value, {z: self.z} | {own[k]: p[k] for k in p})

    def expect(self, function: OfShock, p: Tensors) -> Tensor:
        return (pt.moveaxis(self.at(function, p), 0, -1) * pt.exp(self.log_weight)).sum(-1)


@dataclass(frozen=True)
class Errors(Part):
    """The law of a shock with mean 0 and variance 1.

    A subclass states its `logpdf` and, if it has parameters, their `shapes` and `declare`. Draws
    and tails then come from a table of the density, unless it gives them in closed form.
    """

    is_symmetric: ClassVar[bool] = False

    @property
    def title(self) -> str:
        return type(self).__name__

    @property
    def shapes(self) -> Shapes:
        return {}

    def declare(self, p: Parameters) -> None:
        """Add the law's parameters to the model."""

    def logpdf(self, shock: Tensor, variance: Tensor, p: Tensors) -> Tensor:
        """Log density of shock = sqrt(variance) * z."""
        raise NotImplementedError

    def draw(self, p: Tensors, size: Any) -> Tensor:
        masses = tabulated.masses(self.logpdf, p)
        return pt.interp(pm.Uniform.dist(size=size), masses.cumsum(), tabulated.EDGES)

    def cdf(self, z: np.ndarray, p: Arrays) -> np.ndarray:
        """Here and below, the parameters broadcast against `z`."""
        return tabulated.Table(self.logpdf, p).below(z)

    def partial_mean(self, z: np.ndarray, p: Arrays) -> np.ndarray:
        """E[Z; Z < z], from which expected shortfall follows."""
        return tabulated.Table(self.logpdf, p).below(z, power=1)

    def nodes(self, p: Tensors) -> Nodes:
        """Quadrature for any function that is smooth on each side of zero."""
        z = pt.constant(np.r_[-_SIZES, _SIZES])
        log_weight = self.logpdf(z, pt.ones(()), p) + np.log(np.r_[_WIDTHS, _WIDTHS])
        # Mass and variance are made exact, since an error in them would compound over dates.
        log_weight -= pt.log(pt.exp(log_weight).sum())
        return Nodes(z / pt.sqrt((pt.exp(log_weight) * z**2).sum()), log_weight)

    def falls(self, p: Tensors) -> tuple[Any, Any]:
        """P(z < 0) and E[z^2; z < 0]: the share of dates, and of variance, in negative shocks."""
        if self.is_symmetric:
            return 0.5, 0.5
        z, log_weight = self.nodes(p)
        mass = pt.exp(log_weight) * (z < 0)
        return mass.sum(), (mass * z**2).sum()

    def halves(self, p: Tensors) -> Nodes:
        """A fall and a rise, exact for a function that is a + b z^2 on each side of zero."""
        chance, share = self.falls(p)
        z = [-((share / chance) ** 0.5), ((1 - share) / (1 - chance)) ** 0.5]
        return Nodes(
            pt.as_tensor(z, dtype=float), pt.log(pt.as_tensor([chance, 1 - chance], dtype=float))
        )

    @locked
    def sample(self, p: Arrays, size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Values of `draw`. The parameters broadcast against `size`."""
        if type(self).draw is Errors.draw:
            return tabulated.Table(self.logpdf, p).quantile(rng.random(size))
        shocks = self.draw({name: pt.constant(p[name]) for name in self.shapes}, size)
        return pm.draw(shocks, random_seed=rng, mode="FAST_COMPILE")


@dataclass(frozen=True)
class Normal(Errors):
    title: ClassVar = "normal"
    is_symmetric: ClassVar = True

    def logpdf(self, shock: Tensor, variance: Tensor, p: Tensors) -> Tensor:
        return -0.5 * (np.log(2 * np.pi) + pt.log(variance) + shock**2 / variance)

    def draw(self, p: Tensors, size: Any) -> Tensor:
        return pm.Normal.dist(size=size)

    def cdf(self, z: np.ndarray, p: Arrays) -> np.ndarray:
        return special.ndtr(z)

    def partial_mean(self, z: np.ndarray, p: Arrays) -> np.ndarray:
        return -np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi)


@dataclass(frozen=True)
class StudentT(Errors):
    """Student's t with `nu` > 2 degrees of freedom, scaled to unit variance."""

    title: ClassVar = "t"
    is_symmetric: ClassVar = True

    @property
    def shapes(self) -> Shapes:
        return {"nu": {}}

    def declare(self, p: Parameters) -> None:
        p.add("nu", lambda: 2 + pt.exp(logistic("nu", np.log(5), 0.35)), lower=2.0)

    def logpdf(self, shock: Tensor, variance: Tensor, p: Tensors) -> Tensor:
        nu = _capped(p["nu"])
        tail = pt.log1p(shock**2 / (variance * (nu - 2)))
        return pt.log(_peak(nu, pt)) - 0.5 * pt.log(variance) - (nu + 1) / 2 * tail

    def draw(self, p: Tensors, size: Any) -> Tensor:
        nu = p["nu"]
        return pm.Normal.dist(size=size) * pt.sqrt((nu - 2) / pm.ChiSquared.dist(nu, size=size))

    def cdf(self, z: np.ndarray, p: Arrays) -> np.ndarray:
        nu = p["nu"]
        return special.stdtr(nu, z * np.sqrt(nu / (nu - 2)))

    def partial_mean(self, z: np.ndarray, p: Arrays) -> np.ndarray:
        nu = p["nu"]
        return -_peak(nu, special) * (nu - 2) / (nu - 1) * (1 + z**2 / (nu - 2)) ** ((1 - nu) / 2)


@dataclass(frozen=True)
class SkewedT(StudentT):
    """Hansen's (1994) law: a t whose halves are stretched by 1 - `skew` and 1 + `skew`."""

    title: ClassVar = "skewed t"
    is_symmetric: ClassVar = False

    @property
    def shapes(self) -> Shapes:
        return super().shapes | {"skew": {}}

    def declare(self, p: Parameters) -> None:
        super().declare(p)
        p.add("skew", lambda: pt.tanh(logistic("skew", 0, 0.08)), lower=-1.0, upper=1.0)

    def logpdf(self, shock: Tensor, variance: Tensor, p: Tensors) -> Tensor:
        mean, sd = _stretched_moments(p, pt)
        stretched = sd * shock + mean * pt.sqrt(variance)
        left, right = 1 / (1 - p["skew"]), 1 / (1 + p["skew"])
        shrink = right + (stretched < 0) * (left - right)  # A switch would be mispredicted.
        return pt.log(sd) + super().logpdf(stretched * shrink, variance, p)

    def draw(self, p: Tensors, size: Any) -> Tensor:
        mean, sd = _stretched_moments(p, pt)
        left = pm.Uniform.dist(size=size) < (1 - p["skew"]) / 2
        stretched = abs(super().draw(p, size)) * (p["skew"] + pt.switch(left, -1.0, 1.0))
        return (stretched - mean) / sd

    def cdf(self, z: np.ndarray, p: Arrays) -> np.ndarray:
        t, stretch = _unstretched(z, p)
        return (1 - p["skew"]) / 2 * (t >= 0) + stretch * (super().cdf(t, p) - (t >= 0) / 2)

    def partial_mean(self, z: np.ndarray, p: Arrays) -> np.ndarray:
        mean, sd = _stretched_moments(p, special)
        t, stretch = _unstretched(z, p)
        stretched = stretch**2 * super().partial_mean(t, p) + mean * (t >= 0)
        return (stretched - mean * self.cdf(z, p)) / sd

    def falls(self, p: Tensors) -> tuple[Any, Any]:
        """Those below the mode have a closed form, and Gauss's rule adds the rest."""
        mean, sd = _stretched_moments(p, pt)
        nu, left = _capped(p["nu"]), 1 - p["skew"]
        half_mean = _peak(nu, pt) * (nu - 2) / (nu - 1)
        square = (left**3 / 2 + 2 * mean * left**2 * half_mean + mean**2 * left / 2) / sd**2
        points, weights = np.polynomial.legendre.leggauss(4)
        z = -mean / sd * (1 + points) / 2
        mass = mean / sd * weights / 2 * pt.exp(self.logpdf(z, pt.ones(()), p))
        return left / 2 + mass.sum(), square + (mass * z**2).sum()


@dataclass(frozen=True)
class Ged(Errors):
    """The generalised error law, exp(-|z / width|^nu): Laplace's at `nu` = 1, and normal at 2."""

    title: ClassVar = "GED"
    is_symmetric: ClassVar = True

    @property
    def shapes(self) -> Shapes:
        return {"nu": {}}

    def declare(self, p: Parameters) -> None:
        p.add("nu", lambda: 1 + pt.exp(logistic("nu", np.log(0.35), 0.4)), lower=0.0)

    def logpdf(self, shock: Tensor, variance: Tensor, p: Tensors) -> Tensor:
        nu, width = p["nu"], _width(p["nu"], pt)
        squared = shock**2 / (variance * width**2) + 1e-200  # At zero a power has no gradient.
        peak = pt.log(nu / (2 * width)) - pt.gammaln(1 / nu)
        return peak - 0.5 * pt.log(variance) - pt.exp(nu / 2 * pt.log(squared))

    def draw(self, p: Tensors, size: Any) -> Tensor:
        nu = p["nu"]
        reach = _width(nu, pt) * pm.Gamma.dist(1 + 1 / nu, 1, size=size) ** (1 / nu)
        return reach * pm.Uniform.dist(-1, 1, size=size)

    def cdf(self, z: np.ndarray, p: Arrays) -> np.ndarray:
        nu = p["nu"]
        tail = special.gammaincc(1 / nu, abs(z / _width(nu, special)) ** nu) / 2
        return np.where(z < 0, tail, 1 - tail)

    def partial_mean(self, z: np.ndarray, p: Arrays) -> np.ndarray:
        nu, width = p["nu"], _width(p["nu"], special)
        mean_size = width * special.poch(1 / nu, 1 / nu)
        return -mean_size / 2 * special.gammaincc(2 / nu, abs(z / width) ** nu)


ERRORS: dict[str, Errors] = {"t": StudentT(), "normal": Normal(), "skewt": SkewedT(), "ged": Ged()}


def _width(nu: Any, library: ModuleType) -> Any:
    return np.e ** ((library.gammaln(1 / nu) - library.gammaln(3 / nu)) / 2)


def _capped(nu: Any, most: float = 1e7) -> Any:
    """Past this the t is normal, and rounding would make false peaks in which chains stick."""
    return (nu <= most) * nu + (nu > most) * np.float64(most)


def _peak(nu: Any, library: ModuleType) -> Any:
    """The density of the unit-variance t at zero, on tensors or arrays."""
    nu = _capped(nu)
    ratio = np.e ** (library.gammaln((nu + 1) / 2) - library.gammaln(nu / 2))
    return ratio / (np.pi * (nu - 2)) ** 0.5


def _stretched_moments(p: dict, library: ModuleType) -> tuple[Any, Any]:
    nu, skew = p["nu"], p["skew"]
    mean = 4 * skew * _peak(nu, library) * (nu - 2) / (nu - 1)
    return mean, (1 + 3 * skew**2 - mean**2) ** 0.5


def _unstretched(z: np.ndarray, p: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """The symmetric t value that `z` comes from, and the stretch of its half."""
    mean, sd = _stretched_moments(p, special)
    stretched = sd * z + mean
    stretch = np.where(stretched < 0, 1 - p["skew"], 1 + p["skew"])
    return stretched / stretch, stretch
