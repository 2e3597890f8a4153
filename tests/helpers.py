import numpy as np
import xarray as xr

import pymc_afts as afts

GJR = {"intercept": 0.03, "omega": 0.02, "alpha": [0.03], "gamma": [0.12], "beta": [0.88], "nu": 7}


def fit(model, **options):
    return afts.fit(model, **{"random_seed": 1, "progressbar": False} | options)


def fit_at(model, *points):
    """A Fit whose draws are these parameter values."""
    variables = {}
    for name in points[0]:
        values = np.array([[point[name] for point in points]], dtype=float)
        variables[name] = (
            ["chain", "draw", *(f"{name}_{i}" for i in range(values.ndim - 2))],
            values,
        )
    return afts.Fit.from_idata(model, xr.DataTree.from_dict({"posterior": xr.Dataset(variables)}))


def moments(result, name):
    values = result.idata["posterior"][name]
    return values.mean(("chain", "draw")).to_numpy(), values.std(("chain", "draw")).to_numpy()


def assert_recovers(result, truth, sds=3.5):
    for name, value in truth.items():
        mean, sd = moments(result, name)
        assert (abs(mean - value) <= sds * sd).all(), (name, mean, sd)


def assert_matches(result, label, mean, sd, reference_error=0.0):
    """Mean and sd within four Monte Carlo standard errors of a reference."""
    row = result.summary().loc[label]
    error = np.hypot(sd / np.sqrt(min(row["ess_bulk"], row["ess_tail"])), reference_error)
    assert abs(row["mean"] - mean) < 4 * error, label
    assert abs(row["sd"] - sd) < 4 * error, label
