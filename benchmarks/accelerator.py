"""One GJR-GARCH gradient on JAX's default device, beside the Numba loop on one CPU core.

Usage: python benchmarks/accelerator.py
"""

import timeit

import jax
import numpy as np
import pytensor
from common import show, simulated
from pymc.pytensorf import rewrite_pregrad
from pymc.sampling.jax import get_jaxified_graph

import pymc_afts as afts
from pymc_afts.numerics.fusion import compile_fused

CHAINS = 1000


def microseconds(call):
    call()
    return min(timeit.repeat(call, number=1, repeat=10)) * 1e6


def row(dates):
    model = afts.gjr_garch(simulated(dates))
    inputs, logp = model.value_vars, model.logp()
    point = [np.asarray(model.initial_point()[v.name]) for v in inputs]
    simplified = rewrite_pregrad(logp)
    on_cpu = compile_fused(inputs, [simplified, *pytensor.grad(simplified, inputs)])
    density = get_jaxified_graph(inputs, [logp])
    gradient = jax.value_and_grad(lambda values: density(*values)[0])
    one, many = jax.jit(gradient), jax.jit(jax.vmap(gradient))
    single, batch = jax.device_put((point, [np.stack([v] * CHAINS) for v in point]))
    np.testing.assert_allclose(one(single)[0], on_cpu(*point)[0])
    return {
        "Dates": dates,
        "Numba (us)": microseconds(lambda: on_cpu(*point)),
        "JAX (us)": microseconds(lambda: jax.block_until_ready(one(single))),
        f"JAX, each of {CHAINS} at once (us)": microseconds(
            lambda: jax.block_until_ready(many(batch))
        )
        / CHAINS,
    }


if __name__ == "__main__":
    print(jax.devices()[0].device_kind)
    show([row(dates) for dates in (250, 2500, 25_000)])
