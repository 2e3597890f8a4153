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
from pymc_afts.results import statistics
from pymc_afts.results.laws import Laws, assets_of


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """The predictive law of each date given all earlier ones, from `Fit.predict` or `backtest`.

    Each law is a mixture over posterior draws, and the figures are computed from it exactly.
    Results are labelled by the date predicted, with a column for each asset if there are many.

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

    @classmethod
    def of(cls, source: Source, draws: Draws, later: Data) -> Self:
        spec, y = source.spec, later["y"]
        terms = spec.log_likelihood(source.data, draws, later)
        log_score = pd.Series(logsumexp(terms, 0, 1 / len(terms)), y.index, name="log_score")
        laws = Laws([spec.one_step(source.data, draws, later)], y.index, assets_of(y))
        return cls(y, log_score, laws, spec.hedged(source.data, draws, later))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        y = pd.concat([part.y for part in parts])
        blocks = [block for part in parts for block in part.laws.blocks]
        hedged = {
            kind: pd.concat([part.hedged[kind] for part in parts]) for kind in parts[0].hedged
        }
        log_score = pd.concat([part.log_score for part in parts])
        return cls(y, log_score, Laws(blocks, y.index, assets_of(y)), hedged)

    @cached_property
    def pit(self) -> Any:
        """The predicted probability of a value below `y`: uniform, if the model is right."""
        return self.laws.map("pit", Mixture.cdf, self.y)

    @cached_property
    def crps(self) -> Any:
        """The continuous ranked probability score, from 1,000 simulated values. Lower is better."""
        import scoringrules

        def score(law: Mixture, y: np.ndarray) -> np.ndarray:
            values = law.sample(np.random.default_rng(0), count=1000)
            return scoringrules.crps_ensemble(y, values, estimator="pwm")

        return self.laws.map("crps", score, self.y)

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
        return self.laws.value_at_risk(level)

    def expected_shortfall(self, level: float = 0.025) -> Any:
        """The mean loss beyond the value at risk, as a positive number."""
        return self.laws.expected_shortfall(level)

    def breaches(self, level: float = 0.01) -> Any:
        """Whether the loss exceeded the value at risk."""
        return self.pit < tail_probability(level)

    def summary(self, level: float = 0.01, es_level: float = 0.025) -> pd.DataFrame:
        """Scores, and the p-values of tests of the VaR at `level` and the ES at `es_level`."""
        levels = tail_probability(level), tail_probability(es_level)
        names = ["value"] if self.laws.assets is None else self.laws.assets
        columns = [self._statistics(position, *levels) for position in range(len(names))]
        return pd.DataFrame(columns, names, dtype=object).T

    def to_frame(self, level: float = 0.01) -> pd.DataFrame:
        """Each date's value beside its prediction, with the VaR and ES at `level`."""
        columns = {"y": self.y, "pit": self.pit, **self.laws.table(level)}
        table = pd.concat(columns, axis=1)
        table["log_score"] = self.log_score
        return table

    def text(self, level: float = 0.01) -> str:
        """The summary, ready to print."""
        return self._readable(level).to_string()

    def plot(self, level: float = 0.01, ax: Any = None, units: str | None = None) -> Any:
        """The value at risk with its breaches."""
        from pymc_afts import plots

        return plots.value_at_risk(self, level, ax, units)

    def _statistics(self, position: int, level: float, es_level: float) -> dict[str, Any]:
        def column(values: Any) -> np.ndarray:
            return values.to_numpy().reshape(len(values), -1)[:, position]

        pit = column(self.pit)
        breaches = pit < level
        row = {
            "dates": len(pit),
            "log_score": self.log_score.mean(),
            "crps": column(self.crps).mean(),
            "level": level,
            "breaches": int(breaches.sum()),
            "expected_breaches": level * len(pit),
            "breach_rate": breaches.mean(),
            "kupiec_p": statistics.kupiec(breaches, level),
            "christoffersen_p": statistics.christoffersen(breaches),
            "basel_zone": statistics.basel_zone(breaches, level),
            "es_level": es_level,
            "es_test_p": statistics.du_escanciano(pit, es_level),
        }
        for kind, hedged in self.hedged.items():
            row[f"hedge_effectiveness_{kind}"] = 1 - column(hedged).var() / column(self.y).var()
        return row

    def _readable(self, level: float = 0.01) -> pd.DataFrame:
        return self.summary(level).map(lambda v: f"{v:.4g}" if isinstance(v, float) else v)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self._readable().to_html(border=0)
