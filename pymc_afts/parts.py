"""Immutable parts, from which models are put together."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

SCALAR = str | int | float | None


@dataclass(frozen=True)
class Part:
    """Base of priors, components and specifications. Parts are equal if their attributes are."""

    users_classes: ClassVar[dict[tuple[str, str], type["Part"]]] = {}
    """The latest definition of each class from outside the package, by module and name."""

    def __init_subclass__(cls) -> None:
        # A dataclass would write its own, which overlook what a plain __init__ sets.
        for name, method in {"__eq__": _equal, "__hash__": _hash}.items():
            if name not in vars(cls):
                setattr(cls, name, method)
        if not is_built_in(cls):
            Part.users_classes.pop((cls.__module__, cls.__name__), None)
            Part.users_classes[cls.__module__, cls.__name__] = cls


def is_built_in(code: Any) -> bool:
    """Whether a class or a method is the package's own, and not a user's."""
    return code.__module__.startswith("pymc_afts.")


def attributes(part: Part) -> dict[str, Any]:
    """A part's fields, and whatever else its __init__ has set."""
    declared = {field.name: getattr(part, field.name) for field in fields(part)}
    return declared | {
        name: value
        for name, value in vars(part).items()
        if not isinstance(getattr(type(part), name, None), cached_property)
    }


def frozen(value: Any) -> Any:
    """Numbers as floats and arrays as nested tuples; any other object as it is."""
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    if isinstance(value, int | float | np.number):
        return float(value)
    is_array = hasattr(value, "tolist")
    return frozen(value.tolist()) if is_array else value


def is_plain(value: Any) -> bool:
    """Whether a value holds only numbers, text and parts, and so can be written down."""
    plain = SCALAR | np.number | np.bool_ | np.ndarray | Part | tuple | list | dict
    return all(isinstance(v, plain) and not isinstance(v, External) for v in _contents(value))


def has_users_parts(value: Any) -> bool:
    """Whether it runs a user's code, which may change while its class keeps its name."""
    return any(isinstance(v, Part) and not is_built_in(type(v)) for v in _contents(value))


def _contents(value: Any) -> Iterator[Any]:
    """A value, and all that it holds at any depth."""
    yield value
    held = attributes(value) if isinstance(value, Part) else value
    if isinstance(held, tuple | list | dict):
        for item in held.items() if isinstance(held, dict) else held:
            yield from _contents(item)


def _equal(part: Part, other: Any) -> bool:
    return type(part) is type(other) and _identity(part) == _identity(other)


def _hash(part: Part) -> int:
    return hash(_identity(part))


def _identity(part: Part) -> tuple:
    return tuple((name, frozen(value)) for name, value in attributes(part).items())


@dataclass(frozen=True)
class External(Part):
    """Stands for an object that a file cannot hold, such as a variable of a larger model."""

    description: str
