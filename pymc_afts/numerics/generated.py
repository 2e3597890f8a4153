"""Ops that run Numba functions, and C callbacks, on the internals of PyTensor and Numba."""

import inspect
import math
import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from typing import Any, ClassVar

import numba
import numpy as np
import pytensor.scalar as ps
from numba import types
from numba.core.cgutils import voidptr_t
from numba.core.compiler import Compiler
from numba.extending import intrinsic
from pytensor import config
from pytensor.compile import Function
from pytensor.graph import Apply, Op
from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS, compile_numba_function_src
from pytensor.link.numba.dispatch import basic

from pymc_afts.numerics import disk_cache
from pymc_afts.numerics.writer import Callee, Code

disk_cache.heal_on_reading()

_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy"}
# Numba imports a cached function's module by name when it loads it.
_SCOPE: dict[str, Any] = {
    "__name__": __name__,
    "np": np,
    "math": math,
    "inf": np.inf,
    "nan": np.nan,
}


class KernelOp(Op):
    """An Op that runs one Numba function, under every backend that can call it."""

    modules: ClassVar[tuple[str, ...]] = ()
    """Those whose source the function is compiled from. A change in them expires its cache."""

    def kernel(self) -> Callable:
        raise NotImplementedError

    def cache_key(self) -> str | None:
        return _digest([str(self), *map(_source, self.modules)])

    def run(self, *inputs: np.ndarray) -> Any:
        """Call the function from Python."""
        return self.kernel()(*inputs)

    def perform(self, node: Apply, inputs: list, outputs: list) -> None:
        results = self.run(*inputs)
        for cell, result in zip(outputs, results if len(outputs) > 1 else [results], strict=True):
            cell[0] = result


class GeneratedOp(KernelOp):
    """An Op whose Numba function is written by its `source`."""

    def source(self) -> Code:
        raise NotImplementedError

    def kernel(self) -> Callable:
        return _generate(self)[0]

    def cache_key(self) -> str | None:
        return _generate(self)[1]


@basic.register_funcify_and_cache_key(KernelOp)
def _(op: KernelOp, **_: Any) -> tuple[Callable, str | None]:
    return op.kernel(), op.cache_key()


def run_as(op: type[ps.ScalarOp], kernel: Callable) -> None:
    """Have the Numba backend run a scalar Op as this function."""
    key = _digest([op.__name__, _source(op.__module__)])
    basic.register_funcify_and_cache_key(op)(lambda *_, **__: (kernel, key))


def jitted(text: str, **scope: Any) -> Callable:
    """The Numba function of the text of a `kernel`, to be called from compiled code."""
    return basic.numba_njit(compile_numba_function_src(text, "kernel", _SCOPE | scope))


@intrinsic
def pointer(_: Any, address: Any) -> Any:
    """In compiled code, the pointer to an integer address."""
    return types.voidptr(address), lambda _, builder, __, args: builder.inttoptr(args[0], voidptr_t)


@cache
def _generate(op: GeneratedOp) -> tuple[Callable, str | None]:
    """The Numba function of an Op, and the key under which it is cached on disk, if it can be."""
    source = op.source()
    scope = dict(_SCOPE)
    keys: list[str | None] = [source.text, repr(_OPTIONS)]
    for i, callee in enumerate(source.calls):
        scope[f"call{i}"], key = _callable(callee)
        keys.append(key)
    key = None if None in keys else _digest(list(map(str, keys)))
    python = compile_numba_function_src(source.text, "kernel", scope, cache_key=key)
    cached = key is not None and config.numba__cache
    return numba.njit(python, cache=cached, no_cfunc_wrapper=True, **_OPTIONS), key


def _callable(callee: Callee) -> tuple[Callable, str | None]:
    """What compiled code can call in its place, and its key in the cache."""
    if isinstance(callee, Function):
        body = callee.vm.jit_fn.py_func
        return basic.numba_njit(body), CACHED_SRC_FUNCTIONS.get(body)
    op, arity = callee
    node = op.make_node(*[ps.float64() for _ in range(arity)])
    function, key = basic.numba_funcify_ensure_cache(op, node=node)
    return function, key or str(op)


def callback(text: str, signature: Any, function: Function | None = None, **scope: Any) -> Any:
    """A C callback, cached on disk, from the text of a `callback` that may call `function`."""
    key: str | None = ""
    if function is not None:
        scope["function"], key = _callable(function)
    if key is not None:
        key = _digest([text, key, _source(__name__)])
    python = compile_numba_function_src(text, "callback", _SCOPE | scope, cache_key=key)
    cached = key is not None and config.numba__cache
    options = _OPTIONS | {"cache": cached, "pipeline_class": _SelfContained}
    return numba.cfunc(signature, **options)(python)


class _SelfContained(Compiler):
    """Compiles a function that calls only its own copies of the functions under it.

    Numba otherwise calls whichever copy the process loaded first. Those differ in their last
    digit between fresh and cached code, which would give one seed two results.
    """

    def define_pipelines(self) -> list:
        library = self.state.library = self.state.targetctx.codegen().create_library("callback")
        library.enable_object_caching()
        optimise = library._optimize_final_module

        def keep_private_and_optimise() -> None:
            for function in library._final_module.functions:
                if function.linkage.name == "linkonce_odr":
                    # Not "internal": the loader would offer those to later code, by name.
                    function.linkage = "private"
            optimise()

        library._optimize_final_module = keep_private_and_optimise
        return super().define_pipelines()


def _source(module: str) -> str:
    return inspect.getsource(sys.modules[module])


def _digest(parts: list[str]) -> str:
    return sha256("\n".join(parts).encode()).hexdigest()
