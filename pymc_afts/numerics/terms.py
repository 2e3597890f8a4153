"""Scalar expressions: each is built once, and simplified as it is built."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np


@dataclass(frozen=True, eq=False)
class Term:
    """An operation on scalars. `varying` terms change from date to date."""

    op: Any
    args: tuple["Scalar", ...] = ()
    varying: bool = False

    # NumPy needs these to sum and multiply arrays of terms.
    def __add__(self, other: "Scalar") -> "Scalar":
        return NotImplemented if isinstance(other, np.ndarray) else term("add", self, other)

    def __mul__(self, other: "Scalar") -> "Scalar":
        return NotImplemented if isinstance(other, np.ndarray) else term("mul", self, other)

    __radd__, __rmul__ = __add__, __mul__


type Scalar = Term | float

_built: WeakValueDictionary[tuple, Term] = WeakValueDictionary()
_FOLD: dict[str, Callable] = {
    "add": np.add,
    "mul": np.multiply,
    "reciprocal": np.reciprocal,
    "log": np.log,
    "exp": np.exp,
}


def symbols(shape: tuple[int, ...], varying: bool = False) -> np.ndarray:
    """An array of fresh unknowns."""
    fresh = [Term("symbol", varying=varying) for _ in np.ndindex(shape)]
    return np.array(fresh, dtype=object).reshape(shape)


def varies(value: Scalar) -> bool:
    return isinstance(value, Term) and value.varying


def term(op: Any, *args: Scalar) -> Scalar:
    """The simplest scalar equal to `op(*args)`."""
    args = tuple(a if isinstance(a, Term) else float(a) for a in args)
    if (simpler := _simplify(op, args)) is not None:
        return simpler
    return _built.setdefault((op, args), Term(op, args, any(map(varies, args))))


def _simplify(op: Any, args: tuple[Scalar, ...]) -> Scalar | None:
    """Drop the idle work of a gradient graph, and spare divisions and logarithms."""
    if op in _FOLD and not any(isinstance(a, Term) for a in args):
        with np.errstate(all="ignore"):
            return float(_FOLD[op](*args))
    match (op, *args):
        case ("mul", 0.0, _) | ("mul", _, 0.0):
            return 0.0
        case ("add", 0.0, x) | ("add", x, 0.0) | ("mul", 1.0, x) | ("mul", x, 1.0):
            return x
        case ("switch", float(condition), yes, no):
            return yes if condition else no
        case ("pow", x, 1.0) | ("log", Term(op="exp", args=(x,))):
            return x
        case ("pow", x, 2.0):
            return x * x
        case ("reciprocal", Term(op="reciprocal", args=(x,))):
            return x
        case ("log", Term(op="reciprocal", args=(x,))):
            return -1.0 * term("log", x)
        case ("log", Term(op="mul", args=(x, y))) if x is y and _is_positive(x):
            return 2.0 * term("log", x)
        case ("sqrt", Term(op="mul", args=(x, y))) if x is y and _is_positive(x):
            return x
        case ("reciprocal", Term(op="mul", args=(x, y))):
            return term("reciprocal", x) * term("reciprocal", y)
    return None


def _is_positive(value: Scalar) -> bool:
    if isinstance(value, Term):
        return value.op == "exp" or (value.op == "reciprocal" and _is_positive(value.args[0]))
    return value > 0


def walk(
    roots: Iterable[Scalar], is_leaf: Callable[[Term], bool] = lambda _: False
) -> Iterator[Term]:
    """The terms under `roots`, arguments first. A long sum is too deep to recurse on."""
    seen: set[Term] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        value, ready = stack.pop()
        if ready:
            yield value  # type: ignore[misc]
        elif isinstance(value, Term) and value not in seen:
            seen.add(value)
            stack.append((value, True))
            if not is_leaf(value):
                stack.extend((arg, False) for arg in reversed(value.args))


def as_combination(
    value: Scalar, varies: Callable[[Scalar], bool] = varies
) -> dict[Scalar, Scalar]:
    """Write `value` as the sum of weight * part, with weights that do not vary: {part: weight}."""
    found: dict[Scalar, dict[Scalar, Scalar]] = {}

    def is_whole(inner: Term) -> bool:
        is_linear = inner.op == "add" or (inner.op == "mul" and not all(map(varies, inner.args)))
        return not (is_linear and varies(inner))

    def parts(inner: Scalar) -> dict[Scalar, Scalar]:
        return found[inner] if varies(inner) else {1.0: inner}

    for inner in walk([value], is_whole):
        if is_whole(inner):
            part = term("log", 1.0 + inner.args[0]) if inner.op == "log1p" else inner
            found[inner] = {part: 1.0}
        elif inner.op == "add":
            left, right = map(parts, inner.args)
            found[inner] = {x: left.get(x, 0.0) + right.get(x, 0.0) for x in left | right}
        else:
            factor, rest = sorted(inner.args, key=varies)
            found[inner] = {x: factor * weight for x, weight in found[rest].items()}
    return parts(value)
