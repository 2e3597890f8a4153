"""A digest of what a graph computes, the same in every process."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from hashlib import sha256
from typing import Any

import numpy as np
from pytensor.graph import Constant, Op, Variable
from pytensor.graph.fg import AbstractFunctionGraph
from pytensor.graph.traversal import toposort


def digest(outputs: Sequence[Variable], inputs: Sequence[Variable] = ()) -> str:
    """Equal for graphs of the same Ops and constants. Other leaves go by position, or by name."""
    known = {variable: f"{i} {variable.type}" for i, variable in enumerate(inputs)}

    def of(variable: Variable) -> str:
        if variable not in known:
            content = variable.data if isinstance(variable, Constant) else variable.name
            known[variable] = f"{_described(content)} {variable.type}"
        return known[variable]

    for node in toposort(outputs, blockers=inputs):
        call = _hashed(_described(node.op), *map(of, node.inputs))
        known |= {output: f"{call} {i}" for i, output in enumerate(node.outputs)}
    return _hashed(*map(of, outputs))


def _described(value: Any) -> str:
    match value:
        case AbstractFunctionGraph():
            return digest(value.outputs, value.inputs)
        case Op() if hasattr(value, "fgraph"):
            return _described((type(value).__name__, getattr(value, "info", None), value.fgraph))
        case Op():
            settings = [getattr(value, name) for name in getattr(value, "__props__", ())]
            return _described((str(value), *settings))
        case np.ndarray():
            return _hashed(str(value.shape), value.tobytes().hex())
        case tuple() | list():
            return _hashed(*map(_described, value))
    if is_dataclass(value):
        return _described([getattr(value, field.name) for field in fields(value)])
    return repr(value)


def _hashed(*parts: str) -> str:
    return sha256("\n".join(parts).encode()).hexdigest()
