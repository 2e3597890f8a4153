"""Priors on GARCH coefficients that keep every regime positive and their average stationary."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_afts.components.parameters import RAW, Parameters, as_array, share, split
from pymc_afts.priors import Prior, restricted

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


def declare_coefficients(p: Parameters, differences: Mapping[str, str]) -> None:
    """Declare alpha, beta, their `differences` between regimes, and `persistence`."""
    p.shapes["persistence"] = p.shapes["omega"]
    bases: list[str] = [base for base in ("alpha", "beta") if base in p.shapes]
    pairs = {base: differences.get(base) for base in bases}
    if not any(name in p.priors for pair in pairs.items() for name in pair):
        _share_out(p, pairs)
        return
    if "persistence" in p.priors:
        raise ValueError("Give priors on persistence or on the coefficients it sums, not on both.")
    _one_by_one(p, pairs)
    halves = [pt.atleast_1d(p[step]).sum(-1) / 2 for step in pairs.values() if step]
    p.record("persistence", pt.add(*[p[base].sum(-1) for base in pairs], *halves))


def declare_integrated(p: Parameters) -> None:
    """Declare alpha and beta that sum to one."""
    if "beta" in p.priors or "persistence" in p.priors:
        raise ValueError("IGARCH's beta is what alpha leaves of 1. Give the prior of alpha.")
    if "alpha" in p.priors:
        _one_by_one(p, {"alpha": None})
    else:
        p.record("alpha", share("shock_share", -2.4, 0.4) * _over_lags(p, "alpha"))
    p.record("beta", (1 - p["alpha"].sum()) * _over_lags(p, "beta"))


def lag_weights(order: int) -> np.ndarray:
    """Dirichlet weights that favour the first lag a little."""
    return np.r_[2.0, np.full(order - 1, 1.5)]


def _over_lags(p: Parameters, name: str) -> TensorVariable:
    shape = p.shape(name)
    return split(f"{name}_lags", lag_weights(shape[-1]), shape)


def _share_out(p: Parameters, pairs: Mapping[str, str | None]) -> None:
    """Draw the persistence, then divide it between shocks and variances, lags and regimes."""
    regimes, has_beta = p.shape("omega"), "beta" in pairs
    centre = 3.6 if has_beta else -0.8 + 0.7 * np.log(p.shape("alpha")[-1])
    total = p.add("persistence", lambda: share("persistence", centre, 0.65, regimes), 0.0, 1.0)
    shocks = share("shock_share", -2.4, 0.4, regimes) if has_beta else pt.ones(())
    for (base, step), part in zip(pairs.items(), (shocks, 1 - shocks), strict=False):
        average = (total * part)[..., None] * _over_lags(p, base)
        if step:
            tilt = 4 * share(step, *_ASYMMETRY[step], p.shape(step)) - 2
            lags = slice(None) if p.shape(step) else 0  # STAR's difference is in lag 1 alone.
            average = average[..., lags].inc(-p.record(step, average[..., lags] * tilt) / 2)
        p.record(base, average)


def _one_by_one(p: Parameters, pairs: Mapping[str, str | None]) -> None:
    """Give each coefficient its own prior, restricted to the room that earlier ones leave."""
    names = [name for pair in pairs.items() for name in pair if name]
    priors = {name: p.priors.get(name, _ONE_BY_ONE[name]) for name in names}
    _check_fixed(p, pairs)
    given = {n: p.add(n) for n in names if not isinstance(priors[n], Prior)}
    values = {name: np.empty(p.shape(name) or (1,), dtype=object) for name in names}
    for name, value in given.items():
        for index in np.ndindex(values[name].shape):
            values[name][index] = pt.atleast_1d(value)[index]
    for regime in np.ndindex(p.shape("omega")):
        slots = [
            _Slot(base, step if step and lag < values[step].shape[-1] else None, (*regime, lag))
            for base, step in pairs.items()
            for lag in range(p.shape(base)[-1])
        ]
        _fill(slots, values, priors)
    for name in names:
        if name not in given:
            p.record(name, pt.stack(list(values[name].flat)).reshape(p.shape(name)))


class _Slot:
    """One lag's coefficient, and its difference between regimes if it has one."""

    def __init__(self, base: str, step: str | None, index: tuple[int, ...]) -> None:
        self.base, self.step, self.index = base, step, index

    def known(self, values: Mapping[str, np.ndarray]) -> tuple[Any, Any]:
        return values[self.base][self.index], values[self.step][self.index] if self.step else 0.0

    def least(self, values: Mapping[str, np.ndarray]) -> Any:
        """The least that it can add to the persistence, given what is known of it."""
        base, step = self.known(values)
        if step is None:
            return 0.0 if base is None else base / 2
        return abs(step) / 2 if base is None else base + step / 2


def _fill(slots: list[_Slot], values: dict[str, np.ndarray], priors: Mapping[str, Any]) -> None:
    def draw(name: str, index: tuple[int, ...], lower: Any, stretch: float) -> None:
        room = 1 - sum(slot.least(values) for slot in slots)
        prior = priors[name].entry(index, values[name].shape)
        label = "_".join([name, *map(str, index)]) + RAW
        values[name][index] = restricted(label, prior, lower, lower + stretch * room)

    for slot in slots:
        base, step = slot.known(values)
        if base is None and step is None:
            draw(slot.base, slot.index, 0.0, 2)
        elif base is None:
            draw(slot.base, slot.index, pt.maximum(0.0, -step), 1)
        if slot.step and step is None:
            draw(slot.step, slot.index, -values[slot.base][slot.index], 2)


def _check_fixed(p: Parameters, pairs: Mapping[str, str | None]) -> None:
    names = [name for pair in pairs.items() for name in pair if name]
    fixed = {n: np.atleast_1d(as_array(p.priors[n], n, p.shape(n))) for n in names if p.is_fixed(n)}
    used = np.zeros(p.shape("omega"))
    for base, step in pairs.items():
        low, change = fixed.get(base, np.zeros(1)), fixed.get(step or "", np.zeros(1))
        if base in fixed and min(low.min(), (low[..., : change.shape[-1]] + change).min()) < 0:
            raise ValueError(f"The fixed {base} must not be negative, in either regime.")
        change = change if base in fixed else abs(change)
        used += low.sum(-1) / (2 if step and step not in fixed else 1) + change.sum(-1) / 2
    if (used >= 1).any():
        raise ValueError(
            f"The fixed coefficients give a persistence of {used.max():g} or more, and it must be "
            "below 1. For exactly 1, use afts.igarch."
        )
