"""Importance sampling says when it cannot be trusted."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from helpers import GJR, fit_at

import pymc_afts as afts
from pymc_afts.inference.importance import is_reliable, k_limit, smoothed


@pytest.mark.parametrize("draws", [25, 250, 1000])
def test_the_limit_on_k_is_arvizs(gjr, draws):
    fewer = gjr.idata.isel(draw=slice(draws), missing_dims="ignore")
    assert k_limit(4 * draws) == pytest.approx(az.loo(fewer).good_k)


def test_a_k_is_judged_by_the_number_of_draws():
    assert is_reliable(0.6, 4000) and not is_reliable(0.6, 124)
    assert not is_reliable(np.nan, 4000)


@pytest.mark.parametrize(
    "log_ratios", [np.arange(24.0), np.repeat([0.0, 5.0], 500)], ids=["few", "tied"]
)
def test_a_tail_that_cannot_be_fitted_is_unreliable(log_ratios):
    log_weights, k = smoothed(log_ratios)
    assert not is_reliable(k, len(log_ratios))
    np.testing.assert_allclose(np.exp(log_weights), np.exp(log_ratios) / np.exp(log_ratios).sum())


def test_loo_from_too_few_draws_warns(sp500):
    points = [GJR | {"omega": omega} for omega in np.geomspace(0.01, 2, 20)]
    few = fit_at(afts.gjr_garch(sp500[:100]), *points)
    with pytest.warns(UserWarning, match="LOO is unreliable"):
        assert afts.compare({"a": few, "b": few})["high_k"].all()


def test_loo_of_a_long_hidden_state_model_uses_all_draws(sp500):
    y, rng = pd.Series(np.tile(sp500, 2)), np.random.default_rng(0)
    centre = {"intercept": 0.06, "mean_log_variance": -0.2, "persistence": 0.98, "vol_of_vol": 0.18}
    points = [{k: v + 0.002 * rng.normal() for k, v in centre.items()} for _ in range(150)]
    model = afts.stochastic_volatility(y, dist="normal")
    fits = {"in order": fit_at(model, *points), "shuffled": fit_at(model, *rng.permutation(points))}
    assert abs(afts.compare(fits)["elpd_diff"]).max() < 1e-6  # Thinning would keep other draws.
