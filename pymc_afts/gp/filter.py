"""A Kalman filter written in terms of the covariance alone, and its adjoint.

The paths have Cov(f(t + lag), f(t)) = H A^lag G for lag >= 0, with A tridiagonal. The filter
carries the state's mean m and the part S of its covariance that the data have explained, so it
needs no driving noise, and serves any kernel that is a sum of exponentials. For one observation
y = x . f + noise, with u = H'x:

    w = G x - S u,   F = u . w + noise,   v = y - u . m,   m += w v / F,   S += w w' / F

Between dates m becomes A m and S becomes A S A'. This is a Cholesky factorisation of the dense
covariance, in time linear in the dates, and F is never below the noise, so it cannot fail.
An observation with infinite noise changes nothing, which is how a missing one is given.

Arrays, for n states, D paths and k observations a date:

    transition  (3, n)       below, on and above the diagonal of A
    readout     (D, n)       H
    cross       (D, n)       G'
    design      (T, k, D)    x
    noise, y    (T, k)
    tape        (T + 1, n + 1, n)   S with m as its last row: at the start, and after each date
    steps       (T, k, n + 2)       w, then v and F
"""

import math
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from pymc_afts.numerics.rows import following, load, previous, store, total, zeros

type Array = NDArray[np.float64]
type States = tuple[bool, ...]

# Without reference counting, which these loops do not need, as they allocate nothing.
_loop = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"}, _nrt=False)
_step = numba.njit(
    error_model="numpy",
    fastmath={"contract"},
    forceinline=True,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    _nrt=False,
)


@_step
def _combine(weights: Array, matrix: Array, states: States) -> Any:
    """Return weights @ matrix, over as many rows as there are weights."""
    result = zeros(states)
    for i in range(len(weights)):
        result = result + weights[i] * load(matrix, (i,), states)
    return result


@_step
def _times(matrix: Array, row: Any, states: States) -> Any:
    """Return A @ row, for a tridiagonal A."""
    below, on = load(matrix, (0,), states), load(matrix, (1,), states)
    return below * previous(row) + on * row + load(matrix, (2,), states) * following(row)


@_step
def _product_row(matrix: Array, square: Array, i: int, states: States) -> Any:
    """Return row i of A @ square, for a tridiagonal A whose corners are zero."""
    return (
        matrix[0, i] * load(square, (max(i - 1, 0),), states)
        + matrix[1, i] * load(square, (i,), states)
        + matrix[2, i] * load(square, (i + 1,), states)
    )


@_loop
def run_filter(
    states: States,
    transition: Array,
    readout: Array,
    cross: Array,
    design: Array,
    noise: Array,
    y: Array,
    simulate: bool,
    tape: Array,
    steps: Array,
    scratch: Array,
) -> None:
    """Fill ``tape[1:]`` and ``steps``. To simulate, ``y`` holds shocks and receives the draws."""
    n = len(states)
    for t in range(y.shape[0]):
        before, state = tape[t], tape[t + 1]
        for i in range(n):
            row = _product_row(transition, before, i, states)
            store(state, (i,), _times(transition, row, states))
        mean = _times(transition, load(before, (n,), states), states)
        for j in range(y.shape[1]):
            u = _combine(design[t, j], readout, states)
            store(scratch, (0,), u)
            w = _combine(design[t, j], cross, states) - _combine(scratch[0, :n], state, states)
            variance = max(total(u * w), 0.0) + noise[t, j]
            if simulate:
                y[t, j] = total(u * mean) + math.sqrt(variance) * y[t, j]
            error = y[t, j] - total(u * mean)
            store(steps, (t, j), w)
            steps[t, j, n], steps[t, j, n + 1] = error, variance
            gain = (1.0 / variance) * w
            mean = mean + error * gain
            for i in range(n):
                store(state, (i,), load(state, (i,), states) + steps[t, j, i] * gain)
        store(state, (n,), mean)


@_loop
def run_adjoint(
    states: States,
    transposed: Array,
    readout: Array,
    cross: Array,
    design: Array,
    tape: Array,
    steps: Array,
    d_transition: Array,
    d_cross: Array,
    d_design: Array,
    d_noise: Array,
    d_y: Array,
    d_tape: Array,
    scratch: Array,
) -> None:
    """Carry the gradient of a function of v and F back to the inputs, undoing ``tape``.

    ``d_y`` and ``d_noise`` come in as its gradient in v and in F, and the other ``d_`` arrays are
    added to. ``transposed`` holds A'. ``d_tape`` is two zeroed entries of a tape, used in turn.
    """
    n = len(states)
    d_mean = zeros(states)
    for t in range(steps.shape[0] - 1, -1, -1):
        state, d_state = tape[t + 1], d_tape[t & 1]
        mean = load(state, (n,), states)
        for j in range(steps.shape[1] - 1, -1, -1):
            x, w = design[t, j], load(steps, (t, j), states)
            precision = 1.0 / steps[t, j, n + 1]
            weight = steps[t, j, n] * precision
            u, pulled = _combine(x, readout, states), _combine(steps[t, j, :n], d_state, states)
            along = total(d_mean * w) * precision
            d_error = d_y[t, j] + along
            d_variance = d_noise[t, j] - weight * along - precision**2 * total(pulled * w)
            d_w = (2.0 * precision) * pulled + weight * d_mean + d_variance * u
            mean, d_mean = mean - weight * w, d_mean - d_error * u
            d_u = d_variance * w - d_error * mean
            store(scratch, (0,), 0.5 * u)
            store(scratch, (1,), d_w)
            for i in range(n):
                row = load(state, (i,), states) - (steps[t, j, i] * precision) * w
                store(state, (i,), row)
                d_u = d_u - scratch[1, i] * row
                change = scratch[0, i] * d_w + (0.5 * scratch[1, i]) * u
                store(d_state, (i,), load(d_state, (i,), states) - change)
            for d in range(len(x)):
                store(d_cross, (d,), load(d_cross, (d,), states) + x[d] * d_w)
                d_x = load(readout, (d,), states) * d_u + load(cross, (d,), states) * d_w
                d_design[t, j, d] += total(d_x)
            d_noise[t, j], d_y[t, j] = d_variance, d_error
        before, d_before = tape[t], d_tape[1 - (t & 1)]
        row = load(before, (n,), states)
        below, on, above = d_mean * previous(row), d_mean * row, d_mean * following(row)
        for i in range(n):
            pulled = _product_row(transposed, d_state, i, states)
            store(d_before, (i,), _times(transposed, pulled, states))
            pulled, row = 2.0 * pulled, load(before, (i,), states)
            below, on = below + pulled * previous(row), on + pulled * row
            above = above + pulled * following(row)
        d_mean = _times(transposed, d_mean, states)
        store(d_transition, (0,), load(d_transition, (0,), states) + below)
        store(d_transition, (1,), load(d_transition, (1,), states) + on)
        store(d_transition, (2,), load(d_transition, (2,), states) + above)
