"""The Gaussian-process beta: speed beside Stan, scaling, accuracy and convergence.

Usage: python benchmarks/gp.py [speed long_speed scaling reference coverage rolling real stocks]
"""

import resource
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import pymc as pm
from common import OUTSIDE, clock, show
from peers import SEEDS, disagreement, ours, rate, stan_model, stan_sample

import pymc_afts as afts

QUIET = {"cores": 1, "progressbar": False}
HYPERPARAMETERS = ["length_scale", "amplitude", "sigma"]
ARTICLE = {"intercept": 0, "level": 0, "length_scale": 1.0, "amplitude": 0.25, "sigma": 0.05}
CLASSICAL = {"variance": "constant"}
QUADRATURE = pd.DataFrame(
    {"mean": [0.9607, 0.2571, 0.0371], "sd": [0.0958, 0.0267, 0.0061]}, HYPERPARAMETERS
)
MOVING = {"intercept": 0, "level": 1, "amplitude": 0.4, "length_scale": 50, "sigma": 1}


def simulated(params, shape, seed, assets=None, **options):
    """Standard normal factors of this shape, and a draw of the model on them."""
    rng = np.random.default_rng(seed)
    x, stand_in = rng.normal(size=shape), rng.normal(size=(shape[0], assets or 1))
    return x, afts.simulate(
        afts.gp_beta(stand_in, x, **CLASSICAL | options), params, random_seed=rng
    )


def article_data(dates):
    """The reference data if they are at hand, or else a draw at the same settings."""
    if dates == 100 and (file := OUTSIDE / "benchmarks" / "gp_simulated.csv").exists():
        return pd.read_csv(file)
    x, path = simulated(ARTICLE, (dates,), 0, kernel="expquad")
    return path.assign(x=x)


def article_model(data, **options):
    priors = {
        "intercept": 0,
        "level": 0,
        "length_scale": afts.Prior("InverseGamma", alpha=5, beta=5),
        "amplitude": afts.Prior("Normal", mu=0.5, sigma=1),
        "sigma": afts.Prior("HalfNormal", sigma=1),
    }
    return afts.gp_beta(data["y"], data["x"], kernel="expquad", priors=priors, **options)


def stan_run(name, data, seed, tuned):
    """The hyperparameters' draws, and the CPU time. Untuned is as the article runs it."""
    model, inputs = stan_model(name), {"dates": len(data), "x": data["x"], "y": data["y"]}
    with clock() as spent:
        if tuned:
            fit = stan_sample(model, inputs, seed)
        else:
            fit = model.sample(inputs, chains=2, parallel_chains=1, seed=seed, show_progress=False)
    draws = {k: fit.stan_variable(k).reshape(fit.chains, -1) for k in HYPERPARAMETERS}
    return draws, spent.cpu


def median_rate(results):
    return float(np.median([rate(*result) for result in results]))


def speed():
    """Effective draws per CPU second at 100 dates."""
    data, rows = article_data(100), []
    own = list(map(ours(article_model(data)), SEEDS))
    peers = {"Stan, as in the article": "gp_latent", "Stan, beta integrated out": "gp_collapsed"}
    for label, name in peers.items():
        theirs = [stan_run(name, data, seed, tuned=name == "gp_collapsed") for seed in SEEDS]
        we, they = median_rate(own), median_rate(theirs)
        rows.append({"100 dates, against": label, "Ours": we, "Peer": they, "Ratio": we / they})
        rows[-1]["Largest gap in means (sd)"] = round(disagreement(own[0][0], theirs[0][0]), 2)
    show(rows)


def long_speed():
    """The same at 1,000 dates, where a full Stan run takes half an hour.

    Stan starts at our posterior mean with our covariance as its metric. It is charged for its
    kept draws alone, with no warm-up, which flatters it.
    """
    data = article_data(1000)
    own = list(map(ours(article_model(data)), SEEDS))
    logs = np.log([own[0][0][name].ravel() for name in HYPERPARAMETERS])
    inputs = {"dates": len(data), "x": data["x"], "y": data["y"]}
    with clock() as spent:
        fit = stan_model("gp_collapsed").sample(
            inputs,
            chains=1,
            seed=1,
            inits=dict(zip(HYPERPARAMETERS, np.exp(logs.mean(axis=1)), strict=True)),
            metric="dense_e",
            inv_metric=np.cov(logs),
            step_size=0.9,
            adapt_engaged=False,
            iter_warmup=0,
            iter_sampling=200,
            show_progress=False,
        )
    theirs = {name: fit.stan_variable(name)[None] for name in HYPERPARAMETERS}
    we, they = median_rate(own), rate(theirs, spent.cpu)
    row = {"1,000 dates, against": "Stan, beta integrated out", "Ours": we, "Peer": they}
    gap = round(disagreement(own[0][0], theirs), 2)
    show([row | {"Ratio": we / they, "Largest gap in means (sd)": gap}])


