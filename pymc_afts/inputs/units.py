"""What kind of returns a series holds, as `afts.returns` marked it.

pandas carries `attrs` through arithmetic, so the mark also lists hashes of some of the values.
It is believed only while the series still holds them, as they were or moved by a factor of 100.
"""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_KEY, _STRIDE = "pymc_afts", 8


@dataclass(frozen=True)
class Units:
    kind: str
    """"log", "simple" or "difference"."""
    percent: bool

    def __str__(self) -> str:
        name = "price change" if self.kind == "difference" else f"{self.kind} return"
        return f"{name}, %" if self.percent else name

    @property
    def whole(self) -> float:
        """The return that doubles a holding, if simple."""
        return 100.0 if self.percent else 1.0


def marked[T: Any](y: T, units: Units | None) -> T:
    """A copy of `y` that says that it is in these units."""
    y = y.copy(deep=False)
    y.attrs.pop(_KEY, None)
    if units:
        hashes = _hashes(y.to_numpy() / units.whole)[::_STRIDE]
        y.attrs[_KEY] = {"kind": units.kind, "hashes": b64encode(hashes.tobytes()).decode()}
    return y


def units_of(y: pd.Series | pd.DataFrame) -> Units | None:
    if not (mark := y.attrs.get(_KEY)):
        return None
    known = np.frombuffer(b64decode(mark["hashes"]), "<u4")
    for units in (Units(mark["kind"], False), Units(mark["kind"], True)):
        hashes = _hashes(y.to_numpy() / units.whole)
        if np.isin(hashes, known).sum() > len(hashes) / (4 * _STRIDE):
            return units
    return None


def _hashes(values: np.ndarray) -> np.ndarray:
    """Of each two successive moves, in few enough digits to survive a change of scale."""
    moves = values.T[np.isfinite(values.T) & (values.T != 0)].astype("<f4")
    pairs = np.column_stack([moves[:-1], moves[1:]]).view("<u8")
    return pd.util.hash_array(pairs.ravel()).astype("<u4")
