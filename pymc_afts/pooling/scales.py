"""How far a short series' standard deviation may lie from the one that a long record would give.

Default priors are multiples of it. Long series alone would teach the population that a variance
settles at the sample's, which 60 calm dates would then be held to.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

_LONGEST = 20


def scale_errors(series: Sequence[pd.Series]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and sd of each one's error in log scale, from equal spans of longer series."""
    seen = [y.dropna() for y in series]
    records = sorted(seen, key=len)[-_LONGEST:]

    @cache
    def spans(dates: int) -> pd.DataFrame:
        longer = [_errors(y, dates) for y in records if len(y) > dates]
        return pd.concat(longer, axis=1, sort=False) if longer else pd.DataFrame()

    mean, sd = np.transpose([_given_the_others(spans(len(y)), y.index[-1]) for y in seen])
    return mean, sd


def _errors(y: pd.Series, dates: int) -> pd.Series:
    """Of each span, by its last date."""
    ratios = (y / y.std(ddof=0)).rolling(dates).std(ddof=0)
    return np.log(ratios[ratios > 1e-6])  # A span with no move would have been refused.


def _given_the_others(errors: pd.DataFrame, last: object) -> tuple[float, float]:
    """Calm and storms are partly shared, so the others' errors on these dates tell of ours."""
    if errors.empty:
        return 0.0, 0.0
    every = errors.stack().dropna()
    mean, sd = every.mean(), every.std(ddof=0)
    now = errors.reindex([last]).stack().dropna()
    pairs = errors.corr().to_numpy()[np.triu_indices(errors.shape[1], 1)]
    if now.empty or np.isnan(pairs).all():
        return mean, sd
    shared = np.clip(np.nanmean(pairs), 0, 1)
    weight = shared * len(now) / (1 + shared * (len(now) - 1))
    return mean + weight * (now.mean() - mean), sd * np.sqrt(1 - shared * weight)
