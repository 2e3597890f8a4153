"""What the caller says about a file. None leaves the matter to the file's own contents."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .names import Name


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords that `read_series` and `read_table` share."""

    encoding: str | None
    sheet: Name | None
    header: int | Sequence[int] | None
    date_column: Name | Sequence[Name] | None
    date_format: str | None
    dayfirst: bool | None
    ticker_column: Name | None
    decimal: str | None
    na_values: str | float | Sequence[str | float] | None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if not all(pd.api.types.is_integer(row) and row >= 0 for row in as_list(self.header)):
            raise ValueError(f"header= takes the position of a row, from 0, not {self.header!r}")
        if self.date_format is None:
            return
        if not re.search("%[YyG]", self.date_format):
            raise ValueError(f"date_format= needs a year, %Y or %y, and is {self.date_format!r}")
        if self.dayfirst is not None:
            raise ValueError("date_format= already says whether the day is first; give only one")
        if self.date_column is False:
            raise ValueError("date_format= has no use with date_column=False")


def as_list(option: Any) -> list[Any]:
    """Return the values of an option that takes none, one or several."""
    if option is None:
        return []
    return list(option) if pd.api.types.is_list_like(option) else [option]
