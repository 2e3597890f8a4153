"""exp and log as plain arithmetic. Unlike the C library's, they let a loop vectorise."""

from math import factorial

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from numba import njit
from pytensor.graph import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import Elemwise

from pymc_afts.numerics.generated import run_as

_inline = njit(cache=True, fastmath={"contract"}, error_model="numpy", forceinline=True)

_ROUNDER = 1.5 * 2**52  # Adding it rounds to a whole number, left in the low bits.
_ROUNDER_BITS, _ROOT_HALF_BITS = np.array([_ROUNDER, 0.5**0.5]).view(np.int64)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_EXP = tuple(1 / factorial(k) for k in range(2, 14))
_ATANH = tuple(1 / k for k in range(3, 27, 2))


@_inline
def exp(x: float) -> float:
    """2^k exp(r), to the last digit."""
    rounded = x * (1 / np.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    value = 0.0 if x < -708 else power * (1 + (r + r * r * _polynomial(_EXP, r)))
    return np.inf if x > 709 else value


@_inline
def log1p(x: float) -> float:
    """log(2^k m) = k log 2 + 2 atanh((m - 1) / (m + 1)). Its error is absolute, near x = 0."""
    bits = np.float64(1 + x).view(np.int64)
    k = np.int64(np.uint64(bits - _ROOT_HALF_BITS + (1023 << 52)) >> np.uint64(52)) - 1023
    m = np.int64(bits - (k << 52)).view(np.float64)
    r = (m - 1) / (m + 1)
    whole = np.int64(_ROUNDER_BITS + k).view(np.float64) - _ROUNDER
    value = whole * np.log(2) + 2 * (r + r * r * r * _polynomial(_ATANH, r * r))
    return value if -1 < x < np.inf else x * np.inf


@_inline
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Of twelve coefficients. In pairs, so that the products need not wait for one another."""
    x2 = x * x
    x4 = x2 * x2
    low = c[0] + c[1] * x + (c[2] + c[3] * x) * x2
    middle = c[4] + c[5] * x + (c[6] + c[7] * x) * x2
    high = c[8] + c[9] * x + (c[10] + c[11] * x) * x2
    return low + x4 * middle + x4 * x4 * high


class _Log1p(ps.Log1p):
    """PyTensor's Op, for which Numba runs our function."""


run_as(_Log1p, log1p)


def vectorised(table: TensorVariable) -> TensorVariable:
    """The same matrix, with our logarithm wherever it takes one for every entry."""
    logs = [v for v in ancestors([table]) if v.owner and v.owner.op == pt.log1p and v.ndim == 2]
    ours = {v: Elemwise(_Log1p())(*v.owner.inputs) for v in logs if not any(v.broadcastable)}
    return graph_replace(table, ours) if ours else table
