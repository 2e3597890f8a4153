"""Choose the columns that the caller means."""

from .columns import Column
from .headers import Name
from .names import PRICES, listing, simplify


def by_ticker(columns: list[Column]) -> dict[str, list[Column]]:
    """Group the columns that have a ticker, in the file's order."""
    groups: dict[str, list[Column]] = {}
    for column in columns:
        if column.ticker is not None and (column.numeric or isinstance(column.name, str)):
            groups.setdefault(column.ticker, []).append(column)
    return groups


def choose_series(
    columns: list[Column], column: Name | None, field: str | None
) -> tuple[Name, Column]:
    """Return the name of the series and its column."""
    groups = by_ticker(columns)
    if tickers := _matching(list(groups), column):
        return tickers[0], choose_column(groups[tickers[0]], field, "field")
    if len(groups) > 1:
        placed = [each for each in columns if each.position == column]
        if len(placed) == 1:
            return placed[0].ticker or placed[0].name, placed[0]
        raise ValueError(
            f"choose a ticker with column=, and what to read of it with field=; "
            f"the tickers are {listing(groups)}"
        )
    if column is not None and field is not None:
        raise ValueError(f"has no ticker {column!r}; give only one of column= and field=")
    chosen = choose_column(columns, field if column is None else column, "column")
    return chosen.name, chosen


def choose_column(columns: list[Column], wanted: Name | None, option: str) -> Column:
    """Return the column asked for, else the best price, else the only one with numbers."""
    candidates = _best(columns) if wanted is None else _asked_for(columns, wanted)
    if len(candidates) == 1:
        return candidates[0]
    if len({column.name for column in candidates}) < len(candidates):
        raise ValueError(
            f"several columns are named {candidates[0].name!r}; choose one by its position with "
            f"column=: {listing(column.position for column in candidates)}"
        )
    if candidates:
        names = listing(column.name for column in candidates)
        raise ValueError(f"several columns hold numbers; choose one with {option}=: {names}")
    problem = "no column of numbers" if wanted is None else f"no column of values {wanted!r}"
    raise ValueError(f"has {problem}; the columns are {listing(each.name for each in columns)}")


def _best(columns: list[Column]) -> list[Column]:
    prices = [[each for each in columns if simplify(each.name) in tier] for tier in PRICES]
    filled = [[each for each in tier if not each.empty] for tier in prices]
    numeric = [each for each in columns if each.numeric]
    # An empty price column is reported as such, and never replaced by the volume.
    return next(filter(None, [*filled, *prices, numeric]), [])


def _asked_for(columns: list[Column], wanted: Name) -> list[Column]:
    names = _matching([each.name for each in columns if isinstance(each.name, str)], wanted)
    named = [each for each in columns if each.name in names]
    joined = [each for each in columns if simplify(wanted) in _joined_names(each)]
    return named or joined or [each for each in columns if str(each.position) == str(wanted)]


def _joined_names(column: Column) -> list[str]:
    ticker, name = column.ticker, column.name
    return [simplify(f"{ticker} {name}"), simplify(f"{name} {ticker}")] if ticker else []


def _matching(names: list[str], wanted: Name | None) -> list[str]:
    """Match exactly or, failing that, in any letter case."""
    if not isinstance(wanted, str):
        return []
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if name.casefold() == wanted.strip().casefold()]
