"""The regression at given parameter values, which may be NumPy arrays or tensors.

    y[t] = intercept + sum_d x[t, :, d] * beta[t, :, d] + error[t],   beta[t] = level + f(t)

The two layouts differ only in which middle axis has length one. With a beta per asset, ``x`` is
(T, 1, D) and ``beta`` is (T, A, D). With shared betas, ``x`` is (T, A, D) and ``beta`` (T, 1, D).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from pymc_afts.gp.dense import Dense, Tabulated
from pymc_afts.gp.errors import Gaps, Whitening, sufficient
from pymc_afts.gp.kalman import Kalman
from pymc_afts.gp.kernels import StateSpace, namespace, white_noise
from pymc_afts.gp.solver import normal_log_density


@dataclass(frozen=True)
class Paths:
    """The law of f for one asset. A ``correlation`` of None makes the paths independent."""

    kernel: Any
    factors: int
    amplitude: Any
    length_scale: Any
    correlation: Any = None
    white_noise: Any = None

    def covariance(self, lag: Any) -> Any:
        """Return Cov(f_d(t + lag), f_e(t)), with d and e as two more axes after those of lag."""
        lag, scale = lag[..., None, None], self.length_scale
        smooth = self._driving * self.kernel.correlation(lag, scale[:, None], scale)
        if self.white_noise is None:
            return smooth
        return smooth + (abs(lag) < 0.5) * np.eye(self.factors) * self.white_noise**2

    @property
    def variance(self) -> Any:
        """The variance of each path at any one date."""
        smooth = self.amplitude**2 * self.kernel.variance
        return smooth if self.white_noise is None else smooth + self.white_noise**2

    @property
    def system(self) -> StateSpace:
        """The same covariance in the filter's form."""
        linked = np.eye(self.factors, dtype=bool) | (self.correlation is not None)
        system = self.kernel.state_space(self.length_scale, self._driving, linked)
        if self.white_noise is None:
            return system
        return system.beside(white_noise(self.white_noise, self.factors))

    @property
    def solver(self) -> Dense | Kalman:
        is_dense = isinstance(self.kernel, Tabulated)
        return Dense(self.covariance, self.factors) if is_dense else Kalman(self.system)

    @property
    def _driving(self) -> Any:
        correlation = np.eye(self.factors) if self.correlation is None else self.correlation
        return correlation * self.amplitude * self.amplitude[:, None]


class Split(NamedTuple):
    """The regression as S independent series with k independent errors a date, S * k = A.

    ``rotation`` (S, S), if there is one, turns the series' paths back into the assets'.
    ``excess`` is the part of ``noise`` that only serves to give an outlier less weight.
    """

    solver: Dense | Kalman
    loadings: Any  # (T, k, P): how the untransformed observations depend on the P paths
    design: Any  # (T, k, P): the same for ``y``
    noise: Any  # (S, T, k)
    y: Any  # (S, T, k)
    rotation: Any = None
    log_jacobian: Any = 0.0
    excess: Any = 0.0

    @property
    def inputs(self) -> tuple[Any, Any, Any]:
        """What the solver's methods take."""
        return self.design, self.noise, self.y


