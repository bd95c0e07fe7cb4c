"""Separates the datasets with one row for each record from side datasets, like class names.

A file does not say which is which. A dataset that has lost rows must not be mistaken for a side
dataset, so any doubtful case raises `Refusal`. The word lists here are frozen, since files that
open because of them must continue to open. For any other file, the user names a group or fields.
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
# Words that mark a side dataset.
_WORDS = re.compile(
    r"(?<![a-z])(class(es|_?(names?|weights?))|names|categories|synsets|vocab(ulary)?|columns"
    r"|label_?map|palette|mean|std(dev)?|meta(data)?)(?![a-z])",
    re.IGNORECASE,
)
# Words that mark labels, which are never treated as a side dataset because of their shape alone.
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
    """Datasets that were declared as columns differ in length."""


def keys_by_split(
    candidates: list[Candidate], declared: Collection[str]
) -> dict[str, dict[str, int]]:
    """Maps each split to its keys and their common length. A single table is one split."""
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
    """Returns the length shared by all but the side datasets, which `declared` keys never are."""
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
    """A side dataset is never large, and its length is never within a tenth of `rows`."""
    length = other.shape[0]
    if other.size > _LARGEST or 10 * abs(length - rows) <= rows:
        return False
    if _WORDS.search(other.key):
        return True
    if _TARGETS.search(other.key.rpartition("/")[2]):
        return False
    # It has a value for each position in a row, like a mean image or a mean for each channel.
    if length and any(shape[-len(other.shape) :] == other.shape for shape in row_shapes):
        return True
    return 0 < 10 * length <= rows and (other.text or math.prod(other.shape) <= _FEW_VALUES)
