"""Turns documents into ids on every core, a chunk at a time and in order."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from recstream import RecordError
from recstream._platform import usable_cpus
from recstream._writer.options import Options
from recstream.convert._engine import Indexes, Keep
from recstream.convert._table.storing.ahead import ahead
from recstream.convert._text.listing import Listing
from recstream.convert._text.tokenizer import Ids, Tokenizer

_SMALLEST, _LARGEST = 1 << 14, 1 << 19  # characters in a chunk
_DOCUMENT_COST = 32  # as so many characters


class Place(NamedTuple):
    """A document: its file's number, and its own in that file. Both count from 0."""

    file: int
    row: int


@dataclass
class _Chunk:
    texts: list[str] = field(default_factory=list)
    places: list[tuple[int, int]] = field(default_factory=list)
    errors: dict[int, RecordError] = field(default_factory=dict)  # by index; the text is empty
    size: int = 0


class Encoded(NamedTuple):
    """Some documents. Number `i` has `ids[edges[i] : edges[i + 1]]`, and a bad one has none."""

    ids: Ids
    edges: Indexes
    places: list[tuple[int, int]]
    errors: dict[int, RecordError]


class Encoder:
    """One thread reads, and the workers tokenize. They hold about half as much as `memory`."""

    def __init__(
        self, listing: Listing, tokenizer: Tokenizer, end: int | None, options: Options
    ) -> None:
        self._listing, self._tokenizer = listing, tokenizer
        self._end = None if end is None else np.array([end], np.int64)
        room = options.memory // 2 // tokenizer.cost
        self._workers = max(1, min(options.workers or usable_cpus(), room // _SMALLEST))
        self._size = min(room // self._workers, _LARGEST)

    def encoded(
        self, files: list[int], start: Place, keep: Keep | None
    ) -> Generator[Encoded, None, None]:
        """The documents of those files, from `start` on."""
        pending: deque[tuple[Future[Encoded], int]] = deque()
        with self._tokenizer.without_threads(), ahead(self._chunks(files, start, keep)) as chunks:
            pool, held = ThreadPoolExecutor(self._workers, "recstream-text"), 0
            try:
                for chunk in chunks:
                    pending.append((pool.submit(self._encode, chunk), chunk.size))
                    held += chunk.size
                    while pending and (self._is_full(held) or pending[0][0].done()):
                        held -= pending[0][1]
                        yield pending.popleft()[0].result()
                while pending:
                    yield pending.popleft()[0].result()
            finally:
                pool.shutdown(cancel_futures=True)

    def _is_full(self, held: int) -> bool:
        return held > (2 * self._workers + 1) * self._size

    def _chunks(
        self, files: list[int], start: Place, keep: Keep | None
    ) -> Generator[_Chunk, None, None]:
        chunk = _Chunk()
        for file in filter(start.file.__le__, files):
            for row, text in self._rows(file, start.row if file == start.file else 0, keep):
                if not isinstance(text, str):
                    chunk.errors[len(chunk.texts)], text = text, ""
                chunk.texts.append(text)
                chunk.places.append((file, row))
                chunk.size += len(text) + _DOCUMENT_COST
                if chunk.size >= self._size:
                    yield chunk
                    chunk = _Chunk()
        if chunk.texts:
            yield chunk

    def _rows(
        self, file: int, first: int, keep: Keep | None
    ) -> Iterator[tuple[int, str | RecordError]]:
        stop = 0
        with closing(self._listing.documents(file)) as batches:
            for documents in batches:
                passed = max(0, first - stop)
                rows = range(stop, stop := stop + len(documents))[passed:]
                pairs: Iterable[tuple[int, str | RecordError]]
                pairs = zip(rows, documents[passed:], strict=True)
                yield from compress(pairs, keep(file, rows).tolist()) if keep else pairs

    def _encode(self, chunk: _Chunk) -> Encoded:
        try:
            each = self._tokenizer.encode(chunk.texts)
        except ValueError:
            each = [self._encode_one(chunk, index) for index in range(len(chunk.texts))]
        for index in chunk.errors:
            each[index] = each[index][:0]
        lengths = np.fromiter(map(len, each), np.int64, len(each))
        if self._end is not None and lengths.any():
            each = [piece for ids in each if len(ids) for piece in (ids, self._end)]
            lengths += lengths > 0
        ids = np.concatenate(each, dtype=self._tokenizer.dtype, casting="unsafe")
        return Encoded(ids, np.append(0, np.cumsum(lengths)), chunk.places, chunk.errors)

    def _encode_one(self, chunk: _Chunk, index: int) -> Ids:
        try:
            return self._tokenizer.encode([chunk.texts[index]])[0]
        except ValueError as error:
            file, row = chunk.places[index]
            reason = f"document {row + 1}: the tokenizer refuses it ({error}); use another"
            chunk.errors[index] = RecordError(reason, source=self._listing.files[file].path)
            return np.empty(0, np.int64)
