"""Files of earlier releases open, and a built-in part is never mistaken for another."""

import importlib
import json
import pkgutil
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import GJR, fit_at

import pymc_afts as afts
from pymc_afts.components import variances
from pymc_afts.parts import Part, is_built_in
from pymc_afts.results.storage.encoding import decode
from pymc_afts.results.storage.tags import TAGS

SAVED = Path(__file__).parent / "saved"
EXPECTED = {
    f"{file.stem}-{name}": results
    for file in sorted(SAVED.glob("*.json"))
    for name, results in json.loads(file.read_text()).items()
}
"""What the release that wrote each file computed from it."""


@dataclass(frozen=True)
class Nagarch(variances.Garch):
    @property
    def shapes(self):
        return super().shapes | {"shift": {}}

    def impact(self, shock, variance, p):
        shifted = (shock - p["shift"] * variance**0.5) / (1 + p["shift"] ** 2) ** 0.5
        return super().impact(shifted, variance, p)


@pytest.mark.parametrize("name", EXPECTED)
def test_saved_files_give_what_they_gave(name):
    loaded, expected = afts.load(SAVED / f"{name}.nc"), EXPECTED[name]
    assert loaded.summary()["mean"].to_dict() == pytest.approx(expected["means"])
    terms = loaded.idata["log_likelihood"].data_vars.values()
    assert sum(one.sum().item() for one in terms) == pytest.approx(expected["log_likelihood"])
    for series, then in expected["series"].items():
        x = {name: np.array(values) for name, values in then["regressors"].items()}
        scored = loaded[series].predict(np.array(then["later"]), **x)
        np.testing.assert_allclose(scored.log_score, then["log_score"], rtol=1e-6)
        np.testing.assert_allclose(-scored.quantile(0.01), then["predicted_var"], rtol=1e-6)
        next_x = {name: values[:1] for name, values in x.items()}
        ahead = loaded[series].forecast(1, paths=200_000, random_seed=1, **next_x)
        # Where the two differ, a hidden state is simulated, with an error of about 0.002.
        error = 1e-6 if np.allclose(then["forecast_var"], then["predicted_var"][0], 1e-9) else 0.01
        found = -ahead.quantile(0.01).iloc[0]
        np.testing.assert_allclose(found, then["forecast_var"], rtol=0, atol=error)


def test_every_built_in_part_has_one_tag():
    for module in pkgutil.walk_packages(afts.__path__, "pymc_afts."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)

    def leaves(cls):
        children = [child for child in cls.__subclasses__() if is_built_in(child)]
        return set().union(*map(leaves, children)) if children else {cls}

    assert {cls for cls in leaves(Part) if not cls.__name__.startswith("_")} <= set(TAGS.values())
    assert len(set(TAGS.values())) == len(TAGS)


def test_a_file_names_no_built_in_class(sp500, tmp_path):
    fit_at(afts.gjr_garch(sp500[:60]), GJR).save(tmp_path / "fit.nc")
    with h5py.File(tmp_path / "fit.nc") as file:
        description = file.attrs["pymc_afts_sources"]
    assert '"@tag": "variance.gjr_garch"' in description
    assert not [cls for cls in TAGS.values() if cls.__name__ in description]


def test_a_users_class_does_not_capture_a_built_ins_file(sp500, tmp_path):
    @dataclass(frozen=True)
    class GjrGarch(variances.GjrGarch):
        def impact(self, shock, variance, p):
            return super().impact(-shock, variance, p)

    models = afts.gjr_garch(sp500[:60]), afts.volatility_model(sp500[:60], GjrGarch())
    for model, cls in zip(models, (variances.GjrGarch, GjrGarch), strict=True):
        fit_at(model, GJR).save(tmp_path / "fit.nc")
        assert type(afts.load(tmp_path / "fit.nc").source.spec.variance) is cls
    assert type(afts.load(SAVED / "v1-volatility.nc").source.spec.variance) is variances.GjrGarch


def test_a_field_that_a_file_lacks_takes_its_default():
    assert decode({"@tag": "variance.garch", "p": 2}) == variances.Garch(2, 1)
    assert decode({"@class": "Nagarch", "@module": __name__, "p": 2}) == Nagarch(2, 1)


def test_an_unknown_part_is_named():
    with pytest.raises(ValueError, match=r"variance\.future, which this release lacks"):
        decode({"@tag": "variance.future"})
    with pytest.raises(ValueError, match="Unheard: define or import"):
        decode({"@class": "Unheard", "@module": "__main__"})
