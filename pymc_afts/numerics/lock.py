"""PyTensor's compiler and its functions keep state, so threads must take turns at them."""

from collections.abc import Callable
from functools import wraps
from threading import RLock

import pytensor

_pytensor = RLock()


def locked[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """The same function, which waits while another thread is using PyTensor.

    Each turn is in double precision, which our kernels need, whatever the user's `floatX`.
    """

    @wraps(function)
    def in_turn(*args: P.args, **kwargs: P.kwargs) -> R:
        with _pytensor, pytensor.config.change_flags(floatX="float64"):
            return function(*args, **kwargs)

    return in_turn
