"""The regression at each posterior draw, with the errors' variances that the data give it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pymc_afts.gp import conditional, parameters
from pymc_afts.gp.model import GPModel, Rows
from pymc_afts.models.specification import Data, Draws
from pymc_afts.numerics.batches import Arrays, batches, size, stack, take

BATCH = 1_000_000  # Entries of each array that is held for many draws at once.


@dataclass(frozen=True, kw_only=True)
class GPFilter(GPModel):
    """`fitted` counts the first rows that set the variance's start. By default, all do."""

    def at(self, draws: Draws, draw: int, known: Arrays) -> Any:
        """The regression at one draw, given what is `known` by date."""
        v = {name: draws[name][draw, ...] for name in self.shapes} | known
        correlation = np.linalg.cholesky(v["correlation"]) if "correlation" in v else None
        return self.regression({"root": self.error_root(v, correlation)} | v)

    def regressions(self, rows: Rows, draws: Draws, fitted: int | None = None) -> Iterator[Any]:
        """Each draw's regression, with its moving variance run over the rows."""
        for some in batches(draws, rows.y.size, BATCH):
            each = [self.at(some, draw, rows.known) for draw in range(size(some))]
            if self.variance is None:
                yield from each
                continue
            drivers = stack((one.past_drivers(rows.x, rows.y) for one in each), len(each))
            start = self.first_state(rows, some, fitted)
            last, path = self.equation.on_arrays(start, drivers, some)
            for draw, one in enumerate(each):
                yield replace(one, variance=path["variance"][draw], state=take(last, draw))

    def filtering(self, rows: Rows, draws: Draws, fitted: int | None = None) -> Iterator[Any]:
        """As `regressions`, with the multipliers of t errors estimated from no later date."""
        for draw, regression in enumerate(self.regressions(rows, draws, fitted)):
            if self.has_multipliers:
                regression = conditional.reweighted(regression, rows.x, rows.y, draws["nu"][draw])
            yield regression

    def first_state(self, rows: Rows, draws: Draws, fitted: int | None = None) -> Arrays:
        """The variance starts at that of the least-squares residuals."""
        sd = parameters.data_scales(rows.x[:fitted], rows.y[:fitted])["static_sd"]
        return self.equation.start(float(sd) ** 2, draws, self.assets)

    def through(self, data: Data, later: Data | None) -> tuple[Rows, slice]:
        """The rows up to the end of `later`, and those of them that are asked about."""
        if later is None:
            return self.rows(data), slice(None)
        whole = {name: pd.concat([data[name], later[name]]) for name in data}
        return self.rows(whole), slice(len(self.scored(data)), None)
