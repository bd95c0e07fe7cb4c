"""Describes one dataset: its sizes, and the columns that it provides."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from recstream._core.rows import LARGEST_ROW
from recstream._fields.base import Column
from recstream._formats.choice import chooses
from recstream._formats.hdf5.attributes import ROW_SHAPE
from recstream._formats.hdf5.library import files
from recstream._formats.hdf5.library.sides import Candidate
from recstream._formats.hdf5.library.types import dtype_of, memory_type
from recstream._formats.hdf5.protocol import DatasetInfo, Refusal, key_of
from recstream._formats.hdf5.structures import REFERENCE

_Part = tuple[str, np.dtype[Any], tuple[int, ...], tuple[str, ...]]  # key, type, shape, members


def candidate(key: str, dataset: Any) -> Candidate:
    if (dtype := dtype_of(dataset)) is None:
        dtype = np.dtype("V8")
    text = h5py.check_string_dtype(dtype) is not None
    item_size = 1024 if dtype.kind == "O" and not text else dtype.itemsize
    return Candidate(key, dataset.shape, item_size * math.prod(dataset.shape), text)


def described(name: bytes, key: str, dataset: Any) -> DatasetInfo:
    dtype = dtype_of(dataset)
    is_item = dtype is not None and dtype.kind == "O"
    item_size = REFERENCE.itemsize if is_item else dataset.id.get_type().get_size()
    info = DatasetInfo(
        name,
        key,
        row_size=item_size * math.prod(dataset.shape[1:]),
        variable=dtype is not None and dtype.hasobject,
        filtered=dataset.id.get_create_plist().get_nfilters() > 0,
    )
    if not (chunks := dataset.chunks):
        return info
    across = (-(-whole // side) for whole, side in zip(dataset.shape[1:], chunks[1:], strict=True))
    return info._replace(
        chunk_rows=chunks[0],
        chunk_size=item_size * math.prod(chunks),
        band_chunks=math.prod(across),
    )


def confirm_filters(key: str, dataset: Any) -> None:
    creation = dataset.id.get_create_plist()
    for index in range(creation.get_nfilters()):
        number, _, _, label = creation.get_filter(index)
        if not files.has_filter(number):
            raise Refusal(
                f"dataset {key!r} needs HDF5 filter {number} ({key_of(label)[:40]!r}), which is "
                "not supported without a plug-in; install hdf5plugin, or set HDF5_PLUGIN_PATH"
            )


def unsupported_type(key: str) -> Refusal:
    return Refusal(f"dataset {key!r} holds a type that is not supported, since h5py cannot read it")


def columns_in(
    key: str, dataset: Any, fields: tuple[str, ...] | None
) -> list[tuple[Column, tuple[str, ...]]]:
    """Returns the dataset's columns, each with its path through any compound type.

    A compound type has one column for each member. Raises `Refusal` for an unsupported dataset.
    """
    dtype = dtype_of(dataset)
    if dtype is None or memory_type(dataset.id.get_type(), dtype) is None:
        raise unsupported_type(key)
    if described(b"", key, dataset).row_size > LARGEST_ROW:
        raise Refusal(f"dataset {key!r} has rows of over 2 GiB, which are not supported")
    parts = list(_parts(key, dtype, dataset.shape[1:], ()))
    wanted = [part for part in parts if any(chooses(name, part[0]) for name in fields or ())]
    return [(_shaped(_column(*part[:3]), dataset), part[3]) for part in wanted or parts]


def _parts(
    key: str, dtype: np.dtype[Any], shape: tuple[int, ...], members: tuple[str, ...]
) -> Iterator[_Part]:
    while dtype.subdtype:
        dtype, shape = dtype.subdtype[0], shape + dtype.shape
    if not dtype.names:
        yield key, dtype, shape, members
    for name in dtype.names or ():
        yield from _parts(f"{key}/{name}", dtype[name], shape, (*members, name))


def _column(key: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Column:
    element = h5py.check_vlen_dtype(dtype)
    if text := h5py.check_string_dtype(dtype):
        return Column(key, "str" if text.encoding == "utf-8" else "bytes", shape)
    if dtype.kind in "biufc":
        return Column(key, dtype.name, shape)
    if dtype.kind == "V" or (shape and element == np.uint8):
        return Column(key, "bytes", shape)
    if element is not None and element.kind in "biufc" and not shape:
        return Column(key, element.name, (None,))
    what = "references" if h5py.check_ref_dtype(dtype) else f"values of type {dtype}"
    what = what if element is None else "nested items of variable length"
    raise Refusal(f"dataset {key!r} holds {what}, which are not supported in a record")


def _shaped(column: Column, dataset: Any) -> Column:
    if column.shape != (None,) or ROW_SHAPE not in dataset.attrs:
        return column
    shape = np.ravel(dataset.attrs[ROW_SHAPE]).tolist()
    ours = shape[:1] == [-1] and all(isinstance(side, int) and side > 0 for side in shape[1:])
    return replace(column, shape=(None, *shape[1:])) if ours else column
