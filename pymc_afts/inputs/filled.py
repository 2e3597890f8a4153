"""Guesses about the marks that filled or missing values leave in a series."""

import numpy as np
import pandas as pd

from pymc_afts.inputs.dates import name_dates, name_span
from pymc_afts.inputs.guesses import doubt, refuse

STALE_RUN = 10  # Real daily returns repeat zero up to six times.
MISSING_MARKS = (-99.99, -999.0, -9999.0)


def require_no_missing_marks(y: pd.Series, what: str) -> None:
    marked = y.isin(MISSING_MARKS)
    if marked.any() and y[marked].abs().min() > y[~marked].abs().max():
        mark, dates = y[marked].iloc[0], name_dates(y.index[marked])
        refuse("missing_mark", f"{what} is {mark} at {dates}, which usually marks a missing value.")


def require_no_stale_run(y: pd.Series, what: str, known: int = 0) -> None:
    """Refuse a run that would decide the forecast, and name an old, short one.

    The first `known` values were checked before, and count only if a run goes on from them.
    """
    values = y.to_numpy()
    edges = np.flatnonzero(np.r_[True, values[1:] != values[:-1], True])
    lengths, ends = np.diff(edges), edges[1:]
    is_stale = (lengths >= STALE_RUN) & (ends > known)
    is_recent = len(y) - ends < np.maximum(lengths, 20)
    is_grave = is_stale & (is_recent | (lengths > len(y) / 10))
    for runs, say in ((is_grave, refuse), (is_stale, doubt)):
        if runs.any():
            longest = (lengths * runs).argmax()
            run = y.iloc[edges[longest] : ends[longest]]
            say(
                "stale",
                f"{what} is {run.iloc[0]:g} on all {len(run)} dates {name_span(run.index)}. "
                "Stale prices hide risk: drop those dates.",
            )


def require_no_filled_days(y: pd.Series, what: str) -> None:
    filled = ((y == 0) | (y.diff() == 0)).to_numpy()
    weekday = np.asarray(getattr(y.index, "day_of_week", np.arange(len(y)) % 7))
    days, hits = np.bincount(weekday, y.notna()), np.bincount(weekday, filled)
    is_filled = (days >= 4) & (hits > 0.9 * days)
    # Where the other days are mostly still as well, trading is thin: nothing was filled.
    if is_filled.any() and hits[~is_filled].sum() < 0.5 * days[~is_filled].sum():
        refuse(
            "weekends",
            f"{what} does not move on the same day of every week, so weekends were probably "
            "filled forward. That fakes fat tails: keep only trading days.",
        )


def too_many_zeros(y: pd.Series, what: str) -> str | None:
    """What is wrong, if much of the series is zero, or most of its end."""
    is_zero = y.dropna() == 0
    for part, most in ((is_zero, 1 / 3), (is_zero.iloc[-100:], 0.5)):
        if part.mean() > most and part.sum() >= 15:
            return (
                f"{what} is zero on {part.mean():.0%} of the dates {name_span(part.index)}. So "
                "many zeros make the tails look fat and the risk low: use longer periods."
            )
    return None
