import threading
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from pymc_afts import datasets


def test_bundled_series():
    assert datasets.sp500()["2008-10-15"] == 907.84
    assert len(datasets.gnp()) == 135 and datasets.sunspots().idxmax().year == 1957
    assert datasets.industries().shape == (819, 12)
    assert datasets.factors().loc["1987-10", "MktRF"] == -23.24


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A folder served on loopback in place of the real address, and an empty cache."""
    (folder := tmp_path / "served").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        monkeypatch.setattr(datasets, "TSAY_URL", f"http://127.0.0.1:{http.server_port}/")
        monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv(datasets.TSAY_FOLDER, raising=False)
        yield folder
        http.shutdown()


def test_a_download_is_verified_and_kept(server, monkeypatch):
    with pytest.raises(OSError, match=datasets.TSAY_FOLDER):
        datasets.tsay("sp500.dat")
    (file := server / "sp500.dat.txt").write_text("0.01\n-0.02\n0.03\n")
    with pytest.raises(ValueError, match="SHA256"):
        datasets.tsay("sp500.dat")
    monkeypatch.setitem(datasets._TSAY, "sp500.dat", sha256(file.read_bytes()).hexdigest())
    assert datasets.tsay("sp500.dat").tolist() == [0.01, -0.02, 0.03]
    file.unlink()
    assert len(datasets.tsay("sp500.dat")) == 3


def test_a_local_copy_is_verified(tmp_path, monkeypatch):
    (tmp_path / "m-3m4608.txt").write_text("0.01\n")
    monkeypatch.setenv(datasets.TSAY_FOLDER, str(tmp_path))
    with pytest.raises(ValueError, match="checksum"):
        datasets.tsay("m-3m4608")
