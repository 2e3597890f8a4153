"""Keep `pm.set_data` off a factory's data."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from pytensor.tensor.sharedvar import TensorSharedVariable


class ReadOnly(TensorSharedVariable):
    """A `pm.Data` that refuses other values. PyMC keeps the class when it clones a model."""

    def set_value(self, new_value: Any, borrow: bool = False) -> None:
        if not np.array_equal(new_value, self.get_value(borrow=True), equal_nan=True):
            raise ValueError(
                f"{self.name} cannot be changed: the model's priors, start-up and dates all come "
                "from the data that it was built on. Call the factory again with the new data."
            )


def make_read_only(data: Iterable[TensorSharedVariable]) -> None:
    for variable in data:
        variable.__class__ = ReadOnly
