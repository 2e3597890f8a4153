import warnings

import numba.core.event
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import GJR, assert_recovers, fit
from statsmodels.stats.diagnostic import acorr_ljungbox, het_arch

import pymc_afts as afts
from pymc_afts.inference import nuts
from pymc_afts.summaries import statistics


@pytest.mark.parametrize("method", ["nuts", "advi"])
def test_one_seed_gives_one_result_on_any_number_of_cores(sp500, method):
    def summary(seed, cores):
        return fit(
            afts.gjr_garch(sp500[:300]), method=method, random_seed=seed, cores=cores
        ).summary()

    pd.testing.assert_frame_equal(summary(1, 1), summary(1, 2), check_exact=True)
    assert not summary(1, 1).equals(summary(2, 1))


def test_other_data_and_updates_compile_nothing(gjr, sp500):
    with numba.core.event.install_recorder("numba:compile") as compiles:
        truth = GJR | {"omega": 2e-6, "intercept": 3e-4}
        other = fit(afts.gjr_garch(sp500[:777] / 100))
        longer = gjr.update(sp500[-250:], progressbar=False, random_seed=1)
    assert not compiles.buffer
    assert longer.y.equals(sp500[-1250:])
    assert longer.summary().equals(fit(afts.gjr_garch(sp500[-1250:])).summary())
    simulated = afts.simulate(other.model, truth, 4000, random_seed=1)["y"]
    assert_recovers(fit(afts.gjr_garch(simulated)), truth)


def test_a_short_run_says_so_unasked(sp500):
    with pytest.warns(afts.ConvergenceWarning, match="ESS.*Raise draws="):
        result = fit(afts.gjr_garch(sp500[:300]), draws=30)
    assert not result.check().converged
    assert "May not have converged" in repr(result)


def test_divergences_lead_to_a_more_careful_run_unless_the_user_chose_the_step():
    with pm.Model() as funnel:
        pm.Normal("x", 0, pm.math.exp(pm.Normal("log_sd", 0, 2)), shape=2)
    with pytest.warns(afts.ConvergenceWarning, match="Divergences"):
        chosen = fit(funnel, target_accept=0.9, draws=500).idata  # The default, but given.
    with warnings.catch_warnings(action="ignore"):
        careful = fit(funnel, draws=500).idata
    assert chosen["posterior"].attrs["runs"] == 1 < careful["posterior"].attrs["runs"]
    assert careful["sample_stats"]["step_size"].mean() < chosen["sample_stats"]["step_size"].mean()


@pytest.mark.parametrize("chains", [2, 4, 8, 64])
def test_one_chain_in_another_mode_is_seen_among_any_number(chains):
    z = np.random.default_rng(0).normal(size=(chains, 500, 3))
    z[0, :, 1] += 1
    assert not nuts.are_apart(z)
    z[0, :, 1] += 5
    assert nuts.are_apart(z)


def test_advi_says_that_it_is_approximate_and_when_it_fails(sp500):
    result = fit(afts.gjr_garch(sp500[:1000]), method="advi")
    assert (
        result.approximate
        and "approximate" in repr(result)
        and "approximate" in str(result.summary())
    )
    with pm.Model() as two_modes:
        pm.Normal("y", pm.Cauchy("a", 0, 1) * pm.Cauchy("b", 0, 1), 0.05, observed=1)
    with pytest.warns(afts.ConvergenceWarning, match="not to be trusted"):
        fit(two_modes, method="advi")


def test_check_finds_what_a_model_leaves_out(sp500):
    findings = fit(afts.arma(sp500, ar=1, ma=1)).check().to_frame()["status"]
    assert findings["ARCH-LM"] == findings["PIT"] == "problem"
    simulated = afts.simulate(afts.gjr_garch(sp500), GJR, 1000, random_seed=1)["y"]
    assert fit(afts.gjr_garch(simulated)).check().ok


def test_residual_tests_equal_statsmodels(gjr):
    z = gjr.residuals().to_numpy()
    expected = acorr_ljungbox(z, [10], model_df=2)["lb_pvalue"].item()
    assert statistics.ljung_box(z, 10, 2) == pytest.approx(expected)
    assert statistics.arch_lm(z, 10) == pytest.approx(het_arch(z, 10, result_object=False)[1])


def test_the_volatility_band(gjr):
    table = gjr.volatility()
    assert list(table) == ["mean", "lower", "upper"] and table.index.equals(gjr.y.index)
    assert ((table["lower"] < table["mean"]) & (table["mean"] < table["upper"])).all()
    assert np.sqrt((((gjr.y - gjr.fitted()) / table["mean"]) ** 2).mean()) == pytest.approx(
        1, abs=0.06
    )


def test_progress_goes_to_standard_error(sp500, capsys):
    fit(afts.gjr_garch(sp500[:300]), progressbar=True)
    shown = capsys.readouterr()
    assert "NUTS" in shown.err and not shown.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mle"}, "must be one of"),
        ({"draws": 0}, "draws must be"),
        ({"method": "advi", "tune": 5}, "does not use tune"),
    ],
)
def test_bad_settings_are_refused(sp500, options, message):
    with pytest.raises(ValueError, match=message):
        fit(afts.garch(sp500), **options)
