"""Tie a fit to the equation of a user's part, which a file can only name.

A fingerprint is the log-likelihood at one draw. It survives any rewriting that keeps the equation.
"""

import json

import numpy as np
import xarray as xr

from pymc_afts.models.specification import Draws, Source
from pymc_afts.numerics.batches import thin
from pymc_afts.parts import has_users_parts
from pymc_afts.summaries.draws import parameter_draws

_ATTRIBUTE = "fingerprints"
_SPANS = 8


def record(idata: xr.DataTree, sources: tuple[Source, ...]) -> None:
    """Note in the posterior the fingerprint of each user's equation that has none yet."""
    known = _recorded(idata)
    for source in sources:
        if has_users_parts(source.spec) and _key(source) not in known:
            draw = thin(parameter_draws(idata, source), 1)
            point = {name: value.tolist() for name, value in draw.items()}
            known[_key(source)] = {"draw": point, "log_likelihood": _by_span(source, draw)}
            idata["posterior"].attrs[_ATTRIBUTE] = json.dumps(known)


def verify(idata: xr.DataTree, source: Source) -> None:
    """Raise if the source's equation is no longer the one that was fitted."""
    then = _recorded(idata).get(_key(source))
    if then is None or not has_users_parts(source.spec):
        return
    changed = ValueError(
        f"The equation of {source.spec.title} is not the one that was fitted: its class, or a "
        "value that it reads, has changed. Restore that, or fit again."
    )
    try:
        now = _by_span(source, {name: np.array(value) for name, value in then["draw"].items()})
    except (KeyError, AttributeError) as error:  # It reads what the fit does not have.
        raise changed from error
    if not np.allclose(now, then["log_likelihood"], rtol=1e-8, atol=1e-8):
        raise changed


def of_series(idata: xr.DataTree, source: Source) -> dict[str, str]:
    """The attribute that a panel's series takes with it into a posterior of its own."""
    then = _recorded(idata).get(_key(source))
    return {_ATTRIBUTE: json.dumps({source.name: then} if then else {})}


def _key(source: Source) -> str:
    return source.name if source.series is None else f"{source.name}/{source.series}"


def _recorded(idata: xr.DataTree) -> dict[str, dict]:
    return json.loads(idata["posterior"].attrs.get(_ATTRIBUTE, "{}"))


def _by_span(source: Source, draw: Draws) -> list[float]:
    """Sums over spans of dates, so that a change on any one date shows."""
    terms = source.spec.log_likelihood(source.data, draw)[0]
    return [float(np.nansum(span)) for span in np.array_split(terms, _SPANS)]
