"""Arrow's arrays as `columnar` columns, with no copy where that can be, and no Python for a row."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recstream._core.columnar import Blobs, Columnar, Lists, Sparse, rows_of
from recstream._core.containers import DEEPEST_LIST
from recstream._failures import BadValue

_types = pa.types
_BYTES_IN_A_VALUE = 8
_VALUES_FOR_A_PART = 8  # what the core needs to point at one blob or list

_Mask = NDArray[np.bool_] | None


def is_list(kind: Any) -> bool:
    tests = (_types.is_list, _types.is_large_list, _types.is_fixed_size_list, _types.is_map)
    return any(test(kind) for test in (*tests, _types.is_list_view, _types.is_large_list_view))


def is_blob(kind: Any) -> bool:
    tests = (_types.is_string, _types.is_large_string, _types.is_binary, _types.is_large_binary)
    return any(test(kind) for test in (*tests, _is_view, _types.is_fixed_size_binary))


def require_shallow(kind: Any) -> None:
    level = [kind]
    for _ in range(DEEPEST_LIST + 1):
        kinds = map(opened_type, level)
        level = [each.field(index).type for each in kinds for index in range(each.num_fields)]
    if level:
        raise BadValue(f"its type is nested over {DEEPEST_LIST} deep; flatten it")


def opened_type(kind: Any) -> Any:
    """That of the values which an encoded type stands for."""
    if _types.is_dictionary(kind) or _types.is_run_end_encoded(kind):
        return opened_type(kind.value_type)
    return opened_type(kind.storage_type) if isinstance(kind, pa.BaseExtensionType) else kind


def opened(array: Any) -> Any:
    """With its outermost encodings undone, but for an extension that has its own way to NumPy."""
    kind = array.type
    if _types.is_dictionary(kind):
        return opened(opened(array.dictionary).take(array.indices))
    if _types.is_run_end_encoded(kind):
        import pyarrow.compute

        return opened(pyarrow.compute.run_end_decode(array))
    if _types.is_map(kind):
        return array.view(pa.list_(kind.field(0)))
    if _is_view(kind) or _types.is_fixed_size_binary(kind):
        return array.cast(pa.large_string() if _types.is_string_view(kind) else pa.large_binary())
    if isinstance(kind, pa.BaseExtensionType) and not _has_its_own_way(kind):
        return opened(array.storage)
    return array


def _has_its_own_way(kind: Any) -> bool:
    """As tensors do, whether Arrow's, Ray's or Hugging Face's."""
    return isinstance(kind, (pa.FixedShapeTensorType, pa.ExtensionType))


def _is_view(kind: Any) -> bool:
    return bool(_types.is_string_view(kind) or _types.is_binary_view(kind))


def columnar(array: Any, keep: _Mask = None) -> Columnar:
    """Of the rows to `keep`, or of all. What lies under a null may be anything."""
    array = opened(array)
    if array.null_count:
        valid = array.is_valid().to_numpy(zero_copy_only=False)
        present = valid if keep is None else valid[keep]
        if not present.all():
            keep = valid if keep is None else valid & keep
            return Sparse(present, _dense(array, keep) if present.any() else ())
    return _dense(array, keep)


def _dense(array: Any, keep: _Mask) -> Columnar:
    kind = array.type
    if _types.is_struct(kind):
        members = {field.name: columnar(array.field(n), keep) for n, field in enumerate(kind)}
        if not 0 < len(members) == kind.num_fields:
            raise BadValue("its struct needs members, each with a name of its own; rename them")
        return members
    if is_list(kind):
        lengths = array.value_lengths().fill_null(0).to_numpy()
        values = columnar(array.flatten(), None if keep is None else keep.repeat(lengths))
        lengths = lengths if keep is None else lengths[keep]
        return Lists(np.concatenate(([0], lengths.cumsum(dtype=np.int64))), values)
    array = array if keep is None else array.filter(keep)
    if not len(array):
        return ()
    if is_blob(kind):
        return _blobs(array)
    if isinstance(kind, pa.FixedShapeTensorType):
        return np.asarray(array.to_numpy_ndarray())
    if _types.is_decimal(kind):
        return _decimals(array)
    if _types.is_time(kind):  # since midnight
        ticks = array.view(pa.int64() if _types.is_time64(kind) else pa.int32()).to_numpy()
        return np.asarray(ticks.astype(f"timedelta64[{kind.unit}]"))
    if _types.is_union(kind) or _types.is_interval(kind):
        return tuple(array.to_pylist())
    return np.asarray(array.to_numpy(zero_copy_only=False))


def _blobs(array: Any) -> Columnar:
    is_large = _types.is_large_string(array.type) or _types.is_large_binary(array.type)
    _, offsets, data = array.buffers()
    edges = np.frombuffer(
        offsets, np.int64 if is_large else np.int32, array.offset + len(array) + 1
    )
    first, last = int(edges[array.offset]), int(edges[-1])
    blobs = Blobs(
        edges[array.offset :].astype(np.int64) - first,
        np.frombuffer(data or b"", np.uint8)[first:last],
        "string" in str(array.type),
    )
    if blobs.is_text and blobs.data.max(initial=0) >= 0x80:
        try:
            array.validate(full=True)
        except pa.ArrowInvalid:  # the field will find which row is no UTF-8
            return tuple(rows_of(blobs))
    return blobs


def _decimals(array: Any) -> Columnar:
    """Whole numbers stay exact, and the others become the nearest float."""
    if array.type.scale > 0:  # by way of text, since Arrow's direct cast can miss the nearest
        return np.asarray(array.cast(pa.string()).cast(pa.float64()).to_numpy())
    try:
        return np.asarray(array.cast(pa.int64()).to_numpy())
    except pa.ArrowInvalid:
        return tuple(map(int, array.to_pylist()))


def weigh(array: Any) -> int:
    """About how many numbers' worth of memory it may take as a column."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return weigh(array.storage)
    if _types.is_dictionary(kind) or _types.is_run_end_encoded(kind):
        values = array.dictionary if _types.is_dictionary(kind) else array.values
        return len(array) * (1 + weigh(values) // max(1, len(values)))
    if _types.is_struct(kind):
        return sum(weigh(array.field(index)) for index in range(kind.num_fields))
    if is_list(kind):
        return _VALUES_FOR_A_PART * len(array) + weigh(opened(array).flatten())
    if not is_blob(kind) or not len(array):
        return len(array)
    if _is_view(kind):  # each view is 16 bytes, and starts with its length
        views = np.frombuffer(array.buffers()[1], np.int32, 4 * (array.offset + len(array)))
        size = int(views[4 * array.offset :: 4].sum(dtype=np.int64))
    else:
        size = array.nbytes
    return _VALUES_FOR_A_PART * len(array) + max(0, size) // _BYTES_IN_A_VALUE
