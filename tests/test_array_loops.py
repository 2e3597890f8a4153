"""Steps with matrices, or too large to unroll, against NumPy loops and finite differences."""

from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from helpers import assert_recovers, fit, fit_at
from matrices import dcc, dcc_step
from pytensor.graph import rewrite_graph
from pytensor.scan.op import Scan
from scipy import stats

import pymc_afts as afts
from pymc_afts.components.variances import Garch
from pymc_afts.numerics import array_loops
from pymc_afts.numerics.batches import recur_draws
from pymc_afts.numerics.fusion import compile_fused
from pymc_afts.numerics.recursion import Total, recur

TARGET = np.array([[1.0, 0.5, 0.2], [0.5, 1.0, -0.3], [0.2, -0.3, 1.0]])
Z = np.random.default_rng(0).normal(size=(12, 3))
POINT = Z, np.array(0.1), np.array(0.8), TARGET


def numpy_dcc(z, a, b, target, simulate=False):
    """The last Q; and by date the log density, the correlation and z. It simulates from noise z."""
    q, dates = target, []
    for row in z:
        correlation = q / np.sqrt(np.outer(np.diag(q), np.diag(q)))
        row = np.linalg.cholesky(correlation) @ row if simulate else row
        dates.append((stats.multivariate_normal.logpdf(row, cov=correlation), correlation, row))
        q = (1 - a - b) * target + a * np.outer(row, row) + b * q
    return q, *map(np.array, zip(*dates, strict=True))


def variables(assets=3):
    return (
        pt.matrix(shape=(None, assets)),
        pt.dscalar(),
        pt.dscalar(),
        pt.matrix(shape=(assets,) * 2),
    )


def with_gradients(terms, inputs):
    total = rewrite_graph(terms.sum(), clone=False)
    return [total, *pytensor.grad(total, inputs, disconnected_inputs="ignore")]


def assert_slopes(gradients, function, point):
    """Each gradient against a central difference in a random direction, symmetric if square."""
    rng = np.random.default_rng(1)
    for i, (ours, value) in enumerate(zip(gradients, point, strict=True)):
        step = 1e-6 * rng.normal(size=value.shape)
        step = step + step.T if step.shape == step.T.shape else step
        up, down = (function(*point[:i], value + s, *point[i + 1 :]) for s in (step, -step))
        assert (ours * step).sum() == pytest.approx((up - down) / 2, rel=1e-5, abs=1e-13)


def test_the_forward_loop_equals_numpy_and_gives_nan_where_a_cholesky_fails():
    inputs = variables()
    last, by_date = dcc(*inputs)
    run = compile_fused(inputs, [last["q"], by_date["logp"], by_date["correlation"]])
    for ours, theirs in zip(run(*POINT), numpy_dcc(*POINT)[:3], strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)
    for target in (2 - np.eye(3), np.zeros((3, 3)), -TARGET):
        assert np.isnan(run(*POINT[:3], target)[1][0])


@pytest.mark.parametrize("weights", [None, np.cos(np.arange(12))], ids=["summed", "weighted"])
def test_the_gradient_by_every_input_equals_finite_differences(weights):
    def weigh(terms):
        return terms if weights is None else weights * terms

    def truth(*point):
        return weigh(numpy_dcc(*point)[1]).sum()

    inputs = variables()
    run = compile_fused(inputs, with_gradients(weigh(dcc(*inputs)[1]["logp"]), inputs))
    assert any(isinstance(node.op, Total) for node in run.maker.fgraph.apply_nodes)
    value, *gradients = run(*POINT)
    assert value == pytest.approx(truth(*POINT), rel=1e-12)
    assert_slopes(gradients, truth, POINT)
    for target in (2 - np.eye(3), np.zeros((3, 3))):
        assert np.isnan(run(*POINT[:3], target)[0])


def test_the_loop_over_draws_equals_numpy_and_recycles_shorter_arrays():
    a, b = np.array([0.02, 0.1, 0.2, 0.05]), np.array([0.7, 0.6])
    constants = {"a": a, "b": b, "target": TARGET[None]}
    arguments = dcc_step, {"q": TARGET[None]}, {"z": Z[None]}, constants
    last, by_date = recur_draws(*arguments)
    for draw in range(4):
        ours = last["q"][draw], by_date["logp"][draw], by_date["correlation"][draw]
        for one, other in zip(ours, numpy_dcc(Z, a[draw], b[draw % 2], TARGET)[:3], strict=True):
            np.testing.assert_allclose(one, other, rtol=1e-12)
    np.testing.assert_array_equal(recur_draws(*arguments, ["logp"])[1]["logp"], by_date["logp"])


def test_a_model_with_a_dcc_likelihood_is_fitted():
    noise = np.random.default_rng(0).normal(size=(1500, 3))
    z = numpy_dcc(noise, 0.08, 0.85, TARGET, simulate=True)[-1]
    with pm.Model() as model:
        persistence, share = pm.Beta("persistence", 5, 1.5), pm.Beta("share", 1.5, 5)
        a = pm.Deterministic("a", persistence * share)
        b = pm.Deterministic("b", persistence - a)
        pm.Potential("dcc", dcc(pt.constant(z), a, b, pt.constant(TARGET))[1]["logp"].sum())
    result = fit(model, method="advi", cores=1)
    assert_recovers(result, {"a": 0.08, "b": 0.85})
    assert result.idata["posterior"]["a"].std() < 0.02  # The prior's is 0.13.


