"""Guesses about what a series is: returns, prices, or another level such as a rate."""

import numpy as np
import pandas as pd

from pymc_afts.inputs import calendars
from pymc_afts.inputs.guesses import is_on, refuse, with_way_out

NO_RISK_OF_A_LEVEL = with_way_out(
    "level",
    "y looks like prices or another level, not returns, so it has no value at risk or expected "
    "shortfall. Use quantile(), or model afts.returns(prices).",
)
_PRICES = "y looks like prices, not returns. Convert it with afts.returns(prices)."
_HIGHEST_RATE = 25  # In percent: interest and unemployment rates mostly lie below.


def is_level(y: pd.Series | pd.DataFrame) -> bool:
    """Whether `y`, or any column, is no return: it wanders, or it never changes sign."""
    if isinstance(y, pd.DataFrame):
        return any(is_level(column) for _, column in y.items())
    return looks_like_prices(y) or bool(y.count() >= 20 and (y.min() >= 0 or y.max() <= 0))


def has_no_risk(y: pd.Series | pd.DataFrame) -> bool:
    """Whether a VaR of `y` is to be refused, given the guesses that are on."""
    return is_on("level") and is_level(y)


def looks_like_prices(y: pd.Series) -> bool:
    """Whether each value is close to the last, as levels are and returns are not."""
    return autocorrelation(y) > (0.6 if y.min() > 0 else 0.95)


def autocorrelation(y: pd.Series) -> float:
    centred = (y - y.mean()).dropna().to_numpy()
    return float(centred[1:] @ centred[:-1] / (centred @ centred)) if centred.any() else 0.0


def require_returns(y: pd.Series, has_ar: bool = False) -> None:
    """Refuse prices and gross returns 1 + r. With an AR term, a rate or a spread may be meant."""
    if any(_signs_of_prices(y)) if has_ar else looks_like_prices(y):
        refuse("prices", _PRICES)
    is_near_one = any(abs(y.median() / one - 1) < 0.05 for one in (1, 100))
    if y.min() > 0 and is_near_one and not looks_like_prices(y):
        refuse(
            "prices", "y looks like gross returns 1 + r. Subtract 1, or use afts.returns(prices)."
        )


def require_no_prices(y: pd.Series) -> None:
    """For a model that suits levels too: refuse only what has every sign of prices."""
    if all(_signs_of_prices(y)):
        refuse("prices", _PRICES)


def require_later_returns(y: pd.Series, later: pd.Series, what: str) -> None:
    """After returns, refuse values that are all positive and much alike."""
    later = later.dropna()
    if not y.min() < 0 < later.min() or autocorrelation(y) > 0.5:
        return
    is_flat = later.max() < 1.15 * later.min()
    is_high = len(later) >= 2 and later.min() > 10 * y.abs().mean()
    is_long = len(later) >= 20 and looks_like_prices(later)
    if is_long or (is_flat and (is_high or len(later) >= 5)):
        refuse(
            "prices",
            f"{what} looks like prices or gross returns, and returns were fitted. "
            "Convert it with afts.returns(prices).",
        )


def _signs_of_prices(y: pd.Series) -> tuple[bool, bool]:
    """For a positive level that moves in small steps: is it frequent, and too high for a rate?"""
    if y.min() <= 0 or not looks_like_prices(y) or np.log(y.dropna()).diff().abs().median() > 0.1:
        return False, False
    is_frequent = not calendars.is_dated(y.index) or calendars.usual_gap(y.index) < 8
    return is_frequent, y.median() > _HIGHEST_RATE
