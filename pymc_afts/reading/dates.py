"""Read a column of text as dates. One spelling must serve the whole column."""

import datetime
import logging

import pandas as pd

logger = logging.getLogger("pymc_afts")

COMPACT_DAY = r"(?:1[6-9]|2[01])\d\d(?:0[1-9]|1[0-2])[0-3]\d"
COMPACT_MONTH = r"(?:1[6-9]|2[01])\d\d(?:0[1-9]|1[0-2])"
YEAR = r"(?:1[6-9]|2[01])\d\d"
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
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.] ?\d\d?[-/.] ?(?:\d\d){1,2}\b",
    rf"(?:{_WEEKDAY})?(?:\d{{1,4}}\w?\w?[-/. ]*)?{_MONTH}[-/., ]*\d\d?",
    r"\d{4}[-/:_ ]?[mq]\d|q[1-4][-/ ]*\d\d|[1-4]q[-/ ]*\d\d",
    r"\d{4}[-/]\d\d?$|\d\d?[-/]\d{4}$|\d{4}年|\d{8}[t ]\d",
]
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


def parse_dates(cells: pd.Series, dayfirst: bool | None) -> pd.Series:
    """Return local times or periods by line. Refuse a cell that holds neither."""
    distinct = cells.fillna("").drop_duplicates()
    text = distinct.str.lower().str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    if mostly(text, UNIX_TIME) and not mostly(text, rf"{COMPACT_DAY}(?:\d{{4}}|\d{{6}})"):
        dates = _from_unix_time(text)
    elif mostly(text, SERIAL_DAY):
        dates = _from_serial_days(text)
    else:
        dates = _from_stamps(text, dayfirst)
    if dates.isna().any():
        line = dates.isna().idxmax()
        raise ValueError(f"line {line}: cannot read {distinct[line]!r} as a date of this column")
    if dates.dtype.kind == "M":
        days = dates.dt.normalize()
        dates = (days if days.nunique() == dates.nunique() else dates).dt.as_unit("us")
    return dates.iloc[pd.Index(distinct).get_indexer(cells.fillna(""))].set_axis(cells.index)


def _from_unix_time(text: pd.Series) -> pd.Series:
    counts = text.where(text.str.fullmatch(UNIX_TIME)).astype(float)
    # The size of each count gives its unit: Binance's files change from ms to µs midway.
    per_second = 1000.0 ** sum(counts > limit for limit in (1e11, 1e14, 1e17))
    return pd.to_datetime((counts / per_second * 1e3).round(), unit="ms", errors="coerce")


def _from_serial_days(text: pd.Series) -> pd.Series:
    days = text.where(text.str.fullmatch(SERIAL_DAY)).str.replace(",", ".").astype(float)
    return pd.Timestamp("1899-12-30") + pd.to_timedelta((days * 86400).round(), unit="s")


def _from_stamps(text: pd.Series, dayfirst: bool | None) -> pd.Series:
    for compact in (r"^(\d{8})[t ]?(\d\d)(\d\d)(\d\d)z?$", r"^(\d{8})[t ]?(\d\d)(\d\d)()$"):
        text = text.str.replace(compact, r"\1 \2:\3:\4", regex=True).str.removesuffix(":")
    stamps = text.str.extract(_STAMP)
    distinct = stamps["day"].fillna("").drop_duplicates()
    days = _from_days(distinct, dayfirst)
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
    if "first" in parts:
        if dayfirst is None:
            dayfirst = _find_dayfirst(parts, text)
        parts.columns = ["day", "month", "year"] if dayfirst else ["month", "day", "year"]
    if "quarter" in parts:
        return _assemble(parts["year"], 3 * parts["quarter"], 1).dt.to_period("Q")
    days = _assemble(parts["year"], parts.get("month", 1), parts.get("day", 1))
    return days if "day" in parts else days.dt.to_period("M" if "month" in parts else "Y")


def _normalise(text: pd.Series) -> pd.Series:
    """Join the parts of each day with hyphens: "4th March, 2021" becomes "4-m3-2021"."""
    # 1871.1 is October beside 1871.09. Otherwise it may be a quarter or a tenth of a year.
    tenths = r"\1.10" if text.str.fullmatch(r"\d{4}\.0[1-9]").any() else "?"
    rewrites = {r"^(\d{4})\.1$": tenths, r"^\d{4}\.\d$": "?"}
    if text.str.contains("[a-z]").any():
        rewrites |= {_WEEKDAY: "", r"(\d)(?:st|nd|rd|th|er)\b": r"\1", " de ": " "}
        rewrites |= {r"(\d)([a-z])": r"\1 \2", r"q[- ](\d)": r"q\1"}
        for number, names in enumerate(_MONTHS, start=1):
            rewrites[rf"\b(?:{names})[a-zéû]*"] = f"m{number} "
    for pattern, replacement in (rewrites | {"[-/.,:_ 年月日]+": "-"}).items():
        text = text.str.replace(pattern, replacement, regex=True)
    return text.str.removesuffix("-")


def _find_dayfirst(parts: pd.DataFrame, text: pd.Series) -> bool:
    first, second, year = (parts[name] for name in ("first", "second", "year"))
    line = first.first_valid_index()
    day_first, month_first = _assemble(year, second, first), _assemble(year, first, second)
    if day_first.count() == month_first.count() and (first != second)[day_first.notna()].any():
        raise ValueError(
            f"line {line}: dates such as {text[line]!r} may have the day or the month first; "
            "set dayfirst=True or dayfirst=False"
        )
    dayfirst = bool(day_first.count() > month_first.count())
    chosen = day_first if dayfirst else month_first
    year_first = _assemble(first, second, year)
    if year_first.count() >= chosen.count() and _span(year_first) < _span(chosen):
        raise ValueError(
            f"line {line}: dates such as {text[line]!r} may have the year first; "
            "write it with four digits, or set dayfirst= if it comes last"
        )
    return dayfirst


def _span(days: pd.Series) -> pd.Timedelta:
    return days.max() - days.min()


def _assemble(year: pd.Series, month: pd.Series | int, day: pd.Series | int) -> pd.Series:
    latest = datetime.date.today().year + 1
    year = year.where(year >= 100, latest - (latest - year) % 100)
    parts = pd.DataFrame({"year": year, "month": month, "day": day})
    possible = parts["year"].between(1600, 2199) & (parts["day"] <= 31)
    return pd.to_datetime(parts[possible], errors="coerce").reindex(parts.index)
