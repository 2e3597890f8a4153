"""Priors on GARCH coefficients that keep every regime positive and the variance stationary."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt

from pymc_afts.components.parameters import RAW, Parameters, Tensor, Tensors, as_array, share, split
from pymc_afts.priors import Prior, restricted

type Entry = tuple[Any, tuple[int, ...]]
"""The name of a coefficient, and an index into it."""


class _Lag(NamedTuple):
    """It adds size * (base + weight * step) to the persistence."""

    base: Entry
    step: Entry
    size: Any
    weight: Any


# Log odds of the second regime's share of a coefficient: centre and spread.
_ASYMMETRY = {"gamma": (0.7, 0.7), "delta": (0.0, 0.06), "gamma1": (-0.4, 0.6)}

# For coefficients left out when the user gives priors on others.
_ONE_BY_ONE = {
    "alpha": Prior("Exponential", lam=6),
    "beta": Prior("Normal", mu=0.9, sigma=0.25),
    "gamma": Prior("Normal", mu=0.05, sigma=0.15),
    "delta": Prior("Normal", mu=0, sigma=0.1),
    "gamma1": Prior("Normal", mu=0, sigma=0.3),
}


def declare_coefficients(p: Parameters, differences: Mapping[str, str], size: Any = 1.0) -> None:
    """Declare alpha, beta and their `differences` between regimes, with a persistence below 1.

    `size` is the mean of what alpha multiplies, for each lag, when the variance is 1.
    """
    pairs = {base: differences.get(base) for base in p.shapes if base in ("alpha", "beta")}
    sizes = {"alpha": size * np.ones(p.shape("alpha")), "beta": np.ones(p.shape("beta"))}
    if not any(name in p.priors for name in _names(pairs)):
        _share_out(p, pairs, sizes)
        return
    if "persistence" in p.priors:
        raise ValueError("Give priors on persistence or on the coefficients it sums, not on both.")
    _one_by_one(p, pairs, sizes)
    steps = [_weight(p, step) * p[step].sum() for step in pairs.values() if step]
    p["persistence"] = pt.add(*[(sizes[base] * p[base]).sum() for base in pairs], *steps)


def declare_integrated(p: Parameters) -> None:
    """Declare alpha and beta that sum to one."""
    if "beta" in p.priors or "persistence" in p.priors:
        raise ValueError("IGARCH's beta is what alpha leaves of 1. Give the prior of alpha.")
    if "alpha" in p.priors:
        _one_by_one(p, {"alpha": None}, {"alpha": np.ones(p.shape("alpha"))})
    else:
        p.record("alpha", share("shock_share", -2.4, 0.4) * _over_lags(p, "alpha"))
    p.record("beta", (1 - p["alpha"].sum()) * _over_lags(p, "beta"))


def lag_weights(order: int) -> np.ndarray:
    """Dirichlet weights that favour the first lag a little."""
    return np.r_[2.0, np.full(order - 1, 1.5)]


def _weight(p: Parameters, difference: str) -> Any:
    """How much a difference adds to the persistence: a half, if the shocks are symmetric."""
    chance, variance = p.errors.falls(p)
    return {"gamma": variance, "delta": chance, "gamma1": 1 - variance}[difference]


def _over_lags(p: Parameters, name: str) -> Tensor:
    shape = p.shape(name)
    return split(f"{name}_lags", lag_weights(shape[-1]), shape)


def default_total(p: Parameters) -> Tensor:
    """A persistence. Without a beta it is much lower, and grows with the lags."""
    centre = 3.6 if "beta" in p.shapes else -0.8 + 0.7 * np.log(p.shape("alpha")[-1])
    return share("persistence", centre, 0.65)


def default_weights(p: Parameters) -> Tensors:
    """Its shares, which sum to one: between shocks and variances, and then among their lags."""
    if "beta" not in p.shapes:
        return {"alpha": _over_lags(p, "alpha")}
    shocks = share("shock_share", -2.4, 0.4)
    return {"alpha": shocks * _over_lags(p, "alpha"), "beta": (1 - shocks) * _over_lags(p, "beta")}


def _share_out(p: Parameters, pairs: Mapping[str, str | None], sizes: dict) -> None:
    """Draw the persistence, then divide it between shocks and variances, lags and regimes."""
    if "persistence" in p.priors:
        total = p.add("persistence", lower=0.0, upper=1.0)
    else:  # Not reported from here, since a subclass may add to the equation.
        total = p["persistence"] = default_total(p)
    for base, part in default_weights(p).items():
        average, step = total * part / sizes[base], pairs[base]
        if step:
            weight, within = _weight(p, step), share(step, *_ASYMMETRY[step], p.shape(step))
            tilt = within / weight - (1 - within) / (1 - weight)
            if p.shape(step):
                average -= weight * p.record(step, average * tilt)
            else:  # STAR's difference is in lag 1 alone.
                average -= weight * p.record(step, average[0] * tilt) * np.eye(p.shape(base)[0])[0]
        p.record(base, average)


def _one_by_one(p: Parameters, pairs: Mapping[str, str | None], sizes: dict) -> None:
    """Give each coefficient its own prior, restricted to the room that earlier ones leave."""
    if isinstance(sizes["alpha"], np.ndarray):
        _check_fixed(p, pairs)
    priors = {name: p.priors.get(name, _ONE_BY_ONE[name]) for name in _names(pairs)}
    shapes = {name: p.shape(name) or (1,) for name in priors}
    free = [name for name in priors if isinstance(priors[name], Prior)]
    entries: dict[Entry, Any] = {}
    for name, shape in shapes.items():
        given = None if name in free else pt.atleast_1d(p.add(name))
        entries |= {(name, i): None if given is None else given[i] for i in np.ndindex(shape)}

    def draw(entry: Entry, lower: Any, upper: Any) -> Tensor:
        name, index = entry
        label = "_".join(map(str, [name, *index])) + RAW
        return restricted(label, priors[name].entry(index, shapes[name]), lower, upper)

    lags = [
        _Lag((base, (lag,)), (step, (lag,)), sizes[base][lag], _weight(p, step) if step else 0.0)
        for base, step in pairs.items()
        for lag in range(shapes[base][0])
    ]
    _fill(lags, entries, draw)
    for name in free:
        values = [entries[name, index] for index in np.ndindex(shapes[name])]
        p.record(name, pt.stack(values).reshape(p.shape(name)))


def _fill(lags: list[_Lag], entries: dict[Entry, Any], draw: Callable) -> None:
    """Draw the entries that are None: each lag's coefficient, then its difference if it has one."""

    def least(lag: _Lag) -> Any:
        return lag.size * _least(entries[lag.base], entries.get(lag.step, 0.0), lag.weight)

    def room() -> Any:
        return 1 - sum(map(least, lags))

    for base, step, size, weight in lags:
        difference = entries.get(step, 0.0)
        if entries[base] is None and difference is None:
            entries[base] = draw(base, 0.0, room() / (1 - weight))
        elif entries[base] is None:
            lower = pt.maximum(0.0, -difference)
            entries[base] = draw(base, lower, lower + room() / size)
        if difference is None:
            entries[step] = draw(step, -entries[base], room() / weight - entries[base])


