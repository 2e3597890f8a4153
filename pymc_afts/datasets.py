"""Real series to try the models on. data/README.md gives their sources and licences."""

import os
import warnings
from pathlib import Path

import pandas as pd

from pymc_afts.inputs.validation import one_of
from pymc_afts.reading import read_table

TSAY_FOLDER = "PYMC_AFTS_TSAY"
"""The environment variable that names a folder of Tsay's files, to use instead of downloading."""

TSAY_URL = (
    "https://raw.githubusercontent.com/marcomarconi/AFTS_with_Stan/"
    "a3031857f8b16a0bedd11596bfd9471ad6e40199/data/"
)
_TSAY = {
    "d-ibmvwewsp6203": "af8e7f1ad6e324179042c99718333855146e3eedadd1433b6319c6cfc78146b3",
    "d-spcscointc": "42859b5e5e35772e3571d5797e270c31b312772aaf2cd58015dfc4c00eb60e1f",
    "m-3m4608": "740a70895c43ffb44e7f378eb83f53f259860bcbc406b1322a962306f59de2b9",
    "m-fac9003": "8bf781d7fa439b947b2035b2de008dd66e437e2668808609bf6332891bff7139",
    "m-intc7308": "0a62716bdbb0b1587b1ac360ee521c97c253163c46c88073ddad6b86106ea7c5",
    "q-gnp4791": "281d7d30184cf1164fe40e771b834dedcffd0e3d6e2aec5d5ca78873493bf6c4",
    "sp500.dat": "222d6e5eaa5c83af7ceeb198c995f591ce82c9d0a4871da34c2382b3c65e4d5a",
}
_FACTORS = ["MktRF", "SMB", "HML", "Mom", "RF"]


def path(name: str) -> Path:
    """The CSV file of a bundled data set: "sp500", "gnp", "sunspots" or "french"."""
    package = Path(__file__).parent
    # A wheel holds the files inside the package, and a checkout beside it.
    folder = package / "data" if (package / "data").is_dir() else package.parent / "data"
    return folder / f"{one_of(name, 'name', sorted(f.stem for f in folder.glob('*.csv')))}.csv"


def sp500() -> pd.Series:
    """Daily closing prices of the S&P 500, 1999 to 2018."""
    return _read("sp500")["Close"].rename("S&P 500")


def gnp() -> pd.Series:
    """Quarterly growth of US real GNP in percent, 1951 to 1984: Hamilton's (1989) series."""
    return _read("gnp", "Q")["growth"].rename("US GNP growth")


def sunspots() -> pd.Series:
    """Yearly sunspot numbers, 1700 to 2008: the classic test of threshold models."""
    return _read("sunspots", "Y")["sunspots"]


def industries() -> pd.DataFrame:
    """Monthly excess returns in percent of twelve US industry portfolios, 1949 to 2017."""
    table = _read("french", "M")
    return table.drop(columns=_FACTORS).sub(table["RF"], axis=0)


def factors() -> pd.DataFrame:
    """Monthly returns in percent of the market (less the bill rate), size and value factors."""
    return _read("french", "M")[_FACTORS[:3]]


def tsay(name: str) -> pd.Series | pd.DataFrame:
    """A file of Tsay's *Analysis of Financial Time Series*, in its own units.

    These have no open licence, so they are downloaded once and verified, or read from the folder
    that the environment variable PYMC_AFTS_TSAY names.

    Parameters
    ----------
    name : str
        "d-ibmvwewsp6203", "d-spcscointc", "m-3m4608", "m-fac9003", "m-intc7308", "q-gnp4791"
        or "sp500.dat".

    Examples
    --------
    >>> mmm = afts.datasets.tsay("m-3m4608")  # doctest: +SKIP
    """
    name = one_of(name.removesuffix(".txt"), "name", _TSAY)
    table = read_table(_tsay_file(name))
    if name == "d-ibmvwewsp6203":
        table.columns = ["IBM", "VW", "EW", "SP"]
    if name == "q-gnp4791":
        table.index = pd.period_range("1947Q2", periods=len(table), freq="Q")
    return table.iloc[:, 0].rename(name) if table.shape[1] == 1 else table


def _tsay_file(name: str) -> Path:
    with warnings.catch_warnings(action="ignore"):  # In a notebook, it asks for widgets.
        import pooch

    if folder := os.environ.get(TSAY_FOLDER):
        file = Path(folder) / f"{name}.txt"
        if pooch.file_hash(file) != _TSAY[name]:
            raise ValueError(f"{file} differs from Tsay's file: its checksum is wrong.")
        return file
    try:
        url, cache = f"{TSAY_URL}{name}.txt", pooch.os_cache("pymc_afts")
        return Path(pooch.retrieve(url, _TSAY[name], f"{name}.txt", cache))
    except OSError as error:
        raise OSError(
            f"Could not download {name}.txt. Put it in a folder, and name that in {TSAY_FOLDER}."
        ) from error


def _read(name: str, period: str | None = None) -> pd.DataFrame:
    table = pd.read_csv(path(name), index_col=0, dtype={0: str})
    return table.set_axis(
        pd.PeriodIndex(table.index, freq=period) if period else pd.to_datetime(table.index)
    )
