"""One model for many series, whose parameters share a population."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import GJR, fit
from own_parts import Contaminated, Damped, Trend
from scipy import stats
from scipy.special import expit, logit

import pymc_afts as afts
from pymc_afts.inference import posterior
from pymc_afts.inference.compiled import Compiled
from pymc_afts.inference.target import Target
from pymc_afts.models.origins import origins
from pymc_afts.pooling.scales import scale_errors

NAMES = ["BRK/B", 7203, "Société Générale"]


@pytest.fixture(scope="module")
def ragged():
    """A whole column, one of 60 dates, and one with gaps that ends early."""
    table = afts.datasets.industries().iloc[-400:, :3].set_axis(NAMES, axis=1)
    table.iloc[:-60, 1] = np.nan
    table.iloc[[50, 51, 200, -2, -1], 2] = np.nan
    return table


@pytest.fixture(scope="module")
def pooled(ragged):
    return fit(afts.panel(afts.gjr_garch, ragged))


@pytest.fixture(scope="module")
def stocks(shared):
    path = shared / "data" / "panels" / "sp500_20_prices.csv.gz"
    return afts.returns(pd.read_csv(path, index_col=0, parse_dates=True)[-1300:], percent=True)


def density(model, seed=0):
    """At a point near the start: the target, the offset, and the model's variables."""
    compiled = Compiled(model, is_open=True)
    target = Target.of(compiled, compiled.data_of(model))
    z = 0.3 * np.random.default_rng(seed).normal(size=(1, target.size))
    values = compiled.constrain(target.points(z), target.data)
    return target, z, {name: value[0] for name, value in values.items()}


def likelihood_alone(model, factory, table, values, **options):
    names = origins(model)[0].source.spec.shapes
    total = 0.0
    for i, (_, y) in enumerate(table.items()):
        params = {name: values[name][i] for name in names if name in values}
        params |= {k: v for k, v in options.items() if k == "threshold"}
        total += np.nansum(afts.log_likelihood(factory(y, **options), params))
    return total


def test_the_density_is_the_single_likelihoods_and_the_hierarchy(ragged):
    priors = {
        "intercept": afts.Prior("Normal", mu=1, sigma=2),
        "sigma": afts.Prior("HalfCauchy", beta=3),
    }
    model = afts.panel(afts.arma, ragged, ar=0, ma=0, priors=priors)
    target, z, values = density(model)
    mean, sd = values["population::intercept"], values["population::sigma"]
    spread, ratio = values["population_spread"], values["population_spread_raw"]
    points = np.c_[values["intercept"], np.log(values["sigma"])]
    expected = [
        np.nansum(stats.norm.logpdf(ragged, values["intercept"], values["sigma"])),
        stats.norm.logpdf(mean, 1, 2) + stats.halfcauchy.logpdf(sd, scale=3) + np.log(sd),
        np.sum(stats.halfnorm.logpdf(ratio, scale=3) + np.log(-np.expm1(-ratio))),
        np.sum(stats.norm.logpdf(points, [mean, np.log(sd)], spread) + np.log(spread)),
    ]
    assert target(z)[0][0] == pytest.approx(sum(expected))
    assert 3 * spread[0] / ratio[0] == pytest.approx(2, rel=0.15)


@pytest.mark.parametrize(
    ("factory", "options"),
    [
        (afts.gjr_garch, {"ar": 1}),
        (afts.stochastic_volatility, {}),
        (afts.markov_switching, {"regimes": 3, "order_by": "variance"}),
        (afts.setar, {"threshold": 0.5}),
        (afts.volatility_model, {"variance": Damped(), "mean": Trend(), "dist": Contaminated()}),
    ],
)
def test_each_series_has_the_likelihood_that_it_has_alone(ragged, factory, options):
    options = options | {"check_data": False}
    model = afts.panel(factory, ragged, **options)
    target, z, values = density(model)
    shapes = target.compiled.shapes
    cuts = np.split(target.points(z[0]), np.cumsum([np.prod(s, dtype=int) for s in shapes])[:-1])
    point = {v.name: c.reshape(s) for v, c, s in zip(model.value_vars, cuts, shapes, strict=True)}
    prior = model.compile_logp(model.free_RVs, mode="FAST_COMPILE")(point)
    logp, gradient = target(z)
    alone = likelihood_alone(model, factory, ragged, values, **options)
    assert logp[0] - prior == pytest.approx(alone, rel=1e-9)
    steps = 1e-6 * np.eye(target.size)
    slopes = (target(z + steps)[0] - target(z - steps)[0]) / 2e-6
    np.testing.assert_allclose(gradient[0], slopes, rtol=1e-4, atol=1e-4)


