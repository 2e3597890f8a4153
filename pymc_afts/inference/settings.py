"""The keywords of a fit, checked."""

from typing import Any

import numpy as np

from pymc_afts.inputs.validation import one_of, whole_number


def take_settings(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the sampler's keywords from a factory's, and check them."""
    names = options.keys() & {"method", "draws", "tune", "chains", "target_accept"}
    settings = {name: options.pop(name) for name in sorted(names)}
    return {"method": settings.get("method", "nuts")} | checked(**settings)


def entropy(random_seed: Any) -> int:
    """One number from which the seeds of many fits follow."""
    return int(np.random.default_rng(random_seed).integers(2**63))


def checked(method: str = "nuts", **settings: Any) -> dict[str, Any]:
    limits = {"draws": 1_000_000, "tune": 1_000_000, "chains": 256}
    if unknown := settings.keys() - {*limits, "target_accept"}:
        raise TypeError(f"A fit takes no {min(unknown)}=.")
    settings = {name: value for name, value in settings.items() if value is not None}
    if one_of(method, "method", ("nuts", "advi")) == "advi" and settings.keys() - {"draws"}:
        raise ValueError(f"ADVI does not use {min(settings.keys() - {'draws'})}=.")
    if not 0 < settings.get("target_accept", 0.8) < 1:
        raise ValueError("target_accept must lie between 0 and 1.")
    return settings | {
        k: whole_number(settings[k], k, 1, limits[k]) for k in settings.keys() & limits
    }
