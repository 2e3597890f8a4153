"""The models on offer, and the options that the commands share."""

from collections.abc import Callable
from pathlib import Path

import click

MODELS = {
    "arma": "ARMA mean, constant variance",
    "arch": "ARCH(p)",
    "garch": "GARCH(p, q)",
    "gjr_garch": "GARCH in which falls raise the variance more (the default)",
    "tar_garch": "GARCH whose coefficients both change after a negative shock",
    "star_arch": "ARCH with a smooth transition in the last shock",
    "igarch": "Integrated GARCH",
    "egarch": "Exponential GARCH",
    "aparch": "Asymmetric power ARCH",
    "component_garch": "GARCH about a slow trend",
    "stochastic_volatility": "A log variance with shocks of its own",
    "markov_switching": "An AR that switches between hidden regimes",
    "markov_switching_garch": "GARCH that switches between hidden regimes",
    "setar": "An AR whose regime an earlier value picks",
    "lstar": "Two ARs, blended smoothly by an earlier value",
    "gp_beta": "Betas on --factors that move as a Gaussian process",
}
READING = (
    "field",
    "dayfirst",
    "decimal",
    "sheet",
    "encoding",
    "header",
    "date_column",
    "date_format",
    "ticker_column",
    "na_values",
)
MODELLING = ("ar", "ma", "p", "q", "dist", "regimes")
SAMPLING = ("method", "draws", "tune", "chains", "target_accept", "cores", "random_seed")

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
MODEL = click.Choice(list(MODELS))
LEVEL = click.FloatRange(0, 0.5, min_open=True)
option = click.option


def group(*decorators: Callable) -> Callable:
    def apply(command: Callable) -> Callable:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _date_columns(_: click.Context, __: click.Parameter, names: tuple) -> tuple | bool:
    return False if names == ("none",) else names


output = group(
    option(
        "--format", "layout", type=click.Choice(["table", "csv", "json"]), help="Of the result."
    ),
    option("-o", "--output", type=NEW_FILE, help="Write the result here, not to standard output."),
    option("--force", is_flag=True, help="Overwrite existing files."),
)
plot = option("--plot", type=NEW_FILE, help="Write a plot: .png, .pdf or .svg.")
one_model = option("-m", "--model", type=MODEL, metavar="NAME", help="See `pymc-afts models`.")
shared = group(
    option("--ar", type=int, help="Autoregressive order."),
    option("--ma", type=int, help="Moving-average order."),
    option("-p", "--p", type=int, help="Lags of shocks in the variance."),
    option("-q", "--q", type=int, help="Lags of the variance."),
    option("--dist", type=click.Choice(["t", "normal", "skewt", "ged"]), help="The error law."),
    option("--regimes", type=int, help="Number of regimes."),
    option("--set", "extra", multiple=True, metavar="KEY=JSON", help="Any other factory keyword."),
    option("--factors", type=FILE, help="A file of factors or regressors, by date."),
    option("--factor", multiple=True, help="A column of --factors, or else of FILE. Repeatable."),
    option("-c", "--column", help="Name, or position from 0. By default, the (adjusted) close."),
    option("--field", help="What to read of a ticker, such as Open."),
    option("--dayfirst/--monthfirst", default=None, help="How to read 01/02/2024."),
    option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    option("--sheet", help="The sheet of a workbook."),
    option("--encoding", help="Of a text file, such as gbk, cp949 or shift_jis."),
    option("--header", type=click.IntRange(0), help="The row of names, counted from 0."),
    option(
        "--date-column",
        callback=_date_columns,
        multiple=True,
        help="Name, position from 0, or none. Repeat it for a date in several columns.",
    ),
    option("--date-format", help="How dates are spelled, such as %Y.%m."),
    option("--ticker-column", help="The column that names each row's security."),
    option("--na-values", multiple=True, help="A mark for a missing value. Repeatable."),
    option("--holds", type=click.Choice(["prices", "returns"]), help="By default, judged."),
    option("--kind", type=click.Choice(["log", "simple", "difference"]), help="Of return to take."),
    option("--no-check-data", is_flag=True, help="Accept data that look mistaken."),
    option("--method", type=click.Choice(["nuts", "advi"]), help="Exact, or quick."),
    option("--draws", type=int, help="Draws per chain."),
    option("--tune", type=int, help="Warm-up draws per chain."),
    option("--chains", type=int, help="Number of chains."),
    option("--target-accept", type=float, help="NUTS's target."),
    option("--cores", type=int, help="By default, all."),
    option("--seed", "random_seed", type=click.IntRange(0), help="One seed gives one result."),
    option("--quiet", is_flag=True, help="Show no progress or notes."),
    output,
)
