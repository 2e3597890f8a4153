"""`gp_beta` with a moving variance and fat tails, against plain loops and dense algebra."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from gp_cases import (
    ASSET,
    ASSETS,
    INTERPRETED,
    MANY,
    MANY_MOVING,
    MARKET,
    MOVING,
    ONE,
    OWN,
    QUIET,
    X,
    matern32,
    simulated,
    with_gaps,
)
from helpers import fit_at
from scipy import stats

import pymc_afts as afts
from pymc_afts.components.variances import VARIANCES, Garch

SHARED = MANY_MOVING | {"level": [1.0, 0.5]}
LAYOUTS = {
    "one": (ASSET, MARKET, MOVING),
    "own betas": (ASSETS, X, MANY_MOVING),
    "shared betas": (ASSETS, OWN, SHARED),
}
every_layout = pytest.mark.parametrize(("y", "x", "params"), LAYOUTS.values(), ids=LAYOUTS)


def without(params, *names):
    return {name: value for name, value in params.items() if name not in names}


def residual_variance(y, x):
    y, x = y.dropna(), x[y.dropna().index]
    return (y - np.polyval(np.polyfit(x, y, 1), x)).var(ddof=0)


def error_variances(y, x, p, backcast, relative_sd=1.0):
    """The documented GARCH. On a missing date the squared shock is its expectation."""
    omega, (alpha,), (beta,) = (p[f"variance::{name}"] for name in ("omega", "alpha", "beta"))
    h, variances = omega + (alpha + beta) * backcast, []
    for residual, factor in zip(y - p["intercept"] - p["level"] * x, x, strict=True):
        variances.append(relative_sd**2 * h + (p["white_noise"] * factor) ** 2)
        square = residual**2 / (variances[-1] + (p["amplitude"] * factor) ** 2)
        h = omega + (alpha * (1 if np.isnan(square) else square) + beta) * h
    return np.array(variances)


def one_step_errors(y, x, p, variances):
    """Each date's error and sd, by conditioning on earlier dates with their outliers' weights."""
    x, residual = x.to_numpy(), (y - p["intercept"] - p["level"] * x).to_numpy()
    signal = np.outer(x, x) * matern32(len(x), p)
    square = residual**2 / (variances + signal.diagonal())
    noise = variances * (p["nu"] - 2 + square) / (p["nu"] + 1)
    for t in range(len(y)):
        past = np.flatnonzero(~np.isnan(residual[:t]))
        gain = np.linalg.solve(signal[np.ix_(past, past)] + np.diag(noise[past]), signal[past, t])
        spread = signal[t, t] - gain @ signal[past, t] + variances[t]
        yield residual[t] - gain @ residual[past], np.sqrt(spread)


def test_with_normal_errors_the_likelihood_is_exact():
    y, params = with_gaps(ASSET), without(MOVING, "nu")
    variances = error_variances(y, MARKET, params, residual_variance(y, MARKET))
    x, seen = MARKET.to_numpy(), y.notna().to_numpy()
    covariance = np.outer(x, x) * matern32(len(x), params) + np.diag(variances)
    law = stats.multivariate_normal(0.1 + x[seen], covariance[np.ix_(seen, seen)])
    terms = afts.log_likelihood(afts.gp_beta(y, MARKET, dist="normal"), params)
    assert terms.sum() == pytest.approx(law.logpdf(y[seen]), abs=1e-7)
    assert (terms[~seen] == 0).all()


@pytest.mark.parametrize("covariance", ["lkj", "diagonal"])
def test_t_terms_of_several_assets_equal_dense_conditioning(covariance):
    y, x, relative = with_gaps(ASSETS[:60]), MARKET[:60], MANY_MOVING["relative_sd"]
    correlation = np.array(MANY_MOVING["correlation"]) if covariance == "lkj" else np.eye(3)
    backcast = stats.gmean([residual_variance(y[asset], x) for asset in y])
    each = [
        list(one_step_errors(y[a], x, MOVING, error_variances(y[a], x, MOVING, backcast, sd)))
        for a, sd in zip(y, relative, strict=True)
    ]
    expected = []
    for error, sd in np.transpose(each, (1, 2, 0)):
        seen = ~np.isnan(error)
        shape = (np.outer(sd, sd) * correlation)[np.ix_(seen, seen)] * 4 / 6
        expected.append(seen.any() and stats.multivariate_t(None, shape, 6).logpdf(error[seen]))
    params = MOVING | {"relative_sd": relative} | {"correlation": correlation}
    params = params if covariance == "lkj" else without(params, "correlation")
    terms = afts.log_likelihood(afts.gp_beta(y, x, covariance=covariance), params)
    np.testing.assert_allclose(terms, expected, atol=1e-8)


def test_shared_betas_equal_the_classical_model_given_their_variances():
    y, own = with_gaps(ASSETS), {"market": OWN["market"]}
    params = without(MOVING, "nu") | {"variance::alpha": [0.0], "variance::beta": [0.0]}
    relative, correlation = np.array([0.8, 1, 1.25]), np.array(MANY_MOVING["correlation"])
    sd = np.sqrt(0.02 * relative**2 + (0.2 * OWN["market"].to_numpy()) ** 2)
    known = afts.gp_beta(y, own, covariance=sd[:, None] * sd[..., None] * correlation)
    params |= {"relative_sd": relative, "correlation": correlation}
    np.testing.assert_allclose(
        afts.log_likelihood(afts.gp_beta(y, own, dist="normal"), params),
        afts.log_likelihood(known, without(ONE, "sigma")),
    )


@every_layout
def test_the_sampled_density_and_its_gradient_are_those_of_the_terms(y, x, params):
    y, rng = with_gaps(y[:60]), np.random.default_rng(0)
    model = afts.gp_beta(y, x)
    point = {k: v + rng.normal(0, 0.3, v.shape) for k, v in model.initial_point().items()}
    values = model.replace_rvs_by_values([model[name] for name in params])
    outputs = [
        model.logp(model["y"]),
        pm.pytensorf.gradient(model.logp(model["y"]), model.value_vars),
    ]
    at = model.compile_fn([*outputs, *values], inputs=model.value_vars, **INTERPRETED)
    total, gradient, *values = at(point)
    terms = afts.log_likelihood(model, dict(zip(params, values, strict=True)))
    assert total == pytest.approx(terms.sum(), abs=1e-8)
    step = {v.name: 1e-6 * rng.normal(size=point[v.name].shape) for v in model.value_vars}
    up, down = (at({k: point[k] + sign * step[k] for k in point})[0] for sign in (1, -1))
    expected = gradient @ np.concatenate([np.ravel(one) for one in step.values()])
    assert (up - down) / 2 == pytest.approx(expected, rel=1e-5)


@every_layout
def test_simulation_and_filter_agree(y, x, params):
    rng = np.random.default_rng(0)
    shape = () if x is MARKET else (2,) if x is X else (3, 2)
    x = rng.normal(size=(4000, *shape))
    model = afts.gp_beta(rng.normal(size=(4000, *y.shape[1:])), x)
    path = afts.simulate(model, params, random_seed=1)["y"]
    for _, pit in pd.DataFrame(fit_at(afts.gp_beta(path, x), params).pit()).items():
        assert stats.kstest(pit, "uniform").pvalue > 1e-3
        assert abs(abs(pit - 0.5).autocorr()) < 4 / np.sqrt(4000)


@every_layout
def test_pymc_draws_follow_the_same_equation(y, x, params):
    """With normal errors, the one-step residuals of any draw are independent standard normals."""
    params = without(params, "nu")
    model = afts.gp_beta(y, x, dist="normal", priors=params)
    residuals = []
    for draw in pm.draw(model["y"], 5, random_seed=0, **INTERPRETED):
        drawn = afts.gp_beta(
            type(y)(draw, y.index).set_axis(y.axes[-1], axis=y.ndim - 1), x, dist="normal"
        )
        residuals.append(fit_at(drawn, params).residuals()[20:].to_numpy().ravel())
    assert stats.kstest(np.concatenate(residuals), "norm").pvalue > 1e-3


@every_layout
def test_later_dates_with_gaps_continue_the_filter(y, x, params):
    y = with_gaps(simulated(y, x, params)["y"])
    scored = fit_at(afts.gp_beta(y[:300], x), params).predict(y[300:], x=x)
    # The two start from different variances, which 300 dates have all but forgotten.
    whole = afts.log_likelihood(afts.gp_beta(y, x), params)
    np.testing.assert_allclose(scored.log_score.fillna(0), whole[300:], atol=1e-4)


def test_a_holiday_of_the_factors_too_is_a_missing_date():
    holidays = ASSET.index.isin(ASSET.index[[50, 310]])
    y, x = ASSET.mask(holidays), MARKET.mask(holidays)
    with_x, without_x = (
        fit_at(afts.gp_beta(y[:300], one), MOVING).predict(y[300:], x=one) for one in (MARKET, x)
    )
    pd.testing.assert_series_equal(with_x.log_score, without_x.log_score)
    assert without_x.summary()["value"]["hedge_effectiveness_rolling"] < 1


def test_an_update_may_bring_the_first_gap():
    y = with_gaps(ASSETS[300:340])
    fit = afts.fit(afts.gp_beta(ASSETS[:300], X, priors=MANY_MOVING))
    longer = fit.update(y, x=X, progressbar=False)
    assert longer.y[300:].equals(y)
    total = longer.model.logp().eval(**INTERPRETED)
    assert total == pytest.approx(afts.log_likelihood(longer.model, {}).sum())


def test_forecasts_agree_with_predictions_and_with_their_own_paths():
    y = simulated(ASSETS, X, MANY_MOVING)["y"]
    fit = fit_at(afts.gp_beta(y[:380], X), MANY_MOVING)
    ahead = fit.forecast(10, x=X[380:390], paths=100_000, random_seed=0)
    first = fit.predict(y[380:382], x=X).volatility().iloc[0]
    np.testing.assert_allclose(ahead.volatility().iloc[0], first, rtol=0.005)
    np.testing.assert_allclose(ahead.volatility(), ahead.simulated["y"].std(axis=0), rtol=0.025)


def test_distant_volatility_does_not_depend_on_the_seed():
    heavy = {"variance::alpha": [0.12], "variance::beta": [0.87], "nu": 3.5, "amplitude": 0.2}
    fit = fit_at(afts.gp_beta(ASSET[:150], MARKET), MOVING | heavy)
    last = [
        fit.forecast(250, x=MARKET[150:], random_seed=s).volatility().iloc[-1] for s in range(5)
    ]
    assert np.ptp(last) < 0.03 * np.median(last)
    ahead = (fit.forecast(10, x=MARKET[150:], random_seed=seed) for seed in range(3))
    risks = [one.value_at_risk(cumulative=True).iloc[-1] for one in ahead]
    assert np.ptp(risks) < 0.05 * np.median(risks)


@dataclass(frozen=True)
class Capped(Garch):
    """A user's equation."""

    def impact(self, shock, variance, p):
        return super().impact(shock.clip(-1, 1), variance, p)


