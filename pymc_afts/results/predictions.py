"""One-step predictions beside what happened, and the backtest statistics of the two."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from pymc_afts.components.mixture import Mixture
from pymc_afts.inputs.validation import tail_probability
from pymc_afts.models.specification import Data, Draws, Source
from pymc_afts.results import betas
from pymc_afts.results.labels import Labels
from pymc_afts.results.laws import Laws, assets_of
from pymc_afts.summaries import statistics


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """The predictive law of each date given all earlier ones, from `Fit.predict` or `backtest`.

    Each law is a mixture over posterior draws, and the figures are computed from it exactly.
    Results are labelled by the date predicted, with a column for each asset if there are many.
    A date that was not observed has no score or PIT, and counts in no statistic.

    Attributes
    ----------
    y : Series or DataFrame
        What happened.
    log_score : Series
        The log predictive density of `y`. Higher is better.

    Examples
    --------
    >>> scored = afts.fit(afts.garch(y[:-250])).predict(y[-250:])
    >>> breaches = scored.y < -scored.value_at_risk(0.01)
    """

    y: pd.Series | pd.DataFrame
    log_score: pd.Series
    laws: Laws
    hedged: dict[str, pd.Series | pd.DataFrame] = field(default_factory=dict)
    """For a beta model, `y` less its hedge, by the kind of beta used."""
    labels: Labels = field(default_factory=Labels)
    beta_moments: pd.DataFrame | None = None
    """For a beta model, the predicted mean and sd of each beta."""

    @classmethod
    def of(cls, source: Source, draws: Draws, later: Data) -> Self:
        spec, y = source.spec, later["y"]
        terms = spec.log_likelihood(source.data, draws, later)
        log_score = pd.Series(logsumexp(terms, 0, 1 / len(terms)), y.index, name="log_score")
        laws = Laws([spec.one_step(source.data, draws, later)], y.index, assets_of(y))
        log_score = log_score.where(pd.DataFrame(y).notna().any(axis=1))
        moments, hedged = betas.of_later_dates(source, draws, later)
        return cls(y, log_score, laws, hedged, Labels.of(source), moments)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        y = pd.concat([part.y for part in parts])
        blocks = [block for part in parts for block in part.laws.blocks]
        hedged = {
            kind: pd.concat([part.hedged[kind] for part in parts]) for kind in parts[0].hedged
        }
        log_score = pd.concat([part.log_score for part in parts])
        moments = pd.concat([part.beta_moments for part in parts]) if hedged else None
        laws = Laws(blocks, y.index, assets_of(y))
        return cls(y, log_score, laws, hedged, parts[0].labels, moments)

    @cached_property
    def pit(self) -> Any:
        """The predicted probability of a value below `y`: uniform, if the model is right."""
        return self.laws.map("pit", Mixture.cdf, self.y).where(self.y.notna())

    @cached_property
    def crps(self) -> Any:
        """The continuous ranked probability score, from 1,000 simulated values. Lower is better."""
        import scoringrules

        def score(law: Mixture, y: np.ndarray) -> np.ndarray:
            values = law.sample(np.random.default_rng(0), count=1000)
            return scoringrules.crps_ensemble(y, values, estimator="pwm")

        return self.laws.map("crps", score, self.y).where(self.y.notna())

    def mean(self) -> Any:
        """The predictive mean."""
        return self.laws.mean()

    def volatility(self) -> Any:
        """The predictive standard deviation."""
        return self.laws.volatility()

    def quantile(self, q: float) -> Any:
        """The value that `y` falls below with probability `q`."""
        return self.laws.quantile(q)

    def value_at_risk(self, level: float = 0.01) -> Any:
        """The loss exceeded with probability `level`, as a positive number."""
        self.labels.require_returns()
        return self.labels.figure(self.laws.value_at_risk(level), "value_at_risk", level=level)

    def expected_shortfall(self, level: float = 0.025) -> Any:
        """The mean loss beyond the value at risk, as a positive number."""
        self.labels.require_returns()
        shortfall = self.laws.expected_shortfall(level)
        return self.labels.figure(shortfall, "expected_shortfall", level=level)

    def breaches(self, level: float = 0.01) -> Any:
        """Whether the loss exceeded the value at risk. False on a date that was not observed."""
        self.labels.require_returns()
        return self.pit < tail_probability(level)

    def betas(self, prob: float = 0.9) -> pd.DataFrame:
        """Each beta given the dates before: its mean, and a normal law's central interval."""
        if self.beta_moments is None:
            raise ValueError("These predictions have no betas. See afts.gp_beta.")
        return betas.normal_bands(self.beta_moments, prob)

    def summary(self, level: float = 0.01, es_level: float = 0.025) -> pd.DataFrame:
        """Scores, and the p-values of tests of the VaR at `level` and the ES at `es_level`.

        `basel_zone` is that of the last 250 dates, and `worst_basel_zone` of any 250 in a row.
        """
        tails = tail_probability(level), tail_probability(es_level)
        names = ["value"] if self.laws.assets is None else self.laws.assets
        columns = [self._statistics(position, *tails) for position in range(len(names))]
        return pd.DataFrame(columns, names, dtype=object).T.rename_axis(columns=self.labels.words())

    def to_frame(self, level: float = 0.01) -> pd.DataFrame:
        """Each date's value beside its prediction, with the VaR and ES and their `level`."""
        columns = {"y": self.y, "pit": self.pit}
        if self.labels.of_level:
            moments = {"mean": self.mean(), "volatility": self.volatility()}
            return self.labels.table(columns | moments, log_score=self.log_score)
        figures = columns | self.laws.table(level)
        return self.labels.table(figures, log_score=self.log_score, level=level)

    def text(self, level: float = 0.01) -> str:
        """The summary, ready to print."""
        return self._readable(level).to_string()

    def plot(self, level: float = 0.01, ax: Any = None, units: str | None = None) -> Any:
        """The value at risk with its breaches."""
        from pymc_afts import plots

        return plots.value_at_risk(self, level, ax, units)

    def _statistics(self, position: int, level: float, es_level: float) -> dict[str, Any]:
        def column(values: Any) -> pd.Series:
            return pd.DataFrame(values).iloc[:, position].dropna()

        pit = column(self.pit).to_numpy()
        row = {
            "dates": len(pit),
            "log_score": self.log_score.mean(),
            "crps": column(self.crps).mean(),
        }
        if len(pit) and not self.labels.of_level:
            row |= _risk_statistics(pit, level, es_level)
        for kind, hedged in self.hedged.items():
            row[f"hedge_effectiveness_{kind}"] = 1 - column(hedged).var() / column(self.y).var()
        return row

    def _readable(self, level: float = 0.01) -> pd.DataFrame:
        return self.summary(level).map(lambda v: f"{v:.4g}" if isinstance(v, float) else v)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self._readable().to_html(border=0)


def _risk_statistics(pit: np.ndarray, level: float, es_level: float) -> dict[str, Any]:
    breaches = pit < level
    return {
        "level": level,
        "breaches": int(breaches.sum()),
        "expected_breaches": level * len(pit),
        "breach_rate": breaches.mean(),
        "kupiec_p": statistics.kupiec(breaches, level),
        "christoffersen_p": statistics.christoffersen(breaches),
        "basel_zone": statistics.basel_zone(breaches, level),
        "worst_basel_zone": statistics.worst_basel_zone(breaches, level),
        "es_level": es_level,
        "es_test_p": statistics.du_escanciano(pit, es_level),
    }
