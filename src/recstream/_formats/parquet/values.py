"""Converts Arrow arrays to the values of records and batches."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recstream._core.columnar import Columnar, Lists, Sparse, rows_of, stacked
from recstream._fields import arrow
from recstream._fields.base import Column
from recstream._fields.times import Time
from recstream._formats.batches import Batch, stacks
from recstream._formats.parquet.kinds import is_packed


def names_of(column: Column) -> tuple[str, ...]:
    """Returns the name of the file's top-level column, and of each struct member below it."""
    groups = column.place.groups if column.place else ()
    return *groups, column.key[sum(map(len, groups)) + len(groups) :]


def batch_of(arrays: dict[str, pa.Array], columns: list[Column], may_stack: bool) -> Batch:
    """Raises `LookupError` or `ValueError` if the arrays do not match the columns."""
    opened = {name: arrow.columnar(array) for name, array in arrays.items()}
    batch: Batch = {}
    for column in columns:
        rows = _below(opened, names_of(column))
        if may_stack and stacks(column) and (numbers := _stack(rows, column)) is not None:
            batch[column.key] = np.array(numbers, order="C")
        else:
            batch[column.key] = _values(rows, column, column.sequence)
    return batch


def _below(rows: Columnar, names: tuple[str, ...]) -> Columnar:
    if isinstance(rows, Sparse):
        return Sparse.of(rows.present, _below(rows.values, names))
    if isinstance(rows, Lists):
        return Lists(rows.offsets, _below(rows.values, names))
    if isinstance(rows, dict):  # with no name left, this is a file's struct
        return _below(rows[names[0] if names else "bytes"], names[1:])
    return rows


def _values(rows: Columnar, column: Column, has_steps: bool) -> list[Any]:
    """A list in another tool's file may contain a null. It then stays a list, with None there."""
    if isinstance(rows, Sparse):
        given = iter(_values(rows.values, column, has_steps))
        return [next(given) if present else None for present in rows.present.tolist()]
    if has_steps and isinstance(rows, np.ndarray):
        rows = Lists.of(rows)
    if (has_steps or column.is_blob) and isinstance(rows, Lists):
        return _cut(_values(rows.values, column, False), rows)
    if column.is_blob:
        return list(rows_of(rows))
    if is_packed(column):
        shape = [length or -1 for length in column.shape]
        return [np.frombuffer(each, column.dtype).reshape(shape).copy() for each in rows_of(rows)]
    if not isinstance(rows, Lists):
        numbers = _numbers(rows, column)
        return numbers.tolist() if numbers.ndim == 1 else [row.copy() for row in numbers]
    if not rows.offsets[-1]:
        shape = [0, *column.fixed_shape[None not in column.shape :]]
        return [np.empty(shape, column.dtype) for _ in rows.offsets[1:]]
    if (items := stacked(rows.values)) is not None:
        return [each.copy() for each in _cut(_numbers(items, column), rows)]
    found = _cut(_values(rows.values, column, False), rows)
    return [row if _has_a_gap(row) else np.array(row, column.dtype) for row in found]


def _has_a_gap(items: list[Any]) -> bool:
    return any(item is None or isinstance(item, list) for item in items)


def _cut(items: Any, lists: Lists) -> list[Any]:
    return [items[start:stop] for start, stop in pairwise(lists.offsets.tolist())]


def _stack(rows: Any, column: Column) -> NDArray[Any] | None:
    if is_packed(column):
        shape = len(rows.offsets) - 1, *column.fixed_shape
        return np.asarray(rows.data.view(column.dtype).reshape(shape))
    numbers = stacked(rows)
    return None if numbers is None else _numbers(numbers, column)


def _numbers(rows: Any, column: Column) -> NDArray[Any]:
    """Converts to the column's dtype. Times become counts of their declared unit."""
    numbers = np.asarray(rows)
    if numbers.dtype.kind in "Mm" and (time := Time.parse(column.time or "")):
        numbers = numbers.astype(f"{time.kind}[{time.unit}]", copy=False)
    return numbers if numbers.dtype == object else numbers.astype(column.dtype, copy=False)
