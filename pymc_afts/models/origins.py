"""Read a `pm.Model` back: the factory calls behind it, and the values that it fixes."""

import numpy as np
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from pymc_afts.models.specification import Origin


def origins(model: pm.Model) -> list[Origin]:
    """The factory calls behind a model, which must still hold the data they were given."""
    if not isinstance(model, pm.Model):
        raise TypeError(
            f"Expected a pm.Model from a factory such as afts.garch, not {type(model)}."
        )
    found = []
    for rv in model.observed_RVs:
        if origin := getattr(rv.owner.op, "origin", None):
            kept = {k: v for k, v in origin.inputs.items() if k in model.named_vars}
            if model.rvs_to_values[rv].name not in kept or not all(
                np.array_equal(value_of(model.named_vars[name]), kept[name], equal_nan=True)
                for name in kept
            ):
                raise ValueError(
                    f"The data of {rv.name} were changed after the model was built, so its scale, "
                    "start-up and dates no longer fit. Call the factory again: it compiles nothing."
                )
            found.append(origin)
    return found


def only_origin(model: pm.Model) -> Origin:
    found = origins(model)
    if len(found) != 1:
        raise ValueError(f"This needs the model of one factory call, but it holds {len(found)}.")
    if found[0].is_panel:
        raise ValueError("This needs the model of one series, not a panel.")
    return found[0]


def fixed_values(model: pm.Model, origin: Origin) -> dict[str, np.ndarray]:
    """The parameters that a number in `priors`, or `pm.do`, has fixed."""
    source, random = origin.source, set(model.root.basic_RVs)
    named = {name: model.named_vars.get(source.named(name)) for name in source.spec.shapes}
    values = {name: value for name, value in named.items() if value is not None} | origin.fixed
    return {
        name: np.asarray(value_of(value), dtype=float)
        for name, value in values.items()
        if random.isdisjoint(ancestors([value]))
    }


def value_of(variable: TensorVariable) -> np.ndarray:
    is_data = isinstance(variable, SharedVariable)
    return variable.get_value() if is_data else variable.eval(mode="FAST_COMPILE")
