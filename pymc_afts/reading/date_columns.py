"""Find the columns that date the rows, and join them into one text per row."""

from dataclasses import dataclass

import pandas as pd

from .dates import (
    CLOCK,
    COMPACT_DAY,
    COMPACT_MONTH,
    DOTTED_MONTH,
    UNIX_TIME,
    YEAR,
    fits_format,
    format_advice,
    mostly,
)
from .headers import locate
from .layout import DATE, MISSING, TEXT, Table, columns_of
from .names import DATE_PARTS, FIELDS, PLAIN_DATES, TIMES, Name, names_dates, simplify
from .options import Options, as_list

_FRACTIONAL = r"[^.,]*\d[.,]\d*[1-9]\d*%?"
_NUMBERED_DATE = "|".join([COMPACT_DAY, COMPACT_MONTH, YEAR, UNIX_TIME])
# The digits of what may be a date, as in 31012024, 2024 01 and 240131.
_Y, _M, _D = r"(?:19|20)\d\d", "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_WITH_YEAR = rf"{_Y}{_M}{_D}?|{_M}{_Y}|[0-3]?\d[0-3]\d{_Y}"
_WITH_SHORT_YEAR = rf"\d\d{_M}{_D}?|(?:{_D}{_M}|{_M}{_D})\d\d"
# What may count time if it is sorted: years and their fractions, Unix time, Excel's days.
_COUNT = rf"{YEAR}(?:[.,]\d+|\d{{1,6}})?|1\d{{9}}(?:\d{{3}})*|[2-4]\d{{4}}(?:[.,]\d+)?"


@dataclass(frozen=True)
class DateColumn:
    """The text of each row's date, and the positions that it came from."""

    text: pd.Series
    positions: list[int]


def find_date_columns(table: Table, names: dict[int, Name], options: Options) -> list[DateColumn]:
    """Return one date column, none, or one for each of several tables that stand side by side."""
    if options.date_column is False:
        return []
    given = [locate(table, name, "date_column") for name in as_list(options.date_column)]
    if given:
        first, *others = (table.body[at] for at in given)
        text = first.str.cat(others, sep=" ") if others else first
        return [_with_time(DateColumn(text, given), table, names, {})]
    found = _recognised(table, names, options.date_format)
    if not found:
        _refuse_possible_dates(table, names, options.date_format)
    return found


def _recognised(table: Table, names: dict[int, Name], date_format: str | None) -> list[DateColumn]:
    body, named = table.body, named_as_dates(table, names)
    spelled = list(columns_of(table.kinds, DATE))
    found = spelled + [at for at in names if spells_dates_in_digits(table, names[at], at)]
    found += [at for at in names if _holds_numbered_dates(table, names[at], at, at in named)]
    if date_format and not found:
        found = [at for at in names if fits_format(body[at].head(100), date_format).mean() > 0.5]
    candidates = list(dict.fromkeys([at for at in found if at in named] or found))
    parts = _named_parts({at: names[at] for at in named}) or _unnamed_parts(table)
    whole = [at for at in candidates if at not in parts.values() or at in spelled]
    if not whole and "year" in parts and len(parts) > 1:
        return [_with_time(_join_parts(body, parts), table, names, parts)]
    if not candidates:
        return []
    first = (whole or candidates)[0]
    if beside := [at for at in whole if at > first and _starts_block(names, at, first)]:
        return [DateColumn(body[at], [at]) for at in [first, *sorted(beside)]]
    return [_with_time(DateColumn(body[first], [first]), table, names, parts)]


def named_as_dates(table: Table, names: dict[int, Name]) -> list[int]:
    """Return the columns whose name says dates, but not the prices of tickers such as DIA or MO."""
    return [
        at
        for at, name in names.items()
        if names_dates(name)
        and (simplify(name) in PLAIN_DATES or not mostly(_filled(table, at), _FRACTIONAL))
    ]


def spells_dates_in_digits(table: Table, name: Name, at: int) -> bool:
    """Whether a column holds 20240131 or 2024.01, which need no name to be known as dates."""
    cells = _filled(table, at).head(1000)
    if cells.empty or simplify(name) in FIELDS:
        return False
    return _keeps_to(cells, DOTTED_MONTH) or mostly(cells, rf"{COMPACT_DAY}(?:\.0)?")


def is_row_counter(cells: pd.Series) -> bool:
    """Whether the cells count the rows from 0 or 1."""
    start = cells.iloc[0]
    if start not in ("0", "1") or len(cells) < 2:
        return False
    return cells.tolist() == [str(number) for number in range(int(start), int(start) + len(cells))]


def _refuse_possible_dates(table: Table, names: dict[int, Name], date_format: str | None) -> None:
    """Without its dates, a file that runs newest first would be read backwards."""
    for at, name in names.items():
        if simplify(name) not in FIELDS and _may_be_dates(table, at):
            example = _filled(table, at).iloc[0]
            raise ValueError(
                f"column {name!r} may hold dates, such as {example!r}; read them with "
                f"date_column={at} and {format_advice(example)}, or set date_column=False"
            )
    if date_format:
        raise ValueError("no column has dates that fit date_format=; name it with date_column=")


