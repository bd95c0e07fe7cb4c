"""Infers a schema entry from an Arrow type."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from recstream._core.columnar import rows_of
from recstream._fields import arrow
from recstream._fields.array import Array
from recstream._fields.arrow import is_blob, is_list, opened, opened_type
from recstream._fields.base import Traits
from recstream._fields.infer import cure_for_nulls, infer, inferred_dtype
from recstream._fields.times import Time
from recstream._fields.wrappers import Optional, Sequence, in_field
from recstream.errors import SchemaError


def entry_of(kind: Any, arrays: list[Any], is_all: bool, nullable: bool, traits: Traits) -> Any:
    """Returns the schema entry for a column.

    If `is_all` is false, more rows may follow `arrays`, so the entry allows for nulls and lengths
    that have not been seen yet.
    """
    return _Inference(arrays, is_all, traits).member(kind, nullable)


class _Inference:
    """Infers an entry from an Arrow type and the values of that type seen so far."""

    def __init__(self, arrays: list[Any], is_all: bool, traits: Traits) -> None:
        self._arrays, self._is_all, self._traits = arrays, is_all, traits

    def member(self, kind: Any, nullable: bool) -> Any:
        entry = self.entry(kind)
        has_nulls = any(map(arrow.has_nulls, self._arrays))
        may_lack = has_nulls or (nullable and not self._is_all)
        return Optional(entry) if may_lack and self._traits.omits else entry

    def entry(self, kind: Any) -> Any:
        if isinstance(kind, pa.FixedShapeTensorType):
            order = kind.permutation or range(len(kind.shape))
            return Array(self._dtype(kind.value_type), [kind.shape[axis] for axis in order])
        if arrow.has_its_own_way(kind):  # only its values reveal its real dtype and shape
            rows = (rows_of(arrow.columnar(each.drop_null()[:1])) for each in self._arrays)
            if (first := next(chain.from_iterable(rows), None)) is not None:
                return infer(first, self._traits)
            return _Inference([], False, self._traits).entry(kind.storage_type)
        kind = opened_type(kind)
        if pa.types.is_struct(kind):
            return dict(self._member_of(kind, index) for index in range(kind.num_fields))
        return self._list(kind) if is_list(kind) else Array(self._dtype(kind), ())

    def _member_of(self, kind: Any, index: int) -> tuple[str, Any]:
        field, arrays = kind.field(index), [opened(each).field(index) for each in self._arrays]
        with in_field(field.name):
            inner = _Inference(arrays, self._is_all, self._traits)
            return field.name, inner.member(field.type, field.nullable)

    def _list(self, kind: Any) -> Any:
        traits = self._traits
        length = self._length(kind)
        # An inner list gets a variable length only if the lengths seen differ, or if more rows may
        # follow and the format allows ragged arrays.
        within = replace(
            traits,
            omits=False,
            ragged_arrays=traits.ragged_arrays and not self._is_all,
            ragged_lists=False,
        )
        values = [opened(array).flatten() for array in self._arrays]
        inner = _Inference(values, self._is_all, within).entry(kind.field(0).type)
        if isinstance(inner, Array) and None not in inner.shape:
            return Array(inner.dtype, (length, *inner.shape))
        return Sequence(inner)

    def _length(self, kind: Any) -> int | None:
        if pa.types.is_fixed_size_list(kind):
            return int(kind.list_size)
        if self._traits.ragged_arrays or (self._traits.ragged_lists and not self._is_all):
            return None
        lengths = (opened(array).value_lengths().unique() for array in self._arrays)
        found = {length for each in lengths for length in each.drop_null().to_pylist()}
        return (found.pop() or None) if len(found) == 1 else None

    def _dtype(self, kind: Any) -> str:
        types = pa.types
        if is_blob(kind):
            return "str" if "string" in str(kind) else "bytes"
        if types.is_timestamp(kind):
            return str(Time("datetime64", kind.unit, kind.tz))
        if types.is_date(kind):
            return "datetime64[D]"
        if types.is_duration(kind) or types.is_time(kind):
            return f"timedelta64[{kind.unit}]"
        if types.is_interval(kind):
            return "timedelta64[us]"
        if types.is_decimal(kind):
            return "float64" if kind.scale > 0 else self._traits.only_int or "int64"
        if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
            return inferred_dtype(np.dtype(kind.to_pandas_dtype()), self._traits, typed=True)
        if types.is_null(kind):
            raise SchemaError("a column of only nulls has no type; " + cure_for_nulls(self._traits))
        raise SchemaError(
            f"the Arrow type {kind} cannot be stored; cast the column to another type"
        )
