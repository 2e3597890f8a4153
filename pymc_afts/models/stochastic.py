"""Stochastic volatility, with the log variance summed out on a grid."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_afts.components.errors import ERRORS
from pymc_afts.components.log_variance import GRID_POINTS, LogVariance
from pymc_afts.components.means import LinearMean
from pymc_afts.components.mixture import Mixture
from pymc_afts.components.parameters import Tensors
from pymc_afts.inputs.validation import join_regressors, one_of
from pymc_afts.models.building import build, order, width
from pymc_afts.models.specification import Data, Draws, Sampling, state_of
from pymc_afts.models.univariate import Univariate
from pymc_afts.models.volatility import shock_cap
from pymc_afts.numerics.batches import Arrays, one_thread, size, stack
from pymc_afts.numerics.elementary import vectorised
from pymc_afts.numerics.fusion import compile_fused
from pymc_afts.numerics.grid_filter import GridFilter
from pymc_afts.numerics.recursion import recur


def stochastic_volatility(
    y: Any,
    *,
    leverage: bool = False,
    ar: int = 0,
    ma: int = 0,
    x: Any = None,
    dist: str | None = None,
    cap: float | None = None,
    priors: Mapping[str, Any] | None = None,
    name: str = "",
    check_data: bool = True,
) -> pm.Model:
    """Stochastic volatility: the log variance is an AR(1) with shocks of its own.

    ::

        e[t] = exp(s[t] / 2) z[t]
        s[t+1] = mean_log_variance + persistence (s[t] - mean_log_variance) + vol_of_vol u[t]

    u is standard normal or, with ``leverage=True``, ``leverage z[t]`` plus independent normal
    noise that brings its variance to 1. The filter sums s out, so the model has a one-step
    term for each date, and compares and backtests as GARCH does. `cap` bounds the z that leverage
    passes on, as in `egarch`. The other arguments are those of `volatility_model`.

    Examples
    --------
    >>> model = afts.stochastic_volatility(y, leverage=True)
    """
    if cap is not None and not leverage:
        raise ValueError("cap= needs leverage=True.")
    data = join_regressors(y, x=x)
    spec = StochasticVolatility(
        mean=LinearMean(order(ar, "ar", 0), order(ma, "ma", 0), width(data, "x")),
        variance=LogVariance(bool(leverage), shock_cap(cap, dist) if leverage else None),
        errors=ERRORS[one_of(dist or "t", "dist", ERRORS)],
    )
    return build(spec, data, priors, name, check_data)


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
        return Sampling(draws=500)

    def simulate_step(self, state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        noise = state["spread"] * np.sqrt(2) * pt.erfinv(2 * row["uniform"] - 1)
        return super().simulate_step(
            state | {"log_variance": state["log_variance"] + noise}, row, p
        )

    def terms(self, known: Tensors, rows: Tensors, p: Tensors) -> TensorVariable:
        return self._filter(known, rows, p)[1]["logp"]

    def log_likelihood(self, data: Data, draws: Draws, later: Data | None = None) -> np.ndarray:
        dates = self._dates(data, later)
        results = self._each(data, draws, later)
        return np.array([out["logp"][dates] for out in results])

    def volatility(self, data: Data, draws: Draws) -> np.ndarray:
        each = self._each(data, draws)
        return np.sqrt([out["predicted"][:-1] @ np.exp(out["grid"]) for out in each])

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
                np.broadcast_arrays(weight, out["loc"][dates, None], np.exp(out["grid"] / 2))
            )
        weight, loc, scale = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
        points = [part[0].shape[1] for part in parts]
        shape = {name: np.repeat(draws[name], points) for name in self.errors.shapes}
        return [Mixture(weight, loc, scale, self.errors, shape)]

    def last_state(self, data: Data, draws: Draws) -> Arrays:
        """The next log variance's grid and law, padded to one length, and the mean's lags."""
        lags = list(self.mean.start(pt.zeros(self.conditioned)))

        def end(out: Arrays) -> Arrays:
            spare = (0, GRID_POINTS - len(out["grid"]))
            law = {"law": np.pad(out["predicted"][-1], spare), "grid": np.pad(out["grid"], spare)}
            return law | {name: out[name] for name in lags}

        return stack(map(end, self._each(data, draws)), size(draws))

    def next_states(self, draws: Draws, paths: int, rng: np.random.Generator) -> Arrays:
        state, log_variance = state_of(draws), np.empty(paths)
        grids, edges = state.pop("grid"), state.pop("law").cumsum(axis=1)
        for draw, grid in enumerate(grids):
            own = log_variance[draw :: len(grids)]
            evenly = (rng.permutation(len(own)) + rng.random(len(own))) / len(own)
            own[:] = grid[edges[draw].searchsorted(evenly * edges[draw, -1])]
        return state | {"log_variance": log_variance, "spread": np.zeros(1)}

    def expected_variance(self, draws: Draws, rows: Arrays, paths: Arrays) -> np.ndarray:
        """A path's own noise is undone first, since it is not among the shocks."""
        first = np.log(paths["volatility"][:, :1] ** 2)
        p = {k: np.resize(draws[k], len(first))[:, None] for k in self.variance.shapes}
        fading = p["persistence"] ** np.arange(paths["y"].shape[1])
        level = np.exp((p["mean_log_variance"] + fading * (first - p["mean_log_variance"])) / 2)
        quiet = paths | {"y": paths["mean"], "volatility": level}
        return super().expected_variance(draws, rows, quiet)

    def _filter(self, known: Tensors, rows: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        """The mean's last state, and the filter's results."""
        own = {name: p[name] for name in self.mean.shapes}
        state = self.mean.start(known["presample"])
        if state or self.mean.regressors:
            last, means = recur(self._mean_step, state, rows, own)
            loc = means["loc"]
        else:
            last, loc = {}, pt.full_like(rows["y"], p["intercept"])
        shock, grid = (rows["y"] - loc)[:, None], self.variance.grid(p)
        logp = vectorised(self.errors.logpdf(shock, pt.exp(grid.points), p))
        centres = grid.position(self.variance.drift(grid.points[None], shock, p))
        terms, predicted, gain = GridFilter()(logp, centres, grid.first_law)
        # The derivative of a log-likelihood by a state's log density is that state's probability.
        smoothed = pytensor.grad(terms.sum(), logp)
        results = {"logp": terms, "predicted": predicted, "smoothed": smoothed}
        return last, results | {"filtered": gain * predicted[:-1], "loc": loc, "grid": grid.points}

    def _mean_step(self, state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        loc = self.mean.predict(state, row, pt.zeros(()), p)
        return self.mean.update(state, row["y"], row["y"] - loc), {"loc": loc}

    def _dates(self, data: Data, later: Data | None) -> slice:
        return slice(len(self.scored(data)) if later else 0, None)

    def _each(
        self, data: Data, draws: Draws, later: Data | None = None, latent: str = ""
    ) -> Iterator[Arrays]:
        """Each draw's results, over the scored dates and any later ones."""
        rows = self.rows(data, self.conditioned)
        more = self.rows(later) if later else {name: a[:, :0] for name, a in rows.items()}
        arrays = [np.concatenate([rows[name][0], more[name][0]]) for name in self._row_names]
        function, presample = _compiled(self.with_priors({}), latent), self.known(data)["presample"]
        for draw in range(size(draws)):
            values = [np.array(draws[name][draw]) for name in self.shapes]
            yield function(presample, *arrays, *values)

    @property
    def _row_names(self) -> list[str]:
        return ["y", "x"] if self.mean.regressors else ["y"]


@lru_cache(64)
@one_thread
def _compiled(spec: StochasticVolatility, latent: str) -> Callable[..., Arrays]:
    """The filter at one draw. The `latent` laws cost as much again, so each is asked for."""
    presample = pt.vector(shape=(spec.conditioned,))
    shapes = {"y": (None,), "x": (None, spec.mean.regressors)}
    rows = {name: pt.tensor(shape=shapes[name]) for name in spec._row_names}
    p = {name: pt.tensor(shape=tuple(dims.values())) for name, dims in spec.shapes.items()}
    last, results = spec._filter({"presample": presample}, rows, p)
    unwanted = {"filtered", "smoothed"} - {latent}
    wanted = {k: v for k, v in (last | results).items() if k not in unwanted}
    function = compile_fused([presample, *rows.values(), *p.values()], list(wanted.values()))
    return one_thread(lambda *values: dict(zip(wanted, function(*values), strict=True)))


def _draw(points: np.ndarray, laws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A point from each row's law."""
    edges = laws.cumsum(axis=1)
    return points[(edges[:, :-1] < rng.random((len(laws), 1)) * edges[:, -1:]).sum(axis=1)]
