"""Turn a file of any supported format into grids of text cells."""

import csv
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from bs4.dammit import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook, CellError

from .options import Options

MAX_BYTES = 100_000_000
MAX_CELLS = 20_000_000
SPACES = " "

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Spaces separate cells, except inside quotes, "Adj Close" and "2021-01-04 09:30".
_SPACED_CELL = re.compile(r'"([^"]*)"|((?i:adj\S* close)|\S*\d \d\d?:\d\d\S*|\S+)')
_DECIMAL_COMMA_LINE = re.compile(r"([^,\s]+\s+)?((?!(19|20)\d\d,)[-+]?\d{1,5},\d+(\s+|$))+")


@dataclass(frozen=True)
class Grid:
    """Stripped text cells by line number and position. Cells past the end of a line are NaN."""

    cells: pd.DataFrame
    separator: str | None = None
    usual_decimal: str | None = None  # settles 1.234 where the format implies a decimal point
    has_schema: bool = False  # the format records the names; they stand on the lines up to 0


def load_grids(path: Path, options: Options) -> dict[str, Grid]:
    """Return the grid of each sheet asked for; other formats count as one sheet."""
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file")
    _check_bytes(path.stat().st_size)
    try:
        with path.open("rb") as file:
            signature = file.read(4)
        is_workbook, is_parquet = signature in _WORKBOOK_SIGNATURES, signature == b"PAR1"
        if options.sheet is not None and not is_workbook:
            raise ValueError("sheet= applies only to workbooks")
        if options.encoding is not None and (is_workbook or is_parquet):
            raise ValueError("encoding= applies only to text")
        if options.header is not None and is_parquet:
            raise ValueError("header= does not apply to Parquet, which records its names")
        if is_workbook:
            return _workbook_grids(path, options.sheet)
        return {"": _parquet_grid(path) if is_parquet else _text_grid(path, options.encoding)}
    except (OSError, csv.Error, zipfile.BadZipFile, CalamineError, pa.ArrowException) as error:
        raise ValueError(f"cannot be read: {' '.join(str(error).split())}") from error


def _check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"{size / 1e6:,.0f} MB of data is past the limit of {MAX_BYTES / 1e6:g} MB"
        )


def _check_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise ValueError(f"{rows:,} rows of {columns:,} are past the limit of {MAX_CELLS:,} cells")


def _frame(rows: dict[int, list[str]]) -> pd.DataFrame:
    width = max(map(len, rows.values()), default=0)
    _check_cells(len(rows), width)
    columns = dict(enumerate(zip_longest(*rows.values())))
    cells = pd.DataFrame(columns, index=list(rows), dtype="str")
    return cells.apply(lambda column: column.str.strip())


def _decode(data: bytes, encoding: str | None) -> str:
    if encoding is None and data:
        # Latin-1 reads any bytes, which keeps an installed detector from being asked.
        return (
            UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
        )
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"cannot be read as {encoding}; check encoding= ({error})") from None


def _text_grid(path: Path, encoding: str | None) -> Grid:
    text = _decode(path.read_bytes(), encoding)
    if "\0" in text:
        raise ValueError("is not a text, Excel or Parquet file; if it is UTF-16, set encoding=")
    lines = re.split(r"\r*\n|\r", text)
    separator = _find_separator(lines)
    rows = _split_at_spaces(lines) if separator == SPACES else _split(lines, separator)
    return Grid(_frame(dict(rows)), separator, "." if separator in (",", SPACES) else None)


def _find_separator(lines: list[str]) -> str:
    """Take the separator that most data lines hold. Commas come last: numbers hold them too."""
    sample = [re.sub(r'"[^"]*"', "q0", line).strip() for line in lines[:300]]
    sample = [line for line in sample if line]
    data = [line for line in sample if 2 * _count(r"\d", line) >= _count("[A-Za-z]", line)]
    data = data or sample
    for separator in ";|\t,":
        if 2 * sum(separator in line for line in data) > len(data):
            return SPACES if separator == "," and _commas_are_decimal(sample) else separator
    return SPACES


def _count(pattern: str, line: str) -> int:
    return len(re.findall(pattern, line))


def _commas_are_decimal(lines: list[str]) -> bool:
    """Tell "0,5" from two integers by the line above the numbers, which has no comma."""
    numeric = [bool(_DECIMAL_COMMA_LINE.fullmatch(line)) for line in lines]
    if 2 * sum(numeric) <= len(lines):
        return False
    first = numeric.index(True)
    return first == 0 or "," not in lines[first - 1]


def _split(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    swallowed_row = re.compile(rf"\n.*{re.escape(separator)}.*\d")
    number = 1
    for row in reader:
        if reader.line_num > number and any(map(swallowed_row.search, row)):
            raise ValueError(f"line {number}: a quotation mark is not closed")
        yield number, row
        number = reader.line_num + 1


def _split_at_spaces(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(lines, start=1):
        uncommented = re.sub(r"^#\s+(?=\D)", "", line)  # numpy.savetxt comments out its header
        yield number, [quoted or bare for quoted, bare in _SPACED_CELL.findall(uncommented)]


def _workbook_grids(path: Path, sheet: str | int | None) -> dict[str, Grid]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_bytes(sum(member.file_size for member in archive.infolist()))
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        names = _sheets_asked_for(workbook.sheet_names, sheet)
        return {name: _sheet_grid(workbook, name) for name in names}


def _sheets_asked_for(names: list[str], sheet: str | int | None) -> list[str]:
    if sheet is None:
        return names
    asked = [name for position, name in enumerate(names) if sheet in (name, position)]
    if not asked:
        raise ValueError(f"has no sheet {sheet!r}; the sheets are {names}")
    return asked


def _sheet_grid(workbook: CalamineWorkbook, name: str) -> Grid:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    _check_cells(*(sheet.end or (0, 0)))
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return Grid(_frame({line: list(map(_spell, row)) for line, row in enumerate(rows, start=1)}))


def _spell(value: object) -> str:
    """Write a workbook's value so that it reads back unchanged."""
    if isinstance(value, CellError):
        return value.value
    if not isinstance(value, float):
        return str(value)
    text = repr(value).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 is ambiguous


def _parquet_grid(path: Path) -> Grid:
    metadata = pq.read_metadata(path)
    _check_cells(metadata.num_rows, metadata.num_columns)
    frame = pd.read_parquet(path)
    if not pd.api.types.is_integer_dtype(frame.index) or frame.index.name is not None:
        frame = frame.reset_index(allow_duplicates=True)
    header = frame.columns.to_frame().T.astype("str").set_axis(range(frame.shape[1]), axis=1)
    body = frame.astype("str").set_axis(header.columns, axis=1)
    cells = pd.concat([header, body]).fillna("")
    cells.index = pd.RangeIndex(1 - len(header), len(body) + 1)
    return Grid(cells, usual_decimal=".", has_schema=True)
