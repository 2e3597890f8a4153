"""Run tensor code on NumPy arrays, once for each posterior draw."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from threading import RLock

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph import vectorize_graph

from pymc_afts.numerics.recursion import Tensors, recur

type Arrays = dict[str, np.ndarray]


_pytensor = RLock()


def one_thread[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """PyTensor's compiler and its functions keep state, so threads must take turns at them."""

    @wraps(function)
    def in_turn(*args: P.args, **kwargs: P.kwargs) -> R:
        with _pytensor:
            return function(*args, **kwargs)

    return in_turn


@one_thread
def evaluate(function: Callable[[Tensors], Tensors], draws: Mapping[str, np.ndarray]) -> Arrays:
    """Apply a small function to every draw at once, in NumPy, with nothing to compile."""
    one = {name: pt.tensor(shape=values.shape[1:]) for name, values in draws.items()}
    results = function(one)
    if not results:
        return {}
    every = {one[name]: pt.tensor(shape=values.shape) for name, values in draws.items()}
    batched = vectorize_graph(list(results.values()), every)
    compute = pytensor.function(
        list(every.values()), batched, mode="FAST_COMPILE", on_unused_input="ignore"
    )
    count, values = size(draws), compute(*draws.values())
    return {
        name: np.broadcast_to(value, (count, *value.shape[value.ndim - result.ndim :]))
        for (name, result), value in zip(results.items(), values, strict=True)
    }


def recur_draws(
    step: Callable[[Tensors, Tensors, Tensors], tuple[Tensors, Tensors]],
    state: Arrays,
    sequences: Arrays,
    constants: Arrays,
) -> Iterator[tuple[Arrays, Arrays]]:
    """`recur` for each draw in turn. An array whose leading axis is 1 serves every draw."""
    groups = state, sequences, constants
    types = [
        {name: pt.tensor(shape=(None,) * skip + a.shape[1 + skip :]) for name, a in group.items()}
        for group, skip in zip(groups, (0, 1, 0), strict=True)
    ]
    last, outputs = recur(step, *types)
    loop = next(iter((last | outputs).values())).owner.op.kernel()
    # One memory layout, so that Numba compiles one version.
    arrays = [np.require(a, float, ["C", "W"]) for group in groups for a in group.values()]
    arguments = [a[0, ...] for a in arrays]
    changing = [(position, a) for position, a in enumerate(arrays) if len(a) > 1]
    for draw in range(max(map(len, arrays))):
        for position, array in changing:
            arguments[position] = array[draw, ...]
        results = loop(*arguments) if len(last) + len(outputs) > 1 else (loop(*arguments),)
        yield (
            dict(zip(last, results, strict=False)),
            dict(zip(outputs, results[len(last) :], strict=True)),
        )


def stack(items: Iterable[Arrays], count: int, *names: str) -> Arrays:
    """Collect `count` draws' arrays, or just the named ones, without a second copy in memory."""
    stacked: Arrays = {}
    for draw, item in enumerate(items):
        if not draw:
            stacked = {name: np.empty((count, *item[name].shape)) for name in names or item}
        for name, array in stacked.items():
            array[draw] = item[name]
    return stacked


def size(draws: Mapping[str, np.ndarray]) -> int:
    return len(next(iter(draws.values())))


def thin(draws: Arrays, most: int) -> Arrays:
    """At most `most` of the draws, evenly spaced."""
    return take(draws, np.linspace(0, size(draws) - 1, min(size(draws), max(most, 1))).astype(int))


def take(draws: Arrays, which: np.ndarray | slice) -> Arrays:
    return {name: values[which] for name, values in draws.items()}
