"""`panel`: check each column with its factory, and pool what they have in common."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import pymc as pm

from pymc_afts.inputs.validation import columns_of, require_name
from pymc_afts.models.origins import origins
from pymc_afts.models.series import SeriesModel
from pymc_afts.models.specification import Source, Specification
from pymc_afts.parts import is_plain
from pymc_afts.pooling.model import build


def panel(
    factory: Callable[..., pm.Model],
    data: pd.DataFrame | Mapping[Hashable, Any],
    *,
    name: str = "",
    **options: Any,
) -> pm.Model:
    """One model for many series, whose parameters are drawn from a common population.

    A short series borrows from the long ones. Given their parameters, the series are independent.

    Parameters
    ----------
    factory : callable
        A factory of one series, such as `gjr_garch`.
    data : DataFrame or dict
        Two or more columns. Each runs from its own first date to its last, and may have NaN.
    name : str, optional
        The prefix of the variables, inside a larger model.
    **options
        For the factory. Its ``priors`` become those of the population's centre.

    Returns
    -------
    pm.Model

    Examples
    --------
    >>> fit = afts.fit(afts.panel(afts.gjr_garch, afts.datasets.factors()), random_seed=1)
    >>> table, ahead = fit.summary(), fit["HML"].forecast(3)
    """
    columns = columns_of(data, "data")
    if len(columns) < 2:
        raise ValueError(f"A panel needs two or more columns, not {len(columns)}.")
    if len(set(map(str, columns))) < len(columns):
        raise ValueError("data has two columns whose names are the same as text.")
    require_name(name)
    found = {key: _source(partial(factory, **options), key, y) for key, y in columns.items()}
    spec = _common(found)
    return build([Source(spec, source.data, name, str(key)) for key, source in found.items()])


def _source(factory: Callable[[Any], pm.Model], key: Hashable, y: Any) -> Source:
    """What the factory makes of one column. Its errors and warnings name the column."""
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            source = _built(factory, y)
    except ValueError as error:
        raise ValueError(f"Column {key!r}: {error}") from error
    for warning in caught:
        warnings.warn(f"Column {key!r}: {warning.message}", warning.category, stacklevel=3)
    return source


def _built(factory: Callable[[Any], pm.Model], y: Any) -> Source:
    with pm.Model(model=None) as apart:  # Keeps it out of the user's model.
        model = factory(y)
    found = origins(model)
    ends_with_y = list(apart.named_vars.values())[-1:] == model.observed_RVs
    if len(found) != 1 or found[0].is_panel or not ends_with_y:
        raise ValueError("A panel needs a factory of one series, with nothing added to its model.")
    return found[0].source


def _common(sources: dict[Hashable, Source]) -> Specification:
    """The specification that the factory chose for most dates."""
    first = next(iter(sources.values())).spec
    if not isinstance(first, SeriesModel):
        raise ValueError(
            f"A panel cannot pool {first.title}, which is not a recursion of one series. "
            "Give its factory all the columns, or use afts.fit_many."
        )
    if first.by_date or not is_plain(first.priors):
        raise ValueError(
            "In a panel, priors are numbers or afts.Prior of numbers, and mean= is no tensor: "
            "each series has parameters of its own. Give regressors as x=."
        )
    votes: Counter[Specification] = Counter()
    for key, source in sources.items():
        if _as_asked(source.spec) != _as_asked(first):
            raise ValueError(f"Column {key!r} has another model or other priors than the first.")
        votes[source.spec] += source.data["y"].count()
    return max(votes, key=votes.__getitem__)


def _as_asked(spec: Any) -> Specification:
    """Without what a factory chooses from the data."""
    if not hasattr(getattr(spec, "regimes", None), "order_by"):
        return spec
    return replace(spec, regimes=replace(spec.regimes, order_by=None))
