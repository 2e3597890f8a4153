"""Any stationary `pm.gp.cov` kernel, as a table by lag, and dense algebra in the filter's place."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import scipy
from pytensor.graph.traversal import ancestors

from pymc_afts.gp.filter import Array
from pymc_afts.gp.kernels import namespace
from pymc_afts.gp.solver import JITTER, normal_log_density

MAX_DENSE = 3000
"""The most rows of a matrix that is factored for every gradient."""


def tabulate(kernel: pm.gp.cov.BaseCovariance, dates: int) -> Any:
    """Return the kernel at lags 0, 1, ...: numbers, or a tensor if it has random parameters."""
    if getattr(kernel, "input_dim", 1) != 1:
        raise ValueError("kernel is a function of the date's position alone: its input_dim is 1.")
    points = np.arange(float(MAX_DENSE))[:, None]
    corner = pt.as_tensor(kernel(points[:30]))
    example = pm.draw(corner, random_seed=0, mode="FAST_COMPILE")
    if not np.allclose(example, scipy.linalg.toeplitz(example[0]), atol=1e-6 * abs(example).max()):
        raise ValueError(
            f"kernel must be stationary, but this {type(kernel).__name__} depends on more than the "
            "distance between two dates, so beta would have no level to return to."
        )
    model = pm.Model.get_context(False)
    is_random = model is not None and not set(model.root.free_RVs).isdisjoint(ancestors([corner]))
    # A random table is kept with each draw, so it reaches only as far as results are likely to.
    later = points[1 : 2 * dates + 250 if is_random else None]
    table = pt.concatenate([corner[0, :1], kernel(points[:1], later)[0]])
    table = pt.specify_shape(table, len(later) + 1)
    return table if is_random else table.eval(mode="FAST_COMPILE")


@dataclass(frozen=True)
class Tabulated:
    """A kernel that is known by its values at lags 0, 1, ... It has no length scale to set."""

    table: Any
    noise_floor: ClassVar[float] = 0.0

    @property
    def variance(self) -> Any:
        return self.table[0]

    def correlation(self, lag: Any, *_: Any) -> Any:
        if namespace(lag, self.table) is not np:
            return pt.as_tensor(self.table)[abs(lag).astype("int64")]
        if lag.max() >= len(self.table):
            raise ValueError(
                f"This fit's pm.gp.cov kernel reaches {len(self.table):,} dates in all. "
                "For more, call gp_beta on the longer series, or use a kernel by name."
            )
        return self.table[abs(lag).astype(int)]


@dataclass(frozen=True)
class Dense:
    """The methods of `Kalman`, from Cholesky factors. ``covariance`` is `Paths.covariance`."""

    covariance: Callable[[Any], Any]
    factors: int
    count: int = 1

    def copies(self, count: int) -> Self:
        return replace(self, count=count)

    def score(self, design: Any, noise: Any, y: Any) -> tuple[Any, Any]:
        root, white = self._whitened(design, noise, y)
        terms = normal_log_density(_diagonal(root) * white, _diagonal(root) ** 2).reshape(y.shape)
        d_y = -_solve(root.mT, white[..., None], lower=False).reshape(y.shape)
        return (terms * (noise < np.inf)).sum(axis=(0, 2)), d_y

    def innovations(self, design: Any, noise: Any, y: Any) -> tuple[Any, Any]:
        root, white = self._whitened(design, noise, y)
        return (_diagonal(root) * white).reshape(y.shape), (_diagonal(root) ** 2).reshape(y.shape)

    def predicted(self, design: Array, noise: Array, y: Array) -> tuple[Array, Array]:
        _, dates, count = y.shape
        white, gain = self._gains(design, noise, y, slice(dates))
        gain *= (np.arange(dates).repeat(count)[:, None] < np.arange(dates))[..., None]
        explained = np.einsum("sitp,sitq->stpq", gain, gain)
        return np.einsum("si,sitp->stp", white, gain), self._prior(1)[0, :, 0] - explained

    def draw(self, shocks: Any) -> Any:
        return _drawn(self._prior(shocks.shape[1]), 0.0, shocks)

    def draw_onward(self, design: Array, noise: Array, y: Array, shocks: Array) -> Array:
        (_, dates, _), ahead = y.shape, shocks.shape[2]
        whites, gains = self._gains(design, noise, y, slice(dates, dates + ahead))
        paths = []
        for white, gain, own in zip(whites, gains, shocks, strict=True):
            spread = _drawn(self._prior(ahead), np.tensordot(gain, gain, (0, 0)), own)
            paths.append(np.tensordot(white, gain, 1) + spread)
        return np.stack(paths)

    def _prior(self, dates: Any) -> Any:
        """Return the paths' covariance, (T, P, T, P)."""
        xp = namespace(dates)
        lags = xp.arange(dates)[:, None] - xp.arange(dates)
        table = self.covariance(xp.arange(1 - dates, dates).astype("float64"))
        copy, factor = np.divmod(np.arange(self.count * self.factors), self.factors)
        table = table[:, factor][:, :, factor] * (copy[:, None] == copy)
        return table[lags + dates - 1].swapaxes(1, 2)

    def _linked(self, design: Any, prior: Any) -> Any:
        """Return the covariance of the observations with the paths, (T k, dates, P)."""
        linked = (design[..., None, None] * prior[:, None]).sum(axis=2)
        return linked.reshape((-1, prior.shape[2], prior.shape[3]))

    def _whitened(self, design: Any, noise: Any, y: Any) -> tuple[Any, Any]:
        """Return each series' Cholesky factor and whitened y. A missing y is a lone unit normal."""
        linked = self._linked(design, self._prior(design.shape[0]))
        signal = (linked[:, :, None] * design).sum(axis=-1).reshape((linked.shape[0], -1))
        xp, flat = namespace(signal, noise), (y.shape[0], 1, -1)
        seen = (noise < np.inf).reshape(flat)
        own = xp.eye(signal.shape[0]) * xp.where(seen, noise.reshape(flat), 1.0)
        root = xp.linalg.cholesky(seen * seen.mT * signal + own)
        return root, _solve(root, (seen * y.reshape(flat)).mT)[..., 0]

    def _gains(self, design: Array, noise: Array, y: Array, dates: slice) -> tuple[Array, Array]:
        """Return whitened y (S, T k), and its covariance with the paths on ``dates``."""
        root, white = self._whitened(design, noise, y)
        linked = self._linked(design, self._prior(dates.stop)[: len(design), :, dates])
        seen = (noise < np.inf).reshape(len(y), -1, 1)
        gain = _solve(root, seen * linked.reshape(len(linked), -1))
        return white, gain.reshape(len(y), *linked.shape)


def _drawn(prior: Any, explained: Any, shocks: Any) -> Any:
    """Turn standard normals (N, T, P) into paths with covariance ``prior - explained``."""
    xp, size = namespace(prior, shocks), prior.shape[0] * prior.shape[1]
    jitter = xp.diag(JITTER * xp.diag(prior.reshape((size, size))) + 1e-150)
    root = xp.linalg.cholesky((prior - explained).reshape((size, size)) + jitter)
    return (shocks.reshape((-1, size)) @ root.T).reshape(shocks.shape)


def _diagonal(matrices: Any) -> Any:
    return namespace(matrices).diagonal(matrices, axis1=-2, axis2=-1)


def _solve(root: Any, values: Any, lower: bool = True) -> Any:
    library = scipy if namespace(root, values) is np else pt
    return library.linalg.solve_triangular(root, values, lower=lower)
