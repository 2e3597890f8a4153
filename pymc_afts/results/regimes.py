"""Tables of regimes: their probabilities, paths, episodes, durations and means."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pymc_afts.inputs.validation import one_of, whole_number
from pymc_afts.models.specification import Draws, Source, Specification
from pymc_afts.numerics.batches import size, take
from pymc_afts.summaries.draws import affordable, band


def probabilities(source: Source, draws: Draws, kind: str, prob: float | None) -> pd.DataFrame:
    spec, dates = _with_regimes(source), source.spec.scored(source.data)
    one_of(kind, "kind", ("predicted", "filtered", "smoothed"))
    laws = spec.regime_laws(
        source.data, affordable(draws, 2 * len(dates) * spec.regime_count), kind
    )
    if prob is None:
        return pd.DataFrame(laws.mean(axis=0), dates).rename_axis(columns="regime")
    bands = {k: band(laws[..., k], dates, prob) for k in range(spec.regime_count)}
    return pd.concat(bands, axis=1, names=["regime"])


def paths(source: Source, draws: Draws, count: int, rng: np.random.Generator) -> pd.DataFrame:
    spec, dates = _with_regimes(source), source.spec.scored(source.data)
    count = whole_number(count, "draws", 1, 20_000_000 // len(dates))
    chosen = take(draws, rng.integers(size(draws), size=count))
    laws = spec.regime_laws(source.data, chosen, "smoothed", rng)
    return pd.DataFrame(laws.argmax(axis=-1).T, dates).rename_axis(columns="draw")


def episodes(smoothed: pd.DataFrame, regime: int | None) -> pd.DataFrame:
    if regime is not None:
        whole_number(regime, "regime", 0, smoothed.shape[1] - 1)
    dates = pd.DataFrame({"regime": smoothed.idxmax(axis=1), "probability": smoothed.max(axis=1)})
    dates["date"] = dates.index
    spells = dates.groupby((dates["regime"].diff() != 0).cumsum().to_numpy()).agg(
        regime=("regime", "first"),
        start=("date", "first"),
        end=("date", "last"),
        length=("date", "size"),
        probability=("probability", "mean"),
    )
    return (spells if regime is None else spells[spells["regime"] == regime]).reset_index(drop=True)


def durations(draws: Draws, quantiles: Sequence[float]) -> pd.DataFrame:
    if "transition" not in draws:
        raise ValueError("Only a Markov-switching model has durations.")
    return _quantiles(1 / (1 - np.diagonal(draws["transition"], axis1=1, axis2=2)), quantiles)


def means(source: Source, draws: Draws, quantiles: Sequence[float]) -> pd.DataFrame:
    return _quantiles(_with_regimes(source).regime_means(source.data, draws), quantiles)


def _quantiles(values: np.ndarray, quantiles: Sequence[float]) -> pd.DataFrame:
    """A quantile is NaN if the draws with no value could be all that lie beyond it."""
    table = pd.DataFrame(values).quantile(list(quantiles)).T
    tails = np.minimum(quantiles, np.subtract(1, quantiles))
    table = table.mask(np.isnan(values).mean(axis=0)[:, None] > tails)
    return table.rename_axis(index="regime", columns="quantile")


def _with_regimes(source: Source) -> Specification:
    if not source.spec.regime_count:
        raise ValueError(f"This model has no regimes: it is {source.spec.title}.")
    return source.spec
