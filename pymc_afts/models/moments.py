"""Means and variances many dates ahead, in closed form wherever the equations have one.

A plain average of simulated variances will not do: with fat tails, one path decides it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytensor.tensor as pt
from scipy.signal import fftconvolve

from pymc_afts.components.errors import Errors
from pymc_afts.components.means import Mean
from pymc_afts.components.parameters import Tensor, Tensors
from pymc_afts.components.variances.base import Variance, total
from pymc_afts.components.variances.forms import form_of
from pymc_afts.numerics.batches import Arrays, evaluate, recur_draws, size
from pymc_afts.parts import is_built_in

_LARGEST_LOG = 700.0


@dataclass(frozen=True, eq=False)
class Moments:
    """On each path, y = `mean` + the shocks so far, each weighed by the `response` at its lag.

    `variance` stands for each shock's. Arrays are (paths, dates, ...), and their averages over
    paths are the moments. `shocks` are given if the mean still depends on them.
    """

    mean: np.ndarray
    variance: np.ndarray
    response: np.ndarray | None = None
    shocks: np.ndarray | None = None

    def squares(self, cumulative: bool) -> np.ndarray:
        """Each path's part in the variance of y, or of its sum up to each date."""
        mean = self.mean.cumsum(axis=1) if cumulative else self.mean
        spread = mean - mean.mean(axis=0)
        squares = spread**2 + self._of_shocks(cumulative)
        if cumulative and self.shocks is not None:
            earlier = self.shocks.cumsum(axis=1) - self.shocks
            squares += 2 * spread * earlier
        return squares

    def _of_shocks(self, cumulative: bool) -> np.ndarray:
        if self.response is None:
            return self.variance.cumsum(axis=1) if cumulative else self.variance
        weights = (self.response.cumsum(axis=1) if cumulative else self.response) ** 2
        is_finite = np.isfinite(self.variance)
        sums = fftconvolve(np.where(is_finite, self.variance, 0), weights, axes=1)
        return np.where(is_finite, sums[:, : weights.shape[1]], np.inf)


def of_paths(paths: Arrays, variance: np.ndarray) -> Moments:
    """The moments with each date's conditional mean as it was simulated."""
    return Moments(paths["mean"], variance, shocks=paths["y"] - paths["mean"])


