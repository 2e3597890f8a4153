"""The forward filter for a continuous state on a grid, whose size may change with the parameters.

From point j the state moves to a Gaussian about `centre[t, j]`, in units of the grid. The caller
spaces the grid `SPACING` such standard deviations apart, so the transition is always a narrow band.

Numba's cache watches this file alone: after editing `rows` or `elementary`, delete `__pycache__`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import njit
from pytensor.graph import Apply
from pytensor.tensor import TensorVariable

from pymc_afts.numerics import elementary, rows
from pymc_afts.numerics.elementary import exp
from pymc_afts.numerics.in_place import OverwritingOp
from pymc_afts.numerics.rows import load, store, total, zeros

SPACING = 1.2  # The trapezoid rule then integrates a Gaussian to 2e-6.
_RATE = SPACING**2
_NEGLIGIBLE = 1e-14  # A filtered probability, eight standard deviations out.
_FLOOR = 1e-200  # Keeps every point possible, so that no outlier can make a sum underflow.

# A band reaches 6 points each way, and 4 more so that it can start on a register's boundary.
_REACH, _BAND = 6, 16
_FOUR, _WIDE = (False,) * 4, (False,) * _BAND
_ALONG, _UNIT = np.arange(float(_BAND)), np.eye(4)
_CURVE = np.exp(-_RATE * _ALONG * (_ALONG - 1) / 2) * np.sqrt(_RATE / (2 * np.pi))

_MODULES = (__name__, elementary.__name__, rows.__name__)
_jit = njit(cache=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")
_step = njit(fastmath={"contract"}, error_model="numpy", forceinline=True, _nrt=False)


@njit(fastmath={"contract"}, error_model="numpy", _nrt=False)
def _moves(
    centre: np.ndarray, points: Any, first: np.ndarray, weight: np.ndarray, work: np.ndarray
) -> None:
    """The bands of these points: where each starts in the padded grid, and its weights."""
    for j in points:
        target = min(max(centre[j], -_REACH), len(centre) + _REACH - 1.0)
        target = target if target == target else 0.0
        start = 4 * np.floor((target - _REACH + 1) / 4)
        first[j], gap = np.int32(start) + _BAND, start - target
        # Along the band a Gaussian's ratios are geometric, so two exponentials do for all.
        work[0, j], work[1, j] = exp(-_RATE / 2 * gap * gap), exp(-_RATE * (gap + 0.5))
    for j in points:
        # Four weights at a time, from the row 1, ratio, ratio^2, ratio^3.
        ratio, powers = work[1, j], load(_UNIT, (3,), _FOUR)
        for k in (2, 1, 0):
            powers = load(_UNIT, (k,), _FOUR) + ratio * powers
        value = work[0, j]
        for w in range(0, _BAND, 4):
            store(weight, (j, w), value * powers * load(_CURVE, (w,), _FOUR))
            value *= ratio**4


@_step
def _likely(gain: np.ndarray, predicted: np.ndarray) -> Any:
    """The points that hold the filtered law. The others need not be moved."""
    low, high = 0, len(gain)
    while low < high - 1 and gain[low] * predicted[low] < _NEGLIGIBLE:
        low += 1
    while low < high - 1 and gain[high - 1] * predicted[high - 1] < _NEGLIGIBLE:
        high -= 1
    return range(np.uint64(low), np.uint64(high))


@_jit
def _forward(logp: np.ndarray, centre: np.ndarray, start: np.ndarray) -> tuple:
    """The gains take the place of `logp`: on a long series, fresh pages would triple the time."""
    dates, points = logp.shape
    terms, predicted = np.empty(dates), np.empty((dates + 1, points))
    gain, padded = logp, np.empty(points + 2 * _BAND)
    first, weight = np.empty(points, np.uint32), np.empty((points, _BAND))
    work = np.empty((2, points))
    _moves(centre[0], range(np.uint64(points)), first, weight, work)
    for j in range(points):
        predicted[0, j] = start[j]
    for t in range(dates):
        best, marginal = -np.inf, 0.0
        for j in range(points):
            best = max(best, logp[t, j])
        for j in range(points):
            gain[t, j] = exp(logp[t, j] - best)
        for j in range(points):
            marginal += gain[t, j] * predicted[t, j]
        terms[t] = best + np.log(marginal)
        for j in range(points):
            gain[t, j] *= 1 / marginal
        likely = _likely(gain[t], predicted[t])
        if len(centre) > 1:
            _moves(centre[t], likely, first, weight, work)
        for j in range(len(padded)):
            padded[j] = _FLOOR
        # Neighbours mostly share a band, which stays in registers until they do not.
        at, band = first[likely.start], zeros(_WIDE)
        for j in likely:
            if first[j] != at:
                store(padded, (at,), load(padded, (at,), _WIDE) + band)
                at, band = first[j], zeros(_WIDE)
            band = band + gain[t, j] * predicted[t, j] * load(weight, (j,), _WIDE)
        store(padded, (at,), load(padded, (at,), _WIDE) + band)
        for j in range(points):
            predicted[t + 1, j] = padded[j + _BAND]
    return terms, predicted, gain


@_jit
def _backward(
    gain: np.ndarray, predicted: np.ndarray, centre: np.ndarray, cotangent: np.ndarray
) -> tuple:
    """The gradient by the log densities takes the place of `gain`."""
    dates, points = gain.shape
    by_logp, by_centre = gain, np.zeros(centre.shape)
    padded, by_belief = np.zeros(points + 2 * _BAND), np.empty(points)
    first, weight = np.empty(points, np.uint32), np.empty((points, _BAND))
    work = np.empty((2, points))
    _moves(centre[0], range(np.uint64(points)), first, weight, work)
    for t in range(dates - 1, -1, -1):
        likely, row = _likely(gain[t], predicted[t]), min(t, len(centre) - 1)
        if len(centre) > 1:
            _moves(centre[t], likely, first, weight, work)
        for j in range(points):
            by_belief[j] = 0.0
        average = 0.0
        for j in likely:
            flow = load(weight, (j,), _WIDE) * load(padded, (first[j],), _WIDE)
            by_belief[j], belief = total(flow), gain[t, j] * predicted[t, j]
            gap = float(first[j]) - _BAND - centre[row, j]
            moment = total(flow * load(_ALONG, (0,), _WIDE)) + gap * by_belief[j]
            by_centre[row, j] += belief * _RATE * moment
            average += belief * by_belief[j]
        for j in range(points):
            padded[j + _BAND] = gain[t, j] * (by_belief[j] - average + cotangent[t])
            by_logp[t, j] = padded[j + _BAND] * predicted[t, j]
    return by_logp, by_centre, padded[_BAND : _BAND + points].copy()


class GridFilter(OverwritingOp):
    """(log densities, centres, first law) -> (log-likelihood terms, predicted laws, gains).

    `centres` has a row for each date, or one for all. There is one more predicted law than dates.
    A gain is the filtered law over the predicted one.
    """

    modules, overwrite, reused = _MODULES, _forward, 2

    def make_node(self, *inputs: TensorVariable) -> Apply:
        return Apply(self, inputs, [pt.dvector(), pt.dmatrix(), pt.dmatrix()])

    def infer_shape(self, node: Apply, shapes: Sequence) -> list[Any]:
        dates, points = shapes[0]
        return [(dates,), (dates + 1, points), (dates, points)]

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list:
        gradients = _GridAdjoint()(outputs[2], outputs[1], inputs[1], cotangents[0])
        return [pt.specify_shape(g, v.type.shape) for g, v in zip(gradients, inputs, strict=True)]


class _GridAdjoint(OverwritingOp):
    modules, overwrite, reused = _MODULES, _backward, 0

    def make_node(self, *inputs: TensorVariable) -> Apply:
        return Apply(self, inputs, [pt.dmatrix(), pt.dmatrix(), pt.dvector()])
