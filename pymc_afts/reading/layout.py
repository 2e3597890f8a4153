"""Find the first table in a grid: its header and its rows, without titles and footers."""

import logging
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .dates import COMPACT_DAY, COMPACT_MONTH, YEAR, fits_format, looks_like_dates
from .files import SPACES, Grid
from .names import names_dates
from .numbers import is_missing, looks_numeric, mark_missing
from .options import Options, as_list

logger = logging.getLogger("pymc_afts")

MISSING, NUMBER, DATE, TEXT = range(4)
MAX_HEADER_ROWS = 8
MOST_ROWS_OF_NOTES = 9
_SUMMARY = (
    r"(?i)(?:(?:grand |sub)?totals?|sum|summe|gesamt|average|avg|mean|median|moyenne|mittelwert"
    r"|min|max|minimum|maximum|highest|lowest|std|count|rows|source|copyright)\b.*|\D+:"
)


@dataclass(frozen=True)
class Table:
    """Header rows and data rows, by line number and position, and the kind of each data cell."""

    header: pd.DataFrame
    body: pd.DataFrame
    kinds: pd.DataFrame
    usual_decimal: str | None
    row_numbers: pd.Series  # by line; they count the empty rows, which the body leaves out


def columns_of(kinds: pd.DataFrame, kind: int, share: float = 0.5) -> pd.Index:
    """Return the columns where cells of this kind are at least this share of the filled ones."""
    count = (kinds == kind).sum()
    return kinds.columns[(count > 0) & (count >= share * (kinds != MISSING).sum())]


def find_table(grid: Grid, options: Options) -> Table | None:
    """Return the first table, or None if the grid holds no row of numbers."""
    given = pd.Index(sorted({row + 1 for row in as_list(options.header)}))
    cells = grid.cells.loc[min(given, default=None) :]
    filled = cells.fillna("") != ""
    cells = cells.loc[filled.any(axis=1), filled.any()]
    if cells.empty or not given.isin(cells.index).all():
        return None
    cells = cells.set_axis(range(cells.shape[1]), axis=1)
    if options.na_values is not None:
        cells = cells.apply(mark_missing, marks=as_list(options.na_values))
    kinds = _classify(cells, options.date_format)
    if grid.has_schema:
        header, body = cells.loc[:0], cells.loc[1:]
    else:
        rows = _describe_rows(cells, kinds, grid.separator)
        if not rows["complete"].drop(given).any():
            return None
        _refuse_data_as_header(cells.loc[given[rows["complete"][given]]])
        header_lines = given if len(given) else _header_lines(cells, rows)
        if header_lines.empty and kinds.at[first := rows["complete"].idxmax(), 0] == TEXT:
            _refuse_dates_across(cells.loc[:first])
        body = cells.loc[_body_lines(cells, rows, header_lines, chosen=len(given) > 0)]
        header = _align(cells.loc[header_lines], body)
        _check_widths(header, body, kinds.loc[body.index])
    numbers = _number_rows(grid, header, body)
    return Table(
        header.fillna(""), body.fillna(""), kinds.loc[body.index], grid.usual_decimal, numbers
    )


def _classify(cells: pd.DataFrame, date_format: str | None) -> pd.DataFrame:
    flat = pd.concat([column for _, column in cells.items()], ignore_index=True)
    tests = [is_missing(flat), looks_like_dates(flat), looks_numeric(flat)]
    kinds = np.select(tests, [MISSING, DATE, NUMBER], TEXT).astype(np.int8)
    if date_format:
        words = flat[kinds == TEXT]
        kinds[words.index[fits_format(words, date_format)]] = DATE
    return pd.DataFrame(kinds.reshape(cells.shape, order="F"), cells.index, cells.columns)


def _number_rows(grid: Grid, header: pd.DataFrame, body: pd.DataFrame) -> pd.Series:
    """Count the rows from 0, blank ones too. An empty line is one only in a single column."""
    lines = body.index
    double_spaced = len(lines) > 2 and (np.diff(lines) > 1).all()
    if len(lines) and not double_spaced:
        start = header.index[-1] + 1 if len(header) else lines[0]
        skipped = grid.cells.loc[start : lines[-1]].drop(lines)
        full_width = skipped.count(axis=1).clip(lower=1) >= body.count(axis=1).median()
        lines = lines.union(skipped.index[full_width & skipped.apply(is_missing).all(axis=1)])
    return pd.Series(range(len(lines)), lines)[body.index]


