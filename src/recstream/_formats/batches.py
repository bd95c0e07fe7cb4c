"""Batches: consecutive records, stored by column."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from recstream._fields.base import Column

# Maps each key to an array with one row for each record, if `stacks` is true of its column. Any
# other key maps to a list of the records' values, with None for a missing value.
Batch = dict[str, Any]


def stacks(column: Column) -> bool:
    """Whether the column holds numbers with the same shape in every record."""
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
    """Concatenates batches. A guessed column may be missing from some, or stacked in only some."""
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
    """Converts one column of a batch to a list of values, as records hold them."""
    values: list[Any] = column.tolist() if getattr(column, "ndim", 0) == 1 else list(column)
    return values
