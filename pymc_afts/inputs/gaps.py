"""Guesses about dates: holes in a series, and later dates that do not follow on."""

import numpy as np
import pandas as pd

from pymc_afts.inputs import calendars
from pymc_afts.inputs.dates import name_dates, name_span
from pymc_afts.inputs.guesses import doubt, refuse


def name_holes(index: pd.Index, holes: np.ndarray) -> str:
    first, *others = np.flatnonzero(holes)
    return f"a gap {name_span(index[first : first + 2])}" + f" and {len(others)} more" * any(others)


def doubt_holes(index: pd.Index) -> None:
    if (holes := calendars.holes(index, index)).any():
        doubt(
            "gap",
            f"y has {name_holes(index, holes)}, taken for one period. Add its dates as NaN.",
        )


def require_following(fitted: pd.Index, later: pd.Index, what: str) -> None:
    """Refuse another frequency or a long hole, and name the few dates that are skipped."""
    if isinstance(later, pd.DatetimeIndex) and later.tz:
        later = later.tz_convert(fitted.tz)
    joined, recent = fitted[-1:].append(later), fitted[-750:]
    skipped, before = calendars.skipped(joined, fitted), calendars.skipped(recent, fitted)
    if np.median(before) == 0:
        _require_same_frequency(fitted, joined, skipped, what)
    holes = calendars.holes(joined, fitted)
    if not calendars.is_dated(fitted):
        holes = skipped > before.max()
    if holes.any():
        refuse("gap", f"{what} leaves {name_holes(joined, holes)}. The dates between are needed.")
    elif calendars.is_daily(fitted):
        _doubt_absent_days(fitted, joined, before, what)
    elif calendars.is_dated(fitted) and (before > 0).mean() < 0.05:  # Unlike trades, it is regular.
        session = calendars.season(fitted) * calendars.is_intraday(fitted)
        unusual = _unusual(skipped, before, holiday=session)
        if unusual.any():
            doubt("gap", f"{what} leaves {name_holes(joined, unusual)}, taken for a closure.")


def _require_same_frequency(
    fitted: pd.Index, joined: pd.Index, skipped: np.ndarray, what: str
) -> None:
    usual, gap = calendars.usual_gap(fitted), float(np.median(calendars.gaps(joined)))
    # Among a few dates, holidays could be the cause, unless every gap is long.
    is_coarser = np.median(skipped) >= 1 if len(skipped) > 5 else (skipped >= 2).sum() >= 2
    if is_coarser or gap < usual / 1.9:
        unit = " days" * calendars.is_dated(fitted)
        refuse(
            "frequency",
            f"{what} has another frequency: its dates are {gap:.3g}{unit} apart, and the fitted "
            f"ones {usual:.3g}.",
        )


def _unusual(skipped: np.ndarray, before: np.ndarray, holiday: int) -> np.ndarray:
    """The gaps that are longer or more frequent than this series' closures, and the first."""
    never_closes = len(before) >= 250 * max(holiday, 1) and not before.any()
    too_many = (skipped > 0).sum() > 3 + len(skipped) * (0.06 + 2 * (before > 0).mean())
    recurring = np.sort(before)[-2:].min()
    unusual = skipped > (0 if never_closes or too_many else max(recurring, holiday))
    # The dates straight after a fit are the easiest to lose, and move the forecast most.
    unusual[0] = skipped[0] > 0
    return unusual


def _doubt_absent_days(fitted: pd.Index, joined: pd.Index, before: np.ndarray, what: str) -> None:
    if not len(absent := calendars.absent_days(joined, fitted)):
        return
    absent = absent[~calendars.is_usual_holiday(absent, fitted)]
    gap = np.searchsorted(calendars.days(joined), calendars.days(absent)) - 1
    unusual = _unusual(np.bincount(gap, minlength=len(joined) - 1), before, holiday=1)
    if len(absent := absent[unusual[gap]]):
        doubt("gap", f"{what} skips {name_dates(absent)}, which the model takes for holidays.")
