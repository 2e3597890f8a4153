"""How often the defaults converge, on every real series that suits each factory.

Usage: python benchmarks/robustness.py [windows per series [longest series [factory ...]]]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from common import OUTSIDE, ibm, show, sp500

import pymc_afts as afts
from pymc_afts.cli.options import MODELS
from pymc_afts.fitting import fit_quietly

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


def pieces(y, windows, longest):
    """The whole series, or its last `longest` dates, and evenly spaced windows."""
    yield "whole", y[-longest:]
    count = min(windows, len(y) // WINDOW) * (len(y) > WINDOW)
    for start in np.linspace(0, len(y) - WINDOW, count + 2)[1:-1].astype(int):
        yield f"from {start}", y.iloc[start : start + WINDOW]


def outcome(model, seed):
    fit = fit_quietly(model, cores=1, random_seed=seed)
    table, diverged = fit.summary(), fit.idata["sample_stats"]["diverging"].any()
    converged = table["r_hat"].max() < 1.01 and table["ess_bulk"].min() > 400 and not diverged
    at_once = converged and fit.idata["posterior"].attrs["runs"] == 1
    return {
        "Converged": converged,
        "On the first run": at_once,
        "Missed by check": not converged and fit.check().converged,
    }


def main(windows="3", longest="20000", *wanted):
    results = []
    for name in wanted or MODELS:
        for label, y, factory in suited(name):
            for part, piece in pieces(y, int(windows), int(longest)):
                results.append({"Factory": name} | outcome(factory(piece), len(results)))
                if not results[-1]["Converged"]:
                    print("Not converged:", name, label, part, file=sys.stderr, flush=True)
        print(
            name,
            pd.DataFrame(results).groupby("Factory").mean().loc[name].tolist(),
            len(results),
            file=sys.stderr,
            flush=True,
        )
    table = pd.DataFrame(results)
    groups = pd.concat([table, table.assign(Factory="All")]).groupby("Factory", sort=False)
    show(groups.size().rename("Fits").to_frame().join(groups.sum()).reset_index())


if __name__ == "__main__":
    main(*sys.argv[1:])
