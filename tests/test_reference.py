"""Published likelihoods, maxima and posteriors."""

import json

import numpy as np
import pymc as pm
import pytest
from helpers import assert_matches, fit, moments

import pymc_afts as afts
from pymc_afts import Prior

CALLS = {
    "ibm_garch": lambda y: afts.garch(y, ar=2, dist="normal"),
    "ibm_gjr": lambda y: afts.gjr_garch(y, ar=2, dist="normal"),
    "ibm_gjr_t": lambda y: afts.gjr_garch(y, ar=2),
    "ibm_tar": lambda y: afts.tar_garch(y, ar=2, dist="normal"),
    "mmm_arch": lambda y: afts.arch(y, p=2, dist="normal"),
    "mmm_star": lambda y: afts.star_arch(y, p=2, dist="normal"),
    "dem_garch": lambda y: afts.garch(y, dist="normal"),
    "gnp_switching": lambda y: afts.markov_switching(y, regimes=2, ar=4),
}


@pytest.fixture
def model(request, series):
    case = request.node.callspec.params["case"]
    return CALLS[case](series[case[:3]])


@pytest.mark.parametrize("case", CALLS)
def test_log_likelihood(case, model, reference):
    total = afts.log_likelihood(model, reference[case]["params"]).sum()
    assert total == pytest.approx(reference[case]["log_likelihood"], abs=1e-5)


@pytest.mark.parametrize("case", ["ibm_garch", "ibm_gjr", "ibm_gjr_t", "mmm_arch", "dem_garch"])
def test_default_priors_yield_to_the_data_and_advi_agrees(case, model, reference):
    exact, quick = fit(model), fit(model, method="advi")
    assert exact.check().converged
    for name, error in reference[case]["standard_errors"].items():
        (mean, sd), (quick_mean, quick_sd) = moments(exact, name), moments(quick, name)
        assert (abs(mean - reference[case]["params"][name]) < error).all(), name
        assert (abs(quick_mean - mean) < 0.3 * sd).all(), name
        assert (abs(quick_sd / sd - 1) < 0.3).all(), name


def test_tar_garch_converges_on_ibm_despite_its_jumps(series):
    result = fit(CALLS["ibm_tar"](series["ibm"]))
    assert result.check().converged
    published = {"intercept": 0.038, "omega": 0.021, "alpha": 0.032, "gamma": 0.05, "beta": 0.921}
    for name, value in (published | {"delta": 0.035}).items():
        mean, sd = moments(result, name)
        assert abs(mean - value) < 0.5 * sd


def test_loo_ranks_star_above_arch_on_3m(series):
    fits = {case: fit(CALLS[case](series["mmm"])) for case in ("mmm_arch", "mmm_star")}
    table = afts.compare(fits)
    assert list(table.index) == ["mmm_star", "mmm_arch"]
    assert -table["elpd_diff"].iloc[1] == pytest.approx(3.7, abs=2.4)
    assert "speed" in fits["mmm_star"].check().to_frame().loc["Priors", "message"]


def posteriordb(shared, name):
    return json.loads((shared / "data" / "posteriordb" / f"{name}.json").read_text())


def assert_matches_posteriordb(result, case, labels):
    for theirs, ours in labels.items():
        moment = case["posterior"][theirs]
        assert_matches(result, ours, moment["mean"], moment["sd"], moment["sd"] / 100)


def test_posteriordb_garch(shared):
    case, unit = posteriordb(shared, "garch-garch11"), Prior("Uniform", lower=0, upper=1)
    priors = {"intercept": Prior("Flat"), "omega": Prior("HalfFlat"), "alpha": unit, "beta": unit}
    first = case["data"]["sigma1"] ** 2
    result = fit(
        afts.garch(case["data"]["y"], dist="normal", initial_variance=first, priors=priors)
    )
    labels = {"mu": "intercept", "alpha0": "omega", "alpha1": "alpha[0]", "beta1": "beta[0]"}
    assert_matches_posteriordb(result, case, labels)


def test_posteriordb_ar(shared):
    case, wide = posteriordb(shared, "arK-arK"), Prior("Normal", sigma=10)
    priors = {"intercept": wide, "phi": wide, "sigma": Prior("HalfCauchy", beta=2.5)}
    result = fit(afts.arma(case["data"]["y"], ar=5, priors=priors))
    lags = {f"beta[{k + 1}]": f"phi[{k}]" for k in range(5)}
    assert_matches_posteriordb(result, case, {"alpha": "intercept", "sigma": "sigma"} | lags)


def test_stochastic_volatility_of_sterling(series, reference):
    with pm.Model() as model:
        priors = {
            "intercept": 0,
            "mean_log_variance": Prior("Normal", sigma=np.sqrt(10)),
            "persistence": 2 * pm.Beta("half", 20, 1.5) - 1,
            "vol_of_vol": pm.math.sqrt(pm.InverseGamma("square", 2.5, 0.025)),
        }
        y = series["sterling"] - series["sterling"].mean()
        afts.stochastic_volatility(y, dist="normal", priors=priors)
    result = fit(model, draws=600)
    for name, moment in reference["sterling_sv"]["posterior"].items():
        assert_matches(result, name, moment["mean"], moment["sd"])
