"""`gp_beta` with a `pm.gp.cov` kernel."""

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
    ONE,
    OWN,
    QUIET,
    X,
    classical,
    with_gaps,
)
from helpers import fit_at
from scipy import stats

import pymc_afts as afts

REST = {name: value for name, value in ONE.items() if name != "length_scale"}
CASES = {
    "one": (ASSET, MARKET, ONE),
    "rotated": (ASSETS, X, MANY),
    "filtered together": (with_gaps(ASSETS[:50]), X, MANY),
    "shared": (with_gaps(ASSETS[:50]), OWN, MANY | {"level": [1.0, 0.5]}),
    "moving": (with_gaps(ASSETS[:50]), X, MANY_MOVING),
}


@pytest.mark.parametrize(("y", "x", "params"), CASES.values(), ids=CASES)
def test_pymcs_matern_gives_the_filters_results(y, x, params):
    rest = {name: value for name, value in params.items() if name != "length_scale"}
    models = [
        afts.gp_beta(y[:40], x, priors=rest | {"length_scale": 7}, collapse=True),
        afts.gp_beta(y[:40], x, priors=rest, collapse=True, kernel=pm.gp.cov.Matern32(1, ls=7)),
    ]

    def results(model):
        fit = afts.fit(model, **QUIET)
        scored, ahead = fit.predict(y[40:50], x=x), fit.forecast(3, x=x, random_seed=0)
        by_date = scored.log_score, scored.volatility(), ahead.betas(), fit.betas()["mean"]
        return model.logp().eval(**INTERPRETED), *by_date

    for ours, theirs in zip(*map(results, models), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_scaled_sum_of_kernels_equals_dense_and_is_saved(tmp_path):
    kernel = 0.09 * pm.gp.cov.Periodic(1, period=12, ls=1) + pm.gp.cov.WhiteNoise(0.1)
    priors = {name: REST[name] for name in ("intercept", "level", "sigma")}
    afts.fit(afts.gp_beta(ASSET[:40], MARKET, kernel=kernel, priors=priors), **QUIET).save(
        tmp_path / "fit.nc"
    )
    lag, x = np.subtract.outer(range(50), range(50)), MARKET.to_numpy()[:50]
    paths = 0.09 * np.exp(-0.5 * np.sin(np.pi * lag / 12) ** 2) + 0.01 * np.eye(50)
    covariance = np.outer(x, x) * paths + 0.25 * np.eye(50)
    first, both = (
        stats.multivariate_normal(0.1 + x[:n], covariance[:n, :n]).logpdf(ASSET[:n])
        for n in (40, 50)
    )
    scored = afts.load(tmp_path / "fit.nc").predict(ASSET[40:50], x=MARKET)
    assert scored.log_score.sum() == pytest.approx(both - first)


def test_the_latent_form_has_the_kernels_covariance():
    kernel = pm.gp.cov.RatQuad(1, alpha=2, ls=5)
    beta = pm.draw(
        classical(ASSET[:20], MARKET, kernel=kernel, priors=REST)["beta"],
        2000,
        random_seed=0,
        **INTERPRETED,
    )
    expected = 0.25 * (1 + np.subtract.outer(range(20), range(20)) ** 2 / 100) ** -2.0
    np.testing.assert_allclose(np.cov(beta.T), expected, atol=5 * 0.25 * np.sqrt(2 / 2000))


def test_a_kernel_may_have_parameters_of_an_enclosing_model():
    y, prior = ASSET[:30], {"mu": 2, "sigma": 0.5}
    with pm.Model() as dense:
        kernel = pm.gp.cov.Matern32(1, ls=pm.LogNormal("ls", **prior))
        afts.gp_beta(y, MARKET, kernel=kernel, priors=REST, collapse=True)
    filtered = afts.gp_beta(y, MARKET, priors=REST | {"length_scale": 9.0})
    outputs = [dense.logp(dense["y"]), *dense.replace_rvs_by_values([dense["kernel_raw"]])]
    total, table = dense.compile_fn(outputs, **INTERPRETED)({"ls_log__": np.log(9.0)})
    assert total == pytest.approx(afts.log_likelihood(filtered, {}).sum(), abs=1e-6)
    ours = fit_at(dense, {"kernel_raw": table}).predict(ASSET[30:40], x=MARKET)
    theirs = afts.fit(filtered).predict(ASSET[30:40], x=MARKET)
    pd.testing.assert_series_equal(ours.log_score, theirs.log_score, atol=1e-6)
    assert fit_at(dense, {"kernel_raw": table}).summary().empty