def _refuse_data_as_header(complete: pd.DataFrame) -> None:
    for line, row in complete.iterrows():
        if not _may_be_names(row):
            raise ValueError(f"line {line} holds data, not names; header= counts rows from 0")


def _refuse_dates_across(top: pd.DataFrame) -> None:
    for line, row in top.iloc[-2:, 1:].iterrows():
        numbered = row.str.fullmatch(f"{YEAR}|{COMPACT_MONTH}|{COMPACT_DAY}")
        dates = row[looks_like_dates(row) | numbered]
        if dates.nunique() > max(2, len(row) / 2):
            raise ValueError(
                f"line {line}: the dates run across the table; transpose it, "
                f"or take them as names with header={line - 1}"
            )


def _may_be_names(row: pd.Series) -> bool:
    return bool(row.dropna().str.fullmatch(r"\D*|\d{1,6}").all())


def _describe_rows(cells: pd.DataFrame, kinds: pd.DataFrame, separator: str | None) -> pd.DataFrame:
    """Compare each row with the typical data row.

    The key is the date column or, failing that, the first column of numbers.
    """
    counts = ((kinds == NUMBER) | (kinds == DATE)).sum(axis=1)
    typical = kinds[(counts > 0) & (2 * counts > counts[counts > 0].median())]
    dates, numbers = columns_of(typical, DATE), columns_of(typical, NUMBER)
    if numbers.empty:
        return pd.DataFrame({"complete": False}, cells.index)
    key = dates[0] if len(dates) else numbers[0]
    values = kinds[numbers.drop(key, errors="ignore") if len(numbers) > 1 else numbers]
    keyed = kinds[key] == (DATE if len(dates) else NUMBER)
    has_numbers, words = (values == NUMBER).sum(axis=1), (values == TEXT).sum(axis=1)
    date_name = cells[key][kinds[key] == TEXT].head(1000).map(names_dates).astype(bool)
    date_name = date_name.reindex(cells.index, fill_value=False)
    naming = ~keyed & ((words > has_numbers) | (date_name & (has_numbers > 0)))
    if separator == SPACES:  # a title has any number of words, and a header one for each column
        widths = cells.count(axis=1)
        naming &= (widths[typical.index].median() - widths).between(0, 1)
    return pd.DataFrame(
        {
            "keyed": keyed,
            "numeric": has_numbers > words,
            "complete": keyed & (has_numbers > words),
            "naming": naming,
            "heads_key": date_name | (kinds[key] == MISSING),
            "labelled": ((kinds == TEXT).sum(axis=1) > 1) & (separator != SPACES),
            "after_gap": cells.index.to_series().diff() > 1,
            "lone": key in values,  # one column of numbers, where any word may be a damaged value
        }
    )


def _header_lines(cells: pd.DataFrame, rows: pd.DataFrame) -> pd.Index:
    """Return the lines of names above the first complete row; the last is the nearest."""
    above = rows.loc[: rows["complete"].idxmax()].iloc[:-1]
    if above["naming"].any():
        above = above.loc[: above["naming"][::-1].idxmax()]
        block = above["after_gap"].cumsum()
        stacked = (block == block.iloc[-1]) & (above["naming"] | above["labelled"])
        return above.index[stacked][-MAX_HEADER_ROWS:]
    # Names may be whole numbers, as in the ",0" of pandas, when no key stands beside them.
    unkeyed = above.index[above["numeric"] & ~above["keyed"]][-1:]
    if len(unkeyed) and _may_be_names(cells.loc[unkeyed[0]]):
        return unkeyed
    positions = [str(position) for position in cells.columns]
    numbered = len(positions) > 1 and cells.iloc[0].tolist() == positions
    if numbered and cells[0].str.contains("[.,]").any():  # "0,1" above fractions is no data
        return cells.index[:1]
    return above.index[:0]


