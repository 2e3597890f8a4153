"""The model of one series, as functions of its free variables and its data."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pymc.initial_point import make_initial_point_expression
from pytensor.graph import graph_replace, rewrite_graph, vectorize_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from pymc_afts.components.parameters import RAW, Tensors
from pymc_afts.models.series import SeriesModel
from pymc_afts.models.specification import Data
from pymc_afts.numerics.batches import Arrays, evaluate
from pymc_afts.numerics.each_series import EachSeries, never_raising, pieces

_REACH = np.geomspace(1e-5, 1e3, 160)


class Template:
    """`point` holds the unconstrained free variables end to end; `known` and `rows`, the data."""

    def __init__(self, spec: SeriesModel, data: Data) -> None:
        with pm.Model(model=None) as self.model:
            self._y, self._parameters = spec.declare(data)
        _require_poolable(self.model, spec)
        starts = make_initial_point_expression(
            free_rvs=self.model.free_RVs,
            rvs_to_transforms=self.model.rvs_to_transforms,
            initval_strategies=self.model.rvs_to_initial_values,
            return_transformed=True,
        )
        starts = pm.compile([], starts, mode="FAST_COMPILE", random_seed=0)()
        self._anchors = [anchor(rv, self.model) for rv in self.model.free_RVs]
        self._starts = [v * (a is None) for v, a in zip(starts, self._anchors, strict=True)]
        self.point = pt.vector(shape=(sum(start.size for start in self._starts),))
        self.known = {name: self.model[name].type() for name in spec.known(data)}
        self.rows = {name: self.model[f"{name}_data"].type() for name in spec.rows(data)}

    @property
    def labels(self) -> list[str]:
        """A name for each entry of `point`."""
        labels = []
        for rv, start in zip(self.model.free_RVs, self._starts, strict=True):
            name = rv.name.removesuffix(RAW)
            labels += [f"{name} {i}" for i in range(start.size)] if start.size > 1 else [name]
        return labels

    def likelihood(self) -> EachSeries:
        (logp,) = self._on_inputs([self.model.logp(self._y)])
        return EachSeries(logp, self.point, [*self.known.values()], [*self.rows.values()])

    def reported(self, points: TensorVariable, known: Tensors) -> Tensors:
        """The parameters and derived figures, with a first axis of series unless they are fixed."""
        named = {v.name: v for v in self.model.unobserved_RVs if not v.name.endswith(RAW)}
        named = self._parameters | named
        every = {self.point: points} | {self.known[name]: known[name] for name in known}
        return dict(zip(named, vectorize_graph(self._values(named), every), strict=True))

    def prior_widths(self, known: Arrays) -> np.ndarray:
        """Along each entry, a quarter of the span where the log prior is within 2 of its peak.

        That is a normal's sd, and it exists for a Cauchy too. Where the prior is flat, it is 1.
        """
        (logp,) = self._on_inputs([self.model.logp(self.model.free_RVs)])
        logp = never_raising(logp)
        start = self._start
        steps = np.r_[-_REACH[::-1], _REACH]
        points = start + np.eye(len(start))[:, None] * steps[:, None]

        def density(p: Tensors) -> Tensors:
            return {"logp": graph_replace(logp, self._at(known, p["point"]), strict=False)}

        with np.errstate(all="ignore"):
            heights = evaluate(density, {"point": points.reshape(-1, len(start))})["logp"]
        heights = np.nan_to_num(heights, nan=-np.inf).reshape(len(start), -1)
        high = heights > heights.max(axis=1, keepdims=True) - 2
        return np.array([1.0 if h[0] or h[-1] else np.ptp(steps[h]) / 4 for h in high])

    def scale_effect(self, known: Arrays) -> np.ndarray:
        """How `point` must move with the log of y's scale, to keep the parameters as they are."""
        size, values = len(self._start), self._values(self._parameters)
        steps = 1e-6 * np.eye(size + 2, size + 1)  # Each entry's, the scale's, and none.

        def parameters(p: Tensors) -> Tensors:
            swaps = self._at(known | {"y_scale": p["scale"]}, p["point"])
            return dict(
                zip(self._parameters, graph_replace(values, swaps, strict=False), strict=True)
            )

        near = {
            "point": self._start + steps[:, :-1],
            "scale": known["y_scale"] * np.exp(steps[:, -1]),
        }
        found = np.hstack([v.reshape(len(steps), -1) for v in evaluate(parameters, near).values()])
        changes = found[:-1] - found[-1]
        changes = changes / (abs(changes).max(axis=0) + 1e-9 * abs(found[-1]) + 1e-300)
        return np.linalg.lstsq(changes[:-1].T, -changes[-1])[0]

    @property
    def _start(self) -> np.ndarray:
        return np.concatenate([np.ravel(start) for start in self._starts])

    def _at(self, known: dict, point: TensorVariable) -> dict:
        return {self.known[k]: pt.as_tensor(v) for k, v in known.items()} | {self.point: point}

    def _values(self, variables: Tensors) -> list[TensorVariable]:
        values = self.model.replace_rvs_by_values(list(variables.values()))
        # Simplified, or each Deterministic's wrapper would be vectorised as a Python loop.
        return rewrite_graph(self._on_inputs(values), include=("ShapeOpt", "canonicalize"))

    def _on_inputs(self, outputs: Sequence[TensorVariable]) -> list[TensorVariable]:
        swaps = {v: pt.constant(v.get_value()) for v in self.model.data_vars}
        swaps |= {self.model[name]: v for name, v in self.known.items()}
        swaps |= {self.model[f"{name}_data"]: v for name, v in self.rows.items()}
        values = pieces(self.point, [start.shape for start in self._starts])
        for value, piece, base in zip(self.model.value_vars, values, self._anchors, strict=True):
            if base is not None:
                piece += graph_replace(
                    self.model.replace_rvs_by_values([base]), swaps, strict=False
                )[0]
            swaps[value] = piece
        return graph_replace(list(outputs), swaps, strict=False)


def anchor(rv: TensorVariable, model: pm.Model) -> TensorVariable | None:
    """The middle of a prior that moves with other variables. The distance from it is pooled."""
    follows = not set(model.free_RVs).isdisjoint(ancestors(rv.owner.inputs))
    return support_point(rv) if follows and model.rvs_to_transforms[rv] is None else None


def _require_poolable(model: pm.Model, spec: SeriesModel) -> None:
    if model.potentials:
        raise ValueError(
            f"A panel cannot pool {spec.title}: its term {model.potentials[0].name} belongs to "
            "one series. For setar, give threshold=; or use lstar, or afts.fit_many."
        )
    if discrete := model.discrete_value_vars:
        raise ValueError(f"A panel pools continuous parameters, unlike {discrete[0].name}.")
    if not model.free_RVs:
        raise ValueError("Every parameter is fixed, so a panel has nothing to pool.")
