"""A user's mean, law or expression gets all that ours do."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import assert_recovers, fit, fit_at, moments
from own_parts import Contaminated, Damped, Trend
from scipy import stats

import pymc_afts as afts

TRUTH = {"follow": 0.4, "bend": -0.2, "omega": 0.1, "news": 0.15, "memory": 0.8, "chance": 0.08}


def own(y):
    return afts.volatility_model(y, Damped(), mean=Trend(), dist=Contaminated())


@pytest.mark.parametrize("method", ["nuts", "advi"])
def test_own_parts_are_fitted_checked_and_plotted(sp500, method):
    y = afts.simulate(own(sp500), TRUTH, 2000, random_seed=1)["y"]
    result = fit(own(y), method=method)
    assert_recovers(result, TRUTH)
    assert result.check().ok
    for ax in (result.plot(), result.forecast(5).plot(), afts.plots.news_impact(result)):
        assert ax.lines
    plt.close("all")


def test_a_law_needs_only_its_density(sp500):
    model = afts.arma(sp500[:2000], dist=Contaminated(), priors={"chance": 0.1, "sigma": 1})
    ahead = fit_at(model, {"intercept": 0}).forecast(paths=20_000, random_seed=1)
    sd, weight = np.array([1, 3]) / np.sqrt(1.8), np.array([0.9, 0.1])
    cdf = lambda z: stats.norm.cdf(np.asarray(z)[..., None] / sd) @ weight  # noqa: E731
    loss = ahead.value_at_risk(0.01).item()
    assert cdf(-loss) == pytest.approx(0.01, rel=1e-3)
    shortfall = (sd * stats.norm.pdf(loss / sd)) @ weight / 0.01
    assert ahead.expected_shortfall(0.01).item() == pytest.approx(shortfall, rel=1e-3)
    drawn = pm.draw(pm.do(model, {"intercept": 0.0})["y"], random_seed=1, mode="FAST_COMPILE")
    assert min(stats.kstest(z, cdf).pvalue for z in (ahead.paths.iloc[0], drawn)) > 1e-3


def test_a_regression_of_ones_own_gets_garch_errors(sp500, tmp_path):
    x = pd.Series(np.random.default_rng(0).normal(size=600), sp500.index[-600:])
    y = (sp500[-600:] + 0.7 * x).mask(np.arange(600) < 3)
    with pm.Model() as model:
        slope = pm.Normal("slope", 0, 2 * y[:-50].std() / x[:-50].std())
        afts.garch(y[:-50], mean=slope * x[:-50].to_numpy(), name="y")
    theirs, ours = fit(model), fit(afts.garch(y[:-50], x=x, mean="zero"))
    (mean, sd), (expected, expected_sd) = moments(theirs, "slope"), moments(ours, "coef")
    assert abs(mean - expected) < 0.15 * sd and sd == pytest.approx(expected_sd.item(), rel=0.1)
    np.testing.assert_allclose(theirs.volatility()["mean"], ours.volatility()["mean"], rtol=0.02)
    assert theirs.converged and "Ljung-Box (y)" in theirs.check().to_frame().index

    theirs.save(tmp_path / "fit.nc")
    loaded = afts.load(tmp_path / "fit.nc")
    future = loaded.idata["posterior"]["slope"].to_numpy()[..., None] * x[-50:].to_numpy()
    scores = loaded.predict(y[-50:], mean=future).log_score, ours.predict(y[-50:], x=x).log_score
    np.testing.assert_allclose(*scores, atol=0.05)
    np.testing.assert_allclose(loaded.forecast(50, mean=future).mean(), mean * x[-50:], atol=0.01)
    with pytest.raises(ValueError, match="pass mean="):
        loaded.forecast(3)

    params = {"omega": 0.05, "alpha": 0.1, "beta": 0.85, "nu": 6}
    np.testing.assert_allclose(
        afts.log_likelihood(model, params | {"slope": 0.7}),
        afts.log_likelihood(ours.model, params | {"coef": 0.7}),
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mean": np.zeros(99)}, "one value for each of 100 dates"),
        ({"mean": Trend(), "ar": 1}, "not of your own"),
        ({"mean": 0, "priors": {"intercept": 1}}, "intercept's place"),
        ({"mean": "ar"}, "must be one of"),
        ({"ar": [2, 1]}, "must rise"),
        ({"ar": [0, 1]}, "Each lag"),
        ({"dist": Contaminated}, "must be an instance"),
    ],
)
def test_bad_parts_are_refused(sp500, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        afts.garch(sp500[:100], **options)
