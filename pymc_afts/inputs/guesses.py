"""How a guess about the data is voiced, and how `check_data=` turns it off."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

type CheckData = bool | Mapping[str, bool]
"""True for every guess, False for none, or some by name, as in ``{"stale": False}``."""

GUESSES = (
    "frequency",
    "gap",
    "length",
    "level",
    "look_ahead",
    "missing_mark",
    "name",
    "outlier",
    "prices",
    "spike",
    "split",
    "stale",
    "units",
    "weekends",
    "zeros",
)
_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
_off: ContextVar[frozenset[str]] = ContextVar("guesses turned off", default=frozenset())


class DataWarning(UserWarning):
    """The data may not be what the model takes them for."""


@contextmanager
def checking(check_data: CheckData) -> Iterator[None]:
    """Inside this block, the guesses that `check_data` turns off stay silent."""
    if not isinstance(check_data, Mapping):
        check_data = dict.fromkeys(GUESSES, bool(check_data))
    if unknown := [name for name in check_data if name not in GUESSES]:
        raise ValueError(f"check_data has no check {unknown[0]!r}. It has {', '.join(GUESSES)}.")
    token = _off.set(_off.get() | {name for name, on in check_data.items() if not on})
    try:
        yield
    finally:
        _off.reset(token)


def is_on(guess: str) -> bool:
    return guess not in _off.get()


def refuse(guess: str, problem: str) -> None:
    if is_on(guess):
        raise ValueError(with_way_out(guess, problem))


def doubt(guess: str, problem: str) -> None:
    if is_on(guess):
        warn(with_way_out(guess, problem))


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, skip_file_prefixes=(_PACKAGE,))


def with_way_out(guess: str, problem: str) -> str:
    return (
        f'{problem} If the data are right, pass check_data={{"{guess}": False}}; '
        "to skip every check, pass check_data=False."
    )
