"""PyMC's own `pm.fit` and `pm.sample`, with their defaults, against `afts.fit`.

python benchmarks/plain.py [fit] [factories] [sample]
"""

import sys

import pandas as pd
import pymc as pm
from common import OUTSIDE, clock, factor, ibm, show, sp500

import pymc_afts as afts

QUIET = {"random_seed": 1, "progressbar": False}

OTHERS = {
    "egarch": afts.egarch,
    "igarch": afts.igarch,
    "aparch": afts.aparch,
    "component_garch": afts.component_garch,
    "tar_garch": afts.tar_garch,
    "star_arch": afts.star_arch,
    "arch(p=3)": lambda y: afts.arch(y, p=3),
    "gjr_garch, normal": lambda y: afts.gjr_garch(y, dist="normal"),
    "garch(x=)": lambda y: afts.garch(y, x=factor(y)),
    "arma(ar=1)": lambda y: afts.arma(y, ar=1),
    "markov_switching": afts.markov_switching,
    "setar": afts.setar,
    "stochastic_volatility": afts.stochastic_volatility,
    "gp_beta": lambda y: afts.gp_beta(y, factor(y), collapse=True),
}


def distance(build, y):
    """Over the reported parameters, the worst error of the mean and the worst ratio of sds."""
    row = {}
    for dates in (500, 5000):
        model = build(y[-dates:])
        idata = pm.fit(model=model, **QUIET).sample(2000, random_seed=1)
        theirs = afts.Fit.from_idata(model, idata).draws
        ours = afts.fit(model, cores=1, **QUIET).draws
        names = [name for name in ours if name in theirs and ours[name].std(0).min() > 0]
        off = {k: (abs(theirs[k].mean(0) - ours[k].mean(0)) / ours[k].std(0)).max() for k in names}
        wide = {k: (theirs[k].std(0) / ours[k].std(0)).max() for k in names}
        for label, by_name in {"sd off": off, "times as wide": wide}.items():
            worst = max(by_name, key=by_name.get)
            row[f"{dates:,} dates, {label}"] = f"{by_name[worst]:.2f} ({worst})"
    return row


def fit():
    def returns(name, column):
        prices = pd.read_csv(OUTSIDE / "panels" / f"{name}.csv.gz", index_col=0, parse_dates=[0])
        return afts.returns(prices[column])

    series = {
        "S&P, percent": sp500(),
        "IBM, percent": ibm(),
        "Yen, decimals": returns("ecb_fx", "JPY"),
        "Microsoft, decimals": returns("sp500_20_prices", "MSFT"),
    }
    for build in (afts.gjr_garch, afts.garch):
        for name, y in series.items():
            yield {"Model": build.__name__, "Series": name} | distance(build, y)


def factories():
    for name, build in OTHERS.items():
        yield {"Model": name} | distance(build, sp500())


def sample():
    cases = {
        "S&P, 1,000": afts.tar_garch(sp500()[-1000:]),
        "S&P, 2,500": afts.tar_garch(sp500()[-2500:]),
        "IBM, ar=2": afts.tar_garch(ibm(), ar=2),
    }
    for name, model in cases.items():
        with clock() as spent:
            idata = pm.sample(chains=4, cores=1, model=model, **QUIET)
        theirs = afts.Fit.from_idata(model, idata).summary()
        ours = afts.fit(model, cores=1, **QUIET).summary()
        yield {
            "TAR-GARCH": name,
            "R-hat": f"{theirs['r_hat'].max():.3f}",
            "ESS": theirs["ess_bulk"].min(),
            "Divergences": int(idata["sample_stats"]["diverging"].sum()),
            "Off, in sd": (abs(theirs["mean"] - ours["mean"]) / ours["sd"]).max(),
            "CPU seconds": spent.cpu,
        }


if __name__ == "__main__":
    for study in sys.argv[1:] or ["fit", "factories", "sample"]:
        show(list(globals()[study]()))