def _body_lines(
    cells: pd.DataFrame, rows: pd.DataFrame, header_lines: pd.Index, chosen: bool
) -> pd.Index:
    if len(header_lines):
        rows = rows.loc[header_lines[-1] + 1 :]
        rows = rows[~_untitled_repeats(cells, rows, header_lines)]
    rows = rows.loc[(rows["keyed"] | rows["numeric"]).idxmax() :]
    rows = _before_second_table(rows, chosen)
    rows = rows.drop(_footer_lines(cells, rows))
    undated = cells.loc[rows.index[~rows["keyed"]]].fillna("")
    summaries = [line for line, *row in undated.itertuples() if _is_summary(row)]
    return rows.index.drop(summaries)


def _is_summary(row: list[str]) -> bool:
    return bool(re.fullmatch(_SUMMARY, next(filter(None, row))))


def _untitled_repeats(cells: pd.DataFrame, rows: pd.DataFrame, header_lines: pd.Index) -> pd.Series:
    """Flag the header where files were joined end to end. Under a title it starts a new table."""
    header = {tuple(row) for row in cells.loc[header_lines].fillna("").to_numpy()}
    named = cells.loc[rows.index[rows["naming"]]].fillna("")
    repeats = [line for line, *row in named.itertuples() if tuple(row) in header]
    repeated = pd.Series(rows.index.isin(repeats), rows.index)
    return repeated & (rows["keyed"] | repeated).shift(fill_value=True)


def _before_second_table(rows: pd.DataFrame, chosen: bool) -> pd.DataFrame:
    """A second table has a header that follows an empty line or a title."""
    after_title = ~(rows["keyed"] | rows["numeric"]).shift(fill_value=True)
    starts = rows["naming"] & (rows["after_gap"] | after_title) & ~rows["lone"]
    starts &= rows["complete"].cummax()
    data_follows = rows["complete"][::-1].cummax()[::-1]
    starts &= after_title | rows["heads_key"] | ~data_follows  # else it may be a damaged row
    if not starts.any():
        return rows
    line = starts.idxmax()
    before, after = rows["complete"].loc[: line - 1].sum(), rows["complete"].loc[line:].sum()
    if before <= MOST_ROWS_OF_NOTES < after and not chosen:
        raise ValueError(
            f"a short table stands above a long one; choose with header=, "
            f"as in header={line - 1} for the names on line {line}"
        )
    if after:
        logger.info("Only the first table is read; header=%d gives the second", line - 1)
    return rows.loc[: line - 1]


def _footer_lines(cells: pd.DataFrame, rows: pd.DataFrame) -> pd.Index:
    tail = rows.loc[(rows["keyed"] | rows["numeric"])[::-1].idxmax() :].iloc[1:]
    if not rows["lone"].all():
        return tail.index
    widths = cells.loc[rows.index].count(axis=1)
    prose = (widths[tail.index] > widths.median()) | cells.loc[tail.index, 0].str.startswith("```")
    return tail.index[(tail["after_gap"] | prose).cummax()]


def _align(header: pd.DataFrame, body: pd.DataFrame) -> pd.DataFrame:
    """Shift a header that has no cell for the row labels, as R writes it."""
    if header.empty or names_dates(header.iloc[-1, 0]):
        return header
    labels = body[0].head(100)
    has_labels = looks_like_dates(labels).all() or labels.str.fullmatch(r"\d+").all()
    one_short = header.iloc[-1].count() + 1 == body.count(axis=1).median()
    return header.shift(axis=1, fill_value="") if one_short and has_labels else header


def _check_widths(header: pd.DataFrame, body: pd.DataFrame, kinds: pd.DataFrame) -> None:
    """Refuse a row whose numbers may have moved to a neighbouring column."""
    widths = body.count(axis=1)
    expected = int(header.count(axis=1).max() if len(header) else widths.median())
    is_number = kinds == NUMBER
    too_long = is_number.iloc[:, expected:].any(axis=1)
    usually_filled = is_number.columns[is_number.mean() > 0.5]
    too_short = body[usually_filled].isna().any(axis=1) & (widths > 1) & is_number.any(axis=1)
    if (ragged := too_long | too_short).any():
        line = ragged.idxmax()
        row = body.loc[line].dropna().tolist()
        raise ValueError(f"line {line} has {len(row)} cells, not {expected}: {row[:12]}")
