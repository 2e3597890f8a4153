"""Find the posterior's modes, and round it by the curvature there."""

from collections.abc import Callable
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from pymc_afts.inference.target import Target

STEP = 0.3
"""For curvatures. A wide one averages over the kinks and jumps of threshold models."""
_WIDEST = 3.0  # Standard deviations, for directions in which a mode is flat.


class Mode(NamedTuple):
    """`target` is centred on the mode, and has unit curvature there."""

    target: Target
    log_mass: float


def find_modes(
    target: Target,
    searches: int,
    rng: np.random.Generator,
    is_spike: Callable[[np.ndarray], bool] = lambda point: False,
) -> list[Mode]:
    """The distinct modes, heaviest first. The first search starts at the priors' centre.

    A search that ends on a spike, where the density has no bound, is started again elsewhere.
    """
    starts = rng.normal(size=(searches + 50, target.size))
    starts[0] = 0
    usable = (start for start in starts if np.isfinite(target(start[None])[0][0]))
    if (first := next(usable, None)) is None:
        raise ValueError(
            "The posterior density is zero wherever it was tried. Check that the priors and the "
            "fixed values allow these data."
        )
    modes: list[Mode] = []
    peaks = (_climb(target.moved(start)) for start in chain([first], usable))
    for peak in islice((peak for peak in peaks if not is_spike(peak.centre)), searches):
        if _is_new(peak, modes):
            mode = _polish(peak)  # A search that had stalled may now end somewhere else.
            if _is_new(mode.target, modes) and not is_spike(mode.target.centre):
                modes.append(mode)
    if not modes:
        raise ValueError(
            "y repeats one value so often that a regime shrinks onto it. Use longer periods, or "
            "a model whose variance does not switch."
        )
    return sorted(modes, key=lambda mode: -mode.log_mass)


def _is_new(peak: Target, modes: list[Mode]) -> bool:
    return all(np.linalg.norm(offset(peak, mode.target)) >= 1 for mode in modes)


def offset(target: Target, other: Target) -> np.ndarray:
    """The centre of `target` in the coordinates of `other`."""
    shift = target.centre - other.centre
    return np.linalg.lstsq(other.factor, shift, 0)[0] if other.factor.size else shift


def ascend(target: Target) -> Target:
    """The same coordinates, centred on the peak that a search from their centre ends on."""

    def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        logp, gradient = target(z[None])
        return min(-logp[0], 1e300), -gradient[0]

    with np.errstate(all="ignore"):
        result = minimize(loss, np.zeros(target.size), jac=True, method="L-BFGS-B")
    return target.moved(result.x)


def _climb(target: Target) -> Target:
    return ascend(_rescaled(target))


def _polish(target: Target) -> Mode:
    """Climb again in round coordinates, in which a stalled search gets going, until at rest."""
    for _ in range(10):
        target = _rounded(target)
        target, before = _climb(target), target
        if np.linalg.norm(offset(target, before)) < 0.1:
            break
    target = _rounded(target)
    height = target(np.zeros((1, target.size)))[0][0]
    return Mode(target, height + np.linalg.slogdet(target.factor)[1])


def _curvature(target: Target, step: float) -> np.ndarray:
    steps = step * np.eye(target.size)
    hessian = (target(-steps)[1] - target(steps)[1]) / (2 * step)
    return (hessian + hessian.T) / 2


def _rescaled(target: Target) -> Target:
    """Shrink each steep axis to unit curvature, so that a search's first steps stay near."""
    steepness = np.maximum(abs(np.diag(_curvature(target, 1e-4))), 1)
    return target.moved(np.zeros(target.size), np.diag(steepness**-0.5))


def _rounded(target: Target) -> Target:
    values, vectors = np.linalg.eigh(_curvature(target, STEP))
    width = np.linalg.norm(target.factor @ vectors, axis=0)
    stretch = np.minimum(np.maximum(abs(values), 1e-12) ** -0.5, np.maximum(_WIDEST / width, 1))
    return target.moved(np.zeros(target.size), (vectors * stretch) @ vectors.T)
