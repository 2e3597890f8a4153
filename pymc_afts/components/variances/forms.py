"""The form of a variance equation, found by evaluating it, so a user's is judged as ours is."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import vectorize_graph

from pymc_afts.components.parameters import Tensor, Tensors
from pymc_afts.numerics.batches import compute
from pymc_afts.parts import is_built_in

_SIZES = np.array([0.003, 0.4, 1.3, 4.0, 70.0])
_LEVELS = np.array([1e-12, 1e-4, 1.0, 1e4, 1e30])


class Form(NamedTuple):
    """How a date's impact depends on its variance h, and on its shock of z standard deviations."""

    is_linear: bool = False
    """For any z, the impact is a straight line in the `link` of h."""
    is_proportional: bool = False
    """That line passes through zero."""
    is_quadratic: bool = False
    """Its slope at a high h is a + b z^2, with one a and b for falls and another for rises."""


def form_of(variance: Any) -> Form:
    return _remembered(variance) if is_built_in(type(variance)) else _probe(variance)


def _probe(variance: Any) -> Form:
    rng = np.random.default_rng(0)
    p = {k: rng.uniform(0.5, 0.9, tuple(dims.values())) for k, dims in variance.shapes.items()}
    z, h = np.meshgrid(np.r_[-_SIZES, _SIZES], _LEVELS)

    def link_and_impact(p: Tensors) -> Tensor:
        shock, level = pt.tensor(shape=(1,)), pt.tensor(shape=(1,))
        both = pt.concatenate([variance.link(level, p), variance.impact(shock, level, p)])
        grid = {shock: pt.constant((z * h**0.5)[..., None]), level: pt.constant(h[..., None])}
        return vectorize_graph(both, grid)

    link, impact = np.split(compute(link_and_impact, p), [1], axis=-1)
    slopes = np.diff(impact, axis=0) / np.diff(link, axis=0)
    is_linear = _equal(slopes, slopes[-1])
    by_side = slopes[-1].reshape(2, len(_SIZES), -1)
    curves = np.diff(by_side, axis=1) / np.diff(_SIZES**2)[:, None]
    return Form(
        is_linear,
        is_linear and _equal(impact / link.clip(1e-300), slopes[-1]),
        _equal(curves, curves[:, :1]),
    )


_remembered = cache(_probe)


def _equal(values: np.ndarray, others: np.ndarray) -> bool:
    return np.allclose(values, others, rtol=1e-6, atol=1e-9)
