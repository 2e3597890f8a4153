"""Waits and memory: start-up, ADVI beside NUTS, and many series.

Usage: python benchmarks/timings.py startup | advi | many
"""

import gc
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import clock, ibm, in_empty_cache, peak, seconds, show, simulated

import pymc_afts as afts

QUIET = {"random_seed": 1, "progressbar": False}
FIT = """
import pymc_afts as afts
print(afts.fit(afts.gjr_garch(afts.read_series("y.csv")), random_seed=1).summary())
"""


def startup():
    """From process start to summary at 5,000 dates, beside Stan and beside bare imports."""
    from peers import stan_data, stan_model, stan_sample

    y = simulated(5000)
    with tempfile.TemporaryDirectory() as folder:
        y.to_csv(f"{folder}/y.csv", index=False)
        empty, *warm = (seconds(["-c", FIT], folder, in_empty_cache(folder)) for _ in range(4))
        imports = [seconds(["-c", "import pymc, nutpie, arviz"], folder) for _ in range(3)]
        with clock() as stan:
            data = stan_data(y, leverage=1, threshold=0, student=1)
            stan_sample(stan_model("garch", Path(folder)), data, 1, 4, os.cpu_count())
    rows = [("Empty cache", empty, "Stan, compiling and sampling", stan.wall)]
    rows += [("Warm cache", np.median(warm), "Importing pymc, nutpie, arviz", np.median(imports))]
    show(
        pd.DataFrame(rows, columns=["", "Ours (s)", "Beside", "Its (s)"]).assign(
            Ratio=[r[1] / r[3] for r in rows]
        )
    )


def advi():
    """On IBM: the peak memory of a fit and its plot, and ADVI and the results beside NUTS."""
    afts.fit(afts.gjr_garch(ibm(), ar=2), **QUIET).plot().figure.savefig(os.devnull, format="png")
    print(f"Peak memory of a default fit and plot on 10,446 dates: {peak():.2f} GB\n")
    model, times = afts.gjr_garch(ibm()[:10_000], ar=2), {"nuts": [], "advi": []}
    for seed in (1, 2, 3):
        for method, found in times.items():
            with clock() as spent:
                afts.fit(model, method, random_seed=seed, progressbar=False)
            found.append(spent.wall)
    nuts, quick = (np.median(found) for found in times.values())
    show([{"NUTS (s)": nuts, "ADVI (s)": quick, "Ratio": nuts / quick}])
    for _ in range(2):  # The first round compiles.
        fit, row = afts.fit(model, **QUIET), {}
        calls = {
            "predict, 446 dates": partial(fit.predict, ibm()[10_000:]),
            "forecast(10)": partial(fit.forecast, 10),
            "volatility": fit.volatility,
            "LOO terms": fit.idata["log_likelihood"]["y"].to_numpy,
        }
        for label, call in calls.items():
            with clock() as spent:
                call()
            row[label] = spent.wall
        del fit, calls, call
        gc.collect()  # A DataTree has cycles, and this one holds every draw's terms.
    show([row | {"Peak GB": peak()}])


def many():
    """200 series of 1,000 days, on one core and on a Dask cluster of two."""
    from distributed import Client, LocalCluster

    frame = pd.DataFrame({seed: simulated(1000, seed) for seed in range(200)})
    afts.fit_many(afts.gjr_garch, frame.iloc[:, :1], **QUIET)
    with clock() as one:
        afts.fit_many(afts.gjr_garch, frame, cores=1, **QUIET)
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        afts.fit_many(afts.gjr_garch, frame.iloc[:, :4], client, **QUIET)  # Imports on each worker.
        with clock() as dask:
            afts.fit_many(afts.gjr_garch, frame, client, **QUIET)
    show(
        [
            {
                "One core (s)": one.wall,
                "Dask, two workers (s)": dask.wall,
                "Ratio": one.wall / dask.wall,
            }
        ]
    )


if __name__ == "__main__":
    {"startup": startup, "advi": advi, "many": many}[sys.argv[1]]()
