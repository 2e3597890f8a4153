"""Fit a panel's guide, a normal guess at each series' likelihood, which rounds its posterior."""

from dataclasses import replace
from math import prod

import numpy as np

from pymc_afts.inference.laplace import STEP, ascend
from pymc_afts.inference.target import Target
from pymc_afts.models.specification import Source
from pymc_afts.pooling.hierarchy import CENTRE, POINTS, PRECISION, PULL, SPREAD

_ROUNDS = 3


def guided(target: Target, panel: Source) -> Target:
    """The same posterior, with this panel's guide fitted, and centred near its mode.

    Without a guide, the mode has far too large a spread. Each round brings it nearer.
    """
    for _ in range(_ROUNDS):
        target = _refitted(ascend(target), panel)
    return target


def _refitted(target: Target, panel: Source) -> Target:
    """Match each entry's mode and variance, given the population's centre and spread."""
    compiled, entries = target.compiled, _entries(target, panel)
    values = panel.own(compiled.constrain(target.centre[None], target.data))
    points, centre, spread = (values[name][0] for name in (POINTS, CENTRE, SPREAD))
    names = [v.name for v in compiled.shared]  # Some occur twice.
    stretch = np.sqrt(1 + spread**2 * target.data[names.index(panel.named(PRECISION))])
    # In units of the spread the prior alone has a curvature of 1, and the data only add to it.
    curvature = _curvatures(target, entries) * stretch[:, :, None] * stretch[:, None]
    steepness, axes = np.linalg.eigh(curvature)
    variance = (axes**2 / np.maximum(steepness, 1)[:, None]).sum(axis=2)
    guide = {PRECISION: 1 / variance - 1, PULL: points / variance - centre}
    guide = {panel.named(k): np.ascontiguousarray(v / spread**2) for k, v in guide.items()}
    data = [guide.get(name, old) for name, old in zip(names, target.data, strict=True)]
    start = target.centre.copy()
    start[entries] = 0
    return replace(target, data=data, centre=start)


def _entries(target: Target, panel: Source) -> np.ndarray:
    """Where the series' points lie in the flat one: (series, pooled)."""
    shapes = target.compiled.shapes_of(target.data)
    place = [rv.name for rv in target.compiled.model.free_RVs].index(panel.named(POINTS))
    first = sum(map(prod, shapes[:place]))
    return first + np.arange(prod(shapes[place])).reshape(shapes[place])


def _curvatures(target: Target, entries: np.ndarray) -> np.ndarray:
    """Each series' own. They are independent given the population, so all step at once."""
    steps = np.zeros((entries.shape[1], target.size))
    np.put_along_axis(steps, entries.T, STEP, axis=1)
    blocks = np.moveaxis((target(-steps)[1] - target(steps)[1])[:, entries], 0, 1) / (2 * STEP)
    return (blocks + blocks.mT) / 2
