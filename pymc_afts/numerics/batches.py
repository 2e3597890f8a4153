"""Run tensor code on NumPy arrays, once for each posterior draw."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph import vectorize_graph

from pymc_afts.numerics.generated import GeneratedOp
from pymc_afts.numerics.lock import locked
from pymc_afts.numerics.recursion import Tensors, forward_loop, recur
from pymc_afts.numerics.step import Step
from pymc_afts.numerics.unroll import unroll
from pymc_afts.numerics.writer import Code, EachDraw

type Arrays = dict[str, np.ndarray]

_BATCH = 500_000  # Entries of output, so that those which are not kept never fill the memory.


@locked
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


@locked
def recur_draws(
    step: Callable[[Tensors, Tensors, Tensors], tuple[Tensors, Tensors]],
    state: Arrays,
    sequences: Arrays,
    constants: Arrays,
    keep: Sequence[str] | None = None,
) -> tuple[Arrays, Arrays]:
    """`recur` for each draw: the last states, and all outputs or those to `keep`.

    Every array has a leading axis of draws, and one that is shorter than another is recycled.
    """
    groups = state, sequences, constants
    types = [
        {name: pt.tensor(shape=(None,) * skip + a.shape[1 + skip :]) for name, a in group.items()}
        for group, skip in zip(groups, (0, 1, 0), strict=True)
    ]
    last, outputs = recur(step, *types)
    loop = _ForEachDraw(next(iter((last | outputs).values())).owner.op.step).kernel()
    # One memory layout, so that Numba compiles one version.
    arrays = [np.require(a, float, ["C", "W"]) for group in groups for a in group.values()]
    count, dates = max(map(len, arrays)), arrays[len(state)].shape[1]

    def run(arguments: list[np.ndarray]) -> tuple[Arrays, Arrays]:
        results = loop(*arguments) if len(last) + len(outputs) > 1 else (loop(*arguments),)
        by_date = dict(zip(outputs, results[len(last) :], strict=True))
        kept = by_date if keep is None else {name: by_date[name] for name in keep}
        return dict(zip(last, results, strict=False)), kept

    if keep is None:
        return run(arrays)
    entries = dates * sum(np.prod(output.type.shape[1:], dtype=int) for output in outputs.values())
    whole = tuple(
        {name: np.empty((count, *a.shape[1:])) for name, a in part.items()}
        for part in run([a[:1] for a in arrays])
    )
    for batch in np.array_split(np.arange(count), min(1 + count * entries // _BATCH, count)):
        parts = run([a if len(a) == 1 else a[batch % len(a)] for a in arrays])
        for target, part in zip(whole, parts, strict=True):
            for name, values in part.items():
                target[name][batch[0] : batch[-1] + 1] = values
    return whole[0], whole[1]


class _ForEachDraw(GeneratedOp):
    __props__ = ("step",)

    def __init__(self, step: Step) -> None:
        self.step = step

    def source(self) -> Code:
        return forward_loop(self.step, EachDraw)


@locked
def compute(function: Callable[[Tensors], pt.TensorVariable], values: Arrays) -> np.ndarray:
    """Apply a small function once, node by node, which is quicker than preparing to repeat it."""
    inputs = {name: pt.tensor(shape=np.shape(value)) for name, value in values.items()}
    arrays = [np.asarray(value, dtype=float) for value in values.values()]
    return unroll(list(inputs.values()), [function(inputs)], arrays)[0]


def stack(items: Iterable[Arrays], count: int) -> Arrays:
    """Collect `count` draws' arrays without a second copy in memory."""
    stacked: Arrays = {}
    for draw, item in enumerate(items):
        if not draw:
            stacked = {name: np.empty((count, *array.shape)) for name, array in item.items()}
        for name, array in stacked.items():
            array[draw] = item[name]
    return stacked


def size(draws: Mapping[str, np.ndarray]) -> int:
    return len(next(iter(draws.values())))


def batches(draws: Arrays, entries: int, most: int = 2_000_000) -> Iterator[Arrays]:
    """The draws a few at a time, so that a result with `entries` for each has at `most` so many."""
    count = max(most // entries, 1)
    return (take(draws, slice(first, first + count)) for first in range(0, size(draws), count))


def thin(draws: Arrays, most: int) -> Arrays:
    """At most `most` of the draws, evenly spaced."""
    return take(draws, np.linspace(0, size(draws) - 1, min(size(draws), max(most, 1))).astype(int))


def take(draws: Arrays, which: np.ndarray | slice | int) -> Arrays:
    return {name: values[which] for name, values in draws.items()}
