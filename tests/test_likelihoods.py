"""Likelihoods against `arch` where it has the model, and against a plain loop elsewhere."""

import json

import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from arch.univariate import GARCH, ARCHInMean, GeneralizedError
from helpers import GJR, fit_at
from scipy import integrate, stats
from scipy.special import expit

import pymc_afts as afts

ORDER = [
    "intercept",
    "phi",
    "coef",
    "risk_premium",
    "omega",
    "alpha",
    "gamma",
    "beta",
    "delta",
    "nu",
    "skew",
]


def arch_total(model, params, variance):
    """`arch`'s log-likelihood, started from the sample variance as ours is."""
    model.volatility.backcast = lambda _: model.volatility.backcast_transform(variance)
    return model.fix(np.hstack([params[name] for name in ORDER if name in params])).loglikelihood


@pytest.mark.parametrize(
    ("factory", "p", "q", "ar", "dist"),
    [
        (afts.arch, 3, 0, 0, "t"),
        (afts.garch, 1, 3, 1, "normal"),
        (afts.garch, 1, 1, 0, "skewt"),
        (afts.gjr_garch, 3, 2, 3, "t"),
        (afts.igarch, 1, 1, 0, "t"),
        (afts.gjr_garch, 1, 1, 0, "ged"),
        (afts.egarch, 1, 1, 0, "t"),
        (afts.egarch, 2, 3, 1, "skewt"),
    ],
)
def test_equals_arch(sp500, factory, p, q, ar, dist):
    y, rng = sp500[:700], np.random.default_rng(p + q)
    asymmetric = factory in (afts.gjr_garch, afts.egarch)
    vol = "EGARCH" if factory is afts.egarch else "GARCH"
    ours = factory(y, p, *[q] * bool(q), ar=ar, dist=dist)
    for _ in range(5):
        params = {"intercept": rng.normal(0, 0.1), "omega": rng.uniform(0.01, 0.1)}
        params["alpha"] = rng.uniform(0.06, 0.1, p)
        params |= {"phi": rng.normal(0, 0.1, ar)} if ar else {}
        params |= {"gamma": rng.uniform(-0.05, 0.05, p)} if asymmetric else {}
        params |= {"beta": rng.dirichlet(np.ones(q)) * 0.9} if q else {}
        params |= {"nu": rng.uniform(2.5, 30)} if dist != "normal" else {}
        params |= {"nu": rng.uniform(1.05, 3)} if dist == "ged" else {}
        params |= {"skew": rng.uniform(-0.8, 0.8)} if dist == "skewt" else {}
        theirs = arch_model(y, None, "AR", ar, vol, p, p * asymmetric, q, dist=dist, rescale=False)
        expected = arch_total(theirs, params, np.var(y))
        assert afts.log_likelihood(ours, params).sum() == pytest.approx(expected, abs=1e-7)


def test_regressors_and_variance_in_the_mean_equal_arch(sp500):
    y, x = sp500[:500], np.random.default_rng(0).normal(size=(500, 2))
    params = {"intercept": 0.1, "phi": [0.1], "coef": [0.2, -0.1], "risk_premium": -0.05}
    params |= {"omega": 0.05, "alpha": [0.1], "beta": [0.85]}
    ours = afts.log_likelihood(afts.garch(y, ar=1, x=x, in_mean=True, dist="normal"), params)
    theirs = ARCHInMean(y, x, lags=1, volatility=GARCH(), form="var", rescale=False)
    assert ours.sum() == pytest.approx(arch_total(theirs, params, np.var(y)), abs=1e-7)


def test_sets_of_lags_and_aparch_equal_arch(sp500):
    y = sp500[:500]
    params = {"intercept": 0.1, "phi": [0.1, -0.2, 0.3], "omega": 0.05, "alpha": [0.06, 0.03]}
    params |= {"gamma": [0.5, -0.2], "beta": [0.85], "delta": 1.3, "nu": 6}
    theirs = arch_model(y, None, "AR", [1, 2, 12], "APARCH", 2, 2, 1, dist="t", rescale=False)
    ours = afts.log_likelihood(afts.aparch(y, p=2, ar=[1, 2, 12]), params)
    assert ours.sum() == pytest.approx(arch_total(theirs, params, np.var(y)), abs=1e-7)


@pytest.mark.parametrize("family", ["aparch", "csgarch"])
def test_aparch_and_component_garch_equal_rugarch(shared, family):
    data = shared / "data"
    index = pd.read_csv(data / "panels/sp500_index_prices.csv.gz", index_col=0).iloc[:, 0]
    series = {
        "sp500": 100 * np.log(index).diff()["2010-01-04":"2022-12-28"],
        "spyreal": 100 * pd.read_csv(next(data.glob("realized/spyreal*")))["SPY_OC"],
        "dmbp": pd.read_csv(data / "benchmarks/dem2gbp.csv").iloc[:, 0],
    }
    names = {"mu": "intercept", "shape": "nu", "eta11": "rho", "eta21": "eta"}
    cases = json.loads((shared / "reference/peer_values.json").read_text())[family]
    cases = {name: case for name, case in cases.items() if "params" in case and "ARCH" in name}
    assert len(cases) >= 3
    for name, case in cases.items():
        _, law, label = name.split("_")
        p = {names.get(k, k.removesuffix("1")): v for k, v in case["params"].items()}
        y, dist = series[label].to_numpy(), {"norm": "normal", "std": "t"}[law]
        size = abs(y - p["intercept"])
        if family == "aparch":
            first = np.mean(size ** p["delta"]) ** (2 / p["delta"])
        else:
            first = np.mean(size**2) + p["omega"] / (1 - p["rho"])
        factory = afts.aparch if family == "aparch" else afts.component_garch
        ours = afts.log_likelihood(factory(y, dist=dist, initial_variance=first), p).sum()
        assert ours == pytest.approx(case["loglik"], abs=1e-6)


