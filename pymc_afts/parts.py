"""Immutable parts that can be compared, hashed and written as JSON."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np


@dataclass(frozen=True)
class Part:
    """Base of priors, components and specifications. Saved fits name a part by its class."""

    kinds: ClassVar[dict[str, type["Part"]]] = {}

    def __init_subclass__(cls) -> None:
        Part.kinds[cls.__name__] = cls


@dataclass(frozen=True)
class External(Part):
    """Stands for an object that a file cannot hold, such as a variable of a larger model."""

    description: str


def frozen(value: Any) -> Any:
    """Numbers as floats and arrays as nested tuples; any other object as it is."""
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    if isinstance(value, int | float | np.number):
        return float(value)
    is_array = hasattr(value, "tolist")
    return frozen(value.tolist()) if is_array else value


def encode(value: Any) -> Any:
    if isinstance(value, Part):
        content = {field.name: encode(getattr(value, field.name)) for field in fields(value)}
        return {"part": type(value).__name__, **content}
    if isinstance(value, tuple):
        return [encode(item) for item in value]
    is_plain = isinstance(value, str | int | float | None)
    return value if is_plain else encode(External(str(value)))


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(decode, value))
    if not isinstance(value, dict):
        return value
    if value["part"] not in Part.kinds:
        raise ValueError(f"It uses the component {value['part']}: define or import that first.")
    content = {name: decode(item) for name, item in value.items() if name != "part"}
    return Part.kinds[value["part"]](**content)
