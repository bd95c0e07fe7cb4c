"""Reads every attribute and every stored value of a file, whatever its shape, in short steps."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Sequence
from typing import Any

import h5py
import numpy as np

from recstream._formats.hdf5.filters import BEST_RATIO
from recstream._formats.hdf5.library import blocks, datasets, files, limits, places, raw, types
from recstream._formats.hdf5.library.failures import translated
from recstream._formats.hdf5.library.members import Member, is_bookkeeping, links_in, member_at
from recstream._formats.hdf5.protocol import CURE, DatasetInfo, Fault, Refusal, Swept, key_of

_SLAB_SIZE = 4 * 2**20
_SLAB_CHUNKS = 512
_SLAB_ITEMS = 256  # for variable-length items
_STEP_SECONDS = 0.25  # the length of a step, after which other threads get a turn
_LARGEST_ATTRIBUTE = 2**28


def objects(path: str) -> tuple[list[bytes], list[str]]:
    """Returns the path of every object, root first, and the links to other files."""
    size = raw.size_of(path)
    limits.allow(8 * size)
    if len(links := links_in(files.kept_open(path), b"", size // 4)) > size // 4:
        raise Fault(f"its structure is damaged (its links form a cycle); {CURE}")
    inside = (h5py.h5l.TYPE_HARD, h5py.h5l.TYPE_SOFT)
    names = [name for name, kind in links if kind == h5py.h5l.TYPE_HARD]
    return [b"/", *names], [key_of(name) for name, kind in links if kind not in inside]


def sweep(
    path: str, names: list[bytes], slab: int, columns: Collection[bytes], singly: bool
) -> Swept:
    """Continues from `slab` of the first object. The values of `columns` are already read.

    Variable-length items must fit in the spare memory, unless they are read `singly`.
    """
    file, size, swept = files.kept_open(path), raw.size_of(path), Swept(slab=slab)
    until = time.monotonic() + _STEP_SECONDS
    for name in names:
        limits.allow(4 * min(size, _LARGEST_ATTRIBUTE))
        info = None
        try:
            if not swept.slab:
                _read_attributes(h5py.h5o.open(file.id, name))
            member = None if name in columns else member_at(file, name)
            if member and member.elsewhere:
                swept.elsewhere.append(key_of(name))
            elif member and member.dataset.shape is not None and member.dataset.size:
                info = datasets.described(name, key_of(name), member.dataset)
                if not _read_values(file, member, info, size, swept, singly):
                    break
        except Exception as error:
            raise translated(error, path, info, key_of(name)) from None
        swept.objects, swept.slab = swept.objects + 1, 0
        if time.monotonic() > until:
            break
    return swept


def _read_attributes(holder: Any) -> None:
    """Reads every attribute. One of a type that h5py cannot read is only opened."""
    names: list[bytes] = []
    h5py.h5a.iterate(holder, names.append, order=h5py.h5.ITER_NATIVE)
    for name in names:
        limits.allow_time()
        attribute = h5py.h5a.open(holder, name)
        dtype = types.dtype_of(attribute)
        # Only these attributes have bytes outside the header, which the library has just checked.
        if dtype is None or not dtype.hasobject or attribute.shape is None:
            continue
        if (wanted := types.memory_type(attribute.get_type(), dtype)) is not None:
            attribute.read(np.zeros(attribute.shape, dtype), wanted)


def _read_values(
    file: Any, member: Member, info: DatasetInfo, file_size: int, swept: Swept, singly: bool
) -> bool:
    """Returns whether it reached the end. If not, `swept` records where to continue."""
    began, shape = time.monotonic(), member.dataset.shape
    box, corners = _stored_boxes(member.dataset, info, file_size)
    if len(corners):
        datasets.confirm_filters(info.key, member.dataset)
    if info.variable and info.filtered:  # its slabs are smaller than its chunks
        member.dataset.id.close()  # otherwise the library would keep the old cache size
        member.dataset = files.with_cache(file, info, info.chunk_size)
    dataset = member.dataset
    sides = _slab_sides(dataset, info, box)
    across = [-(-whole // side) for whole, side in zip(box, sides, strict=True)]
    # Each step finds the boxes again, so make the step long enough to be worth that cost.
    until = time.monotonic() + max(_STEP_SECONDS, 8 * (time.monotonic() - began))
    while swept.slab < len(corners) * math.prod(across):
        if time.monotonic() > until:
            return False
        number, rest = divmod(swept.slab, math.prod(across))
        starts, counts = corners[number].tolist(), list(sides)
        for axis in reversed(range(len(box))):
            rest, place = divmod(rest, across[axis])
            stop = min(starts[axis] + box[axis], shape[axis])
            starts[axis] += place * sides[axis]
            counts[axis] = min(sides[axis], stop - starts[axis])
        if min(counts, default=1) > 0:
            _read_slab(dataset, info, starts, counts, file_size, singly)
        swept.slab += 1
    if shape and (row := places.first_unwritten(dataset, info, file_size, True)) is not None:
        if len(corners) and not (places.may_be_unwritten(dataset) or is_bookkeeping(file, member)):
            raise Fault(places.never_written(info, shape[0], row))
        if not is_bookkeeping(file, member):
            swept.unfilled.append(info.key)
    return True


def _stored_boxes(dataset: Any, info: DatasetInfo, file_size: int) -> tuple[Sequence[int], Any]:
    """Returns the shape and corners of the stored regions.

    The region is the whole dataset or, if the dataset is sparse, each stored chunk.
    """
    shape, whole = dataset.shape, np.zeros((1, dataset.ndim), np.int64)
    if not info.chunk_rows:
        return shape, whole if dataset.id.get_storage_size() else whole[:0]
    limits.allow(4 * file_size, 10 * file_size)
    count = dataset.id.get_num_chunks()
    is_full = count >= -(-shape[0] // info.chunk_rows) * info.band_chunks
    if not count or (is_full and not info.variable):
        return shape, whole[:count]
    if places.cannot_list_chunks(dataset):
        if shape[0] * info.row_size > file_size * BEST_RATIO + 2**30:
            raise Refusal(f"dataset {info.key!r} is sparse in a way that h5py does not support")
        return shape, whole
    corners: list[int] = []
    places.each_chunk(dataset, lambda chunk: corners.extend(chunk.chunk_offset), file_size)
    found = np.array(corners, np.uint64).reshape(-1, dataset.ndim)
    return dataset.chunks, found[(found < np.array(shape, np.uint64)).all(1)].astype(np.int64)


def _slab_sides(dataset: Any, info: DatasetInfo, box: Sequence[int]) -> list[int]:
    """Grows a slab from the last axis, in whole chunks so that none is decompressed twice."""
    if info.variable:
        sides, room = [1] * len(box), _SLAB_ITEMS
    elif info.chunk_rows:
        sides, room = list(dataset.chunks), min(_SLAB_SIZE // info.chunk_size, _SLAB_CHUNKS)
    else:
        sides, room = [1] * len(box), _SLAB_SIZE // dataset.id.get_type().get_size()
    for axis in reversed(range(len(box))):
        count = max(1, min(room, -(-box[axis] // sides[axis])))
        sides[axis], room = sides[axis] * count, room // count
    return sides


def _read_slab(
    dataset: Any,
    info: DatasetInfo,
    starts: list[int],
    counts: list[int],
    file_size: int,
    singly: bool,
) -> None:
    stored = dataset.id.get_type()
    by_item = info._replace(row_size=stored.get_size(), band_chunks=1)
    if info.variable and singly and math.prod(counts) > 1:
        for offsets in np.ndindex(*counts):
            corner = np.add(starts, offsets).tolist()
            _read_slab(dataset, info, corner, [1] * len(counts), file_size, singly)
        return
    blocks.allow(file_size, (by_item,), math.prod(counts))
    memory = space = h5py.h5s.ALL
    if counts:
        memory, space = h5py.h5s.create_simple(tuple(counts)), dataset.id.get_space()
        space.select_hyperslab(tuple(starts), tuple(counts))
    if not types.refers_elsewhere(stored):  # read raw, which works even for types that NumPy lacks
        values = np.empty(math.prod(counts) * stored.get_size(), np.uint8)
        dataset.id.read(memory, space, values, stored)
        return
    dtype = types.dtype_of(dataset)
    if dtype is None or (wanted := types.memory_type(stored, dtype)) is None:
        raise datasets.unsupported_type(info.key)
    dataset.id.read(memory, space, np.zeros(counts, dtype), wanted)
