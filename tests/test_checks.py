"""Residual tests and backtest statistics: seasons, missing dates, and what they state."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import GJR, fit_at
from scipy import signal, stats

import pymc_afts as afts
from pymc_afts.summaries import statistics

WHITE = {"intercept": 0, "sigma": 1}


def findings(y):
    return fit_at(afts.arma(y), WHITE).check().to_frame()


@pytest.mark.parametrize(
    ("index", "season"),
    [
        (pd.period_range("1980-01", periods=400, freq="M"), 12),
        (pd.date_range("1980", periods=400, freq="MS"), 12),
        (pd.date_range("1980", periods=400, freq="W"), 52),
        (pd.RangeIndex(400), 12),
    ],
)
def test_the_tests_reach_the_season(index, season):
    shocks = np.random.default_rng(0).normal(size=400)
    y = signal.lfilter([1], np.r_[1, np.zeros(season - 1), -0.7], shocks)
    seasonal, plain = (findings(pd.Series(v, index)).loc["Ljung-Box"] for v in (y, shocks))
    assert seasonal["status"] == "problem" and f"at lag {season}." in seasonal["message"]
    assert plain["status"] == "ok" and f"1 to 10 and {season}, {2 * season}" in plain["message"]


def test_a_time_of_day_pattern_is_found():
    times = pd.date_range("2024-03-04", "2024-03-30", freq="5min")
    times = times[times.day_of_week < 5]
    times = times[times.indexer_between_time("09:35", "16:00")]
    y = pd.Series(np.random.default_rng(0).normal(size=len(times)), times)
    plain, patterned = findings(y), findings(y.mask(times.strftime("%H:%M") == "09:35", 4 * y))
    for name in ("Time of day", "ARCH-LM"):
        assert (plain.loc[name, "status"], patterned.loc[name, "status"]) == ("ok", "problem")
    assert "78" in plain.loc["ARCH-LM", "message"]


def test_same_spread_is_an_analysis_of_variance():
    z, groups = np.random.default_rng(0).normal(size=300).round(1), np.arange(300) % 7
    expected = stats.f_oneway(*(abs(z[groups == k]) ** 0.5 for k in range(7))).pvalue
    assert statistics.same_spread(z, groups) == pytest.approx(expected)


def test_the_tests_keep_their_size_and_their_lags_with_missing_dates():
    rng = np.random.default_rng(0)
    z = np.where(rng.random((1000, 500)) < 0.2, np.nan, rng.normal(size=(1000, 500)))
    for test in (statistics.ljung_box, statistics.arch_lm):
        assert np.mean([test(row, 10) < 0.05 for row in z]) == pytest.approx(0.05, abs=0.025)
    pit = stats.norm.cdf(z[0])
    assert statistics.uniformity(pit) == statistics.uniformity(pit[~np.isnan(pit)])
    echo = np.where(rng.random(2000) < 0.2, np.nan, np.tile(rng.normal(size=12), 167)[:2000])
    assert statistics.autocorrelations(echo, [12]) == pytest.approx(0.8, abs=0.03)


def test_predictions_count_only_observed_dates(sp500):
    point, later = fit_at(afts.arma(sp500[:-300]), WHITE), sp500[-300:]
    is_missing = np.arange(300) % 10 == 0
    scored = point.score({"y": later.mask(is_missing)})
    for values in (scored.log_score, scored.pit, scored.crps):
        assert (values.isna() == is_missing).all()
    seen, table = later[~is_missing], scored.summary(0.05)["value"]
    assert table["dates"] == 270 and table["expected_breaches"] == 13.5
    assert table["breaches"] == scored.breaches(0.05).sum() == (seen < stats.norm.ppf(0.05)).sum()
    assert table["log_score"] == pytest.approx(stats.norm.logpdf(seen).mean())
    assert table.notna().all()


def test_the_worst_basel_zone_is_kept(sp500):
    later = (sp500[-600:] / 10).mask((np.arange(600) % 20 == 0) & (np.arange(600) < 200), -3)
    scored = fit_at(afts.arma(sp500[:-600]), WHITE).predict(later)
    table = scored.summary()["value"]
    assert (table["basel_zone"], table["worst_basel_zone"]) == ("green", "red")
    spread_out = np.arange(1000) % 28 == 0  # Never ten in 250 dates.
    assert statistics.worst_basel_zone(spread_out, 0.01) == "yellow"


def test_tables_state_their_levels(sp500):
    scored = fit_at(afts.gjr_garch(sp500[-500:-20]), GJR).predict(sp500[-20:])
    table = scored.to_frame(0.05)
    assert (table["level"] == 0.05).all()
    np.testing.assert_allclose(table["expected_shortfall"], scored.expected_shortfall(0.05))
    assert scored.summary(0.05, 0.1).loc[["level", "es_level"], "value"].tolist() == [0.05, 0.1]


def test_draws_from_pm_fit_are_approximate_and_unchecked(sp500):
    with afts.arma(sp500[-100:]) as model:
        idata = pm.fit(50, random_seed=1, progressbar=False).sample(500, random_seed=1)
    result = afts.Fit.from_idata(model, idata)
    assert result.approximate and not result.converged
    assert "Approximate, and unchecked" in repr(result) and "NUTS" not in repr(result)
    assert "r_hat" not in result.summary() and "unchecked" in repr(result.check())
