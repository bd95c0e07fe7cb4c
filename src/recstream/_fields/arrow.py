"""Converts Arrow arrays to `columnar` columns.

The conversion avoids copies where possible, and runs no Python code per row.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recstream._core.columnar import Blobs, Columnar, Lists, Sparse, rows_of, stacked
from recstream._core.containers import DEEPEST_LIST
from recstream._failures import BadValue

_types = pa.types
_BYTES_IN_A_VALUE = 8
_VALUES_FOR_A_PART = 8  # the core's overhead for each blob or list, counted in values

_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
_MOST_DAYS = 10**8  # longer durations overflow int64 microseconds

_LISTS = {
    make(pa.null()).id for make in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)
}
_LISTS |= {pa.list_(pa.null(), 1).id, pa.map_(pa.int8(), pa.null()).id}
_BLOBS = {make().id for make in (pa.string, pa.large_string, pa.string_view)}
_BLOBS |= {make().id for make in (pa.binary, pa.large_binary, pa.binary_view)} | {pa.binary(1).id}

_Mask = NDArray[np.bool_] | None


def is_list(kind: Any) -> bool:
    return kind.id in _LISTS


def is_blob(kind: Any) -> bool:
    return kind.id in _BLOBS


def require_shallow(kind: Any) -> None:
    level = [kind]
    for _ in range(DEEPEST_LIST + 1):
        kinds = map(opened_type, level)
        level = [each.field(index).type for each in kinds for index in range(each.num_fields)]
        if not level:
            return
    raise BadValue(f"its type is nested over {DEEPEST_LIST} deep; flatten it")


def opened_type(kind: Any) -> Any:
    """Returns the underlying type of a dictionary, run-end encoded or extension type."""
    if _types.is_dictionary(kind) or _types.is_run_end_encoded(kind):
        return opened_type(kind.value_type)
    return opened_type(kind.storage_type) if isinstance(kind, pa.BaseExtensionType) else kind


def opened(array: Any) -> Any:
    """Returns the array with its outermost encodings removed. Tensor types are kept."""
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
    if not isinstance(kind, pa.BaseExtensionType):
        return array
    if kind.extension_name == "pandas.period":  # its integers would be mistaken for times
        raise BadValue("periods cannot be stored; convert them, as with .dt.to_timestamp()")
    is_tensor = isinstance(kind, pa.FixedShapeTensorType) or has_its_own_way(kind)
    return array if is_tensor else opened(array.storage)


def has_its_own_way(kind: Any) -> bool:
    """Whether `kind` is an extension type with its own `to_numpy`, as in Ray and Hugging Face."""
    is_extension = isinstance(kind, pa.ExtensionType)
    return is_extension and kind.__arrow_ext_class__().to_numpy is not pa.ExtensionArray.to_numpy


def has_nulls(array: Any, deep: bool = False) -> bool:
    """Whether the array may contain nulls. False positives are possible.

    With `deep`, nulls inside its lists count too.
    """
    kind = array.type
    if array.null_count:
        return True
    if isinstance(kind, pa.BaseExtensionType):
        return has_nulls(array.storage, deep)
    if _types.is_dictionary(kind) or _types.is_run_end_encoded(kind):
        return has_nulls(array.dictionary if _types.is_dictionary(kind) else array.values, deep)
    return deep and is_list(kind) and has_nulls(opened(array).flatten(), deep)


def _is_view(kind: Any) -> bool:
    return bool(_types.is_string_view(kind) or _types.is_binary_view(kind))


def columnar(array: Any, keep: _Mask = None) -> Columnar:
    """Converts the rows selected by the mask `keep`, or all rows.

    Arrow leaves the data in a null slot undefined, so those slots are never converted.
    """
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
            raise BadValue("its struct has no members, or two with the same name; rename them")
        return members
    if is_list(kind):
        lengths = array.value_lengths().fill_null(0).to_numpy()
        values = columnar(array.flatten(), None if keep is None else keep.repeat(lengths))
        lengths = lengths if keep is None else lengths[keep]
        return Lists(np.concatenate(([0], lengths.cumsum(dtype=np.int64))), values)
    if isinstance(kind, pa.FixedShapeTensorType):
        return _tensors(kind, _dense(array.storage, keep))
    array = array if keep is None else array.filter(pa.array(keep))
    if not len(array):
        return ()
    if is_blob(kind):
        return _blobs(array)
    if _types.is_decimal(kind):
        return _decimals(array)
    if _types.is_time(kind):  # becomes a duration since midnight
        ticks = array.view(pa.int64() if _types.is_time64(kind) else pa.int32()).to_numpy()
        return np.asarray(ticks.astype(f"timedelta64[{kind.unit}]"))
    if _types.is_interval(kind):
        return _intervals(array)
    if _types.is_union(kind):
        return tuple(array.to_pylist())
    return np.asarray(array.to_numpy(zero_copy_only=False))


def _blobs(array: Any) -> Columnar:
    edges, data = _edges(array), array.buffers()[2]
    first, last = int(edges[array.offset]), int(edges[-1])
    blobs = Blobs(
        edges[array.offset :].astype(np.int64) - first,
        np.frombuffer(data or b"", np.uint8)[first:last],
        "string" in str(array.type),
    )
    if blobs.is_text and blobs.data.max(initial=0) >= 0x80:
        try:
            array.validate(full=True)
        except pa.ArrowInvalid:  # the field's own check reports which row is not valid UTF-8
            return tuple(rows_of(blobs))
    return blobs


def _tensors(kind: Any, flat: Columnar) -> Columnar:
    """Converts tensors.

    Arrow's own conversion gets some permutations wrong, and turns null to 0.
    """
    axes = [0, *(1 + axis for axis in kind.permutation or range(len(kind.shape)))]
    if (numbers := stacked(flat)) is None:
        numbers = np.array(list(rows_of(flat)), object)
    return numbers.reshape(-1, *kind.shape).transpose(axes)


def _intervals(array: Any) -> Columnar:
    """Converts intervals, which DuckDB uses for durations.

    An interval that is not an exact duration, such as one with months, becomes text. The field then
    rejects that row.
    """
    parts = np.frombuffer(array.buffers()[1], _INTERVAL, array.offset + len(array))[array.offset :]
    months, days, nanoseconds = parts["months"], parts["days"], parts["nanoseconds"]
    is_exact = (months == 0) & (nanoseconds % 1000 == 0) & (abs(days.astype(np.int64)) < _MOST_DAYS)
    spans = days.astype("m8[D]") + (nanoseconds // 1000).astype("m8[us]")
    if is_exact.all():
        return np.asarray(spans)
    texts = (f"{each[0]} months, {each[1]} days, {each[2]} ns" for each in parts.tolist())
    rows = zip(is_exact, spans, texts, strict=True)
    return tuple(span if exact else text for exact, span, text in rows)


def _decimals(array: Any) -> Columnar:
    """Converts decimals. Integer types stay exact, and the others become the nearest float."""
    # Go through text, since Arrow's direct cast can miss the nearest float.
    if array.type.scale > 0:
        return np.asarray(array.cast(pa.string()).cast(pa.float64()).to_numpy())
    try:
        return np.asarray(array.cast(pa.int64()).to_numpy())
    except pa.ArrowInvalid:
        return tuple(map(int, array.to_pylist()))


def weigh(array: Any) -> int:
    """Estimates the array's memory once it is converted, as a count of 8-byte values."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return weigh(array.storage)
    if _types.is_dictionary(kind) and is_blob(kind.value_type) and len(array.dictionary):
        used = array.indices.drop_null().to_numpy().astype(np.intp)
        return _weigh_blobs(len(array), _sizes(array.dictionary, used).sum())
    if _types.is_run_end_encoded(kind) and is_blob(kind.value_type) and len(array):
        runs = array.find_physical_offset() + np.arange(array.find_physical_length())
        return _weigh_blobs(len(array), len(array) * int(_sizes(array.values, runs).max()))
    if _types.is_dictionary(kind) or _types.is_run_end_encoded(kind):
        values = array.dictionary if _types.is_dictionary(kind) else array.values
        return len(array) * (1 + weigh(values) // max(1, len(values)))
    if _types.is_struct(kind):
        return sum(weigh(array.field(index)) for index in range(kind.num_fields))
    if is_list(kind):
        return _VALUES_FOR_A_PART * len(array) + weigh(opened(array).flatten())
    if not is_blob(kind) or not len(array):
        return len(array)
    size = _sizes(array, np.arange(len(array))).sum() if _is_view(kind) else array.nbytes
    return _weigh_blobs(len(array), size)


def _weigh_blobs(count: int, size: Any) -> int:
    return _VALUES_FOR_A_PART * count + max(0, int(size)) // _BYTES_IN_A_VALUE


def _sizes(blobs: Any, rows: NDArray[np.intp]) -> NDArray[Any]:
    """Returns the size in bytes of each of the given rows."""
    kind, rows = blobs.type, rows + blobs.offset
    if _types.is_fixed_size_binary(kind):
        return np.full(len(rows), kind.byte_width)
    if _is_view(kind):  # each view is 16 bytes, and starts with its length
        views = np.frombuffer(blobs.buffers()[1], np.int32, 4 * (blobs.offset + len(blobs)))
        return np.asarray(views[4 * rows])
    edges = _edges(blobs)
    return np.asarray(edges[rows + 1] - edges[rows])


def _edges(blobs: Any) -> NDArray[Any]:
    """Returns the array's offsets, including those of any leading rows that were sliced off."""
    is_large = _types.is_large_string(blobs.type) or _types.is_large_binary(blobs.type)
    count = blobs.offset + len(blobs) + 1
    return np.frombuffer(blobs.buffers()[1], np.int64 if is_large else np.int32, count)
