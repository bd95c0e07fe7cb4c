"""Batches: runs of records, held by column."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from recstream._fields.base import Column

# For each key, an array with a row for each record if its column `stacks`, and else a list of the
# values that records have, with None for an absent one.
Batch = dict[str, Any]


def stacks(column: Column) -> bool:
    """Whether every record has numbers of one shape there."""
    return not (column.varies or column.optional)


def rows_of(batch: Batch) -> int:
    return len(next(iter(batch.values()), ()))


def as_batch(records: Sequence[Mapping[str, Any]], columns: Iterable[Column]) -> Batch:
    batch: Batch = {}
    for column in columns:
        values = [record.get(column.key) for record in records]
        batch[column.key] = np.array(values, column.dtype) if stacks(column) else values
    return batch


def joined(batches: Sequence[Batch]) -> Batch:
    """A column that was guessed may be missing from some of them, or stacked in only some."""
    if len(batches) == 1:
        return batches[0]
    whole: Batch = {}
    for key in dict.fromkeys(chain.from_iterable(batches)):
        pieces: list[Any] = [
            batch[key] if key in batch else [None] * rows_of(batch) for batch in batches
        ]
        if all(isinstance(piece, np.ndarray) for piece in pieces):
            whole[key] = np.concatenate(pieces)
        else:
            whole[key] = list(chain.from_iterable(map(as_values, pieces)))
    return whole


def as_values(column: Any) -> list[Any]:
    """One of a batch's, as records have its values."""
    values: list[Any] = column.tolist() if getattr(column, "ndim", 0) == 1 else list(column)
    return values
