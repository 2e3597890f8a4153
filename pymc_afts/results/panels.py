"""One series of a panel, as a posterior of its own."""

import xarray as xr

from pymc_afts.inputs.dates import plain_dates
from pymc_afts.models.specification import Source
from pymc_afts.results.storage import fingerprints
from pymc_afts.summaries.draws import selection


def of_series(idata: xr.DataTree, source: Source) -> xr.DataTree:
    """Its parameters and data, named as they are alone, and the sampler's statistics."""
    groups = {name: group.to_dataset() for name, group in idata.children.items()}
    whole, series, date = groups["posterior"], source.named("series"), source.named("date")
    varying = [name for name, values in whole.items() if series in values.dims]
    posterior = whole[varying].sel(selection(source), drop=True)
    posterior.attrs = whole.attrs | fingerprints.of_series(idata, source) | {"extended": 1}
    y = source.data["y"].loc[source.spec.scored(source.data)]
    dates = {date: plain_dates(y.index).rename(None)}
    own = {
        "posterior": posterior,
        "observed_data": xr.Dataset({source.named("y"): (date, y.to_numpy())}, dates),
    }
    if constants := groups.get("constant_data"):
        parameters = map(source.named, source.spec.shapes)
        own["constant_data"] = constants[[name for name in parameters if name in constants]]
    if "sample_stats" in groups:
        own["sample_stats"] = groups["sample_stats"]
    return xr.DataTree.from_dict(own)
