"""Sorts rows by their shuffled positions, using little memory and one temporary file.

The positions are divided into ranges, called stretches. Rows are collected in memory into a run,
and each run is written as one piece per stretch. Then the pieces of each stretch are read back and
sorted. Positions are random, so all stretches have about the same size.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np
import pyarrow as pa

from recstream.convert._table.reading.rows import Numbers
from recstream.convert._table.storing.ahead import ahead

_MEMORY = 16 << 20  # bytes in a run, and in a stretch
# The minimum size of a piece. It makes memory grow with the square root of a huge table's size.
_PIECE = 1 << 14
_PIECE_OF_A_COLUMN = 1 << 9


def needs_a_file(size: int) -> bool:
    return size > _MEMORY


def shuffled(
    parts: Iterable[tuple[pa.RecordBatch, Numbers]],
    count: int,
    size: int,
    scratch: Callable[[], IO[bytes]],
) -> Generator[pa.RecordBatch, None, None]:
    """Yields the rows in order of position.

    `parts` yields rows with their positions. The table has `count` rows and about `size` bytes.
    """
    with ExitStack() as stack:
        spool, run, held = None, [], 0
        for rows, positions in parts:
            run.append(_with_positions(rows, positions))
            held += run[-1].nbytes
            piece = max(_PIECE, _PIECE_OF_A_COLUMN * rows.num_columns)
            memory = max(_MEMORY, math.isqrt(size * piece))
            if held >= memory and needs_a_file(size):
                stretch = max(1, count * memory // size)
                spool = spool or _Spool(stack.enter_context(scratch()), count, stretch)
                spool.write(run)
                held = 0
        if spool and run:
            spool.write(run)
        stretches = spool.stretches() if spool else [run]
        yield from stack.enter_context(ahead(_in_order(each) for each in stretches if each))


class _Spool:
    def __init__(self, file: IO[bytes], count: int, stretch: int) -> None:
        self._file, self._stretch = file, stretch
        self._count = -(-count // stretch)  # the number of stretches
        self._edges: list[Numbers] = []  # the file offsets of each run's pieces

    def write(self, run: list[pa.RecordBatch]) -> None:
        """Writes the run as one piece per stretch, and empties `run`."""
        rows = _joined(run)
        self._schema = rows.schema
        stretches = rows.columns[-1].to_numpy() // self._stretch
        order = stretches.astype(np.min_scalar_type(self._count)).argsort(kind="stable")
        edges, start = [self._file.tell()], 0
        for count in np.bincount(stretches, minlength=self._count).tolist():
            if count:
                self._file.write(rows.take(order[start : (start := start + count)]).serialize())
            edges.append(self._file.tell())
        self._edges.append(np.array(edges, np.int64))

    def stretches(self) -> Iterator[list[pa.RecordBatch]]:
        for number in range(self._count):
            spans = (edges[number : number + 2].tolist() for edges in self._edges)
            yield [self._piece(start, stop) for start, stop in spans if start < stop]

    def _piece(self, start: int, stop: int) -> pa.RecordBatch:
        self._file.seek(start)
        return pa.ipc.read_record_batch(pa.py_buffer(self._file.read(stop - start)), self._schema)


def _with_positions(rows: pa.RecordBatch, positions: Numbers) -> pa.RecordBatch:
    return pa.record_batch([*rows.columns, pa.array(positions)], [*rows.schema.names, ""])


def _joined(pieces: list[pa.RecordBatch]) -> pa.RecordBatch:
    """Concatenates the pieces, and empties `pieces` so that the rows are not held twice."""
    (rows,) = pa.Table.from_batches(pieces).combine_chunks().to_batches()
    pieces.clear()
    return rows


def _in_order(pieces: list[pa.RecordBatch]) -> pa.RecordBatch:
    """Sorts the rows by position. The positions must form a contiguous range."""
    rows = _joined(pieces)
    positions = rows.columns[-1].to_numpy()
    order = np.empty(len(rows), np.int64)
    order[positions - positions.min()] = np.arange(len(rows))
    return rows.select(range(rows.num_columns - 1)).take(order)
