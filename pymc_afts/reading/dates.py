"""Read a column of text as dates. One spelling must serve the whole column."""

import datetime
import logging
import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

logger = logging.getLogger("pymc_afts")

COMPACT_DAY = r"(?:1[6-9]|2[01])\d\d(?:0[1-9]|1[0-2])[0-3]\d"
COMPACT_MONTH = r"(?:1[6-9]|2[01])\d\d(?:0[1-9]|1[0-2])"
YEAR = r"(?:1[6-9]|2[01])\d\d"
DOTTED_MONTH = rf"{YEAR}\.(?:0[1-9]|1[0-2]?)"
UNIX_TIME = r"(?:\d{9,10}|\d{12,13}|\d{15,16}|\d{18,19})(?:\.\d+)?"
SERIAL_DAY = r"[1-6]\d{4}(?:[.,]\d+)?"
CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"

# English, German, French, Spanish, Italian, Portuguese and Dutch, by their first letters.
_MONTHS = [
    "j[aä]n|ene|gen",
    "f[eé][bv]",
    "m[aä]r|mrz|mrt|maart",
    "apr|avr|abr",
    "ma[yig]|mei",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|ao[uû]|ago",
    "se[pt]",
    "o[ckt]t|out",
    "nov",
    "d[eéi][cz]",
]
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-zéû]*\.?"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? *"
_OUTLINES = [
    r"\d{4}[-/.] ?\d\d?[-/.] ?\d\d?",
    r"\d\d?[-/.] ?\d\d?[-/.] ?(?:\d\d){1,2}\b",
    rf"(?:{_WEEKDAY})?(?:\d{{1,4}}\w?\w?[-/. ]*)?{_MONTH}[-/., ]*\d\d?",
    r"\d{4}[-/:_ ]?[mq]\d|q[1-4][-/ ]*\d\d|[1-4]q[-/ ]*\d\d",
    r"\d{4}[-/]\d\d?$|\d\d?[-/]\d{4}$|\d{4} ?[年년]|\d{8}[t ]\d",
]
_COMPACT_TIME = rf"{COMPACT_DAY}(?:\d{{4}}|\d{{6}})|(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d"
_STAMP = (
    rf"^(?P<day>.*?)(?:[t, ]+(?P<clock>{CLOCK}) *(?P<half>[ap]m)?"
    r" *(?:z|[a-z]{2,3}t|utc|et)? *(?:(?P<hours>[-+]\d\d?):?(?P<minutes>\d\d)?)?)?$"
)
_Y, _YY, _M, _D = (
    r"(?P<year>\d{4})",
    r"(?P<year>\d{4}|\d\d)",
    r"(?P<month>\d\d?)",
    r"(?P<day>\d\d?)",
)
# Days as `_normalise` leaves them, where "m3" is a month that was spelled by name.
_SPELLINGS = [
    f"{_Y}-m?{_M}-{_D}",
    rf"{_Y}(?P<month>\d\d)(?P<day>\d\d)",
    rf"(?P<first>\d\d?)-(?P<second>\d\d?)-{_YY}",
    f"{_D}-m{_M}-{_YY}",
    f"m{_M}-{_D}-{_YY}",
    f"{_Y}-m?{_M}",
    rf"{_Y}(?P<month>\d\d)",
    f"m{_M}-{_YY}",
    f"{_M}-{_Y}",
    f"{_Y}-q(?P<quarter>[1-4])",
    f"q(?P<quarter>[1-4])-{_YY}",
    f"(?P<quarter>[1-4])-q{_YY}",
    _Y,
]


def looks_like_dates(cells: pd.Series) -> pd.Series:
    """Flag cells that begin as a date does, leaving out dates spelled as plain numbers."""
    return cells.str.match(f"(?i)(?:{'|'.join(_OUTLINES)})")


def mostly(cells: pd.Series, pattern: str) -> bool:
    """Whether most cells match, so that one damaged cell is refused and changes no decision."""
    return bool(cells.str.fullmatch(pattern).mean() > 0.5)


def fits_format(cells: pd.Series, date_format: str) -> pd.Series:
    """Flag cells that hold a date in this spelling."""
    return _by_format(cells, date_format).notna()


def format_advice(example: str) -> str:
    """Name the options that would read a date like this one."""
    return "date_format=" if example.isascii() else "date_format= (and encoding=, if it is garbled)"


