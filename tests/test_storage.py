import subprocess
import sys

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import GJR, fit_at

import pymc_afts as afts


@pytest.fixture
def file(gjr, tmp_path):
    gjr.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_a_new_process_gives_the_same_results(gjr, file, sp500):
    code = """
import sys, pymc_afts as afts
fit, later = afts.load(sys.argv[1]), afts.returns(afts.datasets.sp500(), percent=True)[-250:]
for table in fit.summary(), fit.predict(later).log_score, fit.forecast(3, random_seed=1).mean():
    print(table.to_csv(), end="")
"""
    printed = subprocess.check_output([sys.executable, "-c", code, file], text=True)
    tables = (
        gjr.summary(),
        gjr.predict(sp500[-250:]).log_score,
        gjr.forecast(3, random_seed=1).mean(),
    )
    assert printed == "".join(table.to_csv() for table in tables)


def test_arviz_opens_the_file(gjr, file):
    xr.testing.assert_equal(
        az.from_netcdf(file)["posterior"]["omega"], gjr.idata["posterior"]["omega"]
    )


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2021-10-30", periods=60, freq="h", tz="Europe/London", name="when"),
        pd.date_range("2021-01-01T09:00+05:30", periods=60, freq="D"),
        pd.bdate_range("2021", periods=60, unit="s"),
        pd.bdate_range("2021", periods=60, freq="C", holidays=["2021-01-18"]),
        pd.period_range("1990Q1", periods=60, freq="Q-NOV"),
        pd.period_range("1600", periods=60, freq="Y"),
        pd.RangeIndex(5, 65),
        pd.Index(np.arange(60) / 4),
    ],
)
def test_indexes_survive(sp500, tmp_path, index):
    point = fit_at(afts.gjr_garch(pd.Series(sp500[:60].to_numpy(), index, name="=a/b é")), GJR)
    point.save(tmp_path / "fit.nc")
    loaded = afts.load(tmp_path / "fit.nc")
    pd.testing.assert_series_equal(
        loaded.y, point.y, check_freq=getattr(index, "freqstr", "") != "C"
    )
    pd.testing.assert_frame_equal(
        *(f.forecast(3, paths=5, random_seed=1).paths for f in (loaded, point))
    )


def test_an_interrupted_save_leaves_the_old_file_whole(gjr, file, monkeypatch):
    def interrupted(self, path, **_):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    before = file.read_bytes()
    monkeypatch.setattr(xr.DataTree, "to_netcdf", interrupted)
    with pytest.raises(KeyboardInterrupt):
        gjr.save(file)
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]


def test_damaged_foreign_and_newer_files_are_named_as_such(gjr, file):
    whole = file.read_bytes()
    middle = whole.index(gjr.draws["omega"][:4].tobytes())
    for content in (b"", whole[:50_000], whole[:middle] + b"12345678" + whole[middle + 8 :]):
        file.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            afts.load(file)
    file.write_bytes(whole)
    with h5py.File(file, "a") as opened:
        opened.attrs["pymc_afts_format_version"] = 99
    with pytest.raises(ValueError, match="version 99, newer"):
        afts.load(file)
    gjr.idata["posterior"].to_dataset().to_netcdf(file)
    with pytest.raises(ValueError, match="not a fit saved by pymc_afts"):
        afts.load(file)
