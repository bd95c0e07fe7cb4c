"""Locates a dataset's rows in the file, if their bytes need no conversion for NumPy."""

from __future__ import annotations

import io
from array import array
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any

import h5py
import numpy as np

from recstream._formats.hdf5.filters import BEST_RATIO, can_undo
from recstream._formats.hdf5.library import files, limits, places, raw, types
from recstream._formats.hdf5.protocol import CACHE_SIZE, DatasetInfo, Layout
from recstream._formats.hdf5.structures import REFERENCE

_PLACE = 16  # bytes


def layout(path: str, info: DatasetInfo, rows: int, room: int) -> Layout | None:
    """Returns the layout of the first `rows` rows, with all sizes checked against the file's.

    Returns None if only the library can read the rows, or if the layout needs over `room` bytes.
    """
    size = raw.size_of(path)
    limits.allow(2 * room)
    file = files.kept_open(path)
    dataset = h5py.Dataset(h5py.h5d.open(file.id, info.name), readonly=True)
    creation = dataset.id.get_create_plist()
    described = map(creation.get_filter, range(creation.get_nfilters()))
    filters = tuple((number, settings) for number, _, settings, _ in described)
    element = (
        types.element_of(dataset) if file.id.get_create_plist().get_sizes() == (8, 8) else None
    )
    stored = types.as_stored(dataset.id.get_type(), dataset.dtype) if element is None else REFERENCE
    if stored is None or not (rows and info.row_size and can_undo(filters)):
        return None
    tiled = bool(info.chunk_rows) and (info.filtered or dataset.chunks[1:] != dataset.shape[1:])
    if not info.chunk_rows:
        start = dataset.id.get_offset()
        fits = start is not None and start + rows * info.row_size <= size
        found = array("q", [0, start]) if fits else None
    elif places.cannot_list_chunks(dataset) or (info.filtered and info.chunk_size > CACHE_SIZE):
        return None
    else:
        found = _chunks(dataset, info, rows, tiled, size, room)
    if found is None:
        return None
    pairs = np.frombuffer(found, np.int64).reshape(-1, 2)
    chunk_shape = dataset.chunks if tiled else None
    return Layout(
        stored, dataset.shape[1:], pairs, chunk_shape, filters, file.userblock_size, element
    )


def _chunks(
    dataset: Any, info: DatasetInfo, rows: int, tiled: bool, file_size: int, room: int
) -> array[int] | None:
    """Lists the chunks. Adjacent unfiltered chunks of whole rows are merged into one extent."""
    count = -(-rows // info.chunk_rows) * info.band_chunks
    if count > file_size or (tiled and count * _PLACE > room):
        return None
    found, corners = array("q"), _corners(dataset)
    base = dataset.file.userblock_size if _omits_user_block() else 0
    least = -(-info.chunk_size // BEST_RATIO) if info.filtered else info.chunk_size
    end, left = -1, file_size  # chunks that overlap could make a row larger than the file

    def add(chunk: Any) -> bool | None:
        nonlocal count, end, left
        corner, mask, start, size = chunk
        if start is None or corner != next(corners) or not least <= size <= min(left, 2**32 - 1):
            return True
        start += base
        if start + size > file_size or len(found) * _PLACE > 2 * room:
            return True
        if tiled:
            found.extend((start, size | (mask & 0x7FFFFFFF) << 32))
        elif start != end:
            found.extend((corner[0], start))
        count, end, left = count - 1, start + info.chunk_size, left - size
        return not count or None

    places.each_chunk(dataset, add, file_size)
    return None if count else found


def _corners(dataset: Any) -> Iterator[tuple[int, ...]]:
    first, *others = map(range, [0] * dataset.ndim, dataset.shape, dataset.chunks)
    return ((row, *rest) for row in first for rest in product(*others))


@cache
def _omits_user_block() -> bool:
    """Whether the library counts a chunk's offset from the superblock, as older releases do."""
    with h5py.File(io.BytesIO(), "w", userblock_size=2**16) as file:
        chunks: list[Any] = []
        file.create_dataset("probe", data=[1], chunks=(1,)).id.chunk_iter(chunks.append)
        return bool(chunks[0].byte_offset < 2**16)
