"""NaN is a date that was not observed: never filled, and never closed up."""

from itertools import product

import arviz as az
import numpy as np
import pandas as pd
import pytest
from helpers import GJR, fit, fit_at
from scipy import stats
from scipy.linalg import toeplitz
from statsmodels.tsa.arima_process import arma_acovf

import pymc_afts as afts

QUICK = {"check_data": False}


def masked(y, *positions):
    return y.mask(np.isin(np.arange(len(y)), positions))


def test_markov_equals_enumeration(sp500):
    y = masked(sp500[:11], 1, 4, 5, 9)
    mean, sd, move = np.array([-0.5, 0.4]), np.array([2, 0.8]), np.array([[0.8, 0.2], [0.1, 0.9]])
    model = afts.markov_switching(y, order_by="level", **QUICK)
    params = {"intercept": mean, "sigma": sd, "transition": move}
    paths = np.array(list(product(range(2), repeat=len(y))))
    density = np.nan_to_num(stats.norm.pdf(y.to_numpy(), mean[paths], sd[paths]), nan=1).prod(1)
    joint = np.array([1, 2])[paths[:, 0]] / 3 * move[paths[:, :-1], paths[:, 1:]].prod(1) * density
    assert afts.log_likelihood(model, params).sum() == pytest.approx(np.log(joint.sum()))
    smoothed = fit_at(model, params).regime_probabilities()
    np.testing.assert_allclose(smoothed[1], joint @ paths / joint.sum())


@pytest.mark.parametrize(("phi", "theta"), [([0.9], []), ([1.3, -0.6], []), ([0.5], [0.4, -0.3])])
def test_arma_equals_dense_algebra(sp500, phi, theta):
    """Given the start-up, y is a linear map of its shocks."""
    y = masked(sp500[:80], 5, 6, 8, *range(30, 45), 47, 78)
    params = {"intercept": 0.2, "phi": phi, "sigma": 1.5} | ({"theta": theta} if theta else {})
    ours = afts.log_likelihood(afts.arma(y, len(phi), len(theta), **QUICK), params).sum()
    ar, ma = (
        toeplitz(np.r_[1, c, np.zeros(79 - len(c))], np.zeros(80)) for c in (-np.array(phi), theta)
    )
    p = len(phi)
    mean = np.linalg.solve(ar[p:, p:], 0.2 - ar[p:, :p] @ y[:p])
    root, seen = 1.5 * np.linalg.solve(ar[p:, p:], ma[p:, p:]), y[p:].notna().to_numpy()
    law = stats.multivariate_normal(mean[seen], root[seen] @ root[seen].T)
    assert ours == pytest.approx(law.logpdf(y[p:][seen]))


def test_a_forecast_after_missing_dates_is_the_longer_forecast(sp500):
    params = {"intercept": 0.1, "phi": [0.6, 0.3], "sigma": 1.0}
    point = fit_at(afts.arma(sp500[:100], ar=2), params)
    scored, ahead = point.predict(masked(sp500[100:400], *range(299))), point.forecast(300)
    np.testing.assert_allclose(scored.volatility(), ahead.volatility())
    np.testing.assert_allclose(scored.mean(), ahead.mean())
    assert scored.volatility().iloc[-1] ** 2 == pytest.approx(
        arma_acovf([1, -0.6, -0.3], [1], 1)[0]
    )


@pytest.mark.parametrize(
    ("factory", "params", "link"),
    [
        (afts.gjr_garch, GJR, np.square),
        (afts.egarch, GJR | {"alpha": 0.2, "gamma": -0.1, "beta": 0.95}, np.log),
        (afts.aparch, GJR | {"alpha": 0.1, "gamma": 0.5, "delta": 1.2}, lambda s: s**1.2),
    ],
)
def test_across_a_gap_the_variances_equation_takes_its_expected_path(sp500, factory, params, link):
    point = fit_at(factory(sp500[:"2008-10-15"], dist="skewt"), params | {"skew": -0.4, "nu": 20})
    through = point.predict([np.nan] * 39 + [1.0]).volatility()
    paths = point.forecast(40, paths=100_000, random_seed=1).simulated["volatility"]
    np.testing.assert_allclose(link(through), link(paths).mean(axis=0), rtol=0.02, atol=0.005)


def test_stochastic_volatility_forgets_across_a_gap(sp500):
    params = {
        "intercept": 0,
        "mean_log_variance": 0,
        "persistence": 0.9,
        "vol_of_vol": 0.3,
        "nu": 9,
    }
    point = fit_at(afts.stochastic_volatility(sp500["2008":"2008-10-15"]), params)
    through = point.predict([np.nan] * 29 + [1.0]).volatility()
    np.testing.assert_allclose(through, point.forecast(30, random_seed=1).volatility(), rtol=0.01)


def test_masking_four_percent_of_days_hardly_moves_the_volatility(shared):
    prices = pd.read_csv(
        shared / "data/panels/sp500_20_prices.csv.gz", index_col=0, parse_dates=True
    )
    y = afts.returns(prices["AMD"], percent=True)[-1500:]
    gaps = y.mask(np.random.default_rng(0).random(len(y)) < 0.04)
    whole, holed = fit(afts.gjr_garch(y)), fit(afts.gjr_garch(gaps))
    change = holed.volatility()["mean"] / whole.volatility()["mean"] - 1
    assert change.notna().sum() == len(holed.y) and change.abs().median() < 0.03
    assert holed.converged and holed.residuals().isna().equals(holed.y.isna())
    assert np.isfinite(holed.check().to_frame().loc[["Ljung-Box", "ARCH-LM", "PIT"], "value"]).all()


