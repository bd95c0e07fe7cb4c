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
from recstream.convert._table.cells import LINES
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
    places: list[int] = field(default_factory=list)
    errors: dict[int, RecordError] = field(default_factory=dict)  # by index; the text is empty
    size: int = 0


class Encoded(NamedTuple):
    """Some documents. Number `i` has `ids[edges[i] : edges[i + 1]]`, and a bad one has none."""

    ids: Ids
    edges: Indexes
    places: list[int]  # each as one number
    errors: dict[int, RecordError]

    def place(self, index: int) -> Place:
        return Place(*divmod(self.places[index], LINES))


class Encoder:
    """One thread reads, and the workers tokenize. They hold about half as much as `memory`."""

    def __init__(
        self, listing: Listing, tokenizer: Tokenizer, end: int | None, options: Options
    ) -> None:
        self._listing, self._tokenizer, self._end = listing, tokenizer, end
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
                chunk.places.append(file * LINES + row)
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
            ids, lengths = self._encode_the_sound(chunk)
        except ValueError:
            self._find_the_refused(chunk)
            ids, lengths = self._encode_the_sound(chunk)
        if self._end is not None:
            ids = np.insert(ids, np.cumsum(lengths)[lengths > 0], self._end)
            lengths += lengths > 0
        return Encoded(ids, np.append(0, np.cumsum(lengths)), chunk.places, chunk.errors)

    def _encode_the_sound(self, chunk: _Chunk) -> tuple[Ids, Indexes]:
        are_sound, lengths = np.ones(len(chunk.texts), bool), np.zeros(len(chunk.texts), np.int64)
        are_sound[list(chunk.errors)] = False
        texts = list(compress(chunk.texts, are_sound.tolist()))
        ids, lengths[are_sound] = self._tokenizer.encode(texts)
        return ids, lengths

    def _find_the_refused(self, chunk: _Chunk) -> None:
        for index, text in enumerate(chunk.texts):
            try:
                self._tokenizer.encode([text])
            except ValueError as error:
                file, row = divmod(chunk.places[index], LINES)
                reason = f"document {row + 1}: the tokenizer refuses it ({error}); use another"
                chunk.errors[index] = RecordError(reason, source=self._listing.files[file].path)
