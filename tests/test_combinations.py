"""Every pair of parts works together, or is refused with the reason."""

from functools import partial
from itertools import combinations, product

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import fit_at
from own_parts import Contaminated, Damped, Trend
from scipy import stats

import pymc_afts as afts
from pymc_afts.components.errors import ERRORS
from pymc_afts.components.variances import VARIANCES
from pymc_afts.inference.compiled import Compiled
from pymc_afts.models.origins import only_origin

DATES = 400
X = np.random.default_rng(0).normal(size=DATES)
REGIMES = {
    "none": afts.volatility_model,
    "markov": afts.markov_switching,
    "setar": partial(afts.setar, threshold=0.0),
    "lstar": afts.lstar,
}
MEANS = ["arma", "regressors", "expression", "own"]
VARIANCE = VARIANCES | {"own": Damped()}
LAWS = ERRORS | {"own": Contaminated()}
AXES = [list(REGIMES), MEANS, list(VARIANCE), list(LAWS), ["whole", "gaps"]]


def refusal(regimes, mean, variance, *_):
    if regimes == "markov" and variance == "stochastic_volatility":
        return "cannot have hidden regimes"
    if regimes in ("setar", "lstar") and mean in ("expression", "own"):
        return "takes no mean="
    return "both have a speed" if (regimes, variance) == ("lstar", "star_arch") else None


def pairs(case):
    return set(combinations(enumerate(case), 2))


def covering():
    """Few cases that between them hold every pair that is not refused."""
    cases = [case for case in product(*AXES) if not refusal(*case)]
    left = set().union(*map(pairs, cases))
    while left:
        best = max(cases, key=lambda case: len(pairs(case) & left))
        left -= pairs(best)
        yield best


def later(mean, count):
    x = np.resize(X, count)
    return {"regressors": {"x": x}, "expression": {"mean": 0.3 * x}}.get(mean, {})


def build(y, regimes, mean, variance, law):
    options = later(mean, len(y))
    if mean == "arma":
        options = {"ar": [1, 3] if regimes in ("none", "markov") else 2, "ma": 1}
    elif mean == "regressors":
        options["in_mean"] = variance not in ("constant", "stochastic_volatility")
    elif mean == "own":
        options = {"mean": Trend()}
    return REGIMES[regimes](
        y, variance=VARIANCE[variance], dist=LAWS[law], check_data=False, **options
    )


def near_the_start(model):
    """An unconstrained point, and the model's variables there."""
    compiled = Compiled(model)
    data = compiled.data_of(model)
    point = compiled.first_point(data) + np.random.default_rng(1).normal(0, 0.15, compiled.size)
    values = compiled.constrain(point[None], data)
    return {name: value[0] for name, value in values.items()}


@pytest.mark.parametrize("case", list(covering()), ids="-".join)
def test_parts_combine(sp500, tmp_path, case):
    *parts, gaps = case
    regimes, mean, variance, _ = parts
    y = sp500["2011":].to_numpy()[:DATES].copy()
    if gaps == "gaps":
        y[[7, 50, 51, 52, 120, DATES - 2]] = np.nan
    model = build(y, *parts)
    spec, values = only_origin(model).source.spec, near_the_start(model)
    params = {name: values[name] for name in spec.shapes if name in values}
    point = fit_at(model, params | {name: values[name] for name in spec.by_date})

    # PyMC's density is the likelihood on draws.
    given = {model[name]: value for name, value in params.items()}
    logp = pm.logp(model["y"], model["y_data"]).eval(given, mode="FAST_COMPILE")
    np.testing.assert_allclose(logp, afts.log_likelihood(model, params), atol=1e-9)

    # Two pieces equal one pass. A repeat of the series has the same variance, and so start-up.
    whole = afts.log_likelihood(build(np.r_[y, y], *parts), params).to_numpy()[-DATES:]
    scores = point.predict(y, check_data=False, **later(mean, DATES)).log_score
    np.testing.assert_allclose(scores.fillna(0), whole, atol=1e-8)
    assert (scores.isna() == np.isnan(y)).all()

    # The filter's probabilities of a simulated path are uniform, and exact if nothing is hidden.
    ahead = point.forecast(1500, paths=1, random_seed=1, **later(mean, 1500))
    scored = point.predict(ahead.paths[0], check_data=False, **later(mean, 1500))
    assert stats.kstest(scored.pit, "uniform").pvalue > 1e-4
    if regimes != "markov" and variance != "stochastic_volatility":
        np.testing.assert_allclose(scored.volatility(), ahead.simulated["volatility"][0])
        np.testing.assert_allclose(scored.mean(), ahead.simulated["mean"][0], atol=1e-9)
    assert np.isfinite(afts.simulate(model, params, 50, random_seed=1)).all(axis=None)

    # Stated moments are those of the paths.
    ahead = point.forecast(4, paths=40_000, random_seed=1, **later(mean, 4))
    np.testing.assert_allclose(ahead.volatility(), ahead.paths.std(axis=1), rtol=0.04)
    np.testing.assert_allclose(ahead.volatility(True), ahead.paths.cumsum().std(axis=1), rtol=0.04)

    point.save(tmp_path / "fit.nc")
    again = afts.load(tmp_path / "fit.nc").forecast(
        4, paths=40_000, random_seed=1, **later(mean, 4)
    )
    pd.testing.assert_frame_equal(again.paths, ahead.paths)


@pytest.mark.parametrize(
    "case", [case for case in product(*AXES[:3]) if refusal(*case)], ids="-".join
)
def test_the_rest_are_refused_with_the_reason(sp500, case):
    with pytest.raises(ValueError, match=refusal(*case)):
        build(sp500[:DATES].to_numpy(), *case, "t")
