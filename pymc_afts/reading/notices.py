"""Tell the caller what a reading may have missed."""

import logging
import os
import re
import warnings
from collections.abc import Iterable

from .columns import Column
from .names import Name, listing
from .numbers import has_unknown_unit

logger = logging.getLogger("pymc_afts")

# What Windows-1252 makes of bytes that are not ASCII.
_WESTERN = "[\x80-\u02ff\u2013-\u2122]"


def mention_unread(path: str | os.PathLike[str], columns: list[Column]) -> None:
    """Name the columns that were passed over, with a warning if they may hold values."""
    unread = {each.position: each for each in columns if not each.numeric}
    if unread:
        logger.info(
            "%s: left out, as they hold no values: %s",
            path,
            listing(each.name for each in unread.values()),
        )
    for column in unread.values():
        if column.cells.nunique() > 2 and has_unknown_unit(column.cells):
            warnings.warn(
                f"{path}: column {column.name!r} is left out, because cells such as "
                f"{column.cells.max()!r} are not plain numbers.",
                stacklevel=3,
            )


def mention_garbled(
    path: str | os.PathLike[str], names: Iterable[Name], encoding: str | None
) -> None:
    """Warn of a name that is mostly accents and signs, as no western word is."""
    texts = map(str, names if encoding is None else [])
    garbled = [text for text in texts if len(re.findall(_WESTERN, text)) >= max(2, len(text) / 2)]
    if garbled:
        warnings.warn(
            f"{path}: the name {garbled[0]!r} looks garbled; set encoding=, such as gbk or cp949.",
            stacklevel=3,
        )