@dataclass(frozen=True)
class Regression:
    """Everything but the paths themselves.

    The errors' covariance is ``root @ root.T``, with ``root`` lower triangular, (A, A) or
    (T, A, A). Each date's covariance is multiplied by ``inflation`` (T,), which gives t errors.
    """

    paths: Paths
    assets: int
    shared: bool
    intercept: Any
    level: Any
    root: Any
    diagonal: bool
    inflation: Any = None
    gaps: Gaps = Gaps()  # noqa: RUF009

    @property
    def beta_rows(self) -> int:
        """The length of beta's middle axis."""
        return 1 if self.shared else self.assets

    @property
    def error_variance(self) -> Any:
        return (self.root**2).sum(axis=-1)

    @property
    def whitening(self) -> Whitening:
        return Whitening.of(self.root, self.assets, self.diagonal, self.gaps)

    @property
    def is_separable(self) -> bool:
        """Whether the assets, rotated if need be, can be filtered one by one."""
        is_constant = self.root.ndim == 2 and (self.diagonal or not self.gaps.are_uneven)
        return is_constant and not self.shared

    @property
    def _rotates(self) -> bool:
        return not self.diagonal

    def mean(self, x: Any, beta: Any) -> Any:
        """Return E(y | beta), (T, A)."""
        return self.intercept + (x * beta).sum(axis=-1)

    def residual(self, x: Any, y: Any) -> Any:
        """Return y less its mean at the level of beta, or zero where it is missing."""
        return self.gaps.fill(y - self.mean(x, self.level))

    def correlated(self, white: Any) -> Any:
        """Give uncorrelated errors (..., A) the covariance."""
        if self.diagonal:
            return (self.root * np.eye(self.assets)).sum(axis=-1) * white
        return (
            white @ self.root.T if self.root.ndim == 2 else (self.root @ white[..., None])[..., 0]
        )

    def split(self, x: Any, y: Any) -> Split:
        """Return the regression as the solver takes it."""
        uncorrelate = self._separate if self.is_separable else self._whiten
        split = self._weighted(uncorrelate(x, self.residual(x, y)))
        xp, noise = namespace(split.noise, split.y), split.noise
        if floor := self.paths.kernel.noise_floor:
            noise = xp.maximum(noise, floor * self._signal(split.design))
        noise = self._by_asset(noise * xp.ones_like(split.y))
        return split._replace(noise=self._by_series(self.gaps.fill(noise, np.inf)))

    def log_density(self, x: Any, y: Any) -> Any:
        """Return the one-step normal log densities (T,), with the paths integrated out."""
        split = self.split(x, y)
        if namespace(split.y) is np:  # No gradient is wanted.
            terms = normal_log_density(*split.solver.innovations(*split.inputs))
            return self.gaps.fill(self._by_asset(terms)).sum(axis=1) + split.log_jacobian
        terms, d_y = split.solver.score(*split.inputs)
        if split.rotation is None:
            return terms + split.log_jacobian
        return terms + self._turning(split.rotation, disconnected_grad(d_y[..., 0]))

    def surprises(self, x: Any, y: Any) -> dict[str, Any]:
        """Return what the density needs of each date's one-step errors."""
        split = self.split(x, y)
        error, variance = split.solver.innovations(*split.inputs)
        moments = map(self._by_asset, (error, variance - split.excess))
        white, log_jacobian = self._standardised(*moments)
        return sufficient(white, log_jacobian + split.log_jacobian, self.assets, self.gaps)

    def _standardised(self, error: Any, variance: Any) -> tuple[Any, Any]:
        xp, variance = namespace(error, variance), self.gaps.fill(variance, 1.0)
        return error / xp.sqrt(variance), -0.5 * xp.log(variance).sum(axis=1)

    def _weighted(self, split: Split) -> Split:
        if self.inflation is None:
            return split
        return split._replace(noise=split.noise * self.inflation[:, None])

    def _signal(self, design: Any) -> Any:
        """Return about how much the paths add to each observation's variance, with no data."""
        copies = 1 if self.is_separable else self.beta_rows
        factor = np.tile(np.arange(self.paths.factors), copies)
        return (design**2 * self.paths.variance[factor]).sum(axis=-1)

    def _by_asset(self, values: Any) -> Any:
        """Turn (S, T, k) into (T, A)."""
        return values[..., 0].T if self.is_separable else values[0]

    def _by_series(self, values: Any) -> Any:
        return values.T[..., None] if self.is_separable else values[None]

    def _separate(self, x: Any, residual: Any) -> Split:
        """Every asset's paths have one law, which a rotation of the assets leaves as it is."""
        noise, rotation = self.error_variance, None
        if self._rotates:
            rotation = _eigenvectors(self.root @ self.root.T)
            residual, noise = residual @ rotation, ((self.root.T @ rotation) ** 2).sum(axis=0)
        noise = self._by_series(noise if noise.ndim == 2 else noise[None])
        return Split(self.paths.solver, x, x, noise, self._by_series(residual), rotation)

    def _turning(self, rotation: Any, pull: Any) -> pt.TensorVariable:
        """Return zero, with the gradient that the rotation leaves out by being held fixed.

        The rotated covariance's off-diagonal entries are zero, but the density depends on them.
        Unlike the eigenvectors' own derivative, this one is finite when eigenvalues coincide.
        """
        products = (pull if self.inflation is None else pull * self.inflation) @ pull.T
        slope = rotation @ (products * (0.5 - 0.5 * np.eye(self.assets))) @ rotation.T
        linear = (self.root @ self.root.T * disconnected_grad(slope / pull.shape[1])).sum()
        return linear - disconnected_grad(linear)

    def _whiten(self, x: Any, residual: Any) -> Split:
        """Filter all the assets together, as one series with unit error variances."""
        solver, whiten = self.paths.solver, self.whitening
        if not self.shared:
            count = self.assets * self.paths.factors
            owner, factor = np.divmod(np.arange(count), self.paths.factors)
            solver, x = solver.copies(self.assets), x[..., factor] * np.eye(self.assets)[:, owner]
        noise, y = np.ones((1, 1, 1)), whiten(residual)[None]
        return Split(solver, x, whiten(x), noise, y, None, whiten.log_jacobian)


def _eigenvectors(covariance: Any) -> Any:
    if namespace(covariance) is np:
        return np.linalg.eigh(covariance)[1]
    return disconnected_grad(pt.linalg.eigh(covariance)[1])
