"""The commands, and the one place where an error becomes a line of text."""

import logging
import re
import sys
import warnings
from pathlib import Path
from typing import Any

import click

import pymc_afts as afts
from pymc_afts.cli import options as shared
from pymc_afts.cli.job import Job
from pymc_afts.cli.options import FILE, LEVEL, MODEL, MODELS, NEW_FILE, option
from pymc_afts.cli.output import emit, layout_of, require_writable, save_plot

_FLAGS = {
    r"pass check_data=False": "pass --no-check-data",
    r"pass check_data=(\{.*?): False\}": r"pass --set 'check_data=\1: false}'",
    r'kind="difference"': "--kind difference",
    r"Convert it with afts.returns\(prices\)": "Pass --holds prices",
    r"dayfirst=True": "--dayfirst",
    r"dayfirst=False": "--monthfirst",
    r"date_column=False": "--date-column none",
    r"\b(date|ticker|na)_(column|format|values)=": r"--\1-\2 ",
    r"\b(encoding|header|dayfirst)=": r"--\1 ",
    r"\b(column|field|decimal|sheet|start|window|draws|tune|chains|method)=": r"--\1 ",
    r"\btarget_accept=": "--target-accept ",
    r"\w+\(\) got an unexpected keyword argument": "This model does not use",
    r"\s+([.,:;])(?=\s|$)": r"\1",
    r"\s+": " ",
}


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input ends in one line on standard error and a non-zero status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("Warning", message)
            commands(arguments, "pymc-afts", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.Abort:
        _say("Stopped", "interrupted.")
        sys.exit(130)
    except click.ClickException as error:
        _say("Error", error.format_message())
        sys.exit(2)
    except (ValueError, TypeError, OSError) as error:
        _say("Error", error)
        sys.exit(1)


def _say(kind: str, message: Any) -> None:
    text = str(message)
    for python, flag in _FLAGS.items():
        text = re.sub(python, flag, text)
    click.echo(f"{kind}: {text}", err=True)


def _begin(options: dict[str, Any]) -> None:
    require_writable(options)
    logger = logging.getLogger("pymc_afts")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.WARNING if options["quiet"] else logging.INFO)


def _name(y: Any) -> Any:
    return y.name if y.ndim == 1 else None


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(afts.__version__)
def commands() -> None:
    """Bayesian models of financial time series.

    FILE holds prices or returns (text, Excel or Parquet), or is a fit saved with --save.
    """


@commands.command()
@click.argument("file", type=FILE)
@shared.one_model
@option(
    "--by-date", is_flag=True, help="Its volatility, regimes or betas, in place of the summary."
)
@option("--save", type=NEW_FILE, help="Save the fit, as netCDF.")
@shared.plot
@shared.shared
def fit(file: Path, **options: Any) -> None:
    """Fit a model, and print its summary and diagnostics."""
    _begin(options)
    job = Job(file, options)
    result = job.fit(options["model"])
    if options["save"]:
        result.save(options["save"])
    if options["by_date"]:
        emit(result.by_date().rename_axis("date"), options, _name(result.y))
    else:
        report = f"{result}\n\n{result.check()}" if layout_of(options) == "table" else None
        emit(result.summary().rename_axis("parameter"), options, _name(result.y), report)
    save_plot(options["plot"], lambda: result.plot(units=job.units))


@commands.command()
@click.argument("file", type=FILE)
@shared.one_model
@option("--horizon", default=10, type=click.IntRange(1), show_default=True, help="Dates ahead.")
@option("--level", default=0.01, type=LEVEL, show_default=True, help="Tail probability.")
@option("--cumulative", is_flag=True, help="Figures of the total up to each date.")
@option("--future", type=FILE, help="The factors' future returns, in the fitted units.")
@shared.plot
@shared.shared
def forecast(file: Path, **options: Any) -> None:
    """Forecast the mean, volatility, VaR and expected shortfall."""
    _begin(options)
    job, cumulative = Job(file, options), options["cumulative"]
    future = {"x": afts.read_table(options["future"])} if options["future"] else {}
    result = job.fit(options["model"])
    ahead = result.forecast(
        options["horizon"],
        random_seed=options["random_seed"],
        check_data=job.check_data,
        **future,
    )
    table = ahead.summary(options["level"], cumulative).rename_axis("date")
    emit(table, options, _name(result.y), units=ahead.units(cumulative))
    save_plot(options["plot"], lambda: ahead.plot(cumulative, units=job.units))


@commands.command()
@click.argument("file", type=FILE)
@shared.one_model
@option("--start", help="The first date to predict, or a count below 1,000.")
@option("--refit-every", default=250, show_default=True, help="Dates predicted from each fit.")
@option("--window", type=int, help="Fit on this many dates. By default, on all before.")
@option("--level", default=0.01, type=LEVEL, show_default=True, help="Tail probability.")
@option("--by-date", is_flag=True, help="Each date's prediction, in place of the summary.")
@shared.plot
@shared.shared
def backtest(file: Path, **options: Any) -> None:
    """Predict out of sample, and test the VaR."""
    _begin(options)
    job, level = Job(file, options), options["level"]
    y, (factory, keywords) = job.y, job.factory(options["model"])
    schedule = job.given("start", "refit_every", "window")
    if (start := options["start"] or "").isdigit() and int(start) < min(len(y), 1000):
        schedule["start"] = int(start)
    scored = afts.backtest(factory, y, **schedule, **keywords, **job.sampling)
    if options["by_date"]:
        table = scored.to_frame(level).rename_axis("date")
        emit(table, options, _name(y), units=scored.labels.words())
    else:
        emit(scored.summary(level).rename_axis("statistic"), options, _name(y), scored.text(level))
    save_plot(options["plot"], lambda: scored.plot(level, units=job.units))


@commands.command()
@click.argument("files", type=FILE, nargs=-1, required=True)
@option("-m", "--model", type=MODEL, metavar="NAME", multiple=True, help="Repeat for each model.")
@option(
    "--by", type=click.Choice(["loo", "lfo"]), default="loo", help="Leave one or the future out."
)
@shared.shared
def compare(files: tuple[Path, ...], **options: Any) -> None:
    """Rank several models of one file, or several saved fits."""
    _begin(options)
    fits = {}
    for job in (Job(file, options) for file in files):
        if job.saved:
            fits[str(job.file)] = job.fit(None)
        elif len(files) > 1:
            raise ValueError("Compare one file of data, or several saved fits.")
        else:
            fits = {
                name: job.fit(name) for name in options["model"] or ("garch", "gjr_garch", "egarch")
            }
    table = afts.compare(
        fits, options["by"], cores=options["cores"], random_seed=options["random_seed"]
    )
    emit(table.rename_axis("model"), options, _name(next(iter(fits.values())).y))


@commands.command()
@shared.output
def models(**options: Any) -> None:
    """List the models."""
    import pandas as pd

    require_writable(options)
    text = "\n".join(f"{name:24}{about}" for name, about in MODELS.items())
    emit(pd.Series(MODELS, name="description").rename_axis("model").to_frame(), options, text=text)
