"""Loops over the dates for a small step, with each entry of its arrays in a scalar variable.

The gradient takes two passes. The first runs forward and stores a few values of each date on a
tape. The second runs back, and carries the gradient of all later outputs by the state.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from pymc_afts.numerics.step import Step, pull_back
from pymc_afts.numerics.terms import Scalar, Term, as_combination, symbols, term, walk
from pymc_afts.numerics.unroll import unroll
from pymc_afts.numerics.writer import Code, Writer

# Quicker to compute again on the way back than to store on the tape.
_CHEAP = {"symbol", "add", "mul", "abs", "lt", "le", "gt", "ge", "maximum", "minimum", "switch"}


class _Loop:
    """The start of every loop: a symbol for each entry of the inputs, and code to load them."""

    def __init__(self, step: Step, writer: type[Writer] = Writer) -> None:
        self.step, inputs = step, step.graph.inputs
        self.code = writer(len(inputs))
        varying = step.states + step.sequences
        self.inputs = [symbols(v.type.shape, i < varying) for i, v in enumerate(inputs)]
        self.states, self.rows, constants = step.split(self.inputs)
        starts, self.sequences, arguments = step.split(self.code.arguments)
        first = [symbols(state.shape) for state in self.states]
        for entries, argument in zip(first + constants, starts + arguments, strict=True):
            self.code.load(entries, argument)
        self.code.count_dates(self.sequences[0])
        self.code.carry(_flat(self.states), _flat(first))

    def load_rows(self) -> None:
        for row, sequence in zip(self.rows, self.sequences, strict=True):
            self.code.load(row, sequence, "t")


def forward(step: Step, writer: type[Writer] = Writer) -> Code:
    """(first states, sequences, constants) -> (last states, outputs by date)."""
    loop = _Loop(step, writer)
    code, results = loop.code, unroll(step.graph.inputs, step.graph.outputs, loop.inputs)
    following, outputs = results[: step.states], results[step.states :]
    arrays = [code.allocate("n", *output.shape) for output in outputs]
    with code.block("for t in range(n)"):
        loop.load_rows()
        for output, array in zip(outputs, arrays, strict=True):
            code.store(output, array, "t")
        code.carry(_flat(loop.states), _flat(following))
    return code.finish([*map(code.array, loop.states), *arrays])


def adjoint(step: Step, wanted: tuple[int, ...]) -> Code:
    """(first states, sequences, constants) -> the step's one output summed, and its gradients.

    `wanted` picks the results: 0 is the sum, and i + 1 its gradient by input i.
    """
    loop = _Loop(step)
    code = loop.code
    # The gradient of all later dates' outputs by the next states. `past` is that by this date's.
    future = [symbols(state.shape, varying=True) for state in loop.states]
    following, output, gradients = _differentiate(step, loop.inputs, future)
    past, by_row, _ = step.split(gradients)
    per_date = {i + 1 + step.states: entries for i, entries in enumerate(by_row)}
    last_row = step.states + step.sequences
    summed = {i: [output, *gradients][i] for i in wanted if i == 0 or i > last_row}
    stored = {i: code.allocate("n", *per_date[i].shape) for i in wanted if i in per_date}

    carried = [_shortened(value, _flat(future)) for value in _flat(past)]
    taped = _tape(loop, _flat(following), carried + _flat([*summed.values(), *by_row]))
    sums = _Sums(code, _flat(summed.values()))
    code.carry(_flat(future), [0.0] * len(_flat(future)))
    with code.block("for t in range(n - 1, -1, -1)"):
        loop.load_rows()
        code.load(taped, "tape", "t")
        for i, array in stored.items():
            code.store(per_date[i], array, "t")
        sums.add()
        code.carry(_flat(future), carried)
    totals = {i: np.asarray(np.frompyfunc(sums.total, 1, 1)(v)) for i, v in summed.items()}
    totals |= dict(enumerate(future, start=1))
    return code.finish([stored.get(i) or code.array(totals[i]) for i in wanted])


def _differentiate(
    step: Step, values: list[np.ndarray], future: list[np.ndarray]
) -> tuple[list[np.ndarray], np.ndarray, list[np.ndarray]]:
    """Next states, output, and the gradient of this and all later outputs by each input."""
    inputs, (*following, output) = step.thawed()
    cotangents = [state.type() for state in following]
    gradients = pull_back([output, *following], [1.0, *cotangents], inputs)
    results = unroll([*inputs, *cotangents], [*following, output, *gradients], values + future)
    return results[: step.states], results[step.states], results[step.states + 1 :]


def _shortened(gradient: Scalar, future: list[Term]) -> Scalar:
    """Regroup a state's gradient as a + b * g, where g is the gradient carried from the next date.

    Neither a nor b needs g, so the processor computes them while it is still at work on g. A
    gradient that needs several carried ones is left alone, as their b's cost more than that saves.
    """
    terms = list(walk([gradient]))
    waiting = set(future).intersection(terms)
    if len(waiting) != 1:
        return gradient
    for value in terms:
        if not waiting.isdisjoint(value.args):
            waiting.add(value)
    return sum(w * x for x, w in as_combination(gradient, waiting.__contains__).items())


def _tape(loop: _Loop, following: list[Scalar], backward: list[Scalar]) -> np.ndarray:
    """Write the forward pass, which stores the states and costly terms that `backward` uses."""
    states = _flat(loop.states)
    kept = {t for t in walk(following) if t.varying and t.op not in _CHEAP}.union(states)
    taped = np.array([t for t in walk(backward, kept.__contains__) if t in kept], dtype=object)
    if len(taped):
        loop.code.line(f"tape = np.empty((n, {len(taped)}))")
        with loop.code.block("for t in range(n)"):
            loop.load_rows()
            loop.code.store(taped, "tape", "t")
            loop.code.carry(states, following)
    return taped


class _Sums:
    """Sums over the dates, with as little work as possible on each date.

    The sum of w * x[t] is w times the sum of x[t]. The sum of log x[t] is the log of their
    product, which is taken only when that product nears overflow or underflow.
    """

    def __init__(self, code: Writer, values: list[Scalar]) -> None:
        self.code = code
        self.weights = _regrouped({value: as_combination(value) for value in values})
        parts = [part for weights in self.weights.values() for part in weights]
        self.sums = {part: Term("symbol", varying=True) for part in parts}
        self.products = {part: Term("symbol", varying=True) for part in parts if _is_log(part)}
        code.carry(list(self.sums.values()), [0.0] * len(self.sums))
        code.carry(list(self.products.values()), [1.0] * len(self.products))

    def add(self) -> None:
        code, plain = self.code, {k: v for k, v in self.sums.items() if k not in self.products}
        code.carry(list(plain.values()), [total + part for part, total in plain.items()])
        for log, product in self.products.items():
            code.carry([product], [product * log.args[0]])
            with code.block(f"if not 1e-100 < {code.name(product)} < 1e100"):
                code.carry([product, self.sums[log]], [1.0, self._sum(log)])

    def total(self, value: Scalar) -> Scalar:
        return sum(weight * self._sum(part) for part, weight in self.weights[value].items())

    def _sum(self, part: Any) -> Scalar:
        return self.sums[part] + term("log", self.products.get(part, 1.0))


def _regrouped(combinations: dict[Scalar, dict]) -> dict[Scalar, dict]:
    """Merge the parts that only one value uses, given each value as {part: weight}.

    Every part gets a running sum in a register of the processor, and registers are few.
    """
    uses = Counter(part for weights in combinations.values() for part in weights)

    def regroup(weights: dict) -> dict:
        own = {part: w for part, w in weights.items() if uses[part] == 1 and not _is_log(part)}
        if len(own) < 2:
            return weights
        rest = sum(w * part for part, w in own.items())
        return {part: w for part, w in weights.items() if part not in own} | {rest: 1.0}

    return {value: regroup(weights) for value, weights in combinations.items()}


def _is_log(part: Any) -> bool:
    return isinstance(part, Term) and part.op == "log"


def _flat(arrays: Iterable[np.ndarray]) -> list[Any]:
    return [entry for array in arrays for entry in array.ravel().tolist()]
