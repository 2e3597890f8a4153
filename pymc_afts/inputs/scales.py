"""Guesses about units: those of later values, and a change within a series."""

import numpy as np
import pandas as pd

from pymc_afts.inputs.dates import name_dates
from pymc_afts.inputs.guesses import doubt, refuse
from pymc_afts.inputs.jumps import DECIMAL_SIZE
from pymc_afts.inputs.levels import autocorrelation


def require_same_units(fitted: pd.Series, later: pd.Series, what: str) -> None:
    """Percent and decimals differ a hundredfold, and the worst weeks from calm ones by 25."""
    before, after = _nonzero(fitted), _nonzero(later)[:20]
    if not len(before) or not len(after):
        return
    is_like_returns = before.min() < 0 and autocorrelation(fitted) < 0.5
    before = np.abs(before)
    ratio = np.median(np.abs(after)) / np.median(before[-250:])
    if (
        _too_large(before, after)
        or (len(after) >= 5 and ratio < 1 / 30)
        or (is_like_returns and _all_too_small(before, np.abs(after)))
    ):
        problem = f"{what} is {ratio:.3g} times the size of the fitted values. Are the units alike?"
        refuse("units", problem)


def doubt_change_of_units(y: pd.Series, what: str, new: pd.Index) -> None:
    """Name a `new` date on which the size of `y` changes for good, by more than a broken peg's."""
    sizes = np.log(y[y.abs() > 0].abs()).rolling(20).mean()
    changes = (sizes.shift(-19) - sizes.shift()).reindex(new).dropna()
    if len(changes) and changes.abs().max() > np.log(55):
        date = changes.index[[changes.abs().argmax()]]
        doubt(
            "units",
            f"{what} becomes {np.exp(changes.loc[date].item()):.3g} times its size at about "
            f"{name_dates(date)}. Are the units alike?",
        )


def _too_large(before: np.ndarray, after: np.ndarray) -> bool:
    usual, largest = before[-250:].mean(), np.quantile(before, 0.999)
    size, are_decimals = np.quantile(np.abs(after), 0.5, method="lower"), usual < DECIMAL_SIZE
    if len(after) == 1:
        may_be_a_crash = -(0.4 if are_decimals else 100) < after[0] < 0
        return size > max(40 * usual, 3 * largest) and not may_be_a_crash
    # Returns in decimals do not stay above 0.25, and most in percent do.
    return size > max(largest, usual * (25 if are_decimals and size > 0.25 else 40))


def _all_too_small(before: np.ndarray, after: np.ndarray) -> bool:
    """A few real returns can all be tiny by chance, so the fewer, the smaller they must be."""
    usual = min(before[-250:].mean(), before[-20:].mean())
    if len(np.unique(after)) < 3 or usual < DECIMAL_SIZE:
        return False
    return after.max() < usual / (25 if len(after) == 3 else 7)


def _nonzero(values: pd.Series) -> np.ndarray:
    return values[values.abs() > 0].to_numpy()
