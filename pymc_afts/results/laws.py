"""Predictive distributions by date, and the risk figures that follow from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_afts.components.mixture import Mixture
from pymc_afts.inputs.validation import tail_probability


@dataclass(frozen=True, eq=False)
class Laws:
    """`blocks` are runs of dates, each with one law for each of the `assets`, if many."""

    blocks: Sequence[Sequence[Any]]
    index: pd.Index
    assets: pd.Index | None = None

    def map(self, name: str, function: Callable[..., np.ndarray], *by_date: Any) -> Any:
        """`function(mixture, *its values of by_date)`, as a Series, or a column for each asset."""
        columns = [np.asarray(values).reshape(len(self.index), -1) for values in by_date]
        results, start = [], 0
        for block in self.blocks:
            dates = slice(start, start := start + len(block[0]))
            each = [function(law, *(c[dates, i] for c in columns)) for i, law in enumerate(block)]
            results.append(np.column_stack(each))
        return by_date_and_asset(np.vstack(results), self.index, self.assets, name)

    def mean(self) -> Any:
        return self.map("mean", Mixture.mean)

    def volatility(self) -> Any:
        return self.map("volatility", Mixture.sd)

    def quantile(self, q: float) -> Any:
        if not 0 < q < 1:
            raise ValueError(f"A quantile's probability must lie between 0 and 1, not {q}.")
        return self.map("quantile", lambda law: law.quantile(q))

    def value_at_risk(self, level: float) -> Any:
        tail_probability(level)
        return self.map("value_at_risk", lambda law: -law.quantile(level))

    def expected_shortfall(self, level: float) -> Any:
        return self.table(level)["expected_shortfall"]

    def table(self, level: float) -> dict[str, Any]:
        risk = self.value_at_risk(level)
        shortfall = self.map("expected_shortfall", lambda law, loss: -law.tail_mean(-loss), risk)
        moments = {"mean": self.mean(), "volatility": self.volatility()}
        return moments | {"value_at_risk": risk, "expected_shortfall": shortfall}


def by_date_and_asset(values: np.ndarray, index: pd.Index, assets: Any, name: str) -> Any:
    """A Series, or a column for each asset."""
    if assets is None:
        return pd.Series(values.reshape(len(index)), index, name=name)
    return pd.DataFrame(values, index, assets)


def assets_of(y: pd.Series | pd.DataFrame) -> pd.Index | None:
    return y.columns if isinstance(y, pd.DataFrame) else None
