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

from pymc_afts.gp.kernels import Kernel, StateSpace, namespace, white_noise
from pymc_afts.gp.op import Score


@dataclass(frozen=True)
class Paths:
    """The law of f for one asset. A ``correlation`` of None makes the paths independent."""

    kernel: Kernel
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
        return self.amplitude**2 + (0.0 if self.white_noise is None else self.white_noise**2)

    @property
    def system(self) -> StateSpace:
        """The same covariance in the filter's form."""
        linked = np.eye(self.factors, dtype=bool) | (self.correlation is not None)
        system = self.kernel.state_space(self.length_scale, self._driving, linked)
        if self.white_noise is None:
            return system
        return system.beside(white_noise(self.white_noise, self.factors))

    @property
    def _driving(self) -> Any:
        correlation = np.eye(self.factors) if self.correlation is None else self.correlation
        return correlation * self.amplitude * self.amplitude[:, None]


class Split(NamedTuple):
    """The regression as S independent series with k independent errors a date, S * k = A.

    ``rotation`` (S, S) turns the series' paths back into the assets'.
    """

    system: StateSpace
    loadings: Any  # (T, k, P): how the untransformed observations depend on the P paths
    design: Any  # (T, k, P): the same for ``y``
    noise: Any  # (S, T, k)
    y: Any  # (S, T, k)
    rotation: Any
    log_jacobian: Any = 0.0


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

    @property
    def beta_rows(self) -> int:
        """The length of beta's middle axis."""
        return 1 if self.shared else self.assets

    @property
    def error_covariance(self) -> Any:
        return self.root @ self.root.mT

    @property
    def _inverse_root(self) -> Any:
        if namespace(self.root) is np:
            return np.linalg.inv(self.root)
        # PyTensor would turn products with `inv` into solves, which are slower for small matrices.
        return pt.linalg.solve_triangular(self.root, np.eye(self.assets), lower=True, b_ndim=2)

    def mean(self, x: Any, beta: Any) -> Any:
        """Return E(y | beta), (T, A)."""
        return self.intercept + (x * beta).sum(axis=-1)

    def split(self, x: Any, y: Any) -> Split:
        """Remove the errors' correlation, by the cheapest way that the layout allows."""
        residual = y - self.mean(x, self.level)
        rotate = not self.shared and self.root.ndim == 2
        split = self._rotate(x, residual) if rotate else self._whiten(x, residual)
        xp = namespace(split.noise, split.y)
        noise = split.noise if self.inflation is None else split.noise * self.inflation[:, None]
        if floor := self.paths.kernel.noise_floor:
            variance = self.paths.variance[
                np.arange(len(split.system.readout)) % self.paths.factors
            ]
            noise = xp.maximum(noise, (split.design**2 * (floor * variance)).sum(axis=-1))
        return split._replace(noise=noise * xp.ones_like(split.y))

    def log_density(self, x: pt.TensorVariable, y: pt.TensorVariable) -> pt.TensorVariable:
        """Return the one-step log densities (T,), with the paths integrated out."""
        split = self.split(x, y)
        terms, *_, d_y = Score(split.system.states)(*split.system, *split[2:5])
        if isinstance(split.rotation, np.ndarray):
            return terms + split.log_jacobian
        return terms + self._turning(split.rotation, disconnected_grad(d_y[..., 0]))

    def _rotate(self, x: Any, residual: Any) -> Split:
        """Every asset's paths have one law, which a rotation of the assets leaves as it is."""
        covariance, rotation = self.error_covariance, np.eye(self.assets)
        if not self.diagonal:
            rotation = _eigenvectors(covariance)
            residual = residual @ rotation
        noise = ((covariance @ rotation) * rotation).sum(axis=0)
        return Split(self.paths.system, x, x, noise[:, None, None], residual.T[..., None], rotation)

    def _turning(self, rotation: Any, pull: Any) -> pt.TensorVariable:
        """Return zero, with the gradient that the rotation leaves out by being held fixed.

        The rotated covariance's off-diagonal entries are zero, but the density depends on them.
        Unlike the eigenvectors' own derivative, this one is finite when eigenvalues coincide.
        """
        products = (pull if self.inflation is None else pull * self.inflation) @ pull.T
        slope = rotation @ (products * (0.5 - 0.5 * np.eye(self.assets))) @ rotation.T
        linear = (self.error_covariance * disconnected_grad(slope / pull.shape[1])).sum()
        return linear - disconnected_grad(linear)

    def _whiten(self, x: Any, residual: Any) -> Split:
        """Filter all the assets together, as one series with unit error variances."""
        xp, system = namespace(self.root, residual), self.paths.system
        if not self.shared:
            owner, factor = np.divmod(
                np.arange(self.assets * self.paths.factors), self.paths.factors
            )
            system, x = system.copies(self.assets), x[..., factor] * np.eye(self.assets)[:, owner]
        scales = (self.root * np.eye(self.assets)).sum(axis=-1)
        if self.diagonal:
            design, y = x / scales[..., None], residual / scales
        elif self.root.ndim == 2:
            inverse = self._inverse_root.T
            design, y = xp.tensordot(x, inverse, (1, 0)).mT, residual @ inverse
        else:
            inverse = self._inverse_root
            design, y = inverse @ x, (inverse * residual[:, None]).sum(axis=-1)
        log_jacobian = -xp.log(scales).sum(axis=-1)
        return Split(system, x, design, np.ones((1, 1, 1)), y[None], np.eye(1), log_jacobian)


def _eigenvectors(covariance: Any) -> Any:
    if namespace(covariance) is np:
        return np.linalg.eigh(covariance)[1]
    return disconnected_grad(pt.linalg.eigh(covariance)[1])
