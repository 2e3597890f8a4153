"""Broken data are refused or named, by every factory that they could mislead."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import GJR, fit_at

import pymc_afts as afts
from pymc_afts.cli.options import MODELS
from pymc_afts.inputs import levels, plausibility
from pymc_afts.models.origins import only_origin

pytestmark = pytest.mark.filterwarnings("error::pymc_afts.DataWarning")
PRICES = afts.datasets.sp500()[-400:]
Y = afts.returns(PRICES, percent=True)
OF_LEVELS = ("arma", "setar", "lstar", "markov_switching")
OF_RETURNS = [name for name in MODELS if name not in (*OF_LEVELS, "gp_beta")]
QUICK = {"method": "advi", "cores": 1, "random_seed": 1, "progressbar": False}


def read(name, column=None):
    table = pd.read_csv(Path(__file__).parent / "inputs" / "faults" / f"{name}.csv", index_col=0)
    return table.set_axis(pd.to_datetime(table.index))[column or table.columns[0]]


def unchecked_returns(name):
    return afts.returns(read(name), percent=True, check_data=False)


def noise(index, seed=0):
    return pd.Series(np.random.default_rng(seed).normal(size=len(index)), index)


def build(name, y, **options):
    needed = {"x": noise(y.index)} if name == "gp_beta" else {}
    return getattr(afts, name)(y, **needed | options)


def data_of(model):
    return only_origin(model).source.data


DOUBTS = {
    "split": (unchecked_returns("unadjusted_split"), "jumps at 2022-03-28"),
    "zeros": (read("half_zeros"), "zero on 54% of the dates"),
    "stale": (unchecked_returns("early_peg"), "0 on all 12 dates from 2021-03-29"),
    "gap": (Y.drop(Y["2018-03":"2018-05"].index), "gap from 2018-02-28 to 2018-06-01"),
    "units": (Y.where(Y.index < "2018-06", Y / 100), "times its size at about 2018-06-01"),
    "outlier": (Y.mask(Y.index == "2018-03-01", 1234.0), "at 2018-03-01 is over 60 times"),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_factory_names_doubtful_data(name):
    for guess, (y, message) in DOUBTS.items():
        with pytest.warns(afts.DataWarning, match=f'{message}.*"{guess}".*check_data=False') as w:
            build(name, y)
        assert [one.filename for one in w if one.category is afts.DataWarning] == [__file__]


@pytest.mark.parametrize("guess", DOUBTS)
def test_one_guess_is_turned_off_alone(guess):
    y, _ = DOUBTS[guess]
    assert data_of(afts.garch(y, check_data={guess: False}))["y"].equals(y)
    with pytest.raises(ValueError, match="marks a missing value"):
        afts.garch(y.mask(y.index == y.index[5], -9999.0), check_data={guess: False})


def test_an_unknown_guess_gets_the_list():
    with pytest.raises(ValueError, match=r"no check 'stael'.*stale"):
        afts.garch(Y, check_data={"stael": False})


@pytest.mark.parametrize("name", ["unadjusted_split", "pence_to_pounds"])
def test_returns_and_check_name_a_split(name):
    with pytest.warns(afts.DataWarning, match="jumps at 2022-03-28"):
        y = afts.returns(read(name), percent=True)
    found = fit_at(afts.gjr_garch(y, check_data=False), GJR).check().to_frame().loc["Splits"]
    assert found["status"] == "problem" and "2022-03-28" in found["message"]


@pytest.mark.parametrize("ratio", [1.5, 2, 3, 4, 7, 20, 100, 1 / 10])
@pytest.mark.parametrize("date", ["2017-09-01", "2018-12-03"])
def test_a_split_is_found_in_any_kind_of_return(ratio, date):
    prices = PRICES.where(PRICES.index < date, PRICES / ratio)
    for y in (prices.pct_change(), np.log(prices).diff()):
        for units in (1, 100):
            with pytest.warns(afts.DataWarning, match=f"jumps at {date}"):
                plausibility.require_plausible(units * y)


def test_check_blames_the_zeros_and_not_the_law():
    found = fit_at(afts.gjr_garch(read("half_zeros"), check_data=False), GJR).check().to_frame()
    assert found.loc["Zeros", "status"] == "problem"
    assert "54% zeros" in found.loc["PIT", "message"] and "dist=" not in found.loc["PIT", "message"]


@pytest.mark.parametrize("name", [*OF_RETURNS, "markov_switching"])
def test_prices_are_refused_with_an_ar_term_too(name):
    for prices in (read("prices_as_y"), PRICES.reset_index(drop=True)):
        with pytest.raises(ValueError, match="looks like prices"):
            build(name, prices, ar=1)


def test_low_prices_and_gross_returns_are_refused_with_an_ar_term():
    for y, message in ((PRICES / 2000, "prices"), (1 + Y / 100, "gross returns")):
        with pytest.raises(ValueError, match=message):
            afts.gjr_garch(y, ar=1)


@pytest.mark.parametrize("name", OF_LEVELS)
def test_levels_are_modelled(name):
    for y in (afts.datasets.sunspots(), PRICES / 700):
        assert levels.is_level(data_of(build(name, y, ar=1))["y"])


def test_a_level_has_quantiles_but_no_value_at_risk():
    y, params = read("prices_as_y"), {"intercept": 0, "phi": [1.0], "sigma": 1}
    point = fit_at(afts.arma(y[:250], ar=1), params)
    scored = point.predict(y[250:])
    np.testing.assert_allclose(scored.quantile(0.5), y[249:-1])
    for figure in (scored.value_at_risk, scored.expected_shortfall, scored.breaches):
        with pytest.raises(ValueError, match=r'prices.*"level"'):
            figure()
    assert list(scored.summary().index) == ["dates", "log_score", "crps"]
    assert list(scored.to_frame()) == ["y", "pit", "mean", "volatility", "log_score"]
    assert (point.predict(y[250:], check_data={"level": False}).value_at_risk() < 0).all()


def test_a_change_across_a_hole_is_no_return():
    prices = read("hole_of_100_days")
    for kind in ("log", "simple", "difference"):
        with pytest.warns(afts.DataWarning, match="gap from 2021-08-13 to 2022-01-03"):
            y = afts.returns(prices, kind)
        assert y.index.equals(prices.index[1:])
        assert y.index[y.isna()].tolist() == [pd.Timestamp("2022-01-03")]
    assert afts.returns(prices, check_data={"gap": False}).notna().all()


def test_an_absent_month_is_a_hole():
    monthly = PRICES.resample("ME").last().to_period("M")
    for prices in (monthly.drop(monthly.index[5]), monthly.mask(monthly.index == "2017-10")):
        with pytest.warns(afts.DataWarning, match="gap from 2017-09 to 2017-11"):
            assert np.isnan(afts.returns(prices)["2017-11"])


def test_a_table_keeps_its_ragged_starts_and_holidays():
    dates, nan = pd.bdate_range("2024-01-01", periods=5), np.nan
    prices = pd.DataFrame({"a": [1, 2, nan, 6, 3], "b": [nan, 4, 2, nan, 3]}, dates)
    expected = pd.DataFrame({"a": [1, nan, 2, -0.5], "b": [nan, -0.5, nan, 0.5]}, dates[1:])
    pd.testing.assert_frame_equal(afts.returns(prices, "simple"), expected, check_freq=False)


def test_a_suspension_is_not_sent_to_differences_only():
    prices = read("zero_on_suspension")
    with pytest.raises(ValueError, match=r"no trade, drop those days: prices\[prices > 0\]"):
        afts.returns(prices)
    assert afts.returns(prices[prices > 0]).notna().all()


@pytest.mark.parametrize("name", MODELS)
def test_regressors_of_another_frequency_or_dating_are_refused(name):
    asset, monthly = (read("daily_y_monthly_x", column) for column in ("asset", "monthly"))
    for x in (monthly, monthly.dropna(), asset.resample("W-FRI").sum()):
        with pytest.raises(ValueError, match=r"another frequency.*longer periods"):
            build(name, asset, x=x)
    with pytest.raises(ValueError, match=r"share no dates.*to_period\('M'\)"):
        build(name, read("month_end_y"), x=read("month_start_x"))


@pytest.mark.parametrize("name", MODELS)
def test_days_in_two_time_zones_are_joined_by_date(name):
    y = read("two_time_zones", "y").tz_localize("Europe/London")
    x = read("two_time_zones", "x").tz_localize("America/New_York")
    data = data_of(build(name, y, x=x))
    assert data["x"].index.equals(y.index) and data["x"]["x"].tolist() == x.tolist()


def test_closing_times_in_two_zones_are_named():
    y, x = (read("two_time_zones", column).shift(16, "h") for column in "yx")
    with pytest.raises(ValueError, match=r"Europe/London.*America/New_York.*normalize"):
        afts.gp_beta(y.tz_localize("Europe/London"), x.tz_localize("America/New_York"))


def test_inner_dates_with_no_regressors_are_named():
    with pytest.warns(afts.DataWarning, match="inside y .* not observed: 2018-03-01"):
        afts.garch(Y, x=noise(Y.index).drop(pd.Timestamp("2018-03-01"))[2:])


def test_a_variance_regressor_of_the_same_day_is_look_ahead():
    for leak in (Y.abs(), Y**2 + noise(Y.index) ** 2 / 10, Y.abs().shift(-1, fill_value=1)):
        with pytest.warns(afts.DataWarning, match="look-ahead"):
            afts.gjr_garch(Y, variance_x=leak)
    for known in (Y.abs().shift(fill_value=1), Y.abs().ewm(span=10).mean().shift(fill_value=1)):
        assert afts.gjr_garch(Y, variance_x=known).observed_RVs


def test_a_backtest_warns_once():
    with warnings.catch_warnings(record=True, action="always") as caught:
        afts.backtest(afts.gjr_garch, Y, variance_x=Y.abs(), refit_every=100, **QUICK)
    (message,) = (str(w.message) for w in caught if w.category is afts.DataWarning)
    assert "look-ahead" in message


@pytest.mark.filterwarnings("ignore::pymc_afts.ConvergenceWarning")
def test_a_backtest_goes_through_a_window_that_ends_in_a_peg():
    y = Y.mask((Y.index > Y.index[185]) & (Y.index <= Y.index[199]), 0)
    with pytest.warns(afts.DataWarning, match="0 on all 14 dates"):
        scored = afts.backtest(afts.gjr_garch, y, start=200, **QUICK)
    assert scored.y.equals(y[200:])


def test_a_dummy_that_starts_late_is_named():
    y, event = read("late_dummy", "y"), read("late_dummy", "event")
    with pytest.raises(ValueError, match=r"'event' .* all zero from 2021-03-01 to 2021-12-03"):
        afts.backtest(afts.gjr_garch, y, variance_x=event, start=200, refit_every=50, **QUICK)


@pytest.mark.parametrize("guess", DOUBTS)
def test_the_guesses_see_through_missing_dates(guess):
    y, _ = DOUBTS[guess]
    with pytest.warns(afts.DataWarning, match=f'"{guess}"'):
        plausibility.require_plausible(y.mask(np.arange(len(y)) % 13 == 4))


def test_missing_dates_raise_no_alarm():
    is_missing = np.arange(len(Y)) % 13 == 4
    plausibility.require_plausible(y := Y.mask(is_missing))
    plausibility.require_later({"y": y[:290]}, {"y": y[290:]})
    plausibility.require_later({"y": y[:290]}, {"y": y[290:292] * np.nan})
    assert not levels.is_level(y) and levels.is_level(PRICES[1:].mask(is_missing))


@pytest.mark.parametrize("digits", ["%Y%m%d", "%Y%m"])
def test_dates_written_as_numbers_have_no_holes(digits):
    prices = PRICES.groupby(PRICES.index.strftime(digits).astype(int)).last()
    assert afts.returns(prices).notna().all()
