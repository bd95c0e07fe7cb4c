"""Tells the datasets with a row for each record from side datasets, such as class names.

A file does not say which is which. A dataset that has lost rows must not pass for a side
dataset, so whatever is in doubt is refused. The words here are frozen, since files that
open by them must go on opening. For any other file, the user names a group or fields.
"""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from recstream._formats.hdf5.protocol import Refusal
from recstream._wording import counted

_LARGEST = 16 * 2**20
_FEW_VALUES = 16
# In the names of side datasets.
_WORDS = re.compile(
    r"(?<![a-z])(class(es|_?(names?|weights?))|names|categories|synsets|vocab(ulary)?|columns"
    r"|label_?map|palette|mean|std(dev)?|meta(data)?)(?![a-z])",
    re.IGNORECASE,
)
# In the names of labels, which are never a side dataset by their shape alone.
_TARGETS = re.compile(r"(?i:label|target)|(?<![A-Za-z])y(?![a-z])|(?<![A-Z])Y(?![A-Za-z])")
# As in x_train, Xtest and validImages.
_SPLIT = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[XYxy])|(?=[A-Z]))"
    r"(?i:train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval)(?![a-z])"
)


class Candidate(NamedTuple):
    key: str
    shape: tuple[int, ...]
    size: int  # in bytes, roughly
    text: bool


class Mismatch(Refusal):
    """Between datasets that were declared to be columns."""


def keys_by_split(
    candidates: list[Candidate], declared: Collection[str]
) -> dict[str, dict[str, int]]:
    """The keys that hold records, with their common length, by split. One table has one split."""
    try:
        return {"": _table(candidates, declared)}
    except Refusal:
        fields = Counter(re.sub(r"[\W_]", "", _SPLIT.sub("", c.key)) for c in candidates)
        groups = defaultdict(list)
        for candidate in candidates:
            word = _SPLIT.search(candidate.key)
            groups[word[0].lower() if word else ""].append(candidate)
        if declared or len(groups) < 2 or max(fields.values()) < 2:
            raise
    main = max(candidates, key=lambda c: c.size)
    shapes = {c.shape[1:] for c in candidates}
    groups[""] = [c for c in groups[""] if not _is_side(c, main.shape[0], shapes)]
    return {name: _table(group, ()) for name, group in groups.items() if group}


def _table(candidates: list[Candidate], declared: Collection[str]) -> dict[str, int]:
    rows = _record_count(candidates, declared)
    return {c.key: rows for c in candidates if c.shape[0] == rows}


def _record_count(candidates: list[Candidate], declared: Collection[str]) -> int:
    """The length of all but the side datasets. None of the `declared` keys is one."""
    if not candidates:
        return 0
    main = max(candidates, key=lambda c: (c.key in declared, not _WORDS.search(c.key), c.size))
    rows = main.shape[0]
    row_shapes = {c.shape[1:] for c in candidates if c.shape[0] == rows}
    for other in candidates:
        length = other.shape[0]
        if length != rows and (other.key in declared or not _is_side(other, rows, row_shapes)):
            reason = (
                f"its datasets differ in length: {main.key!r} has {counted(rows, 'row')} and "
                f"{other.key!r} has {length:,}, and a record is a row of each"
            )
            raise (Mismatch if other.key in declared else Refusal)(reason, min(rows, length))
    return rows


def _is_side(other: Candidate, rows: int, row_shapes: set[tuple[int, ...]]) -> bool:
    """Never if it is large, or within a tenth of the records' number of `rows`."""
    length = other.shape[0]
    if other.size > _LARGEST or 10 * abs(length - rows) <= rows:
        return False
    if _WORDS.search(other.key):
        return True
    if _TARGETS.search(other.key.rpartition("/")[2]):
        return False
    # A value for each place in a row: a mean image, or one for each channel.
    if length and any(shape[-len(other.shape) :] == other.shape for shape in row_shapes):
        return True
    return 0 < 10 * length <= rows and (other.text or math.prod(other.shape) <= _FEW_VALUES)