def of_linear_mean(
    mean: Mean, state: Arrays, rows: Arrays, draws: Arrays, variance: np.ndarray
) -> Moments:
    """The mean's path with no shocks, and its response to one. A risk premium is as expected."""

    def step(state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        y = mean.predict(state, row, row["variance"], p) + row["shock"]
        return mean.update(state, y, row["shock"], row, p), {"y": y}

    def path(shock: np.ndarray) -> np.ndarray:
        given = rows | {"variance": variance, "shock": shock[None]}
        return recur_draws(step, lags, given, {name: draws[name] for name in mean.shapes})[1]["y"]

    # Hidden regimes that share the mean hold equal copies of its shocks.
    lags: Arrays = {
        k: v if v.ndim == 2 else v[:, 0] for k, v in state.items() if k in ("lags", "shocks")
    }
    first = np.arange(variance.shape[1]) == 0
    quiet, unit = path(0 * first), np.sqrt(variance[:, 0].mean())
    return Moments(quiet, variance, (path(unit * first) - quiet) / unit if lags else None)


def expected_variance(variance: Variance, errors: Errors, p: Arrays, paths: Arrays) -> np.ndarray:
    """Values whose mean over the paths is each future shock's variance.

    Nothing random is left in them if the equation is linear in the variance, or in its log.
    """
    if _is_log_linear(variance):
        return _of_log_linear(variance, errors, p, _shocks(paths))
    if variance.has_impact and not variance.is_logarithmic:
        return less_surprises(variance, errors, p, paths)
    return paths["volatility"] ** 2


def less_surprises(
    variance: Variance, errors: Errors, p: Arrays, paths: Arrays, each: Callable = lambda p: [p]
) -> np.ndarray:
    """Each path's variances, less what its shocks added beyond their expected growth.

    If hidden regimes each run a variance, `each` lists their parameters.
    """

    def growth(z: Tensor, p: Tensors) -> Tensor:
        return variance.inverse_link(variance.growth(z, p), p)

    def mean_growth(p: Tensors) -> Tensors:
        is_quadratic = form_of(variance).is_quadratic and is_built_in(variance.link)
        nodes = errors.halves(p) if is_quadratic else errors.nodes(p)
        return {"mean_growth": pt.stack([nodes.expect(growth, own) for own in each(p)])}

    def step(state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        regimes, pending, following = each(p), state["surprise"], []
        surprise = (pt.eq(row["regime"], np.arange(len(regimes))) * pending[:, 0]).sum()
        expected = row["variance"] - surprise
        for k, own in enumerate(regimes):
            # The shock is the current regime's, but what is carried over is each one's own.
            added = growth(row["z"], own) * row["variance"] - p["mean_growth"][k] * expected
            carried = growth(pt.zeros(()), own) * (pending[k, 0] - surprise)
            following.append(total(pending[k, 1:], added + carried))
        return {"surprise": pt.stack(following)}, {"expected": expected}

    known = evaluate(mean_growth, p)
    start, rows = {"surprise": np.zeros_like(known["mean_growth"][:1])}, _shocks(paths)
    rows["regime"] = paths["regime"] if start["surprise"].shape[1] > 1 else 0 * rows["z"][:1]
    expected = recur_draws(step, start, rows, p | known)[1]["expected"]
    return np.where(np.isnan(expected), np.inf, expected)


def _shocks(paths: Arrays) -> Arrays:
    volatility = paths["volatility"]
    return {"variance": volatility**2, "z": (paths["y"] - paths["mean"]) / volatility}


def _of_log_linear(variance: Variance, errors: Errors, p: Arrays, rows: Arrays) -> np.ndarray:
    """Each path's log variances as they would be with no shocks, and then the shocks' mean gain."""

    def step(state: Tensors, row: Tensors, p: Tensors) -> tuple[Tensors, Tensors]:
        added = state["added"][0]
        impact = _news(variance, row["z"], p) + p["carryover"] * added
        return {"added": total(state["added"][1:], impact)}, {
            "quiet": pt.log(row["variance"]) - added
        }

    known = evaluate(lambda p: {"carryover": variance.carryover(errors, p)}, p)
    start = {"added": np.zeros_like(known["carryover"][:1])}
    quiet = recur_draws(step, start, rows, p | known)[1]["quiet"]
    gains = _log_gains(variance, errors, p, known["carryover"], quiet.shape[1])
    with np.errstate(over="ignore"):
        return np.exp(quiet + np.resize(gains, quiet.shape))


def exist(variance: Variance, errors: Errors, p: Arrays) -> bool:
    """Whether the variance has a mean. The exponential of a fat-tailed shock has none."""
    if not _is_log_linear(variance):
        return True
    news = _news_at_nodes(variance, errors, {name: values[:50] for name, values in p.items()})
    return bool((news["impact"] + news["log_weight"][..., None] < _LARGEST_LOG).all())


def _is_log_linear(variance: Variance) -> bool:
    return variance.is_logarithmic and variance.has_persistence and form_of(variance).is_linear


def _news(variance: Variance, z: Tensor, p: Tensors) -> Tensor:
    """What a shock adds to later log variances, beyond what no shock would."""
    one = pt.ones(1)
    return variance.impact(z * one, one, p) - variance.impact(0 * one, one, p)


def _news_at_nodes(variance: Variance, errors: Errors, p: Arrays) -> Arrays:
    def at_nodes(p: Tensors) -> Tensors:
        nodes = errors.nodes(p)
        impact = nodes.at(partial(_news, variance), p)
        return {"impact": impact, "log_weight": nodes.log_weight, "noise": variance.noise(p)}

    return evaluate(at_nodes, p)


def _log_gains(
    variance: Variance, errors: Errors, p: Arrays, carryover: np.ndarray, dates: int
) -> np.ndarray:
    """log E exp(all that shocks add to the log variance by each date). They are independent."""
    news = _news_at_nodes(variance, errors, p)
    lags = carryover.shape[1]
    recent, gains = np.zeros((size(p), lags)), np.zeros((size(p), dates))
    recent[:, 0] = 1.0  # The response of the log variance to a unit, latest first.
    for date in range(1, dates):
        exponent = np.einsum("dnl,dl->dn", news["impact"], recent) + news["log_weight"]
        with np.errstate(over="ignore"):
            gains[:, date] = np.log(np.exp(exponent).sum(axis=1))
        gains[:, date] += (news["noise"] * recent[:, 0]) ** 2 / 2
        recent = np.column_stack([(carryover * recent).sum(axis=1), recent[:, :-1]])
        if abs(recent).max() < 1e-8:
            break
    return gains.cumsum(axis=1)
