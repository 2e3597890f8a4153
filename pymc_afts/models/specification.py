"""What inference and results need of a model family, and how a `pm.Model` carries it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pymc as pm

from pymc_afts.components.errors import Errors
from pymc_afts.components.mixture import Mixture
from pymc_afts.components.parameters import Shapes, Tensor, as_array
from pymc_afts.inputs.units import marked, units_of
from pymc_afts.inputs.validation import require_name
from pymc_afts.models.moments import Moments, of_paths
from pymc_afts.models.read_only import make_read_only
from pymc_afts.models.scaling import scale
from pymc_afts.models.slicing import slice_jumps
from pymc_afts.numerics.lock import locked
from pymc_afts.parts import Part, frozen

type Data = dict[str, Any]
"""Validated pandas objects on one index: "y", and regressors by the name of their argument."""

type Draws = dict[str, np.ndarray]
"""Parameter values, with a leading axis of draws. They may carry each draw's last filter state."""

POSITION = "position"
"""Among draws with values `by_date`: each one's place in the posterior, and their number."""
_STATE = "state:"


class Curve(NamedTuple):
    """A function of the parameters and of one value, and where to draw it."""

    label: str
    grid: np.ndarray
    function: Callable[[Tensor, dict[str, Tensor]], Tensor]


@dataclass(frozen=True)
class Sampling:
    """The settings that a model needs of `afts.fit`."""

    target_accept: float = 0.8
    has_jumps: bool = False
    """Whether the likelihood is discontinuous, which caps the acceptance at any step size."""
    tune: int = 100
    draws: int = 1000
    by_date: bool = False
    """Whether each date has a parameter: too many for NUTS to be given a dense curvature."""
    searches: int = 1
    """How many searches for the mode, from scattered starts."""
    low_rank: bool = False
    """Whether the warm-up must learn correlations that the curvature at the mode misses."""


