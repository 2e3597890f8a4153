"""Seconds for each public call of each factory, by the number of dates, and the peak memory.

Each factory runs in a process of its own, whose cache starts empty.

Usage: python benchmarks/calls.py [factory[:dates:dates...] ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings

import matplotlib.pyplot as plt
from common import clock, factor, in_empty_cache, peak, show, simulated

import pymc_afts as afts
from pymc_afts.cli.options import MODELS

QUIET = {"random_seed": 1, "progressbar": False}
SIZES = (250, 2500, 25_000)


def every_call(name, dates):
    y = simulated(dates + 250)
    x = factor(y) if name == "gp_beta" else None
    times = {}

    def regressors(*span):
        return {} if x is None else {"x": x[slice(*span)]}

    def timed(label, call):
        with clock() as spent:
            result = call()
        times[label] = round(spent.wall, 1)
        return result

    model = getattr(afts, name)(y[:dates], **regressors(dates))
    fit = timed("NUTS", lambda: afts.fit(model, **QUIET))
    quick = timed("ADVI", lambda: afts.fit(model, "advi", **QUIET))
    timed("Check", lambda: (fit.summary(), fit.check()))
    timed("Plot", lambda: (fit.plot(), plt.savefig(os.devnull, format="png"), plt.close()))
    timed("Forecast", lambda: fit.forecast(10, **regressors(dates, dates + 10)).summary())
    timed("Predict", lambda: fit.predict(y[dates:], **regressors(dates, None)).summary())
    timed("Compare", lambda: afts.compare({"nuts": fit, "advi": quick}))
    one = {name: values[0] for name, values in fit.draws.items()}
    timed("Simulate", lambda: (afts.simulate(model, one), afts.log_likelihood(model, one)))
    timed("Save", lambda: (fit.save("fit.nc"), afts.load("fit.nc")))
    return times | {"GB": round(peak(), 2), "Runs": fit.idata["posterior"].attrs["runs"]}


def in_this_process(name, *sizes):
    warnings.simplefilter("ignore")
    for dates in map(int, (sizes[0], *sizes)):
        print(json.dumps({"Factory": name, "Dates": dates} | every_call(name, dates)), flush=True)


def main(entries):
    rows = []
    for name, *sizes in (entry.split(":") for entry in entries or MODELS):
        command = [sys.executable, __file__, "-", name, *map(str, sizes or SIZES)]
        with tempfile.TemporaryDirectory() as folder:
            text = subprocess.check_output(
                command, cwd=folder, env=in_empty_cache(folder), text=True
            )
        print(text, file=sys.stderr)
        cold, *warm = map(json.loads, text.splitlines())
        rows += [cold | {"Dates": f"{cold['Dates']}, empty cache"}, *warm]
    show(rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["-"]:
        in_this_process(*sys.argv[2:])
    else:
        main(sys.argv[1:])
