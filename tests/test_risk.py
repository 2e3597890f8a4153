"""Forecasts, predictions, backtests and comparison."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scoringrules
from arch import arch_model
from arch.univariate import SkewStudent
from helpers import GJR, fit, fit_at
from scipy import integrate, stats

import pymc_afts as afts
from pymc_afts.inputs.dates import following_dates
from pymc_afts.summaries import statistics

QUIET = {"random_seed": 1, "progressbar": False}


def test_forecasts_equal_arch(sp500):
    y, params = sp500[:1500], GJR | {"phi": [0.3]}
    ahead = fit_at(afts.gjr_garch(y, ar=1), params).forecast(10, paths=100_000, random_seed=1)
    values = [0.03, 0.3, 0.02, 0.03, 0.12, 0.88, 7]
    theirs = arch_model(y, mean="AR", lags=1, o=1, dist="t").fix(values).forecast(horizon=10)
    mean, sd = theirs.mean.iloc[-1].to_numpy(), np.sqrt(theirs.variance.iloc[-1].to_numpy())
    np.testing.assert_allclose(ahead.mean(), mean, atol=0.003)
    np.testing.assert_allclose(ahead.volatility(), sd, rtol=0.005)
    law = stats.t(7, mean[0], sd[0] * np.sqrt(5 / 7))
    assert ahead.value_at_risk(0.01).iloc[0] == pytest.approx(-law.ppf(0.01))
    shortfall = -law.expect(ub=law.ppf(0.025), conditional=True)
    assert ahead.expected_shortfall(0.025).iloc[0] == pytest.approx(shortfall)
    assert ahead.index[0] > y.index[-1]


def test_cumulative_risk_has_its_closed_form(sp500):
    point = fit_at(afts.arma(sp500), {"intercept": 0.1, "sigma": 2})
    ahead, days = point.forecast(10, paths=100_000, random_seed=1), np.arange(1, 11)
    z, scale = stats.norm.ppf(0.01), 2 * np.sqrt(days)
    np.testing.assert_allclose(ahead.value_at_risk(0.01, True), -0.1 * days - z * scale, rtol=0.015)
    expected = -0.1 * days + scale * stats.norm.pdf(z) / 0.01
    np.testing.assert_allclose(ahead.expected_shortfall(0.01, True), expected, rtol=0.015)


@pytest.mark.parametrize(("skew", "level"), [(-0.4, 0.01), (0.3, 0.025), (0.7, 0.4)])
def test_skewed_t_risk_is_exact(sp500, skew, level):
    point = fit_at(
        afts.arma(sp500, dist="skewt"), {"intercept": 0, "sigma": 1, "nu": 5, "skew": skew}
    )
    ahead = point.forecast(paths=20_000, random_seed=1)
    quantile = lambda u: SkewStudent().ppf(u, [5, skew])  # noqa: E731
    assert ahead.value_at_risk(level).item() == pytest.approx(-quantile(level))
    assert ahead.expected_shortfall(level).item() == pytest.approx(
        -integrate.quad(quantile, 0, level)[0] / level
    )
    assert (
        stats.kstest(ahead.paths.iloc[0], lambda z: SkewStudent().cdf(z, [5, skew])).pvalue > 1e-3
    )


def test_predictions_are_an_exact_mixture_over_draws(sp500):
    loc, scale, later = np.array([0.0, 0.5]), np.array([1.0, 3.0]), sp500[-200:]
    points = [{"intercept": m, "sigma": s} for m, s in zip(loc, scale, strict=True)]
    scored = fit_at(afts.arma(sp500[:-200]), *points).predict(later)
    law, y = stats.norm(loc, scale), later.to_numpy()[:, None]
    np.testing.assert_allclose(scored.log_score, np.log(law.pdf(y).mean(axis=1)))
    np.testing.assert_allclose(scored.pit, law.cdf(y).mean(axis=1))
    risk = scored.value_at_risk(0.05)
    assert law.cdf(-risk.iloc[0]).mean() == pytest.approx(0.05)
    tail = integrate.quad(lambda v: v * law.pdf(v).mean(), -40, -risk.iloc[0])[0]
    assert scored.expected_shortfall(0.05).iloc[0] == pytest.approx(-tail / 0.05)
    exact = scoringrules.crps_mixnorm(y[:, 0], np.tile(loc, (200, 1)), np.tile(scale, (200, 1)))
    assert scored.crps.mean() == pytest.approx(exact.mean(), rel=0.01)
    assert risk.index.equals(later.index) and (scored.breaches(0.05) == (later < -risk)).all()


def test_later_data_must_be_later_and_alike(gjr, sp500):
    for y, message in [
        (sp500[-251:], "overlaps or precedes"),
        (sp500[:100], "overlaps or precedes"),
        (sp500[-250:] / 100, "units"),
        (afts.datasets.sp500()[-250:-249], "units"),
        (1 + sp500[-250:] / 100, "afts.returns"),
        (sp500[-200:], "dates between are needed"),
        (sp500[-250:].tz_localize("UTC"), "time zone"),
        (sp500[-250:].where(np.arange(250) < 190, 0), "Stale"),
    ]:
        with pytest.raises(ValueError, match=message):
            gjr.predict(y)
    with pytest.raises(ValueError, match="tail probability"):
        gjr.forecast().value_at_risk(0.99)
    with pytest.raises(ValueError, match="does not use x="):
        gjr.forecast(x=[1])
    with pytest.raises(ValueError, match="horizon must be"):
        gjr.forecast(10**7)


def test_regressors_need_their_future_values(sp500):
    x = pd.DataFrame({"a": sp500.shift(), "b": sp500.shift(2)})
    with pytest.warns(UserWarning, match="Dropped 2 dates"):
        model = afts.arma(sp500[:-7], x=x)
    point = fit_at(model, {"intercept": 0, "coef": [1, 2], "sigma": 1})
    with pytest.raises(ValueError, match="pass x="):
        point.forecast(3)
    with pytest.raises(ValueError, match=r"Column 'a' of x is .* units"):
        point.predict(sp500[-7:], x=x / 100)
    with pytest.warns(afts.DataWarning, match="skips"):
        point.forecast(1, x=x[-1:])
    x.index = x.index.as_unit("ns")
    expected = (x @ [1, 2])[-7:]  # Christmas falls among these dates.
    pd.testing.assert_series_equal(
        point.forecast(7, x=x[["b", "a"]]).mean(), expected, check_names=False
    )


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.bdate_range("2024-01-01", "2024-03-01").delete(9), ["2024-03-04", "2024-03-05"]),
        (pd.date_range("2024-01-01", "2024-03-01").delete(9), ["2024-03-02", "2024-03-03"]),
        (pd.date_range("2020", "2023-12-30", freq="BME").delete(9), ["2024-01-31", "2024-02-29"]),
        (pd.period_range("2020Q1", "2023Q4", freq="Q"), ["2024Q1", "2024Q2"]),
        (pd.period_range("2020-01", "2023-11", freq="M"), ["2023-12", "2024-01"]),
        (pd.Index([1990, 1992, 1994]), ["1996", "1998"]),
    ],
)
def test_target_dates_continue_the_calendar(index, expected):
    assert following_dates(index, 2).astype(str).tolist() == expected


def test_backtest_statistics():
    breaches = np.zeros(250, bool)
    breaches[[10, 11, 12, 100, 200]] = True
    ratio = 5 * np.log(0.02 / 0.01) + 245 * np.log(0.98 / 0.99)
    assert statistics.kupiec(breaches, 0.01) == pytest.approx(stats.chi2.sf(2 * ratio, 1))
    table = stats.chi2_contingency([[241, 3], [3, 2]], False, "log-likelihood")
    assert statistics.christoffersen(breaches) == pytest.approx(table.pvalue)
    zones = [statistics.basel_zone(np.arange(250) < count, 0.01) for count in (0, 4, 5, 9, 10)]
    assert zones == ["green", "green", "yellow", "yellow", "red"]
    pits = np.random.default_rng(0).random((1000, 2000))
    assert np.mean([statistics.du_escanciano(u, 0.025) < 0.05 for u in pits]) == pytest.approx(
        0.05, abs=0.025
    )
    assert statistics.du_escanciano(pits[0] ** 1.3, 0.025) < 0.01


def test_a_backtest_sees_only_its_window(sp500):
    y = sp500[-900:]
    options = {"start": "2018", "window": 300, "refit_every": 150} | QUIET
    scored = afts.backtest(afts.gjr_garch, y, **options)
    assert scored.log_score.index.equals(y["2018":].index)
    first = len(y[:"2017"])
    changed = y.where((np.arange(900) >= first - 300) & (np.arange(900) < first + 200), 2 * y)
    with ThreadPoolExecutor(2) as threads:
        other = afts.backtest(afts.gjr_garch, changed, executor=threads, **options)
    pd.testing.assert_series_equal(scored.log_score[:200], other.log_score[:200], check_exact=True)
    assert scored.summary().loc["breaches", "value"] == (y["2018":] < -scored.value_at_risk()).sum()


def test_a_start_that_may_be_a_year_or_a_count_is_refused(sp500):
    with pytest.raises(ValueError, match='Pass "2010" for the year'):
        afts.backtest(afts.gjr_garch, sp500, start=2010)


def test_leave_future_out_agrees_with_exact_refits(sp500):
    y = sp500["2008-03":"2008-09"]
    result = fit(afts.gjr_garch(y))
    table = afts.compare(
        {"a": result, "b": result}, "lfo", min_observations=len(y) - 20, random_seed=1
    )
    exact = afts.backtest(afts.gjr_garch, y, start=len(y) - 20, refit_every=1, **QUIET)
    assert table.loc["a", "dates"] == 20 and table.loc["a", "refits"] < 10
    # An exact refit also rescales its priors to the longer series, which reweighting cannot.
    assert table.loc["a", "elpd"] == pytest.approx(exact.log_score.sum(), abs=0.5)


def test_compare_uses_common_dates_and_refuses_other_data(gjr, sp500):
    assert (
        afts.compare({"gjr": gjr, "ar": fit(afts.gjr_garch(gjr.y, ar=2))})["dates"] == 998
    ).all()
    for y in (gjr.y / 100, sp500[:1000], gjr.y[:-100]):
        with pytest.raises(ValueError, match="different data"):
            afts.compare({"a": gjr, "b": fit(afts.gjr_garch(y), method="advi")})
