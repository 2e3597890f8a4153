"""The guess that later values are in other units than the fitted ones."""

import numpy as np
import pandas as pd

from pymc_afts.inputs.guesses import refuse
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
