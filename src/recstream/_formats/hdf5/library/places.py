"""Finds where rows are stored in a file, and which rows were never written."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import h5py
import numpy as np

from recstream._formats.hdf5.library import files, limits, raw
from recstream._formats.hdf5.protocol import CURE, DatasetInfo
from recstream._formats.hdf5.structures import HEAP_HEAD, REFERENCE

_INDEX_WORK = 100  # counting a chunk takes as long as reading this many bytes


def first_unwritten(dataset: Any, info: DatasetInfo, file_size: int, thorough: bool) -> int | None:
    """Returns the first row that the library would fill wholly or partly with the fill value.

    Unless `thorough`, a dataset with the right number of chunks is assumed to be complete.
    """
    rows = dataset.shape[0]
    if not rows * info.row_size:
        return None
    if not info.chunk_rows:
        size = int(dataset.id.get_storage_size())
        # The library does not report the stored size of a reference.
        stored_rows = rows if size and info.variable else size // info.row_size
        return stored_rows if stored_rows < rows else None
    bands = -(-rows // info.chunk_rows)
    limits.allow_time(min(bands * info.band_chunks * _INDEX_WORK, 10 * file_size))
    if not thorough and dataset.id.get_num_chunks() == bands * info.band_chunks:
        return None
    whole = 0  # the number of leading bands that are complete
    later: Counter[int] = Counter()

    def count(chunk: Any) -> None:
        nonlocal whole
        later[chunk.chunk_offset[0] // info.chunk_rows] += 1
        while later[whole] >= info.band_chunks:
            del later[whole]
            whole += 1

    if cannot_list_chunks(dataset):
        return None if dataset.id.get_num_chunks() >= bands * info.band_chunks else 0
    each_chunk(dataset, count, file_size)
    return whole * info.chunk_rows if whole < bands else None


def may_be_unwritten(dataset: Any) -> bool:
    """Whether unwritten parts are intended, as shown by a fill value or netCDF's dimensions."""
    creation = dataset.id.get_create_plist()
    return (
        creation.fill_value_defined() == h5py.h5d.FILL_VALUE_USER_DEFINED
        or "DIMENSION_LIST" in dataset.attrs
    )


def never_written(info: DatasetInfo, rows: int, row: int) -> str:
    return (
        f"dataset {info.key!r} has {rows:,} rows, but row {row:,} was never written, "
        f"so its writer stopped early or the file is damaged; {CURE}"
    )


def offset_of(path: str, info: DatasetInfo, row: int) -> int | None:
    """Returns the offset of the chunk that holds the row, if exactly one chunk does."""
    limits.allow(work=raw.size_of(path) // 1000)
    with files.open_anew(path) as file:
        dataset = file[info.name]
        if info.band_chunks != 1 or info.variable or file.userblock_size:
            return None
        corner = (row - row % info.chunk_rows, *[0] * (dataset.ndim - 1))
        offset: int | None = dataset.id.get_chunk_info_by_coord(corner).byte_offset
        return offset


def rows_in(path: str, infos: tuple[DatasetInfo, ...], span: range) -> range | None:
    limits.allow()
    with files.open_anew(path) as file:
        return rows_of(file, path, infos, span)


def rows_of(file: Any, path: str, infos: tuple[DatasetInfo, ...], span: range) -> range | None:
    """Returns the range from the first to the last row with bytes in `span`, if it is known."""
    first, end = 2**64, 0
    for info in infos:
        dataset = file[info.name]
        references = REFERENCE.itemsize * math.prod(dataset.shape[1:])
        plain = not info.filtered and info.band_chunks <= 1 and info.row_size == references
        if file.userblock_size or cannot_list_chunks(dataset) or (info.variable and not plain):
            return None
        for rows in _rows(dataset, info, path, span):
            if rows:
                first, end = min(first, rows.start), max(end, rows.stop)
    return range(first, end) if end else range(0)


def _rows(dataset: Any, info: DatasetInfo, path: str, span: range) -> list[range]:
    """Returns one range that covers all the dataset's rows with bytes in `span`, or no range."""
    every = range(dataset.shape[0])
    found: list[range] = []

    def look(first: int, count: int, offset: int, size: int) -> None:
        rows = every[first : first + count]
        start, stop = max(span.start - offset, 0), min(span.stop - offset, size)
        if start < stop:
            exact = not info.filtered and info.band_chunks <= 1
            runs = [rows[start // info.row_size : -(-stop // info.row_size)] if exact else rows]
        else:
            runs = []
        if info.variable:
            runs += _rows_in_heaps(path, info, rows, offset, span)
        if runs := [run for run in (*found, *runs) if run]:
            found[:] = [range(min(run.start for run in runs), max(run.stop for run in runs))]

    def look_at(chunk: Any) -> None:
        look(chunk.chunk_offset[0], info.chunk_rows, chunk.byte_offset, chunk.size)

    if info.chunk_rows:
        each_chunk(dataset, look_at, raw.size_of(path))
    elif info.row_size and (offset := dataset.id.get_offset()) is not None:
        look(0, len(every), offset, len(every) * info.row_size)
    return found


def _rows_in_heaps(
    path: str, info: DatasetInfo, rows: range, offset: int, span: range
) -> Iterator[range]:
    """Yields those `rows` that have a heap collection in `span`.

    Their references are at `offset`.
    """
    step = max(1, 2**20 // info.row_size)
    for skip in range(0, len(rows), step):
        limits.allow_time()
        run = rows[skip : skip + step]
        data = raw.read_at(path, offset + skip * info.row_size, len(run) * info.row_size)
        if not data:
            return
        heaps = np.frombuffer(data, REFERENCE, len(data) // REFERENCE.itemsize)["collection"]
        start = span.start
        if nearest := int(heaps[heaps < start].max(initial=0)):
            size = int.from_bytes(raw.read_at(path, nearest, HEAP_HEAD)[8:], "little")
            start = nearest if nearest + size > start else start
        items = np.flatnonzero((heaps >= max(start, 1)) & (heaps < span.stop))
        if len(items):
            in_row = info.row_size // REFERENCE.itemsize
            yield run[int(items[0]) // in_row : int(items[-1]) // in_row + 1]


def cannot_list_chunks(dataset: Any) -> bool:
    """Whether the library cannot list the dataset's chunks, or gets their coordinates wrong."""
    if not dataset.chunks:
        return False
    # A dataset with one unlimited axis may be indexed by an extensible array, in a file of any
    # version. The library then reports wrong coordinates, unless that axis is the first.
    one_later_axis_grows = dataset.maxshape[0] is not None and dataset.maxshape.count(None) == 1
    return one_later_axis_grows or not hasattr(dataset.id, "chunk_iter")


def each_chunk(dataset: Any, visit: Callable[[Any], bool | None], file_size: int) -> None:
    """Calls `visit` with each chunk, until it returns a value other than None."""
    seen = 0

    def step(chunk: Any) -> bool | None:
        nonlocal seen
        seen += 1
        if seen % 1024 == 0 and seen < file_size:  # an index with more entries has a cycle
            limits.allow_time()
        return visit(chunk)

    dataset.id.chunk_iter(step)
