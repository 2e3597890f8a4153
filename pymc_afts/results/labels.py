"""What figures are measured in and take as known, stated on the tables that hold them."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from pymc_afts.inputs import levels
from pymc_afts.inputs.units import Units, units_of
from pymc_afts.models.specification import Source


@dataclass(frozen=True)
class Labels:
    units: Units | None = None
    given: str = ""
    of_level: bool = False
    """Whether y is a level, such as a price or a rate: it has quantiles, but no loss."""

    @classmethod
    def of(cls, source: Source) -> Self:
        y = source.data["y"]
        return cls(units_of(y), source.spec.given(source.data), levels.has_no_risk(y))

    def words(self, cumulative: bool = False, name: str | None = None) -> str:
        """The units, or else `name`; how a total is formed; and what is given."""
        total = "compounded" if self.units and self.units.kind == "simple" else "summed"
        words = str(name or self.units or "units of the data"), total * cumulative, self.given
        return "; ".join(filter(None, words))

    def require_returns(self) -> None:
        if self.of_level:
            raise ValueError(levels.NO_RISK_OF_A_LEVEL)

    def figure(self, values: Any, name: str, cumulative: bool = False, **levels: float) -> Any:
        """One figure by date, with its units and level in `attrs`. What is given is in its name."""
        if values.ndim == 1 or self.given:
            name = f"{name}, {self.given}" if self.given else name
            values = values.rename(name) if values.ndim == 1 else values.rename_axis(columns=name)
        values.attrs = {"units": self.words(cumulative), **levels}
        return values

    def table(self, columns: dict[str, Any], cumulative: bool = False, **rest: Any) -> pd.DataFrame:
        """Figures side by side under their units, and then the `rest`, which have no assets."""
        table = pd.concat(columns, axis=1)
        blanks = ("",) * (table.columns.nlevels - 1)
        for name, values in rest.items():
            table[(name, *blanks) if blanks else name] = values
        return table.rename_axis(columns=[self.words(cumulative), *table.columns.names[1:]])
