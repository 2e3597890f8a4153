"""A model's log density and gradient as one C callback, compiled once and given any data."""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numba import carray, types
from pymc.initial_point import make_initial_point_expression
from pytensor.compile import SharedVariable
from pytensor.graph import Variable, graph_replace, rewrite_graph, vectorize_graph
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor import TensorType

from pymc_afts.models.scaling import unscaled
from pymc_afts.numerics.each_series import never_raising, pieces
from pymc_afts.numerics.fusion import compile_fused
from pymc_afts.numerics.generated import callback, pointer
from pymc_afts.numerics.lock import locked

# Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise every
# gradient would fault in fresh pages for its arrays by date, at a third of its time.
np.empty(4_000_000)

_POINTER = types.CPointer(types.double)
_SIGNATURE = types.int64(types.uint64, _POINTER, _POINTER, _POINTER, types.voidptr)

# nutpie's calling convention. `table` lists the address and shape of each array: first an
# affine map from the sampler's coordinates z to the model's x, then the data.
_TEXT = """
def callback(size, z_pointer, gradient_pointer, logp_pointer, table_pointer):
    table = carray(table_pointer, {length}, np.int64)
    centre, factor, {names} = {arrays}
    z, out = carray(z_pointer, {size}), carray(gradient_pointer, {size})
    x = np.empty({size})
    for i in range({size}):
        x[i], out[i] = centre[i] + (0.0 if len(factor) else z[i]), 0.0
        for j in range({size} if len(factor) else 0):
            x[i] += factor[i, j] * z[j]
    arguments = (x, {names})  # Numba cannot gather more than 30 inside a try.
    try:
        logp, gradient = function(*arguments)
    except Exception:
        return 1
    logp_pointer[0] = check = logp[()]
    for i in range({size}):
        check += gradient[i]
        out[i] += 0.0 if len(factor) else gradient[i]
        for j in range({size} if len(factor) else 0):
            out[j] += factor[i, j] * gradient[i]
    return 0 if np.isfinite(check) else 3
"""


class Compiled:
    """Functions of the flat unconstrained point and of the model's `pm.Data`.

    If the model `is_open`, its last free variable may have any number of rows, as a panel's does.
    """

    def __init__(self, model: pm.Model, is_open: bool = False) -> None:
        if discrete := [v.name for v in model.discrete_value_vars]:
            raise ValueError(f"NUTS and ADVI need continuous parameters, unlike {discrete[0]}.")
        self.model, self.is_open = model, is_open
        model = unscaled(model)
        self._first = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=model.rvs_to_initial_values,
            return_transformed=True,
        )
        self._reported = [*model.free_RVs, *model.deterministics]
        self._values = model.replace_rvs_by_values(self._reported)
        self._logp = model.logp()
        roots = graph_inputs([self._logp, *self._values, *self._first])
        self.shared = [v for v in roots if is_data(v)]
        self._data = [v.type() for v in self.shared]
        self._first_point = _interpreted(self._data, self._on_inputs(self._first))
        self.shapes = self.shapes_of(self.data_of(self.model))
        self.size = sum(map(prod, self.shapes))

    @locked
    def shapes_of(self, data: list[np.ndarray]) -> list[tuple[int, ...]]:
        """Of the unconstrained free variables."""
        return [value.shape for value in self._first_point(*data)]

    def data_of(self, model: pm.Model) -> list[np.ndarray]:
        """The values for our shared variables in a model of the same structure."""
        theirs = {v.name: v for v in (*model.data_vars, *model.dim_lengths.values())}
        own = model is self.model
        return [
            np.array((v if own else theirs[v.name]).get_value(), order="C") for v in self.shared
        ]

    @locked
    def first_point(self, data: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([np.ravel(value) for value in self._first_point(*data)])

    @locked
    def constrain(self, points: np.ndarray, data: list[np.ndarray]) -> dict[str, np.ndarray]:
        """The model's variables at each of these unconstrained points."""
        # A variable may pass through an array by date, so the batch must shrink as dates grow.
        batch = max(2_000_000 // max((a.size for a in data), default=1), 1)
        parts: dict[str, list] = {v.name: [] for v in self._reported}
        for some in np.array_split(points, -(-len(points) // batch)):
            for v, a in zip(self._reported, self._constrain(some, *data), strict=True):
                parts[v.name].append(np.broadcast_to(a, (len(some), *a.shape[a.ndim - v.ndim :])))
        return {name: np.concatenate(arrays) for name, arrays in parts.items()}

    @cached_property
    @locked
    def callback(self) -> Any:
        x = self._flat()
        (logp,) = self._on_inputs([self._logp], x)
        logp = never_raising(logp)
        function = compile_fused([x, *self._data], [logp, pytensor.grad(logp, x)])
        layouts = [(1, "float64"), (2, "float64"), *((v.ndim, v.dtype) for v in self._data)]
        arrays, position = "", 0
        for ndim, dtype in layouts:
            shape = "".join(f"table[{position + 1 + axis}], " for axis in range(ndim))
            arrays += f"carray(pointer(table[{position}]), ({shape}), np.{dtype}), "
            position += 1 + ndim
        names = "".join(f"data{i}, " for i in range(len(self._data)))
        size = "np.int64(size)" if self.is_open else self.size
        text = _TEXT.format(length=position, size=size, names=names, arrays=arrays)
        return callback(text, _SIGNATURE, function, carray=carray, pointer=pointer)

    @cached_property
    def _constrain(self) -> Any:
        x = self._flat()
        points = pt.matrix(shape=(None, *x.type.shape))
        # Simplified first, or each Deterministic's wrapper would become a Python loop.
        values = vectorize_graph(rewrite_graph(self._on_inputs(self._values, x)), {x: points})
        return _interpreted([points, *self._data], values)

    def _flat(self) -> Variable:
        return pt.vector(shape=(None if self.is_open else self.size,))

    def _on_inputs(self, outputs: Sequence[Variable], x: Variable | None = None) -> list[Variable]:
        """The outputs as functions of `x` and of our data inputs."""
        swaps = dict(zip(self.shared, self._data, strict=True))
        if x is not None:
            for value, piece in zip(self.model.value_vars, self._pieces(x), strict=True):
                swaps[value] = piece.astype(value.dtype)  # A user's own may be float32.
        return graph_replace(list(outputs), swaps, strict=False)

    def _pieces(self, x: Variable) -> list[Variable]:
        if not self.is_open:
            return pieces(x, self.shapes)
        *closed, (_, width) = self.shapes
        cut = sum(map(prod, closed))
        return [*pieces(pt.specify_shape(x[:cut], cut), closed), x[cut:].reshape((-1, width))]


def is_data(variable: Variable) -> bool:
    return isinstance(variable, SharedVariable) and isinstance(variable.type, TensorType)


def _interpreted(inputs: list[Variable], outputs: list[Variable]) -> Any:
    """For graphs that run once a fit, NumPy is done before Numba would have compiled."""
    return pm.compile(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore", random_seed=0)
