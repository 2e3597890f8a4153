"""The public readers."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from .choice import by_ticker, choose_column, choose_series
from .columns import Column, find_columns
from .files import load_grids
from .layout import MOST_ROWS_OF_NOTES, Table, find_table
from .names import FIELDS, Name, listing, simplify
from .notices import mention_garbled, mention_unread
from .options import Options

logger = logging.getLogger("pymc_afts")


def read_series(
    path: str | os.PathLike[str],
    column: str | int | None = None,
    *,
    field: str | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    header: int | Sequence[int] | None = None,
    date_column: str | int | Sequence[str | int] | None = None,
    date_format: str | None = None,
    ticker_column: str | int | None = None,
    na_values: str | float | Sequence[str | float] | None = None,
) -> pd.Series:
    """Read one series of prices or returns from a text, Excel or Parquet file.

    Parameters
    ----------
    path : str or path-like
        A file of up to 100 MB and 20 million cells.
    column : str or int, optional
        A column's name, a ticker, or a position from 0 that counts the date column. By default
        the adjusted close, else the close, else the only numeric column. The choice is logged.
    field : str, optional
        What to read of the ticker that `column` names, such as ``"Open"``. By default its price.
    dayfirst : bool, optional
        Whether 01/02/2024 is 1 February. By default the whole column decides.
    decimal : {".", ","}, optional
        The decimal mark. By default the whole column decides, then the rest of the table.
    sheet : str or int, optional
        A workbook's sheet, by name or position from 0. By default the one that holds a table.
    encoding : str, optional
        Of a text file, such as ``"gbk"``, ``"cp949"`` or ``"shift_jis"``. By default UTF-8,
        UTF-16 with a byte-order mark, or else Windows-1252.
    header : int or list of int, optional
        The row of names, counted from 0 with empty rows included; what is above it is skipped.
        Two rows give tickers and fields.
    date_column : str, int, list or False, optional
        The column of dates, by name or position. Several are joined with spaces. False reads
        the rows in the file's order, without dates.
    date_format : str, optional
        How the dates are spelled, in `strptime` codes such as ``"%Y.%m"``. ``%q`` is a quarter.
    ticker_column : str or int, optional
        The column that names each row's security in a long table, by name or position.
    na_values : str, float or list, optional
        Further marks for a missing value, such as ``"closed"`` or -9999.

    Returns
    -------
    pandas.Series
        Floats, oldest first, named by their column or ticker, without the dates that have no
        value, unless three or more weekdays in a row are blank: those are NaN. Days and times
        give a DatetimeIndex; months, quarters and years a PeriodIndex; and a file with no dates
        its row numbers, with NaN for a blank between two values.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ValueError
        If the file is ambiguous or damaged. The message names the line, or the option to set.

    Examples
    --------
    >>> prices = read_series("spx.csv")  # doctest: +SKIP
    >>> opens = read_series("stocks.csv", "MSFT", field="Open")  # doctest: +SKIP
    >>> index = read_series("monthly.xls", "P", header=7, date_format="%Y.%m")  # doctest: +SKIP
    """
    with _naming(path):
        options = Options(
            encoding=encoding,
            sheet=sheet,
            header=header,
            date_column=date_column,
            date_format=date_format,
            dayfirst=dayfirst,
            ticker_column=ticker_column,
            decimal=decimal,
            na_values=na_values,
        )
        columns = _load(path, options)
        name, chosen = choose_series(columns, column, field)
        series = chosen.read(decimal).rename(name)
        if series.empty:
            raise ValueError(f"column {name!r} has no values")
    if column is None and field is None and simplify(chosen.name) not in FIELDS:
        mention_unread(path, columns)
    mention_garbled(path, [name], encoding)
    logger.info("%s: read %d values of %s", path, len(series), _describe(chosen))
    return _every_row(series) if chosen.dates is None else series


def read_table(
    path: str | os.PathLike[str],
    *,
    field: str | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    header: int | Sequence[int] | None = None,
    date_column: str | int | Sequence[str | int] | None = None,
    date_format: str | None = None,
    ticker_column: str | int | None = None,
    na_values: str | float | Sequence[str | float] | None = None,
) -> pd.DataFrame:
    """Read every numeric column of a file or, if it has several tickers, the price of each.

    Parameters
    ----------
    path : str or path-like
        A text, Excel or Parquet file of up to 100 MB and 20 million cells.
    field : str, optional
        What to read of each ticker, such as ``"Volume"``. By default its adjusted close, else
        its close, else its only numeric column.
    dayfirst, decimal, sheet, encoding, header, date_column, date_format, ticker_column, na_values
        As in `read_series`.

    Returns
    -------
    pandas.DataFrame
        Floats, oldest first, indexed as in `read_series`. A missing value is NaN, and a date
        with no value at all is dropped as it is there.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ValueError
        If the file is ambiguous or damaged. The message names the line, or the option to set.

    Examples
    --------
    >>> factors = read_table("factors_daily.csv")  # doctest: +SKIP
    >>> volumes = read_table("stocks.csv", field="Volume")  # doctest: +SKIP
    """
    with _naming(path):
        options = Options(
            encoding=encoding,
            sheet=sheet,
            header=header,
            date_column=date_column,
            date_format=date_format,
            dayfirst=dayfirst,
            ticker_column=ticker_column,
            decimal=decimal,
            na_values=na_values,
        )
        columns = _load(path, options)
        chosen = _table_columns(columns, field)
        series = {name: column.read(decimal) for name, column in chosen.items()}
        if not any(map(len, series.values())):
            raise ValueError("has no column of numbers")
        if len({values.index.dtype for values in series.values() if len(values)}) > 1:
            raise ValueError("its columns differ in frequency; read each with read_series")
    filled = {name: values for name, values in series.items() if len(values)}
    table = pd.concat(filled, axis=1, sort=True).reindex(columns=list(series))
    if isinstance(table.index, pd.DatetimeIndex):
        table.index = pd.DatetimeIndex(table.index, freq=None)  # the union may have inferred one
    if field is None:
        mention_unread(path, columns)
    mention_garbled(path, chosen, encoding)
    logger.info(
        "%s: read %d rows of %s", path, len(table), listing(map(_describe, chosen.values()))
    )
    return _every_row(table) if next(iter(chosen.values())).dates is None else table


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def _load(path: str | os.PathLike[str], options: Options) -> list[Column]:
    grids = load_grids(Path(path).expanduser(), options)
    tables = {name: table for name, grid in grids.items() if (table := find_table(grid, options))}
    if not tables and options.header is not None:
        raise ValueError(
            f"has no names with numbers below them at header={options.header}, "
            "which counts rows from 0, empty ones too"
        )
    return find_columns(_only_table(tables), options)


def _only_table(tables: dict[str, Table]) -> Table:
    """Pass over a sheet of notes with a few numbers in it, but never guess among real tables."""
    if not tables:
        raise ValueError(
            "has no rows of numbers; header= skips notes above them, "
            "and na_values= names words that mark missing values"
        )
    long = {name: table for name, table in tables.items() if len(table.body) > MOST_ROWS_OF_NOTES}
    tables = long or tables
    if len(tables) > 1:
        raise ValueError(f"several sheets hold a table; choose one with sheet=: {listing(tables)}")
    return next(iter(tables.values()))


def _table_columns(columns: list[Column], field: str | None) -> dict[Name, Column]:
    groups = by_ticker(columns)
    if len(groups) > 1 or (groups and field is not None):
        return {ticker: choose_column(group, field, "field") for ticker, group in groups.items()}
    if field is not None:
        chosen = choose_column(columns, field, "field")
        return {chosen.name: chosen}
    numeric = [column for column in columns if column.numeric]
    uses = Counter(column.name for column in numeric)
    return {
        column.name if uses[column.name] == 1 else f"{column.name}.{column.position}": column
        for column in numeric
    }


def _every_row[Values: (pd.Series, pd.DataFrame)](values: Values) -> Values:
    """With no dates to show a gap, dropping a blank row would close the series up."""
    return values.reindex(pd.RangeIndex(values.index[0], values.index[-1] + 1))


def _describe(column: Column) -> str:
    return f"column {column.name!r}" + (f" of {column.ticker}" if column.ticker else "")
