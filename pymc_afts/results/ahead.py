"""The paths behind a forecast, and the laws and moments of each date or of the total up to it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from pymc_afts.components.errors import Errors
from pymc_afts.components.mixture import Mixture, Sample
from pymc_afts.inputs.units import Units
from pymc_afts.models.moments import Moments, of_paths
from pymc_afts.numerics.batches import Arrays

# A total's tail is set by several shocks together, so by default it gets more paths:
# (up to this date, this many). A 10-day expected shortfall is then good to about 1%.
_TOTALS = (10, 200_000), (60, 100_000)
_MANY_DRAWS = 100


@dataclass(frozen=True, eq=False)
class Ahead:
    """`simulated` arrays are (paths, dates, ...), and path i follows draw i, cyclically."""

    simulated: Arrays
    errors: Errors
    shape: Arrays
    """The parameters of the error law on each path."""
    draws: int
    units: Units | None
    find_moments: Callable[[Arrays], Moments]
    has_moments: Callable[[], bool] = lambda: True
    more_paths: Callable[[int, int], np.ndarray] | None = None
    """Further paths of y, given their length and number."""
    _totals: dict = field(default_factory=dict, init=False)

    @property
    def compounds(self) -> bool:
        return self.units is not None and self.units.kind == "simple"

    def accumulated(self, y: np.ndarray) -> np.ndarray:
        """The total up to each date: a sum, or for simple returns the holding's return."""
        if not (self.units and self.compounds):
            return y.cumsum(axis=1)
        return self.units.whole * (np.maximum(1 + y / self.units.whole, 0).cumprod(axis=1) - 1)

    @cached_property
    def moments(self) -> Moments:
        return self.find_moments(self.simulated)

    def mean(self, cumulative: bool) -> np.ndarray:
        means = self.moments.mean
        return (self.accumulated(means) if cumulative else means).mean(axis=0)

    def volatility(self, cumulative: bool) -> tuple[np.ndarray, np.ndarray]:
        """The standard deviation, and its standard error from the paths and from the draws."""
        squares = self.moments.squares(cumulative)
        if squares.shape[1] > 1 and not self.has_moments():
            squares[:, 1:] = np.inf
        volatility = np.sqrt(squares.mean(axis=0))
        if _MANY_DRAWS <= self.draws <= len(squares):
            rounds = len(squares) // self.draws
            squares = squares[: rounds * self.draws].reshape(rounds, -1, *volatility.shape).mean(0)
        with np.errstate(invalid="ignore", over="ignore"):
            return volatility, squares.std(axis=0) / np.sqrt(len(squares)) / (2 * volatility)

    def laws(self, cumulative: bool) -> list[list[Any]]:
        """Runs of dates, each with a law for each asset."""
        dates = self.simulated["y"].shape[1]
        if not (cumulative and self.more_paths):
            return [self._mixtures(cumulative, slice(None))]
        blocks: list[list[Any]] = [self._mixtures(cumulative, slice(1))]
        done = 1
        for last, paths in _TOTALS:
            if done < (last := min(last, dates)):
                if last not in self._totals:
                    self._totals[last] = self.accumulated(self.more_paths(last, paths))[:, done:]
                blocks.append([Sample(totals) for totals in _by_asset(self._totals[last])])
                done = last
        return blocks + [self._mixtures(cumulative, slice(done, None))] * (done < dates)

    def portfolio(self, weights: np.ndarray) -> Self:
        paths = self.simulated
        exposure = paths["volatility"] * weights
        variance = (exposure[..., None, :] @ paths["correlation"] @ exposure[..., None])[..., 0, 0]
        one = {name: paths[name] @ weights for name in ("y", "mean")}
        return replace(
            self,
            simulated=one | {"volatility": np.sqrt(variance)},
            find_moments=partial(of_paths, variance=variance),
            more_paths=None,
        )

    def _mixtures(self, cumulative: bool, dates: slice) -> list[Mixture]:
        """The exact law of each date's own shock, after each path that leads up to it."""
        y, loc, scale = (self.simulated[name] for name in ("y", "mean", "volatility"))
        if cumulative:
            before = np.concatenate([0 * y[:, :1], self.accumulated(y[:, :-1])], axis=1)
            held = 1 + before / self.units.whole + 1e-12 if self.units and self.compounds else 1
            loc, scale = before + held * loc, held * scale
        locs, scales = _by_asset(loc[:, dates]), _by_asset(scale[:, dates])
        weight = np.broadcast_to(1 / len(y), locs.shape[1:])
        pairs = zip(locs, scales, strict=True)
        return [Mixture(weight, *law, self.errors, self.shape) for law in pairs]


def _by_asset(values: np.ndarray) -> np.ndarray:
    """(paths, dates, ...) as (assets, dates, paths)."""
    return np.atleast_3d(values).T
