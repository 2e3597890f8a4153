"""Have Numba take a damaged file in its cache for a missing one, which it then writes anew."""

from collections.abc import Callable
from functools import wraps
from pickle import UnpicklingError
from typing import Any

from numba.core.caching import IndexDataCacheFile


def heal_on_reading() -> None:
    """This is done for the class, since PyTensor makes most of the caches that a fit reads."""
    IndexDataCacheFile._load_index = _or_else(IndexDataCacheFile._load_index, dict)
    IndexDataCacheFile._load_data = _or_else(IndexDataCacheFile._load_data, lambda: None)


def _or_else(read: Callable, missing: Callable[[], Any]) -> Callable:
    @wraps(read)
    def tolerant(*arguments: Any) -> Any:
        try:
            return read(*arguments)
        except (UnpicklingError, EOFError):
            return missing()

    return tolerant
