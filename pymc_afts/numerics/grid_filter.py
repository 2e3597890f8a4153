"""The forward filter for a continuous state on a grid, whose size may change with the parameters.

From point j the state moves to a Gaussian about `centre[t, j]`, in units of the grid. The caller
spaces the grid `SPACING` such standard deviations apart, so the transition is always a narrow band.
"""

from collections.abc import Callable, Sequence
from math import factorial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import njit
from pytensor.graph import Apply
from pytensor.tensor import TensorVariable

from pymc_afts.numerics.generated import KernelOp

SPACING = 1.2  # The trapezoid rule then integrates a Gaussian to 2e-6.
_BAND = 12
_RATE = SPACING**2
_CURVE = np.exp(-_RATE * np.arange(_BAND) * (np.arange(_BAND) - 1) / 2)
_jit = njit(cache=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")

_ROUNDER = 1.5 * 2**52  # Adding it rounds to a whole number, left in the low bits.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_C = tuple(1 / factorial(k) for k in range(14))


@njit(cache=True, fastmath={"contract"}, forceinline=True)
def _exp(x: float) -> float:
    """exp(x) = 2^k exp(r), to the last digit. Unlike the C library's, it lets loops vectorise."""
    rounded = x * (1 / np.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    r2 = r * r
    r4 = r2 * r2
    # Pairs, not Horner's rule, so that the products need not wait for one another.
    low = _C[2] + _C[3] * r + (_C[4] + _C[5] * r) * r2
    middle = _C[6] + _C[7] * r + (_C[8] + _C[9] * r) * r2
    high = _C[10] + _C[11] * r + (_C[12] + _C[13] * r) * r2
    series = 1 + (r + r2 * (low + r4 * middle + r4 * r4 * high))
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    value = 0.0 if x < -708 else series * power
    return np.inf if x > 709 else value


@_jit
def _moves(centre: np.ndarray, first: np.ndarray, weight: np.ndarray) -> None:
    """Each point's band: where it starts in the padded grid, and its Gaussian weights."""
    points = len(centre)
    value, ratio = np.empty(points), np.empty(points)
    for j in range(points):
        target = min(max(centre[j], -_BAND / 2), points + _BAND / 2 - 1)
        target = target if target == target else 0.0
        first[j] = np.int32(np.floor(target)) + _BAND // 2 + 1
        gap = np.floor(target) + 1 - _BAND / 2 - target
        # Along the band a Gaussian's ratios are geometric, so two exponentials do for all.
        value[j] = _exp(-_RATE / 2 * gap * gap) * np.sqrt(_RATE / (2 * np.pi))
        ratio[j] = _exp(-_RATE * (gap + 0.5))
    for j in range(points):
        power = value[j]
        for w in range(_BAND):
            weight[j, w] = power * _CURVE[w]
            power *= ratio[j]


@_jit
def _forward(logp: np.ndarray, centre: np.ndarray, start: np.ndarray) -> tuple:
    dates, points = logp.shape
    terms, predicted = np.empty(dates), np.empty((dates + 1, points))
    gain, padded = np.empty((dates, points)), np.empty(points + 2 * _BAND + 1)
    first, weight = np.empty(points, np.uint64), np.empty((points, _BAND))
    for j in range(points):
        predicted[0, j] = start[j]
    for t in range(dates):
        if t < len(centre):
            _moves(centre[t], first, weight)
        best, marginal = -np.inf, 0.0
        for j in range(points):
            best = max(best, logp[t, j])
        for j in range(points):
            gain[t, j] = _exp(logp[t, j] - best)
        for j in range(points):
            marginal += gain[t, j] * predicted[t, j]
        terms[t] = best + np.log(marginal)
        # A floor keeps every point possible, so that no outlier can make the sum underflow.
        padded[:] = 1e-200
        for j in range(points):
            gain[t, j] *= 1 / marginal
        # Bands of points this far apart do not overlap, so their stores need not wait in line.
        for phase in range(_BAND + 2):
            for j in range(phase, points, _BAND + 2):
                belief, at = gain[t, j] * predicted[t, j], first[j]
                for w in range(_BAND):
                    padded[at + np.uint64(w)] += belief * weight[j, w]
        for j in range(points):
            predicted[t + 1, j] = padded[j + _BAND]
    return terms, predicted, gain


@_jit
def _backward(
    centre: np.ndarray, predicted: np.ndarray, gain: np.ndarray, cotangent: np.ndarray
) -> tuple:
    dates, points = gain.shape
    by_logp, by_centre = np.empty((dates, points)), np.zeros(centre.shape)
    padded, by_belief = np.zeros(points + 2 * _BAND + 1), np.empty(points)
    first, weight = np.empty(points, np.uint64), np.empty((points, _BAND))
    for t in range(dates - 1, -1, -1):
        row = min(t, len(centre) - 1)
        if t == dates - 1 or t < len(centre) - 1:
            _moves(centre[row], first, weight)
        average = 0.0
        for j in range(points):
            value, moment, at = 0.0, 0.0, first[j]
            for w in range(_BAND):
                flow = weight[j, w] * padded[at + np.uint64(w)]
                value += flow
                moment += flow * w
            belief = gain[t, j] * predicted[t, j]
            by_centre[row, j] += (
                belief * _RATE * (moment + value * (float(at) - _BAND - centre[row, j]))
            )
            by_belief[j] = value
            average += belief * value
        for j in range(points):
            padded[j + _BAND] = gain[t, j] * (by_belief[j] - average + cotangent[t])
            by_logp[t, j] = padded[j + _BAND] * predicted[t, j]
    return by_logp, by_centre, padded[_BAND : _BAND + points].copy()


class GridFilter(KernelOp):
    """(log densities, centres, first law) -> (log-likelihood terms, predicted laws, gains).

    `centres` has a row for each date, or one for all. There is one more predicted law than dates.
    A gain is the filtered law over the predicted one.
    """

    __props__ = ()

    def kernel(self) -> Callable:
        return _forward

    def make_node(self, *inputs: TensorVariable) -> Apply:
        return Apply(self, inputs, [pt.dvector(), pt.dmatrix(), pt.dmatrix()])

    def infer_shape(self, node: Apply, shapes: Sequence) -> list[Any]:
        dates, points = shapes[0]
        return [(dates,), (dates + 1, points), (dates, points)]

    def pullback(self, inputs: Sequence, outputs: Sequence, cotangents: Sequence) -> list:
        gradients = _GridAdjoint()(inputs[1], outputs[1], outputs[2], cotangents[0])
        return [pt.specify_shape(g, v.type.shape) for g, v in zip(gradients, inputs, strict=True)]


class _GridAdjoint(KernelOp):
    __props__ = ()

    def kernel(self) -> Callable:
        return _backward

    def make_node(self, *inputs: TensorVariable) -> Apply:
        return Apply(self, inputs, [pt.dmatrix(), pt.dmatrix(), pt.dvector()])
