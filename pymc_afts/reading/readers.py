"""The public readers."""

import logging
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from .choice import by_ticker, choose_column, choose_series
from .columns import Column, find_columns
from .files import load_grids
from .headers import Name
from .layout import Table, find_table
from .names import listing

logger = logging.getLogger("pymc_afts")

_MOST_ROWS_OF_NOTES = 9


def read_series(
    path: str | os.PathLike[str],
    column: str | int | None = None,
    *,
    field: str | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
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

    Returns
    -------
    pandas.Series
        Floats, oldest first, named by their column or ticker, without the rows that have no
        value. Days and times give a DatetimeIndex; months, quarters and years a PeriodIndex;
        and a file with no dates a RangeIndex.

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
    """
    with _naming(path):
        name, chosen = choose_series(_load(path, dayfirst, decimal, sheet), column, field)
        series = chosen.read(decimal).rename(name)
        if series.empty:
            raise ValueError(f"column {name!r} has no values")
    logger.info("%s: read %d values of %s", path, len(series), _describe(chosen))
    return series.reset_index(drop=True) if chosen.dates is None else series


def read_table(
    path: str | os.PathLike[str],
    *,
    field: str | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """Read every numeric column of a file or, if it has several tickers, the price of each.

    Parameters
    ----------
    path : str or path-like
        A text, Excel or Parquet file of up to 100 MB and 20 million cells.
    field : str, optional
        What to read of each ticker, such as ``"Volume"``. By default its adjusted close, else
        its close, else its only numeric column.
    dayfirst, decimal, sheet : optional
        As in `read_series`.

    Returns
    -------
    pandas.DataFrame
        Floats, oldest first, indexed as in `read_series`. A missing value is NaN, and a row
        with no value at all is dropped.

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
        chosen = _table_columns(_load(path, dayfirst, decimal, sheet), field)
        series = {name: column.read(decimal) for name, column in chosen.items()}
        if not any(map(len, series.values())):
            raise ValueError("has no column of numbers")
        if len({values.index.dtype for values in series.values() if len(values)}) > 1:
            raise ValueError("its columns differ in frequency; read each with read_series")
    filled = {name: values for name, values in series.items() if len(values)}
    table = pd.concat(filled, axis=1, sort=True).reindex(columns=list(series))
    if isinstance(table.index, pd.DatetimeIndex):
        table.index = pd.DatetimeIndex(table.index, freq=None)  # the union may have inferred one
    logger.info(
        "%s: read %d rows of %s", path, len(table), listing(map(_describe, chosen.values()))
    )
    return table.reset_index(drop=True) if next(iter(chosen.values())).dates is None else table


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def _load(
    path: str | os.PathLike[str], dayfirst: bool | None, decimal: str | None, sheet: Name | None
) -> list[Column]:
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    grids = load_grids(Path(path).expanduser(), sheet)
    tables = {name: table for name, grid in grids.items() if (table := find_table(grid))}
    return find_columns(_only_table(tables), dayfirst)


def _only_table(tables: dict[str, Table]) -> Table:
    """Pass over a sheet of notes with a few numbers in it, but never guess among real tables."""
    if not tables:
        raise ValueError("has no rows of numbers")
    long = {name: table for name, table in tables.items() if len(table.body) > _MOST_ROWS_OF_NOTES}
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


def _describe(column: Column) -> str:
    return f"column {column.name!r}" + (f" of {column.ticker}" if column.ticker else "")
