"""An Arrow table as `write_batch` takes it, without a copy where that can be."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def columns_of(table: Any) -> Iterator[dict[str, Any]]:
    """A batch for each stretch in which every column is in one piece."""
    for batch in table.to_batches():
        yield dict(zip(batch.schema.names, map(_column, batch.columns), strict=True))


def with_its_nans(table: Any, block: Any) -> Any:
    """`table` with the NaNs of `block`, if that is a pandas frame: Arrow has made them nulls."""
    for index, name in enumerate(() if isinstance(block, pa.Table) else table.column_names):
        if isinstance(dtype := block[name].dtype, np.dtype) and dtype.kind == "f":
            table = table.set_column(index, name, pa.array(block[name].to_numpy()))
    return table


def _column(array: Any) -> Any:
    stacked = _stacked(array)
    return _Values(array) if stacked is None else stacked


def _stacked(array: Any) -> NDArray[Any] | None:
    """All rows as one NumPy array, if they are numbers of one shape and none is null."""
    kind, rows = array.type, None
    if array.null_count:  # NumPy would have NaN for it
        return None
    if isinstance(array, pa.FixedShapeTensorArray):
        rows = array.to_numpy_ndarray()
    elif isinstance(array, pa.ExtensionArray):
        rows = array.to_numpy(zero_copy_only=False)  # Ray's tensors and objects know their own way
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        rows = array.to_numpy(zero_copy_only=False)
    elif _is_list(kind) and len(array) and (values := _stacked(array.flatten())) is not None:
        lengths = array.value_lengths().to_numpy()
        if (lengths == lengths[0]).all():
            rows = values.reshape(len(array), lengths[0], *values.shape[1:])
    return rows


def _is_list(kind: Any) -> bool:
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(kind) for test in tests)


class _Values:
    """Any other column. Only a slice at a time becomes Python objects."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, rows: slice) -> list[Any]:
        array = self._array[rows]
        if _is_list(array.type) and (values := _stacked(array.flatten())) is not None:
            lengths = array.value_lengths().fill_null(0).to_numpy()
            pieces = np.split(values, np.cumsum(lengths)[:-1])
            valid = array.is_valid().to_pylist()
            return [piece if ok else None for piece, ok in zip(pieces, valid, strict=False)]
        found: list[Any] = array.to_pylist()
        if pa.types.is_struct(array.type) and {f.name for f in array.type} == {"bytes", "path"}:
            # An image as Hugging Face stores it.
            return [image and (image["bytes"] or image["path"]) for image in found]
        return found
