"""Builds Arrow arrays over the buffers of a row group, and the schema that describes them.

Every field is nullable, since Hugging Face restores a feature only for a nullable field.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recstream._fields.base import Column
from recstream._fields.nesting import Nest
from recstream._formats.parquet.gathering import Gathered
from recstream._formats.parquet.kinds import class_names, is_packed, media_kind, stored_time

_Present = NDArray[np.bool_] | None


class Leaf:
    """One column of a row group."""

    def __init__(self, column: Column, rows: int, buffers: list[memoryview]) -> None:
        self.column, self.rows = column, rows
        present, steps, ends, blobs, self.data = buffers
        self.present: _Present = np.frombuffer(present, np.bool_) if column.optional else None
        self.steps, self._ends, self._blobs = (np.frombuffer(x, "i4") for x in (steps, ends, blobs))

    @property
    def blob_count(self) -> int:
        return len(self._blobs) - 1

    def whole(self) -> pa.Array:
        """Returns an array with one entry for each row."""
        if self.column.sequence:
            return _lists(self.steps, self.each_step(), self.present)
        return self.each_step(self.present)

    def each_step(self, present: _Present = None) -> pa.Array:
        column = self.column
        if not column.shape:
            return self._values(present)
        # Arrow cannot read back a null in a column of fixed-size lists.
        varies = column.shape[0] is None or present is not None
        if is_packed(column):
            size = np.dtype(column.dtype).itemsize
            ends = self._ends * size
            if not varies:
                step = size * math.prod(column.fixed_shape)
                ends = np.arange(0, len(self.data) + 1, step, dtype=np.int32)
            return _array(pa.binary(), len(ends) - 1, present, [ends, self.data])
        inner, values = column.fixed_shape[column.shape[0] is not None :], self._values(None)
        for length in reversed(inner if varies else column.fixed_shape):
            kind = pa.list_(values.type, length)
            values = _array(kind, len(values) // length, None, [], [values])
        return _lists(self._ends // math.prod(inner), values, present) if varies else values

    def _values(self, present: _Present) -> pa.Array:
        column = self.column
        if column.is_blob:
            kind = pa.string() if column.dtype == "str" else pa.binary()
            blobs = _array(kind, self.blob_count, present, [self._blobs, self.data])
            if not media_kind(column):
                return blobs
            return _structs({"bytes": blobs, "path": pa.nulls(len(blobs), pa.string())}, present)
        numbers = np.frombuffer(self.data, column.dtype)
        count, kind = len(numbers), pa.from_numpy_dtype(numbers.dtype)
        if column.dtype == "bool":
            numbers = np.packbits(numbers, bitorder="little")
        elif stored := stored_time(column):
            time, numbers = stored.time, numbers * stored.scale if stored.scale > 1 else numbers
            if time.unit == "D":
                kind, numbers = pa.date32(), numbers.astype(np.int32)
            elif time.kind == "datetime64":
                kind = pa.timestamp(time.unit, time.zone)
            else:
                kind = pa.duration(time.unit)
        return _array(kind, count, present, [numbers])


class Shape:
    """How columns nest in a file: dicts as structs, and sequences of dicts as lists of structs."""

    def __init__(self, columns: list[Column]) -> None:
        self.columns = columns
        self._nest = Nest({column.key: column.place for column in columns})

    def leaves(self, gathered: Gathered) -> dict[str, Leaf]:
        pairs = zip(self.columns, gathered.buffers(), strict=True)
        return {column.key: Leaf(column, gathered.rows, buffers) for column, buffers in pairs}

    def arrays(self, leaves: dict[str, Leaf]) -> dict[str, pa.Array]:
        return _members(self._nest, leaves, in_steps=False)

    def schema(self) -> pa.Schema:
        arrays = self.arrays(self.leaves(Gathered(self.columns)))
        return pa.schema({name: array.type for name, array in arrays.items()})

    def paths(self, schema: pa.Schema) -> Iterator[tuple[Column, str]]:
        """Yields each column with the path of its values in the file."""
        by_key = {column.key: column for column in self.columns}
        for name, member in self._nest.members.items():
            for key, path in _paths(member, schema.field(name).type, name):
                yield by_key[key], path

    def described(self, schema: pa.Schema) -> pa.Schema:
        """Returns the schema with metadata that describes its features to Hugging Face."""
        features = _features(self._nest, schema, {column.key: column for column in self.columns})
        return schema.with_metadata({"huggingface": json.dumps({"info": {"features": features}})})


def _members(nest: Nest, leaves: dict[str, Leaf], in_steps: bool) -> dict[str, pa.Array]:
    arrays = {}
    for name, member in nest.members.items():
        if isinstance(member, str):
            arrays[name] = leaves[member].each_step() if in_steps else leaves[member].whole()
            continue
        inner = _members(member, leaves, in_steps or member.has_steps)
        own = [leaves[key] for key in member.leaves]
        if member.has_steps:
            arrays[name] = _lists(own[0].steps, _structs(inner, None), own[0].present)
        else:  # a dict is null where all of its members are
            masks = [leaf.present for leaf in own if leaf.present is not None]
            may_lack = len(masks) == len(own) and not in_steps
            arrays[name] = _structs(inner, np.logical_or.reduce(masks) if may_lack else None)
    return arrays


def _paths(member: Nest | str, kind: Any, path: str) -> Iterator[tuple[str, str]]:
    if _is_list(kind):
        yield from _paths(member, kind.value_type, f"{path}.list.element")
    elif isinstance(member, str):
        yield member, f"{path}.bytes" if pa.types.is_struct(kind) else path
    else:
        for name, inner in member.members.items():
            yield from _paths(inner, kind.field(name).type, f"{path}.{name}")


def _features(nest: Nest, kind: Any, columns: dict[str, Column]) -> dict[str, Any]:
    members = nest.members.items()
    return {name: _feature(member, kind.field(name).type, columns) for name, member in members}


def _feature(member: Nest | str, kind: Any, columns: dict[str, Column]) -> Any:
    """Returns the feature in a form that both old and new releases of `datasets` accept."""
    if _is_list(kind):
        inner = _feature(member, kind.value_type, columns)
        if not isinstance(member, str):
            return [inner]
        return {"_type": "Sequence", "feature": inner, "length": getattr(kind, "list_size", -1)}
    if not isinstance(member, str):
        return _features(member, kind, columns)
    if media := media_kind(column := columns[member]):
        return {"_type": media}
    if names := class_names(column):
        return {"_type": "ClassLabel", "names": names}
    dtype = column.dtype if pa.types.is_floating(kind) else str(kind).removesuffix("[day]")
    return {"_type": "Value", "dtype": dtype}


def _is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind))


def _lists(offsets: NDArray[Any], values: pa.Array, present: _Present) -> pa.Array:
    return _array(pa.list_(values.type), len(offsets) - 1, present, [offsets], [values])


def _structs(members: dict[str, pa.Array], present: _Present) -> pa.Array:
    kind = pa.struct({name: array.type for name, array in members.items()})
    children = list(members.values())
    return _array(kind, len(children[0]), present, [], children)


def _array(
    kind: Any, length: int, present: _Present, buffers: list[Any], children: Any = None
) -> pa.Array:
    """Avoids `pa.array`, which would import pandas."""
    valid = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    given = [valid, *map(pa.py_buffer, buffers)]
    return pa.Array.from_buffers(kind, length, given, children=children)
