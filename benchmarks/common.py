"""Data, clocks and tables for the benchmarks."""

import os
import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import pymc_afts as afts

HERE = Path(__file__).parent
OUTSIDE = HERE.parents[1] / "shared" / "data"
if (OUTSIDE / "tsay").is_dir():
    os.environ.setdefault(afts.datasets.TSAY_FOLDER, str(OUTSIDE / "tsay"))


def sp500():
    return afts.returns(afts.datasets.sp500(), percent=True)


def ibm():
    return 100 * np.log1p(afts.datasets.tsay("d-ibmvwewsp6203")["IBM"])


def simulated(dates, seed=0):
    """Daily-like returns of any length."""
    params = {"intercept": 0.04, "omega": 0.02, "alpha": 0.03, "gamma": 0.1, "beta": 0.9, "nu": 7}
    return afts.simulate(afts.gjr_garch(sp500()), params, dates, seed)["y"]


def factor(y):
    """Returns that explain part of `y`."""
    return y / 2 + np.random.default_rng(0).normal(size=len(y))


def cpu_seconds():
    """Of this process and its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


@contextmanager
def clock():
    spent, wall, cpu = SimpleNamespace(), time.perf_counter(), cpu_seconds()
    yield spent
    spent.wall, spent.cpu = time.perf_counter() - wall, cpu_seconds() - cpu


def in_empty_cache(folder):
    flags = {
        "PYTENSOR_FLAGS": f"base_compiledir={folder}/cache",
        "NUMBA_CACHE_DIR": f"{folder}/numba",
    }
    return os.environ | flags


def seconds(arguments, folder, env=None, timeout=None):
    command = [sys.executable, *arguments]
    with clock() as spent:
        subprocess.check_output(
            command, cwd=folder, env=env, timeout=timeout, stderr=subprocess.STDOUT
        )
    return spent.wall


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def show(rows):
    """Print rows of results as a Markdown table."""
    table = pd.DataFrame(rows).map(_cell)
    for line in (table.columns, ["---"] * table.shape[1], *table.to_numpy()):
        print("|", " | ".join(map(str, line)), "|", flush=True)
    print()


def _cell(value):
    if not isinstance(value, float):
        return value
    return "" if np.isnan(value) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
