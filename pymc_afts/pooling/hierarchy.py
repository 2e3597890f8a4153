"""The priors that tie the series together: each one's point is normal about a common centre."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable

from pymc_afts.components.parameters import RAW, Parameters, data_by_date, fixed_data
from pymc_afts.models.series import SeriesModel
from pymc_afts.numerics.batches import Arrays
from pymc_afts.pooling.template import Template, anchor

POPULATION = "population"
CENTRE, SPREAD, POINTS = "population_centre" + RAW, "series_spread" + RAW, "series" + RAW
PRECISION, PULL = "guide_precision", "guide_pull"


class Guided(Transform):
    """Sample a series' point in sds from where its prior and a guess at its likelihood put it.

    The guess is exp(pull * point - precision * point**2 / 2), and changes no posterior. With none,
    this is the non-centred form; with a good one, neither short nor long series make a funnel.
    """

    name = "guided"
    ndim_supp = 0

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        mean, sd = _guess(*inputs)
        return (value - mean) / sd

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        mean, sd = _guess(*inputs)
        return mean + sd * value

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return pt.log(_guess(*inputs)[1])


def _guess(size: Any, centre: Any, spread: Any, precision: Any, pull: Any, *_: Any) -> tuple:
    weight = 1 / (1 + spread**2 * precision)
    return weight * (centre + spread**2 * pull), spread * pt.sqrt(weight)


def declare_points(
    spec: SeriesModel, template: Template, known: Arrays, scale_error: np.ndarray
) -> TensorVariable:
    """Add the population, and each series' unconstrained point: (series, pooled).

    An entry that is relative to the series' scale strays further, by the sd of that one's error.
    """
    model = pm.modelcontext(None)
    series, pooled = dims = model.name_for("series"), model.name_for("pooled")
    model.add_coord(pooled, template.labels)
    typical = {name: np.median(values, axis=0) for name, values in known.items()}
    centre = pm.Deterministic(CENTRE, _centre(spec, typical), dims=pooled)
    widths = fixed_data("prior_width", template.prior_widths(typical))
    # Sampled in logs, a large spread would meet a wall on which NUTS diverges.
    softplus, size = pm.distributions.transforms.log_exp_m1, len(template.labels)
    ratio = pm.HalfNormal("population_spread" + RAW, 3, shape=size, default_transform=softplus) / 3
    common = pm.Deterministic("population_spread", widths * ratio, dims=pooled)
    further = data_by_date("scale_doubt", np.outer(scale_error, template.scale_effect(typical)))
    spread = pm.Deterministic(SPREAD, pt.sqrt(common**2 + further**2), dims=dims)
    nothing = np.zeros((len(model.coords[series]), size))
    # A transform sees only its variable's inputs, so the guide must be among them.
    guide = [data_by_date(name, nothing) for name in (PRECISION, PULL)]
    return pm.CustomDist(
        POINTS,
        centre,
        spread,
        *guide,
        dist=lambda centre, spread, _, __, size: pm.Normal.dist(centre, spread, size=size),
        logp=lambda value, centre, spread, *_: pm.logp(pm.Normal.dist(centre, spread), value),
        support_point=lambda rv, size, centre, *_: pt.full_like(rv, centre),
        default_transform=Guided(),
        shape=(guide[0].shape[0], size),
        dims=dims,
        class_name="Pooled",
    )


def _centre(spec: SeriesModel, typical: Arrays) -> TensorVariable:
    """The unconstrained point of a series with the `typical` scale, under one series' priors."""
    with pm.Model(POPULATION) as model:
        coords = {dim: range(n) for dims in spec.shapes.values() for dim, n in dims.items()}
        model.add_coords({model.name_for(dim): labels for dim, labels in coords.items()})
        earlier = len(model.free_RVs)
        known = {name: fixed_data(name, np.asarray(value)) for name, value in typical.items()}
        p = Parameters(dict(spec.priors), spec.shapes, known["y_scale"], known["y_mean"])
        p.update(known)
        spec.regimes.declare(spec, p, None)  # type: ignore[arg-type]

    def unconstrained(rv: TensorVariable) -> TensorVariable:
        if (base := anchor(rv, model)) is not None:
            return rv - base
        transform = model.rvs_to_transforms[rv]
        return rv if transform is None else transform.forward(rv, *rv.owner.inputs)

    return pt.concatenate([unconstrained(rv).ravel() for rv in model.free_RVs[earlier:]])
