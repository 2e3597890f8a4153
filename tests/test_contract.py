"""What every factory must do."""

import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from helpers import fit, fit_at
from scipy import stats

import pymc_afts as afts

FACTORIES = {
    "arma": partial(afts.arma, ar=1, ma=1),
    "arch": partial(afts.arch, p=2),
    "garch": partial(afts.garch, dist="skewt", in_mean=True),
    "gjr_garch": afts.gjr_garch,
    "tar_garch": afts.tar_garch,
    "star_arch": afts.star_arch,
    "igarch": afts.igarch,
    "egarch": afts.egarch,
    "aparch": partial(afts.aparch, dist="ged"),
    "component_garch": afts.component_garch,
    "stochastic_volatility": partial(
        afts.stochastic_volatility, leverage=True, dist="normal", ar=1
    ),
    "markov_switching": afts.markov_switching,
    "markov_switching_garch": afts.markov_switching_garch,
    "setar": afts.setar,
    "lstar": afts.lstar,
    "gp_beta": afts.gp_beta,
}
pytestmark = pytest.mark.filterwarnings("ignore::pymc_afts.ConvergenceWarning")


@pytest.fixture(scope="module", params=FACTORIES)
def case(request, sp500):
    y = sp500["2007":"2008"]
    x = y / 2 + np.random.default_rng(0).normal(size=len(y))
    regressors = {"x": x} if request.param == "gp_beta" else {}

    def build(y, **options):
        return FACTORIES[request.param](
            y, **{k: v.loc[y.index] for k, v in regressors.items()} | options
        )

    with warnings.catch_warnings(action="ignore"):
        result = fit(build(y[:250]), draws=250, tune=200)
    params = {name: values[0] for name, values in result.draws.items()}
    later = {k: v[250:300] for k, v in regressors.items()}
    return SimpleNamespace(
        y=y[:250], y_later=y[250:300], x_later=later, build=build, fit=result, params=params
    )


def test_the_contract_covers_every_factory():
    from pymc_afts.cli.options import MODELS

    assert FACTORIES.keys() == MODELS.keys()


def test_simulation_and_filter_agree(case):
    """The filter's one-step probabilities of a simulated series are uniform and independent."""
    x = {k: np.resize(v, 3000) for k, v in case.x_later.items()}
    path = afts.simulate(case.build(case.y), case.params, 3000, random_seed=1, **x)
    pit = fit_at(
        case.build(path["y"], **x) if not x else afts.gp_beta(path["y"], **x), case.params
    ).pit()
    assert stats.kstest(pit, "uniform").pvalue > 1e-3
    for values in (pit, abs(pit - 0.5)):
        assert abs(values.autocorr()) < 4 / np.sqrt(3000)


def test_no_look_ahead(case):
    changed = case.y_later.where(np.arange(50) < 30, -3 * case.y_later)
    first, second = (case.fit.predict(y, **case.x_later) for y in (case.y_later, changed))
    pd.testing.assert_series_equal(first.log_score[:30], second.log_score[:30], rtol=1e-10)
    pd.testing.assert_series_equal(first.volatility()[:31], second.volatility()[:31], rtol=1e-10)
    assert (first.log_score[30:] != second.log_score[30:]).all()


def test_filtering_in_two_pieces_equals_one_pass(case):
    whole = case.build(pd.concat([case.y, case.y_later]))
    pieces = fit_at(case.build(case.y), case.params).predict(case.y_later, **case.x_later)
    # The two start from different sample variances, which 250 dates have all but forgotten.
    np.testing.assert_allclose(
        pieces.log_score, afts.log_likelihood(whole, case.params)[-50:], rtol=1e-3
    )


def test_the_first_forecast_is_the_first_prediction(case):
    x = {k: v[:2] for k, v in case.x_later.items()}
    point = fit_at(case.build(case.y), case.params)
    ahead, scored = point.forecast(2, random_seed=1, **x), point.predict(case.y_later[:2], **x)
    assert ahead.value_at_risk(0.05).iloc[0] == pytest.approx(
        scored.value_at_risk(0.05).iloc[0], rel=0.04
    )


def test_units(case):
    scaled = fit(case.build(case.y / 100), draws=250, tune=200)
    ours = case.fit.predict(case.y_later, **case.x_later)
    theirs = scaled.predict(case.y_later / 100, **case.x_later)
    assert (100 * theirs.volatility() / ours.volatility()).mean() == pytest.approx(1, abs=0.03)
    assert theirs.log_score.mean() - np.log(100) == pytest.approx(ours.log_score.mean(), abs=0.03)


def test_save_and_load(case, tmp_path):
    case.fit.save(tmp_path / "fit.nc")
    loaded = afts.load(tmp_path / "fit.nc")
    assert loaded.source.spec == case.fit.source.spec
    pd.testing.assert_frame_equal(loaded.summary(), case.fit.summary())
    paths = (
        f.forecast(50, paths=20, random_seed=1, **case.x_later).paths for f in (loaded, case.fit)
    )
    pd.testing.assert_frame_equal(*paths)


def test_nesting_adds_up_the_densities(case):
    parts = {"a": case.y[:40], "b": case.y[40:90]}
    options = (
        {"order_by": "variance"}
        if "order_by" in vars(getattr(case.fit.source.spec, "regimes", case))
        and "sigma" in case.params
        else {}
    )

    def logp(model):
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            return model.compile_logp()(model.initial_point())

    apart = sum(logp(case.build(y, **options)) for y in parts.values())
    with pm.Model() as both:
        for name, y in parts.items():
            case.build(y, name=name, **options)
    assert logp(both) == pytest.approx(apart)


def test_predictive_draws_and_the_graph(case):
    model = case.build(case.y)
    draws = pm.draw(model["y"], 2, random_seed=1, mode="FAST_COMPILE")
    assert draws.shape == (2, len(case.fit.dates)) and np.isfinite(draws).all()
    assert "y" in pm.model_to_graphviz(model).source


def test_check_and_plot(case):
    import matplotlib.pyplot as plt

    assert {"R-hat", "ESS", "Ljung-Box", "ARCH-LM", "PIT"} <= set(case.fit.check().to_frame().index)
    assert np.ravel(case.fit.plot())[-1].get_xlabel() == "Date"
    plt.close("all")
