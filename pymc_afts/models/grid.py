"""Stochastic volatility, with the log variance summed out on a grid."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pytensor
import pytensor.tensor as pt

from pymc_afts.components.means import LinearMean
from pymc_afts.components.mixture import Mixture
from pymc_afts.components.parameters import Tensor, Tensors
from pymc_afts.components.variances import Constant, LogVariance
from pymc_afts.components.variances.stochastic import GRID_POINTS
from pymc_afts.models import gaps
from pymc_afts.models.regimes.base import Regimes
from pymc_afts.models.specification import Data, Draws, Sampling, state_of
from pymc_afts.models.univariate import Univariate
from pymc_afts.numerics.batches import Arrays, batches, size, stack
from pymc_afts.numerics.elementary import vectorised
from pymc_afts.numerics.fusion import compile_fused
from pymc_afts.numerics.grid_filter import GridFilter
from pymc_afts.numerics.lock import locked
from pymc_afts.parts import has_users_parts


@dataclass(frozen=True, kw_only=True)
class StochasticVolatility(Univariate):
    """Simulation carries the log variance itself; filtering carries its law on a grid."""

    variance: LogVariance

    @property
    def hidden_states(self) -> int:
        return 32

    @property
    def sampling(self) -> Sampling:
        # A gradient costs 50 times GARCH's, and the draws are nearly independent.
        return replace(super().sampling, draws=500)

    def simulate_step(self, state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        noise = state["spread"] * np.sqrt(2) * pt.erfinv(2 * row["uniform"] - 1)
        return super().simulate_step(
            state | {"log_variance": state["log_variance"] + noise}, row, p
        )

    def terms(self, known: Tensors, rows: Tensors, p: Tensors) -> Tensor:
        if rows.keys() == {"y"} and self.mean == LinearMean() and not self.conditioned:
            return _filter(self, {"shock": rows["y"] - p["intercept"]}, p)["logp"]
        mean = self._mean_alone
        _, laws = mean.run(mean.filter_step, known, rows, p | {"sigma": pt.ones(())})
        return _filter(self, _shocks(rows, laws), p)["logp"]

    def filtered(self, data: Data, draws: Draws, name: str) -> np.ndarray:
        return self._mean_alone.filtered(data, _with_unit_sigma(draws), name)

    def log_likelihood(self, data: Data, draws: Draws, later: Data | None = None) -> np.ndarray:
        dates = self._dates(data, later)
        results = self._each(data, draws, later)
        return np.array([out["logp"][dates] for out in results])

    def volatility(self, data: Data, draws: Draws) -> np.ndarray:
        each = self._each(data, draws)
        return np.array(
            [o["widening"] * np.sqrt(o["predicted"][:-1] @ np.exp(o["grid"])) for o in each]
        )

    def latent_volatility(self, data: Data, draws: Draws, kind: str) -> np.ndarray:
        """Each draw's volatility is itself drawn, from its law given the dates."""
        rng = np.random.default_rng(0)
        each = self._each(data, draws, latent=kind)
        return np.array([np.exp(_draw(out["grid"], out[kind], rng) / 2) for out in each])

    def one_step(self, data: Data, draws: Draws, later: Data | None = None) -> list[Mixture]:
        dates, parts = self._dates(data, later), []
        for out in self._each(data, draws, later):
            weight = out["predicted"][:-1][dates]
            weight = weight / weight.sum(axis=1, keepdims=True) / size(draws)
            parts.append(
                np.broadcast_arrays(
                    weight,
                    out["loc"][dates, None],
                    out["widening"][dates, None] * np.exp(out["grid"] / 2),
                )
            )
        weight, loc, scale = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
        points = [part[0].shape[1] for part in parts]
        shape = {name: np.repeat(draws[name], points) for name in self.errors.shapes}
        return [Mixture(weight, loc, scale, self.errors, shape)]

    def last_state(self, data: Data, draws: Draws) -> Arrays:
        """The next log variance's grid and law, padded to one length, and the mean's lags."""

        def end(out: Arrays) -> Arrays:
            spare = (0, GRID_POINTS - len(out["grid"]))
            return {"law": np.pad(out["predicted"][-1], spare), "grid": np.pad(out["grid"], spare)}

        lags = self._mean_alone.last_state(data, _with_unit_sigma(draws))
        lags.pop(gaps.COVARIANCE, None)  # It is in units of the unknown variance.
        return lags | stack(map(end, self._each(data, draws)), size(draws))

    def next_states(self, draws: Draws, paths: int, rng: np.random.Generator) -> Arrays:
        state, log_variance = state_of(draws), np.empty(paths)
        grids, edges = state.pop("grid"), state.pop("law").cumsum(axis=1)
        for draw, grid in enumerate(grids):
            own = log_variance[draw :: len(grids)]
            evenly = (rng.permutation(len(own)) + rng.random(len(own))) / len(own)
            own[:] = grid[edges[draw].searchsorted(evenly * edges[draw, -1])]
        return state | {"log_variance": log_variance, "spread": np.zeros(1)}

    def expected_variance(self, draws: Draws, paths: Arrays) -> np.ndarray:
        """A path's own noise is undone first, since it is not among the shocks."""
        first = np.log(paths["volatility"][:, :1] ** 2)
        p = {k: np.resize(draws[k], len(first))[:, None] for k in self.variance.shapes}
        fading = p["persistence"] ** np.arange(paths["y"].shape[1])
        level = np.exp((p["mean_log_variance"] + fading * (first - p["mean_log_variance"])) / 2)
        quiet = paths | {"y": paths["mean"], "volatility": level}
        return super().expected_variance(draws, quiet)

    @property
    def _mean_alone(self) -> Univariate:
        """The mean does not depend on the variance, so it is filtered first, with one of 1."""
        return Univariate(
            mean=self.mean, variance=Constant(), errors=self.errors, regimes=self.regimes
        )

    def _dates(self, data: Data, later: Data | None) -> slice:
        return slice(len(self.scored(data)) if later else 0, None)

    def _each(
        self, data: Data, draws: Draws, later: Data | None = None, latent: str = ""
    ) -> Iterator[Arrays]:
        """Each draw's results, over the scored dates and any later ones."""
        own = replace(self, mean=LinearMean(), regimes=Regimes(), priors=())
        function = (_compiled.__wrapped__ if has_users_parts(own) else _compiled)(own, latent)
        names = own.variance.shapes | own.errors.shapes
        y = np.concatenate([self.rows(data)["y"], later["y"] if later else []])
        for some in batches(draws, len(y)):
            for draw, (loc, widening) in enumerate(
                zip(*self._means(data, some, later), strict=True)
            ):
                results = function(y, loc, widening, *[np.array(some[k][draw]) for k in names])
                yield results | {"loc": loc, "widening": widening}

    def _means(self, data: Data, draws: Draws, later: Data | None) -> list[np.ndarray]:
        """Each date's mean, and the factor by which unseen lags widen its law."""
        mean, unit = self._mean_alone, _with_unit_sigma(draws)
        runs = [mean.walk(mean.filter_step, data, unit)[1]]
        if later:
            runs.append(mean.walk(mean.filter_step, data, unit, later)[1])
        return [np.hstack([run[name] for run in runs]) for name in ("loc", "volatility")]


