"""Use a model at given parameter values, with no fitting."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from pymc_afts.inputs.dates import name_dates
from pymc_afts.inputs.validation import MAX_DATES, whole_number
from pymc_afts.models.origins import fixed_values, only_origin
from pymc_afts.models.specification import Draws, Source


def log_likelihood(model: pm.Model, params: Mapping[str, Any]) -> pd.Series:
    """The terms log p(y[t] | earlier y, params), one for each scored date.

    The term of a date that was not observed is 0.

    Parameters
    ----------
    model : pm.Model
        From a factory.
    params : dict
        A value for each parameter that the model does not fix. Any values that keep the
        variance positive will do, inside the priors' support or not.

    Examples
    --------
    >>> params = {"intercept": 0.05, "omega": 0.02, "alpha": [0.1], "beta": [0.88], "nu": 7}
    >>> total = afts.log_likelihood(afts.garch(y), params).sum()
    """
    source, draws = _one_draw(model, params)
    terms = source.spec.log_likelihood(source.data, draws)[0]
    index = source.spec.scored(source.data)
    _require_defined(terms, index)
    return pd.Series(terms, index, name="log_likelihood")


def simulate(
    model: pm.Model,
    params: Mapping[str, Any],
    steps: int | None = None,
    random_seed: Any = None,
    **regressors: Any,
) -> pd.DataFrame:
    """Draw a new series from the model's start-up.

    Parameters
    ----------
    model : pm.Model
        From a factory.
    params : dict
        A value for each parameter that the model does not fix.
    steps : int, optional
        By default, as many as the model scores.
    random_seed : int or Generator, optional
    **regressors
        ``x=`` or ``variance_x=``, a row for each step. By default, the model's own.

    Returns
    -------
    DataFrame
        ``y``, with its conditional ``mean`` and ``volatility``, the standardised ``shock``, and
        the ``regime`` or ``beta`` where there is one.

    Examples
    --------
    >>> params = {"intercept": 0.05, "omega": 0.02, "alpha": [0.1], "beta": [0.88], "nu": 7}
    >>> afts.simulate(afts.garch(y), params, steps=1000, random_seed=1)["y"].shape
    (1000,)
    """
    source, draws = _one_draw(model, params)
    steps = len(source.spec.scored(source.data)) if steps is None else steps
    steps = whole_number(steps, "steps", 1, MAX_DATES)
    rng = np.random.default_rng(random_seed)
    path = source.spec.simulate(source.data, draws, steps, rng, **regressors)
    _require_defined(path.to_numpy().sum(axis=1), path.index)
    return path


def _one_draw(model: pm.Model, params: Mapping[str, Any]) -> tuple[Source, Draws]:
    origin = only_origin(model)
    source = origin.source
    given = {name.removeprefix(source.named("")): value for name, value in params.items()}
    reported = {name.removeprefix(source.named("")) for name in model.root.named_vars}
    if unknown := given.keys() - source.spec.shapes.keys() - reported:
        raise ValueError(
            f"{source.spec.title} has no parameter {min(unknown)!r}. "
            f"It takes {', '.join(source.spec.shapes)}."
        )
    values = source.spec.as_values(fixed_values(model, origin) | given)
    for name in source.spec.by_date:
        values[name] = _evaluated(model.root[source.named(name)], model.root, params)
    return source, {name: value[None] for name, value in values.items()}


def _evaluated(expression: TensorVariable, model: pm.Model, params: Mapping) -> np.ndarray:
    """A user's expression, at the values that `params` gives to the variables in it."""
    given = {model[name]: value for name, value in params.items() if name in model.named_vars}
    used = list(ancestors([expression], blockers=given))
    if lacking := [v.name for v in used if v in model.basic_RVs and v not in given]:
        raise ValueError(f"params lacks {', '.join(lacking)}.")
    values = {v: np.asarray(given[v], v.dtype) for v in used if v in given}
    return expression.eval(values, mode="FAST_COMPILE")


def _require_defined(values: np.ndarray, index: pd.Index) -> None:
    if len(bad := index[~np.isfinite(values)]):
        raise ValueError(
            f"These parameters fail at {name_dates(bad[:1])}: the variance must stay positive and "
            "finite, nu above 2 and skew between -1 and 1."
        )
