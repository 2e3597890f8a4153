"""How fast a linear recursion forgets."""

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable


def dominant_root(coefficients: TensorVariable) -> TensorVariable:
    """The factor by which x[t] = coefficients . x[t-k] shrinks each date, in the long run."""
    order = coefficients.type.shape[-1]
    if order == 1:
        return abs(coefficients[..., 0])
    shift = pt.broadcast_to(np.eye(order, k=-1), (*coefficients.type.shape, order))
    return abs(pt.linalg.eig(shift[..., 0, :].set(coefficients))[0]).max(-1)


def half_life(coefficients: TensorVariable) -> TensorVariable:
    root = dominant_root(coefficients)
    return pt.switch(root < 1, np.log(0.5) / pt.log(root), np.inf)
