"""Guesses about single large moves: splits, slipped decimal points and wild values."""

import numpy as np
import pandas as pd

from pymc_afts.inputs.dates import name_dates
from pymc_afts.inputs.guesses import doubt, refuse

NEIGHBOURS = 60
DECIMAL_SIZE = 0.05
"""Returns whose mean size is below this are taken for decimals, and others for percent."""

_RATIOS = np.log([*range(2, 11), 12, 15, 20, 25, 30, 40, 50, 100, 1000])
_SPLITS = np.r_[-np.log(1.5), -_RATIOS, _RATIOS]
_SPLIT_SIZE = 25  # In usual moves. Apple's real halving in September 2000 was 22.
_WILD_SIZE = 60  # The franc's jump in January 2015 was under 30 of the moves that followed.
_HUGE = np.log(20)


def require_no_spike(prices: pd.Series) -> None:
    """Refuse a twenty-fold jump that soon reverses, or is too near an end to tell."""
    jumps = np.diff(np.log(prices.to_numpy()))
    huge = np.flatnonzero(np.abs(jumps) > _HUGE)
    for i in huge:
        reverses = (jumps[huge[(huge > i) & (huge <= i + 5)]] * jumps[i] < 0).any()
        if reverses or i == 0 or i >= len(jumps) - 5:
            date = name_dates(prices.index[[i + (reverses or i > 0)]])
            problem = f"The price at {date} is a spike, and is probably a slipped decimal point."
            refuse("spike", problem)


def doubt_price_jumps(log_returns: pd.Series, what: str) -> None:
    moves = log_returns.dropna()
    if len(dates := moves.index[_is_split(moves, moves) | (moves.abs() > _HUGE)]):
        doubt("split", split_message(dates, what))


def doubt_jumps(y: pd.Series, what: str, new: pd.Index) -> None:
    """Name the `new` dates whose value is that of a split, or is wild."""
    found = splits(y)
    if len(dates := found.intersection(new)):
        doubt("split", split_message(dates, what))
    if len(dates := _wild(y.dropna()).difference(found).intersection(new)):
        doubt(
            "outlier",
            f"{what} at {name_dates(dates)} is over {_WILD_SIZE} times the size of the values "
            "around it, and may be an error.",
        )


def splits(y: pd.Series) -> pd.Index:
    """The dates on which `y`, as a log or a simple return, divides the price by a round number."""
    y = y.dropna() if y.min() < 0 else y.iloc[:0]
    y = y if y.abs().mean() < DECIMAL_SIZE else y / 100
    return y.index[_is_split(y, y) | _is_split(y, np.log1p(y.where(y > -1)))]


def split_message(dates: pd.Index, what: str) -> str:
    return (
        f"{what} jumps at {name_dates(dates)} as an unadjusted split or a change of units would. "
        "That inflates the risk: use adjusted prices."
    )


def _is_split(moves: pd.Series, log_returns: pd.Series) -> np.ndarray:
    """Whether a move dwarfs those around it, and is an ordinary one away from a split."""
    size = moves.abs().where(moves != 0)
    window = size.rolling(2 * NEIGHBOURS + 1, min_periods=10, center=True)
    around = (window.sum() - size) / (window.count() - 1)
    # A crash leaves large moves in its wake, and a split does not.
    wake = size[::-1].rolling(10, min_periods=1).mean().shift()[::-1]
    is_split = (size > _SPLIT_SIZE * around.mask(wake > 1.3 * around, wake)).to_numpy(copy=True)
    misses = np.abs(log_returns.to_numpy()[is_split, None] - _SPLITS).min(axis=1)
    is_split[is_split] = misses < 4 * around[is_split]
    return is_split


def _wild(y: pd.Series) -> pd.Index:
    """The dates whose value dwarfs both those before it and those after."""
    size = y.abs()
    before, after = (
        side.rolling(NEIGHBOURS, min_periods=5).mean().shift().to_numpy()
        for side in (size, size[::-1])
    )
    usual = np.fmax(before, after[::-1])
    may_be_a_crash = (y < 0) & np.isnan(after[::-1])
    return y.index[(size > _WILD_SIZE * usual) & (usual > 0) & ~may_be_a_crash]