def scaling():
    """Each size in a process of its own, so that its peak memory is its own."""
    rows = []
    for kernel in ("matern32", "expquad"):
        for dates in (1000, 10_000):
            command = [sys.executable, __file__, "--one", kernel, str(dates)]
            values = map(float, subprocess.check_output(command).split())
            names = ["Fit (s)", "betas, plot", "predict", "forecast(10)", "LOO terms", "Peak MB"]
            rows.append({"Kernel": kernel, "Dates": dates} | dict(zip(names, values, strict=True)))
    show(rows)


def one_size(kernel, dates):
    x, path = simulated(MOVING, (dates + 250,), 0, kernel=kernel)
    y = path["y"].to_numpy()
    build = partial(afts.gp_beta, kernel=kernel, **CLASSICAL)
    model = build(y[:dates], x[:dates])
    afts.fit(build(y[:100], x[:100]), "advi", **QUIET).betas()  # Compiles.

    def timed(function):
        with clock() as spent:
            result = function()
        print(spent.cpu)
        return result

    fit = timed(lambda: afts.fit(model, random_seed=1, **QUIET))
    timed(fit.plot)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    timed(lambda: fit.predict(y[dates:], x=x[dates:]).value_at_risk())
    timed(lambda: fit.forecast(10, x=x[dates : dates + 10]).summary())
    timed(lambda: fit.idata["log_likelihood"]["y"].to_numpy())
    print(peak)


def reference():
    """Both forms against the posterior by quadrature."""
    data, rows = pd.read_csv(OUTSIDE / "benchmarks" / "gp_simulated.csv"), []
    fits = {"afts.fit": afts.fit(article_model(data), random_seed=1, **QUIET)}
    for label, collapse in ("pm.sample, collapsed", True), ("pm.sample, Latent", False):
        model = article_model(data, collapse=collapse)
        idata = pm.sample(model=model, chains=2, random_seed=1, **QUIET)
        fits[label] = afts.Fit.from_idata(model, idata)
    for label, fit in fits.items():
        table = fit.summary().loc[HYPERPARAMETERS]
        errors = (table["mean"] - QUADRATURE["mean"]) / table["sd"] * table["ess_bulk"] ** 0.5
        cells = {k: f"{row['mean']:.4f} ({row['sd']:.4f})" for k, row in table.iterrows()}
        rows.append({"Form": label, **cells, "Largest gap (MC errors)": errors.abs().max()})
    show(rows)


def coverage(repeats=40):
    """How often 90% intervals hold the truth, in the full classical model."""
    params = {"intercept": 0.1, "amplitude": [0.5, 0.3], "length_scale": [15, 40]}
    params |= {"path_correlation": 0.6, "sigma": [0.4, 0.5, 0.6], "correlation": 0.4, "level": 1}
    rows = []
    for layout, shape in ("A beta per asset", (300, 2)), ("Shared betas", (300, 3, 2)):
        hits = []
        for seed in range(repeats):
            x, path = simulated(params, shape, seed, assets=3)
            fit = afts.fit(
                afts.gp_beta(path["y"], x, **CLASSICAL),
                chains=2,
                draws=400,
                random_seed=seed,
                **QUIET,
            )
            hit, true = {}, path["beta"].to_numpy()
            for kind in ("smoothed", "predicted"):
                band = fit.betas(kind)
                hit[kind] = np.mean((band["lower"] < true) & (true < band["upper"]), axis=None)
            for name, value in fit.source.spec.as_values(params).items():
                lower, upper = np.quantile(fit.draws[name], [0.05, 0.95], axis=0)
                hit[name] = ((lower < value) & (value < upper))[lower < upper].mean()
            hits.append(hit)
        rows.append({"Layout": layout} | pd.DataFrame(hits).mean().round(2).to_dict())
    show(rows)


def rolling(repeats=30, dates=500):
    """The root mean squared error in beta. The best window is picked knowing the truth."""
    time_, rows = np.arange(dates), []
    shapes = {
        "Constant": lambda seed: np.ones(dates),
        "Sine": lambda seed: 1 + 0.5 * np.sin(2 * np.pi * time_ / 250),
        "Step": lambda seed: np.where(time_ < dates / 2, 0.5, 1.5),
        "Random walk": lambda seed: 1 + np.random.default_rng(seed).normal(0, 0.04, dates).cumsum(),
        "Matern 3/2": lambda seed: simulated(MOVING, (dates,), seed)[1]["beta"].to_numpy(),
    }
    for label, shape in shapes.items():
        errors = []
        for seed in range(repeats):
            beta, rng = shape(seed), np.random.default_rng([seed, 1])
            x = pd.Series(rng.normal(size=dates))
            y = beta * x + rng.normal(size=dates)
            fit = afts.fit(afts.gp_beta(y, x), chains=2, draws=500, random_seed=seed, **QUIET)
            estimates = {"GP": fit.betas()["mean"], "Least squares": y.cov(x) / x.var()}
            for window in (20, 30, 45, 60, 90, 120, 180, 250):
                for kind in ("centred", "trailing"):
                    options = {"window": window, "center": kind == "centred", "min_periods": 10}
                    slope = y.rolling(**options).cov(x) / x.rolling(**options).var()
                    estimates[f"{kind} {window}"] = slope
            errors.append({k: np.nanmean((v - beta) ** 2) for k, v in estimates.items()})
            errors[-1]["moves"] = "Beta moves" in str(fit.check())
        means = pd.DataFrame(errors).mean()
        best = {
            f"Best {k} window": means.filter(like=k).min() ** 0.5 for k in ("centred", "trailing")
        }
        rows.append({"Beta": label, **means[["GP", "Least squares"]] ** 0.5, **best})
        rows[-1]['Says "moves"'] = f"{means['moves']:.0%}"
    show(rows)


