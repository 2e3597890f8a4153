"""The filter on NumPy arrays: log density with its gradient, filtered states, and draws.

Numba's cache watches this file alone: after editing `filter` or `rows`, delete `__pycache__`.
"""

from typing import NamedTuple

import numba
import numpy as np

from pymc_afts.gp.filter import Array, States, run_adjoint, run_filter
from pymc_afts.gp.kernels import StateSpace

LOG_TWO_PI = float(np.log(2 * np.pi))
# Smooth paths are nearly determined by their past, so drawing them needs this share of noise.
JITTER = 1e-6


@numba.njit(cache=True, nogil=True, error_model="numpy")
def score(
    states: States,
    transition: Array,
    readout: Array,
    cross: Array,
    design: Array,
    noise: Array,
    y: Array,
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """Return the one-step log densities by date, then their sum's gradient in each input.

    ``noise`` and ``y`` have a leading axis of independent series that share the rest.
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
                terms[t] += normal_log_density(steps[t, j, n], steps[t, j, n + 1])
        run_adjoint(
            states, transposed, readout, cross, design, tape, steps,
            d_transition, d_cross, d_design, d_noise[s], d_y[s], np.zeros((2, n + 1, n)), scratch,
        )  # fmt: skip
    return terms, d_transition, d_cross, d_design, d_noise, d_y


@numba.njit(cache=True, nogil=True)
def paths_from_shocks(
    states: States, transition: Array, readout: Array, cross: Array, start: Array, shocks: Array
) -> Array:
    """Turn standard normals (T, D) into paths that go on from ``start``, an entry of a tape."""
    n, (dates, paths) = len(states), shocks.shape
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
    run_filter(
        states, transition, readout, cross, design, noise, result, True, tape, steps, scratch
    )
    return result


@numba.extending.register_jitable
def normal_log_density(error: Array, variance: Array) -> Array:
    """Return the log density of a centred normal."""
    return -0.5 * (LOG_TWO_PI + np.log(variance) + error * error / variance)


def arguments(transition: Array, *arrays: Array) -> tuple:
    """Lay out a system's matrices and the data as the compiled loops take them."""
    copies = (np.array(array, dtype=np.float64, order="C") for array in (transition, *arrays))
    return (False,) * transition.shape[1], *copies


class Filtered(NamedTuple):
    """One series after filtering: the states by date, and each observation's innovation."""

    tape: Array
    error: Array
    variance: Array


def filtered(system: StateSpace, design: Array, noise: Array, y: Array) -> Filtered:
    """Run the filter on one series."""
    n, (dates, count) = system.states, y.shape
    tape, steps = np.empty((dates + 1, n + 1, n)), np.empty((dates, count, n + 2))
    tape[0] = 0.0
    run_filter(*arguments(*system, design, noise, y), False, tape, steps, np.empty((2, n)))
    return Filtered(tape, steps[..., n], steps[..., n + 1])


def predicted_paths(system: StateSpace, tape: Array) -> tuple[Array, Array]:
    """Return the paths' mean (T, D) and covariance (T, D, D), each from the dates before."""
    below, on, above = system.transition
    ahead = system.readout @ (np.diag(below[1:], -1) + np.diag(on) + np.diag(above[:-1], 1))
    (paths, n), dates = ahead.shape, len(tape) - 1
    half = (tape[:-1].reshape(-1, n) @ ahead.T).reshape(dates, n + 1, paths)
    explained = np.tensordot(half[:, :n], ahead, axes=(1, 1))
    return half[:, n], system.readout @ system.cross.T - explained
