"""Keeps the most recently read files open, with their caches."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import h5py

from recstream import _platform
from recstream._formats.hdf5.library import raw, types
from recstream._formats.hdf5.protocol import CACHE_SIZE, DatasetInfo
from recstream._formats.hdf5.wire import RemotePath

_MOST_FILES = max(1, min(32, _platform.most_descriptors() // 4))
_STRUCTURE_CACHE = 2 * 2**20  # of each file


@dataclass
class _Open:
    version: object
    file: Any
    datasets: list[tuple[Any, Any]]
    cache_size: int


# Keyed by device and inode, as the library identifies files: it would share a stale cache between
# two handles of one file. The least recently used comes first.
_open: dict[object, _Open] = {}


def open_anew(path: str) -> Any:
    """Opens the file afresh. The caller closes it."""
    _close(_key_and_version(path)[0])
    by_reads = (
        isinstance(path, RemotePath) or _platform.OPEN_FILES_OBSTRUCT
    )  # then no descriptor stays open
    source = raw.Padded(path, raw.size_of(path)) if by_reads else path
    # A lock would outlast the read and keep a writer out, and some file systems have none.
    file = h5py.File(source, "r", locking=False)
    config = file.id.get_mdc_config()
    config.min_size, config.max_size = _STRUCTURE_CACHE // 2, _STRUCTURE_CACHE
    config.set_initial_size = False
    file.id.set_mdc_config(config)
    return file


def datasets(path: str, infos: tuple[DatasetInfo, ...]) -> list[tuple[Any, Any]]:
    """Returns each dataset with its memory type. They are valid until the next call."""
    return _entry(path, infos).datasets


def kept_open(path: str) -> Any:
    """Returns the open file, which is valid until the next call."""
    return _entry(path, ()).file


def _entry(path: str, infos: tuple[DatasetInfo, ...]) -> _Open:
    key, version = _key_and_version(path)
    version = version, infos
    if key in _open and _open[key].version == version:
        _open[key] = _open.pop(key)
        return _open[key]
    sizes = cache_sizes(infos)
    while _open and (
        len(_open) >= _MOST_FILES
        or sum(sizes) + sum(entry.cache_size for entry in _open.values()) > CACHE_SIZE
    ):
        _close(next(iter(_open)))
    entry = _open[key] = _Open(None, open_anew(path), [], sum(sizes))
    opened = (with_cache(entry.file, *pair) for pair in zip(infos, sizes, strict=True))
    entry.datasets = [(each, types.memory_type(each.id.get_type(), each.dtype)) for each in opened]
    entry.version = version
    return entry


def cache_sizes(infos: tuple[DatasetInfo, ...]) -> list[int]:
    """Sizes each cache for one band, while there is room, so no chunk is decompressed twice."""
    sizes, room = [], CACHE_SIZE
    for info in infos:
        # Unfiltered chunks of whole rows need no cache. A single filtered chunk is decompressed
        # whole anyway, so it may exceed the room.
        wanted = info.band_size if info.filtered or info.band_chunks > 1 else 0
        fits = wanted <= room or (info.filtered and info.band_chunks == 1 and room > 0)
        sizes.append(wanted if fits else 0)
        room -= sizes[-1]
    return sizes


def close_all() -> None:
    for key in list(_open):
        _close(key)


def has_filter(number: int) -> bool:
    if not h5py.h5z.filter_avail(number):
        with suppress(ImportError):
            __import__("hdf5plugin")  # which registers Blosc, Zstandard and others
    return bool(h5py.h5z.filter_avail(number))


def with_cache(file: Any, info: DatasetInfo, cache_size: int) -> Any:
    access = h5py.h5p.create(h5py.h5p.DATASET_ACCESS)
    access.set_chunk_cache(min(16 * info.band_chunks, 2**20) + 1, cache_size, 1.0)
    dataset = h5py.h5d.open(file.id, info.name, access)
    if info.filtered:  # this process may not be the one that made the survey
        creation = dataset.get_create_plist()
        for index in range(creation.get_nfilters()):
            has_filter(creation.get_filter(index)[0])
    return h5py.Dataset(dataset, readonly=True)


def _key_and_version(path: str) -> tuple[object, object]:
    if isinstance(path, RemotePath):
        return str(path), path.identity
    status = os.stat(path)
    return (status.st_dev, status.st_ino), (status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _close(key: object) -> None:
    if entry := _open.pop(key, None):
        with suppress(Exception):  # a problem with the old file must not fail this request
            entry.file.close()
