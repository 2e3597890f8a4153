"""What every factory of one series does with its arguments: check them, and build."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import graph_inputs

from pymc_afts.components.errors import ERRORS, Errors
from pymc_afts.components.means import LinearMean, Mean
from pymc_afts.components.variances import VARIANCES, Constant, Variance
from pymc_afts.inputs import levels, plausibility
from pymc_afts.inputs.dates import name_span
from pymc_afts.inputs.guesses import CheckData, checking
from pymc_afts.inputs.validation import MAX_ORDER, dates_of, join_regressors, one_of, whole_number
from pymc_afts.models.grid import StochasticVolatility
from pymc_afts.models.regimes.base import Regimes
from pymc_afts.models.specification import Data
from pymc_afts.models.univariate import Univariate


class Options(TypedDict, total=False):
    """The keywords of `volatility_model`, which the other factories pass on."""

    ar: Any
    ma: Any
    mean: Any
    x: Any
    variance_x: Any
    in_mean: bool
    dist: str | Errors | None
    priors: Mapping[str, Any] | None
    name: str
    initial_variance: float | None
    check_data: CheckData


@dataclass(frozen=True)
class Draft:
    """A factory's arguments as parts and data, before any regimes are added."""

    spec: Univariate
    data: Data
    priors: dict[str, Any]
    name: str
    check_data: CheckData

    def build(self, regimes: Regimes | None = None) -> pm.Model:
        """Check the data against the whole specification, and build its model."""
        spec, data, y = replace(self.spec, regimes=regimes or Regimes()), self.data, self.data["y"]
        plausibility.require_enough(y, spec.conditioned, self.check_data)
        for what in sorted(data.keys() - {"y"}):
            _require_varying(data[what][y.notna()], what)
        with checking(self.check_data):
            if getattr(spec.mean, "of_returns", not spec.is_constant):
                levels.require_returns(y, has_ar=bool(spec.mean.memory[0]))
            plausibility.require_plausible(y)
            if "variance_x" in data:
                plausibility.doubt_look_ahead(y, data["variance_x"])
        return spec.with_priors(self.priors).build(data, self.name)


def draft(
    y: Any,
    variance: str | Variance,
    of_returns: bool | None = None,
    /,
    *,
    ar: Any = 0,
    ma: Any = 0,
    mean: Any = None,
    x: Any = None,
    variance_x: Any = None,
    in_mean: bool = False,
    dist: str | Errors | None = None,
    priors: Mapping[str, Any] | None = None,
    name: str = "",
    initial_variance: float | None = None,
    check_data: CheckData = True,
) -> Draft:
    """Unless `of_returns` says otherwise, a moving variance is taken to be that of returns."""
    data, priors = join_regressors(y, x=x, variance_x=variance_x), dict(priors or {})
    part = part_of(variance, "variance", VARIANCES, Variance)
    moves = not isinstance(part, Constant)
    if not moves and (in_mean or initial_variance is not None):
        raise ValueError("in_mean and initial_variance need a variance that moves.")
    if part.is_latent and (in_mean or initial_variance is not None or variance_x is not None):
        raise ValueError(
            "in_mean, initial_variance and variance_x need a variance that earlier data settle, "
            "and stochastic volatility's is hidden."
        )
    linear = LinearMean(
        ar=lags(ar, "ar"),
        ma=lags(ma, "ma"),
        regressors=_width(data, "x"),
        in_mean=bool(in_mean),
        of_returns=moves if of_returns is None else of_returns,
    )
    family: type[Univariate] = StochasticVolatility if part.is_latent else Univariate
    spec = family(
        mean=_mean(mean, linear, y, data, priors),
        variance=part,
        errors=part_of(dist or ("t" if moves else "normal"), "dist", ERRORS, Errors),
        initial_variance=positive_or_none(initial_variance, "initial_variance"),
        variance_regressors=_width(data, "variance_x"),
    )
    return Draft(spec, data, priors, name, check_data)


def part_of[T](value: Any, what: str, by_name: Mapping[str, T], kind: type[T]) -> T:
    """A part, given by its name or as itself."""
    if isinstance(value, type) and issubclass(value, kind):
        raise TypeError(f"{what} must be an instance: write {value.__name__}().")
    return value if isinstance(value, kind) else by_name[one_of(value, what, by_name)]


def lags(value: Any, what: str) -> tuple[int, ...]:
    """An order, for every lag up to it, or the lags themselves."""
    if not np.ndim(value):
        return tuple(range(1, order(value, what, 0) + 1))
    chosen = tuple(order(lag, f"Each lag of {what}") for lag in value)
    if list(chosen) != sorted(set(chosen)):
        raise ValueError(f"The lags of {what} must rise, unlike {list(chosen)}.")
    return chosen


def _mean(mean: Any, linear: LinearMean, y: Any, data: Data, priors: dict[str, Any]) -> Mean:
    """The part that `mean=` stands for. One value for all dates is put among the `priors`."""
    if isinstance(mean, Mean | type):
        if linear.ar or linear.ma or linear.in_mean:
            raise ValueError("ar, ma and in_mean are terms of the default mean, not of your own.")
        return part_of(mean, "mean", {}, Mean)
    if isinstance(mean, str):
        mean = {"constant": None, "zero": 0}[one_of(mean, "mean", ("constant", "zero"))]
    if mean is None:
        return linear
    if "intercept" in priors:
        raise ValueError("mean= takes the intercept's place, so that has no prior.")
    if not (mean.ndim if hasattr(mean, "ndim") else np.ndim(mean)):
        priors["intercept"] = mean
        return linear
    return replace(linear, expression=_by_date(mean, y, data["y"].index))


def _by_date(mean: Any, y: Any, kept: pd.Index) -> pt.TensorVariable:
    """An expression for the dates of `y` as it was given, on those that were kept."""
    dates = dates_of(y)
    if isinstance(mean, pd.Series) and not mean.index.equals(dates):
        raise ValueError("mean must have the dates of y.")
    tensor = pt.as_tensor(mean if isinstance(mean, pt.TensorVariable) else np.asarray(mean, float))
    shape = tuple(tensor.shape.eval(mode="FAST_COMPILE").tolist())
    if shape != dates.shape:
        raise ValueError(f"mean must have one value for each of {len(dates)} dates, not {shape}.")
    data = (v.data for v in graph_inputs([tensor]) if isinstance(v, pt.TensorConstant))
    if any(np.isnan(values).any() for values in data):
        raise ValueError("mean= is made from NaN. Put 0 there, and make y NaN on those dates.")
    first = dates.get_loc(kept[0])
    return pt.specify_shape(tensor[first : first + len(kept)], len(kept)).astype("float64")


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


def _width(data: Data, what: str) -> int:
    return data[what].shape[1] if what in data else 0


def positive_or_none(value: float | None, what: str) -> float | None:
    if value is not None and not 0 < value < np.inf:
        raise ValueError(f"{what} must be a positive number, not {value!r}.")
    return value and float(value)
