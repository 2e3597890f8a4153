import json
import os
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest

import pymc_afts as afts

matplotlib.use("agg")
SHARED = Path(__file__).parents[2] / "shared"
if (SHARED / "data" / "tsay").is_dir():
    os.environ.setdefault(afts.datasets.TSAY_FOLDER, str(SHARED / "data" / "tsay"))


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the outside data in ../shared are absent")
    return SHARED


@pytest.fixture(scope="session")
def reference(shared):
    return json.loads((shared / "reference" / "values.json").read_text())


@pytest.fixture(scope="session")
def series(shared):
    """The outside series, by the prefix of their reference values."""
    benchmarks = shared / "data" / "benchmarks"
    return {
        "ibm": 100 * np.log1p(afts.datasets.tsay("d-ibmvwewsp6203")["IBM"]),
        "mmm": afts.datasets.tsay("m-3m4608"),
        "gnp": 100 * afts.datasets.tsay("q-gnp4791"),
        "dem": pd.read_csv(benchmarks / "dem2gbp.csv").iloc[:, 0],
        "sterling": pd.read_csv(benchmarks / "ksc_sterling.csv").iloc[:, 0],
    }


@pytest.fixture(scope="session")
def sp500():
    return afts.returns(afts.datasets.sp500(), percent=True)


@pytest.fixture(scope="session")
def gjr(sp500):
    """One ordinary fit, to 1,000 days that end a year before the series does."""
    return afts.fit(afts.gjr_garch(sp500[-1250:-250]), random_seed=1, progressbar=False)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a file's tests on one worker, where they share fixtures and compiled code."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.stem))


@pytest.fixture
def write(tmp_path):
    def write_text(text, encoding="utf-8"):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return write_text
