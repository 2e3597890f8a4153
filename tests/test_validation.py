"""Ordinary mistakes are refused with their cause, and real series pass untouched."""

import numpy as np
import pandas as pd
import pytest
from helpers import GJR, fit, fit_at

import pymc_afts as afts

PRICES = afts.datasets.sp500()[:400]
Y = afts.returns(PRICES, percent=True)


def altered(series, position, value):
    series = series.copy()
    series.iloc[position] = value
    return series


GUESSES = {
    "afts.returns": PRICES,
    "gross returns": 1 + Y / 100,
    "0 on all 60 dates from 2000-05": altered(Y, slice(-60, None), 0),
    "weekends": afts.returns(PRICES.asfreq("D", method="ffill")),
    "same day of every week": afts.returns(PRICES.asfreq("D", method="ffill")).to_numpy(),
    "-99.99 at 1999-01-12": altered(Y, 5, -99.99),
    "needs at least 20": Y[:5],
}
FAULTS = {
    "not sorted oldest first": Y[::-1],
    "repeated dates: 1999-01-05": pd.concat([Y[:1], Y]),
    "infinite at 1999-01-12": altered(Y, 5, np.inf),
    "constant": Y * 0 + 0.1,
    "no values": [],
    "must hold numbers": ["a"] * 50,
    "must be one series": pd.DataFrame({"a": Y, "b": Y}),
    "must hold dates or numbers": Y.set_axis(Y.index.strftime("%d/%m/%Y")),
    "the limit is 200,000": np.zeros(10**7),
}


@pytest.mark.parametrize("message", GUESSES)
def test_a_guess_can_be_overruled(message):
    with pytest.raises(ValueError, match=f"{message}.*check_data=False"):
        afts.garch(GUESSES[message])
    assert afts.garch(GUESSES[message], check_data=False).observed_RVs


@pytest.mark.parametrize("message", FAULTS)
@pytest.mark.parametrize("factory", [afts.garch, afts.markov_switching, afts.setar])
def test_a_fault_cannot(factory, message):
    with pytest.raises(ValueError, match=message):
        factory(FAULTS[message], check_data=False)


def test_missing_values_at_the_ends_are_dropped():
    y = altered(PRICES.pct_change(), -1, np.nan)
    assert afts.log_likelihood(afts.gjr_garch(y), GJR).index.equals(PRICES.index[1:-1])


def test_real_series_pass_untouched(series):
    tables = [afts.datasets.tsay(name) for name in ("d-ibmvwewsp6203", "d-spcscointc", "m-fac9003")]
    columns = [column for table in tables for _, column in table.items()]
    for y in [*series.values(), *columns]:
        np.testing.assert_array_equal(afts.garch(y)["y_data"].get_value(), y)


def test_a_real_crash_fits(series):
    result = fit(afts.gjr_garch(series["ibm"]["1987"]))
    assert result.y.min() < -26 and result.check().converged


def test_later_changes_to_the_users_series_do_not_reach_a_fit():
    y = Y.copy()
    point = fit_at(afts.gjr_garch(y), GJR)
    y.iloc[:] = 0
    assert point.y.equals(Y)


def test_returns():
    prices = pd.DataFrame({"a": [100, 110, 99, np.nan], "b": [np.nan, 2, 4, 3]})
    expected = pd.DataFrame({"a": [10, -10, np.nan], "b": [np.nan, 100, -25]}, [1, 2, 3])
    pd.testing.assert_frame_equal(afts.returns(prices, "simple", percent=True), expected)
    assert afts.returns([1, np.e]).item() == pytest.approx(1)
    assert afts.returns([1, -2], "difference").item() == -3


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        (altered(PRICES, 5, 0), 'at 1999-01-11.*kind="difference"'),
        (altered(PRICES, 5, 100 * PRICES.iloc[5]), "1999-01-11 is a spike"),
        (altered(PRICES, 5, PRICES.iloc[5] / 100), "1999-01-11 is a spike"),
        (altered(PRICES, -1, 100 * PRICES.iloc[-1]), "2000-08-02 is a spike"),
        (altered(PRICES, 0, 100 * PRICES.iloc[0]), "1999-01-04 is a spike"),
        (altered(PRICES, slice(5, 7), 100 * PRICES.iloc[5]), "1999-01-11 is a spike"),
        (altered(PRICES, 5, np.inf), "infinite at 1999-01-11"),
        (PRICES[::-1], "not sorted"),
    ],
)
def test_bad_prices_are_refused(prices, message):
    with pytest.raises(ValueError, match=message):
        afts.returns(prices)


def test_regressors_are_judged_on_the_dates_of_y():
    assert afts.garch(Y[100:], x=altered(Y**2, 5, np.nan)).observed_RVs
    with pytest.raises(ValueError, match="shorter periods"):
        afts.gp_beta(Y.resample("W-FRI").sum(), Y)


def test_arguments_that_a_model_does_not_use_are_refused():
    with pytest.raises(TypeError, match="'q'"):
        afts.arch(Y, q=1)
    with pytest.raises(ValueError, match="need a variance that moves"):
        afts.arma(Y, initial_variance=1)
    with pytest.raises(ValueError, match="from 1 to 30"):
        afts.garch(Y, p=10**6)
    with pytest.raises(ValueError, match="x is constant"):
        afts.garch(Y, x=np.ones(len(Y)))
    with pytest.raises(ValueError, match="x has 3 rows"):
        afts.garch(Y, x=[1, 2, 3])
