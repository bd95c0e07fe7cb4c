"""Tokenizes documents on every core, in chunks, and keeps their order."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import compress
from operator import length_hint
from typing import NamedTuple

import numpy as np

from recstream import RecordError
from recstream._platform import usable_cpus
from recstream._writer.options import Options
from recstream.convert._engine import Indexes, Keep
from recstream.convert._table.cells import LINES
from recstream.convert._table.storing.ahead import ahead
from recstream.convert._text.listing import Listing
from recstream.convert._text.reading import Document
from recstream.convert._text.tokenizer import Ids, Tokenizer

_SMALLEST, _LARGEST = 1 << 14, 1 << 20  # characters in a chunk
_DOCUMENT_COST = 32  # the overhead of a document, counted in characters


class Place(NamedTuple):
    """A document's location: its file's number, and its number in that file. Both count from 0."""

    file: int
    row: int


@dataclass
class _Chunk:
    documents: list[Document] = field(default_factory=list)
    places: list[Indexes] = field(default_factory=list)
    size: int = 0


class Encoded(NamedTuple):
    """Tokenized documents.

    Document `i` has `ids[edges[i] : edges[i + 1]]`; a bad one has no ids.
    """

    ids: Ids
    edges: Indexes
    places: Indexes  # each document's `Place`, packed into one integer
    errors: dict[int, RecordError]

    def place(self, index: int) -> Place:
        return Place(*divmod(int(self.places[index]), LINES))


class Encoder:
    """Reads in one thread and tokenizes in worker threads, using about half the memory budget."""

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
        """Yields the tokenized documents of `files`, beginning at `start`."""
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
        for documents, places in self._batches(files, start, keep):
            lengths = np.fromiter(map(length_hint, documents), np.int64, len(documents))
            edges, low = np.append(0, np.cumsum(lengths + _DOCUMENT_COST)), 0
            while low < len(documents):
                full = edges.searchsorted(edges[low] + self._size - chunk.size)
                high = min(int(full), len(documents))
                chunk.documents += documents[low:high]
                chunk.places.append(places[low:high])
                chunk.size, low = chunk.size + int(edges[high] - edges[low]), high
                if chunk.size >= self._size:
                    yield chunk
                    chunk = _Chunk()
        if chunk.documents:
            yield chunk

    def _batches(
        self, files: list[int], start: Place, keep: Keep | None
    ) -> Iterator[tuple[list[Document], Indexes]]:
        """Yields batches of the wanted documents as they are read, with their places."""
        for file in filter(start.file.__le__, files):
            first, stop = start.row if file == start.file else 0, 0
            with closing(self._listing.documents(file)) as batches:
                for documents in batches:
                    passed = max(0, first - stop)
                    rows = range(stop, stop := stop + len(documents))[passed:]
                    places = file * LINES + np.arange(rows.start, rows.stop, dtype=np.int64)
                    if keep:
                        kept = keep(file, rows)
                        yield list(compress(documents[passed:], kept.tolist())), places[kept]
                    else:
                        yield documents[passed:], places

    def _encode(self, chunk: _Chunk) -> Encoded:
        documents, places = chunk.documents, np.concatenate(chunk.places)
        try:
            return self._encode_the_sound(documents, places)
        except ValueError:
            return self._encode_the_sound(list(map(self._tried, documents, places)), places)

    def _encode_the_sound(self, documents: list[Document], places: Indexes) -> Encoded:
        texts = [each for each in documents if isinstance(each, str)]
        ids, lengths = self._tokenizer.encode(texts, self._end)
        errors = {}
        if len(texts) < len(documents):
            errors = {n: each for n, each in enumerate(documents) if not isinstance(each, str)}
            lengths = np.insert(lengths, [n - before for before, n in enumerate(errors)], 0)
        return Encoded(ids, np.append(0, np.cumsum(lengths)), places, errors)

    def _tried(self, document: Document, place: int) -> Document:
        """Returns the document, or a `RecordError` if the tokenizer cannot encode it."""
        try:
            if isinstance(document, str):
                self._tokenizer.encode([document], None)
        except ValueError as error:
            file, row = divmod(int(place), LINES)
            reason = f"document {row + 1}: the tokenizer refuses it ({error}); use another"
            return RecordError(reason, source=self._listing.files[file].path)
        return document
