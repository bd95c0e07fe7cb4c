"""Finds a file's columns, and refuses what cannot be read faithfully."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from recstream._core.rows import LARGEST_ROW
from recstream._fields.base import Column
from recstream._formats.hdf5.attributes import METADATA, ROW_SHAPE, SCHEMA
from recstream._formats.hdf5.library import files, limits, places, raw
from recstream._formats.hdf5.library.sides import Candidate, keys_by_split
from recstream._formats.hdf5.protocol import CURE, DatasetInfo, Fault, Origin, Survey, key_of
from recstream._formats.hdf5.structures import REFERENCE

_MOST_DATASETS = 4096
_MOST_LINKS = 2**16
_LARGEST_ATTRIBUTES = 2**28
_ELSEWHERE = "which recstream does not follow; open the file that has the data, or copy that in"


def survey(path: str, thorough: bool) -> Survey:
    size = raw.size_of(path)
    limits.allow(4 * min(size, _LARGEST_ATTRIBUTES))
    with files.open_anew(path) as file:
        return _with_gaps(_survey(file), file, size, thorough)


def _with_gaps(found: Survey, file: Any, size: int, thorough: bool) -> Survey:
    gaps = [
        Fault(
            f"dataset {info.key!r} has {found.rows:,} rows, but this one was never written, "
            f"so its writer stopped early or the file is damaged; {CURE}",
            row,
        )
        for info in found.infos
        if (row := places.first_unwritten(file[info.name], info, size, thorough)) is not None
    ]
    splits = {name: _with_gaps(each, file, size, thorough) for name, each in found.splits.items()}
    return replace(found, gap=min(gaps, key=lambda gap: gap.row or 0, default=None), splits=splits)


def first_lost(path: str, full_size: int) -> int | None:
    """The first row with bytes past the end of a file that was cut."""
    limits.allow()
    with raw.Padded(path, full_size) as padded, h5py.File(padded, "r") as file:
        lost = range(raw.size_of(path), full_size)
        rows = places.rows_of(file, path, _survey(file).infos, lost)
        return rows[0] if rows else None


def _survey(file: Any) -> Survey:
    schema, metadata = (_text(file.attrs.get(name)) for name in (SCHEMA, METADATA))
    datasets, left_out = _datasets(file)
    candidates = [_candidate(name, dataset) for name, dataset in datasets.items() if dataset.shape]
    lengths = keys_by_split(candidates, _declared(schema))
    splits = {name: _split(datasets, keys) for name, keys in lengths.items()}
    taken = {key for keys in lengths.values() for key in keys}
    left_out += [key for key in map(key_of, datasets) if key not in taken]
    whole = splits.popitem()[1] if len(splits) == 1 else _split(datasets, {})
    return replace(whole, left_out=left_out, schema=schema, metadata=metadata, splits=splits)


def _split(datasets: dict[bytes, Any], lengths: dict[str, int]) -> Survey:
    infos: list[DatasetInfo] = []
    columns = {}
    for name, dataset in datasets.items():
        limits.allow_time()
        if key_of(name) in lengths:
            for column, members in _columns(key_of(name), dataset.dtype, dataset.shape[1:], ()):
                columns[column.key] = _shaped(column, dataset), Origin(len(infos), members)
            infos.append(_described(name, dataset))
    return Survey(max(lengths.values(), default=0), tuple(infos), columns)


def _datasets(file: Any) -> tuple[dict[bytes, Any], list[str]]:
    """Also the soft links, whose targets are found under their own names."""
    links: list[tuple[bytes, int]] = []

    def visit(name: bytes, link: Any) -> bool | None:
        limits.allow_time()
        links.append((name, link.type))
        return len(links) > _MOST_LINKS or None

    file.id.links.visit(visit, info=True)
    datasets, soft = {}, []
    for name, kind in links:
        limits.allow_time()
        if kind == h5py.h5l.TYPE_SOFT:
            soft.append(key_of(name))
        elif kind != h5py.h5l.TYPE_HARD:
            raise Fault(f"{key_of(name)!r} is an external link, {_ELSEWHERE}")
        elif isinstance(member := h5py.h5o.open(file.id, name), h5py.h5d.DatasetID):
            # Before its shape is asked for, which can open a virtual dataset's sources.
            creation = member.get_create_plist()
            if creation.get_layout() == h5py.h5d.VIRTUAL:
                raise Fault(f"{key_of(name)!r} is a virtual dataset, {_ELSEWHERE}")
            if creation.get_external_count():
                raise Fault(f"{key_of(name)!r} has external storage, {_ELSEWHERE}")
            # `readonly` is undocumented. It is what `file[name]` passes, and caches the shape.
            datasets[name] = h5py.Dataset(member, readonly=True)
        if len(datasets) > _MOST_DATASETS or len(links) > _MOST_LINKS:
            raise Fault(
                f"it has over {_MOST_DATASETS:,} datasets or groups, as if one for each record, "
                "and recstream takes a record to be a row of each dataset; read it with h5py"
            )
    return datasets, soft


def _text(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return None if value is None else str(value)


def _declared(schema: str | None) -> set[str]:
    try:
        return {entry["name"] for entry in json.loads(schema or "[]")}
    except (ValueError, TypeError, KeyError, RecursionError):
        return set()


def _candidate(name: bytes, dataset: Any) -> Candidate:
    text = h5py.check_string_dtype(dataset.dtype) is not None
    item_size = 1024 if dataset.dtype.kind == "O" and not text else dataset.dtype.itemsize
    return Candidate(key_of(name), dataset.shape, item_size * math.prod(dataset.shape), text)


def _described(name: bytes, dataset: Any) -> DatasetInfo:
    creation, dtype = dataset.id.get_create_plist(), dataset.dtype
    for index in range(creation.get_nfilters()):
        number, _, _, label = creation.get_filter(index)
        if not files.has_filter(number):
            raise Fault(
                f"dataset {key_of(name)!r} needs HDF5 filter {number} ({key_of(label)[:40]!r}), "
                "which h5py lacks; install hdf5plugin, or set HDF5_PLUGIN_PATH"
            )
    item_size = REFERENCE.itemsize if dtype.kind == "O" else dataset.id.get_type().get_size()
    row_size = item_size * math.prod(dataset.shape[1:])
    if row_size > LARGEST_ROW:
        raise Fault(f"dataset {key_of(name)!r} claims rows of over 2 GiB, too large for a record")
    info = DatasetInfo(name, row_size, dtype.hasobject, creation.get_nfilters() > 0, 0, 0, 0)
    if not (chunks := dataset.chunks):
        return info
    across = (-(-whole // side) for whole, side in zip(dataset.shape[1:], chunks[1:], strict=True))
    return info._replace(
        chunk_rows=chunks[0],
        chunk_size=item_size * math.prod(chunks),
        band_chunks=math.prod(across),
    )


def _columns(
    key: str, dtype: np.dtype[Any], shape: tuple[int, ...], members: tuple[str, ...]
) -> Iterator[tuple[Column, tuple[str, ...]]]:
    """One, or one for each member of a compound type."""
    dtype, shape = dtype.base, shape + dtype.shape
    element = h5py.check_vlen_dtype(dtype)
    if dtype.names:
        for name in dtype.names:
            yield from _columns(f"{key}/{name}", dtype[name], shape, (*members, name))
    elif text := h5py.check_string_dtype(dtype):
        yield Column(key, "str" if text.encoding == "utf-8" else "bytes", shape), members
    elif dtype.kind in "biufc":
        yield Column(key, dtype.name, shape), members
    elif dtype.kind == "V" or (shape and element == np.uint8):
        yield Column(key, "bytes", shape), members
    elif element is not None and element.kind in "biufc" and not shape:
        yield Column(key, element.name, (None,)), members
    else:
        what = "references" if h5py.check_ref_dtype(dtype) else f"values of type {dtype}"
        what = what if element is None else "nested items of variable length"
        raise Fault(f"dataset {key!r} holds {what}, which no field can; read it with h5py")


def _shaped(column: Column, dataset: Any) -> Column:
    if column.shape != (None,) or ROW_SHAPE not in dataset.attrs:
        return column
    shape = np.ravel(dataset.attrs[ROW_SHAPE]).tolist()
    ours = shape[:1] == [-1] and all(isinstance(side, int) and side > 0 for side in shape[1:])
    return replace(column, shape=(None, *shape[1:])) if ours else column
