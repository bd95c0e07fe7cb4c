"""Tells the datasets with a row for each record from side datasets, such as class names.

A file does not say which is which. A dataset that has lost rows must not pass for a side
dataset, so whatever is in doubt is refused.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from typing import NamedTuple

from recstream._formats.hdf5.tables import Fault

_LARGEST = 16 * 2**20
_FEW_VALUES = 16
_WORDS = re.compile(
    r"(?<![a-z])(class(es|_?(names?|weights?))|names|categories|synsets|vocab(ulary)?|columns"
    r"|label_?map|palette|mean|std(dev)?|meta(data)?)(?![a-z])",
    re.IGNORECASE,
)


class Candidate(NamedTuple):
    key: str
    shape: tuple[int, ...]
    size: int  # in bytes, roughly
    text: bool


def record_count(candidates: list[Candidate], declared: Collection[str]) -> int:
    """The length of all but the side datasets. None of the `declared` keys is one."""
    if not candidates:
        return 0
    main = max(candidates, key=lambda c: (c.key in declared, not _WORDS.search(c.key), c.size))
    rows = main.shape[0]
    row_shapes = {c.shape[1:] for c in candidates if c.shape[0] == rows}
    for other in candidates:
        length = other.shape[0]
        if length != rows and (other.key in declared or not _is_side(other, rows, row_shapes)):
            raise Fault(
                f"its datasets differ in length: {main.key!r} has {rows:,} rows and "
                f"{other.key!r} has {length:,}, and a record is a row of each; if rows are "
                "missing, write it again, and if these are separate tables, give each a file",
                min(rows, length),
            )
    return rows


def _is_side(other: Candidate, rows: int, row_shapes: set[tuple[int, ...]]) -> bool:
    length = other.shape[0]
    if other.size > _LARGEST or 10 * abs(length - rows) <= rows:
        return False
    if _WORDS.search(other.key):
        return True
    # A value for each place in a row: a mean image, or one for each channel.
    if length and any(shape[-len(other.shape) :] == other.shape for shape in row_shapes):
        return True
    return 0 < 10 * length <= rows and (other.text or math.prod(other.shape) <= _FEW_VALUES)
