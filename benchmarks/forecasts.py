"""Out-of-sample forecasts beside `arch`'s maximum likelihood, in 69 blocks of 250 days.

Usage: python benchmarks/forecasts.py
"""

import warnings

import numpy as np
import pandas as pd
from arch import arch_model
from arch.data import nasdaq, wti
from common import OUTSIDE, show, sp500
from scipy import stats

import pymc_afts as afts

BLOCK, FIRST = 250, 1000


def equities():
    ibm = 100 * afts.datasets.tsay("d-ibmvwewsp6203")["IBM"]
    return [sp500(), afts.returns(nasdaq.load()["Adj Close"], percent=True), ibm]


def others():
    """Oil, a currency and two more stocks, on which no default was chosen either."""
    oil = afts.returns(wti.load().iloc[:, 0].dropna(), percent=True)
    stocks = afts.datasets.tsay("d-spcscointc")
    dem = pd.read_csv(OUTSIDE / "benchmarks" / "dem2gbp.csv").iloc[:, 0]
    return [oil, dem, stocks["csco"], stocks["intc"]]


def whole_blocks(y):
    return y.iloc[: len(y) - (len(y) - FIRST) % BLOCK].reset_index(drop=True)


def ours(factory, y, window):
    scored = afts.backtest(
        factory, y, start=FIRST, window=window, cores=1, random_seed=1, progressbar=False
    )
    return pd.DataFrame({"score": scored.log_score, "breach": scored.breaches(0.01)})


def theirs(y, window):
    blocks = []
    for first in range(FIRST, len(y), BLOCK):
        model = arch_model(y[first - window : first + BLOCK], o=1, dist="t", rescale=False)
        fit = model.fit(last_obs=window, disp="off", show_warning=False)
        variance = fit.forecast(start=window - 1).variance.to_numpy()[:-1, 0]
        nu, later = fit.params["nu"], y[first : first + BLOCK]
        law = stats.t(nu, fit.params["mu"], np.sqrt(variance * (nu - 2) / nu))
        blocks.append(pd.DataFrame({"score": law.logpdf(later), "breach": law.cdf(later) < 0.01}))
    return pd.concat(blocks)


def main():
    warnings.simplefilter("default", afts.ConvergenceWarning)
    rows, scores = [], {}
    for data, series in {"Equities": equities(), "Others": others()}.items():
        series = [whole_blocks(y) for y in series]
        for window in (250, 1000):
            results = {
                "arch GJR-t": [theirs(y, window) for y in series],
                "gjr_garch": [ours(afts.gjr_garch, y, window) for y in series],
            }
            if window == 250:
                results["egarch"] = [ours(afts.egarch, y, window) for y in series]
            for name, parts in results.items():
                table = pd.concat(parts)
                scores[data, window, name] = table["score"].to_numpy().reshape(-1, BLOCK).mean(1)
                rows.append(
                    {"Series": data, "Blocks": len(table) // BLOCK, "n": window, "Model": name}
                )
                rows[-1]["Log score"] = f"{table['score'].mean():.4f}"
                rows[-1]["1% VaR breaches"] = f"{table['breach'].mean():.2%}"
    show(rows)
    for data in ("Equities", "Others"):
        worst = (scores[data, 250, "egarch"] - scores[data, 250, "gjr_garch"]).min()
        print(f"{data}: in its worst block EGARCH's mean log score is {-worst:.3f} below GJR's.")


if __name__ == "__main__":
    main()
