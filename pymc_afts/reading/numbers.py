"""Read a column of text as numbers."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from .dates import looks_like_dates

MISSING_NUMBERS = [-99.99, -999.0]

# Dashes, dots, ellipses and other bare marks, of any width. Excel's ### hides a value: not that.
_MARKS = "[-\u2010-\u2015\u2212\uff0d\u30fc.\u2025\u2026\u22ef\xb7?*:/_ ]+"
_MISSING = rf"(?i)(|{_MARKS}|n\.?/?[ad]\.?|nan|nat|null|none|<na>|#n/a.*|#nv|missing)"
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|zł|kr)"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_SIGNS = f"(?:[-+\u2212\u2013( \xa0]|{_CURRENCY})*"
_DIGITS = "[.,]?[0-9][0-9.,'\u2019 \xa0\u202f\u2009]*"
_LOOKS_NUMERIC = rf"{_SIGNS}{_DIGITS}{_EXPONENT}(?:[)%kKMB\s\xa0]|{_CURRENCY})*"
# Values that cannot be read, and must not pass for names: errors, infinity, full-width digits.
_UNREADABLE = "#[A-Z/0]+[!?]|###+|[-+][Ii]nf|[-\uff0d]?[\uff10-\uff19\uff0e]+"
_MULTIPLES = {"[kK]$": "e3", "M$": "e6", "B$": "e9"}


def is_missing(cells: pd.Series) -> pd.Series:
    """Flag empty cells and marks such as null and #N/A."""
    return cells.fillna("").str.fullmatch(_MISSING)


def mark_missing(cells: pd.Series, marks: list[str | float]) -> pd.Series:
    """Respell the caller's marks for a missing value. A number matches in any spelling."""
    texts = pd.Series(marks).astype("str")
    numbers = pd.to_numeric(texts, errors="coerce").dropna()
    as_numbers = pd.to_numeric(cells.str.replace(r",(0*)$", r".\1", regex=True), errors="coerce")
    return cells.mask(cells.isin(texts) | as_numbers.isin(numbers), "NA")


def looks_numeric(cells: pd.Series) -> pd.Series:
    """Flag cells that have the outline of a number, or an error in the place of one."""
    return cells.str.fullmatch(f"(?:{_LOOKS_NUMERIC}|{_UNREADABLE})")


def has_unknown_unit(cells: pd.Series) -> bool:
    """Whether most cells are numbers with a word beside them, as "1.2 Mio" is."""
    filled = cells[~is_missing(cells)]
    with_word = filled.str.fullmatch(rf"(?:\D{{1,3}} )?-?{_DIGITS}\D{{0,6}}") & ~looks_numeric(
        filled
    )
    return bool((with_word & ~looks_like_dates(filled)).mean() > 0.5)


def evident_decimal(cells: pd.Series) -> str | None:
    """Return the decimal mark that reads more of the cells, if one does."""
    bare = _undecorate(cells)
    point, comma = (bare.str.fullmatch(_pattern(mark)).sum() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def parse_numbers(
    cells: pd.Series, name: object, decimal: str | None, file_decimal: Callable[[], str | None]
) -> pd.Series:
    """Return floats by line, without the missing ones. Refuse any other cell.

    `file_decimal` is asked only when the column leaves its decimal mark open.
    """
    cells = cells[~is_missing(cells)]
    bare = _undecorate(cells)
    mark = decimal or evident_decimal(bare) or _settle_decimal(bare, name, file_decimal)
    thousands = "[ ',]" if mark == "." else "[ '.]"
    readable = bare.where(bare.str.fullmatch(_pattern(mark)), "nan")
    plain = readable.str.replace(thousands, "", regex=True).str.replace(",", ".")
    values = plain.astype("float64[pyarrow]").astype(float)
    if not (finite := np.isfinite(values)).all():
        line = finite.idxmin()
        raise ValueError(
            f"line {line}: {cells[line]!r} in column {name!r} is not a number; "
            "if it marks a missing value, give it as na_values="
        )
    return values[~values.isin(MISSING_NUMBERS)]


def _settle_decimal(bare: pd.Series, name: object, file_decimal: Callable[[], str | None]) -> str:
    ambiguous = bare[bare.str.contains("[.,]") & bare.str.fullmatch(_pattern("."))]
    if ambiguous.empty:
        return "."
    if mark := file_decimal():
        return mark
    raise ValueError(
        f"line {ambiguous.index[0]}: {ambiguous.iloc[0]!r} in column {name!r} may hold a decimal "
        "mark or a thousands separator; set decimal='.' or decimal=','"
    )


def _pattern(decimal: str) -> str:
    group = "[ ',]" if decimal == "." else "[ '.]"
    # Groups of two are India's lakhs and crores.
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    return rf"-?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+){_EXPONENT}"


def _undecorate(cells: pd.Series) -> pd.Series:
    """Leave the sign, digits and marks: "($1,200.5)" becomes "-1,200.5"."""
    if cells.str.fullmatch(r"-?[0-9.,]*").all():
        return cells
    rewrites = {
        "[\xa0\u202f\u2009]": " ",
        "[\u2212\u2013]": "-",
        "\u2019": "'",
        rf"^([-+(]?) *{_CURRENCY} *": r"\1",
        rf" *(?:{_CURRENCY}|%)(\)?)$": r"\1",
        r"^\((.*)\)$": r"-\1",
        r"^\+([\d.,])": r"\1",
    }
    for pattern, replacement in (rewrites | _MULTIPLES).items():
        cells = cells.str.replace(pattern, replacement, regex=True)
    return cells
