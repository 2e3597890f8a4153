import numpy as np
import pymc as pm
import pytest
from helpers import fit, moments
from scipy import stats

import pymc_afts as afts
from pymc_afts import Prior

WIDE = Prior("Normal", sigma=2)
ARTICLE = {
    "omega": Prior("Normal"),
    "alpha": Prior("Normal"),
    "beta": Prior("Normal"),
    "gamma": WIDE,
    "delta": WIDE,
}


def draw(model, *names):
    return pm.draw([model[name] for name in names], 200, random_seed=1, mode="FAST_COMPILE")


@pytest.mark.parametrize("priors", [None, ARTICLE, {"gamma": [-0.1, 0.2], "delta": WIDE}])
def test_each_regime_is_positive_and_their_average_stationary(sp500, priors):
    model = afts.tar_garch(sp500, p=2, q=2, priors=priors)
    if priors and not isinstance(priors["gamma"], Prior):
        alpha, beta, delta = draw(model, "alpha", "beta", "delta")
        gamma = np.array(priors["gamma"])
    else:
        alpha, beta, delta, gamma = draw(model, "alpha", "beta", "delta", "gamma")
    assert min(a.min() for a in (alpha, alpha + gamma, beta, beta + delta)) >= 0
    assert (alpha + beta + (gamma + delta) / 2).sum(axis=1).max() < 1
    assert delta.min() < 0 < delta.max()


def test_star_arch_is_positive_in_both_regimes(sp500):
    names = "omega", "gamma0", "alpha", "gamma1", "persistence"
    for priors in (None, {"gamma0": WIDE, "gamma1": WIDE}):
        omega, gamma0, alpha, gamma1, total = draw(afts.star_arch(sp500, 2, priors=priors), *names)
        assert min(a.min() for a in (omega, omega + gamma0, alpha, alpha[:, 0] + gamma1)) >= 0
        np.testing.assert_allclose(total, alpha.sum(axis=1) + gamma1 / 2)


@pytest.mark.parametrize(
    "factory", [afts.garch, afts.star_arch, afts.igarch, afts.egarch, afts.arma]
)
def test_variance_regressors_keep_it_positive_and_may_be_shifted(sp500, factory):
    x = np.sin(np.arange(100) / 9)
    paths = [draw(factory(sp500[:100], variance_x=x + shift), "y")[0] for shift in (0, 20)]
    assert np.isfinite(paths[0]).all()
    np.testing.assert_allclose(*paths, rtol=1e-5)


def test_the_default_mean_is_stationary_and_invertible(sp500):
    phi, theta = draw(afts.arma(sp500, ar=4, ma=3), "phi", "theta")
    for row in [*-phi, *theta]:
        assert abs(np.roots([1, *row])).max() < 1


def test_long_run_moments_of_an_ar(sp500):
    from statsmodels.tsa.arima_process import arma_acovf

    names = "intercept", "phi", "sigma", "unconditional_mean", "unconditional_sd"
    for c, phi, sigma, mean, sd in list(zip(*draw(afts.arma(sp500, ar=3), *names), strict=True))[
        :10
    ]:
        assert mean == pytest.approx(c / (1 - phi.sum()))
        assert sd**2 == pytest.approx(arma_acovf(np.r_[1, -phi], [1], sigma2=sigma**2)[0])


def test_long_run_sd_of_an_ma(sp500):
    theta, sigma, sd = draw(afts.arma(sp500, ma=2), "theta", "sigma", "unconditional_sd")
    np.testing.assert_allclose(sd**2, sigma**2 * (1 + (theta**2).sum(axis=1)))


def test_the_articles_priors_fit(series):
    result = fit(afts.tar_garch(series["ibm"][:2500], dist="normal", priors=ARTICLE))
    assert result.check().converged


def test_priors_are_in_the_datas_units_and_numbers_fix(sp500):
    priors = {
        "omega": Prior("LogNormal", mu=np.log(7e-6), sigma=0.01),
        "intercept": 0,
        "beta": 0.85,
    }
    result = fit(afts.garch(sp500[:500] / 100, priors=priors))
    assert moments(result, "omega")[0] == pytest.approx(7e-6, rel=0.01)
    assert "beta[0]" not in result.summary().index
    assert (result.draws["beta"] == 0.85).all() and result.draws["alpha"].max() < 0.15


def test_any_object_with_create_variable_is_a_prior(sp500):
    class Narrow:
        def create_variable(self, name):
            return pm.Normal(name, 9, 0.01)

    (nu,) = draw(afts.garch(sp500, priors={"nu": Narrow()}), "nu")
    assert nu.mean() == pytest.approx(9, abs=0.01)


def test_riskmetrics_has_nothing_to_fit(sp500):
    model = afts.igarch(sp500, dist="normal", priors={"omega": 0, "alpha": 0.06, "intercept": 0})
    expected = np.sqrt((sp500**2).ewm(alpha=0.06, adjust=False).mean().shift())
    np.testing.assert_allclose(fit(model).volatility()["mean"][500:], expected[500:])
    assert "All parameters fixed" in repr(fit(model)) and fit(model).check().converged


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"mu": 0}, "Priors can be given for intercept, omega, alpha"),
        ({"nu": 2}, "nu must lie between 2"),
        ({"alpha": 0.3, "beta": 0.9}, "persistence of"),
        ({"beta": 0.9, "gamma": -0.3}, "persistence of 1.05"),
        ({"alpha": 0.1, "gamma": -0.2}, "must not be negative"),
        ({"alpha": 0.1, "persistence": 0.9}, "not on both"),
        ({"alpha": Prior("Normal", mu=[0, 0, 0])}, "shape"),
        ({"omega": "wide"}, "omega must be numbers"),
    ],
)
def test_bad_priors_are_refused(sp500, priors, message):
    with pytest.raises(ValueError, match=message):
        afts.gjr_garch(sp500, priors=priors)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("Gausian", {}, "not the name"),
        ("Normal", {"sd": 1}, "not valid"),
        ("Poisson", {"mu": 1}, "discrete"),
    ],
)
def test_a_bad_prior_is_refused_when_made(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        Prior(name, **arguments)


def test_egarchs_asymmetry_has_the_documented_logistic_prior(sp500):
    model, quantiles = afts.egarch(sp500), np.linspace(-5, 3, 9)
    ratio = pm.compile([model["gamma_raw"]], model["gamma"] / model["alpha"], mode="FAST_COMPILE")
    found = np.arctanh([ratio([quantile])[0] for quantile in quantiles])
    expected = stats.logistic(-0.35, 0.4).ppf(stats.norm.cdf(quantiles))
    np.testing.assert_allclose(found, expected, rtol=1e-8)
