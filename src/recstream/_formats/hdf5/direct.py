"""Reads rows in this process, from the offsets that the child process has found.

This reader either succeeds or declines. If it declines, the HDF5 library reads the rows or reports
why it cannot.
"""

from __future__ import annotations

import os
import weakref
from contextlib import suppress
from typing import NamedTuple

from recstream._core.chunks import Extents, Rows, Tiles
from recstream._core.global_heap import Items
from recstream._core.selection import Output, Selection
from recstream._fields.base import Column
from recstream._formats.hdf5 import values
from recstream._formats.hdf5.file import HDF5File
from recstream._formats.hdf5.filters import Chunks
from recstream._formats.hdf5.protocol import Fault, Layout, Survey
from recstream._io.paths import is_url

_MAPS_SIZE = 64 * 2**20  # the limit for all datasets' chunk maps in one process
_LEAST_ROOM = 1024  # what a dataset still gets once that limit is reached
# Listing more chunks than this is postponed until reads by the child have cost as much time.
_CHUNKS_AT_ONCE = 2**16
_CHUNKS_A_REQUEST = 256  # the chunks that can be listed in the time of one round trip


class Plan(NamedTuple):
    """How some columns are read."""

    selection: Selection | None
    others: list[Column]  # which the child must read


class _Mapped(NamedTuple):
    rows: Rows
    layout: Layout


class Direct:
    """Threads that race to map a dataset only repeat the work."""

    def __init__(self, file: HDF5File, survey: Survey) -> None:
        self._file, self._survey = file, survey
        self._mapped: dict[int, _Mapped | None] = {}  # by dataset
        self._spent = 0  # the cost of the child's reads, in chunks that could have been listed
        self._latest: tuple[list[Column], Plan] | None = None

    def plan(self, columns: list[Column], rows: int) -> Plan:
        """Plans how to read `columns`. `rows` is the size of this read."""
        if (latest := self._latest) and latest[0] == columns:
            return latest[1]
        self._spent += _CHUNKS_A_REQUEST + rows
        numbers: dict[int, int] = {}  # maps a dataset's number to its index in `datasets`
        datasets: list[Rows] = []
        outputs, others, settled = [], [], True
        for column in columns:
            origin = self._survey.columns[column.key][1]
            if mapped := self._map(origin.dataset):
                if numbers.setdefault(origin.dataset, len(datasets)) == len(datasets):
                    datasets.append(mapped.rows)
                number = numbers[origin.dataset]
                outputs.append(_output(column, number, origin.members, mapped.layout))
            else:
                others.append(column)
                settled &= origin.dataset in self._mapped
        path = None if is_url(self._file.path) else os.fsencode(self._file.path)
        plan = Plan(
            Selection(self._file.source, path, datasets, outputs) if outputs else None, others
        )
        if settled:
            self._latest = list(columns), plan
        return plan

    def _map(self, number: int) -> _Mapped | None:
        if number in self._mapped:
            return self._mapped[number]
        info, count = self._survey.infos[number], self._survey.written
        if count // (info.chunk_rows or 1) * info.band_chunks > _CHUNKS_AT_ONCE + self._spent:
            return None
        layout: Layout | None = None
        with suppress(Fault):
            layout = self._file.ask(
                "layout", info, count, max(_MAPS_SIZE - _maps_size, _LEAST_ROOM)
            )
        mapped = None
        if layout:
            _count(layout)
            if layout.chunk_shape is None:
                rows: Rows = Extents(layout.dtype, layout.shape, count, layout.places)
            else:
                item_size = layout.dtype.itemsize
                chunks = (
                    Chunks(layout.filters, info.chunk_size, item_size) if info.filtered else None
                )
                places, chunk_shape = layout.places, layout.chunk_shape
                rows = Tiles(layout.dtype, layout.shape, count, places, chunk_shape, chunks)
            mapped = _Mapped(rows, layout)
        return self._mapped.setdefault(number, mapped)


def _output(column: Column, number: int, members: tuple[str, ...], layout: Layout) -> Output:
    if (element := layout.element) is None:
        return Output(column.key, number, None, values.for_array(column, layout.dtype, members))
    if column.is_blob:
        text = element.kind == "S"
        items = Items(layout.base, 1, ends_at_nul=text, decodes=column.dtype == "str")
    else:
        items = Items(layout.base, element.itemsize, element)
    return Output(column.key, number, items, values.for_items(column, element))


_maps_size = 0


def _count(layout: Layout) -> None:
    """Counts the layout's chunk map against `_MAPS_SIZE` for as long as the map is in use."""
    _add(layout.places.nbytes)
    weakref.finalize(layout.places, _add, -layout.places.nbytes).atexit = False


def _add(size: int) -> None:
    global _maps_size
    _maps_size += size
