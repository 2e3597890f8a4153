"""How often the defaults converge, on every real series that suits each factory.

Usage: python benchmarks/robustness.py [factory ...]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from common import OUTSIDE, clock, ibm, show, sp500

import pymc_afts as afts
from pymc_afts.cli.options import MODELS
from pymc_afts.results.fit import fit_quietly

WINDOW = 250
MEAN_MODELS = ("arma", "markov_switching", "setar", "lstar")


def returns():
    tsay, found = afts.datasets.tsay, {"S&P 500": sp500(), "IBM": ibm()}
    found |= {name: tsay(name) for name in ("m-3m4608", "m-intc7308", "sp500.dat")}
    tables = {"crsp": tsay("d-ibmvwewsp6203").drop(columns="IBM"), "daily": tsay("d-spcscointc")}
    tables |= {"monthly": tsay("m-fac9003"), "industry": afts.datasets.industries()}
    for prefix, table in (tables | {"factor": afts.datasets.factors()}).items():
        found |= {f"{prefix} {name}": y for name, y in table.items()}
    for name in ("dem2gbp", "ksc_sterling"):
        found[name] = pd.read_csv(OUTSIDE / "benchmarks" / f"{name}.csv").iloc[:, 0]
    return found


def suited(name):
    """(label, series, factory) for each series that suits a model."""
    series, factory = returns(), getattr(afts, name)
    if name == "gp_beta":
        markets = {"daily": "daily sp", "monthly": "monthly SP5", "industry": "factor MktRF"}
        for label, y in series.items():
            if (market := markets.get(label.split()[0])) not in (None, label):
                yield label, y, partial(factory, x=series[market])
        return
    if name in MEAN_MODELS:
        series |= {"Tsay's GNP": afts.datasets.tsay("q-gnp4791"), "GNP": afts.datasets.gnp()}
        series["sunspots"] = np.sqrt(afts.datasets.sunspots())
    for label, y in series.items():
        yield label, y, partial(factory, ar=1) if name == "arma" else factory


def pieces(y):
    """The whole series, and the windows that it splits into."""
    yield "whole", y
    for start in range(0, len(y) - WINDOW + 1, WINDOW):
        yield f"from {start}", y.iloc[start : start + WINDOW]


def outcome(model, seed):
    fit = fit_quietly(model, cores=1, random_seed=seed)
    table, diverged = fit.summary(), fit.idata["sample_stats"]["diverging"].any()
    converged = table["r_hat"].max() < 1.01 and table["ess_bulk"].min() > 400 and not diverged
    return {
        "Converged": converged,
        "On the first run": converged and fit.idata["posterior"].attrs["runs"] == 1,
        "Missed by check": not converged and fit.check().converged,
    }


def outcomes(name):
    fits = ((label, *piece, factory) for label, y, factory in suited(name) for piece in pieces(y))
    for seed, (label, part, y, factory) in enumerate(fits):
        with clock() as spent:
            found = outcome(factory(y), seed)
        print(name, label, part, *found.values(), f"{spent.cpu:.1f} s", sep=", ", file=sys.stderr)
        yield {"Factory": name, "Fits": 1} | found


def main(wanted):
    table = pd.DataFrame(row for name in wanted or MODELS for row in outcomes(name))
    table = pd.concat([table, table.assign(Factory="All")])
    show(table.groupby("Factory", sort=False).sum().reset_index())


if __name__ == "__main__":
    main(sys.argv[1:])
