"""What we assume of other libraries' internals. docs/architecture.md says where each is used."""

import os
import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from arviz_stats.base import array_stats
from helpers import assert_matches, fit
from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS
from pytensor.tensor.basic import Alloc
from pytensor.tensor.math import Sum
from pytensor.tensor.shape import SpecifyShape

from pymc_afts.numerics.elementary import exp, log1p
from pymc_afts.numerics.fusion import compile_fused
from pymc_afts.numerics.grid_filter import GridFilter
from pymc_afts.priors import _support


def test_pytensors_cache_key_follows_our_generated_code():
    x = pt.vector(shape=(2,))
    functions = [compile_fused([x], [pt.exp(x) * k]).vm.jit_fn.py_func for k in (2.5, 2.5, 3.5)]
    first, same, other = map(CACHED_SRC_FUNCTIONS.get, functions)
    assert first == same != other


def test_fresh_and_cached_code_give_one_result(tmp_path):
    code = """
import pymc_afts as afts
y = afts.returns(afts.datasets.sp500())[:200]
print(afts.fit(afts.gjr_garch(y), random_seed=1).draws["nu"].mean())
"""
    empty_cache = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    fresh, cached = (
        subprocess.check_output([sys.executable, "-c", code], env=empty_cache) for _ in range(2)
    )
    assert float(fresh) == float(cached)


def test_nutpie_samples_our_callback():
    with pm.Model() as model:
        pm.Gamma("x", pm.Data("shape", np.int32(9)), pm.Data("rate", np.array([[3.0]]))[0, 0])
    result = fit(model)
    assert_matches(result, "x", 3, 1)
    assert {"diverging", "energy", "lp", "tree_depth"} <= set(result.idata["sample_stats"])


def test_pymcs_transforms_give_each_distributions_support():
    laws = pm.Normal.dist(), pm.HalfNormal.dist(), pm.Beta.dist(1, 1), pm.Uniform.dist(2, 3)
    bounds = [
        tuple(float(pt.as_tensor(b).eval(mode="FAST_COMPILE")) for b in _support(rv)) for rv in laws
    ]
    assert bounds == [(-np.inf, np.inf), (0, np.inf), (0, 1), (2, 3)]


def test_psislw_takes_negated_log_ratios():
    log_ratios = np.random.default_rng(0).normal(size=1000)
    log_weights, _ = array_stats.psislw(-log_ratios)
    assert log_weights.argmax() == log_ratios.argmax()
    assert np.exp(log_weights).sum() == pytest.approx(1)


def test_pointwise_terms_are_not_computed_until_read(gjr):
    assert (
        not type(gjr)
        .from_idata(gjr.model, gjr.idata.drop_nodes("log_likelihood"))
        .idata["log_likelihood"]["y"]
        .variable._in_memory
    )


def test_our_exponential_equals_numpys():
    for x in [*np.random.default_rng(0).uniform(-700, 700, 2000), 0.0, -np.inf, np.inf]:
        assert exp(x) == pytest.approx(np.exp(x), rel=5e-16, abs=0)


def test_our_logarithm_equals_numpys():
    sizes = np.exp(np.random.default_rng(0).uniform(-40, 700, 2000))
    for x in [*sizes, *-sizes[sizes < 0.5], 0.0, 2**0.5 - 1, np.inf]:
        assert log1p(x) == pytest.approx(np.log1p(x), rel=5e-16, abs=3e-16)
    assert np.isnan(log1p(np.nan))


def test_stand_ins_replace_pytensors_ops_and_equal_numpy():
    x, values = pt.tensor3(), np.random.default_rng(0).normal(size=(50, 3, 4))
    known = pt.specify_shape(x, (None, 3, None))
    outputs = [known.sum(0), known.sum(1), x.sum((0, 2)), pt.alloc(x[0, 0, 0], *x.shape)]
    function = compile_fused([x], outputs)
    assert not {type(node.op) for node in function.maker.fgraph.apply_nodes} & {
        Alloc,
        SpecifyShape,
        Sum,
    }
    expected = values.sum(0), values.sum(1), values.sum((0, 2)), np.full((50, 3, 4), values.flat[0])
    for found, wanted in zip(function(values), expected, strict=True):
        np.testing.assert_allclose(found, wanted, strict=True)
    with pytest.raises(ValueError, match="declared shape"):
        function(values[:, :2].copy())


@pytest.mark.parametrize("mode", ["NUMBA", "FAST_COMPILE"])
def test_a_kernel_overwrites_only_an_array_that_nothing_else_needs(mode):
    table, centres, law = pt.matrix(), pt.arange(9.0)[None], pt.full(9, 1 / 9)
    needed = 2 * table
    gains = [GridFilter()(logp, centres, law)[2] for logp in (table, needed, 3 * table)]
    function = pytensor.function([table], [needed, *gains], mode=mode)
    filters = [n.op for n in function.maker.fgraph.apply_nodes if isinstance(n.op, GridFilter)]
    assert sum(op.in_place for op in filters) == (mode == "NUMBA")
    values = np.random.default_rng(0).normal(size=(5, 9))
    given = values.copy()
    doubled, *results = function(given)
    np.testing.assert_array_equal([given, doubled], [values, 2 * values])
    for power, gain in enumerate(results, start=1):
        density = np.exp(power * values[0])
        np.testing.assert_allclose(gain[0], density / density.mean())
