"""Effective draws per CPU second, beside Stan and stochvol on the same data and posterior.

Usage: python benchmarks/peers.py [part of a case's name ...]
"""

import logging
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
import pymc as pm
from arviz_stats.base import array_stats
from common import HERE, OUTSIDE, clock, ibm, show, sp500
from numpy.lib.stride_tricks import sliding_window_view

import pymc_afts as afts

SEEDS = (1, 2, 3)
logging.getLogger("cmdstanpy").disabled = True


def stan_model(name, folder=HERE / "build"):
    folder.mkdir(exist_ok=True)
    source = shutil.copy2(HERE / "stan" / f"{name}.stan", folder)
    return cmdstanpy.CmdStanModel(stan_file=source, stanc_options={"O1": True})


def stan_data(y, ar=0, **flags):
    windows = sliding_window_view(np.asarray(y), ar + 1)
    series = {"N": len(windows), "K": ar, "y": windows[:, -1], "lags": windows[:, -2::-1]}
    return series | {"scale": np.std(y), "centre": np.mean(y)} | flags


def stan_sample(model, data, seed, chains=1, parallel_chains=1, **settings):
    return model.sample(
        data,
        chains=chains,
        parallel_chains=parallel_chains,
        seed=seed,
        iter_warmup=400,
        metric="dense_e",
        inits=0.5,
        show_progress=False,
        **settings,
    )


def stan(name, data, **settings):
    def run(seed):
        model = stan_model(name)
        with clock() as spent:
            fit = stan_sample(model, data, seed, **settings)
        values = {k: v for k, v in fit.stan_variables().items() if v.size}
        return {k: v.reshape(fit.chains, -1, *v.shape[1:]) for k, v in values.items()}, spent.cpu

    return run


def stochvol(y):
    def run(seed):
        with tempfile.TemporaryDirectory() as folder:
            data, draws = Path(folder, "y.txt"), Path(folder, "draws.csv")
            np.savetxt(data, y)
            command = ["Rscript", HERE / "stochvol.R", data, draws, str(seed)]
            seconds = float(subprocess.check_output(command))
            names = ("mean_log_variance", "persistence", "vol_of_vol")
            return dict(zip(names, pd.read_csv(draws).to_numpy().T[:, None], strict=True)), seconds

    return run


def ours(model):
    def run(seed):
        with clock() as spent:
            fit = afts.fit(model, random_seed=seed, cores=1, progressbar=False)
        return {name: v.to_numpy() for name, v in fit.idata["posterior"].items()}, spent.cpu

    afts.fit(model, method="advi", progressbar=False)  # Compiles.
    return run


def rate(draws, seconds):
    moving = [v for v in draws.values() if np.ptp(v, axis=(0, 1)).all()]
    return min(np.min(array_stats.ess(v, chain_axis=0, draw_axis=1)) for v in moving) / seconds


def disagreement(first, second):
    """The largest gap between posterior means, in posterior standard deviations."""
    names = [name for name in first if name in second and not name.endswith("_raw")]
    pairs = ((first[n].reshape(-1, first[n][0, 0].size), second[n]) for n in names)
    return max(np.max(abs(a.mean(0) - b.mean((0, 1))) / a.std(0)) for a, b in pairs)


def cases():
    y, sp, mmm = ibm(), sp500(), afts.datasets.tsay("m-3m4608")
    gnp, market = 100 * afts.datasets.tsay("q-gnp4791"), afts.datasets.factors()["MktRF"]
    x = sp.shift().fillna(0)

    def garch(y, ar, leverage=0, threshold=0, student=0, **settings):
        flags = {"leverage": leverage, "threshold": threshold, "student": student}
        return stan("garch", stan_data(y, ar, **flags), **settings)

    def extended(flag):
        flags = ("integrated", "moving_average", "in_mean", "regressor", "skewed")
        return stan("garch_extended", stan_data(sp, x=x, **{f: int(f == flag) for f in flags}))

    yield "AR(2)-GARCH, IBM", afts.garch(y, ar=2, dist="normal"), garch(y, 2)
    yield "GJR-t, S&P 500", afts.gjr_garch(sp), garch(sp, 0, 1, 0, 1)
    yield "GJR-t, 250 days", afts.gjr_garch(sp[-250:]), garch(sp[-250:], 0, 1, 0, 1)
    model = afts.tar_garch(y, ar=2, dist="normal")
    yield "AR(2)-TAR-GARCH, IBM", model, garch(y, 2, 1, 1, adapt_delta=0.5, max_treedepth=4)
    for name, factory, smooth in ("ARCH", afts.arch, 0), ("STAR-ARCH", afts.star_arch, 1):
        peer = stan("star_arch", stan_data(mmm, smooth=smooth))
        yield f"{name}(2), 3M", factory(mmm, p=2, dist="normal"), peer
    yield "EGARCH-t, S&P 500", afts.egarch(sp), stan("egarch", stan_data(sp))
    yield "IGARCH-t, S&P 500", afts.igarch(sp), extended("integrated")
    yield "MA(1)-GARCH-t, S&P 500", afts.garch(sp, ma=1), extended("moving_average")
    yield "GARCH-in-mean-t, S&P 500", afts.garch(sp, in_mean=True), extended("in_mean")
    yield "GARCH-X-t, S&P 500", afts.garch(sp, x=x, variance_x=x), extended("regressor")
    yield "GARCH, skewed t, S&P 500", afts.garch(sp, dist="skewt"), extended("skewed")
    peer = stan("markov", stan_data(gnp, 4, by_level=1))
    yield "Markov AR(4), GNP", afts.markov_switching(gnp, ar=4), peer
    peer = stan("markov", stan_data(sp, by_level=0))
    yield "Markov, S&P 500", afts.markov_switching(sp), peer
    peer = stan("markov_garch", stan_data(market))
    yield "Markov GARCH, market", afts.markov_switching_garch(market, dist="normal"), peer
    if (file := OUTSIDE / "benchmarks" / "ksc_sterling.csv").exists():
        sterling = pd.read_csv(file).iloc[:, 0].pipe(lambda y: y - y.mean())
        yield "Stochastic volatility, sterling", with_stochvol_priors(sterling), stochvol(sterling)


def with_stochvol_priors(y):
    with pm.Model() as model:
        priors = {
            "intercept": 0,
            "mean_log_variance": afts.Prior("Normal", sigma=np.sqrt(10)),
            "persistence": 2 * pm.Beta("half_raw", 20, 1.5) - 1,
            "vol_of_vol": afts.Prior("HalfNormal", sigma=1),
        }
        afts.stochastic_volatility(y, dist="normal", priors=priors)
    return model


def main(wanted):
    rows = []
    for name, model, peer in cases():
        if wanted and not any(part in name for part in wanted):
            continue
        results = [[run(seed) for seed in SEEDS] for run in (ours(model), peer)]
        we, they = (np.median([rate(*result) for result in side]) for side in results)
        gap = disagreement(results[0][0][0], results[1][0][0])
        rows.append({"Posterior": name, "Ours": we, "Peer": they, "Ratio": we / they})
        rows[-1]["Largest gap in means (sd)"] = round(gap, 2)
        print(*rows[-1].values(), file=sys.stderr, flush=True)
    show(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
