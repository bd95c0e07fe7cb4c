"""Turns tokenized documents into records, and keeps the bookmarks from which a resume continues.

The writer's inputs are the documents or, when packing, the records and the bad documents. Their
order depends only on the documents, and not on how they were split into chunks.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recstream import RecordError, RecordWriter
from recstream._writer.record_writer import add_bookmark, reject, resumed_from
from recstream.convert._engine import Indexes
from recstream.convert._text.encoding import Encoded
from recstream.convert._text.tokenizer import Ids

FIELD = "tokens"

_LEAST_BATCH = 1024  # records; smaller batches are quicker to write one record at a time

# An input that is not a record: the number of records before it, and its error. The error is None
# for a document with no tokens.
_Other = tuple[int, RecordError | None]


class Mark(NamedTuple):
    """A position in the corpus. Journals store the names of these fields, so do not rename them."""

    file: int = 0
    row: int = 0
    used: int = 0  # how many of this document's tokens are written
    documents: int = 0  # the number of earlier documents that have tokens
    tokens: int = 0  # the number of tokens in those documents


class Records:
    """Writes a record for each document.

    `add` the documents from `start` on, then call `finish`.
    """

    def __init__(self, writer: RecordWriter) -> None:
        self._writer = writer
        earlier = resumed_from(writer)
        bookmark = earlier.bookmark
        self.start = Mark(**bookmark.place) if bookmark else Mark()
        self.documents, self.tokens = self.start.documents, self.start.tokens
        # The number of inputs that will arrive again although they are done, because a checkpoint
        # can be later than its bookmark.
        self._repeats = earlier.counts.inputs - (bookmark.inputs if bookmark else 0)

    def add(self, some: Encoded) -> None:
        has_ids = np.diff(some.edges) > 0
        empty = enumerate(np.flatnonzero(~has_ids).tolist())
        others = [(index - before, some.errors.get(index)) for before, index in empty]
        self._give(some.ids, np.append(0, some.edges[1:][has_ids]), others)
        self.documents, self.tokens = self._totals(some, len(has_ids))
        file, row = some.place(-1)
        self._note(Mark(file, row + 1, 0, self.documents, self.tokens))

    def finish(self, files: int) -> None:
        """Marks the end of the corpus. `files` is the number of files in the whole corpus."""
        self._note(Mark(files, 0, 0, self.documents, self.tokens))

    def _totals(self, some: Encoded, count: int) -> tuple[int, int]:
        """Returns the document and token totals, including the first `count` of `some`."""
        documents = np.count_nonzero(np.diff(some.edges[: count + 1]))
        return self.documents + int(documents), self.tokens + int(some.edges[count])

    def _note(self, mark: Mark) -> None:
        if not self._repeats:
            add_bookmark(self._writer, mark._asdict())

    def _give(self, ids: Ids, edges: Indexes, others: Iterable[_Other] = ()) -> None:
        """Writes the records between `edges`, with the `others` at their positions among them."""
        start = 0
        for stop, error in others:
            self._write(ids, edges[start : stop + 1])
            self._pass(error)
            start = stop
        self._write(ids, edges[start:])

    def _write(self, ids: Ids, edges: Indexes) -> None:
        repeats = min(self._repeats, len(edges) - 1)
        self._repeats -= repeats
        if len(edges := edges[repeats:]) > _LEAST_BATCH:
            self._writer.write_batch({FIELD: _lists(ids, edges)})
        else:
            self._writer.write_many({FIELD: ids[a:b]} for a, b in pairwise(edges.tolist()))

    def _pass(self, error: RecordError | None) -> None:
        if self._repeats:
            self._repeats -= 1
        elif error:
            reject(self._writer, error)
        else:
            self._writer.write_many([None])


class Packs(Records):
    """Writes records of `length` tokens, and a last record with the remainder."""

    def __init__(self, writer: RecordWriter, length: int) -> None:
        super().__init__(writer)
        self._length = length
        self._pieces: list[Ids] = []  # the start of the next record
        self._held = -self.start.used  # the tokens in `_pieces`, minus any that will arrive again

    def add(self, some: Encoded) -> None:
        self._pieces.append(some.ids[max(0, -self._held) :])
        ends = some.edges[1:] + self._held  # document ends, from the start of the next record
        self._held, errors = int(ends[-1]), sorted(some.errors.items())
        if whole := self._held - self._held % self._length:
            ids, last = np.concatenate(self._pieces), int(ends.searchsorted(whole))
            among = [(int(ends[at]) // self._length, error) for at, error in errors if at < last]
            self._give(ids, np.arange(0, whole + 1, self._length, dtype=np.int64), among)
            used = int(some.edges[last + 1] - some.edges[last] - (ends[last] - whole))
            self._note(Mark(*some.place(last), used, *self._totals(some, last)))
            self._pieces, self._held = [ids[whole:].copy()], self._held - whole
            errors = errors[len(among) :]
        for _, error in errors:
            self._pass(error)
        self.documents, self.tokens = self._totals(some, len(ends))

    def finish(self, files: int) -> None:
        if self._held:
            self._write(np.concatenate(self._pieces), np.array([0, self._held], np.int64))
        super().finish(files)


def _lists(ids: Ids, edges: Indexes) -> pa.Array:
    """Builds an Arrow list array from buffers, because `pa.array` would import pandas."""
    kind = pa.from_numpy_dtype(ids.dtype)
    values = pa.Array.from_buffers(kind, len(ids), [None, pa.py_buffer(ids)])
    buffers = [None, pa.py_buffer(edges.astype(np.int64))]
    return pa.Array.from_buffers(pa.large_list(kind), len(edges) - 1, buffers, children=[values])
