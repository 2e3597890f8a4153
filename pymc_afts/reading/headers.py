"""Give each column a name and, where the header has one, a ticker."""

from dataclasses import replace

import pandas as pd

from .layout import MISSING, NUMBER, Table, columns_of
from .names import (
    FIELDS,
    PRICES,
    WRONG_NAMES,
    Name,
    listing,
    matching,
    names_dates,
    simplify,
    split_ticker,
)

_TICKER_ROWS = ("ticker", "symbols")
_BINANCE_KLINES = [
    "open_time",
    "open",
    "high",
    "low",
    "close",
    "volume",
    "close_time",
    "quote_volume",
    "count",
    "taker_buy_volume",
    "taker_buy_quote_volume",
    "ignore",
]


def name_columns(table: Table) -> dict[int, Name]:
    """Return the name at each position. A column without one is named by its position."""
    header = table.header
    if header.empty:
        known = _BINANCE_KLINES if _is_binance_klines(table.body) else []
        return {position: known[position] if known else position for position in table.body}
    names = header.loc[_line_of_names(table)]
    if len(header) > 1:
        names = _spread_merged_fields(names, header)
    return {position: " ".join(name.split()) or position for position, name in names.items()}


def locate(table: Table, wanted: Name, option: str) -> int:
    """Return the column that an option gives by its name, on any header line, or its position."""
    named = table.body.columns[_cells_named(table, wanted).any()]
    found = list(named) or [at for at in table.body if str(at) == str(wanted)]
    if len(found) > 1:
        raise ValueError(f"several columns are named {wanted!r}; give {option}= a position")
    if not found:
        raise ValueError(
            f"has no column {wanted!r} for {option}=; "
            f"the columns are {listing(name_columns(table).values())}. {WRONG_NAMES}"
        )
    return found[0]


def headed_by(table: Table, name: Name | None) -> Table:
    """Keep only the header line that holds this name, if one does."""
    holds = _cells_named(table, name).any(axis=1)
    return replace(table, header=table.header[holds]) if holds.any() else table


def header_tickers(table: Table, names: dict[int, Name]) -> dict[int, tuple[str, Name]]:
    """Return the ticker and field at each position, if the header gives both."""
    return _stacked_tickers(table, names) or _joined_tickers(table, names)


def _cells_named(table: Table, name: Name | None) -> pd.DataFrame:
    return table.header.isin(matching(table.header.to_numpy().flat, name))


def _is_binance_klines(body: pd.DataFrame) -> bool:
    """Binance's files have no header; they show an opening time, and a closing time in 999."""
    if body.shape[1] != len(_BINANCE_KLINES):
        return False
    return bool(body[0].str.fullmatch(r"\d{13,16}").all() and body[6].str.endswith("999").any())


def _line_of_names(table: Table) -> int:
    """Tell the names from titles, units, tickers and export details."""
    used = (table.kinds != MISSING).any()

    def rank(line: int) -> tuple[float, ...]:
        row = table.header.loc[line]
        corner, *others = row[used] if used.any() else row
        names = [name for name in others if name]
        fields = sum(simplify(name) in FIELDS for name in names)
        mostly_fields = fields > max(1, len(others) / 2)
        # A line that tells most columns apart outranks a stray "Price" in a stack of words.
        whole = 2 * len(set(names)) > len(others) and simplify(corner) not in _TICKER_ROWS
        heads_all = (whole, whole and names_dates(corner), whole and bool(corner))
        share, dated = fields / max(len(names), 1), any(map(names_dates, row))
        return mostly_fields, *heads_all, share, len(names), dated, len(set(row)), line

    return max(table.header.index, key=rank)


def _spread_merged_fields(names: pd.Series, header: pd.DataFrame) -> pd.Series:
    """Repeat a field over the tickers below it, where a workbook merged its cells."""
    spread = names.where(names != "").ffill().fillna("")
    has_ticker = (header.loc[names.name + 1 :] != "").any()
    return spread.where(has_ticker & spread.map(simplify).isin(FIELDS), names)


def _stacked_tickers(table: Table, names: dict[int, Name]) -> dict[int, tuple[str, Name]]:
    """Read tickers from the row above or below the fields, as yfinance and Bloomberg put them."""
    header = table.header
    if len(header) < 2:
        return {}
    names_line = _line_of_names(table)
    fields = {at: name for at, name in names.items() if at and not names_dates(name)}
    prices = [simplify(name) for name in fields.values() if simplify(name) in FIELDS]
    for line in sorted(header.index.drop(names_line), key=lambda line: abs(line - names_line)):
        row = header.loc[line]
        labelled = simplify(row[0]) in _TICKER_ROWS
        tickers = row.where(row != "").ffill()  # a merged cell names the columns to its right
        pairs = {at: (tickers[at], name) for at, name in fields.items() if pd.notna(tickers[at])}
        named = [pair for pair in pairs.values() if isinstance(pair[1], str)]
        if (labelled or len(set(prices)) < len(prices)) and len(set(named)) == len(named):
            return pairs
    return {}


def _joined_tickers(table: Table, names: dict[int, Name]) -> dict[int, tuple[str, Name]]:
    """Read names such as SPY.Close, if every column of values has one."""
    numeric = [at for at in columns_of(table.kinds, NUMBER) if not names_dates(names[at])]
    named = [at for at in numeric if isinstance(names[at], str)]
    pairs: dict[int, tuple[str, Name]] = {
        at: pair for at in named if (pair := split_ticker(names[at]))
    }
    priced = any(simplify(field) in tier for _, field in pairs.values() for tier in PRICES)
    return pairs if priced and len(pairs) == len(named) else {}
