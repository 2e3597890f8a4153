"""Immutable parts that can be compared, hashed and written as JSON."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

_PLAIN = str | int | float | None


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


def is_plain(value: Any) -> bool:
    """Whether a part holds only numbers, text and other such parts."""
    if isinstance(value, Part):
        return not isinstance(value, External) and all(
            is_plain(getattr(value, f.name)) for f in fields(value)
        )
    return all(map(is_plain, value)) if isinstance(value, tuple) else isinstance(value, _PLAIN)


def encode(value: Any) -> Any:
    if isinstance(value, Part):
        content = {field.name: encode(getattr(value, field.name)) for field in fields(value)}
        return {"part": type(value).__name__, **content}
    if isinstance(value, tuple):
        return [encode(item) for item in value]
    return value if isinstance(value, _PLAIN) else encode(External(str(value)))


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(decode, value))
    if not isinstance(value, dict):
        return value
    if value["part"] not in Part.kinds:
        raise ValueError(f"It uses the component {value['part']}: define or import that first.")
    content = {name: decode(item) for name, item in value.items() if name != "part"}
    return Part.kinds[value["part"]](**content)
