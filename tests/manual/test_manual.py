"""Run the notebooks, and the examples in the README, the docs and the docstrings."""

import doctest
import os
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import nbclient
import nbformat
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import pymc_afts as afts

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PYTHON = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda p: p.stem)
def test_notebook(path, tmp_path, request, monkeypatch):
    notebook = nbformat.read(path, 4)
    if "datasets.tsay" in path.read_text():
        request.getfixturevalue("shared")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    nbclient.execute(notebook, timeout=900, record_timing=False, cwd=str(tmp_path))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert not re.search("Warning|site-packages", printed), printed
    assert str(ROOT) not in str(outputs) and str(tmp_path) not in str(outputs)
    if os.environ.get("UPDATE"):
        nbformat.write(notebook, path)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if PYTHON.search(p.read_text())], ids=lambda p: p.stem
)
def test_page(page, tmp_path):
    """A page's examples run in order, as one script."""
    (tmp_path / "page.py").write_text("\n".join(PYTHON.findall(page.read_text())))
    result = subprocess.run(
        [sys.executable, "page.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env=os.environ | {"MPLBACKEND": "agg"},
    )
    assert result.returncode == 0, result.stderr[-2000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.stem)
def test_links(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", PYTHON.sub("", page.read_text())):
        assert (page.parent / target).exists(), target


@pytest.mark.filterwarnings("ignore::pymc_afts.ConvergenceWarning")
def test_docstrings(sp500, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = sp500[-1250:]
    scope = {
        "afts": afts,
        "np": np,
        "pd": pd,
        "pm": pm,
        "y": y,
        "fit": afts.fit(afts.gjr_garch(y), random_seed=1),
    }
    names = [
        m.name
        for m in pkgutil.walk_packages(afts.__path__, "pymc_afts.")
        if "__main__" not in m.name
    ]
    results = [doctest.testmod(import_module(name), extraglobs=scope) for name in names]
    plt.close("all")
    assert sum(r.attempted for r in results) > 40 and not sum(r.failed for r in results)


def test_a_wheel_runs_the_main_job_outside_the_checkout(tmp_path):
    uv = os.environ.get("UV") or pytest.skip("run through make, which provides uv")
    python = tmp_path / "env" / "bin" / "python"
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path], cwd=ROOT, check=True)
    subprocess.run(
        [uv, "venv", "--quiet", "--python", sys.executable, "env"], cwd=tmp_path, check=True
    )
    subprocess.run(
        [uv, "pip", "install", "--quiet", "--python", python, *tmp_path.glob("*.whl")],
        cwd=tmp_path,
        check=True,
    )
    where = "import pymc_afts as afts; print(afts.datasets.path('sp500'), end='')"
    data = subprocess.check_output([python, "-c", where], cwd=tmp_path, text=True)
    command = [python.with_name("pymc-afts"), "fit", data, "--save", "a.nc", "--plot", "a.png"]
    assert data.startswith(str(tmp_path))
    assert "persistence" in subprocess.check_output(command, cwd=tmp_path, text=True)
