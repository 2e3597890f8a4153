"""Get a `Fit`: by sampling a model, or from a file."""

from pathlib import Path
from typing import Any

import pymc as pm

from pymc_afts.results import storage
from pymc_afts.results.fit import Fit, fit_quietly, warned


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
    return warned(fit_quietly(model, method, cores, random_seed, progressbar, **settings))


def load(path: str | Path) -> Fit:
    """Open a file written by `Fit.save`.

    Examples
    --------
    >>> fit.save("spx.nc")
    >>> afts.load("spx.nc").summary().equals(fit.summary())
    True
    """
    return Fit(*storage.read(path))
