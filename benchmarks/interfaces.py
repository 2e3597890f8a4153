"""Seconds from process start to a result, and peak memory: a notebook, the command line, pm.sample.

Usage: python benchmarks/interfaces.py [factory ...]
"""

import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

import nbformat
from common import factor, in_empty_cache, seconds, show, simulated

from pymc_afts.cli.options import MODELS

LIMIT = 180
SIZES = {"250, empty cache": 250, "250": 250, "2,500": 2500, "25,000": 25_000}
BUILD = """
import pymc_afts as afts
table = afts.read_table("data.csv")
model = afts.{name}(table["y"], {options})
"""
FIT = "print(afts.fit(model, random_seed=1))"
SAMPLE = "import pymc as pm; pm.sample(model=model, chains=4, random_seed=1)"
NOTEBOOK = "import nbclient.cli; nbclient.cli.main(['fit.ipynb'])"


def wait_and_peak(arguments, folder, env):
    try:
        wait = seconds(arguments, folder, env, timeout=LIMIT)
    except subprocess.TimeoutExpired:
        return f"over {LIMIT}"
    return f"{wait:.0f} ({resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.1f})"


def measure(*run):
    """In a worker of its own, as a process knows only the largest peak of all its children."""
    with ProcessPoolExecutor(1) as worker:
        return worker.submit(wait_and_peak, *run).result()


def write_data(dates, folder):
    y = simulated(dates)
    y.to_frame().assign(x=factor(y)).to_csv(f"{folder}/data.csv", index=False)


def interfaces(name, folder):
    is_beta = name == "gp_beta"
    build = BUILD.format(name=name, options='table["x"]' * is_beta)
    cell = nbformat.v4.new_code_cell(build + FIT)
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), f"{folder}/fit.ipynb")
    command = f"-m pymc_afts fit data.csv -c y -m {name} --seed 1" + " --factor x" * is_beta
    return {
        "Notebook": ["-c", NOTEBOOK],
        "Command line": command.split(),
        "pm.sample": ["-c", build + SAMPLE],
    }


def waits(name, folder):
    runs = interfaces(name, folder)
    for size, dates in SIZES.items():
        write_data(dates, folder)
        row = {"Factory": name, "Dates": size}
        for i, (label, arguments) in enumerate(runs.items()):
            row[label] = measure(arguments, folder, in_empty_cache(f"{folder}/{i}"))
        print(*row.values(), sep=" | ", file=sys.stderr)
        yield row


def main(wanted):
    rows = []
    for name in wanted or MODELS:
        with tempfile.TemporaryDirectory() as folder:
            rows += waits(name, folder)
    show(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
