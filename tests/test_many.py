import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest

import pymc_afts as afts

QUIET = {"random_seed": 1, "progressbar": False}
pytestmark = pytest.mark.filterwarnings("ignore:.*series end before the others")


@pytest.fixture(scope="module")
def frame(sp500, gjr):
    """24 columns that start and end on different dates."""
    return pd.DataFrame({f"s/{i}": sp500[100 * i : 100 * i + 200] for i in range(24)})


@pytest.fixture(scope="module")
def serial(frame):
    return afts.fit_many(afts.gjr_garch, frame, cores=1, **QUIET)


def test_local_workers_give_the_same_fits(frame, serial):
    parallel = afts.fit_many(lambda y: afts.gjr_garch(y), frame, cores=2, **QUIET)
    pd.testing.assert_frame_equal(parallel.summary(), serial.summary(), check_exact=True)
    assert parallel["s/3"].y.equals(frame["s/3"].dropna())


def test_killing_a_dask_worker_loses_no_fit(frame, serial):
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        victim = next(iter(client.run(os.getpid).values()))

        def kill_once_busy():
            while not any(client.processing().values()):
                time.sleep(0.05)
            time.sleep(1)
            os.kill(victim, signal.SIGKILL)

        threading.Thread(target=kill_once_busy, daemon=True).start()
        fits = afts.fit_many(afts.gjr_garch, frame.iloc[:, :8], client, **QUIET)
        assert victim not in client.run(os.getpid).values()
    pd.testing.assert_frame_equal(fits.summary(), serial.summary()[:8], check_exact=True)


def test_one_bad_series_is_reported_and_a_rerun_resumes(frame, tmp_path):
    some = frame.iloc[:, :2].assign(flat=1.0, empty=np.nan)
    with pytest.warns(UserWarning, match="2 series failed.*'flat': y is constant"):
        fits = afts.fit_many(afts.gjr_garch, some, output=tmp_path, **QUIET)
    assert list(fits) == ["s/0", "s/1"] and list(fits.failures) == ["flat", "empty"]
    kept, lost = sorted(tmp_path.iterdir())
    written = kept.stat().st_mtime_ns
    lost.write_bytes(b"cut short")
    again = afts.fit_many(afts.gjr_garch, some.iloc[:, :2], output=tmp_path, **QUIET)
    assert again.summary().equals(fits.summary()) and kept.stat().st_mtime_ns == written
    changed = afts.fit_many(afts.gjr_garch, 2 * some.iloc[:, :1], output=tmp_path, **QUIET)
    assert changed["s/0"].y.equals(2 * fits["s/0"].y) and len(list(tmp_path.iterdir())) == 3


def test_a_mistake_in_the_call_is_raised(frame):
    with pytest.raises(ValueError, match="dist must be"):
        afts.fit_many(afts.garch, frame.iloc[:, :3], dist="cauchy", **QUIET)


@pytest.fixture(scope="module")
def returns():
    return afts.datasets.factors()[-300:]


@pytest.fixture(scope="module")
def fits(returns):
    return afts.fit_many(afts.gjr_garch, returns[:-2], cores=1, **QUIET)


@pytest.mark.filterwarnings("error:.*series end before the others")
def test_update_gives_new_fits_of_the_longer_series(fits, returns):
    updated = fits.update(returns[-2:-1], **QUIET).update(returns.iloc[-1], **QUIET)
    afresh = afts.fit_many(afts.gjr_garch, returns, **QUIET)
    for name in returns:
        assert updated[name].y.equals(returns[name]) and fits[name].y.equals(returns[name][:-2])
        found, expected = updated[name].summary(), afresh[name].summary()
        assert (abs(found["mean"] - expected["mean"]) < 0.2 * expected["sd"])["omega"]


def test_a_series_that_is_not_updated_keeps_its_fit_and_is_named(fits, returns):
    new_rows = returns[-2:].assign(SMB=np.nan, HML=np.inf)
    with pytest.warns(UserWarning) as caught:
        updated = fits.update(new_rows, **QUIET)
    said, end = " ".join(str(warning.message) for warning in caught), returns.index[-3]
    assert "1 series failed" in said and f"'SMB' at {end}, 'HML' at {end}" in said
    assert updated["SMB"] is fits["SMB"] and updated["HML"] is fits["HML"]
    assert list(updated.failures) == ["HML"]


def test_a_mistake_in_the_new_rows_is_raised(fits, returns):
    with pytest.raises(ValueError, match="'Mom', which was not fitted"):
        fits.update(returns[-2:].assign(Mom=1.0), **QUIET)
    with pytest.raises(ValueError, match="no value"):
        fits.update(returns[:0], **QUIET)
    with pytest.raises(ValueError, match="overlaps"):
        fits.update(returns[-5:], **QUIET)


def test_fits_cannot_be_changed(fits):
    with pytest.raises(TypeError):
        fits["HML"] = 1.0
    assert not {"pop", "clear", "setdefault", "__ior__"} & set(dir(fits))


@pytest.mark.parametrize("dated", [True, False])
def test_a_column_that_ends_early_is_said_unasked(returns, dated):
    ragged = returns.copy() if dated else returns.reset_index(drop=True)
    ragged.iloc[-5:, 1] = np.nan
    with pytest.warns(UserWarning, match=f"1 series end before.*'SMB' at .*{ragged.index[-6]}"):
        fits = afts.fit_many(afts.gjr_garch, ragged, **QUIET)
    assert list(fits.summary()["last_date"]) == list(ragged.index[[-1, -6, -1]])
    assert str(ragged.index[-6]) in repr(fits)