def real():
    """Fits of the classical model, on one core."""
    stocks, daily = (afts.datasets.tsay(name) for name in ("m-fac9003", "d-spcscointc"))
    params = {"intercept": 0, "level": [1, 0.5, 0, -0.3, 0.2], "sigma": 1, "correlation": 0.3}
    params |= {"amplitude": [0.3, 0.2, 0.3, 0.1, 0.2], "length_scale": [10, 20, 40, 60, 30]}
    x, path = simulated(params | {"path_correlation": 0.4}, (520, 11, 5), 0, assets=11)
    cases = {
        "13 stocks on the market": (stocks.iloc[:, :13], stocks.iloc[:, 13]),
        "Cisco and Intel on the S&P 500": (daily.iloc[:, 1:], daily.iloc[:, 0]),
        "12 industries on 3 factors": (afts.datasets.industries(), afts.datasets.factors()),
        "11 assets, 5 shared betas (simulated)": (path["y"], x),
    }
    rows = []
    for label, data in cases.items():
        model = afts.gp_beta(*data, **CLASSICAL)
        with clock() as first:
            quick = afts.fit(model, "advi", random_seed=1, **QUIET)
        with clock() as spent:
            fit = afts.fit(model, random_seed=1, **QUIET)
        table = fit.summary()
        row = {"Data": label, "Dates": len(fit.y), "NUTS (s)": spent.cpu}
        row |= {"R-hat": f"{table['r_hat'].max():.3f}", "Least ESS": table["ess_bulk"].min()}
        row["Divergences"] = int(fit.idata["sample_stats"]["diverging"].sum())
        gap = ((quick.summary()["mean"] - table["mean"]) / table["sd"]).abs().max()
        rows.append(row | {"Compile and ADVI (s)": first.cpu, "ADVI's largest gap (sd)": gap})
    show(rows)


def daily(name):
    prices = pd.read_csv(
        OUTSIDE / "panels" / f"{name}_prices.csv.gz", index_col=0, parse_dates=True
    )
    return afts.returns(prices["2014-12-31":"2021"], percent=True).squeeze()


def with_beta(beta, y, market, seed):
    """A series with this beta and the stock's own residuals, whose signs are drawn anew."""
    residuals = y - y.mean() - y.cov(market) / market.var() * (market - market.mean())
    return beta * market + residuals * np.random.default_rng(seed).choice([-1, 1], len(y))


def stock_study(y, market, seed, **options):
    """Fit to 2019: on a constant beta, on one that swings by 0.5, and on the stock itself."""

    def fitted(series):
        model = afts.gp_beta(series[:"2019"], market, **options)
        return afts.fit(model, chains=2, draws=500, random_seed=seed, **QUIET)

    past, swing = y[:"2019"], 1 + 0.5 * np.sin(2 * np.pi * np.arange(len(y[:"2019"])) / 500)
    row = {}
    for label, beta in ("Constant beta said to move", 1.0), ("Moving beta found", swing):
        row[label] = "Beta moves" in str(
            fitted(with_beta(beta, past, market[:"2019"], seed)).check()
        )
    scored = fitted(y).predict(y["2020":], x=market)
    row["1% VaR breached"] = scored.breaches(0.01).mean()
    row["Hedged, GP"] = scored.summary()["value"]["hedge_effectiveness_gp"]
    for decay in (0.94, 0.97, 0.99):
        weighted = market.ewm(alpha=1 - decay)
        left = y - (weighted.cov(y) / weighted.var()).shift() * market
        row[f"EWMA {decay}"] = 1 - left["2020":].var() / y["2020":].var()
    return row


def stocks():
    """Means over 20 stocks, fitted on 2015-19 and predicted, given the market, on 2020-21."""
    returns, market, rows = daily("sp500_20"), daily("sp500_index"), []
    for variance in ("garch", "constant"):
        columns = enumerate(returns.items())
        each = [stock_study(y, market, seed, variance=variance) for seed, (_, y) in columns]
        rows.append({"Variance": variance} | pd.DataFrame(each).mean().round(4).to_dict())
    show(rows)


if __name__ == "__main__":
    studies = [speed, long_speed, scaling, reference, coverage, rolling, real, stocks]
    if sys.argv[1:2] == ["--one"]:
        one_size(sys.argv[2], int(sys.argv[3]))
    for study in studies:
        if study.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            start = time.perf_counter()
            study()
            print(f"{study.__name__} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
