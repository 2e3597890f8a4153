"""What every factory of one series does with its arguments: check them, and build."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from pymc_afts.inputs import levels, plausibility
from pymc_afts.inputs.dates import name_span
from pymc_afts.inputs.guesses import CheckData, checking
from pymc_afts.inputs.validation import MAX_ORDER, whole_number
from pymc_afts.models.specification import Data
from pymc_afts.models.univariate import Univariate


def build(
    spec: Univariate,
    data: Data,
    priors: Mapping[str, Any] | None,
    name: str,
    check_data: CheckData,
) -> pm.Model:
    """Check the data against a specification, and build its model."""
    y = data["y"]
    plausibility.require_enough(y, spec.conditioned, check_data)
    for what in sorted(data.keys() - {"y"}):
        _require_varying(data[what], what)
    with checking(check_data):
        if spec.mean.of_returns:
            levels.require_returns(y, has_ar=bool(spec.mean.ar))
        plausibility.require_plausible(y)
        if "variance_x" in data:
            plausibility.doubt_look_ahead(y, data["variance_x"])
    return spec.with_priors(priors).build(data, name)


def _require_varying(regressors: pd.DataFrame, what: str) -> None:
    for name, column in regressors.items():
        if column.nunique() < 2:
            raise ValueError(
                f"Column {name!r} of {what} is constant: all {column.max() or 'zero'} "
                f"{name_span(column.index)}. Its effect cannot be told from the model's own "
                "constant: drop it, or fit on dates over which it varies."
            )


def order(value: Any, what: str, least: int = 1) -> int:
    return whole_number(value, what, least, MAX_ORDER)


def width(data: Data, what: str) -> int:
    return data[what].shape[1] if what in data else 0


def positive_or_none(value: float | None, what: str) -> float | None:
    if value is not None and not 0 < value < np.inf:
        raise ValueError(f"{what} must be a positive number, not {value!r}.")
    return value and float(value)
