"""Reads a table's rows in blocks of bounded size, and finds exactly which rows are damaged."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from recstream._core.global_heap import TooLarge
from recstream._core.opened import Declined
from recstream._fields.base import Column
from recstream._formats.batches import Batch
from recstream._formats.hdf5 import values
from recstream._formats.hdf5.direct import Direct
from recstream._formats.hdf5.file import HDF5File
from recstream._formats.hdf5.protocol import CACHE_SIZE, CURE, Fault, Survey
from recstream._message import spelled
from recstream._problem import Unsupported

_BLOCK_SIZE = 1024 * 1024
_LARGE_BLOCK_SIZE = 32 * 1024 * 1024  # used when chunks are not cached between blocks
_MOST_BLOCK_ROWS = 4096
_FIRST_BLOCK_ROWS = 4  # for items whose size is not yet known


class Blocks:
    """Without `direct`, the HDF5 library does all the reading."""

    def __init__(self, file: HDF5File, survey: Survey, direct: Direct | None = None) -> None:
        self._file, self._survey, self._direct = file, survey, direct

    def run(
        self, columns: list[Column], start: int, stop: int, batch_size: int = 1
    ) -> Iterator[Batch | Fault]:
        """Yields blocks of rows, and a `Fault` in place of each unreadable row or chunk.

        Where possible, each block ends after a whole number of batches.
        """
        numbers = {self._survey.columns[column.key][1].dataset for column in columns}
        infos = [self._survey.infos[number] for number in numbers]
        cached = sum(info.band_size for info in infos if info.filtered) <= CACHE_SIZE
        size = _BLOCK_SIZE if cached else _LARGE_BLOCK_SIZE
        step = max(1, min(size // max(1, sum(i.row_size for i in infos)), _MOST_BLOCK_ROWS))
        if variable := any(info.variable for info in infos):
            step = min(step, _FIRST_BLOCK_ROWS)
        first, suspect = start, 0  # blocks do not grow before row `suspect`
        while start < stop:
            end = start + step
            if (whole := end - (end - first) % batch_size) > start:
                end = whole
            elif start >= suspect and not variable:
                end = whole + batch_size
            end = min(end, stop)
            try:
                block = self.block(columns, range(start, end), 4 * size)
            except Fault as fault:
                info = fault.info
                if end - start > 1:  # retry with fewer rows, to locate damage or fit large rows
                    # Halving would run into the same hang or memory limit again and again.
                    costly = fault.fatal or (info and info.variable)
                    suspect, step = end, 1 if costly else (end - start + 1) // 2
                    continue
                if info and info.filtered and not info.variable:
                    end = min(stop, start - start % info.chunk_rows + info.chunk_rows)
                yield Fault(fault.reason, start, info, fatal=fault.fatal)
            else:
                used = sum(map(values.memory_for, block.values()))
                most = step if end < suspect else min(8 * step, _MOST_BLOCK_ROWS)
                step = max(1, min(size * (end - start) // used, most))
                yield block
                del block  # so that the next block can reuse its memory
            start = end

    def block(
        self, columns: list[Column], rows: Sequence[int], most: int = 4 * _BLOCK_SIZE
    ) -> Batch:
        """Raises `Fault` if several rows hold over `most` bytes of variable-length items."""
        selection, others = self._direct.plan(columns, len(rows)) if self._direct else (None, [])
        try:
            block = selection.block(rows, most) if selection else None
        except TooLarge:
            raise Fault("these rows must be read fewer at a time") from None
        except (Declined, ValueError):
            block = None
        if block is None:
            return self._from_library(columns, rows, most)
        if not others:
            return block
        block |= self._from_library(others, rows, most)
        return {column.key: block[column.key] for column in columns}

    def _from_library(self, columns: list[Column], rows: Sequence[int], most: int) -> Batch:
        block = {}
        origins = [self._survey.columns[column.key][1] for column in columns]
        packed = self._file.ask("block", self._survey.infos, origins, rows, most)
        for column, each in zip(columns, packed, strict=True):
            try:
                block[column.key] = values.unpack(each, column, len(rows))
            except ValueError as error:
                if column.dtype == "str" and self._survey.schema is None:
                    what = f"dataset {column.key!r} has text that is not the UTF-8 it declares, "
                    cure = spelled("which is not supported; leave it out with {fields}")
                    raise Fault(Unsupported(what + cure)) from None
                raise Fault(f"dataset {column.key!r} is damaged ({error}); {CURE}") from None
        return block
