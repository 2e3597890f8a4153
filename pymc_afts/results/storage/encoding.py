"""Parts as JSON: a built-in one under its tag, and a user's under its class's name."""

import sys
from dataclasses import MISSING, fields
from typing import Any

import numpy as np

from pymc_afts.parts import SCALAR, External, Part, attributes, is_built_in, is_plain
from pymc_afts.results.storage.tags import TAGS

_TAG_OF = {cls: tag for tag, cls in TAGS.items()}


def encode(value: Any) -> Any:
    """Tuples become lists. Other containers become objects, with a key that starts with @."""
    match value:
        case Part():
            return _name(value) | {name: encode(v) for name, v in attributes(value).items()}
        case tuple():
            return [encode(item) for item in value]
        case list():
            return {"@list": encode(tuple(value))}
        case dict():
            return {"@dict": encode(tuple(value.items()))}
        case np.ndarray():
            return {"@array": encode(value.tolist()), "dtype": str(value.dtype)}
        case np.number() | np.bool_():
            return value.item()
    return value if isinstance(value, SCALAR) else encode(External(str(value)))


def decode(value: Any) -> Any:
    match value:
        case list():
            return tuple(map(decode, value))
        case {"@tag": tag, **content}:
            return _built_in(tag)(**_decoded(content))
        case {"@class": name, "@module": module, **content}:
            return _restored(_users_class(module, name), _decoded(content))
        case {"@list": items}:
            return list(decode(items))
        case {"@dict": pairs}:
            return dict(decode(pairs))
        case {"@array": items, "dtype": dtype}:
            return np.array(decode(items), dtype)
    return value


def _decoded(content: dict) -> dict[str, Any]:
    return {name: decode(item) for name, item in content.items()}


def _name(part: Part) -> dict[str, str]:
    cls = type(part)
    if is_built_in(cls):
        return {"@tag": _TAG_OF[cls]}
    for name, value in attributes(part).items():
        if name != "priors" and not isinstance(value, Part) and not is_plain(value):
            raise TypeError(
                f"{cls.__name__}.{name} cannot be saved: a file holds numbers, text and arrays, "
                f"not {value!r}. Make it a method or a class attribute."
            )
    return {"@class": cls.__name__, "@module": cls.__module__}


def _built_in(tag: str) -> type[Part]:
    if tag not in TAGS:
        raise ValueError(f"It uses the part {tag}, which this release lacks. Upgrade pymc_afts.")
    return TAGS[tag]


def _users_class(module: str | None, name: str) -> type[Part]:
    """The class of that module or else, since code gets moved, the latest of that name."""
    namesakes = {m: cls for (m, n), cls in Part.users_classes.items() if n == name}
    if not namesakes:
        raise ValueError(f"It uses the component {name}: define or import that first.")
    latest = namesakes[module if module in namesakes else next(reversed(namesakes))]
    # Unpickling a notebook's class defines an empty double of it, so its module is asked first.
    bound = getattr(sys.modules.get(latest.__module__), latest.__qualname__, None)
    return bound if isinstance(bound, type) and bound.__module__ == latest.__module__ else latest


def _restored(cls: type[Part], content: dict[str, Any]) -> Part:
    """A user's __init__ may take any arguments, so its results are put back in its place."""
    part = object.__new__(cls)
    defaults = {
        f.name: f.default_factory() for f in fields(cls) if f.default_factory is not MISSING
    }
    vars(part).update(defaults | content)
    return part
