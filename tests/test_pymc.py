"""A factory's output is a plain PyMC model."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from helpers import fit, moments
from pymc.initial_point import make_initial_point_fn

import pymc_afts as afts
from pymc_afts.models.scaling import unscaled


@pytest.fixture(scope="module")
def model(sp500):
    return afts.garch(sp500[:300], ar=1, dist="normal")


@pytest.fixture(scope="module")
def idata(model):
    return pm.sample(500, model=model, random_seed=1, progressbar=False)


def test_pm_sample_agrees_with_fit(model, idata):
    assert type(model) is pm.Model
    theirs, ours = afts.Fit.from_idata(model, idata).summary(), fit(model).summary()
    error = ours["sd"] * np.sqrt(1 / theirs["ess_bulk"] + 1 / ours["ess_bulk"])
    assert (abs(theirs["mean"] - ours["mean"]) < 4 * error).all()


def test_a_run_of_pm_sample_can_be_saved(model, idata, tmp_path):
    result = afts.Fit.from_idata(model, idata)
    result.save(tmp_path / "fit.nc")
    assert afts.load(tmp_path / "fit.nc").summary().equals(result.summary())


def test_pymcs_pointwise_terms_equal_ours(model, idata):
    theirs = pm.compute_log_likelihood(
        idata, model=model, extend_inferencedata=False, progressbar=False
    )
    ours = afts.Fit.from_idata(model, idata).idata["log_likelihood"]["y"]
    np.testing.assert_allclose(ours[1, ::7, 5:9], theirs["y"][1, ::7, 5:9])
    np.testing.assert_allclose(ours, theirs["y"])
    assert ours.sizes["date"] == 299


@pytest.mark.filterwarnings("error::pymc.exceptions.ImplicitFreezeWarning")
def test_predictive_draws_run_their_own_recursion(model, sp500):
    thinned = fit(model).idata.isel(draw=slice(100), missing_dims="ignore")
    posterior = pm.sample_posterior_predictive(
        thinned, model=model, random_seed=1, progressbar=False
    )
    prior = pm.sample_prior_predictive(400, model=model, random_seed=1)
    for draws in (posterior["posterior_predictive"]["y"], prior["prior_predictive"]["y"]):
        size = abs(draws - draws.mean("date")).to_numpy().reshape(400, -1)
        size /= size.mean(axis=1, keepdims=True)
        assert ((size[:, 1:] - 1) * (size[:, :-1] - 1)).mean() > 0.005  # Each path clusters,
        assert size.mean(axis=0).std() < 0.06  # but not where the data happened to.


def test_a_long_run_of_pm_fit_is_close_to_nuts(model):
    steps = {"obj_optimizer": pm.adam(learning_rate=0.003), "progressbar": False}
    approximation = pm.fit(20_000, "fullrank_advi", model, random_seed=1, **steps)
    theirs = approximation.sample(4000, random_seed=1)["posterior"]
    ours = fit(model).idata["posterior"]
    for name in ("intercept", "phi", "omega", "alpha", "beta"):
        sd = ours[name].std().item()
        assert abs(theirs[name].mean() - ours[name].mean()).item() < 0.5 * sd, name
        assert 0.5 < theirs[name].std().item() / sd < 2, name


@pytest.mark.parametrize("dates", [500, 5000])
def test_pm_fit_with_its_defaults_is_close_to_nuts(dates, sp500):
    model = afts.gjr_garch(sp500[-dates:])
    idata = pm.fit(model=model, random_seed=1, progressbar=False).sample(4000, random_seed=1)
    theirs, ours = afts.Fit.from_idata(model, idata).draws, fit(model).draws
    for name, draws in ours.items():
        assert abs(theirs[name].mean() - draws.mean()) < draws.std(), name
        assert 0.5 < theirs[name].std() / draws.std() < 2, name


def test_scaling_changes_no_density_and_no_starting_value(model):
    def at(model, point):
        outputs = model.replace_rvs_by_values([model.logp(), *model.free_RVs])
        return model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")(point)

    point = {name: value + 0.3 for name, value in model.initial_point().items()}
    logp, *values = at(model, point)
    plain, *_ = at(unscaled(model), dict(zip(point, values, strict=True)))
    units = [transform.unit for transform in model.rvs_to_transforms.values() if transform]
    assert len(units) == len(model.free_RVs)
    assert logp == pytest.approx(plain + np.log(units).sum())
    given = dict(zip((rv.name for rv in model.free_RVs), values, strict=True))
    start = make_initial_point_fn(model=model, overrides=given)(0)
    assert all(start[name] == pytest.approx(point[name]) for name in point)


def test_a_users_variables_are_not_scaled(sp500):
    with pm.Model() as model:
        priors = {
            "intercept": pm.Normal("mine_raw", 0, 0.1),
            "phi": afts.Prior("Normal", sigma=0.1),
        }
        afts.garch(sp500[:100], ar=1, name="a", priors=priors)
    names = {value.name for value in model.copy().value_vars}
    assert names >= {"mine_raw", "a::phi", "a::omega_raw_scaled__"}


def test_arviz_works_on_a_fit(gjr):
    assert az.summary(gjr.idata, var_names=["omega"]).shape[0] == 1
    ours = afts.compare({"a": gjr, "b": gjr}).iloc[0]
    theirs = az.loo(gjr.idata)
    assert (ours["elpd"], ours["se"], ours["p"]) == pytest.approx(
        (theirs.elpd, theirs.se, theirs.p), abs=0.05
    )


def test_series_share_a_parameter_in_a_larger_model(sp500):
    with pm.Model() as model:
        nu = 2 + pm.Gamma("nu_excess", 2, 0.2)
        for name, y in {"early": sp500[:400], "late": sp500[-300:]}.items():
            afts.garch(y, name=name, priors={"nu": nu})
    result = fit(model)
    assert result.check().converged
    np.testing.assert_array_equal(result["early"].draws["nu"], result["late"].draws["nu"])
    assert result["late"].volatility().index.equals(sp500.index[-300:])
    with pytest.raises(ValueError, match=r"Pick with fit\[name\]"):
        result.volatility()
    with pytest.raises(ValueError, match="extended model"):
        result["early"].update(sp500[400:410])


def test_a_changed_model_does_not_reuse_the_factorys_code(sp500):
    plain = fit(afts.gjr_garch(sp500[:300]))
    with afts.gjr_garch(sp500[:300]) as model:
        pm.Potential("pull", -1e4 * (model["intercept"] - 0.5) ** 2)
    assert moments(plain, "intercept")[0] < 0.1
    assert moments(fit(model), "intercept")[0] > 0.45


def test_an_intervention_reaches_the_results(model):
    result = fit(pm.do(model, {"intercept": 0.25}, prune_vars=True), method="advi")
    assert (result.draws["intercept"] == 0.25).all()


def test_data_swapped_into_a_built_model_are_refused(sp500):
    model = afts.garch(sp500[:300])
    with pytest.raises(ValueError, match="changed after the model was built"):
        fit(pm.observe(model, {"y": sp500[300:600].to_numpy()}))
    with pytest.raises(ValueError, match="changed after the model was built"):
        fit(pm.do(model, {"y_scale": 2.0}))


@pytest.mark.parametrize(
    "build",
    [
        lambda y, x: afts.garch(y.mask(y.index == y.index[9]), ar=1, x=x, name="a"),
        lambda y, x: afts.setar(y),
        lambda y, x: afts.gp_beta(y, x),
    ],
    ids=["garch", "setar", "gp_beta"],
)
def test_set_data_is_refused_and_changes_nothing(build, sp500):
    with pm.Model() as built:
        pm.Data("mine", 1.0)
        build(sp500[:100], sp500[:100] / 2 + np.random.default_rng(0).normal(size=100))
    for model in (built, built.copy()):
        pm.set_data({"mine": 2.0}, model=model)
        assert model["mine"].get_value() == 2
        for data in set(model.data_vars) - {model["mine"]}:
            before = data.get_value()
            pm.set_data({data.name: before}, model=model)
            if before.size:
                with pytest.raises(ValueError, match="Call the factory again"):
                    pm.set_data({data.name: before + 1}, model=model)
            np.testing.assert_array_equal(data.get_value(), before)


def test_pm_sample_slices_only_what_moves_a_residual_across_a_threshold(sp500):
    def sliced(model):
        steps = pm.sampling.mcmc.assign_step_methods(model)[1]
        others = {model.values_to_rvs[v] for v in steps.get(pm.NUTS, [])}
        return {rv.name for rv in set(model.free_RVs) - others}

    y = sp500[:100]
    with pm.Model() as model:
        afts.tar_garch(y, ar=1, name="a", priors={"intercept": pm.Normal("mine")})
        afts.gjr_garch(y, name="b")
    assert sliced(model) == sliced(model.copy()) == {"a::phi_raw"}
    in_mean = afts.tar_garch(y, in_mean=True)
    assert sliced(in_mean) == {rv.name for rv in in_mean.free_RVs}


def test_pm_sample_converges_on_tar_garch(sp500):
    model = afts.tar_garch(sp500[:1000], dist="normal")
    idata = pm.sample(500, tune=400, chains=2, cores=1, model=model, random_seed=1, quiet=True)
    theirs, ours = afts.Fit.from_idata(model, idata).summary(), fit(model).summary()
    error = ours["sd"] * np.sqrt(1 / theirs["ess_bulk"] + 1 / ours["ess_bulk"])
    assert theirs["r_hat"].max() < 1.02
    assert theirs["ess_bulk"].min() > 200
    assert (abs(theirs["mean"] - ours["mean"]) < 4 * error).all()


def test_another_models_posterior_is_refused(model, idata, sp500):
    with pytest.raises(ValueError, match="other data"):
        afts.Fit.from_idata(afts.garch(sp500[1:301], ar=1, dist="normal"), idata)
