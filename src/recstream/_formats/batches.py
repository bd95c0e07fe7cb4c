"""Batches: runs of records, held by column."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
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


def joined(first: Batch, second: Batch) -> Batch:
    """Columns that were guessed may be in only one of the two, or stacked in only one."""
    both: Batch = {}
    for key in first | second:
        one, other = (each.get(key, [None] * rows_of(each)) for each in (first, second))
        if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
            both[key] = np.concatenate([one, other])
        else:
            both[key] = as_values(one) + as_values(other)
    return both


def as_values(column: Any) -> list[Any]:
    """One of a batch's, as records have its values."""
    values: list[Any] = column.tolist() if getattr(column, "ndim", 0) == 1 else list(column)
    return values