def _may_be_dates(table: Table, at: int) -> bool:
    cells = _filled(table, at)
    if cells.nunique() < 2 or table.body.shape[1] == 1:
        return False
    digits = cells.str.replace(r"\D", "", regex=True)
    if (table.kinds[at] == TEXT).sum() > len(cells) / 2:
        return mostly(digits, r"\d\d+") and not is_row_counter(digits)
    counts = _in_order(cells) and mostly(cells, _COUNT)
    return counts or _nearly_all(digits, _WITH_YEAR) or _keeps_to(digits, _WITH_SHORT_YEAR)


def _nearly_all(cells: pd.Series, pattern: str) -> bool:
    return bool(cells.str.fullmatch(pattern).mean() > 0.9)


def _keeps_to(cells: pd.Series, pattern: str) -> bool:
    """Prices may end in 01 to 12 for a few days, but not for long."""
    return _nearly_all(cells, pattern) and cells.nunique() >= 12


def _in_order(cells: pd.Series) -> bool:
    return cells.is_monotonic_increasing or cells.is_monotonic_decreasing


def _filled(table: Table, at: int) -> pd.Series:
    return table.body[at][table.kinds[at] != MISSING]


def _holds_numbered_dates(table: Table, name: Name, at: int, named: bool) -> bool:
    """A name vouches for any spelling; a first column must look like dates by itself."""
    if named:
        cells = _filled(table, at)
        if cells.empty or is_row_counter(cells):
            return False
        if simplify(name) in ("data", *TIMES):  # these name other things too
            return mostly(cells, _NUMBERED_DATE)
        return simplify(name) in PLAIN_DATES or not mostly(cells, rf"\d\d?|\D+|{CLOCK}.*")
    if at > 0 or table.body.shape[1] == 1 or simplify(name) in FIELDS:
        return False
    unnamed = not isinstance(name, str) or simplify(name) == "index"
    cells = table.body[at]
    return (unnamed or _in_order(cells)) and mostly(cells, _NUMBERED_DATE)


def _starts_block(names: dict[int, Name], at: int, first: int) -> bool:
    """A further date column serves the values to its right, unless it is a detail of the row."""
    simple = [simplify(names.get(left, "")).rstrip("0123456789") for left in range(max(names) + 1)]
    width = at - first
    new_fields = FIELDS & set(simple[at:]) - set(simple[first:at])
    in_pairs = all(names_dates(name) for name in simple[first::2])
    return width > 1 and (simple[at] == simple[first] or (in_pairs and not new_fields))


def _named_parts(names: dict[int, Name]) -> dict[str, int]:
    simple = {at: simplify(name) for at, name in reversed(names.items())}
    return {part: at for part, known in DATE_PARTS.items() for at in simple if simple[at] in known}


def _unnamed_parts(table: Table) -> dict[str, int]:
    """Recognise the leading year, month and day of a file with no header."""
    if not table.header.empty:
        return {}
    patterns = {"year": YEAR, "month": r"0?[1-9]|1[0-2]", "day": r"0?[1-9]|[12]\d|3[01]"}
    parts: dict[str, int] = {}
    for at, (part, pattern) in zip(table.body.columns[:-1], patterns.items(), strict=False):
        if not mostly(table.body[at], pattern):
            break
        parts[part] = at
    if len(parts) == 2 and set(table.body[1]) == set("1234") and table.body[0].nunique() > 1:
        return {"year": 0, "quarter": 1}
    return parts


def _whole(cells: pd.Series) -> pd.Series:
    return cells.str.removesuffix(".0")


def _join_parts(body: pd.DataFrame, parts: dict[str, int]) -> DateColumn:
    text = _whole(body[parts["year"]])
    if "month" in parts:
        text += "-" + _whole(body[parts["month"]])
        if "day" in parts and not mostly(body[parts["day"]], r"\D+"):  # not a weekday's name
            text += "-" + _whole(body[parts["day"]])
    elif "quarter" in parts:
        text += "Q" + _whole(body[parts["quarter"]]).str.lstrip("Qq")
    return DateColumn(text, list(parts.values()))


def _with_time(
    dates: DateColumn, table: Table, names: dict[int, Name], parts: dict[str, int]
) -> DateColumn:
    """Append the time of day, where it has columns of its own."""
    body = table.body
    if mostly(dates.text, f".*{CLOCK}.*|{UNIX_TIME}"):
        return dates
    neighbour = max(dates.positions) + 1
    for at in sorted(names.keys() - dates.positions):
        named = simplify(names[at]) in TIMES
        if (named or at == neighbour) and mostly(body[at], f"{CLOCK}.*"):
            return DateColumn(dates.text + " " + body[at], [*dates.positions, at])
        if named and at not in parts.values() and mostly(body[at], r"\d{1,6}"):
            digits = body[at].str.zfill(6 if body[at].str.len().max() > 4 else 4)
            clock = digits.str.replace(r"(\d\d)", r"\1:", regex=True).str.removesuffix(":")
            return DateColumn(dates.text + " " + clock, [*dates.positions, at])
    if "hour" in parts:
        hour, minute, second = (
            _whole(body[parts[part]]).str.zfill(2) if part in parts else "00"
            for part in ("hour", "minute", "second")
        )
        return DateColumn(dates.text + " " + hour + ":" + minute + ":" + second, dates.positions)
    return dates