def parse_dates(cells: pd.Series, dayfirst: bool | None, date_format: str | None) -> pd.Series:
    """Return local times or periods by line. Refuse a cell that holds neither."""
    distinct = cells.fillna("").drop_duplicates()
    text = distinct.str.lower().str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    if date_format and re.search("%[HIX]", date_format):
        dates = _by_format(distinct, date_format)
    elif date_format:  # of the day alone, which a time may follow
        dates = _from_stamps(text, partial(_by_format, date_format=date_format))
    elif mostly(text, UNIX_TIME) and not mostly(text, _COMPACT_TIME):
        dates = _from_unix_time(text)
    elif mostly(text, SERIAL_DAY):
        dates = _from_serial_days(text)
    else:
        dates = _from_stamps(text, partial(_from_days, dayfirst=dayfirst))
    if dates.isna().any():
        line = dates.isna().idxmax()
        raise ValueError(
            f"line {line}: cannot read {distinct[line]!r} as a date of this column; "
            f"correct it, or {'check' if date_format else 'set'} {format_advice(distinct[line])}. "
            "If these are not the dates, name their column with date_column=, "
            "or set date_column=False"
        )
    if dates.dtype.kind == "M":
        days = dates.dt.normalize()
        dates = (days if days.nunique() == dates.nunique() else dates).dt.as_unit("us")
    return dates.iloc[pd.Index(distinct).get_indexer(cells.fillna(""))].set_axis(cells.index)


def _by_format(text: pd.Series, date_format: str) -> pd.Series:
    """Return times, or periods if the spelling has no day. %q is a quarter."""
    # An offset is left unread, so that the local time is kept.
    pattern = date_format.removesuffix("%z").replace("%q", "%m")
    exact = not date_format.endswith("%z")
    if date_format == "%Y.%m":
        text = _restore_october(text)
    dates = pd.to_datetime(text, format=pattern, exact=exact, errors="coerce").dt.tz_localize(None)
    if "%y" in date_format:
        dates = dates.where(dates.dt.year <= _latest_year(), dates - pd.DateOffset(years=100))
    if "%q" in date_format:
        return _assemble(dates.dt.year, 3 * dates.dt.month, 1).dt.to_period("Q")
    if re.search("%[djwuaA]", date_format):
        return dates
    return dates.dt.to_period("M" if re.search("%[mbB]", date_format) else "Y")


def _restore_october(text: pd.Series) -> pd.Series:
    """Beside 1871.09, 1871.1 is October, which lost its zero by being stored as a number."""
    padded = text.str.fullmatch(r"\d{4}\.0[1-9]").any()
    return text.str.replace(r"^(\d{4})\.1$", r"\1.10", regex=True) if padded else text


def _from_unix_time(text: pd.Series) -> pd.Series:
    counts = text.where(text.str.fullmatch(UNIX_TIME)).astype(float)
    # The size of each count gives its unit: Binance's files change from ms to µs midway.
    per_second = 1000.0 ** sum(counts > limit for limit in (1e11, 1e14, 1e17))
    return pd.to_datetime((counts / per_second * 1e3).round(), unit="ms", errors="coerce")


def _from_serial_days(text: pd.Series) -> pd.Series:
    days = text.where(text.str.fullmatch(SERIAL_DAY)).str.replace(",", ".").astype(float)
    return pd.Timestamp("1899-12-30") + pd.to_timedelta((days * 86400).round(), unit="s")


def _from_stamps(text: pd.Series, read_days: Callable[[pd.Series], pd.Series]) -> pd.Series:
    for compact in (r"^(\d{8})[t ]?(\d\d)(\d\d)(\d\d)z?$", r"^(\d{8})[t ]?(\d\d)(\d\d)()$"):
        text = text.str.replace(compact, r"\1 \2:\3:\4", regex=True).str.removesuffix(":")
    stamps = text.str.extract(_STAMP)
    distinct = stamps["day"].fillna("").drop_duplicates()
    days = read_days(distinct)
    days = days.iloc[pd.Index(distinct).get_indexer(stamps["day"].fillna(""))].set_axis(text.index)
    if days.dtype.kind != "M" or stamps["clock"].isna().all():
        return days
    return _local_unless_repeated(days + _time_of_day(stamps), stamps)


def _time_of_day(stamps: pd.DataFrame) -> pd.Series:
    clock = stamps["clock"].fillna("0:00").str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True)
    time = pd.to_timedelta(clock.str.replace(",", "."), errors="coerce")
    time = time.where(clock.str.match(r"(?:[01]?\d|2[0-4]):[0-5]\d:[0-5]"))
    noon = pd.Timedelta(hours=12)
    return time.where(
        stamps["half"].isna(), time % noon + noon * (stamps["half"] == "pm").astype(int)
    )


