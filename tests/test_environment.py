"""The package under other settings than the usual: of its libraries, and of the machine."""

import ast
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from loky.backend import context
from threadpoolctl import ThreadpoolController

import pymc_afts as afts
from pymc_afts.inference.threads import serial_blas
from pymc_afts.parallel import core_count

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
FIT = """
import pymc_afts as afts
y = afts.returns(afts.datasets.sp500(), percent=True)[:200]
fit = afts.fit(afts.arch(y, dist="normal"), "advi", cores=1, random_seed=1, progressbar=False)
print(fit.forecast(1).value_at_risk().item())
"""


def value_at_risk(flags):
    environment = os.environ | {"PYTENSOR_FLAGS": flags}
    return float(subprocess.check_output([sys.executable, "-c", FIT], env=environment))


def test_the_compile_cache_heals_itself_and_can_be_turned_off(tmp_path):
    flags = f"base_compiledir={tmp_path}"
    uncached = value_at_risk(f"{flags},numba__cache=False")
    assert not list(tmp_path.rglob("*.nb?"))
    expected = value_at_risk(flags)
    assert uncached == pytest.approx(expected)
    for suffix, kept in (("nbc", 100), ("nbi", 0)):
        files = list(tmp_path.rglob(f"*callback*.{suffix}"))
        for file in tmp_path.rglob(f"*.{suffix}"):
            os.truncate(file, kept)
        assert value_at_risk(flags) == expected
        assert files and all(file.stat().st_size > kept for file in files)


def test_single_precision_in_pytensor_changes_no_result():
    assert value_at_risk("floatX=float32") == pytest.approx(value_at_risk("floatX=float64"))


def test_all_that_is_imported_is_declared():
    def names(requirements):
        return {re.match(r"[\w-]+", text)[0].lower().replace("_", "-") for text in requirements}

    imported = set()
    for file in Path(afts.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.split(".")[0])
    outside = (imported - sys.stdlib_module_names - {"pymc_afts"}) | {"psutil"}  # loky needs it.
    providers, declared = packages_distributions(), names(PROJECT["dependencies"])
    assert not [module for module in outside if not names(providers[module]) & declared]


def test_workers_stop_on_a_machine_without_pgrep():
    code = """
from pymc_afts.parallel import run_all
tasks = dict.fromkeys(range(30), lambda cores: 1)
print(sum(result for _, result in run_all(tasks, None, 2, False)))
"""
    no_programs = os.environ | {"PATH": ""}
    assert (
        int(subprocess.check_output([sys.executable, "-c", code], env=no_programs, timeout=120))
        == 30
    )


def test_cores_are_counted_within_a_containers_quota(monkeypatch):
    monkeypatch.setattr(context, "_cpu_count_cgroup", lambda *_: 1)
    assert core_count(None) == 1


def test_overlapping_fits_give_blas_its_threads_back():
    blas = ThreadpoolController().select(user_api="blas")

    def threads():
        return max(library["num_threads"] for library in blas.info())

    with blas.limit(limits=2):
        first, second = serial_blas(), serial_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == 1
        second.__exit__(None, None, None)
        assert threads() == 2
