"""Panels: the time to compile and to fit, and what a short series gains. Run with `compile`,
`fit` or `borrow`."""

import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
from common import OUTSIDE, clock, in_empty_cache, sp500

import pymc_afts as afts
from pymc_afts.inference.compiled import Compiled

QUIET = {"random_seed": 1, "progressbar": False, "cores": 1}


def stocks():
    path = OUTSIDE / "panels" / "sp500_20_prices.csv.gz"
    prices = pd.read_csv(path, index_col=0, parse_dates=True)
    return afts.returns(prices, percent=True, check_data=False)


def windows(count, dates=1000):
    """Any number of real series: successive windows of the stocks."""
    values = stocks().to_numpy()[::-1]
    spans = [values[i * dates : (i + 1) * dates][::-1] for i in range(-(-count // 20))]
    return pd.DataFrame(np.hstack(spans)[:, :count])


def compile_once(count):
    table = windows(count)
    afts.gjr_garch(sp500())  # Leaves the imports out of the time.
    with clock() as building:
        model = afts.panel(afts.gjr_garch, table, check_data=False)
    with clock() as compiling:
        assert Compiled(model, is_open=True).callback
    print(f"{count} series: build {building.cpu:.1f} s, compile {compiling.cpu:.1f} s")


def compile_cold():
    for count in (2, 100):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, __file__, "compile_once", str(count)]
            subprocess.run(command, env=in_empty_cache(folder), check=True)


def fit(*counts):
    for count in counts or (2, 20, 100):
        model = afts.panel(afts.gjr_garch, windows(count), check_data=False)
        for method in ("advi", "nuts"):
            with clock() as spent:
                result = afts.fit(model, method, **QUIET)
            found = ", ".join(f"{f.name} {f.value:.4g}" for f in result.convergence if f.value >= 0)
            print(f"{count} series, {method}: {spent.cpu:.1f} s of CPU. {found}", flush=True)


def borrow(dates=2500, ahead=250):
    """Half of the stocks keep only their last 60 dates, and are scored on the year after."""
    returns = stocks()
    for turn, end in enumerate(range(len(returns) - ahead, dates, -1000)):
        past, later = returns[end - dates : end].copy(), returns[end : end + ahead]
        short = past.columns[turn % 2 :: 2]
        past.loc[past.index[:-60], short] = np.nan
        pooled = afts.fit(afts.panel(afts.gjr_garch, past, check_data=False), "advi", **QUIET)
        gains = []
        for name in short:
            alone = afts.fit(afts.gjr_garch(past[name], check_data=False), "advi", **QUIET)
            ours, own = (f.predict(later[name], check_data=False) for f in (pooled[name], alone))
            gains.append((ours.log_score - own.log_score).mean())
        print(f"{past.index[-1]:%Y-%m}: {np.mean(gains):+.4f} a day", flush=True)


if __name__ == "__main__":
    tasks = {"compile": compile_cold, "compile_once": compile_once, "fit": fit, "borrow": borrow}
    tasks[sys.argv[1]](*map(int, sys.argv[2:]))
