import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import GJR, fit_at
from scipy.special import expit

import pymc_afts as afts


@pytest.fixture(autouse=True)
def _close():
    yield
    plt.close("all")


def test_news_impact_draws_the_equation(sp500):
    _, ax = plt.subplots()
    assert afts.plots.news_impact(fit_at(afts.gjr_garch(sp500), GJR), ax=ax, units="%") is ax
    e, volatility = ax.lines[0].get_data()
    np.testing.assert_allclose(
        volatility**2, 0.02 + (0.03 + 0.12 * (e < 0)) * e**2 + 0.88 * np.var(sp500)
    )
    assert ax.get_xlabel() == "Shock (%)"


def test_transition_draws_the_logistic(sp500):
    params = {"intercept": [0, 0], "phi": [[0], [0]], "sigma": 1, "threshold": 0.3, "speed": 2}
    trigger, weight = afts.plots.transition(fit_at(afts.lstar(sp500), params)).lines[0].get_data()
    np.testing.assert_allclose(weight, expit(2 * (trigger - 0.3)), atol=1e-12)


def test_the_breaches_drawn_are_those_counted(gjr, sp500):
    scored = gjr.predict(sp500[-250:])
    np.testing.assert_array_equal(
        scored.plot(0.05).lines[-1].get_ydata(), scored.y[scored.breaches(0.05)]
    )


def test_the_fan_starts_at_the_last_value_and_widens(gjr):
    ax = gjr.forecast(10, random_seed=1).plot(cumulative=True)
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(0)
    heights = [np.ptp(band.get_paths()[0].vertices[:, 1]) for band in ax.collections]
    assert heights == sorted(heights) and len(heights) == 3


def test_check_plots(gjr):
    assert len(afts.plots.residuals(gjr, lags=7)[1].containers[0]) == 7
    assert np.mean(
        [bar.get_height() for bar in afts.plots.pit(gjr).containers[0]]
    ) == pytest.approx(1)
    assert [ax.get_xlabel() for ax in afts.plots.prior_posterior(gjr, ["nu", "omega"])] == [
        "nu",
        "omega",
    ]


def test_names_stay_text(sp500):
    point = fit_at(afts.gjr_garch(sp500[:50].rename(r"$\oops$ <b>")), GJR)
    point.plot().figure.canvas.draw()
    named = afts.fit(
        afts.arma(sp500[:50], x=sp500[1:51].to_frame("<i>").set_axis(sp500.index[:50]), name="<b>"),
        "advi",
        progressbar=False,
    )
    html = named._repr_html_() + named.check()._repr_html_()
    assert "&lt;b&gt;" in html and "<b>" not in html and "<i>" not in html
