"""A date's errors across the assets: which were observed, their correlation, and their law.

Arrays have the assets on axis 1, and may be NumPy's or tensors.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_afts.components.errors import Errors, Normal, StudentT
from pymc_afts.components.parameters import Tensors
from pymc_afts.gp.kernels import namespace
from pymc_afts.numerics.batches import Arrays
from pymc_afts.numerics.lock import locked


class Gaps(NamedTuple):
    """``observed`` (T, A) is 0 where y is missing, or None if it never is.

    If some date has only some of the assets, ``observed`` is ``patterns[pattern]``: what depends
    on which assets are there is then worked out once for each distinct row.
    """

    observed: Any = None
    patterns: Any = None
    pattern: Any = None

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        observed = 1.0 - np.isnan(y)
        if observed.all():
            return cls()
        if (observed == observed[:, :1]).all():
            return cls(observed)
        patterns, pattern = np.unique(observed, axis=0, return_inverse=True)
        return cls(observed, patterns, pattern.astype(np.int32))

    @property
    def are_uneven(self) -> bool:
        return self.patterns is not None

    def fill(self, values: Any, filler: float = 0.0) -> Any:
        """Return (T, A) values with ``filler`` where y is missing."""
        if self.observed is None:
            return values
        return namespace(self.observed, values).where(self.observed > 0, values, filler)


class Whitening(NamedTuple):
    """The linear map that gives the observed errors of each date unit covariance."""

    inverse: Any
    diagonal: bool
    log_jacobian: Any

    @classmethod
    def of(cls, root: Any, assets: int, diagonal: bool, gaps: Gaps) -> Self:
        """``root`` is the Cholesky factor of all the assets' covariance, (A, A) or (T, A, A)."""
        xp, identity, dates = namespace(root, *gaps), np.eye(assets), slice(None)
        if gaps.are_uneven and not diagonal:
            seen, dates = (
                (gaps.patterns, gaps.pattern) if root.ndim == 2 else (gaps.observed, dates)
            )
            kept = seen[:, None] * seen[..., None]
            root = xp.linalg.cholesky(kept * (root @ root.mT) + (1 - kept) * identity)
        scales = (root * identity).sum(axis=-1)[dates]
        inverse = 1 / scales if diagonal else _inverse(root, identity)[dates]
        return cls(inverse, diagonal, -gaps.fill(xp.log(scales)).sum(axis=-1))

    def __call__(self, values: Any) -> Any:
        """Whiten (T, A) errors, or (T, A, P) loadings."""
        inverse, is_errors = self.inverse, values.ndim == 2
        if self.diagonal:
            return values * (inverse if is_errors else inverse[..., None])
        if inverse.ndim == 2:
            turned = namespace(values, inverse).tensordot(values, inverse, (1, 1))
            return turned if is_errors else turned.mT
        return (inverse * values[:, None]).sum(axis=-1) if is_errors else inverse @ values


def _inverse(root: Any, identity: np.ndarray) -> Any:
    if namespace(root) is np:
        return np.linalg.inv(root)
    # PyTensor would turn products with `inv` into solves, which are slower for small matrices.
    return pt.linalg.solve_triangular(root, identity, lower=True, b_ndim=2)


def sufficient(white: Any, log_jacobian: Any, assets: int, gaps: Gaps) -> dict[str, Any]:
    """Reduce whitened errors (T, A) to what `Joint.log_density` needs of each date."""
    xp, white = namespace(white, log_jacobian), gaps.fill(white)
    ones = xp.ones_like(white[:, 0])
    count = assets * ones if gaps.observed is None else gaps.observed.sum(axis=1)
    # The root has no gradient at zero, which a date with nothing observed would give.
    size = white[:, 0] if assets == 1 else xp.sqrt((white**2).sum(axis=1) + 1e-300)
    return {"size": size, "count": count, "log_jacobian": log_jacobian * ones}


@dataclass(frozen=True)
class Joint:
    """The law of several uncorrelated errors, each of which has the law `each`.

    Normal ones are independent. Student's share one variance multiplier, so that any portfolio of
    them has the same law.
    """

    each: Errors
    assets: int

    def __post_init__(self) -> None:
        if self.assets > 1 and type(self.each) not in (Normal, StudentT):
            raise ValueError(
                f"The {self.each.title} law is of one series. With several assets, dist is "
                '"normal" or "t"; for another, fit them one by one.'
            )

    def log_density(self, row: Tensors, p: Tensors) -> TensorVariable:
        """Return each date's term, from `sufficient`. It is zero if nothing was observed."""
        size, others = row["size"], pt.maximum(row["count"] - 1, 0)
        if self.assets == 1:
            terms = self.each.logpdf(size, pt.ones(()), p)
        elif isinstance(self.each, StudentT):
            # Along a ray the density falls as a single t with more degrees of freedom does.
            nu = pt.minimum(p["nu"], 1e6)
            terms = self.each.logpdf(size, (nu - 2) / (nu + others - 2), {"nu": nu + others})
            terms += pt.gammaln((nu + others) / 2) - pt.gammaln(nu / 2)
            terms -= others / 2 * pt.log(np.pi * (nu - 2))
        else:
            terms = self.each.logpdf(size, pt.ones(()), p) - others / 2 * np.log(2 * np.pi)
        return pt.switch(row["count"] > 0, terms + row["log_jacobian"], 0.0)

    def draw(self, p: Tensors, size: Any) -> TensorVariable:
        """Draw errors with one more axis than ``size``, for the assets."""
        if self.assets == 1:
            return self.each.draw(p, size)[..., None]
        normal = pm.Normal.dist(size=(*size, self.assets))
        if isinstance(self.each, Normal):
            return normal
        multiplier = pm.InverseGamma.dist(*multiplier_law(p["nu"]), size=size)
        return normal * pt.sqrt(multiplier)[..., None]

    @locked
    def sample(self, p: Arrays, size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
        """Return values of `draw` for (paths, dates). Paths take the parameters in turn."""
        by_path = {name: np.resize(p[name], (size[0], 1)) for name in self.each.shapes}
        if self.assets == 1:
            return self.each.sample(by_path, size, rng)[..., None]
        errors = self.draw({name: pt.constant(values) for name, values in by_path.items()}, size)
        return pm.draw(errors, random_seed=rng, mode="FAST_COMPILE")


def multiplier_law(nu: Any) -> tuple[Any, Any]:
    """Return alpha and beta of the inverse gamma variance that makes normal errors a t."""
    return nu / 2, nu / 2 - 1


def likely_multiplier(nu: Any, distance: Any, count: Any = 1) -> Any:
    """Return its harmonic mean, given ``count`` white errors whose squares sum to ``distance``."""
    return (nu - 2 + distance) / (nu + count)
