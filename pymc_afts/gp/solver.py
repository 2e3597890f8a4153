"""The filter's compiled entry points: innovations, gradients and draws.

``noise`` and ``y`` have a leading axis of independent series that share the other inputs.
Numba's cache watches this file alone: after editing `filter` or `rows`, delete `__pycache__`.
"""

from typing import Any

import numba
import numpy as np

from pymc_afts.gp.filter import Array, States, run_adjoint, run_filter
from pymc_afts.gp.kernels import namespace

LOG_TWO_PI = float(np.log(2 * np.pi))
# Smooth paths are nearly determined by their past, so drawing them needs this share of noise.
JITTER = 1e-6

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


@_compiled
def innovations(
    states: States,
    transition: Array,
    readout: Array,
    cross: Array,
    design: Array,
    noise: Array,
    y: Array,
) -> tuple[Array, Array]:
    """Return each observation's one-step error, and its variance."""
    n, (series, dates, count) = len(states), y.shape
    tape, steps = np.zeros((dates + 1, n + 1, n)), np.empty((dates, count, n + 2))
    error, variance, scratch = np.empty(y.shape), np.empty(y.shape), np.empty((2, n))
    for s in range(series):
        run_filter(
            states, transition, readout, cross, design, noise[s], y[s], False, tape, steps, scratch
        )
        for t in range(dates):
            for j in range(count):
                error[s, t, j], variance[s, t, j] = steps[t, j, n], steps[t, j, n + 1]
    return error, variance


@_compiled
def score(
    states: States,
    transition: Array,
    readout: Array,
    cross: Array,
    design: Array,
    noise: Array,
    y: Array,
    d_error: Array,
    d_variance: Array,
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """Return the normal log densities by date, then their sum's gradient in each input.

    For another function of the innovations, give its gradient in them as ``d_error`` and
    ``d_variance``, which are otherwise empty.
    """
    n, (series, dates, count) = len(states), y.shape
    transposed = np.zeros((3, n))
    for i in range(n):
        transposed[1, i] = transition[1, i]
        if i:
            transposed[0, i], transposed[2, i - 1] = transition[2, i - 1], transition[0, i]
    tape, steps = np.empty((dates + 1, n + 1, n)), np.empty((dates, count, n + 2))
    tape[0] = 0.0
    terms, scratch = np.zeros(dates), np.zeros((2, n))
    d_transition, d_cross = np.zeros((3, n)), np.zeros(cross.shape)
    d_design, d_noise, d_y = np.zeros(design.shape), np.zeros(y.shape), np.zeros(y.shape)
    for s in range(series):
        run_filter(
            states, transition, readout, cross, design, noise[s], y[s], False, tape, steps, scratch
        )
        for t in range(dates):
            for j in range(count):
                error, variance = steps[t, j, n], steps[t, j, n + 1]
                if len(d_error):
                    d_y[s, t, j], d_noise[s, t, j] = d_error[s, t, j], d_variance[s, t, j]
                elif noise[s, t, j] != np.inf:
                    precision = 1.0 / variance
                    weight = error * precision
                    terms[t] -= 0.5 * (LOG_TWO_PI + np.log(variance) + error * weight)
                    d_y[s, t, j], d_noise[s, t, j] = -weight, 0.5 * (weight * weight - precision)
        run_adjoint(
            states, transposed, readout, cross, design, tape, steps,
            d_transition, d_cross, d_design, d_noise[s], d_y[s], np.zeros((2, n + 1, n)), scratch,
        )  # fmt: skip
    return terms, d_transition, d_cross, d_design, d_noise, d_y


@_compiled
def paths_from_shocks(
    states: States, transition: Array, readout: Array, cross: Array, start: Array, shocks: Array
) -> Array:
    """Turn standard normals (N, T, D) into N paths that go on from ``start``, a tape's entry."""
    n, (count, dates, paths) = len(states), shocks.shape
    design, noise = np.zeros((dates, paths, paths)), np.full((dates, paths), 1e-150)
    tape, steps = np.empty((dates + 1, n + 1, n)), np.empty((dates, paths, n + 2))
    for i in range(n):
        tape[0, n, i] = start[n, i]
        for j in range(n):
            tape[0, i, j] = start[i, j]
    for d in range(paths):
        variance = 0.0
        for i in range(n):
            variance += readout[d, i] * cross[d, i]
        for t in range(dates):
            design[t, d, d] = 1.0
            noise[t, d] += JITTER * variance
    result, scratch = shocks.copy(), np.empty((2, n))
    for i in range(count):
        run_filter(
            states, transition, readout, cross, design, noise, result[i], True, tape, steps, scratch
        )
    return result


def normal_log_density(error: Any, variance: Any) -> Any:
    """Return the terms of `score` from the innovations, for arrays or tensors."""
    return -0.5 * (LOG_TWO_PI + namespace(variance).log(variance) + error * error / variance)


def arguments(transition: Array, *arrays: Array) -> tuple:
    """Lay out a system's matrices and the data as the compiled loops take them."""
    copies = (np.array(array, dtype=np.float64, order="C") for array in (transition, *arrays))
    return (False,) * transition.shape[1], *copies