def test_any_number_of_series_share_one_code(pooled, ragged):
    compiled = dict(posterior._compiled)
    two = fit(afts.panel(afts.gjr_garch, ragged.iloc[:, 1:]), method="advi")
    assert posterior._compiled == compiled
    assert two.idata["posterior"].sizes["series"] == 2


def test_a_column_is_a_fit_over_its_own_span(pooled, ragged):
    assert pooled.converged
    for name, y in ragged.items():
        own = pooled[name]
        assert own.y.equals(y.loc[y.first_valid_index() : y.last_valid_index()])
        assert own.volatility().index.equals(own.y.index)
        assert own.summary().loc["nu", "mean"] == pooled.summary().loc[f"nu[{name}]", "mean"]
        assert f"PIT ({name})" in pooled.check().to_frame().index
    early = pooled[NAMES[2]]
    assert early.forecast(2).mean().index.equals(ragged.index[-2:])
    assert np.isfinite(early.predict(ragged.iloc[-2:, 0].rename(NAMES[2])).log_score).all()
    assert early.check().converged
    assert early.plot().lines
    assert {"population::nu", "population_spread[nu]"} <= set(pooled.summary().index)
    terms = pooled.idata["log_likelihood"]["y"][0, :2]
    own = terms[:, terms["observation_series"] == "7203"]
    np.testing.assert_allclose(own, pooled[7203].idata["log_likelihood"]["y"][0, :2])
    with pytest.raises(KeyError, match="7203"):
        pooled["IBM"]
    with pytest.raises(ValueError, match="Pick with"):
        pooled.volatility()


def test_a_panel_and_its_columns_are_saved_whole(pooled, tmp_path):
    pooled.save(tmp_path / "panel.nc")
    pooled[7203].save(tmp_path / "one.nc")
    loaded = afts.load(tmp_path / "panel.nc")
    assert loaded.summary().equals(pooled.summary())
    assert list(loaded.model.coords["series"]) == list(map(str, NAMES))
    for again in (loaded[7203], afts.load(tmp_path / "one.nc")):
        assert again.y.name == 7203
        assert again.volatility().equals(pooled[7203].volatility())


def test_a_calm_spell_is_not_taken_for_the_long_run():
    """Every series has a third of its usual sd on the only dates that the short one has."""
    noise = np.random.default_rng(0).normal(size=(1200, 6))
    table = pd.DataFrame(noise * np.repeat([1, 3, 1, 3, 1, 1 / 3], [240] * 4 + [180, 60])[:, None])
    bias, doubt = scale_errors([*(y for _, y in table.iloc[:, 1:].items()), table[0][-60:]])
    assert bias[-1] == pytest.approx(np.log(table[0][-60:].std() / table[0].std()), abs=0.25)
    assert 0 < doubt[-1] < 0.25
    assert not bias[:-1].any() and not doubt[:-1].any()


def test_pymc_samples_the_same_posterior(pooled, ragged):
    model = afts.panel(afts.gjr_garch, ragged)
    idata = pm.sample(
        300, tune=300, model=model, chains=2, cores=1, random_seed=1, progressbar=False
    )
    ours, theirs = pooled.summary(), afts.Fit.from_idata(model, idata).summary()
    error = ours["sd"] * np.sqrt(1 / ours["ess_bulk"] + 1 / theirs["ess_bulk"])
    assert (abs(ours["mean"] - theirs["mean"]) < 4.5 * error).all()
    with model:
        drawn = pm.sample_posterior_predictive(idata.isel(draw=[0, 1]), progressbar=False)
    assert drawn["posterior_predictive"]["y"].shape == (2, 2, 400 + 60 + 398)


def test_a_simulated_population_is_recovered(sp500):
    rng, model = np.random.default_rng(0), afts.gjr_garch(sp500)
    persistence, nu = expit(rng.normal(3.2, 0.5, 12)), 2 + np.exp(rng.normal(1.5, 0.3, 12))
    columns = {}
    for i, (p, tail) in enumerate(zip(persistence, nu, strict=True)):
        shares = {"alpha": 0.04 * p, "gamma": 0.1 * p, "beta": 0.91 * p}
        params = GJR | shares | {"omega": (1 - p) * (i + 1), "nu": tail}
        columns[i] = afts.simulate(model, params, 1500, i)["y"]
    result = fit(afts.panel(afts.gjr_garch, columns))
    draws = result.idata["posterior"].to_dataset()
    spread = draws["population_spread"]
    for drawn, truth in [
        (logit(draws["population::persistence"]), 3.2),
        (np.log(draws["population::nu"] - 2), 1.5),
        (spread.sel(pooled="persistence"), 0.5),
        (spread.sel(pooled="nu"), 0.3),
        (draws["persistence"], persistence),
        (draws["nu"], nu),
    ]:
        values = drawn.to_numpy()
        assert (abs(values.mean((0, 1)) - truth) < 3.5 * values.std((0, 1))).all()
    assert result.converged


