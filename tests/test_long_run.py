"""Persistence, half-life, long-run moments and forecast variances, against plain simulation."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from arch.univariate import SkewStudent
from helpers import fit, fit_at
from scipy import integrate

import pymc_afts as afts
from pymc_afts import Prior
from pymc_afts.components.errors import Errors, SkewedT
from pymc_afts.components.variances import Garch
from pymc_afts.models.origins import only_origin
from pymc_afts.numerics.batches import compute


@dataclass(frozen=True)
class OwnGjr(Garch):
    @property
    def shapes(self):
        return super().shapes | {"extra": {}}

    def declare(self, p):
        super().declare(p)
        p.add("extra", lambda: pm.HalfNormal("extra_raw", 0.15))

    def impact(self, shock, variance, p):
        return super().impact(shock, variance, p) + p["extra"] * shock**2 * (shock < 0)


@dataclass(frozen=True)
class OwnNagarch(Garch):
    def impact(self, shock, variance, p):
        return super().impact(shock - 0.6 * variance**0.5, variance, p)


def own(variance):
    return lambda y, **options: afts.volatility_model(y, variance, **options)


EVERY = {"persistence", "half_life", "unconditional_sd"}
# Each model, and the figures that it must report with symmetric and with skewed errors.
MODELS = {
    "arch(5)": (partial(afts.arch, p=5), EVERY, EVERY),
    "garch(2,2)": (partial(afts.garch, p=2, q=2, ar=2, ma=1), EVERY, EVERY),
    "gjr": (afts.gjr_garch, EVERY, EVERY),
    "gjr(2,1)": (partial(afts.gjr_garch, p=2, in_mean=True), EVERY, EVERY),
    "tar(1,2)": (partial(afts.tar_garch, q=2), EVERY, EVERY),
    "tar below -1": (partial(afts.tar_garch, threshold=-1), {"persistence"}, {"persistence"}),
    "star(2)": (partial(afts.star_arch, p=2), EVERY, {"persistence"}),
    "egarch(2,2)": (partial(afts.egarch, p=2, q=2, cap=5), *[EVERY - {"unconditional_sd"}] * 2),
    "aparch(1,2)": (partial(afts.aparch, q=2), *[EVERY - {"unconditional_sd"}] * 2),
    "component": (afts.component_garch, EVERY, EVERY),
    "sv": (afts.stochastic_volatility, EVERY, EVERY),
    "sv with leverage": (
        partial(afts.stochastic_volatility, leverage=True, cap=5),
        *[EVERY - {"unconditional_sd"}] * 2,
    ),
    "own gjr": (own(OwnGjr()), EVERY, EVERY),
    "own nagarch": (own(OwnNagarch()), EVERY, EVERY),
}
# Light enough tails that a plain average of the simulated variances settles.
LAWS = {"normal": {}, "t": {"nu": 12}, "skewt": {"nu": 14, "skew": -0.5}, "ged": {"nu": 1.5}}


@pytest.mark.parametrize("dist", LAWS)
@pytest.mark.parametrize("name", MODELS)
def test_long_run_figures_agree_with_simulation(sp500, name, dist):
    factory, *figures = MODELS[name]
    calm = sp500["2005"].to_numpy()
    persistence = 0.45 if name.startswith(("arch", "star")) else 0.8
    budget = Prior("Uniform", lower=persistence - 0.02, upper=persistence)
    options = {"dist": dist, "priors": LAWS[dist] | {"persistence": budget}}
    if name.startswith("own"):  # Their persistence is more than the sum of alpha and beta.
        options["priors"] = LAWS[dist] | {"alpha": Prior("Beta", alpha=80, beta=920), "beta": 0.7}
    if name == "component":
        options["priors"] = LAWS[dist] | {"rho": budget, "alpha": 0.05, "beta": 0.2, "eta": 0.1}
    model = factory(calm, **options)
    names = [v.name for v in model.unobserved_RVs if not v.name.endswith("_raw")]
    values = pm.draw([model[k] for k in names], random_seed=len(name), mode="FAST_COMPILE")
    reported = dict(zip(names, values, strict=True))
    assert EVERY & reported.keys() == figures[dist == "skewt"]
    params = {k: reported[k] for k in only_origin(model).source.spec.shapes if k in reported}

    def forecast(last):
        point = fit_at(factory(np.r_[calm, last], **options), params)
        return point.forecast(40, paths=100_000, random_seed=1)

    quiet, shaken = forecast([0.1, -0.1] * 3), forecast([-3.0, -2.0] * 3)
    plain = [ahead.simulated["volatility"] ** 2 for ahead in (quiet, shaken)]
    paths = shaken.paths
    if "in_mean" not in getattr(factory, "keywords", {}):
        np.testing.assert_allclose(shaken.volatility(), paths.std(axis=1), rtol=0.03)
        np.testing.assert_allclose(shaken.volatility(True), paths.cumsum().std(axis=1), rtol=0.02)
    np.testing.assert_allclose(shaken.mean(), paths.mean(axis=1), atol=0.02 * paths.std().mean())
    if "unconditional_sd" in reported:
        assert reported["unconditional_sd"] == pytest.approx(plain[0][:, -5:].mean() ** 0.5, 0.01)
    if "unconditional_mean" in reported:
        settled = quiet.paths.iloc[-10:].to_numpy()
        assert abs(reported["unconditional_mean"] - settled.mean()) < 0.01 * settled.std()
    if "half_life" in reported:
        link = np.log if name.startswith(("egarch", "sv")) else np.asarray
        link = (lambda h: h ** (reported["delta"] / 2)) if name.startswith("aparch") else link
        gap = link(plain[1]).mean(axis=0) - link(plain[0]).mean(axis=0)
        first, last = (10, 20) if name == "arch(5)" else (3, 8)
        simulated = (last - first) * np.log(0.5) / np.log(gap[last] / gap[first])
        assert reported["half_life"] == pytest.approx(simulated, rel=0.06)


@pytest.mark.parametrize(("nu", "skew"), [(2.2, -0.3), (6, -0.12), (6, 0.6), (200, -0.9)])
def test_the_share_of_falls_equals_arch(nu, skew):
    law = SkewStudent()
    density = lambda z: np.exp(law.loglikelihood([nu, skew], z, np.ones(1), True))[0]  # noqa: E731
    share = integrate.quad(lambda z: z * z * density(np.array([z])), -np.inf, 0, limit=500)[0]
    expected = law.cdf(0.0, [nu, skew]), share
    for falls, error in ((SkewedT.falls, 1e-5), (Errors.falls, 1e-3)):
        found = compute(lambda p: pt.stack(falls(SkewedT(), p)), {"nu": nu, "skew": skew})  # noqa: B023
        np.testing.assert_allclose(found, expected, atol=error)


@pytest.mark.parametrize("priors", [{}, {"gamma": Prior("Normal", mu=0.3, sigma=0.2)}])
def test_every_skewed_draw_is_stationary(sp500, priors):
    model = afts.gjr_garch(sp500, dist="skewt", priors=priors | {"skew": -0.4, "nu": 5})
    names = "alpha", "gamma", "beta", "persistence"
    alpha, gamma, beta, persistence = pm.draw(
        [model[k] for k in names], 300, random_seed=1, mode="FAST_COMPILE"
    )
    z = SkewStudent(seed=1).simulate([5, -0.4])(2_000_000)
    share = 1 - np.mean(z**2 * (z > 0))  # The rises have the lighter tail.
    np.testing.assert_allclose(persistence, (alpha + share * gamma + beta)[:, 0], atol=0.003)
    assert persistence.max() < 1 and alpha.min() >= 0 and (alpha + gamma).min() >= 0


def test_a_users_equation_gets_its_own_figures(sp500):
    theirs, ours = fit(afts.volatility_model(sp500, OwnGjr())), fit(afts.gjr_garch(sp500))
    for name, tolerance in (("persistence", 0.004), ("unconditional_sd", 0.2)):
        medians = [f.idata["posterior"][name].median().item() for f in (theirs, ours)]
        assert medians[0] == pytest.approx(medians[1], abs=tolerance)


def test_explosive_draws_have_no_long_run(sp500):
    result = fit(afts.volatility_model(sp500["2008"], OwnGjr()), method="advi")
    assert result.idata["posterior"]["persistence"].max() > 1
    assert not {"half_life", "unconditional_sd"} & set(result.summary().index)
    assert "persistence is 1 or more" in " ".join(result.check().to_frame()["message"])


def test_a_regime_that_never_settles_has_no_mean(sp500):
    params = {"intercept": [1, 1], "phi": [[1.2], [0.5]], "sigma": [1, 1], "threshold": 0}
    means = fit_at(afts.setar(sp500[:100], threshold=0), params).regime_means()
    assert means.loc[0].isna().all() and (means.loc[1] == 2).all()


def test_egarch_says_when_its_bound_binds(sp500):
    def says(y):
        findings = fit(afts.egarch(y), method="advi").check().to_frame()
        return findings["message"].str.contains("bound").any()

    symmetric = sp500 * np.random.default_rng(0).choice([-1, 1], len(sp500))
    assert says(sp500) and not says(symmetric)


def test_the_half_life_of_arch_5_is_that_of_its_dominant_root(sp500):
    result = fit(afts.arch(sp500["2005":"2008"], p=5))
    roots = np.array([abs(np.roots(np.r_[1, -alpha])).max() for alpha in result.draws["alpha"]])
    half_life = result.idata["posterior"]["half_life"].to_numpy().ravel()
    np.testing.assert_allclose(half_life, np.log(0.5) / np.log(roots))
    assert half_life.mean() == pytest.approx(15.1, rel=0.2)
