"""How fast a linear recursion forgets."""

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.linalg.decomposition.eigen import Eig


def complex_eig(matrices: np.ndarray) -> list[np.ndarray]:
    return [part.astype(complex) for part in np.linalg.eig(matrices)]


class _BatchedEig(Eig):
    """All the draws in one NumPy call. PyTensor's own loops over them in Python."""

    gufunc_spec = (f"{__name__}.complex_eig", 1, 2)


def dominant_root(coefficients: TensorVariable) -> TensorVariable:
    """The factor by which x[t] = coefficients . x[t-k] shrinks each date, in the long run."""
    order = coefficients.type.shape[-1]
    if order == 1:
        return abs(coefficients[..., 0])
    shift = pt.broadcast_to(np.eye(order, k=-1), (*coefficients.type.shape, order))
    roots, _ = Blockwise(_BatchedEig())(shift[..., 0, :].set(coefficients))
    return abs(roots).max(-1)


def half_life(coefficients: TensorVariable) -> TensorVariable:
    root = dominant_root(coefficients)
    return pt.switch(root < 1, np.log(0.5) / pt.log(root), np.inf)
