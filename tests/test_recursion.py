"""The tight loops against the plain `pytensor.scan`, and fused code against plain PyTensor."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from helpers import fit
from pytensor.graph import rewrite_graph
from pytensor.graph.traversal import apply_ancestors
from pytensor.scan.op import Scan

import pymc_afts as afts
from pymc_afts.inference.compiled import Compiled
from pymc_afts.inference.target import Target
from pymc_afts.models.scaling import unscaled
from pymc_afts.numerics.fusion import compile_fused
from pymc_afts.numerics.recursion import Total, recur
from pymc_afts.numerics.terms import as_combination, symbols


def linear(state, row, p):
    h = state["h"][0] + p["w"][0] ** 2
    following = pt.stack([state["h"][1] + 0.1 * row["y"] ** 2, pt.sigmoid(p["w"][1]) * h])
    return {"h": following}, {"out": -0.5 * (pt.log(h) + (row["y"] - p["w"][2]) ** 2 / h)}


def nonlinear(state, row, p):
    h, w = state["h"], p["w"]
    z = (row["y"] - (w[:2] * row["x"]).sum()) / pt.sqrt(pt.exp(h[0]))
    following = pt.tanh(h[::-1] * w[2] + pt.stack([abs(z), z * (z < 0)]) * w[:2])
    return {"h": following}, {
        "out": pt.gammaln(3 + w[0] ** 2) - w[1] ** 2 * pt.log1p(z**2) + h.max()
    }


@pytest.mark.parametrize("step", [linear, nonlinear])
@pytest.mark.parametrize("weighted", [False, True])
def test_value_and_gradients_equal_the_plain_scan(step, weighted):
    inputs = h, y, x, w = (
        pt.vector(shape=(2,)),
        pt.vector(),
        pt.matrix(shape=(None, 2)),
        pt.vector(shape=(3,)),
    )
    fast = recur(step, {"h": h}, {"y": y, "x": x}, {"w": w})[1]["out"]
    plain = fast.owner.op.scan(*fast.owner.inputs)[-1]
    assert any(isinstance(node.op, Scan) for node in apply_ancestors([plain]))

    def with_gradients(terms):
        cost = rewrite_graph((pt.cos(terms) if weighted else terms).sum(), clone=False)
        return [cost, *pytensor.grad(cost, inputs, disconnected_inputs="ignore")]

    tight = compile_fused(inputs, with_gradients(fast))
    stock = pytensor.function(inputs, with_gradients(plain), mode="FAST_COMPILE")
    assert any(isinstance(node.op, Total) for node in tight.maker.fgraph.apply_nodes)
    rng = np.random.default_rng(0)
    for dates in (1, 2, 7, 120):
        values = rng.random(2), rng.normal(size=dates), rng.normal(size=(dates, 2)), rng.random(3)
        for ours, theirs in zip(tight(*values), stock(*values), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)


def test_a_product_in_place_of_logarithms_survives_any_scale():
    y = pt.vector()
    terms = recur(lambda _, row, __: ({}, {"out": pt.log(row["y"])}), {}, {"y": y}, {})[1]["out"]
    total = compile_fused([y], [rewrite_graph(terms.sum(), clone=False)])
    for scale in (1e-150, 1e-8, 1.0, 1e8, 1e150):
        values = scale * np.random.default_rng(0).lognormal(size=5000)
        assert total(values)[0] == pytest.approx(np.log(values).sum(), rel=1e-11)
    assert np.isnan(total(np.array([2.0, -1.0, -1.0]))[0])


def test_a_sum_longer_than_pythons_stack_is_split_into_its_parts():
    parts, (weight,) = symbols((1200,), varying=True), symbols((1,))
    assert as_combination(weight * parts.sum()) == dict.fromkeys(parts, weight)


def test_the_fused_density_equals_pymcs_own(sp500):
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.ones(3))
        wide = pm.Normal("wide", weights[0], shape=60)
        pm.Normal("other", wide.cumsum().mean(), pm.HalfNormal("noise"), observed=np.arange(5))
        afts.gjr_garch(sp500[:60], p=2, ar=2, name="a", priors={"nu": 2 + 20 * weights[1]})
    compiled = Compiled(model)
    target = Target.of(compiled, compiled.data_of(model))
    logp = unscaled(model).compile_logp(mode="FAST_COMPILE")

    def plain(z):
        pieces = np.split(
            target.points(z), np.cumsum([np.prod(s, dtype=int) for s in compiled.shapes])
        )
        named = zip(model.free_RVs, pieces, compiled.shapes, strict=False)
        return logp({model.rvs_to_values[rv].name: x.reshape(shape) for rv, x, shape in named})

    z, direction = np.random.default_rng(0).normal(scale=0.3, size=(2, target.size))
    (value,), (gradient,) = target(z[None])
    slope = (plain(z + 1e-6 * direction) - plain(z - 1e-6 * direction)) / 2e-6
    assert value == pytest.approx(plain(z), rel=1e-10)
    assert gradient @ direction == pytest.approx(slope, rel=1e-5)


def test_the_plain_scan_samples_under_jax(sp500):
    pytest.importorskip("numpyro")
    model = afts.gjr_garch(sp500[:300])
    graph = model.compile_logp(mode="JAX").f.maker.fgraph
    assert any(isinstance(node.op, Scan) for node in graph.apply_nodes)
    idata = pm.sample(
        500,
        tune=400,
        chains=1,
        nuts_sampler="numpyro",
        model=model,
        random_seed=1,
        progressbar=False,
    )
    theirs, ours = afts.Fit.from_idata(model, idata).summary(), fit(model).summary()
    error = ours["sd"] * np.sqrt(1 / theirs["ess_bulk"] + 1 / ours["ess_bulk"])
    assert (abs(theirs["mean"] - ours["mean"]) < 4 * error).all()