PARTS = [(name, "skewt") for name, part in VARIANCES.items() if not part.is_latent]


@pytest.mark.parametrize(("variance", "dist"), [*PARTS, (Capped(), "t"), ("garch", "ged")], ids=str)
def test_every_variance_and_law_predicts_and_forecasts(variance, dist):
    model = afts.gp_beta(with_gaps(ASSET[:100]), MARKET, variance=variance, dist=dist)
    names = model["y"].owner.op.origin.source.spec.shapes
    values = pm.draw([model[name] for name in names], random_seed=0, **INTERPRETED)
    fit = fit_at(model, dict(zip(names, values, strict=True)))
    ahead = fit.forecast(3, x=MARKET[100:103], random_seed=0).value_at_risk(0.05)
    scored = fit.predict(ASSET[100:103], x=MARKET).value_at_risk(0.05)
    assert ahead.iloc[0] == pytest.approx(scored.iloc[0], abs=0.03)


@pytest.mark.parametrize("dist", ["normal", "t"])
def test_given_beta_the_latent_form_scores_the_observed_entries(dist):
    y, params = with_gaps(ASSETS[:50]), MANY | ({"nu": 5} if dist == "t" else {})
    model = afts.gp_beta(y, X, dist=dist, priors=params)
    terms = model.compile_logp([model["y"]], sum=False, **INTERPRETED)(model.initial_point())[0]
    errors = y.to_numpy() - MANY["intercept"] - X[:50].to_numpy() @ np.transpose(MANY["level"])
    covariance = np.outer(MANY["sigma"], MANY["sigma"]) * MANY["correlation"]
    for term, error in zip(terms, errors, strict=True):
        seen = ~np.isnan(error)
        shape = covariance[np.ix_(seen, seen)] * (0.6 if dist == "t" else 1)
        law = seen.any() and stats.multivariate_t(None, shape, params.get("nu", np.inf))
        assert term == pytest.approx(law.logpdf(error[seen]) if law else 0)


