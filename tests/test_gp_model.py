"""`gp_beta` at given parameters, as a PyMC model, and on bad input."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from gp_cases import (
    ASSET,
    ASSETS,
    DATES,
    INTERPRETED,
    MANY,
    MARKET,
    ONE,
    OWN,
    QUIET,
    X,
    classical,
    dense_law,
    noise,
    simulated,
)
from scipy import stats

import pymc_afts as afts
from pymc_afts.gp.constancy import least_squares

# At given parameters.


def test_log_likelihood_equals_dense_with_a_lag():
    terms = afts.log_likelihood(classical(ASSET, MARKET, lag=2), ONE)
    assert terms.index.equals(DATES[2:])
    assert terms.sum() == pytest.approx(dense_law(MARKET[:-2], ONE).logpdf(ASSET[2:]), abs=1e-8)


def test_supplied_variances_equal_dense():
    variances = np.exp(X["value"])
    params = {name: value for name, value in ONE.items() if name != "sigma"}
    terms = afts.log_likelihood(afts.gp_beta(ASSET, MARKET, covariance=variances), params)
    assert terms.sum() == pytest.approx(dense_law(MARKET, ONE, variances.to_numpy()).logpdf(ASSET))


def test_every_way_to_supply_a_covariance_agrees():
    matrix = np.outer(MANY["sigma"], MANY["sigma"]) * MANY["correlation"]
    labelled = pd.DataFrame(matrix, ASSETS.columns, ASSETS.columns).iloc[::-1, ::-1]
    by_date = pd.concat(dict.fromkeys(DATES, labelled))
    params = {name: MANY[name] for name in MANY.keys() - {"sigma", "correlation"}}
    expected = afts.log_likelihood(classical(ASSETS, X), MANY)
    for covariance in (matrix, labelled, by_date, np.tile(matrix, (len(DATES), 1, 1))):
        terms = afts.log_likelihood(afts.gp_beta(ASSETS, X, covariance=covariance), params)
        np.testing.assert_allclose(terms, expected)


def test_every_way_to_give_shared_factors_agrees():
    table, params = pd.concat(OWN, axis=1), MANY | {"level": [1.0, 0.5]}
    forms = [table, table.swaplevel(axis=1).iloc[:, [2, 1, 0, 3, 4, 5]], np.dstack([*OWN.values()])]
    expected = afts.log_likelihood(classical(ASSETS, OWN), params)
    for x in forms:
        np.testing.assert_allclose(afts.log_likelihood(classical(ASSETS, x), params), expected)
    assert list(simulated(ASSETS, OWN, params)["beta"]) == ["market", "value"]


def test_dates_are_joined():
    with pytest.warns(UserWarning, match="Dropped 10 dates"):
        model = classical(ASSETS[:300], X[10:])
    assert afts.log_likelihood(model, MANY).index.equals(DATES[10:300])


def test_simulated_paths_have_the_stated_moments():
    x = np.random.default_rng(0).normal(size=(50_000, 2))
    params = ONE | {"amplitude": [1, 2], "length_scale": 2, "path_correlation": -0.6, "nu": 9}
    path = afts.simulate(classical(ASSET, X, dist="t"), params, len(x), random_seed=0, x=x)
    beta = path["beta"].to_numpy()
    np.testing.assert_allclose(np.cov(beta.T), [[1, -1.2], [-1.2, 4]], rtol=0.05)
    assert path["beta"]["market"].autocorr(2) == pytest.approx(0.483, abs=0.03)
    errors = path["y"] - 0.1 - (x * beta).sum(axis=1)
    assert stats.kstest(errors, stats.t(9, scale=0.5 * (7 / 9) ** 0.5).cdf).pvalue > 1e-3


def test_least_squares_equals_numpy_in_both_layouts():
    y, window = ASSETS.to_numpy(), (np.array([50]), np.array([110]))
    expected = np.linalg.lstsq(np.c_[X, np.ones(400)][50:110], y[50:110])[0][:2].T
    np.testing.assert_allclose(least_squares(X.to_numpy()[:, None], y, *window)[0], expected)
    x = np.dstack([*OWN.values()])
    design = np.c_[x[50:110].reshape(-1, 2), np.tile(np.eye(3), (60, 1))]
    expected = np.linalg.lstsq(design, y[50:110].ravel())[0][:2]
    np.testing.assert_allclose(least_squares(x, y, *window)[0, 0], expected)


# As PyMC models.


@pytest.mark.parametrize("x", [X, OWN], ids=["own betas", "shared betas"])
def test_the_latent_form_integrates_to_the_collapsed_one(x):
    """beta is linear in the Latent form's standard normals, which gives y's law in closed form."""
    params = MANY if x is X else MANY | {"level": [1.0, 0.5]}
    y, options = ASSETS[:20], {"priors": params, "kernel": "expquad"}
    model = afts.gp_beta(y, x, **options)
    (shocks,) = model.free_RVs
    outputs = [model["beta"], model.logp(model["y"])]
    beta_and_logp = model.compile_fn(model.replace_rvs_by_values(outputs), **INTERPRETED)
    zero = model.initial_point()[shocks.name]
    factors = X[:20].to_numpy()[:, None] if x is X else np.dstack([*OWN.values()])[:20]

    def mean(z):
        beta = beta_and_logp({shocks.name: z.reshape(zero.shape)})[0].reshape(20, -1, 2)
        return (params["intercept"] + (factors * beta).sum(axis=-1)).ravel()

    slope = np.array([mean(z) for z in np.eye(zero.size)]) - mean(zero)
    errors = np.kron(np.eye(20), np.outer(MANY["sigma"], MANY["sigma"]) * MANY["correlation"])
    given_beta = stats.multivariate_normal(mean(zero), errors).logpdf(y.to_numpy().ravel())
    assert beta_and_logp({shocks.name: zero})[1] == pytest.approx(given_beta)
    law = stats.multivariate_normal(mean(zero), slope.T @ slope + errors)
    collapsed = afts.gp_beta(y, x, collapse=True, **options)
    total = collapsed.logp().eval(**INTERPRETED)
    # The Latent form adds a jitter of 1e-6 to the paths' correlation.
    assert total == pytest.approx(law.logpdf(y.to_numpy().ravel()), rel=1e-4)


@pytest.mark.parametrize("collapse", [False, True])
def test_prior_predictive_draws_have_the_dense_covariance(collapse):
    model = afts.gp_beta(ASSET[:20], MARKET, priors=ONE, collapse=collapse)
    draws, law = (
        pm.draw(model["y"], 1000, random_seed=0, **INTERPRETED),
        dense_law(MARKET[:20], ONE),
    )
    z = np.linalg.solve(np.linalg.cholesky(law.cov), (draws - law.mean).T)
    assert abs(z @ z.T / 1000 - np.eye(20)).max() < 5 * np.sqrt(2 / 1000)


def test_pm_sample_draws_beta_from_the_latent_form():
    y = simulated(ASSET, MARKET, ONE)["y"][:20]
    model = afts.gp_beta(y, MARKET, priors=ONE)
    idata = pm.sample(300, tune=200, chains=2, model=model, **QUIET)
    exact = afts.fit(afts.gp_beta(y, MARKET, priors=ONE), **QUIET).betas()["mean"]
    assert idata["posterior"]["beta"].dims == ("chain", "draw", "date")
    spread = idata["posterior"]["beta"].std(("chain", "draw")).to_numpy()
    assert (abs(afts.Fit.from_idata(model, idata).betas()["mean"] - exact) < 0.3 * spread).all()


def test_the_correlation_prior_is_lkj():
    prior = {"correlation": afts.Prior("LKJCorr", n=4, eta=3)}
    model = afts.gp_beta(noise(*"abcd", seed=5), MARKET, priors=prior)
    draws = pm.draw(model["correlation"], 2000, random_seed=0, **INTERPRETED)
    for i, j in zip(*np.tril_indices(4, -1), strict=True):
        assert stats.kstest(draws[:, i, j], stats.beta(4, 4, -1, 2).cdf).pvalue > 1e-3


def test_rescaling_the_level_leaves_its_prior_alone():
    priors = {name: ONE[name] for name in ONE.keys() - {"level"}}
    model = afts.gp_beta(ASSET, MARKET, priors=priors, collapse=True)
    (raw,) = model.free_RVs
    outputs = model.replace_rvs_by_values([raw, model.logp(raw)])
    at = model.compile_fn(outputs, **INTERPRETED)
    (first, logp), (second, _) = (at({model.value_vars[0].name: np.array(z)}) for z in (1.0, 2.0))
    assert logp == pytest.approx(stats.logistic.logpdf(first) + np.log(second - first))


def test_the_latent_form_refuses_long_series_and_names_the_way_out():
    x = np.random.default_rng(0).normal(size=(2, 5000))
    with pytest.raises(ValueError, match="collapse=True"):
        pm.draw(classical(*x)["beta"], **INTERPRETED)


# Bad input.


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kernel": "rbf"}, "kernel must be one of"),
        ({"dist": "cauchy"}, "dist must be one of"),
        ({"dist": "skewt"}, "law is of one series"),
        ({"variance": "stochastic_volatility"}, "not a hidden one"),
        ({"variance": "arima"}, "variance must be one of"),
        ({"variance": "garch", "priors": {"sigma": 1}}, "prior on sigma needs"),
        ({"variance": "garch", "collapse": False}, "pm.gp.Latent, needs"),
        ({"variance": "garch", "covariance": np.eye(3)}, "known covariance needs"),
        ({"y": ASSETS.assign(b=np.nan)}, "'b' of y has no values"),
        ({"y": ASSETS.assign(b=ASSETS["b"][:5])}, "'b'.*5 observations"),
        ({"kernel": pm.gp.cov.Linear(1, 0.0)}, "must be stationary"),
        ({"kernel": pm.gp.cov.Matern32(2, ls=5)}, "input_dim is 1"),
        ({"kernel": pm.gp.cov.Matern32(1, ls=5), "priors": {"length_scale": 1}}, "no parameter"),
        ({"kernel": pm.gp.cov.Matern32(1, ls=5), "x": noise(*range(8))}, "3,200 rows"),
        ({"lag": -1}, "lag must be a whole number"),
        ({"x": None}, "x is needed"),
        ({"x": X.assign(value=0.0)}, "'value' of x is zero"),
        ({"x": X.mask(X > 2.5, np.inf)}, "infinite"),
        ({"x": X[::-1]}, "not sorted"),
        ({"x": X.to_numpy()[1:]}, "399 rows"),
        ({"x": X.set_axis(["f", "f"], axis=1)}, "two columns named 'f'"),
        ({"x": OWN | {"value": OWN["value"][["a", "b"]]}}, r"lacks \('c', 'value'\)"),
        ({"y": ASSETS.assign(b=1.0)}, "'b'.*constant"),
        ({"y": ASSETS[:5]}, "at least 20"),
        ({"y": noise(*range(41))}, "number of assets"),
        ({"x": noise(*range(6)), "kernel": "expquad"}, "504 states"),
        ({"covariance": "full"}, "covariance must be one of"),
        ({"covariance": np.ones((3, 3))}, "positive definite"),
        ({"covariance": ASSETS}, "positive definite at 2020"),
        ({"covariance": np.eye(3), "priors": {"sigma": 1}}, "fixes sigma"),
        ({"priors": {"rho": 1}}, "no parameter 'rho'"),
        ({"priors": {"length_scale": 0}}, "length_scale must lie between"),
        ({"priors": {"correlation": -0.9}}, "positive definite correlation"),
        ({"priors": {"correlation": afts.Prior("Normal")}}, "LKJCorr"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, message):
    with pytest.raises(ValueError, match=message):
        afts.gp_beta(**{"y": ASSETS, "x": X} | changes)