def shortened(stocks):
    """The past, of which every other stock keeps 60 dates; those stocks; and the year after."""
    past, short = stocks[:-250].copy(), stocks.columns[::2]
    past.loc[past.index[:-60], short] = np.nan
    return past, short, stocks[-250:]


def test_real_stocks_converge_and_the_short_ones_are_known_better(stocks):
    past, short, _ = shortened(stocks)
    result = fit(afts.panel(afts.gjr_garch, past))
    assert result.converged
    for name in short[:3]:
        ours, alone = result[name].draws, fit(afts.gjr_garch(past[name])).draws
        for parameter in ("intercept", "gamma", "beta", "nu"):
            assert stats.iqr(ours[parameter]) < stats.iqr(alone[parameter]), parameter


def test_short_stocks_forecast_better_than_alone_under_vague_priors(stocks):
    """The default priors already describe stocks, so a population adds little to them."""
    past, short, later = shortened(stocks)
    priors = {
        "intercept": afts.Prior("Normal", mu=0, sigma=1),
        "persistence": afts.Prior("Uniform", lower=0, upper=1),
        "nu": afts.Prior("Gamma", alpha=2, beta=0.1),
    }
    result, gain = fit(afts.panel(afts.gjr_garch, past, priors=priors), method="advi"), 0.0
    for name in short:
        alone = fit(afts.gjr_garch(past[name], priors=priors))
        gain += result[name].predict(later[name]).log_score.sum()
        gain -= alone.predict(later[name]).log_score.sum()
    assert gain > 0


def test_what_is_chosen_from_the_data_is_common(sp500):
    rng = np.random.default_rng(0)
    levels = np.repeat([0, 4, 0, 4], 50) + rng.normal(size=200)
    columns = {"levels": pd.Series(levels), "returns": sp500[-900:].reset_index(drop=True)}
    alone = [origins(afts.markov_switching(y))[0].source.spec for y in columns.values()]
    assert alone[0] != alone[1]
    (origin,) = origins(afts.panel(afts.markov_switching, columns))
    assert [source.spec for source in origin.sources] == [alone[1]] * 2


def test_a_panel_nests_and_keeps_fixed_values(ragged, tmp_path):
    table = ragged.iloc[:, :2]
    with pm.Model() as model:
        afts.panel(afts.arma, table, ar=0, ma=0, priors={"intercept": 0.5}, name="book")
        pm.Normal("other")
    result = fit(model)
    result.save(tmp_path / "fit.nc")
    own = afts.load(tmp_path / "fit.nc")["book"][NAMES[0]]
    assert own.fitted().to_numpy() == pytest.approx(0.5)
    assert own.draws["sigma"].mean() == pytest.approx(table.iloc[:, 0].std(), rel=0.03)


def test_what_cannot_be_pooled_is_refused(ragged):
    def extended(y):
        with afts.garch(y) as model:
            pm.Potential("penalty", -model["nu"])
        return model

    with pm.Model():
        tensor = pm.Normal("level")
    prices = ragged.assign(IBM=100 + ragged.iloc[:, 0].cumsum())
    full = ragged.iloc[-60:, :2]
    for factory, data, options, reason in [
        (afts.garch, prices, {}, "Column 'IBM'.*afts.returns"),
        (afts.garch, ragged.assign(new=np.nan), {}, "Column 'new'"),
        (afts.garch, ragged.iloc[:, :1], {}, "two or more"),
        (afts.garch, full.set_axis([1, "1"], axis=1), {}, "same as text"),
        (afts.garch, full, {"mean": tensor}, "no tensor"),
        (afts.setar, full, {"check_data": False}, "give threshold="),
        (afts.gp_beta, full, {"x": afts.datasets.factors().iloc[:, 0]}, "all the columns"),
        (extended, full, {}, "nothing added"),
        (lambda y: afts.garch(y, ar=int(y.name == 7203)), full, {}, "Column 7203 has another"),
    ]:
        with pytest.raises(ValueError, match=reason):
            afts.panel(factory, data, **options)
    model = afts.panel(afts.gjr_garch, full)
    with pytest.raises(ValueError, match="not a panel"):
        afts.log_likelihood(model, GJR)
    with pytest.raises(ValueError, match="cannot be changed"):
        pm.set_data({"y_data": np.zeros(120)}, model)
