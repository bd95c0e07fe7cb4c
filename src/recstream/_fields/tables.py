"""Finds the columns in the argument of `write_batch`. Only Arrow data causes pyarrow to load."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from recstream._core.containers import DEEPEST_LIST, is_frame
from recstream._failures import BadValue
from recstream._fields.given import Given, Members, Sliced
from recstream._fields.records import as_dict, blame
from recstream._fields.wrappers import TOO_DEEP, in_field
from recstream._wording import preview

_OF_NULLS = {"NoneType", "NAType", "NaTType", "float"}
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def is_stream(data: Any) -> bool:
    """Whether `data` streams Arrow batches that are not all in memory, as a query result does."""
    kind = type(data)  # check the type, since some tables expose their columns as attributes
    is_in_memory = hasattr(kind, "keys") or (hasattr(kind, "slice") and hasattr(kind, "__len__"))
    return hasattr(kind, "__arrow_c_stream__") and not is_in_memory


def batches_in(stream: Any) -> Iterator[Members]:
    import pyarrow as pa

    if not isinstance(stream, pa.RecordBatchReader):
        with _being_a_table(stream):
            stream = pa.RecordBatchReader.from_stream(stream)
    for batch in stream:
        yield _of_table(batch, is_all=False)


def columns_to_come(schema: Any) -> Members:
    """Returns the empty columns of a stream with this Arrow schema, before any rows are read."""
    return _of_table(schema.empty_table(), is_all=False)


def columns_in(data: Any) -> Members:
    """Returns the columns of a mapping, a data frame or an Arrow table. Raises `BadValue`."""
    if hasattr(type(data), "keys") or not _is_arrow(data):
        return _of_mapping(as_dict(data), DEEPEST_LIST)
    import pyarrow as pa

    if isinstance(data, (pa.Table, pa.RecordBatch)):
        return _of_table(data)
    if hasattr(data, "get_columns") and any(map(_holds_objects, data.get_columns())):
        return _of_mapping({column.name: column for column in data.get_columns()}, 1)
    with _being_a_table(data):
        if hasattr(data, "__arrow_c_stream__"):
            return _of_table(pa.RecordBatchReader.from_stream(data).read_all())
        return _of_table(pa.record_batch(data))


@contextlib.contextmanager
def _being_a_table(data: Any) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except pa.ArrowException as error:
        reason = blame(error).reason
        cure = 'cast any column that Arrow does not support, and pass a single one as {"x": ...}'
        raise BadValue(
            f"{preview(data)} cannot be read as an Arrow table ({reason}); {cure}"
        ) from error


def _of_table(table: Any, is_all: bool = True) -> Members:
    from recstream._fields.arrow_column import ArrowColumn

    columns: dict[str, Given] = {}
    is_of_pandas = b"pandas" in (table.schema.metadata or {})
    for field, array in zip(table.schema, table.columns, strict=True):
        if field.name in columns:
            raise BadValue("two columns have this name; rename one", field.name)
        if not (is_of_pandas and _PANDAS_INDEX.fullmatch(field.name)):
            with in_field(field.name):
                columns[field.name] = ArrowColumn(array, is_all, field.nullable)
    return Members(columns)


def _of_mapping(columns: Mapping[Any, Any], room: int) -> Members:
    found = {}
    for name, column in columns.items():
        with in_field(str(name)):
            found[name] = _column(column, room)
    return Members(found)


def _column(column: Any, room: int) -> Given:
    if isinstance(column, Mapping) and column and all(isinstance(key, str) for key in column):
        if not room:
            raise BadValue(TOO_DEEP)
        return _of_mapping(column, room - 1)
    if not _is_for_arrow(column):
        return Sliced(column)
    import pyarrow as pa

    from recstream._fields.arrow_column import ArrowColumn

    try:
        if isinstance(column, (pa.Array, pa.ChunkedArray)):
            array = column
        elif hasattr(column, "iloc") or not hasattr(column, "__arrow_c_stream__"):
            array = pa.array(column)
        else:
            array = pa.chunked_array(column)
    except (TypeError, ValueError, NotImplementedError, OverflowError):
        return Sliced(column)  # Arrow cannot convert it, as with pandas' sparse columns
    return ArrowColumn(array, loose=column)


def _is_for_arrow(column: Any) -> bool:
    """Whether to read a column through Arrow. For pandas, only types that NumPy does not have."""
    if hasattr(column, "iloc"):
        if not hasattr(type(column), "array"):
            return False
        if column.dtype == object:  # in a mixed column, Arrow would truncate times to dates
            names = {kind.__name__ for kind in set(map(type, column.array))}
            return names - _OF_NULLS in ({"date"}, {"Decimal"})
        return not isinstance(column.dtype, np.dtype)
    return _is_arrow(column) and not is_frame(column) and not _holds_objects(column)


def _is_arrow(data: Any) -> bool:
    return any(hasattr(type(data), f"__arrow_c_{form}__") for form in ("stream", "array"))


def _holds_objects(column: Any) -> bool:
    """Whether this is a Polars Object column, which would reach Arrow as memory addresses."""
    return str(getattr(column, "dtype", None)) == "Object"