def test_later_nan_keeps_its_dates_in_predict_and_update(sp500):
    result = fit(afts.gjr_garch(sp500["2015":"2018-02-01"]), method="advi")
    later = sp500["2018-02-02":"2018-02-07"]
    for given in (masked(later, 0, 1), masked(later, 0, 1).to_numpy()):
        scored = result.predict(given)
        assert scored.y.index.equals(later.index) and scored.summary().loc["dates", "value"] == 2
        np.testing.assert_allclose(scored.volatility()[:3], result.forecast(3).volatility(), 0.01)
    longer = result.update(masked(later, 0, 3), progressbar=False, random_seed=1)
    assert longer.y.index[-4:].equals(later.index) and longer.y.isna().sum() == 2
    assert longer.forecast().index[0] == pd.Timestamp("2018-02-08")


def test_dates_with_no_regressor_are_not_observed(sp500):
    y, x = sp500[:100], np.sqrt(sp500[:100].abs())
    params = {"intercept": 0, "coef": 0.1, "phi": 0.5, "sigma": 1}
    with pytest.warns(afts.DataWarning, match="2 dates inside y have no regressors"):
        model = afts.arma(y, ar=1, x=masked(x, 10).drop(x.index[20]))
    same = afts.arma(masked(y, 10, 20), ar=1, x=masked(x, 10, 20))
    terms = afts.log_likelihood(model, params)
    pd.testing.assert_series_equal(terms, afts.log_likelihood(same, params))
    assert (terms == 0).sum() == 2 and len(terms) == 99


@pytest.mark.parametrize("factory", [afts.setar, afts.lstar, afts.markov_switching])
def test_regime_models_fit_through_gaps(factory):
    y = np.sqrt(afts.datasets.sunspots())
    gaps = masked(y, *np.random.default_rng(0).choice(np.arange(3, 300), 12))
    whole, holed = (fit(factory(series, ar=2)) for series in (y, gaps))
    assert holed.converged
    np.testing.assert_allclose(holed.fitted().corr(whole.fitted()), 1, atol=0.03)


def test_compare_counts_only_observed_dates(sp500):
    y = masked(sp500[-400:], 100, 101, 350)
    fits = {name: fit(getattr(afts, name)(y), method="advi") for name in ("garch", "gjr_garch")}
    table = afts.compare(fits)
    assert (table["dates"] == 397).all() and np.isfinite(table["elpd"]).all()
    table = afts.compare(fits, "lfo", min_observations=300, random_seed=1)
    assert (table["dates"] == 97).all() and np.isfinite(table["elpd"]).all()


def test_a_backtests_windows_may_start_and_end_on_missing_dates(sp500):
    y = masked(sp500[-400:], 50, 298, 299, 320)
    options = {"method": "advi", "random_seed": 1, "progressbar": False}
    scored = afts.backtest(afts.gjr_garch, y, start=300, window=250, **options)
    assert scored.y.equals(y[300:]) and scored.summary().loc["dates", "value"] == 99
    through = fit(afts.gjr_garch(y[50:300]), method="advi").predict(y[298:])
    np.testing.assert_allclose(scored.volatility(), through.volatility()[2:], rtol=0.03)


def test_a_value_at_the_threshold_stays_below_it_after_a_gap(sp500):
    y = masked(sp500[:400].round(0), 5)
    params = {"intercept": [0, 0.5], "phi": [[0.13], [-0.37]], "sigma": [0.7, 1.3]}
    holed, whole = (afts.setar(s, threshold=0, **QUICK) for s in (y, y.fillna(0)))
    np.testing.assert_allclose(*(afts.log_likelihood(m, params)[10:] for m in (holed, whole)))


def test_a_file_keeps_a_run_of_blanks_and_drops_a_holiday(sp500, tmp_path):
    y = masked(sp500[:40], 5, 20, 21, 22, 23, 39)
    y.to_csv(tmp_path / "y.csv")
    read = afts.read_series(tmp_path / "y.csv")
    assert read.index.equals(y.index.delete([5, 39])) and read.isna().sum() == 4


def test_stochastic_volatility_with_leverage_and_lags_fits_through_a_gap(sp500):
    model = afts.stochastic_volatility(masked(sp500[-300:], 200), ar=1, leverage=True)
    assert np.isfinite(fit(model, method="advi").summary()).all(axis=None)


def test_arviz_sees_only_observed_dates(sp500):
    result = fit(afts.gjr_garch(masked(sp500[-300:], 100, 101)))
    assert az.loo(result.idata).n_data_points == 298


def test_an_ma_forecast_soon_after_a_gap(sp500):
    point = fit_at(
        afts.arma(masked(sp500[:99], 97), ma=1), {"theta": 0.9, "intercept": 0, "sigma": 1}
    )
    volatility = point.forecast(4, random_seed=1).volatility()
    np.testing.assert_allclose(volatility[1:], np.hypot(1, 0.9), rtol=0.02)
