from itertools import product

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.api as sm
from helpers import assert_recovers, fit, fit_at, moments
from scipy import stats

import pymc_afts as afts
from pymc_afts.inference.compiled import Compiled
from pymc_afts.inference.target import Target

P = np.array([[0.8, 0.2], [0.3, 0.7]])
HAMILTON = {
    "mean": [-0.358811, 1.163516],
    "phi": [0.013486, -0.057521, -0.246983, -0.212923],
    "sigma": 0.769005,
    "transition": [[0.754673, 0.245327], [0.095915, 0.904085]],
}
RECESSIONS = [
    "1953Q3 1954Q2",
    "1957Q4 1958Q2",
    "1960Q2 1961Q1",
    "1970Q1 1970Q4",
    "1974Q1 1975Q1",
    "1980Q1 1980Q3",
    "1981Q3 1982Q4",
]


def hamilton():
    return afts.markov_switching(afts.datasets.gnp(), ar=4, form="mean", switching=["mean"])


def enumerate_paths(dates, densities):
    """Every path of two regimes, and its joint probability with the data up to each date."""
    paths = np.array(list(product(range(2), repeat=dates)))
    prior = np.array([0.6, 0.4])[paths[:, 0]] * P[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    return paths, prior[:, None] * np.cumprod([np.r_[1, densities(s)] for s in paths], axis=1)


@pytest.mark.parametrize("form", ["intercept", "mean", "garch"])
def test_filter_and_smoother_equal_an_enumeration(form):
    rng = np.random.default_rng(0)
    y, x = rng.normal(size=(2, 9))
    level, phi, sigma = (
        np.array([-0.5, 1]),
        np.array([[0.3, -0.2], [0.1, 0.4]]),
        np.array([0.6, 1.4]),
    )
    if form == "garch":
        params = {"intercept": 0.1, "omega": sigma, "alpha": [[0.1], [0.3]], "beta": [[0.7], [0.2]]}
        model, skip = afts.markov_switching_garch(y, dist="normal", check_data=False), 0
        h = [sigma + np.array([0.8, 0.5]) * y.var()]
        for e in y[:-1] - 0.1:
            h.append(sigma + np.array([0.1, 0.3]) * e**2 + np.array([0.7, 0.2]) * h[-1])

        def densities(s):
            return stats.norm.pdf(y, 0.1, np.sqrt(np.array(h)[range(9), s]))
    else:
        params, skip = {form: level, "phi": phi, "sigma": sigma, "coef": [0.4], "nu": 5}, 2
        model = afts.markov_switching(y, ar=2, form=form, x=x, dist="t", check_data=False)

        def densities(s):
            z = y - level[s] * (form == "mean")
            loc = level[s[2:]] + phi[s[2:], 0] * z[1:-1] + phi[s[2:], 1] * z[:-2] + 0.4 * x[2:]
            return stats.t.pdf(y[2:], 5, loc, sigma[s[2:]] * np.sqrt(3 / 5))

    params["transition"] = P
    paths, joint = enumerate_paths(9, densities)
    np.testing.assert_allclose(afts.log_likelihood(model, params), np.diff(np.log(joint.sum(0))))
    point, high = fit_at(model, params), paths[:, skip:]
    kinds = {"predicted": joint[:, :-1], "filtered": joint[:, 1:], "smoothed": joint[:, -1:]}
    for kind, weight in kinds.items():
        expected = (weight * high).sum(0) / weight.sum(0)
        np.testing.assert_allclose(point.regime_probabilities(kind)[1], expected)
    drawn = point.regime_paths(4000, random_seed=1).to_numpy().T
    stays = joint[:, -1] @ (high[:, 1:] == high[:, :-1]) / joint[:, -1].sum()
    np.testing.assert_allclose((drawn[:, 1:] == drawn[:, :-1]).mean(0), stays, atol=0.032)


def test_three_regimes_equal_statsmodels(sp500):
    y = sp500.to_numpy()
    transition = np.array([[0.95, 0.04, 0.01], [0.03, 0.9, 0.07], [0.02, 0.08, 0.9]])
    params = {"intercept": [0.1, 0, -0.2], "phi": [[0.1], [0], [-0.1]], "sigma": [0.5, 1, 2.5]}
    point = fit_at(afts.markov_switching(y, 3, ar=1), params | {"transition": transition})
    theirs = sm.tsa.MarkovRegression(y[1:], 3, exog=y[:-1], switching_variance=True).smooth(
        np.r_[
            transition.T[:2].ravel(), params["intercept"], 0.1, 0, -0.1, np.square(params["sigma"])
        ]
    )
    assert point.idata["log_likelihood"]["y"].sum() == pytest.approx(theirs.llf, abs=1e-6)
    for kind in ("predicted", "filtered", "smoothed"):
        expected = getattr(theirs, f"{kind}_marginal_probabilities")
        np.testing.assert_allclose(point.regime_probabilities(kind), expected, atol=1e-9)


def test_hamiltons_maximum():
    assert afts.log_likelihood(hamilton(), HAMILTON).sum() == pytest.approx(-181.263394, abs=1e-5)


def test_hamiltons_series_gives_the_nber_recessions():
    result = fit(hamilton())
    assert result.check().converged
    low = result.regime_probabilities()[0]
    nber = pd.Series(False, low.index)
    for first, last in map(str.split, RECESSIONS):
        nber[first:last] = True
        assert low[first:last].max() > 0.5
    assert ((low > 0.5) == nber).mean() > 0.9
    assert result.episodes(0)["probability"].min() > 0.5
    stay = result.draws["transition"][:, 0, 0]
    assert result.durations().loc[0, 0.5] == pytest.approx(1 / (1 - np.median(stay)))
    assert result.regime_means().loc[1, 0.5] == pytest.approx(np.median(result.draws["mean"][:, 1]))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_defaults_converge_with_labels_that_suit_the_series(series, sp500, seed):
    gnp = fit(afts.markov_switching(series["gnp"], ar=4), random_seed=seed)
    daily = fit(afts.markov_switching(sp500[-1500:]), random_seed=seed)
    assert gnp.check().converged and daily.check().converged
    assert (np.diff(gnp.draws["intercept"]) > 0).all() and (np.diff(daily.draws["sigma"]) > 0).all()


def test_later_macro_data_are_ordered_by_variance():
    growth = np.log(sm.datasets.macrodata.load_pandas().data["realgdp"]).diff()
    assert (
        fit_at(
            afts.markov_switching(growth), {"intercept": [0, 0], "sigma": [1, 1], "transition": P}
        ).source.spec.regimes.order_by
        == "variance"
    )


@pytest.mark.parametrize(("switching", "name"), [("ar", "phi"), ("x", "coef")])
def test_a_coefficient_orders_the_regimes_if_nothing_else_switches(sp500, switching, name):
    model = afts.markov_switching(sp500, 3, ar=1, x=np.sin(np.arange(5030)), switching=[switching])
    values = pm.draw(model[name], 50, random_seed=1, mode="FAST_COMPILE")
    assert (np.diff(values[..., 0]) > 0).all()


def test_an_outlier_of_70_sd_leaves_likelihood_and_gradient_finite(sp500):
    y = np.random.default_rng(0).normal(size=6000)
    y[3000] = 70
    model = afts.markov_switching(y, order_by="variance")
    params = {"intercept": 0, "sigma": [0.5, 1], "transition": P}
    terms = afts.log_likelihood(model, params)
    assert terms[3000] == pytest.approx(stats.norm.logpdf(70), abs=3)
    compiled = Compiled(model)
    logp, gradient = Target.of(compiled, compiled.data_of(model))(np.full((1, compiled.size), -0.5))
    assert np.isfinite(logp).all() and gradient.all()


def test_separated_regimes_are_recovered_and_advi_agrees(sp500):
    truth = {"intercept": [-1.5, 1], "sigma": [1, 0.7], "transition": [[0.9, 0.1], [0.04, 0.96]]}
    path = afts.simulate(afts.markov_switching(sp500), truth, 1000, random_seed=1)
    exact, quick = (fit(afts.markov_switching(path["y"]), method=m) for m in ("nuts", "advi"))
    assert_recovers(exact, truth)
    assert quick.check().converged
    for name in truth:
        assert (
            abs(moments(quick, name)[0] - moments(exact, name)[0]) < 0.3 * moments(exact, name)[1]
        ).all()
    assert (exact.regime_probabilities().idxmax(axis=1) == path["regime"]).mean() > 0.95
    settled = exact.forecast(60, random_seed=1).regime_probabilities().iloc[-1, 0]
    assert settled == pytest.approx((path["regime"] == 0).mean(), abs=0.04)


def test_check_says_when_chains_sit_in_different_modes(gjr):
    idata = gjr.idata.copy(deep=False)
    posterior = idata["posterior"].to_dataset().copy(deep=True)
    posterior["intercept"][:2] += 1
    idata["posterior"] = posterior
    assert "different modes" in repr(afts.Fit.from_idata(gjr.model, idata).check())


def test_the_articles_priors_shorten_the_regimes(series):
    wide = afts.Prior("Normal", sigma=1)
    priors = {
        "stay": afts.Prior("Beta", alpha=2, beta=2),
        "phi": wide,
        "intercept": wide,
        "sigma": wide,
    }
    model = afts.markov_switching(series["gnp"], ar=4, priors=priors)
    assert fit(model, draws=1000).durations()[0.5].min() < 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regimes": 1}, "regimes must be"),
        ({"regimes": 500}, "regimes must be"),
        ({"switching": ["trend"]}, "must be one of"),
        ({"switching": ["ar"]}, "Nothing switches"),
        ({"switching": ["variance"], "order_by": "level"}, "order_by must be"),
        ({"form": "mean", "ar": 12}, "the limit is 256"),
        ({"priors": {"transition": [[0.5, 0.6], [0.5, 0.5]]}}, "sum to 1"),
    ],
)
def test_bad_arguments_are_refused(sp500, options, message):
    with pytest.raises(ValueError, match=message):
        afts.markov_switching(sp500, **options)


def with_zeros(y, share):
    return y.mask(np.random.default_rng(0).random(len(y)) < share, 0.0)


@pytest.mark.parametrize("seed", range(6))
def test_tied_returns_do_not_become_a_regime_of_their_own(sp500, seed):
    """A regime with no variance would give the zeros an infinite density."""
    y = with_zeros(sp500[:2000], 0.2)
    result = afts.fit(afts.markov_switching(y), "advi", random_seed=seed)
    assert result.draws["sigma"].min() > 0.1 * y.std()


def test_ties_that_leave_no_other_mode_are_named(sp500):
    with pytest.raises(ValueError, match="repeats one value"):
        fit(afts.markov_switching(with_zeros(sp500[:600], 0.2)))


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"mean": "zero"}, "sigma"),
        ({"variance": "garch", "mean": 0, "priors": {"omega": afts.Prior("HalfNormal")}}, "omega"),
    ],
)
def test_a_common_value_or_prior_leaves_the_regimes_in_order(sp500, options, name):
    model = afts.markov_switching(sp500[-300:], **options)
    draws = pm.draw(model[name], 50, random_seed=1, mode="FAST_COMPILE")
    assert (draws[:, 0] < draws[:, 1]).all()