def _with_unit_sigma(draws: Draws) -> Draws:
    """The draws, for the mean alone. It finds its own last state, whose covariance ours lacks."""
    stateless = {name: values for name, values in draws.items() if not state_of({name: values})}
    return stateless | {"sigma": np.ones(size(draws))}


def _shocks(rows: Tensors, laws: Tensors) -> Tensors:
    """After a gap, an unseen lag widens the law of y, and so shrinks the shock that it implies."""
    if gaps.MISSING not in rows:
        return {"shock": rows["y"] - laws["loc"]}
    seen = 1 - rows[gaps.MISSING]
    shock = (pt.switch(seen, rows["y"], laws["loc"]) - laws["loc"]) / laws["volatility"]
    return {"shock": shock, "seen": seen, "log_widening": seen * pt.log(laws["volatility"])}


def _filter(spec: StochasticVolatility, rows: Tensors, p: Tensors) -> Tensors:
    shock, grid = rows["shock"][:, None], spec.variance.grid(p)
    logp = vectorised(spec.errors.logpdf(shock, pt.exp(grid.points), p))
    logp = logp * rows["seen"][:, None] if "seen" in rows else logp
    centres = grid.position(spec.variance.drift(grid.points[None], shock, p))
    terms, predicted, gain = GridFilter()(logp, centres, grid.first_law)
    return {
        "logp": terms * rows["seen"] - rows["log_widening"] if "seen" in rows else terms,
        "grid": grid.points,
        "predicted": predicted,
        "filtered": gain * predicted[:-1],
        # The derivative of a log-likelihood by a state's log density is that state's probability.
        "smoothed": pytensor.grad(terms.sum(), logp),
    }


@lru_cache(64)
@locked
def _compiled(spec: StochasticVolatility, latent: str) -> Callable[..., Arrays]:
    """The filter at one draw. The `latent` laws cost as much again, so each is asked for."""
    y, loc, widening = pt.dvectors(3)
    shapes = spec.variance.shapes | spec.errors.shapes
    p = {name: pt.tensor(shape=tuple(dims.values())) for name, dims in shapes.items()}
    rows = _shocks({"y": y, gaps.MISSING: pt.isnan(y)}, {"loc": loc, "volatility": widening})
    unwanted = {"filtered", "smoothed"} - {latent}
    wanted = {k: v for k, v in _filter(spec, rows, p).items() if k not in unwanted}
    function = compile_fused([y, loc, widening, *p.values()], list(wanted.values()))
    return locked(lambda *values: dict(zip(wanted, function(*values), strict=True)))


def _draw(points: np.ndarray, laws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A point from each row's law."""
    edges = laws.cumsum(axis=1)
    return points[(edges[:, :-1] < rng.random((len(laws), 1)) * edges[:, -1:]).sum(axis=1)]
