"""Waits and memory: start-up, ADVI, scaling, and every public call.

Usage: python benchmarks/timings.py startup | advi | interfaces | many | calls [factory ...]
"""

import gc
import json
import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
from common import clock, ibm, show, simulated

import pymc_afts as afts
from pymc_afts.cli.options import MODELS

QUIET = {"random_seed": 1, "progressbar": False}
SIZES = (250, 2500, 25_000)
READ = "import pymc_afts as afts; y = afts.read_series('y.csv'); "
FIT = READ + "print(afts.fit(afts.gjr_garch(y), random_seed=1).summary())"
SAMPLE = READ + "import pymc as pm; pm.sample(model=afts.gjr_garch(y), chains=4, random_seed=1)"


def in_empty_cache(folder):
    flags = {
        "PYTENSOR_FLAGS": f"base_compiledir={folder}/cache",
        "NUMBA_CACHE_DIR": f"{folder}/numba",
    }
    return os.environ | flags


def seconds(arguments, folder, env=None):
    with clock() as spent:
        subprocess.run(
            [sys.executable, *arguments], cwd=folder, env=env, check=True, capture_output=True
        )
    return spent.wall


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


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def one_model(name, *sizes):
    """Print a JSON row for each size. The first row includes whatever must be compiled."""
    for dates in map(int, (sizes[0], *sizes)):
        print(
            json.dumps(
                {"Model": name, "Dates": dates} | every_call(name, dates) | {"Peak GB": peak()}
            )
        )


def every_call(name, dates):
    y = simulated(dates + 250)
    x = {"x": y / 2 + np.random.default_rng(0).normal(size=len(y))} if name == "gp_beta" else {}
    earlier, later = (
        {k: v[part] for k, v in x.items()} for part in (slice(dates), slice(dates, None))
    )
    model, times = getattr(afts, name)(y[:dates], **earlier), {}

    def timed(label, call):
        with clock() as spent:
            result = call()
        times[label] = round(spent.wall, 2)
        return result

    fit = timed("NUTS", lambda: afts.fit(model, **QUIET))
    timed("ADVI", lambda: afts.fit(model, "advi", **QUIET))
    timed("check", fit.check)
    timed("by_date", fit.by_date)
    timed("forecast", lambda: fit.forecast(10, **{k: v[:10] for k, v in later.items()}))
    timed("predict", lambda: fit.predict(y[dates:], **later))
    with tempfile.TemporaryDirectory() as folder:
        timed("save, load", lambda: (fit.save(f"{folder}/a.nc"), afts.load(f"{folder}/a.nc")))
    return times


def calls(*names):
    """A name may end in its own sizes, as in setar:250:2500."""
    rows = []
    for name, *sizes in (entry.split(":") for entry in names or MODELS):
        with tempfile.TemporaryDirectory() as folder:
            command = [
                sys.executable,
                "-W",
                "ignore",
                __file__,
                "one_model",
                name,
                *map(str, sizes or SIZES),
            ]
            lines = subprocess.check_output(command, env=in_empty_cache(folder), text=True)
        cold, *warm = map(json.loads, lines.splitlines())
        rows += [cold | {"Dates": f"{cold['Dates']}, empty cache"}, *warm]
        print(lines, file=sys.stderr, flush=True)
    show(rows)


def interfaces():
    """GJR-GARCH from process start to a result, through each interface."""

    def notebook(folder, env):
        cells = [nbformat.v4.new_code_cell(FIT)]
        with clock() as spent:
            client = nbclient.NotebookClient(nbformat.v4.new_notebook(cells=cells))
            client.execute(cwd=folder, env=env)
        return spent.wall

    ways = {
        "afts.fit": lambda *where: seconds(["-c", FIT], *where),
        "pm.sample": lambda *where: seconds(["-c", SAMPLE], *where),
        "pymc-afts fit": lambda *where: seconds(
            ["-m", "pymc_afts", "fit", "y.csv", "--seed", "1"], *where
        ),
        "Notebook": notebook,
    }
    rows = []
    for name, run in ways.items():
        with tempfile.TemporaryDirectory() as folder:
            rows.append({"Interface": name})
            for label, dates in [("250, empty cache", 250), *((f"{n:,}", n) for n in SIZES)]:
                simulated(dates).to_csv(f"{folder}/y.csv", index=False)
                rows[-1][label] = run(folder, in_empty_cache(folder))
    show(rows)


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
    globals()[sys.argv[1]](*sys.argv[2:])