def test_the_defaults_follow_the_variance():
    def names(**options):
        return set(afts.gp_beta(ASSET, MARKET, **options).named_vars)

    assert {"variance::beta", "nu", "white_noise"} <= names()
    assert "beta" not in names()
    for options in {"variance": "constant"}, {"collapse": False}, {"priors": {"sigma": 1}}:
        assert names(**options) & {"beta", "variance::beta", "nu", "white_noise"} == {"beta"}


@pytest.mark.filterwarnings("ignore::pymc_afts.ConvergenceWarning")
def test_several_assets_with_a_late_start_are_recovered():
    params = MOVING | {k: MANY_MOVING[k] for k in ("relative_sd", "correlation")}
    truth = simulated(ASSETS, MARKET, params)
    y = truth["y"].assign(b=truth["y"]["b"][250:])
    fit = afts.fit(afts.gp_beta(y, MARKET), "advi", **QUIET)
    assert len(fit.dates) == 400
    for name, value in fit.source.spec.as_values(params).items():
        draws = fit.draws[name]
        assert (abs(draws.mean(axis=0) - value) <= 4 * draws.std(axis=0) + 1e-12).all(), name
    betas, true = fit.betas(), truth["beta"].to_numpy()
    assert ((betas["lower"] < true) & (true < betas["upper"])).mean(axis=None) > 0.8


@pytest.mark.filterwarnings("ignore::pymc_afts.ConvergenceWarning")
def test_real_residuals_are_not_taken_for_a_moving_beta(shared):
    from gp import daily, stock_study

    returns, market = daily("sp500_20"), daily("sp500_index")
    each = [stock_study(returns.iloc[:, i], market, i) for i in range(3)]
    means = pd.DataFrame(each).mean()
    assert means["Constant beta said to move"] == 0
    assert means["Moving beta found"] > 0.5
    assert means["1% VaR breached"] < 0.02
    assert means["Hedged, GP"] > means["EWMA 0.94"]
