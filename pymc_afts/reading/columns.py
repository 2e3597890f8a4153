"""Cut a table into dated columns, one for each ticker and field, and read them on demand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import pandas as pd

from .date_columns import (
    DateColumn,
    find_date_columns,
    is_row_counter,
    named_as_dates,
    spells_dates_in_digits,
)
from .dates import parse_dates
from .headers import headed_by, header_tickers, locate, name_columns
from .layout import DATE, MISSING, NUMBER, TEXT, Table, columns_of
from .names import POSSIBLE_TICKERS, SECURITY_NUMBERS, TICKERS, Name, listing, simplify
from .numbers import evident_decimal, parse_numbers
from .options import Options

SEVERAL_SERIES = "If a column tells several series apart, name it with ticker_column="
_CRSP_RETURNS = {"ret", "retx", "dlret", "dlretx"}
_CRSP_MISSING = r"[A-Z]|-(?:44|55|66|77|88|99)(?:\.0*)?"


@dataclass(frozen=True)
class Column:
    """One field of one ticker. Its cells stay text until it is read."""

    name: Name
    ticker: str | None
    position: int
    numeric: bool
    empty: bool
    cells: pd.Series
    dates: pd.Series | None  # by line, for the rows of this column
    row_numbers: pd.Series  # by line
    file_decimal: Callable[[], str | None]

    def read(self, decimal: str | None) -> pd.Series:
        """Return the values oldest first, or by row number if there are no dates."""
        cells = self.cells if self.dates is None else self.cells.loc[self.dates.index]
        if simplify(self.name) in _CRSP_RETURNS:
            cells = cells[~cells.str.fullmatch(_CRSP_MISSING)]
        values = parse_numbers(cells, self.name, decimal, self.file_decimal)
        if self.dates is None:
            return values.set_axis(self.row_numbers[values.index].to_numpy())
        rows = pd.DataFrame({"date": self.dates.loc[values.index], "value": values})
        rows = rows.drop_duplicates()
        self._refuse_repeats(rows["date"])
        return _with_long_blanks(rows.set_index("date")["value"].sort_index(), self.dates)

    def _refuse_repeats(self, dates: pd.Series) -> None:
        repeated = dates[dates.duplicated(keep=False)]
        if len(repeated):
            raise ValueError(
                f"dates repeat with different values of {self.ticker or self.name!r}: "
                f"{listing(repeated.drop_duplicates().astype(str), 5)} "
                f"(lines {listing(repeated.index, 10)}). {SEVERAL_SERIES}; "
                "if the dates have more parts, list their columns in date_column="
            )


def _with_long_blanks(values: pd.Series, dates: pd.Series) -> pd.Series:
    """Put back, as NaN, the inner runs of blank dates that are too long for a holiday."""
    if values.empty:
        return values
    every = pd.Index(dates).unique().sort_values()
    blank = every[every.slice_indexer(values.index[0], values.index[-1])].difference(values.index)
    if isinstance(blank, pd.DatetimeIndex):
        blank = blank[blank.day_of_week < 5]
    runs = pd.Series(values.index.searchsorted(blank))
    long = blank[runs.map(runs.value_counts()).to_numpy() >= 3]
    return (
        values.reindex(values.index.append(long).sort_values().rename("date"))
        if len(long)
        else values
    )


def find_columns(table: Table, options: Options) -> list[Column]:
    """Return every column that holds neither dates nor tickers."""
    wanted = options.ticker_column
    table = headed_by(table, wanted)
    names = name_columns(table)
    ticker_at = None if wanted is None else locate(table, wanted, "ticker_column")
    others = {at: name for at, name in names.items() if at != ticker_at}
    date_columns = find_date_columns(table, others, options)
    dating = {at for column in date_columns for at in column.positions}
    if ticker_at is not None and not dating:
        raise ValueError("ticker_column= needs dates; name their column with date_column=")
    positions = [at for at in table.body if at not in dating]
    numeric = [at for at in _numeric(table, names, bool(dating)) if at in others.keys() - dating]
    dates = _dates_by_position(table, date_columns, positions, numeric, options)
    tickers = header_tickers(table, names)
    empty = (table.kinds == MISSING).all()
    file_decimal = cache(lambda: _file_decimal(table, numeric))
    columns = []
    for at in positions:
        ticker, name = tickers.get(at, (None, names[at]))
        cells = table.body[at]
        column = Column(
            name,
            ticker,
            at,
            at in numeric,
            empty[at],
            cells,
            dates.get(at),
            table.row_numbers,
            file_decimal,
        )
        columns.append(column)
    given = [column for column in columns if column.position == ticker_at]
    return list(_split_by_ticker(columns, given[0] if given else _ticker_column(columns)))


def _numeric(table: Table, names: dict[int, Name], dated: bool) -> list[int]:
    """Return the columns of numbers, less those that only label the rows."""

    details = named_as_dates(table, names) if dated else []

    def is_label(at: int) -> bool:
        name = simplify(names[at])
        if name in SECURITY_NUMBERS or (at in details and name != "data"):
            return True
        if dated and spells_dates_in_digits(table, names[at], at):
            return True
        return at == 0 and table.body.shape[1] > 1 and is_row_counter(table.body[at])

    def holds_numbers(at: int) -> bool:
        # A low share, in which a word counts once however often it marks a missing value, so
        # that a badly damaged column is refused and not passed over.
        kinds = table.kinds[at]
        words = table.body[at][kinds.isin([TEXT, DATE])].nunique()
        numbers = kinds == NUMBER
        return 3 * (numbers.sum() if words == 0 else table.body[at][numbers].nunique()) >= words

    some = columns_of(table.kinds, NUMBER, share=0)
    return [at for at in some if holds_numbers(at) and not is_label(at)]


def _file_decimal(table: Table, numeric: list[int]) -> str | None:
    """Return the decimal mark that other columns show, else the one that the format implies."""
    marks = {evident_decimal(table.body[at]) for at in numeric} - {None}
    if marks:
        return marks.pop() if len(marks) == 1 else None
    has_commas = any(table.body[at].str.contains(",").any() for at in numeric)
    return None if has_commas else table.usual_decimal


def _dates_by_position(
    table: Table,
    date_columns: list[DateColumn],
    positions: list[int],
    numeric: list[int],
    options: Options,
) -> dict[int, pd.Series]:
    """Date each column by the nearest date column to its left, or else by the first."""
    dates: dict[int, pd.Series] = {}
    for column in reversed(date_columns):
        start = -1 if column is date_columns[0] else column.positions[0]
        block = [at for at in positions if at > start and at not in dates]
        has_values = (table.kinds[[at for at in block if at in numeric]] != MISSING).any(axis=1)
        if has_values.any():
            kinds = table.kinds[column.positions[0]]
            is_inner = has_values.cummax() & has_values[::-1].cummax()
            is_dated = has_values | (is_inner & (kinds == kinds[has_values.idxmax()]))
            parsed = parse_dates(column.text[is_dated], options.dayfirst, options.date_format)
            dates |= dict.fromkeys(block, parsed)
        else:
            dates |= dict.fromkeys(block, pd.Series([], dtype="datetime64[us]"))
    return dates


def _ticker_column(columns: list[Column]) -> Column | None:
    by_name = {simplify(column.name): column for column in reversed(columns)}
    found = []
    for name in TICKERS + POSSIBLE_TICKERS:
        column = by_name.get(name)
        if column is None or column.empty:
            continue
        if column.dates is None:
            if name in TICKERS and 1 < column.cells.nunique() < len(column.cells):
                raise ValueError("has several tickers and no dates; name them with date_column=")
        elif name in TICKERS or _tells_rows_apart(column.cells[column.dates.index], column.dates):
            found.append(column)
    # CRSP leaves some tickers blank, and has a security number beside them.
    return min(found, key=lambda column: (column.cells == "").any(), default=None)


def _tells_rows_apart(labels: pd.Series, dates: pd.Series) -> bool:
    return 1 < labels.nunique() <= len(labels) / 2 and bool(dates.duplicated().any())


def _split_by_ticker(columns: list[Column], tickers: Column | None) -> Iterator[Column]:
    """Give each ticker of a long table its own columns."""
    if tickers is None or tickers.dates is None:
        yield from columns
        return
    labels = tickers.cells[tickers.dates.index]
    if (labels == "").any():
        raise ValueError(f"line {(labels == '').idxmax()}: column {tickers.name!r} is empty")
    for ticker, dates in tickers.dates.groupby(labels, sort=False):
        for column in columns:
            if column is not tickers:
                yield replace(column, ticker=ticker, dates=dates)
