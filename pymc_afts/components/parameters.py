"""Declare a model's parameters: each takes the user's prior if there is one, else its default."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from pymc_afts.parts import External, frozen
from pymc_afts.priors import Prior, as_tensor, restricted

type Tensor = TensorVariable
type Tensors = dict[str, Tensor]
type Shapes = dict[str, dict[str, int]]
"""For each parameter, the name and length of each of its dimensions."""

RAW = "_raw"
"""Ends the name of a variable that is sampled on behalf of a parameter, and not reported."""


class Parameters(dict[str, TensorVariable]):
    """The parameters declared so far in the current `pm.Model`.

    `scale` and `centre` are the data's standard deviation and mean. Defaults are multiples of
    them, which frees them of units. `errors` is the law of the shocks, whose parameters are
    declared before those of the variance.
    """

    errors: Any
    is_reported = True

    def __init__(
        self,
        priors: Mapping[str, Any],
        shapes: Shapes,
        scale: TensorVariable,
        centre: TensorVariable,
    ) -> None:
        self.priors, self.shapes, self.scale, self.centre = priors, shapes, scale, centre
        self.recorded: set[str] = set()

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self.shapes.get(name, {}).values())

    def is_fixed(self, name: str) -> bool:
        return isinstance(self.priors.get(name), float | tuple)

    def add(
        self,
        name: str,
        default: Callable[[], TensorVariable] | None = None,
        lower: Any = -np.inf,
        upper: Any = np.inf,
    ) -> TensorVariable:
        """Declare a parameter, from `default()` unless the user gave a prior or a value."""
        prior: Any = self.priors.get(name)
        if prior is None and default:
            return self.record(name, default())
        if isinstance(prior, Prior):
            self[name] = with_shape(self._from_prior(name, prior, lower, upper), self.shape(name))
            return self[name]
        if isinstance(prior, External):
            raise ValueError(f"The prior of {name} ({prior.description}) was not saved.")
        if hasattr(prior, "create_variable"):
            prior = prior.create_variable(name + RAW)
        return self.record(name, self._checked(name, prior, lower, upper))

    def record(self, name: str, value: TensorVariable) -> TensorVariable:
        """Keep a value and, unless it is a constant, put it in the posterior."""
        shape, model = self.shape(name), pm.modelcontext(None)
        value = with_shape(pt.broadcast_to(value, shape), shape) if shape else value
        if self.is_reported and not set(model.root.free_RVs).isdisjoint(ancestors([value])):
            value = pm.Deterministic(name, value, dims=self.dims(name))
        self[name] = value
        self.recorded.add(name)
        return value

    def report(self, name: str, value: TensorVariable) -> None:
        """Put a derived quantity in the posterior, unless a part has its own of that name."""
        model = pm.modelcontext(None)
        if name not in self.recorded and model.name_for(name) not in model.named_vars:
            self.record(name, value)

    def of_regime(self, regime: int, names: Collection[str]) -> "Parameters":
        """A copy in which these parameters lack their first axis, and nothing is reported.

        Use it inside a nested model, which keeps the regimes' latent variables apart.
        """
        priors = {k: self._entry(k, regime) for k in names if k in self.priors}
        shapes = {k: dict(list(self.shapes[k].items())[1:]) for k in names}
        own = Parameters({**self.priors, **priors}, self.shapes | shapes, self.scale, self.centre)
        own.update({name: value for name, value in self.items() if name not in names})
        own.errors, own.is_reported = self.errors, False
        return own

    def _entry(self, name: str, regime: int) -> Any:
        prior, shape = self.priors[name], self.shape(name)
        if name in self:
            return self[name][regime]
        if isinstance(prior, Prior):
            self._require_shape(name, prior)
            return prior.entry((regime,), shape)
        if self.is_fixed(name):
            return frozen(as_array(prior, name, shape)[regime])
        return self.add(name)[regime]

    def dims(self, name: str) -> tuple[str, ...]:
        # A nested model prefixes the names of variables, but not those of dimensions.
        return tuple(map(pm.modelcontext(None).name_for, self.shapes.get(name, {})))

    def _require_shape(self, name: str, prior: Prior) -> None:
        shape, given = self.shape(name), prior.dist().type.shape
        if len(given) > len(shape) or any(
            n not in (1, None, m) for n, m in zip(given[::-1], shape[::-1], strict=False)
        ):
            raise ValueError(f"{name} has shape {shape}, but its prior has shape {given}.")

    def _from_prior(self, name: str, prior: Prior, lower: Any, upper: Any) -> TensorVariable:
        self._require_shape(name, prior)
        options = {"shape": self.shape(name), "dims": self.dims(name)}
        name += "" if self.is_reported else RAW
        if lower == -np.inf and upper == np.inf:
            return prior.create_variable(name, **options)
        return restricted(name, prior, lower, upper, **options)

    def _checked(self, name: str, value: Any, lower: Any, upper: Any) -> TensorVariable:
        if isinstance(value, TensorVariable):
            return value
        numbers = as_array(value, name, self.shape(name))
        upper = upper if isinstance(upper, float) else np.inf
        if isinstance(lower, float) and not ((lower < numbers) & (numbers < upper)).all():
            raise ValueError(f"{name} must lie between {lower:g} and {upper:g}, not at {value}.")
        return as_tensor(numbers)


def with_shape(value: TensorVariable, shape: tuple) -> TensorVariable:
    """The recursion driver needs static shapes, which some variables do not carry."""
    return value if value.type.shape == shape else pt.specify_shape(value, shape)


def fixed_data(name: str, values: np.ndarray) -> TensorVariable:
    """A `pm.Data` whose shape is the same for any series."""
    return with_shape(pm.Data(name, values), values.shape)


def data_by_date(name: str, values: np.ndarray) -> TensorVariable:
    """A `pm.Data` with a row for each of any number of dates."""
    variable = pm.Data(name, np.nan_to_num(values))
    variable.set_value(values)  # PyMC would refuse the NaN of a date that was not observed.
    return with_shape(variable, (None, *values.shape[1:]))


def as_array(value: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """A parameter's value in its full shape. One number stands for all; short rows end in 0."""
    try:
        if len(shape) == 2 and isinstance(value, list | tuple) and np.ndim(value[0]):
            value = [np.pad(np.array(row, float), (0, shape[1] - len(row))) for row in value]
        numbers = np.array(value, dtype=float)
        if numbers.ndim and numbers.size != np.prod(shape):
            raise ValueError
        numbers = numbers.reshape(shape) if numbers.ndim else np.full(shape, numbers)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers of shape {shape}, not {value!r}.") from None
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} must be finite, not {value!r}.")
    return numbers


def logistic(name: str, centre: Any, spread: Any, shape: tuple[int, ...] = ()) -> TensorVariable:
    """A latent variable whose tails are wide enough to yield, and light enough to sample well."""
    return pm.Logistic(name + RAW, centre, spread, shape=shape)


def logistic_from_normal(
    name: str, centre: Any, spread: Any, shape: tuple[int, ...] = ()
) -> TensorVariable:
    """The same law, sampled as its normal quantile. This suits a posterior far out in a tail."""
    quantile = pm.Normal(name + RAW, shape=shape) / np.sqrt(2)
    return centre + spread * (pt.log(pt.erfc(-quantile)) - pt.log(pt.erfc(quantile)))


def share(name: str, centre: Any, spread: Any, shape: tuple[int, ...] = ()) -> TensorVariable:
    """A latent fraction, whose log odds are logistic."""
    return pt.sigmoid(logistic(name, centre, spread, shape))


def split(name: str, weights: Any, shape: tuple[int, ...]) -> TensorVariable:
    """Latent fractions that sum to one along the last axis."""
    if shape[-1] == 1:
        return pt.ones(shape)
    return pm.Dirichlet(name + RAW, np.broadcast_to(weights, shape), shape=shape)
