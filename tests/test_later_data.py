"""Data that follow a fit keep their dates, and must be the same kind of thing."""

import numpy as np
import pandas as pd
import pytest
from helpers import GJR, fit_at
from test_broken_data import QUICK, noise, read

import pymc_afts as afts
from pymc_afts.inference.posterior import sample_prior
from pymc_afts.inputs.dates import following_dates
from pymc_afts.models.origins import only_origin

pytestmark = pytest.mark.filterwarnings("error::pymc_afts.DataWarning")
PRICES = afts.datasets.sp500()
Y = afts.returns(PRICES, percent=True)
FITTED, LATER = Y["2014":"2018-02-01"], Y["2018-02-02":]
WHITE = {"intercept": 0, "sigma": 1}


def white(y):
    return fit_at(afts.arma(y), WHITE)


@pytest.fixture(scope="module", params=["gjr_garch", "markov_switching", "setar", "gp_beta"])
def predict(request):
    """`predict`, of each engine at a draw from its prior."""
    x = {"x": noise(Y.index)} if request.param == "gp_beta" else {}
    model = getattr(afts, request.param)(FITTED, **x)
    prior = sample_prior(only_origin(model).source, 2, np.random.default_rng(0))
    point = fit_at(model, {name: values[0, 0].to_numpy() for name, values in prior.items()})
    return lambda y, **options: point.predict(y, **x | options)


REFUSED = {
    "gap from 2018-02-01 to 2018-11-01": LATER["2018-11":],
    "gap from 2018-02-28 to 2018-12-03": LATER.drop(LATER["2018-03":"2018-11"].index),
    "another frequency: its dates are 7 days": LATER[4::5],
    "another frequency": LATER[[*LATER.index[[4, 9]]]],
    "Are the units alike": LATER[:4] / 100,
    "times the size": PRICES["2018-02-02":][:1] / 50,
    "looks like prices": PRICES["2018-02-02":][:3] / 200,
    "gross returns": 1 + LATER[:6] / 100,
    "marks a missing value": LATER[:1] * 0 - 99.99,
}


@pytest.mark.parametrize("message", REFUSED)
def test_unlike_data_are_refused(predict, message):
    with pytest.raises(ValueError, match=f"{message}.*check_data=False"):
        predict(REFUSED[message])
    assert predict(REFUSED[message], check_data=False).y.equals(REFUSED[message])


@pytest.mark.parametrize(
    ("message", "later"),
    [
        ("skips 2018-02-02, 2018-02-05,", LATER[2:]),
        ("skips 2018-02-02,", LATER[1:]),
        ("skips 2018-03-06, 2018-03-07,", LATER.drop(LATER["2018-03-06":"2018-03-07"].index)),
        ("jumps at 2018-06-01", LATER - 100 * np.log(2) * (LATER.index == "2018-06-01")),
        ("its size at about 2018-06-01", LATER.where(LATER.index < "2018-06", LATER / 100)),
        ("named 'MSFT'", LATER.rename("MSFT")),
    ],
)
def test_doubtful_data_get_one_warning(predict, message, later):
    with pytest.warns(afts.DataWarning, match=message) as caught:
        assert predict(later).y.equals(later)
    assert len(caught) == 1


def test_a_year_with_its_holidays_and_a_crash_pass_in_silence(predict):
    crash = pd.Series([-7.0, -5, -9, 4, -12], LATER.index[:5])
    for later in (LATER, crash, crash[:1], crash[:2]):
        assert predict(later).y.equals(later)


@pytest.mark.parametrize("last", ["2017-12-29", "2018-01-12", "2018-03-29", "2018-05-25"])
def test_a_yearly_holiday_may_follow_the_fit(last):
    later = Y[Y.index > last][:1]
    assert white(Y["2014":last]).predict(later).y.equals(later)


def test_the_nan_of_differencing_from_the_last_fitted_price_is_no_later_date():
    later = 100 * np.log(PRICES["2018-02-01":]).diff()
    assert white(FITTED).predict(later).y.index.equals(LATER.index)


