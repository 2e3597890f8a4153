"""What every factory of one series does with its arguments: check them, and build."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm

from pymc_afts.inputs import plausibility
from pymc_afts.inputs.validation import MAX_ORDER, whole_number
from pymc_afts.models.specification import Data
from pymc_afts.models.univariate import Univariate


def build(
    spec: Univariate, data: Data, priors: Mapping[str, Any] | None, name: str, check_data: bool
) -> pm.Model:
    """Check the data against a specification, and build its model."""
    plausibility.require_enough(data["y"], spec.conditioned, check_data)
    if check_data:
        plausibility.require_plausible(data["y"])
        if spec.mean.of_returns and not spec.mean.ar:
            plausibility.require_returns(data["y"])
    for what in data.keys() - {"y"}:
        if len(flat := data[what].columns[data[what].nunique() < 2]):
            raise ValueError(
                f"Column {flat[0]!r} of {what} is constant, and the model has its own."
            )
    return spec.with_priors(priors).build(data, name)


def order(value: Any, what: str, least: int = 1) -> int:
    return whole_number(value, what, least, MAX_ORDER)


def width(data: Data, what: str) -> int:
    return data[what].shape[1] if what in data else 0


def positive_or_none(value: float | None, what: str) -> float | None:
    if value is not None and not 0 < value < np.inf:
        raise ValueError(f"{what} must be a positive number, not {value!r}.")
    return value and float(value)
