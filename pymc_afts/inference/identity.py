"""Tell models apart by what they compute, whatever their classes are called."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import graph_inputs

from pymc_afts.inference.compiled import is_data
from pymc_afts.numerics.graphs import digest
from pymc_afts.numerics.lock import locked


@locked
def equation(model: pm.Model) -> str:
    """A digest of the density and the reported variables, for any values of the `pm.Data`."""
    reported = model.replace_rvs_by_values([*model.free_RVs, *model.deterministics])
    return " ".join([digest([model.logp(), *reported]), *model.named_vars])


def inputs(model: pm.Model) -> str:
    """A digest of the values of the `pm.Data`, and of any other shared variable."""
    variables = [*model.named_vars.values(), *model.rvs_to_values.values()]
    return digest([pt.constant(v.get_value()) for v in graph_inputs(variables) if is_data(v)])
