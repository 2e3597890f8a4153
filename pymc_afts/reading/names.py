"""What column names mean, in the spellings and languages of common exports."""

import re
import unicodedata
from collections.abc import Iterable

type Name = str | int

_ADJUSTED = """adjclose adjustedclose adjusted closeadj closeadjusted adjcloseprice adjprice
    adjustedcloseprice adjustedprice adjclosingprice adjustedclosingprice clotureajustee"""
_CLOSE = """close closelast closeprice closingprice closing pxlast schluss schlusskurs cloture
    coursdecloture fermeture cierre chiusura fechamento slot slotkoers
    zamkniecie 收盘 收盘价 終値"""
_LAST = "price last lastprice settle zuletzt letzter kurs dernier cours ultimo precio obsvalue"
_OTHER_FIELDS = "open high low volume vol pxopen pxhigh pxlow pxvolume"

PRICES = [set(names.split()) for names in (_ADJUSTED, _CLOSE, _LAST)]  # best first
FIELDS = set(_OTHER_FIELDS.split()).union(*PRICES)

SECURITY_NUMBERS = ["permno", "permco", "gvkey"]
TICKERS = ["ticker", "symbol", "tic", "ric", "isin", *SECURITY_NUMBERS]
# These hold tickers only if the dates repeat.
POSSIBLE_TICKERS = [
    "tickers",
    "sym",
    "code",
    "name",
    "stock",
    "asset",
    "security",
    "instrument",
    "company",
    "series",
    "seriesid",
    "uniqueid",
    "id",
    "key",
    "variable",
    "currency",
]

WRONG_NAMES = "If these are not its names, set encoding= or header="

DATE_PARTS = {
    "year": {"year", "yr", "yyyy", "jahr", "annee", "ano", "anno"},
    "quarter": {"quarter", "qtr", "quartal", "trimestre"},
    "month": {"month", "mon", "mo", "mm", "monat", "mois", "mes", "mese"},
    "day": {"day", "dd", "tag", "jour", "dia", "giorno"},
    "hour": {"hour", "hh", "stunde", "heure"},
    "minute": {"minute", "minuten"},
    "second": {"second"},
}
PLAIN_DATES = {"date", "dates", "datum", "datetime", "timestamp"}
TIMES = {"time", "zeit", "uhrzeit", "heure", "hora"}
_DATES = re.compile(
    r"(.*(?<!up)date|date.*|.*datum|(open)?time(stamp|period)?(utc|ms)?|data|fecha|period|ds|dt"
    r"|caldt|unix|(dt)?yyyymm(dd)?|yearmonth)"
)
_FIELD = r"(?P<field>adj(?:usted)?[ ._]*close|adjusted|close|open|high|low|volume|price)"
_TICKER_AND_FIELD = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_FIELD}[ ._:,]+(?P<ticker>\S+)",
        rf"(?P<ticker>\S+?)[ ._:,]+{_FIELD}",
    )
]


def simplify(name: object) -> str:
    """Reduce "5. Adj. Close (USD)" to "adjclose"."""
    text = unicodedata.normalize("NFKD", str(name).casefold())
    return re.sub(r"^\d\w?\. |\((?!adj).*\)|\[.*\]|\b(usd|eur|gbp|chf)$|[\W_]", "", text)


def names_dates(name: object) -> bool:
    """Whether a column of this name holds dates, or a part of them."""
    simple = simplify(name)
    return bool(_DATES.fullmatch(simple)) or any(simple in part for part in DATE_PARTS.values())


def split_ticker(name: object) -> tuple[str, str] | None:
    """Split "SPY.Close", "Close_SPY" or "('Close', 'SPY')" into the ticker and the field."""
    if simplify(name) in FIELDS:
        return None
    text = re.sub(r"[()']", "", str(name))
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _TICKER_AND_FIELD)), None)
    return (match["ticker"], match["field"]) if match else None


def matching(names: Iterable[Name], wanted: Name | None) -> list[str]:
    """Match exactly or, failing that, in any letter case."""
    if not isinstance(wanted, str):
        return []
    texts = [name for name in names if isinstance(name, str)]
    exact = [name for name in texts if name == wanted]
    return exact or [name for name in texts if name.casefold() == wanted.strip().casefold()]


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Name the first few items, for a message of one line."""
    texts = [" ".join(str(item).split()) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest
