"""Simulation-based calibration of every factory with its default priors.

Each replicate draws parameters from the prior, simulates a series, fits it, and ranks the true
values among the posterior draws. If the code is right the ranks are uniform.

Usage: python benchmarks/calibration.py [replicates [factory ...]]
"""

import sys
import warnings
from dataclasses import dataclass, replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
import pymc as pm
from common import show, sp500
from scipy import stats

import pymc_afts as afts
from pymc_afts.components.errors import StudentT
from pymc_afts.gp import parameters as gp_parameters
from pymc_afts.models.origins import only_origin
from pymc_afts.models.univariate import Univariate
from pymc_afts.results.fit import fit_quietly

DATES, RANKS = 150, 100
FACTORIES = {
    "arma": partial(afts.arma, ar=1, ma=1),
    "arch": partial(afts.arch, p=2),
    "garch": partial(afts.garch, ar=1, dist="skewt"),
    "gjr_garch": afts.gjr_garch,
    "tar_garch": afts.tar_garch,
    "star_arch": afts.star_arch,
    "igarch": afts.igarch,
    "egarch": afts.egarch,
    "aparch": partial(afts.aparch, dist="ged"),
    "component_garch": afts.component_garch,
    "stochastic_volatility": afts.stochastic_volatility,
    "markov_switching": partial(afts.markov_switching, ar=1),
    "markov_switching_garch": afts.markov_switching_garch,
    # An inferred threshold's prior depends on the data, so a test by enumeration covers that.
    "setar": partial(afts.setar, threshold=0),
    "lstar": afts.lstar,
    "gp_beta": lambda y: afts.gp_beta(
        y, np.random.default_rng(0).normal(size=len(y)), variance="constant", collapse=True
    ),
}


@dataclass(frozen=True)
class UnscaledT(StudentT):
    """A planted fault: the density of a t that was not scaled to unit variance."""

    def logpdf(self, shock, variance, p):
        return super().logpdf(shock, variance * p["nu"] / (p["nu"] - 2), p)


def pinned(source):
    """A context in which every series gets the scale and start-up of this one."""
    spec, data = source.spec, source.data
    if isinstance(spec, Univariate):
        return patch.object(type(spec), "known", return_value=spec.known(data))
    rows = spec.rows(data)
    return patch.object(
        gp_parameters, "data_scales", return_value=gp_parameters.data_scales(rows.x, rows.y)
    )


def ranks(factory, replicates, seed=0, **fault):
    """A row of ranks from 0 to RANKS - 1 for each replicate, and a column for each parameter."""
    rng = np.random.default_rng(seed)
    model = factory(sp500()[:DATES].reset_index(drop=True))
    source = only_origin(model).source
    names = [name for name in source.spec.shapes if name in model.named_vars]
    rows = []
    with pinned(source):
        draw = pm.compile(
            [], [model[name] for name in names], mode="FAST_COMPILE", random_seed=seed
        )
        while len(rows) < replicates:
            truth = dict(zip(names, draw(), strict=True))
            y = simulated(model, source, truth, rng)
            # Dropping series by what they hold, and not by their parameters, keeps the test exact.
            if y is not None and y.abs().max() < 1e4:
                built = replace(source.spec, **fault).build(source.data | {"y": y})
                fit = fit_quietly(
                    built,
                    cores=1,
                    random_seed=rng,
                    chains=1,
                    draws=7 * (RANKS - 1),
                    target_accept=0.9,
                )
                rows.append(ranked(truth, fit.draws))
    return pd.DataFrame(rows)


def simulated(model, source, truth, rng):
    y = source.data["y"].copy()
    try:
        path = afts.simulate(model, truth, random_seed=rng)["y"]
    except ValueError:
        return None  # It overflowed.
    y.iloc[-len(path) :] = path.to_numpy()
    return y


def ranked(truth, draws):
    below = {name: (draws[name][::7] < value).sum(axis=0) for name, value in truth.items()}
    return {f"{name}{list(i) or ''}": r for name, v in below.items() for i, r in np.ndenumerate(v)}


def p_values(table):
    """Chi-square tests of uniformity, in ten bins."""
    return table.apply(lambda r: stats.chisquare(np.bincount(r * 10 // RANKS, minlength=10)).pvalue)


def verdict(name, table):
    p = p_values(table)
    inside = table.ge(RANKS // 20) & table.lt(RANKS - RANKS // 20)
    return {
        "Factory": name,
        "Parameters": len(p),
        "90% coverage": inside.mean(axis=None),
        "Least uniform": p.idxmin(),
        "Its p-value, times the parameters": min(1.0, p.min() * len(p)),
    }


def main(replicates="200", *wanted):
    warnings.simplefilter("ignore")
    rows = []
    for name, factory in FACTORIES.items():
        if name in wanted or not wanted:
            rows.append(verdict(name, ranks(factory, int(replicates))))
            print(*rows[-1].values(), file=sys.stderr, flush=True)
    if not wanted:
        faulty = ranks(afts.gjr_garch, int(replicates), errors=UnscaledT())
        rows.append(verdict("gjr_garch with a planted fault", faulty))
    show(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
