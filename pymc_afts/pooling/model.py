"""The `pm.Model` of a panel: the series' dates end to end, and one likelihood over them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from pymc_afts.components.parameters import Tensors, data_by_date, with_shape
from pymc_afts.models import gaps
from pymc_afts.models.read_only import make_read_only
from pymc_afts.models.specification import Origin, Source
from pymc_afts.numerics.batches import Arrays
from pymc_afts.numerics.lock import locked
from pymc_afts.pooling.hierarchy import declare_points
from pymc_afts.pooling.scales import scale_errors
from pymc_afts.pooling.template import Template


@locked
def build(sources: Sequence[Source], nested: bool = True) -> pm.Model:
    """The model of these series, which share a specification and a name."""
    spec: Any = sources[0].spec
    each = [spec.rows(source.data) for source in sources]
    # If any series has a missing date, all take the steps that allow for one.
    fullest = int(np.argmax([len(rows) for rows in each]))
    template = Template(spec, sources[fullest].data)
    each = [{gaps.MISSING: np.zeros(len(rows["y"]))} | rows for rows in each]
    known = _stacked([spec.known(source.data) for source in sources])
    bias, scale_error = scale_errors([source.data["y"] for source in sources])
    known["y_scale"] *= np.exp(-bias)
    parent = pm.Model.get_context(False) if nested else None
    with pm.Model(name=sources[0].name, model=parent) as model:
        earlier = len(model.data_vars)
        coords = {k: v for k, v in template.model.coords.items() if k != "date"}
        coords["series"] = [source.series for source in sources]
        model.add_coords({model.name_for(dim): labels for dim, labels in coords.items()})
        points = declare_points(spec, template, known, scale_error)
        data = {"edges": pm.Data("edges", np.cumsum([0, *(len(rows["y"]) for rows in each)]))}
        data |= {name: data_by_date(name, values) for name, values in known.items()}
        parameters = _report(template, points, {name: data[name] for name in known})
        for name in template.rows:
            data[name] = data_by_date(f"{name}_data", np.concatenate([r[name] for r in each]))
        parameters = {name: parameters[name] for name in spec.shapes}
        observed = _observed(template, sources, points, data, parameters)
    make_read_only(model.data_vars[earlier:])
    own = [replace(source, name=model.prefix) for source in sources]
    observed.owner.op.origin = Origin.of(model, own, parameters, model.data_vars[earlier:])
    return model


def _stacked(items: list[Arrays]) -> Arrays:
    return {name: np.stack([item[name] for item in items]) for name in items[0]}


def _report(template: Template, points: TensorVariable, known: Tensors) -> Tensors:
    """Put in the posterior what differs between series."""
    model, values = pm.modelcontext(None), template.reported(points, known)
    for name, value in values.items():
        if not {points, *known.values()}.isdisjoint(ancestors([value])):
            own = template.model.named_vars_to_dims.get(name) or [None] * (value.ndim - 1)
            dims = [dim and model.name_for(dim) for dim in ("series", *own)]
            values[name] = pm.Deterministic(name, value, dims=dims)
    return values


def _observed(
    template: Template,
    sources: Sequence[Source],
    points: TensorVariable,
    data: Tensors,
    parameters: Tensors,
) -> TensorVariable:
    likelihood, spec = template.likelihood(), sources[0].spec
    inputs = [points, *data.values(), *parameters.values()]

    def logp(y: TensorVariable, points: TensorVariable, *values: TensorVariable) -> TensorVariable:
        given = dict(zip(data, values, strict=False)) | {"y": y}
        return likelihood(with_shape(points, inputs[0].type.shape), *given.values())[0]

    def random(*values: np.ndarray, rng: np.random.Generator, size: Any) -> np.ndarray:
        draws = {}
        for (name, dims), value in zip(spec.shapes.items(), values[1 + len(data) :], strict=True):
            draws[name] = np.broadcast_to(value, (len(sources), *dims.values()))
        paths = [
            spec.simulate(source.data, {k: v[[i]] for k, v in draws.items()}, dates, rng)["y"]
            for i, (source, dates) in enumerate(zip(sources, np.diff(values[1]), strict=True))
        ]
        return np.concatenate(paths)

    core = [
        "dates" if v is data["y"] else ",".join(f"n{i}_{j}" for j in range(v.ndim))
        for i, v in enumerate(inputs)
    ]
    return pm.CustomDist(
        "y",
        *inputs,
        logp=logp,
        random=random,
        signature=f"({'),('.join(core)})->(dates)",
        observed=pm.modelcontext(None)["y_data"],
        class_name="Panel",
    )
