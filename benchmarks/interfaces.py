"""Seconds from process start to a result: a script, a notebook, the command line and pm.sample.

Usage: python benchmarks/interfaces.py [factory[:dates] ...]
"""

import sys
import tempfile

import nbclient
import nbformat
from common import clock, factor, in_empty_cache, seconds, show, simulated

from pymc_afts.cli.options import MODELS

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


def waits(name, dates="250"):
    y, is_beta = simulated(int(dates)), name == "gp_beta"
    # Unless it is collapsed, pm.sample would get the form with a parameter for each date.
    build = BUILD.format(name=name, options='table["x"], collapse=True' * is_beta)
    script, sample = build + FIT, build + SAMPLE.format(0.5 if name == "tar_garch" else 0.8)
    command = f"-m pymc_afts fit data.csv -c y -m {name} --seed 1" + " --factor x" * is_beta
    with tempfile.TemporaryDirectory() as folder:
        y.to_frame().assign(x=factor(y)).to_csv(f"{folder}/data.csv", index=False)
        ours, theirs = in_empty_cache(f"{folder}/ours"), in_empty_cache(f"{folder}/theirs")
        return {
            "Factory": name,
            "Dates": len(y),
            "Script, empty cache": seconds(["-c", script], folder, ours),
            "Script": seconds(["-c", script], folder, ours),
            "Notebook": in_notebook(script, folder, ours),
            "Command line": seconds(command.split(), folder, ours),
            "pm.sample, empty cache": seconds(["-c", sample], folder, theirs),
            "pm.sample": seconds(["-c", sample], folder, theirs),
        }


def main(entries):
    rows = []
    for entry in entries or [*MODELS, "gjr_garch:2500", "gjr_garch:25000"]:
        rows.append(waits(*entry.split(":")))
        print(*rows[-1].values(), file=sys.stderr)
    show(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