@dataclass(frozen=True, kw_only=True)
class Specification(Part):
    """A model without its data. Equal specifications share compiled code."""

    errors: Errors
    priors: tuple[tuple[str, Any], ...] = ()

    @property
    def title(self) -> str:
        raise NotImplementedError

    @property
    def shapes(self) -> Shapes:
        """The parameters that the likelihood takes."""
        raise NotImplementedError

    @property
    def prior_names(self) -> list[str]:
        return list(self.shapes)

    @property
    def by_date(self) -> tuple[str, ...]:
        """The variables with a value for each date that results need of a draw, too."""
        return ()

    @property
    def regime_count(self) -> int:
        return 0

    @property
    def subject(self) -> str:
        """What a fit chiefly says of each date: "volatility", "regimes" or "betas"."""
        return "regimes" if self.regime_count else "volatility"

    @property
    def hidden_states(self) -> int:
        """How many components each draw adds to a predictive mixture."""
        return 1

    @property
    def filter_cost(self) -> int:
        """Roughly, the time that the filter takes over one date, in multiples of GARCH's."""
        return 50

    @property
    def has_quick_paths(self) -> bool:
        """Whether a forecast can afford hundreds of thousands of paths."""
        return False

    def given(self, data: Data) -> str:
        """What predictions take as known, to be said beside their figures."""
        if "x" not in data:
            return ""
        return "given the factors" if self.subject == "betas" else "given x"

    @property
    def sampling(self) -> Sampling:
        return Sampling()

    @property
    def advice(self) -> dict[str, str]:
        """What to do about a failed residual test, where the usual advice does not apply."""
        return {}

    def declare(self, data: Data) -> tuple[Tensor, dict[str, Tensor]]:
        """Add the variables to the current model. Returns the observed one and the parameters.

        Whatever derives from the data goes into `pm.Data`, so that compiled code fits any data.
        """
        raise NotImplementedError

    def sampled(self) -> "Specification":
        """The specification that `afts.fit` samples in this one's place, for the same posterior."""
        return self

    def is_spike(self, data: Data, draw: Draws) -> bool:
        """Whether the likelihood grows without bound near this draw."""
        return False

    def scored(self, data: Data) -> pd.Index:
        """The dates that have a likelihood term."""
        raise NotImplementedError

    def later(self, data: Data, y: Any, **regressors: Any) -> Data:
        """Validate observations that follow `data`."""
        raise NotImplementedError

    def future(self, data: Data, index: pd.Index, **regressors: Any) -> Data:
        """Validate the regressors for dates whose `y` is unknown."""
        raise NotImplementedError

    def log_likelihood(self, data: Data, draws: Draws, later: Data | None = None) -> np.ndarray:
        """One-step log densities, (draws, dates): of the scored dates, or else of `later`."""
        raise NotImplementedError

    def one_step(self, data: Data, draws: Draws, later: Data | None = None) -> list[Mixture]:
        """The one-step predictive law over those dates, for each column of `y`."""
        raise NotImplementedError

    def volatility(self, data: Data, draws: Draws) -> np.ndarray:
        """The one-step standard deviation of a single series, (draws, dates)."""
        raise NotImplementedError

    def latent_volatility(self, data: Data, draws: Draws, kind: str) -> np.ndarray:
        """The shock's standard deviation given the dates up to it, or all dates."""
        raise ValueError(f'{self.title} has only kind="predicted" volatility, not {kind!r}.')

    def simulate(
        self, data: Data, draws: Draws, steps: int, rng: np.random.Generator, **regressors: Any
    ) -> pd.DataFrame:
        """A new series from the start-up, for the one draw given."""
        raise NotImplementedError

    def forecast(
        self,
        data: Data,
        draws: Draws,
        future: Data,
        steps: int,
        paths: int,
        rng: np.random.Generator,
    ) -> dict[str, np.ndarray]:
        """Paths that continue `data`, each (paths, steps, ...). Path i uses draw i, cyclically.

        They are "y", its conditional "mean" and "volatility", and "regime" or "beta" if any. With
        many assets, "correlation" is that of their shocks: (paths, 1 or steps, assets, assets).
        """
        raise NotImplementedError

    def last_state(self, data: Data, draws: Draws) -> Draws:
        """All that each draw's filter passes on from `data` to later dates."""
        return {}

    def with_state(self, data: Data, draws: Draws) -> Draws:
        """The draws with their `last_state`, from which later dates need no refiltering."""
        if state_of(draws):
            return draws
        return draws | {_STATE + name: v for name, v in self.last_state(data, draws).items()}

    def moments(self, data: Data, draws: Draws, future: Data, paths: Draws) -> Moments:
        """The means and variances ahead: from the simulated `paths`, if nothing better is known."""
        return of_paths(paths, paths["volatility"] ** 2)

    def has_moments(self, draws: Draws) -> bool:
        """Whether volatility and expected shortfall exist more than one date ahead."""
        return True

    def regime_laws(self, data: Data, draws: Draws, kind: str, rng: Any = None) -> np.ndarray:
        """(draws, dates, regimes) probabilities. With `rng`, one smoothed path for each draw."""
        raise NotImplementedError

    def regime_means(self, data: Data, draws: Draws) -> np.ndarray:
        """(draws, regimes) levels that y would settle at, or NaN where it would not settle."""
        raise NotImplementedError

    def news_impact(self, data: Data) -> Curve:
        """The volatility that follows a shock, when all earlier dates were typical."""
        raise ValueError(f"{self.title} has no news-impact curve.")

    def transition(self, data: Data) -> Curve:
        """The weight of the upper regime."""
        raise ValueError(f"{self.title} has no transition curve.")

    def remarks(self, data: Data, draws: Draws) -> list[str]:
        """What else `Fit.check` should say of this posterior, in plain words."""
        return []

    def as_values(self, params: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """A user's parameter values, checked and in their full shapes."""
        if missing := [name for name in self.shapes if name not in params]:
            raise ValueError(f"params lacks {', '.join(missing)}.")
        return {k: as_array(params[k], k, tuple(dims.values())) for k, dims in self.shapes.items()}

    def with_priors(self, priors: Mapping[str, Any] | None) -> Self:
        if unknown := [name for name in priors or {} if name not in self.prior_names]:
            raise ValueError(
                f"{self.title} has no parameter {unknown[0]!r}. "
                f"Priors can be given for {', '.join(self.prior_names)}."
            )
        return replace(self, priors=frozen(sorted((priors or {}).items())))

    @locked
    def build(self, data: Data, name: str = "", nested: bool = True) -> pm.Model:
        """The `pm.Model` of these data. Inside another model, it is nested in that one."""
        require_name(name)
        data = data | {"y": marked(data["y"], units_of(data["y"]))}  # By its own values alone.
        with pm.Model(name=name, model=pm.Model.get_context(False) if nested else None) as model:
            earlier, free = len(model.data_vars), len(model.free_RVs)
            observed, parameters = self.declare(data)
        make_read_only(model.data_vars[earlier:])
        scale(model, model.free_RVs[free:])
        slice_jumps(self, parameters, model.free_RVs[free:])
        # The Op survives cloning, `pm.do` and nesting; an attribute of the model would not.
        source = Source(self, data, model.prefix)
        observed.owner.op.origin = Origin.of(model, [source], parameters, model.data_vars[earlier:])
        return model


@dataclass(frozen=True, eq=False)
class Source:
    """One series: its specification, its data, and the prefix of its variables."""

    spec: Specification
    data: Data
    name: str = ""
    series: str | None = None
    """In a panel, its label along the dimension "series"."""

    def named(self, variable: str) -> str:
        return f"{self.name}::{variable}" if self.name else variable

    def own[T](self, values: Mapping[str, T]) -> dict[str, T]:
        """This call's values among a model's, without their prefix."""
        prefix = self.named("")
        return {k.removeprefix(prefix): v for k, v in values.items() if k.startswith(prefix)}


@dataclass(frozen=True, eq=False)
class Origin:
    """A source, with the model as the factory left it."""

    source: Source
    fixed: dict[str, Tensor] = field(default_factory=dict)
    inputs: dict[str, np.ndarray] = field(default_factory=dict)
    variables: tuple = ()
    others: tuple[Source, ...] = ()
    """The series after the first, in a panel."""

    @classmethod
    def of(
        cls, model: pm.Model, sources: list[Source], parameters: dict, data: list[Tensor]
    ) -> Self:
        """Note a model that has just been built, with these parameters and `pm.Data`."""
        return cls(
            sources[0],
            {k: v for k, v in parameters.items() if model.name_for(k) not in model.named_vars},
            {v.name: v.get_value() for v in data},
            _variables(model) if model.parent is None else (),
            tuple(sources[1:]),
        )

    @property
    def sources(self) -> tuple[Source, ...]:
        return (self.source, *self.others)

    @property
    def is_panel(self) -> bool:
        return bool(self.others)

    def is_all_of(self, model: pm.Model) -> bool:
        """Whether `model` is the factory's output, with nothing added or changed."""
        return list(map(id, self.variables)) == list(map(id, _variables(model)))


def state_of(draws: Draws) -> Draws:
    return {k.removeprefix(_STATE): v for k, v in draws.items() if k.startswith(_STATE)}


def rows_of(data: Data, start: int, stop: int) -> Data:
    return {name: values.iloc[start:stop] for name, values in data.items()}


def _variables(model: pm.Model) -> tuple:
    return (*model.named_vars.values(), *model.rvs_to_transforms.values())