def test_a_long_holiday_is_named_and_accepted():
    y = read("long_holiday")
    with pytest.warns(afts.DataWarning, match="skips 2019-04-29"):
        scored = fit_at(afts.gjr_garch(y[:"2019-04-26"]), GJR).predict(y["2019-05":])
    assert scored.y.equals(y["2019-05":])


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_the_next_session_follows_the_last(zone):
    y = read("intraday_next_session").tz_localize(zone)
    point, later = fit_at(afts.gjr_garch(y[:"2024-03-08"]), GJR), y["2024-03-11":]
    assert point.predict(later).y.equals(later)
    assert point.predict(later.to_numpy()).y.index.equals(later.index)
    assert point.forecast(1).index.equals(later.index[:1])
    with pytest.warns(afts.DataWarning, match="gap from 2024-03-08 16:00"):
        point.predict(later[12:])
    with pytest.raises(ValueError, match="another frequency"):
        point.predict(later[5::6])


@pytest.mark.parametrize(
    "is_open",
    [
        lambda t: (t.day_of_week < 5) & t.hour.isin([9, 10, 13, 14]),
        lambda t: (
            (t.day_of_week < 4)
            | (t.hour < 17) & (t.day_of_week == 4)
            | (t.hour > 16) & (t.day_of_week == 6)
        ),
        lambda t: t.hour >= 0,
    ],
    ids=["a lunch break", "all week", "always"],
)
def test_following_dates_keep_the_hours(is_open):
    times = pd.date_range("2024-02-01", "2024-03-20", freq="30min", tz="America/New_York")
    times = pd.DatetimeIndex(list(times[is_open(times)]))
    cut = times.searchsorted("2024-03-06 10:00")
    assert following_dates(times[:cut], len(times) - cut).equals(times[cut:])


@pytest.mark.parametrize(
    "index",
    [
        pd.period_range("2000-01", periods=90, freq="M"),
        pd.date_range("2000", periods=90, freq="BQE"),
        pd.RangeIndex(90),
        pd.Index(range(90), dtype="Int64"),
    ],
)
def test_no_month_or_row_may_be_skipped(index):
    y = noise(index)
    point = white(y.iloc[:60])
    assert point.predict(y.iloc[60:]).y.equals(y.iloc[60:])
    assert point.forecast(2).index.tolist() == index[60:62].tolist()
    for later in (y.iloc[61:], y.iloc[60:].drop(index[70])):
        with pytest.raises(ValueError, match="dates between are needed"):
            point.predict(later)


def test_days_do_not_follow_months():
    monthly = FITTED[:"2018-01"].resample("ME").sum()
    with pytest.raises(ValueError, match="another frequency"):
        white(monthly).predict(Y["2018-02":])
    point = fit_at(afts.arma(monthly, x=noise(monthly.index)), WHITE | {"coef": [1]})
    with pytest.raises(ValueError, match="another frequency"):
        point.predict(Y["2018-02"].resample("ME").sum(), x=noise(Y.index))


def test_another_factor_is_refused():
    y, factors = afts.datasets.industries()["Utils"], afts.datasets.factors()
    point = fit_at(afts.arma(y[:-3], x=factors["MktRF"]), WHITE | {"coef": [1]})
    for call in (lambda x: point.forecast(3, x=x), lambda x: point.predict(y[-3:], x=x)):
        with pytest.raises(ValueError, match=r"lacks the fitted columns \['MktRF'\].*HML"):
            call(factors["HML"])
        np.testing.assert_allclose(call(factors["MktRF"]).mean(), factors["MktRF"][-3:])


def test_a_forecast_turns_off_one_guess():
    point = fit_at(afts.arma(FITTED, x=noise(Y.index)), WHITE | {"coef": [1]})
    with pytest.raises(ValueError, match='"units"'):
        point.forecast(2, x=[500, 600], check_data={"gap": False})
    ahead = point.forecast(2, x=[500, 600], check_data={"units": False})
    np.testing.assert_allclose(ahead.mean(), [500, 600])


@pytest.mark.filterwarnings("ignore::pymc_afts.ConvergenceWarning")
def test_attrs_stay_on_the_series():
    y = Y[-300:].copy()
    y.attrs = {"source": "exchange"}
    point = fit_at(afts.gjr_garch(y[:-5]), GJR)
    with pytest.warns(afts.DataWarning, match="Dropped 1 dates"):
        joined = fit_at(afts.arma(y, x=y.shift()), WHITE | {"coef": [1]})
    later = y[-5:].to_numpy()
    for result in (point, joined, point.predict(later), point.update(later, **QUICK)):
        assert result.y.attrs == y.attrs