def test_jax_runs_the_same_step_as_a_plain_scan():
    pytest.importorskip("jax")
    inputs = pt.matrix(shape=Z.shape), *variables()[1:]
    run = pytensor.function(inputs, with_gradients(dcc(*inputs)[1]["logp"], inputs), mode="JAX")
    assert any(isinstance(node.op, Scan) for node in run.maker.fgraph.apply_nodes)
    _, *gradients = map(np.asarray, run(*POINT))
    assert_slopes(gradients, lambda *point: numpy_dcc(*point)[1].sum(), POINT)


def test_the_code_does_not_grow_with_the_assets():
    def q_only(state, row, p):
        return dcc_step(state, row, p)[0], {"total": state["q"].sum()}

    def length(step, assets):
        z, a, b, target = variables(assets)
        constants = {"a": a, "b": b, "target": target}
        terms = next(iter(recur(step, {"q": target}, {"z": z}, constants)[1].values()))
        code = rewrite_graph(terms.sum(), clone=False).owner.op.source()
        return code.text.count("\n"), [len(f.maker.fgraph.apply_nodes) for f in code.calls]

    for step in (dcc_step, q_only):
        assert length(step, 50) == length(step, 500)


def test_both_kinds_of_loop_agree_where_states_swap_and_constants_go_unused():
    def step(state, row, p):
        out = pt.tanh(state["u"] * pt.exp(p["w"]) + row["y"] * p["w"][0]).sum() + p["w"][1]
        return {"u": state["v"], "v": state["u"], "reset": pt.ones(())}, {"out": out}

    u, v, w, y = *(pt.vector(shape=(2,)) for _ in range(3)), pt.vector()
    state = {"u": u, "v": v, "reset": pt.zeros(())}
    terms = recur(step, state, {"y": y}, {"w": w, "unused": w})[1]["out"]
    total = rewrite_graph(terms.sum(), clone=False).owner.op

    class OnArrays(Total):
        def source(self):
            return array_loops.adjoint(self.step, self.wanted)

    values = Z[0, :2], Z[1, :2], np.array(0.0), Z[:5, 2].copy(), Z[2, :2], Z[3, :2]
    expected = total.run(*values)
    for ours, theirs in zip(OnArrays(total.step).run(*values), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)
    assert OnArrays(total.step, (0,)).run(*values) == pytest.approx(expected[0], rel=1e-12)
    assert not OnArrays(total.step, (6,)).run(*values).any()


def test_a_pymc_density_in_a_step_gives_minus_infinity_for_a_bad_covariance():
    def step(_, row, p):
        logp = pm.logp(pm.MvNormal.dist(np.zeros(3), p["cov"]), row["z"])
        return {}, {"logp": logp, "diagonal": pt.diag(row["z"])}

    covariances = np.stack([TARGET, 2 - np.eye(3)])
    by_date = recur_draws(step, {}, {"z": Z[None]}, {"cov": covariances})[1]
    np.testing.assert_allclose(by_date["logp"][0], stats.multivariate_normal.logpdf(Z, cov=TARGET))
    assert (by_date["logp"][1] == -np.inf).all()
    np.testing.assert_array_equal(by_date["diagonal"][0], Z[:, None] * np.eye(3))


@pytest.mark.filterwarnings("ignore:Numba will use object mode")
def test_steps_that_call_python_do_not_share_cached_code():
    def run(function):
        op = pytensor.wrap_py([pt.dvector], [pt.dvector])(function)

        def step(_, row, __):
            return {}, {"out": op(row["z"]).sum()}

        return recur_draws(step, {}, {"z": Z[None]}, {})[1]["out"][0]

    np.testing.assert_allclose(run(lambda z: z**2), (Z**2).sum(axis=1))
    np.testing.assert_allclose(run(lambda z: z**3), (Z**3).sum(axis=1))


def test_a_length_that_is_not_static_is_refused():
    _, a, b, target = variables()
    with pytest.raises(ValueError, match="specify_shape"):
        dcc(pt.matrix(), a, b, target)[1]["logp"].owner.op.source()


@dataclass(frozen=True)
class Solved(Garch):
    """GARCH by way of a linear system, whose first unknown is the shock."""

    def impact(self, shock, variance, p):
        matrix = pt.stack([[2.0, p["beta"][0]], [p["beta"][0], 3.0]])
        same = pt.linalg.solve(matrix, matrix[:, 0] * shock)[0]
        return super().impact(same, variance, p)


def test_a_users_variance_may_solve_a_system(sp500):
    y, later = sp500[:300], sp500[300:320]
    ours = fit(afts.volatility_model(y, Solved()), method="advi", cores=1)
    plain = fit(afts.volatility_model(y, Garch()), method="advi", cores=1)
    np.testing.assert_allclose(ours.summary()["mean"], plain.summary()["mean"], rtol=1e-4)
    np.testing.assert_allclose(ours.predict(later).log_score, plain.predict(later).log_score, 1e-4)
    risks = [f.forecast(5, random_seed=0).value_at_risk(0.01) for f in (ours, plain)]
    np.testing.assert_allclose(*risks, rtol=1e-4)


def test_hamiltons_form_with_128_states_equals_that_with_4_when_later_lags_are_zero():
    y = afts.datasets.gnp()[:40]
    point = {"mean": [-0.4, 1.2], "sigma": 0.8, "transition": [[0.75, 0.25], [0.1, 0.9]]}

    def at(ar):
        model = afts.markov_switching(y[6 - ar :], ar=ar, form="mean", switching=["mean"])
        return fit_at(model, point | {"phi": np.eye(ar)[0] / 4})

    large, small = at(6), at(1)
    for kind in ("filtered", "smoothed"):
        np.testing.assert_allclose(*(f.regime_probabilities(kind) for f in (large, small)))
