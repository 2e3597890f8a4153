"""From a command's file and options to series, models and fits."""

import json
import logging
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pymc_afts as afts
from pymc_afts.cli.options import MODELLING, READING, SAMPLING

logger = logging.getLogger("pymc_afts")
_OF_ANY_FILE = ("field", "dayfirst", "decimal", "sheet", "encoding", "na_values")
_PERCENT = {"log": "log return, %", "simple": "simple return, %", "difference": "price change"}


@dataclass
class Job:
    """One file of prices or returns, or one saved fit, with the options given for it."""

    file: Path
    options: dict[str, Any]
    units: str | None = None

    @cached_property
    def saved(self) -> Any:
        """The fit in the file, or None if it holds data."""
        with self.file.open("rb") as stream:
            if stream.read(4) != b"\x89HDF" and self.file.suffix != ".nc":
                return None
        about_data = (*MODELLING, *READING, "model", "column", "holds", "kind", "extra", "factor")
        self.refuse(*about_data, "factors")
        fit = afts.load(self.file)
        self._describe(fit.y, f"the saved {fit.source.spec.title}, in the units it was fitted in")
        return fit

    @cached_property
    def y(self) -> Any:
        return self.saved.y if self.saved else self._read(self.file, self.options["column"])

    def factory(self, model: str | None) -> tuple[Callable, dict[str, Any]]:
        """The factory, and its keywords."""
        if self.saved:
            source = self.saved.standalone
            return partial(_rebuild, source.spec), {
                k: v for k, v in source.data.items() if k != "y"
            }
        keywords = self.given(*MODELLING) | dict(map(_keyword, self.options["extra"]))
        keywords["check_data"] = self.check_data
        if self.units and self.check_data is not False:  # `returns` has named any split.
            given = {} if self.check_data is True else self.check_data
            keywords["check_data"] = given | {"split": False}
        if self._factors is not None:
            keywords["x"] = self._factors
        elif model == "gp_beta":
            raise ValueError("gp_beta needs --factors, or --factor columns of the same file.")
        return getattr(afts, model or "gjr_garch"), keywords

    def fit(self, model: str | None) -> Any:
        if self.saved:
            self.refuse(*SAMPLING[:-2])
            return self.saved
        y, (factory, keywords) = self.y, self.factory(model)
        built = factory(y, **keywords)
        logger.info("Fitting %s", factory.__name__)
        return afts.fit(built, **self.sampling)

    @property
    def check_data(self) -> Any:
        """False after --no-check-data, or else as in --set 'check_data={"stale": false}'."""
        given = dict(map(_keyword, self.options["extra"])).get("check_data", True)
        return False if self.options["no_check_data"] else given

    @property
    def sampling(self) -> dict[str, Any]:
        return self.given(*SAMPLING) | {
            "progressbar": sys.stderr.isatty() and not self.options["quiet"]
        }

    def given(self, *names: str) -> dict[str, Any]:
        return {
            name: self.options[name] for name in names if self.options.get(name) not in (None, ())
        }

    def refuse(self, *names: str) -> None:
        if unused := self.given(*names):
            flag = next(iter(unused)).replace("_", "-").replace("extra", "set")
            raise ValueError(f"{self.file} is a saved fit, so --{flag} would have no effect.")

    @cached_property
    def _factors(self) -> Any:
        import pandas as pd

        from pymc_afts.inputs.guesses import checking, refuse

        path, names = self.options["factors"], self.options["factor"]
        if not path and not names:
            return None
        series = [self._read(path or self.file, name, is_y=False) for name in names or [None]]
        for factor in series:
            if self.units and factor.std() < self.y.std() / 50:
                with checking(self.check_data):
                    refuse(
                        "units",
                        f"The factor {factor.name!r} is far smaller than the returns, which are "
                        f"in {self.units}. Give it in the same units.",
                    )
        return pd.concat(series, axis=1, sort=True)

    def _read(self, path: Path, column: str | None, is_y: bool = True) -> Any:
        from pymc_afts.inputs.levels import looks_like_prices

        # Where the dates and the header lie is said of FILE alone.
        reading = self.given(*(READING if path == self.file else _OF_ANY_FILE))
        try:
            series = afts.read_series(path, column, **reading)
        except ValueError:
            if not (column or "").isdigit():
                raise
            series = afts.read_series(path, int(column or 0), **reading)
        holds, kind = self.options["holds"] if is_y else None, self.options["kind"]
        if holds == "returns" and kind:
            raise ValueError("--kind is for prices, and --holds says that these are returns.")
        if not (
            holds == "prices" or (not holds and (looks_like_prices(series) or (is_y and kind)))
        ):
            self._describe(series, "taken as returns, in the file's units")
            return series
        kind = kind or "log"
        series = afts.returns(series, kind, kind != "difference", check_data=self.check_data)
        self._describe(series, f"prices turned into returns; units: {_PERCENT[kind]}")
        self.units = _PERCENT[kind] if is_y else self.units
        return series

    @staticmethod
    def _describe(y: Any, how: str) -> None:
        first, last = y.index[[0, -1]].astype(str)
        name = y.name if y.ndim == 1 else list(y.columns)
        label = "The series" if name is None else f"Column {name!r}"
        logger.info("%s, %s to %s (%d values): %s", label, first, last, len(y), how)


def _rebuild(spec: Any, y: Any, **regressors: Any) -> Any:
    return spec.build({"y": y, **regressors}, nested=False)


def _keyword(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"--set takes KEY=VALUE, not {text!r}.")
    try:
        return key, json.loads(value)
    except json.JSONDecodeError:
        if value in ("True", "False", "None"):
            raise ValueError(f"--set takes JSON: write true, false or null, not {value}.") from None
        return key, value
