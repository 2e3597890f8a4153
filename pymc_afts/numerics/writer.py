"""Write scalar terms as the source of a Numba function."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count

import numpy as np
from pytensor.compile import Function
from pytensor.scalar import ScalarOp

from pymc_afts.numerics.terms import Scalar, Term, walk

_FORMATS = {
    "add": "{} + {}",
    "mul": "{} * {}",
    "reciprocal": "1.0 / {}",
    "pow": "{} ** {}",
    "abs": "abs({})",
    "sqrt": "math.sqrt({})",
    "exp": "math.exp({})",
    "log": "math.log({})",
    "log1p": "math.log1p({})",
    "gammaln": "math.lgamma({})",
    "maximum": "max({}, {})",
    "minimum": "min({}, {})",
    "switch": "{1} if {0} else {2}",
    "lt": "np.float64({} < {})",
    "le": "np.float64({} <= {})",
    "gt": "np.float64({} > {})",
    "ge": "np.float64({} >= {})",
    "eq": "np.float64({} == {})",
    "neq": "np.float64({} != {})",
}


type Callee = tuple[ScalarOp, int] | Function
"""A scalar Op with its number of arguments, or a function of arrays."""


@dataclass(frozen=True)
class Code:
    """The text of a function named `kernel`. It calls the i-th of `calls` as `call{i}`."""

    text: str
    calls: tuple[Callee, ...]


@dataclass(frozen=True)
class Array:
    """An array in the written code. If it is `by_date`, this stands for its row at date t."""

    name: str
    shape: tuple[int, ...]
    by_date: bool = False


class Writer:
    """Collects statements. Terms that never vary are computed once, at the top."""

    def __init__(self, arguments: int) -> None:
        self.arguments = [f"a{i}" for i in range(arguments)]
        self._top: list[str] = []
        self._body: list[str] = []
        self._indent = ""
        self._names: dict[Term, str] = {}
        self._calls: dict[Callee, str] = {}
        self._counter = count()

    def line(self, text: str) -> None:
        self._body.append(self._indent + text)

    def define(self, value: Term, text: str) -> None:
        """Bind a term to the result of an expression."""
        name = self._names[value] = f"v{next(self._counter)}"
        (self.line if value.varying else self._top.append)(f"{name} = {text}")

    def name(self, value: Scalar) -> str:
        """The variable that holds `value`, after writing whatever it still needs."""
        if not isinstance(value, Term):
            return f"({float(value)!r})"
        if value not in self._names:
            for part in walk([value], self._names.__contains__):
                if part not in self._names:
                    self.define(part, self._expression(part))
        return self._names[value]

    def load(self, entries: np.ndarray, array: str, *row: str) -> None:
        for index, entry in np.ndenumerate(entries):
            self.define(entry, self._cell(array, *row, *index))

    def store(self, entries: np.ndarray, array: str, *row: str) -> None:
        for index, entry in np.ndenumerate(entries):
            self.line(f"{self._cell(array, *row, *index)} = {self.name(entry)}")

    def count_dates(self, sequence: str) -> None:
        self.line(f"n = len({sequence})")

    def allocate(self, *shape: int | str) -> str:
        name = f"out{next(self._counter)}"
        self.line(_allocation(name, *shape))
        return name

    def array(self, entries: np.ndarray) -> str:
        name = self.allocate(*entries.shape)
        self.store(entries, name)
        return name

    def zeros(self, shape: tuple[int, ...]) -> Array:
        """An array to work in."""
        name = f"work{next(self._counter)}"
        self.line(f"{name} = np.zeros({shape}, np.float64)")
        return Array(name, shape)

    def copy(self, targets: Sequence[Array], values: Sequence[Array], operator: str = "=") -> None:
        """Entry by entry, since Numba takes seconds to compile an assignment to a slice."""
        for pair in zip(targets, values, strict=True):
            lengths = {f"i{axis}": n for axis, n in enumerate(pair[0].shape)}
            target, value = (self._cell(a.name, *["t"] * a.by_date, *lengths) for a in pair)
            with ExitStack() as nest:
                for index, length in lengths.items():
                    nest.enter_context(self.block(f"for {index} in range({length})"))
                self.line(f"{target} {operator} {value}")

    def call(self, function: Function, arguments: Sequence[str], results: int) -> list[str]:
        names = [f"result{next(self._counter)}" for _ in range(results)]
        self.line(f"{', '.join(names)}, = {self._callee(function)}({', '.join(arguments)})")
        return names

    def carry(self, variables: Sequence[Term], values: Sequence[Scalar]) -> None:
        """Set variables that outlive a loop's pass, all at once."""
        names = [self.name(value) for value in values]
        targets = [self._names.setdefault(v, f"s{next(self._counter)}") for v in variables]
        # A value may be another target, as when lags shift.
        for target, name in zip(targets, names, strict=True):
            self.line(f"next_{target} = {name}")
        for target in targets:
            self.line(f"{target} = next_{target}")

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        """An indented block, whose varying terms are forgotten at its end."""
        outside, indent = dict(self._names), self._indent
        self.line(f"{header}:")
        self._indent += "    "
        yield
        self._indent = indent
        self._names = {t: n for t, n in self._names.items() if not t.varying} | outside

    def finish(self, results: Sequence[str]) -> Code:
        lines = [*self._statements(), f"return {', '.join(results)}"]
        header = f"def kernel({', '.join(self.arguments)}):"
        return Code("\n    ".join([header, *lines]), tuple(self._calls))

    def _statements(self) -> list[str]:
        return self._top + self._body

    def _cell(self, array: str, *index: int | str) -> str:
        return f"{array}[{', '.join(map(str, index)) or '()'}]"

    def _expression(self, value: Term) -> str:
        args = [self.name(arg) for arg in value.args]
        if isinstance(value.op, str):
            return _FORMATS[value.op].format(*args)
        return f"np.float64({self._callee((value.op, len(args)))}({', '.join(args)}))"

    def _callee(self, callee: Callee) -> str:
        return self._calls.setdefault(callee, f"call{len(self._calls)}")


class EachDraw(Writer):
    """Repeats the statements along a leading axis of draws. A shorter argument is recycled."""

    def __init__(self, arguments: int) -> None:
        super().__init__(arguments)
        lengths = "".join(f"len({a}), " for a in self.arguments)
        self._before = [f"draws = max(({lengths}))", *(f"{a}_draw = 0" for a in self.arguments)]
        self._draw = {a: [f"{a}_draw"] for a in self.arguments}

    def count_dates(self, sequence: str) -> None:
        self._before.append(f"n = {sequence}.shape[1]")

    def allocate(self, *shape: int | str) -> str:
        name = f"out{next(self._counter)}"
        self._before.append(_allocation(name, "draws", *shape))
        self._draw[name] = ["draw"]
        return name

    def _statements(self) -> list[str]:
        onward = [f"{a}_draw = ({a}_draw + 1) * ({a}_draw + 1 < len({a}))" for a in self.arguments]
        each = [f"    {line}" for line in super()._statements() + onward]
        return [*self._before, "for draw in range(draws):", *each]

    def _cell(self, array: str, *index: int | str) -> str:
        return super()._cell(array, *self._draw.get(array, []), *index)


def _allocation(name: str, *shape: int | str) -> str:
    return f"{name} = np.empty(({''.join(f'{n}, ' for n in shape)}))"
