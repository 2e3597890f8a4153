"""The banded grid filter against a dense one on a much finer grid."""

import numpy as np
import pytest
from helpers import fit_at
from scipy import stats

import pymc_afts as afts
from pymc_afts.inference.compiled import Compiled
from pymc_afts.inference.target import Target


def dense(y, mean_log_variance, persistence, vol_of_vol, leverage=0.0, nu=None):
    """One-step terms and the smoothed mean of the volatility."""
    mu, sd = mean_log_variance, vol_of_vol / np.sqrt(1 - persistence**2)
    s = mu + sd * np.linspace(-8, 9, 500)
    law = stats.t(nu, scale=np.sqrt(1 - 2 / nu)) if nu else stats.norm()
    weight, terms, steps = stats.norm.pdf(s, mu, sd) * (s[1] - s[0]), [], []
    for value in y:
        z = value * np.exp(-s / 2)
        joint = weight * law.pdf(z) * np.exp(-s / 2)
        centre = mu + persistence * (s - mu) + leverage * vol_of_vol * z
        moves = stats.norm.pdf(s, centre[:, None], vol_of_vol * np.sqrt(1 - leverage**2))
        flows = (joint / joint.sum())[:, None] * moves * (s[1] - s[0])
        weight = flows.sum(axis=0)
        terms.append(np.log(joint.sum()))
        steps.append(flows / (weight + 1e-300))
    smoothed = []
    for step in steps[::-1]:
        weight = step @ weight
        smoothed.insert(0, weight @ np.exp(s / 2))
    return terms, smoothed


@pytest.mark.parametrize(
    "params",
    [
        {"mean_log_variance": 0.2, "persistence": 0.97, "vol_of_vol": 0.2},
        {"mean_log_variance": 0.5, "persistence": 0.998, "vol_of_vol": 0.1},
        {"mean_log_variance": 1.5, "persistence": -0.3, "vol_of_vol": 0.3},
        {
            "mean_log_variance": 0.0,
            "persistence": 0.95,
            "vol_of_vol": 0.3,
            "leverage": -0.7,
            "nu": 8,
        },
    ],
)
def test_terms_and_smoothed_volatility_equal_a_dense_filter(sp500, params):
    y, rich = sp500["2008-07":"2008-09"], "nu" in params
    model = afts.stochastic_volatility(
        y, leverage=rich, dist="t" if rich else "normal", priors={"intercept": 0}
    )
    terms, smoothed = dense(y, **params)
    np.testing.assert_allclose(afts.log_likelihood(model, params), terms, atol=2e-3)
    np.testing.assert_allclose(
        fit_at(model, *[params] * 1000).volatility(kind="smoothed")["mean"], smoothed, rtol=0.04
    )


def test_a_coarse_grid_errs_only_as_documented(sp500):
    """A large vol_of_vol spaces the grid widely, which shows on the dates of a 7-sd crash."""
    y = sp500["2008-07":"2008-09"]
    params = {"mean_log_variance": 0.5, "persistence": -0.3, "vol_of_vol": 0.5}
    model = afts.stochastic_volatility(y, dist="normal", priors={"intercept": 0})
    errors = abs(afts.log_likelihood(model, params) - dense(y, **params)[0])
    assert errors[:-2].max() < 2e-3 and errors.max() < 0.02


@pytest.mark.parametrize("options", [{"leverage": True, "dist": "normal", "ar": 1}, {}])
def test_the_gradient_equals_finite_differences(sp500, options):
    model = afts.stochastic_volatility(sp500[:300], **options)
    compiled = Compiled(model)
    target = Target.of(compiled, compiled.data_of(model))
    for z in np.random.default_rng(0).normal(scale=0.3, size=(4, 1, target.size)):
        steps = 1e-6 * np.eye(target.size)
        slopes = (target(z + steps)[0] - target(z - steps)[0]) / 2e-6
        np.testing.assert_allclose(target(z)[1][0], slopes, rtol=1e-3, atol=1e-3)


def test_a_huge_outlier_leaves_the_likelihood_finite(sp500):
    y = sp500[:200].where(np.arange(200) != 100, -90)
    params = {"intercept": 0, "mean_log_variance": 0, "persistence": 0.9, "vol_of_vol": 0.1}
    assert np.isfinite(
        afts.log_likelihood(afts.stochastic_volatility(y, dist="normal"), params)
    ).all()
