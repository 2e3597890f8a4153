"""A forecast's figures exist, do not depend on the seed, and say what they are."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import GJR, fit, fit_at

import pymc_afts as afts
from pymc_afts import SimulationWarning

FAULTS = Path(__file__).parent / "inputs" / "faults"
EGARCH = {"intercept": 0, "omega": 0.01, "alpha": 0.2, "gamma": -0.15, "beta": 0.95, "nu": 4}
LEVERAGE = {"intercept": 0, "mean_log_variance": 0, "persistence": 0.95, "vol_of_vol": 0.3}
LEVERAGE |= {"leverage": -0.7, "nu": 5}
pytestmark = pytest.mark.filterwarnings("error::pymc_afts.SimulationWarning")


def spread(values):
    return np.max(abs(np.array(values) / np.median(values, axis=0) - 1))


def test_egarch_on_the_last_500_days(sp500):
    result = fit(afts.egarch(sp500[-500:]))
    forecasts = [result.forecast(10, random_seed=seed) for seed in range(5, 11)]
    volatility = [ahead.volatility().to_numpy() for ahead in forecasts]
    shortfall = [ahead.expected_shortfall(0.01, cumulative=True).iloc[-1] for ahead in forecasts]
    assert spread(volatility) < 1e-6 and 1.3 < np.min(volatility) < np.max(volatility) < 1.7
    assert spread(shortfall) < 0.05 and np.median(shortfall) == pytest.approx(21, rel=0.1)


def test_egarch_does_not_explode():
    y = afts.read_series(FAULTS / "egarch_explodes.csv")
    runs = [fit(afts.egarch(y), random_seed=seed).forecast(60).volatility() for seed in range(3)]
    assert spread(runs) < 0.03 and 0.6 < np.min(runs) < np.max(runs) < 1.1
    assert runs[0].diff().abs().max() < 0.03


def test_gjr_has_its_closed_form_at_250_days(sp500):
    result = fit(afts.gjr_garch(sp500[-2500:]))
    p = {name: values.ravel() for name, values in result.draws.items()}
    variance = np.full_like(p["omega"], result.y.var())
    for value in result.y:
        shock = value - p["intercept"]
        news = (p["alpha"] + p["gamma"] * (shock < 0)) * shock**2
        variance = p["omega"] + news + p["beta"] * variance
    for _ in range(249):
        variance = p["omega"] + (p["alpha"] + p["gamma"] / 2 + p["beta"]) * variance
    last = [result.forecast(250, random_seed=seed).volatility().iloc[-1] for seed in (1, 2)]
    np.testing.assert_allclose(last, np.sqrt(variance.mean()), rtol=0.015)


def test_markov_garch_has_a_closed_form_that_simulation_confirms(sp500):
    params = {"intercept": 0.1, "phi": 0.4, "omega": [0.02, 0.6], "alpha": [[0.03], [0.15]]}
    params |= {"beta": [[0.9], [0.6]], "transition": [[0.97, 0.03], [0.1, 0.9]]}
    params |= {"nu": 12, "skew": -0.4}
    point = fit_at(afts.markov_switching_garch(sp500[-300:], ar=1, dist="skewt"), params)
    ahead, other = (point.forecast(30, paths=n, random_seed=n) for n in (200_000, 10))
    np.testing.assert_allclose(ahead.volatility(), ahead.paths.std(axis=1), rtol=0.015)
    np.testing.assert_allclose(ahead.volatility(), other.volatility())


def test_no_one_path_decides_a_markov_garch_whose_mean_switches(sp500):
    params = {"intercept": [0.1, -0.1], "omega": [0.02, 0.2], "alpha": [[0.08], [0.15]], "nu": 3.5}
    params |= {"beta": [[0.88], [0.8]], "transition": [[0.97, 0.03], [0.1, 0.9]]}
    point = fit_at(afts.markov_switching(sp500[-300:], variance="garch"), params)
    assert spread([point.forecast(250, random_seed=seed).volatility() for seed in range(6)]) < 0.03


@pytest.mark.parametrize(
    ("factory", "options", "params"),
    [(afts.egarch, {}, EGARCH), (afts.stochastic_volatility, {"leverage": True}, LEVERAGE)],
)
def test_the_exponential_of_an_uncapped_t_has_no_mean(sp500, factory, options, params):
    capped, textbook = (
        fit_at(factory(sp500[-300:], **options | law), params).forecast(3, random_seed=1)
        for law in ({}, {"dist": "t"})
    )
    assert np.isfinite(capped.summary(cumulative=True)).all(axis=None)
    for figure in (textbook.volatility, textbook.expected_shortfall):
        with pytest.warns(SimulationWarning, match="cap=8"):
            assert np.isinf(figure()).tolist() == [False, True, True]
    np.testing.assert_allclose(textbook.value_at_risk(), capped.value_at_risk(), rtol=0.01)
    assert "infinite" in repr(textbook)


def test_simulation_error_is_measured_and_said(sp500):
    point = fit_at(afts.gjr_garch(sp500), GJR)
    forecasts = [point.forecast(10, paths=2000, random_seed=seed) for seed in range(40)]
    with pytest.warns(SimulationWarning, match="simulation error"):
        figures = pd.DataFrame([f.summary(0.05, cumulative=True).iloc[-1] for f in forecasts])
    stated = pd.DataFrame([f.simulation_error(0.05, cumulative=True).iloc[-1] for f in forecasts])
    for name in ("value_at_risk", "expected_shortfall"):
        assert stated[name].mean() == pytest.approx(figures[name].std(), rel=0.35)
    assert stated["volatility"].max() < 1e-9


def test_simple_returns_are_compounded():
    prices = afts.datasets.sp500()[:"2008-11-20"]
    y = afts.returns(prices, "simple", percent=True)

    def loss(y, scale=1):
        params = GJR | {"intercept": 0.03 * scale, "omega": 0.02 * scale**2}
        ahead = fit_at(afts.gjr_garch(y), params).forecast(60, random_seed=1)
        return ahead.value_at_risk(0.05, cumulative=True).iloc[-1] / scale, ahead

    compounded, ahead = loss(y[-500:])
    held = 100 * ((1 + ahead.paths / 100).prod() - 1)
    assert compounded == pytest.approx(-held.quantile(0.05), rel=0.04)
    assert ahead.units(cumulative=True) == "simple return, %; compounded"
    assert loss(y[-500:] / 100, 0.01)[0] == pytest.approx(compounded)
    # pandas passes the mark on through arithmetic, after which it is no longer true.
    summed, ahead = loss(100 * np.log1p(y[-500:] / 100))
    assert summed == pytest.approx(-ahead.paths.sum().quantile(0.05), rel=0.04)
    assert ahead.units(cumulative=True) == "units of the data; summed"


def test_figures_state_their_level_and_units(gjr):
    ahead = gjr.forecast(2, random_seed=1)
    shown = repr(ahead)
    assert "log return, %" in shown and "risk at 1%" in shown and "shortfall at 2.5%" in shown
    assert f"{ahead.expected_shortfall().iloc[0]:.4g}" in shown
    table = ahead.summary(0.05)
    assert (table[["level", "es_level"]] == 0.05).all(axis=None)
    assert ahead.value_at_risk(0.05).attrs == {"units": "log return, %", "level": 0.05}


def test_a_beta_models_risk_is_labelled_as_given_the_factors():
    assets, market = afts.datasets.industries().iloc[-60:, :2], afts.datasets.factors()["MktRF"]
    params = {"intercept": [0, 0], "level": [1, 1], "amplitude": 0.1, "length_scale": 20}
    model = afts.gp_beta(assets, market, covariance="diagonal", variance="constant")
    point = fit_at(model, params | {"sigma": [2, 2]})
    ahead, scored = point.forecast(x=[1.0], random_seed=1), point.predict([[1.0, 2.0]], x=[1.0])
    shown = [ahead, ahead.summary(), ahead.value_at_risk(), ahead.value_at_risk(weights=[1, 1])]
    shown += [scored, scored.to_frame(), scored.value_at_risk(), scored.expected_shortfall()]
    assert all("given the factors" in repr(item) for item in shown)


def test_stochastic_volatility_is_named_by_kind(sp500):
    params = {k: v for k, v in LEVERAGE.items() if k != "leverage"}
    y = sp500["2017-06":"2018-03"]
    point, longer = (
        fit_at(afts.stochastic_volatility(part), *[params] * 200) for part in (y[:"2018-02-01"], y)
    )
    np.testing.assert_allclose(point.volatility(), longer.volatility()[:"2018-02-01"])
    kinds = "predicted", "filtered", "smoothed"
    eve = [longer.volatility(kind=kind)["mean"]["2018-02-02"] for kind in kinds]
    assert eve[0] < eve[1] < eve[2]