def _local_unless_repeated(local: pd.Series, stamps: pd.DataFrame) -> pd.Series:
    """Drop UTC offsets, unless the end of daylight saving would then repeat an hour."""
    if stamps["hours"].isna().any():
        return local
    sign = 1 - 2 * stamps["hours"].str.startswith("-")
    minutes = 60 * stamps["hours"].astype(float) + sign * stamps["minutes"].astype(float).fillna(0)
    utc = local - pd.to_timedelta(minutes, unit="min")
    if utc.nunique() <= local.nunique():
        return local
    logger.info("Times are given in UTC, because local times repeat when the offset changes")
    return utc


def _from_days(text: pd.Series, dayfirst: bool | None) -> pd.Series:
    normal = _normalise(text)
    spelling = max(_SPELLINGS, key=lambda pattern: normal.str.fullmatch(pattern).sum())
    parts = normal.str.extract(f"^{spelling}$").astype(float)
    as_written = parts.copy()
    if "first" in parts:
        first = _find_dayfirst(parts, text) if dayfirst is None else dayfirst
        parts.columns = ["day", "month", "year"] if first else ["month", "day", "year"]
    if "quarter" in parts:
        return _assemble(parts["year"], 3 * parts["quarter"], 1).dt.to_period("Q")
    days = _assemble(parts["year"], parts.get("month", 1), parts.get("day", 1))
    if dayfirst is None and as_written.columns[0] in ("first", "day"):
        _refuse_year_first(days, as_written, text)
    if list(parts) == ["month", "year"]:
        _refuse_no_year(parts, text)
    return days if "day" in parts else days.dt.to_period("M" if "month" in parts else "Y")


def _normalise(text: pd.Series) -> pd.Series:
    """Join the parts of each day with hyphens: "4th March, 2021" becomes "4-m3-2021"."""
    text = _restore_october(text)
    rewrites = {r"^\d{4}\.\d$": "?"}  # a month, a quarter or a tenth of a year
    if text.str.contains("[a-z]").any():
        rewrites |= {_WEEKDAY: "", r"(\d)(?:st|nd|rd|th|er)\b": r"\1", " de ": " "}
        rewrites |= {r"(\d)([a-z])": r"\1 \2", r"q[- ](\d)": r"q\1"}
        for number, names in enumerate(_MONTHS, start=1):
            rewrites[rf"\b(?:{names})[a-zéû]*"] = f"m{number} "
    for pattern, replacement in (rewrites | {"[-/.,:_ 年月日년월일]+": "-"}).items():
        text = text.str.replace(pattern, replacement, regex=True)
    return text.str.removesuffix("-")


def _find_dayfirst(parts: pd.DataFrame, text: pd.Series) -> bool:
    first, second, year = (parts[name] for name in ("first", "second", "year"))
    line = first.first_valid_index()
    day_first, month_first = _assemble(year, second, first), _assemble(year, first, second)
    if day_first.count() == month_first.count() and (first != second)[day_first.notna()].any():
        raise ValueError(
            f"line {line}: dates such as {text[line]!r} may have the day or the month first; "
            "set dayfirst=True or dayfirst=False, or date_format="
        )
    return bool(day_first.count() > month_first.count())


def _refuse_year_first(days: pd.Series, as_written: pd.DataFrame, text: pd.Series) -> None:
    year_first = _assemble(*(part for _, part in as_written.items()))
    if year_first.count() >= days.count() and _span(year_first) < _span(days):
        line = year_first.first_valid_index()
        raise ValueError(
            f"line {line}: dates such as {text[line]!r} may have the year first; "
            "set date_format=, or set dayfirst= if it comes last"
        )


def _refuse_no_year(parts: pd.DataFrame, text: pd.Series) -> None:
    """Mar 21 is a day, not a year, if the months change more slowly than the numbers."""
    month, number = parts["month"], parts["year"]
    new_months, new_numbers = (np.count_nonzero(part.diff().dropna()) for part in (month, number))
    if number.max() <= 31 and 0 < 2 * new_months < new_numbers:
        line = month.first_valid_index()
        raise ValueError(
            f"line {line}: dates such as {text[line]!r} seem to have no year; list its column "
            "too in date_column=, or set date_format= if the number is the year"
        )


def _span(days: pd.Series) -> pd.Timedelta:
    return days.max() - days.min()


def _latest_year() -> int:
    """The last year that two digits can mean."""
    return datetime.date.today().year + 1


def _assemble(year: pd.Series, month: pd.Series | int, day: pd.Series | int) -> pd.Series:
    latest = _latest_year()
    year = year.where(year >= 100, latest - (latest - year) % 100)
    parts = pd.DataFrame({"year": year, "month": month, "day": day})
    possible = parts["year"].between(1600, 2199) & (parts["day"] <= 31)
    return pd.to_datetime(parts[possible], errors="coerce").reindex(parts.index)
