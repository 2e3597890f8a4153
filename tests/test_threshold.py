from itertools import combinations

import numpy as np
import pymc as pm
import pytensor
import pytest
from helpers import assert_recovers, fit
from scipy import stats
from scipy.special import expit, logsumexp

import pymc_afts as afts
from pymc_afts.models.origins import only_origin

SETAR = {"intercept": [0.6, -0.4], "phi": [[0.6], [-0.3]], "sigma": [0.5, 1], "threshold": 0.4}
LSTAR = {"intercept": [1, -1], "phi": [[0.5], [-0.4]], "sigma": 0.7, "threshold": 0.3, "speed": 4}


def test_setar_with_orders_that_differ(sp500):
    y = sp500[:100].to_numpy()
    params = {"intercept": [0.1, 0, -0.1], "phi": [[0.2, -0.1], [], [0.3]], "sigma": [2, 1, 1.5]}
    model = afts.setar(y, ar=[2, 0, 1], delay=3, threshold=[-0.5, y[7] ** 2])
    k = np.digitize(y[:-3], [-0.5, y[7] ** 2], right=True)
    loc = np.choose(k, [0.1 + 0.2 * y[2:-1] - 0.1 * y[1:-2], 0, -0.1 + 0.3 * y[2:-1]])
    expected = stats.norm.logpdf(y[3:], loc, np.array(params["sigma"])[k])
    np.testing.assert_allclose(afts.log_likelihood(model, params), expected)


def test_lstar_with_a_garch_variance(sp500):
    y = sp500[:100].to_numpy()
    w = expit(4 * (y[:-1] - 0.3))
    e, h = y[1:] - (1 - w) * (1 + 0.5 * y[:-1]) - w * (-1 - 0.4 * y[:-1]), [0.2 + 0.9 * y.var()]
    for shock in e[:-1]:
        h.append(0.2 + 0.1 * shock**2 + 0.8 * h[-1])
    params = {k: v for k, v in LSTAR.items() if k != "sigma"} | {
        "omega": 0.2,
        "alpha": 0.1,
        "beta": 0.8,
    }
    terms = afts.log_likelihood(afts.lstar(y, variance="garch", dist="normal"), params)
    np.testing.assert_allclose(terms, stats.norm.logpdf(e, scale=np.sqrt(h)))


@pytest.mark.parametrize("regimes", [2, 3])
def test_summing_out_thresholds_equals_an_enumeration(regimes):
    y = np.random.default_rng(0).normal(size=41).round(1)  # With ties.
    params = {"intercept": [0.3, -0.2, 0.5][:regimes], "phi": 0.2, "sigma": [0.7, 1.3, 1][:regimes]}
    model, values = afts.setar(y, regimes=regimes, priors=params), np.unique(y[:-1])
    least, totals = {2: 6, 3: 4}[regimes], {}
    for cuts in combinations((values[1:] + values[:-1]) / 2, regimes - 1):
        k = np.digitize(y[:-1], cuts)
        if np.bincount(k, minlength=regimes).min() >= least:
            loc, scale = np.take(params["intercept"], k) + 0.2 * y[:-1], np.take(params["sigma"], k)
            totals[cuts] = stats.norm.logpdf(y[1:], loc, scale).sum()
    marginal = logsumexp(list(totals.values()))
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        logp = model.compile_fn(model.datalogp)
        for rank in (-1.0, 0.5):
            assert logp({"threshold_raw": np.full(regimes - 1, rank)}) == pytest.approx(marginal)
        draws = pm.draw(model["threshold"], 1000, random_seed=1).reshape(1000, -1)
    weights, cuts = np.exp(np.array(list(totals.values())) - marginal), np.array(list(totals))
    assert set(map(tuple, draws)) <= set(totals)
    assert (abs(draws.mean(0) - weights @ cuts) < 4 * draws.std(0) / np.sqrt(1000)).all()


@pytest.mark.parametrize(("factory", "truth"), [(afts.setar, SETAR), (afts.lstar, LSTAR)])
def test_known_parameters_are_recovered(sp500, factory, truth):
    result = fit(factory(afts.simulate(factory(sp500), truth, 800, random_seed=1)["y"]))
    assert result.check().converged
    assert_recovers(result, truth)


def test_a_threshold_is_recovered_under_a_garch_variance(sp500):
    truth = {k: v for k, v in SETAR.items() if k != "sigma"} | {
        "omega": 0.05,
        "alpha": 0.1,
        "beta": 0.85,
    }
    options = {"variance": "garch", "dist": "normal"}
    y = afts.simulate(afts.setar(sp500, **options), truth, 400, random_seed=1)["y"]
    assert_recovers(fit(afts.setar(y, **options), method="advi"), truth)


def test_the_lynx_cycle():
    """Tong's SETAR(2; 2, 2) for log10 lynx trappings has its threshold at 3.25."""
    result = fit(afts.setar(np.log10(LYNX), ar=2, delay=2))
    assert result.check().converged
    assert 3.1 < np.median(result.draws["threshold"]) < 3.4
    assert_recovers(
        result, {"intercept": [0.62, 2.25], "phi": [[1.25, -0.43], [1.52, -1.24]]}, sds=2
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": [1, 0]}, "must rise"),
        ({"ar": [1, 2, 3], "threshold": 0}, "need 2 thresholds"),
        ({"delay": 0}, "delay must be"),
        ({"ar": 20}, "too short"),
        ({"variance": "figarch"}, "variance must be one of"),
    ],
)
def test_bad_arguments_are_refused(sp500, options, message):
    with pytest.raises(ValueError, match=message):
        afts.setar(sp500[:60], **options)


# Yearly trappings on the Mackenzie River, 1821 to 1934 (Elton and Nicholson, 1942).
LYNX = np.array(
    """269 321 585 871 1475 2821 3928 5943 4950 2577 523 98 184 279 409 2285 2685 3409 1824 409 151
    45 68 213 546 1033 2129 2536 957 361 377 225 360 731 1638 2725 2871 2119 684 299 236 245 552
    1623 3311 6721 4254 687 255 473 358 784 1594 1676 2251 1426 756 299 201 229 469 736 2042 2811
    4431 2511 389 73 39 49 59 188 377 1292 4031 3495 587 105 153 387 758 1307 3465 6991 6313 3794
    1836 345 382 808 1388 2713 3800 3091 2985 3790 674 81 80 108 229 399 1132 2432 3574 2935 1537
    529 485 662 1000 1590 2657 3396""".split(),  # noqa: SIM905
    dtype=float,
)


@pytest.mark.parametrize("options", [{"ar": 2, "delay": 3}, {"regimes": 3}, {"variance": "arch"}])
def test_fit_samples_the_density_that_the_model_declares(sp500, options):
    model = afts.setar(sp500[:80], **options)
    source = only_origin(model).source
    sampled = source.spec.sampled().build(source.data)
    point = {name: value + 0.3 for name, value in model.initial_point(1).items()}
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        assert sampled.compile_logp()(point) == pytest.approx(model.compile_logp()(point))
