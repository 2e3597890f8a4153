"""Seconds from process start to a result: a script, a notebook, the command line and pm.sample.

On 250 dates and with a warm cache, unless a column says otherwise.

Usage: python benchmarks/interfaces.py [factory ...]
"""

import subprocess
import sys
import tempfile

import nbclient
import nbformat
from common import clock, factor, in_empty_cache, seconds, show, simulated

from pymc_afts.cli.options import MODELS

LIMIT = 120
BUILD = """
import pymc_afts as afts
table = afts.read_table("data.csv")
model = afts.{name}(table["y"], {options})
"""
FIT = "print(afts.fit(model, random_seed=1))"
SAMPLE = "import pymc as pm; pm.sample(model=model, chains=4, random_seed=1, target_accept={})"


def in_notebook(code, folder, env):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    with clock() as spent:
        nbclient.NotebookClient(notebook).execute(cwd=folder, env=env)
    return spent.wall


def within_limit(arguments, folder, env):
    try:
        return seconds(arguments, folder, env, timeout=LIMIT)
    except subprocess.TimeoutExpired:
        return f"over {LIMIT}"


def write_data(dates, folder):
    y = simulated(dates)
    y.to_frame().assign(x=factor(y)).to_csv(f"{folder}/data.csv", index=False)


def waits(name, folder):
    is_beta = name == "gp_beta"
    # Unless it is collapsed, pm.sample would get the form with a parameter for each date.
    build = BUILD.format(name=name, options='table["x"], collapse=True' * is_beta)
    script = ["-c", build + FIT]
    sample = ["-c", build + SAMPLE.format(0.3 if name == "tar_garch" else 0.8)]
    command = f"-m pymc_afts fit data.csv -c y -m {name} --seed 1" + " --factor x" * is_beta
    ours, theirs = in_empty_cache(f"{folder}/ours"), in_empty_cache(f"{folder}/theirs")
    write_data(250, folder)
    yield "Script, empty cache", seconds(script, folder, ours)
    yield "Script", seconds(script, folder, ours)
    yield "Notebook", in_notebook(build + FIT, folder, ours)
    yield "Command line", seconds(command.split(), folder, ours)
    yield "pm.sample, empty cache", seconds(sample, folder, theirs)
    yield "pm.sample", seconds(sample, folder, theirs)
    for dates in (2500, 25_000):
        write_data(dates, folder)
        yield f"Command line, {dates:,}", within_limit(command.split(), folder, ours)
        yield f"pm.sample, {dates:,}", within_limit(sample, folder, theirs)


def main(wanted):
    rows = []
    for name in wanted or MODELS:
        with tempfile.TemporaryDirectory() as folder:
            rows.append({"Factory": name} | dict(waits(name, folder)))
        print(*rows[-1].values(), file=sys.stderr)
    show(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
