import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest

import pymc_afts as afts

QUIET = {"random_seed": 1, "progressbar": False}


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
