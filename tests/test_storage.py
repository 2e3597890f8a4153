import errno
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dateutil import tz
from helpers import GJR, fit_at
from pandas.tseries.holiday import USFederalHolidayCalendar

import pymc_afts as afts
from pymc_afts.results import storage

HOLIDAYS = USFederalHolidayCalendar()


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
        pd.date_range("1600", periods=60, freq="YS"),
        pd.date_range("2021-03-01", periods=60, tz=tz.gettz("Europe/London")),
        pd.date_range("2021-03-01", periods=60, tz="UTC", freq="1001ns", unit="ns"),
        pd.bdate_range("2021", periods=60, freq="C", weekmask="Sun Mon", holidays=["2022-01-24"]),
        pd.date_range("2021", periods=60, freq=pd.offsets.CustomBusinessDay(calendar=HOLIDAYS)),
        pd.date_range("2021", periods=60, freq=pd.offsets.BusinessHour(start="9:30", end="15:30")),
        pd.date_range("2021-01-15", periods=60, freq=pd.DateOffset(months=1)),
        pd.RangeIndex(5, 65),
        pd.Index(np.arange(60) / 4),
    ],
)
def test_indexes_survive(sp500, tmp_path, index):
    point = fit_at(afts.gjr_garch(pd.Series(sp500[:60].to_numpy(), index, name="=a/b é")), GJR)
    point.idata["observed_data"] = xr.Dataset(coords={"date": np.array(point.model.coords["date"])})
    point.save(tmp_path / "fit.nc")
    loaded = afts.load(tmp_path / "fit.nc")
    pd.testing.assert_series_equal(loaded.y, point.y)
    pd.testing.assert_frame_equal(
        *(f.forecast(3, paths=5, random_seed=1).paths for f in (loaded, point))
    )


@pytest.mark.parametrize("dtype", ["Int64", "Float64", "int64[pyarrow]"])
def test_nullable_indexes_survive(sp500, tmp_path, dtype):
    y = sp500[:60].set_axis(pd.Index(range(60), dtype=dtype, name=("day", 1)))
    fit_at(afts.gjr_garch(y), GJR).save(tmp_path / "fit.nc")
    pd.testing.assert_series_equal(afts.load(tmp_path / "fit.nc").y, y)


def test_an_index_that_would_load_otherwise_is_refused(sp500, tmp_path):
    class Fortnight(pd.offsets.Week):
        pass

    index = pd.date_range("2021-01-15", periods=60, freq=Fortnight(2, normalize=True))
    point = fit_at(afts.gjr_garch(pd.Series(sp500[:60].to_numpy(), index)), GJR)
    with pytest.raises(ValueError, match="cannot hold an index"):
        point.save(tmp_path / "fit.nc")


def test_missing_values_and_the_kind_of_returns_survive(gjr, tmp_path):
    y = gjr.y.copy()
    y.iloc[[5, 6]] = np.nan, -np.nan
    y.attrs = {"pymc_afts": {"kind": "log", "percent": True, "gaps": [1, 2]}, "other": object()}
    x = pd.DataFrame(np.eye(len(y), 2), y.index)
    storage.write(tmp_path / "fit.nc", gjr.idata, (replace(gjr.source, data={"y": y, "x": x}),))
    _, (source,) = storage.read(tmp_path / "fit.nc")
    pd.testing.assert_series_equal(source.data["y"], y)
    pd.testing.assert_frame_equal(source.data["x"], x, check_column_type=True)
    assert source.data["y"].attrs == {"pymc_afts": y.attrs["pymc_afts"]}


def test_a_save_past_a_size_limit_raises_and_changes_nothing(file):
    pytest.importorskip("resource")
    code = """
import resource, sys, pymc_afts as afts
fit = afts.load(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    fit.save(sys.argv[1])
except OSError as error:
    print(error.errno)
"""
    before = file.read_bytes()
    assert int(subprocess.check_output([sys.executable, "-c", code, file])) == errno.EFBIG
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]


def test_an_interrupted_save_leaves_the_old_file_whole(gjr, file, monkeypatch):
    def interrupted(path, _):
        path.write_text("half")
        raise KeyboardInterrupt

    before = file.read_bytes()
    monkeypatch.setattr(Path, "write_bytes", interrupted)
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