def _least(base: Any, difference: Any, weight: Any) -> Any:
    """The least that a lag can add to the persistence, given what is known of it."""
    if difference is None:
        return 0.0 if base is None else base * (1 - weight)
    return (pt.maximum(0.0, -difference) if base is None else base) + weight * difference


def _names(pairs: Mapping[str, str | None]) -> list[str]:
    return [name for pair in pairs.items() for name in pair if name]


def _check_fixed(p: Parameters, pairs: Mapping[str, str | None]) -> None:
    names = filter(p.is_fixed, _names(pairs))
    fixed = {n: np.atleast_1d(as_array(p.priors[n], n, p.shape(n))) for n in names}
    used = 0.0
    for base, step in pairs.items():
        low, change = fixed.get(base, np.zeros(1)), fixed.get(step or "", np.zeros(1))
        if base in fixed and min(low.min(), (low[: len(change)] + change).min()) < 0:
            raise ValueError(f"The fixed {base} must not be negative, in either regime.")
        change = change if base in fixed else abs(change)
        used += low.sum() / (2 if step and step not in fixed else 1) + change.sum() / 2
    if used >= 1:
        raise ValueError(
            f"The fixed coefficients give a persistence of {used:g} or more, and it must be "
            "below 1. For exactly 1, use afts.igarch."
        )
