"""Real series, with their crashes and pegs, raise no false alarm."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import GJR, fit_at

import pymc_afts as afts
from pymc_afts.inputs import levels, plausibility

pytestmark = pytest.mark.filterwarnings("error::pymc_afts.DataWarning")


def table(shared, name):
    return pd.read_csv(shared / "data" / f"{name}.csv.gz", index_col=0, parse_dates=True)


def alarms(check, columns):
    """The guesses that each column trips."""
    found = {}
    for name, y in columns.items():
        with warnings.catch_warnings(record=True, action="always") as caught:
            check(y.loc[y.first_valid_index() : y.last_valid_index()])
        if caught:
            found[name] = [re.search(r'{"(\w+)"', str(w.message))[1] for w in caught]
    return found


def as_returns(y):
    for scaled in (y, y / 100):
        levels.require_returns(scaled)
        plausibility.require_plausible(scaled, {"stale": scaled is y})
    assert not levels.is_level(y)


def as_later(y):
    half = len(y) // 2
    plausibility.require_later({"y": y.iloc[:half]}, {"y": y.iloc[half:]})


def as_level(y):
    levels.require_no_prices(y)
    plausibility.require_plausible(y)
    as_later(y)


def test_bundled_series():
    data = afts.datasets
    columns = {"sp500": afts.returns(data.sp500(), percent=True), "gnp": data.gnp()}
    columns |= {**data.industries(), **data.factors()}
    assert not alarms(as_returns, columns)
    # Hurricane Sandy closed the exchange for two days.
    assert alarms(as_later, columns) == {"sp500": ["gap"]}
    assert not alarms(as_level, {"sunspots": data.sunspots()})


@pytest.mark.parametrize(
    ("name", "of_prices", "of_returns"),
    [
        ("sp500_index_prices", {}, {}),
        # Range Resources' price stands still for up to 68 days in 1990 to 1992.
        ("sp500_20_prices", {}, {"RRC": ["stale"]}),
        # The koruna sat on its floor in 2017; the krona froze in 2008, then went unquoted.
        ("ecb_fx", {"ISK": ["gap"]}, {"CZK": ["stale"], "ISK": ["stale"]}),
    ],
)
def test_prices(shared, name, of_prices, of_returns):
    prices = table(shared, f"panels/{name}")
    assert alarms(afts.returns, prices) == of_prices
    for kind in ("log", "simple"):
        with warnings.catch_warnings(action="ignore"):
            y = afts.returns(prices, kind, percent=True)
        assert alarms(as_returns, y) == of_returns


def test_the_dow(shared):
    y = table(shared, "panels/dji30_returns")
    # Microsoft's adjusted price, rounded to cents, stands still for 11 days in 1988.
    assert alarms(as_returns, y) == {"MSFT": ["stale"]}
    assert not alarms(as_later, y["2002":])


def test_textbook_series(shared, series):
    columns = dict(series)
    for file in (shared / "data" / "tsay").iterdir():
        found = pd.DataFrame(afts.datasets.tsay(file.name))
        columns |= {(file.name, name): 100 * y / y.std() for name, y in found.items()}
        assert not alarms(plausibility.require_plausible, found)
    assert not alarms(as_returns, columns)


@pytest.mark.parametrize("name", ["us_macro_monthly", "us_macro_quarterly"])
def test_macro_series(shared, name):
    values = table(shared, f"macro/{name}")
    assert not alarms(as_level, values)
    assert all(levels.is_level(values[c]) for c in values.columns.drop("term_spread", "ignore"))
    for changes in (values.diff(), 100 * np.log(values.loc[:, values.min() > 1]).diff()):
        assert not alarms(plausibility.require_plausible, changes)


def test_realized_measures_and_indicators(shared):
    for name in ("omi_spx", "spyreal", "sp500_bpq_realized"):
        found = alarms(plausibility.require_plausible, table(shared, f"realized/{name}"))
        assert not found
    assert not alarms(as_returns, table(shared, "macro/filardo").iloc[:, :2])
    spx = table(shared, "realized/omi_spx")
    plausibility.doubt_look_ahead(spx["open_to_close"], spx[["rv5"]].shift())
    with pytest.warns(afts.DataWarning, match="look-ahead"):
        plausibility.doubt_look_ahead(spx["open_to_close"], spx[["rv5"]])


@pytest.mark.parametrize(
    ("name", "column", "date"),
    [
        ("dji30_returns", "PG", "1987-10-19"),
        ("dji30_returns", "AIG", "2008-09-15"),
        ("dji30_returns", "MRK", "2004-09-30"),
        ("sp500_20_prices", "AAPL", "2000-09-29"),
        ("sp500_20_prices", "CVX", "2020-03-16"),
        ("ecb_fx", "CHF", "2015-01-15"),
    ],
)
def test_a_crash_is_predicted_and_fitted_as_it_unfolds(shared, name, column, date):
    y = table(shared, f"panels/{name}")[column]
    y = y if "returns" in name else afts.returns(y, percent=True)
    crash = y.index.get_loc(date)
    for scaled in (y, y / 100):
        before = scaled.iloc[max(crash - 500, 0) : crash]
        for days in (1, 2, 3, 5, 30):
            later = scaled.iloc[crash : crash + days]
            plausibility.require_later({"y": before}, {"y": later})
            plausibility.require_plausible(pd.concat([before, later]))
    found = fit_at(afts.gjr_garch(y.iloc[max(crash - 500, 0) : crash + 30]), GJR).check()
    assert "Splits" not in found.to_frame().index
