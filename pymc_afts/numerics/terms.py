"""Scalar expressions: each is built once, and simplified as it is built."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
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


def walk(roots: Iterable[Scalar], known: Container[Term] = ()) -> Iterator[Term]:
    """The terms under `roots`, arguments first, not looking inside `known` ones."""
    seen: set[Term] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        value, ready = stack.pop()
        if ready:
            yield value  # type: ignore[misc]
        elif isinstance(value, Term) and value not in seen:
            seen.add(value)
            stack.append((value, True))
            if value not in known:
                stack.extend((arg, False) for arg in reversed(value.args))


def as_combination(
    value: Scalar, varies: Callable[[Scalar], bool] = varies
) -> dict[Scalar, Scalar]:
    """Write `value` as the sum of weight * part, with weights that do not vary: {part: weight}."""

    @cache
    def split(value: Scalar) -> dict[Scalar, Scalar]:
        match value:
            case Term(op="add", args=(x, y)) if varies(value):
                left, right = split(x), split(y)
                return {part: left.get(part, 0.0) + right.get(part, 0.0) for part in left | right}
            case Term(op="mul", args=(x, y)) if varies(x) != varies(y):
                factor, parts = (y, split(x)) if varies(x) else (x, split(y))
                return {part: factor * weight for part, weight in parts.items()}
            case Term(op="log1p", args=(x,)) if varies(x):
                return {term("log", 1.0 + x): 1.0}
        return {value: 1.0} if varies(value) else {1.0: value}

    return split(value)
