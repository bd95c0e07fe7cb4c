"""Reads rows, in a form that is cheap to send."""

from __future__ import annotations

import io
from collections.abc import Sequence
from functools import cache
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from recstream._core.rows import LARGEST_ROW
from recstream._formats.hdf5.filters import BEST_RATIO
from recstream._formats.hdf5.library import files, limits, raw
from recstream._formats.hdf5.library.failures import translated
from recstream._formats.hdf5.protocol import DatasetInfo, Fault, Origin

_COPIES = 5  # the maximum number of copies that the library and h5py make of a value
_CHUNK_UPKEEP = 8192  # the library's overhead in bytes for each chunk that a read touches


def block(
    path: str, infos: tuple[DatasetInfo, ...], origins: list[Origin], run: Sequence[int], most: int
) -> list[Any]:
    """Returns, for each origin, a native array, or variable-length items and their lengths."""
    allow(raw.size_of(path), infos, len(run), 1 if isinstance(run, range) else len(run))
    datasets, rows, packed = files.datasets(path, infos), {}, []
    for number, members in origins:
        try:
            if number not in rows:
                rows[number] = _rows(*datasets[number], run)
            values = rows[number]
            for member in members:
                values = values[member]
            packed.append(_packed(values))
        except Exception as error:
            raise translated(error, path, infos[number]) from None
    if len(run) > 1 and sum(each[0].nbytes for each in packed if isinstance(each, tuple)) > most:
        raise Fault("these rows must be read fewer at a time")
    return packed


def _rows(dataset: Any, wanted: Any, run: Sequence[int]) -> NDArray[Any]:
    """Reads the rows in `run`. `wanted` is the memory type to read them as."""
    values = np.zeros((len(run), *dataset.shape[1:]), dataset.dtype)
    pieces = (
        [(run[0], values)] if isinstance(run, range) else zip(run, values[:, None], strict=True)
    )
    space, corner = dataset.id.get_space(), (0,) * (len(dataset.shape) - 1)
    for row, out in pieces if values.size else ():
        shape = (len(out), *dataset.shape[1:])
        space.select_hyperslab((row, *corner), shape)
        dataset.id.read(h5py.h5s.create_simple(shape), space, out, wanted)
    return values


def allow(file_size: int, infos: tuple[DatasetInfo, ...], count: int, runs: int = 1) -> None:
    """Sets the limits for a read. Sizes in headers count only up to what the file can hold.

    The size of variable-length items is unknown in advance. A read of several such rows must fit in
    the spare memory. If it does not, the reader falls back on single rows, which may be as large as
    the file.
    """
    memory = work = 0
    for info in infos:
        most = file_size * (BEST_RATIO if info.filtered else 1)
        size = min(count * info.row_size, most)
        upkeep = min(info.band_chunks, file_size) * _CHUNK_UPKEEP
        memory += _COPIES * (size + min(info.chunk_size, most)) + upkeep
        work += size + runs * (2 * min(info.band_size, most) + upkeep)
    memory += min(sum(files.cache_sizes(infos)), file_size * BEST_RATIO)
    if count == 1 and any(info.variable for info in infos):
        largest = min(file_size, LARGEST_ROW)
        memory += _COPIES * largest
        work += largest // 20  # it is only copied
    limits.allow(memory, work)


def _packed(values: NDArray[Any]) -> Any:
    if (dtype := values.dtype).kind != "O":
        plain = np.dtype(dtype.str).newbyteorder("=")  # drop h5py's dtype metadata
        return np.ascontiguousarray(values, plain).view(plain)
    items = values.ravel().tolist()
    lengths = np.fromiter(map(len, items), np.int64, len(items))
    if h5py.check_string_dtype(dtype):
        return np.frombuffer(b"".join(items), np.uint8), lengths
    element = np.dtype(h5py.check_vlen_dtype(dtype).str)
    native = element.newbyteorder("=")
    if element != native and _mislabels_byte_order():
        items = [item.view(element) for item in items]
    flat = items[0] if len(items) == 1 else np.concatenate([np.empty(0, element), *items])
    return flat.astype(native, copy=False).view(native), lengths


@cache
def _mislabels_byte_order() -> bool:
    """Whether h5py labels a ragged row as native without swapping its bytes, as 3.14 does."""
    swapped = np.dtype("int16").newbyteorder()
    with h5py.File(io.BytesIO(), "w") as file:
        dataset = file.create_dataset("probe", (1,), h5py.vlen_dtype(swapped))
        dataset[0] = np.ones(2, swapped)
        return bool(dataset[0][0] != 1)
