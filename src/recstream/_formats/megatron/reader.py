"""Reads a pair. A record is a document."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._fields.base import Column
from recstream._formats.megatron.header import PLACES, TOKENS, Header
from recstream._formats.megatron.pair import Documents, Pair, read_header
from recstream._formats.reading import (
    Comparison,
    ShardReader,
    Stored,
    UnsupportedError,
    with_clause,
)
from recstream._problem import Problem
from recstream._wording import counted
from recstream.errors import CorruptDataError

KEY = "tokens"  # the field's name if there is no manifest
_END = sys.maxsize


class PairReader(ShardReader):
    def __init__(self, stored: Stored) -> None:
        super().__init__(stored)
        self._index, self._data = stored.pinned(PLACES), stored.pinned(TOKENS)
        self._header: Header | None = None  # set once the ends of the two files are known to match

    def count(self) -> int:
        with self._open() as pair:
            return pair.header.documents

    def columns(self) -> list[Column]:
        with self._open(whole=False) as pair:
            return [_own_column(pair.header)]

    def read(
        self, start: int = 0, stop: int | None = None, columns: list[Column] | None = None
    ) -> Iterator[Any]:
        with self._open() as pair:
            yield from _records(pair, start, _END if stop is None else stop, columns)

    def take(self, rows: Sequence[int], columns: list[Column] | None = None) -> list[Any]:
        with self._open() as pair:
            return [record for row in rows for record in _records(pair, row, row + 1, columns)]

    def check(self) -> tuple[int, list[Problem]]:
        count, problems = 0, []
        try:
            with self._open(whole=False) as pair:
                try:
                    pair.check_ends()
                except CorruptDataError as damage:
                    problems.append(damage.problem)
                for some in pair.places(0, _END):
                    count = some.stop
        except (CorruptDataError, UnsupportedError) as damage:
            problems.append(damage.problem)
        return count, problems

    def salvage(self, columns: list[Column] | None) -> Iterator[Any | Problem]:
        return self._salvaged(columns, [])

    def salvage_listed(
        self, columns: list[Column] | None, comparison: Comparison
    ) -> Iterator[Any | Problem]:
        if comparison.doubtful[self._index.path]:
            reason = "this index is not as it was written, so its shard is lost"
            return iter([Problem(reason, self._index.path)])
        return self._salvaged(columns, comparison.doubtful[self._data.path])

    def notes(self) -> list[str]:
        with self._open(whole=False) as pair:
            header, notes = pair.header, []
            if header.sequences != header.documents:
                notes.append(
                    f"a record is a document; {pair.index.path} has {header.documents:,}, made of "
                    f"{counted(header.sequences, 'sequence')}; IndexedDataset counts sequences"
                )
            if pair.index.size > header.modes_at:
                notes.append(f"reading leaves out the modes of the sequences in {pair.index.path}")
            return notes

    def records_in(self, path: str, start: int, stop: int) -> range | None:
        with self._open(whole=False) as pair:
            return pair.documents_in(start, stop) if path == pair.data.path else None

    def _salvaged(self, columns: list[Column] | None, doubtful: list[range]) -> Iterator[Any]:
        start = 0
        try:
            with self._open(whole=False) as pair:
                for span in doubtful:
                    lost = pair.documents_in(span.start, span.stop)
                    yield from _records(pair, start, lost.start, columns)
                    reason = f"lost {counted(len(lost), 'document')} that no checksum confirms"
                    yield Problem(reason, pair.data.path, lost.start, span.start)
                    start = max(start, lost.stop)
                yield from _records(pair, start, _END, columns)
                if not doubtful:
                    pair.check_ends()
        except (CorruptDataError, UnsupportedError) as damage:
            yield with_clause(damage.problem, "any documents from there on are lost")

    @contextmanager
    def _open(self, whole: bool = True) -> Iterator[Pair]:
        with self._index.open() as index, self._data.open() as data:
            pair = Pair(index, data, self._header or read_header(index))
            if whole and not self._header:
                pair.check_ends()
                self._header = pair.header
            yield pair


def _own_column(header: Header) -> Column:
    return Column(KEY, header.dtype, (None,), sequence=header.sequences > header.documents)


def _records(pair: Pair, start: int, stop: int, columns: list[Column] | None) -> Iterator[Any]:
    (column,) = columns or [_own_column(pair.header)]
    for some, tokens in pair.pieces(start, stop):
        if not (values := _values(some, tokens, column)):
            reason = f"it does not hold its dataset's {column.dtype} of shape {column.shape}"
            raise CorruptDataError(Problem(f"{reason}; restore it", pair.index.path, some.start))
        yield from ({column.key: value} for value in values)


def _values(some: Documents, tokens: NDArray[Any], column: Column) -> list[Any] | None:
    """Returns the documents' values, or None if they do not fit the column.

    A document's sequences are concatenated, unless the column is a sequence of arrays.
    """
    edges = (some.edges - some.edges[0]) // tokens.itemsize
    several = column.sequence and column.shape
    edges = edges if several else edges[some.firsts]
    if tokens.dtype != column.dtype:
        return None
    if column.fixed_shape and (np.diff(edges) != column.fixed_shape[0]).any():
        return None
    arrays = [tokens[low:high].copy() for low, high in pairwise(edges.tolist())]
    if several:
        return [arrays[low:high] for low, high in pairwise(some.firsts.tolist())]
    return [array.tolist() for array in arrays] if column.sequence else arrays
