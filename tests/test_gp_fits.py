"""Fits of `gp_beta`, and the results drawn from them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gp_cases import (
    ASSET,
    ASSETS,
    DATES,
    MANY,
    MARKET,
    ONE,
    OWN,
    QUIET,
    X,
    classical,
    dense_law,
    matern32,
    simulated,
)
from scipy import stats

import pymc_afts as afts

REFERENCE = Path(__file__).parents[2] / "shared" / "data" / "benchmarks" / "gp_simulated.csv"


def assert_recovers(fit, truth):
    for name, value in fit.source.spec.as_values(truth).items():
        draws = fit.draws[name]
        assert (abs(draws.mean(axis=0) - value) <= 4 * draws.std(axis=0) + 1e-12).all(), name


@pytest.fixture(scope="module")
def one():
    truth = simulated(ASSET, MARKET, ONE)
    return afts.fit(classical(truth["y"][:300], MARKET), **QUIET), truth


@pytest.fixture(scope="module")
def many():
    truth = simulated(ASSETS, X, MANY)
    return afts.fit(classical(truth["y"][:350], X), **QUIET), truth


@pytest.mark.skipif(not REFERENCE.exists(), reason="The outside benchmark data are absent.")
def test_the_posterior_matches_quadrature():
    data = pd.read_csv(REFERENCE)
    priors = {
        "level": 0,
        "intercept": 0,
        "length_scale": afts.Prior("InverseGamma", alpha=5, beta=5),
        "amplitude": afts.Prior("Normal", mu=0.5, sigma=1),
        "sigma": afts.Prior("HalfNormal", sigma=1),
    }
    model = afts.gp_beta(data["y"], data["x"], kernel="expquad", priors=priors)
    table = afts.fit(model, **QUIET).summary()
    exact = {"length_scale": (0.9607, 0.0958), "amplitude": (0.2571, 0.0267)}
    for name, (mean, sd) in (exact | {"sigma": (0.0371, 0.0061)}).items():
        error = 4 * sd / np.sqrt(table["ess_bulk"][name])
        assert table.loc[name, ["mean", "sd"]].tolist() == pytest.approx([mean, sd], abs=error)


def test_one_beta_is_recovered_better_than_by_any_rolling_window(one):
    fit, truth = one[0], one[1][:300]
    assert fit.check().converged
    assert_recovers(fit, ONE)
    betas, y = fit.betas(), truth["y"]
    assert list(betas) == ["mean", "lower", "upper"]
    assert truth["beta"].between(betas["lower"], betas["upper"]).mean() > 0.7
    for window in (10, 20, 40, 80):
        options = {"window": window, "center": True, "min_periods": 5}
        rolling = y.rolling(**options).cov(MARKET[:300]) / MARKET[:300].rolling(**options).var()
        assert ((betas["mean"] - truth["beta"]) ** 2).mean() < (
            (rolling - truth["beta"]) ** 2
        ).mean()


def test_check_says_whether_beta_moves(one):
    assert "Beta moves" in one[0].check().to_frame()["message"]["Model"]
    constant = afts.fit(afts.gp_beta(MARKET + ASSET, MARKET), **QUIET)
    assert "no sign of moving" in constant.check().to_frame()["message"]["Model"]


def test_advi_is_near_nuts(one):
    fit = one[0]
    quick = afts.fit(fit.model, "advi", **QUIET).summary()
    assert (abs(quick["mean"] - fit.summary()["mean"]) < 0.5 * fit.summary()["sd"]).all()


def test_units_do_not_matter(one):
    fit = one[0]
    scaled = afts.fit(classical(fit.y / 100, 10 * MARKET), **QUIET)
    np.testing.assert_allclose(1000 * scaled.betas()["mean"], fit.betas()["mean"], atol=0.01)


@pytest.mark.parametrize("extra", [{}, {"nu": 5}], ids=["normal", "t"])
def test_later_data_change_no_earlier_prediction(extra):
    options = {"priors": ONE | extra, "dist": "t" if extra else "normal"}
    changed = ASSET.where(DATES[200] > DATES, 3 - ASSET)
    draws = {name: np.array([value], float) for name, value in (ONE | extra).items()}
    sources = [
        afts.gp_beta(y, MARKET, **options)["y"].owner.op.origin.source for y in (ASSET, changed)
    ]
    first, second = (next(source.spec.predicted(source.data, draws)) for source in sources)
    for before, after in zip(first, second, strict=True):
        np.testing.assert_array_equal(before[:201], after[:201])
    assert (first.beta[201] != second.beta[201]).all()


def test_predictions_and_forecasts_equal_dense_conditioning():
    fit = afts.fit(afts.gp_beta(ASSET[:50], MARKET, lag=1, priors=ONE), **QUIET)
    law = dense_law(MARKET[:50], ONE)
    gain = np.linalg.solve(law.cov[:49, :49], law.cov[:49, 49])
    mean = law.mean[49] + gain @ (ASSET[1:50] - law.mean[:49])
    exact = stats.norm(mean, np.sqrt(law.cov[49, 49] - gain @ law.cov[:49, 49]))
    scored = fit.predict(ASSET[50:60], x=MARKET)
    assert scored.log_score.iloc[0] == pytest.approx(exact.logpdf(ASSET.iloc[50]))
    assert scored.value_at_risk(0.01).iloc[0] == pytest.approx(-exact.ppf(0.01))
    # With a lag, the first date ahead needs no future factor.
    ahead = fit.forecast(1, random_seed=0)
    assert ahead.value_at_risk(0.01).iloc[0] == pytest.approx(-exact.ppf(0.01), abs=0.01)
    with pytest.raises(ValueError, match="pass x="):
        fit.forecast(2).value_at_risk()


def test_tomorrows_beta_needs_no_factors():
    fit = afts.fit(afts.gp_beta(ASSET[:50], MARKET, priors=ONE), **QUIET)
    law, paths = dense_law(MARKET[:50], ONE), matern32(51, ONE)[50]
    linked = paths[:50] * MARKET.to_numpy()[:50]
    gain = np.linalg.solve(law.cov, linked)
    exact = stats.norm(1 + gain @ (ASSET[:50] - law.mean), np.sqrt(paths[50] - gain @ linked))
    ahead, expected = fit.forecast(1, random_seed=0), [exact.mean(), *exact.interval(0.9)]
    np.testing.assert_allclose(ahead.betas().iloc[0], expected, atol=0.08 * exact.std())
    assert "upper" in repr(ahead)
    for figure in (ahead.mean, ahead.volatility, ahead.summary, lambda: ahead.paths):
        with pytest.raises(ValueError, match="pass x="):
            figure()
    scored = fit.predict(ASSET[50:55], x=MARKET).betas()
    assert list(scored) == ["mean", "lower", "upper"]
    np.testing.assert_allclose(scored.loc[DATES[50]], expected)


def test_a_backtest_hedges_better_than_static_and_rolling_betas(one):
    table = afts.backtest(afts.gp_beta, one[1]["y"], MARKET, start=200, refit_every=100, **QUIET)
    gp, *others = (table.summary()["value"][f"hedge_effectiveness_{k}"] for k in table.hedged)
    assert len(others) == 2
    assert gp > max(others)
    hedged = table.y - table.betas()["mean"] * MARKET[200:]
    assert 1 - hedged.var() / table.y.var() == pytest.approx(gp)


def test_the_full_model_recovers_parameters_correlations_and_paths(many):
    fit, truth = many
    assert fit.check().converged
    assert_recovers(fit, MANY)
    assert fit.summary()["lower"]["path_correlation[market, value]"] > 0.3
    betas, true = fit.betas(), truth["beta"][:350].to_numpy()
    assert list(betas["mean"])[:3] == [("a", "market"), ("a", "value"), ("b", "market")]
    assert ((betas["lower"] < true) & (true < betas["upper"])).mean(axis=None) == pytest.approx(
        0.9, abs=0.06
    )
    assert fit.beta_paths().dims == ("draw", "date", "asset", "factor")


def test_portfolio_risk_agrees_with_its_own_paths(many):
    ahead, weights = many[0].forecast(2, x=X[350:352], random_seed=0), {"a": 1, "b": -2}
    totals = (ahead.paths["a"] - 2 * ahead.paths["b"]).sum()
    risk = ahead.value_at_risk(0.05, cumulative=True, weights=weights).iloc[-1]
    assert (totals < -risk).mean() == pytest.approx(0.05, abs=0.007)
    assert ahead.betas().index.equals(DATES[350:352])
    scored = many[0].predict(many[1]["y"][350:], x=X)
    pd.testing.assert_frame_equal(scored.betas()[:1], ahead.betas()[:1], atol=0.02)


def test_a_saved_fit_gives_the_same_results(tmp_path):
    params = MANY | {"level": [1.0, 0.5]}
    fit = afts.fit(afts.gp_beta(ASSETS[:300], OWN, priors=params), **QUIET)
    fit.save(tmp_path / "fit.nc")
    loaded = afts.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.betas(), fit.betas())
    scores = [each.predict(ASSETS[300:], x=OWN).log_score for each in (fit, loaded)]
    pd.testing.assert_series_equal(*scores)


def test_t_errors_match_quadrature_and_resist_an_outlier():
    """With a constant beta the likelihood is a product of t densities."""
    y = (MARKET + 0.5 * stats.t(4).rvs(400, random_state=0))[:100].copy()
    y.iloc[MARKET[:100].argmax()] += 30
    priors = {"intercept": 0, "amplitude": 0, "length_scale": 10, "sigma": 0.7}
    priors |= {"level": afts.Prior("Normal", sigma=2), "nu": afts.Prior("Gamma", alpha=4, beta=0.5)}
    table = afts.fit(afts.gp_beta(y, MARKET, dist="t", priors=priors), **QUIET).summary()
    level, nu = np.meshgrid(np.linspace(0.5, 1.5, 80), np.linspace(2.02, 15, 150))
    errors = y.to_numpy()[:, None, None] - MARKET.to_numpy()[:100, None, None] * level
    log_weight = stats.t.logpdf(errors, nu, scale=0.7 * np.sqrt(1 - 2 / nu)).sum(axis=0)
    weight = np.exp(log_weight) * stats.norm.pdf(level, scale=2) * stats.gamma.pdf(nu, 4, scale=2)
    for name, grid in {"level": level, "nu": nu}.items():
        error = 4 * table["sd"][name] / np.sqrt(table["ess_bulk"][name])
        assert table["mean"][name] == pytest.approx(np.average(grid, weights=weight), abs=error)