def test_ged_risk_equals_arch(sp500):
    ahead = fit_at(afts.arma(sp500, dist="ged"), {"intercept": 0, "sigma": 1, "nu": 1.3}).forecast()
    quantile = lambda u: GeneralizedError().ppf(u, [1.3])  # noqa: E731
    assert ahead.value_at_risk(0.01).item() == pytest.approx(-quantile(0.01))
    shortfall = -integrate.quad(quantile, 0, 0.025)[0] / 0.025
    assert ahead.expected_shortfall(0.025).item() == pytest.approx(shortfall)


def by_loop(y, variance, mean=lambda e: 0.0, first=None):
    """Normal terms from lists of past shocks and variances, newest first; None before the data."""
    e, h, terms = [None] * 3, [np.var(y)] * 3, []
    for t, value in enumerate(y):
        h.insert(0, first if first and not t else variance(e, h, t))
        e.insert(0, value - mean(e))
        terms.append(stats.norm.logpdf(e[0], scale=np.sqrt(h[0])))
    return terms


def test_tar_garch_at_higher_order_and_another_threshold(sp500):
    y = sp500[:200].to_numpy()
    p = {
        "omega": 0.1,
        "alpha": [0.05, 0.02],
        "gamma": [0.1, -0.01],
        "beta": [0.5, 0.2],
        "delta": [0.1, -0.1],
    }

    def variance(e, h, _):
        low = np.array([0.5 if s is None else s < -0.3 for s in e[:2]])
        squares = [np.var(y) if s is None else s**2 for s in e[:2]]
        return (
            0.1 + (p["alpha"] + low * p["gamma"]) @ squares + (p["beta"] + low * p["delta"]) @ h[:2]
        )

    model = afts.tar_garch(y, 2, 2, threshold=-0.3, dist="normal", priors={"intercept": 0})
    np.testing.assert_allclose(afts.log_likelihood(model, p), by_loop(y, variance))


def test_star_arch(sp500):
    y = sp500[:200].to_numpy()

    def variance(e, h, _):
        square, weight = (np.var(y), 0.5) if e[0] is None else (e[0] ** 2, expit(3 * e[0]))
        return 1 + 0.3 * square + (-0.4 - 0.2 * square) * weight

    p = {"intercept": 0, "omega": 1, "alpha": 0.3, "gamma0": -0.4, "gamma1": -0.2, "speed": 3}
    np.testing.assert_allclose(
        afts.log_likelihood(afts.star_arch(y, dist="normal"), p), by_loop(y, variance)
    )


def test_moving_average_variance_regressor_and_initial_variance(sp500):
    y, x = sp500[:200].to_numpy(), np.random.default_rng(0).normal(size=200)
    p = {
        "intercept": 0.1,
        "theta": [0.3, -0.2],
        "omega": 0.1,
        "alpha": 0.1,
        "beta": 0.8,
        "variance_coef": -0.7,
    }
    expected = by_loop(
        y,
        lambda e, h, t: 0.1 * np.exp(-0.7 * x[t]) + 0.1 * e[0] ** 2 + 0.8 * h[0],
        lambda e: 0.1 + 0.3 * (e[0] or 0) - 0.2 * (e[1] or 0),
        first=4.0,
    )
    model = afts.garch(y, ma=2, variance_x=x, initial_variance=4, dist="normal")
    np.testing.assert_allclose(afts.log_likelihood(model, p), expected)


def test_filtering_a_simulated_path_returns_its_shocks(sp500):
    path = afts.simulate(afts.gjr_garch(sp500, initial_variance=2), GJR, 500, random_seed=1)
    terms = afts.log_likelihood(afts.gjr_garch(path["y"], initial_variance=2), GJR)
    shocks = stats.t(7, scale=np.sqrt(5 / 7))
    np.testing.assert_allclose(terms, shocks.logpdf(path["shock"]) - np.log(path["volatility"]))
    assert stats.kstest(path["shock"], shocks.cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"omega": -5}, "variance must stay positive"),
        ({"nu": 1.5}, "nu above 2"),
        ({"alpha": [0.1, 0.1]}, r"alpha must be numbers of shape \(1,\)"),
        ({"beta": np.nan}, "beta must be finite"),
        ({"mu": 0}, "no parameter 'mu'"),
    ],
)
def test_bad_parameters_are_refused(sp500, change, message):
    with pytest.raises(ValueError, match=message):
        afts.log_likelihood(afts.gjr_garch(sp500), GJR | change)


@pytest.mark.parametrize("nu", [1e9, 1e13, 1e16, 1e30])
@pytest.mark.parametrize("dist", ["t", "skewt"])
def test_a_t_with_huge_nu_is_normal(sp500, dist, nu):
    """Rounding must not make a peak out there, on which a chain could stick."""
    y, params = sp500[:250], {name: value for name, value in GJR.items() if name != "nu"}
    normal = afts.log_likelihood(afts.gjr_garch(y, dist="normal"), params)
    params |= {"nu": nu} | ({"skew": 0} if dist == "skewt" else {})
    np.testing.assert_allclose(
        afts.log_likelihood(afts.gjr_garch(y, dist=dist), params), normal, atol=1e-4
    )
