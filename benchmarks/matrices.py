"""The driver's loop over arrays against the plain `pytensor.scan`, on a DCC(1,1) likelihood."""

import time

import numpy as np
import pytensor
import pytensor.tensor as pt
from common import clock, show
from pytensor.graph import rewrite_graph

from pymc_afts.numerics.fusion import compile_fused
from pymc_afts.numerics.recursion import recur

DATES = 1000


def dcc_step(state, row, p):
    q, z = state["q"], row["z"]
    scale = pt.sqrt(pt.diagonal(q))
    correlation = q / pt.outer(scale, scale)
    root = pt.linalg.cholesky(correlation)
    white = pt.linalg.solve_triangular(root, z, lower=True)
    logp = -0.5 * (white**2 + np.log(2 * np.pi)).sum() - pt.log(pt.diagonal(root)).sum()
    following = (1 - p["a"] - p["b"]) * p["target"] + p["a"] * pt.outer(z, z) + p["b"] * q
    return {"q": following}, {"logp": logp, "correlation": correlation}


def dcc(z, a, b, target):
    return recur(dcc_step, {"q": target}, {"z": z}, {"a": a, "b": b, "target": target})


def gradient(assets, plain):
    """The log-likelihood, and its gradient by a, b and the target."""
    z, target = pt.matrix(shape=(None, assets)), pt.matrix(shape=(assets, assets))
    parameters = [pt.dscalar(), pt.dscalar(), target]
    terms = dcc(z, *parameters)[1]["logp"]
    if plain:
        terms = terms.owner.op.scan(*terms.owner.inputs)[terms.index]
    total = rewrite_graph(terms.sum(), clone=False)
    outputs = [total, *pytensor.grad(total, parameters)]
    if plain:
        return pytensor.function([z, *parameters], outputs, mode="NUMBA", trust_input=True)
    return compile_fused([z, *parameters], outputs)


def milliseconds(function, values):
    start = time.process_time()
    function(*values)
    return 1000 * (time.process_time() - start)


def compare(assets):
    rng = np.random.default_rng(0)
    z = (rng.normal(size=(DATES, assets)) + rng.normal(size=(DATES, 1))) / np.sqrt(2)
    values = z, np.array(0.02), np.array(0.95), np.corrcoef(z.T)
    functions, results, compiling = [], [], []
    for plain in (False, True):
        with clock() as spent:
            functions.append(gradient(assets, plain))
            results.append(functions[-1](*values))
        compiling.append(spent.cpu)
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-7)
    ours, scan = np.median([[milliseconds(f, values) for f in functions] for _ in range(15)], 0)
    return {
        "Assets": assets,
        "Gradient, ms": ours,
        "Scan's, ms": scan,
        "Ratio": scan / ours,
        "Compiling, s": compiling[0],
        "Scan's, s": compiling[1],
    }


if __name__ == "__main__":
    show([compare(assets) for assets in (5, 30)])
