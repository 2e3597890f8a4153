import io
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

import pymc_afts as afts
from pymc_afts.cli import main

INPUTS = Path(__file__).parent / "inputs"
PRICES = INPUTS / "nasdaq.csv"


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        try:
            main([str(argument) for argument in arguments])
            code = 0
        except SystemExit as stop:
            code = stop.code
        shown = capsys.readouterr()
        assert bool(code) == bool(status), shown.err
        return shown

    return run


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from pymc_afts.cli import main; main(['fit', '--help']); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "--column" in loaded and not loaded & {"pymc", "numpy", "pandas"}


def test_fit_says_what_it_used_and_equals_the_api(run, tmp_path):
    shown = run(
        "fit", PRICES, "--seed", 1, "--save", tmp_path / "a.nc", "--plot", tmp_path / "a.png"
    )
    assert "'Close/Last', 2021-01-05 to 2022-03-11" in shown.err and "log return, %" in shown.err
    y = afts.returns(afts.read_series(PRICES), percent=True)
    expected = afts.fit(afts.gjr_garch(y), random_seed=1, progressbar=False)
    assert repr(expected) in shown.out and "Ljung-Box" in shown.out
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    rows = json.loads(run("forecast", tmp_path / "a.nc", "--seed", 2, "--format", "json").out)
    assert rows[0]["date"] == "2022-03-14"
    assert rows[9]["value_at_risk"] == expected.forecast(10, random_seed=2).value_at_risk().iloc[9]
    by_date = json.loads(run("fit", tmp_path / "a.nc", "--by-date", "--format", "json").out)
    assert by_date[-1]["mean"] == pytest.approx(expected.volatility()["mean"].iloc[-1])
    assert "would have no effect" in run("forecast", tmp_path / "a.nc", "--ar", 1, status=1).err


def test_backtest_compare_and_models(run):
    table = pd.read_csv(
        io.StringIO(run("backtest", PRICES, "--start", 2022, "--by-date", "--format", "csv").out)
    )
    assert table["date"].iloc[0] == "2022-01-03" and (table["value_at_risk"] > 0).all()
    assert "kupiec_p" in run("backtest", PRICES, "--start", 250).out
    assert "elpd_diff" in run("compare", PRICES, "-m", "gjr_garch", "-m", "igarch").out
    assert all(hasattr(afts, line.split()[0]) for line in run("models").out.splitlines())


def test_a_name_that_starts_with_an_equals_sign_stays_text(run, tmp_path):
    afts.read_series(PRICES).rename("=1+1").to_csv(tmp_path / "p.csv")
    run("fit", tmp_path / "p.csv", "-o", tmp_path / "out.csv", "--quiet")
    assert set(pd.read_csv(tmp_path / "out.csv")["series"]) == {"'=1+1"}


def test_nothing_is_overwritten_unasked(run, tmp_path):
    (mine := tmp_path / "mine.png").write_text("mine")
    for flag in ("--output", "--plot", "--save"):
        assert "--force" in run("fit", PRICES, flag, mine, status=1).err
    assert mine.read_text() == "mine"
    run("models", "--output", mine, "--force")
    assert "garch" in mine.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "absent.csv"], "does not exist"),
        (["fit", INPUTS / "french_factors_daily.csv"], "--column"),
        (["fit", PRICES, "--holds", "returns"], "--no-check-data"),
        (["fit", PRICES, "--regimes", 2], "does not use 'regimes'"),
        (["fit", PRICES, "-m", "gp_beta"], "needs --factors"),
        (["forecast", PRICES, "--level", 0.99], "--level"),
        (["backtest", PRICES, "--start", "soon"], "soon"),
    ],
)
def test_bad_input_gets_one_line(run, arguments, message):
    shown = run(*arguments, "--quiet", status=1)
    assert message in shown.err and shown.err.count("\n") == 1 and not shown.out


@pytest.mark.parametrize("command", [["fit", "--save", "a.nc"], ["backtest", "--refit-every", "2"]])
def test_ctrl_c_leaves_no_process_or_file(gjr, tmp_path, command):
    arguments = [
        sys.executable,
        "-m",
        "pymc_afts",
        *command,
        afts.datasets.path("sp500"),
        "-o",
        "a.csv",
    ]
    process = psutil.Popen(
        [*arguments, "--draws", "200000", "--cores", "2"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        family = [process]
        while process.poll() is None and sum(p.cpu_times().user for p in family) < 7 * min(
            len(family), 2
        ):
            time.sleep(0.2)
            family = [process, *process.children(recursive=True)]
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=30)[1].decode()
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 130 and "Traceback" not in errors
    left = psutil.wait_procs(family[1:], timeout=10)[1]
    assert all(p.status() == psutil.STATUS_ZOMBIE for p in left) and not list(tmp_path.iterdir())


FAULTS = INPUTS / "faults"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("prices_as_y.csv --holds returns -m markov_switching", "looks like prices"),
        ("prices_as_y.csv --holds returns --ar 1", "looks like prices"),
        ("zero_on_suspension.csv --holds prices", "no trade"),
        ("daily_y_monthly_x.csv -c asset --factor monthly", "another frequency"),
        ("month_end_y.csv -m gp_beta --factors month_start_x.csv", "share no dates"),
    ],
)
def test_broken_data_are_refused(run, monkeypatch, arguments, message):
    monkeypatch.chdir(FAULTS)
    assert message in run("fit", *arguments.split(), "--quiet", status=1).err


@pytest.mark.filterwarnings("always::pymc_afts.DataWarning")
@pytest.mark.parametrize(
    ("name", "guess", "message"),
    [
        ("unadjusted_split", "split", "jumps at 2022-03-28"),
        ("pence_to_pounds", "split", "jumps at 2022-03-28"),
        ("half_zeros", "zeros", "zero on 54%"),
        ("early_peg", "stale", "0 on all 12 dates"),
    ],
)
def test_doubtful_data_get_one_warning_that_can_be_turned_off(run, name, guess, message):
    arguments = "forecast", FAULTS / f"{name}.csv", "--quiet", "--method", "advi", "--seed", 1
    assert run(*arguments).err.count(message) == 1
    assert message not in run(*arguments, "--set", f'check_data={{"{guess}": false}}').err
    assert message not in run(*arguments, "--no-check-data").err


@pytest.mark.filterwarnings("always::pymc_afts.DataWarning")
def test_a_hole_in_the_prices_is_named(capsys):
    with suppress(SystemExit):
        main(["fit", str(FAULTS / "hole_of_100_days.csv"), "--quiet", "--method", "advi"])
    assert "gap from 2021-08-13 to 2022-01-03" in capsys.readouterr().err
