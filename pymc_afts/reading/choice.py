"""Choose the columns that the caller means."""

from .columns import SEVERAL_SERIES, Column
from .names import PRICES, WRONG_NAMES, Name, listing, matching, simplify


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
    placed = [each for each in columns if each.position == column]
    is_code = column is not None and not placed  # a ticker such as 7203 may come as a number
    if tickers := matching(groups, str(column) if is_code else column):
        return tickers[0], choose_column(groups[tickers[0]], field, "field")
    if len(groups) > 1:
        if len(placed) == 1:
            return placed[0].ticker or placed[0].name, placed[0]
        raise ValueError(
            f"choose a ticker with column=, and what to read of it with field=; "
            f"the tickers are {listing(groups)}"
        )
    if column is not None and field is not None:
        raise ValueError(
            f"has no ticker {column!r}; give only one of column= and field=. {SEVERAL_SERIES}"
        )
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
    dates = columns[0].dates if columns else None
    repeats = dates is not None and dates.duplicated().any()
    advice = f"{SEVERAL_SERIES}. {WRONG_NAMES}" if repeats else WRONG_NAMES
    if candidates:
        names = listing(column.name for column in candidates)
        raise ValueError(
            f"several columns hold numbers; choose one with {option}=: {names}. {advice}"
        )
    problem = "no column of numbers" if wanted is None else f"no column of values {wanted!r}"
    names = listing(column.name for column in columns)
    raise ValueError(f"has {problem}; the columns are {names}. {advice}")


def _best(columns: list[Column]) -> list[Column]:
    prices = [[each for each in columns if simplify(each.name) in tier] for tier in PRICES]
    filled = [[each for each in tier if not each.empty] for tier in prices]
    numeric = [each for each in columns if each.numeric]
    # An empty price column is reported as such, and never replaced by the volume.
    return next(filter(None, [*filled, *prices, numeric]), [])


def _asked_for(columns: list[Column], wanted: Name) -> list[Column]:
    names = matching((each.name for each in columns), wanted)
    named = [each for each in columns if each.name in names]
    joined = [each for each in columns if simplify(wanted) in _joined_names(each)]
    return named or joined or [each for each in columns if str(each.position) == str(wanted)]


def _joined_names(column: Column) -> list[str]:
    ticker, name = column.ticker, column.name
    return [simplify(f"{ticker} {name}"), simplify(f"{name} {ticker}")] if ticker else []
