"""Get a `Fit`: by sampling a model, or from a file."""

import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm

from pymc_afts.inference.posterior import attempts
from pymc_afts.inputs.validation import one_of, whole_number
from pymc_afts.parallel import core_count
from pymc_afts.results import checks, storage
from pymc_afts.results.checks import ConvergenceWarning
from pymc_afts.results.fit import Fit
from pymc_afts.results.storage import fingerprints


def fit(
    model: pm.Model | None = None,
    method: str = "nuts",
    *,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    cores: int | None = None,
    target_accept: float | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
) -> Fit:
    """Draw from a model's posterior, and warn if the draws cannot be trusted.

    Parameters
    ----------
    model : pm.Model, optional
        A factory's model, or one that nests several. By default, the current one.
    method : {"nuts", "advi"}
        NUTS is exact. ADVI fits a full-rank Gaussian, and is several times quicker.
    draws, tune, target_accept : optional
        Draws and warm-up draws per chain, and NUTS's target. The model has its own defaults.
    chains : int, default 4
    cores : int, optional
        By default, all. The result does not depend on it.
    random_seed : int or Generator, optional
        One seed gives one result.
    progressbar : bool

    Returns
    -------
    Fit

    Examples
    --------
    >>> fit = afts.fit(afts.gjr_garch(y), random_seed=1)
    >>> quick = afts.fit(afts.gjr_garch(y), method="advi")
    """
    settings = {"draws": draws, "tune": tune, "chains": chains, "target_accept": target_accept}
    result = fit_quietly(model, method, cores, random_seed, progressbar, **settings)
    if found := checks.problems(result.convergence):
        text = " ".join(f"{finding.name}: {finding.message}" for finding in found)
        warnings.warn(f"This fit may not have converged. {text}", ConvergenceWarning, stacklevel=2)
    return result


def fit_quietly(
    model: pm.Model | None,
    method: str = "nuts",
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = False,
    **settings: Any,
) -> Fit:
    """`fit`, for callers that report on many fits at once."""
    model = pm.modelcontext(None) if model is None else model
    if not isinstance(model, pm.Model):
        raise TypeError(f"Expected a pm.Model, such as afts.garch(y), not {type(model).__name__}.")
    settings = _checked(method, **settings)
    cores, rng = core_count(cores), np.random.default_rng(random_seed)
    with closing(attempts(model.root, method, cores, rng, progressbar, **settings)) as posteriors:
        for idata in posteriors:
            idata["posterior"].attrs |= {f"given_{name}": v for name, v in settings.items()}
            result = Fit.from_idata(model, idata)
            if result.converged:
                break
    fingerprints.record(result.idata, result.sources)
    return result


def take_settings(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the sampler's keywords from a factory's, and check them."""
    names = options.keys() & {"method", "draws", "tune", "chains", "target_accept"}
    settings = {name: options.pop(name) for name in sorted(names)}
    return {"method": settings.get("method", "nuts")} | _checked(**settings)


def entropy(random_seed: Any) -> int:
    """One number from which the seeds of many fits follow."""
    return int(np.random.default_rng(random_seed).integers(2**63))


def _checked(method: str = "nuts", **settings: Any) -> dict[str, Any]:
    settings = {name: value for name, value in settings.items() if value is not None}
    if one_of(method, "method", ("nuts", "advi")) == "advi" and settings.keys() - {"draws"}:
        raise ValueError(f"ADVI does not use {min(settings.keys() - {'draws'})}=.")
    if not 0 < settings.get("target_accept", 0.8) < 1:
        raise ValueError("target_accept must lie between 0 and 1.")
    limits = {"draws": 1_000_000, "tune": 1_000_000, "chains": 256}
    return settings | {
        k: whole_number(settings[k], k, 1, limits[k]) for k in settings.keys() & limits
    }


def load(path: str | Path) -> Fit:
    """Open a file written by `Fit.save`.

    Examples
    --------
    >>> fit.save("spx.nc")
    >>> afts.load("spx.nc").summary().equals(fit.summary())
    True
    """
    return Fit(*storage.read(path))
