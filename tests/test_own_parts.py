"""Compiled code, resumed fits and saved fits belong to an equation, not to a class's name."""

import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property

import numba.core.event
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from helpers import fit, fit_at

import pymc_afts as afts
from pymc_afts.components.variances import Variance

pytestmark = pytest.mark.filterwarnings("ignore::pymc_afts.ConvergenceWarning")
QUICK = {"method": "advi", "cores": 1}
POINT = {"intercept": 0.0, "omega": 1.0, "news": 0.2}
WEIGHT = 1.0


@dataclass(frozen=True)
class Arch(Variance):
    """A flat prior on `news` leaves the data to fix the product of that and `weight`."""

    weight = property(lambda self: WEIGHT)

    @property
    def shapes(self):
        return {"omega": {}, "news": {}}

    def declare(self, p):
        p.add("omega", lambda: pm.HalfFlat("omega_raw"))
        p.add("news", lambda: pm.HalfFlat("news_raw"))

    def impact(self, shock, variance, p):
        return pt.atleast_1d(self.weight * p["news"] * shock**2)


class Weighted(Arch):
    weight = None

    def __init__(self, percent):
        self.weight = percent / 100


@pytest.fixture(scope="module")
def y(sp500):
    return sp500[-500:]


def model(y, variance):
    return afts.volatility_model(y, variance, dist="normal")


def news(y, variance):
    return fit(model(y, variance), **QUICK).draws["news"].mean()


def test_compiled_code_follows_a_global_and_an_attribute(y, monkeypatch):
    usual = news(y, Arch())
    monkeypatch.setattr(sys.modules[__name__], "WEIGHT", 0.5)
    assert news(y, Arch()) == pytest.approx(2 * usual, rel=0.03)
    assert news(y, Weighted(100)) == pytest.approx(usual, rel=0.03)
    assert news(y, Weighted(50)) == pytest.approx(2 * usual, rel=0.03)


def test_compiled_code_follows_declare(y, monkeypatch):
    def declare(self, p):
        p.add("omega", lambda: pm.HalfFlat("omega_raw"))
        p.add("news", lambda: pm.Gamma("news_raw", mu=0.9, sigma=0.001))

    assert news(y, Arch()) < 0.7
    monkeypatch.setattr(Arch, "declare", declare)
    assert news(y, Arch()) == pytest.approx(0.9, abs=0.005)


def test_an_unchanged_equation_compiles_nothing_for_other_data(y):
    news(y, Arch())
    with numba.core.event.install_recorder("numba:compiler_lock") as compiles:
        news(y[:300], Arch())
    assert not compiles.buffer


def test_attributes_are_part_of_identity():
    assert Weighted(50) == Weighted(50) != Weighted(60)
    assert len({Weighted(50), Weighted(50), Weighted(60)}) == 2


def test_attributes_are_saved(y, tmp_path):
    class Rich(Weighted):
        def __init__(self):
            super().__init__(np.float64(30))
            self.table, self.notes = np.eye(2, dtype=int), {"lags": [1, (2, 3)], 4: None}

        @cached_property
        def helper(self):
            return object()

    point = fit_at(model(y, Rich()), POINT)
    assert point.source.spec.variance.helper
    point.save(tmp_path / "fit.nc")
    loaded = afts.load(tmp_path / "fit.nc").source.spec.variance
    assert (loaded.weight, loaded.notes) == (0.3, {"lags": [1, (2, 3)], 4: None})
    np.testing.assert_array_equal(loaded.table, np.eye(2, dtype=int), strict=True)


def test_an_attribute_that_no_file_can_hold_is_named(y, tmp_path):
    variance = Weighted(50)
    variance.link_function = np.exp
    with pytest.raises(TypeError, match=r"Weighted\.link_function cannot be saved"):
        fit_at(model(y, variance), POINT).save(tmp_path / "fit.nc")


def test_a_saved_fit_survives_a_rewriting_but_refuses_another_equation(y, tmp_path, monkeypatch):
    fit_at(model(y, Arch()), POINT).save(tmp_path / "fit.nc")
    monkeypatch.setattr(Arch, "impact", lambda _, e, h, p: pt.atleast_1d(e * p["news"] * e))
    assert afts.load(tmp_path / "fit.nc").y.equals(y)
    for impact in (
        lambda _, e, h, p: pt.atleast_1d(p["news"] * pt.minimum(e**2, 16)),  # Two dates differ.
        lambda _, e, h, p: pt.atleast_1d(p["news"] * e**2 + p["shift"]),
    ):
        monkeypatch.setattr(Arch, "impact", impact)
        with pytest.raises(ValueError, match="not the one that was fitted"):
            afts.load(tmp_path / "fit.nc")


def test_a_file_keeps_the_equation_of_the_fit_and_not_of_the_save(y, tmp_path, monkeypatch):
    result = fit(model(y, Arch()), **QUICK)
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules[__name__], "WEIGHT", 0.5)
        result.save(tmp_path / "fit.nc")
        with pytest.raises(ValueError, match="not the one that was fitted"):
            afts.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(afts.load(tmp_path / "fit.nc").volatility(), result.volatility())


def resumed(factory, y, folder):
    options = QUICK | {"output": folder, "random_seed": 1, "progressbar": False}
    return afts.fit_many(factory, {"y": y}, **options)["y"]


def test_a_rerun_refits_an_edited_class(y, tmp_path, monkeypatch):
    def rerun():
        return resumed(lambda y: model(y, Arch()), y, tmp_path).draws["news"].mean()

    usual = rerun()
    (file,) = tmp_path.iterdir()
    written = file.stat().st_mtime_ns
    assert rerun() == usual and list(tmp_path.iterdir()) == [file]
    monkeypatch.setattr(sys.modules[__name__], "WEIGHT", 0.5)
    assert rerun() == pytest.approx(2 * usual, rel=0.03)
    assert file.stat().st_mtime_ns == written


@pytest.mark.parametrize("holder", [lambda _, value: value, pm.Data])
def test_a_rerun_refits_if_a_variable_as_prior_has_changed(y, tmp_path, holder):
    for centre in (0.3, 0.6):

        def factory(y, centre=centre):
            with pm.Model() as outer:
                level = pm.Normal("level", holder("centre", centre), 0.001)
                afts.arma(y, priors={"intercept": level})
            return outer

        intercept = resumed(factory, y, tmp_path).draws["intercept"].mean()
        assert intercept == pytest.approx(centre, abs=0.005)


def test_a_notebooks_class_is_found_after_its_fit_returns_from_a_worker(tmp_path):
    code = """
import sys, loky, pymc_afts as afts
from pymc_afts.components.variances import Garch
class Damped(Garch):
    def impact(self, shock, variance, p):
        return super().impact(shock / 2, variance, p)
y = afts.returns(afts.datasets.sp500(), percent=True)[:200]
with loky.ProcessPoolExecutor(1) as pool:
    fits = afts.fit_many(afts.volatility_model, {"y": y}, pool, variance=Damped(), method="advi")
fits["y"].save(sys.argv[1])
print(type(afts.load(sys.argv[1]).source.spec.variance) is Damped)
"""
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "fit.nc"], text=True)
    assert printed.strip() == "True"
