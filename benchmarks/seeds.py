"""How far a default forecast moves with the seed of its fit and of its paths.

Usage: python benchmarks/seeds.py [seeds [factory ...]]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from common import OUTSIDE, show

import pymc_afts as afts
from pymc_afts.cli.options import MODELS


def series():
    panels = OUTSIDE / "panels"
    prices = {
        "S&P 500": afts.datasets.sp500(),
        "AMD": pd.read_csv(panels / "sp500_20_prices.csv.gz", index_col=0, parse_dates=True)["AMD"],
        "EUR/USD": pd.read_csv(panels / "ecb_fx.csv.gz", index_col=0, parse_dates=True)["USD"],
    }
    return {name: afts.returns(p.dropna(), percent=True)[-500:] for name, p in prices.items()}


def figures(fit, seed, future):
    """Volatility by date, the 10-day VaR and ES, and whether the forecast doubted each."""
    ahead = fit.forecast(250, random_seed=seed, **future)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        volatility = ahead.volatility().to_numpy()
    ten = fit.forecast(10, random_seed=seed, **{k: v[:10] for k, v in future.items()})
    with warnings.catch_warnings(record=True) as said_of_risk:
        warnings.simplefilter("always")
        risk = [
            ten.value_at_risk(0.01, True).iloc[-1],
            ten.expected_shortfall(0.025, True).iloc[-1],
        ]
    return volatility, risk, bool(said), bool(said_of_risk)


def spread(values):
    return np.max(abs(np.array(values) / np.median(values, axis=0) - 1))


def study(name, y, seeds):
    x = y / 2 + np.random.default_rng(0).normal(0, y.std(), len(y))
    regressors, future = ({"x": x}, {"x": x.to_numpy()[:250]}) if name == "gp_beta" else ({}, {})
    model = getattr(afts, name)(y, **regressors)
    fits = (afts.fit(model, cores=1, random_seed=seed, progressbar=False) for seed in range(seeds))
    runs = [figures(fit, seed, future) for seed, fit in enumerate(fits)]
    volatility, risk, said, said_of_risk = zip(*runs, strict=True)
    return {
        "Volatility, %": 100 * spread(volatility),
        "Flagged": sum(said),
        "VaR and ES, %": 100 * spread(risk),
        "Flagged too": sum(said_of_risk),
    }


if __name__ == "__main__":
    seeds, rows = int(sys.argv[1]) if sys.argv[1:] else 20, {}
    for name in sys.argv[2:] or MODELS:
        for label, y in series().items():
            rows[name, label] = study(name, y, seeds)
            print(name, label, *(f"{v:.1f}" for v in rows[name, label].values()), file=sys.stderr)
    show(pd.DataFrame(rows).T.reset_index(names=["Factory", "Series"]))
