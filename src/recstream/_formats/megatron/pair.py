"""An open pair of files. Every index entry is checked before it is used to read data."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream._formats.megatron.header import (
    FIELDS,
    LARGEST_DOCUMENT,
    MAGIC,
    TYPES,
    VERSION,
    Header,
)
from recstream._formats.reading import error_for
from recstream._io.source import OpenFile
from recstream._problem import Problem, Unsupported
from recstream.errors import CorruptDataError

_AT_ONCE = 2**14  # documents, and sequences unless one document has more
_PIECE = 2**21  # bytes of tokens, unless one document has more
_CURE = "restore both files, or write them again"


class Documents(NamedTuple):
    """Consecutive documents."""

    start: int
    # Each document's first sequence, as an index into `edges`, followed by the end.
    firsts: NDArray[Any]
    edges: NDArray[Any]  # each sequence's offset in the .bin file, followed by the end

    @property
    def stop(self) -> int:
        return self.start + len(self.firsts) - 1


def read_header(index: OpenFile) -> Header:
    """Parses the header, and checks its counts against the size of the index."""
    head = index.read_at(0, FIELDS.size)

    def refusal(reason: str, offset: int | None = None) -> Exception:
        return error_for(Problem(reason, index.path, None, offset))

    if not MAGIC.startswith(head[: len(MAGIC)]):
        raise refusal(f"it does not start with Megatron's index header; {_CURE}", 0)
    if len(head) < FIELDS.size:
        raise refusal(f"it is cut short within its header; {_CURE}", len(head))
    _, version, code, sequences, firsts = FIELDS.unpack(head)
    if version != VERSION or code not in TYPES:
        what = f"version {version}" if version != VERSION else f"the token type {code}"
        raise refusal(Unsupported(f"it has {what}, which Megatron-Core does not write"))
    header = Header(TYPES[code], sequences, firsts - 1)
    if firsts and index.size in (header.modes_at, header.modes_at + sequences):
        return header
    if sequences and index.size == header.firsts_at - 8 and firsts > 2**32:
        # fairseq's header has no document count, so the value read as one is really two lengths.
        raise refusal(Unsupported("it is fairseq's index, which lists no documents"))
    counts = f"{sequences:,} sequences in {header.documents:,} documents"
    raise refusal(f"it has {index.size:,} bytes, and {counts} take {header.modes_at:,}; {_CURE}")


class Pair:
    def __init__(self, index: OpenFile, data: OpenFile, header: Header) -> None:
        self.index, self.data, self.header = index, data, header
        self._itemsize = np.dtype(header.dtype).itemsize

    def check_ends(self) -> None:
        """Compares the ends of the two files, to detect files that do not belong together."""
        sequences, documents = self.header.sequences, self.header.documents
        first, last = self._firsts(0, 1)[0], self._firsts(documents, documents + 1)[0]
        if (first, last) != (0, sequences):
            what = f"its documents cover the sequences from {first:,} to {last:,} of {sequences:,}"
            raise self._fault(
                f"{what}, as happens when a builder's last `end_document` is left out"
            )
        size = 0
        if sequences:
            length = int(self._lengths(sequences - 1, sequences)[0])
            size = int(self._offsets(sequences - 1, sequences)[0]) + length * self._itemsize
        if size != self.data.size:
            reason = f"it has {self.data.size:,} bytes, and its index says {size:,}; {_CURE}"
            raise CorruptDataError(Problem(reason, self.data.path))

    def pieces(self, start: int, stop: int) -> Iterator[tuple[Documents, NDArray[Any]]]:
        """Yields the documents with their tokens, a few at a time, and raises at any damage."""
        for some in self.places(start, stop):
            bounds, low = some.edges[some.firsts], 0
            while low < len(bounds) - 1:
                high = max(low + 1, int(bounds.searchsorted(bounds[low] + _PIECE, "right")) - 1)
                offset, size = int(bounds[low]), int(bounds[high] - bounds[low])
                if size > LARGEST_DOCUMENT:
                    raise self._too_large(some.start + low)
                first, last = some.firsts[low], some.firsts[high]
                firsts, edges = some.firsts[low : high + 1] - first, some.edges[first : last + 1]
                tokens = np.frombuffer(self.data.read_at(offset, size), self.header.dtype)
                yield Documents(some.start + low, firsts, edges), tokens
                low = high

    def places(self, start: int, stop: int) -> Iterator[Documents]:
        """Like `pieces`, but reads only the index."""
        stop = min(stop, self.header.documents)
        while start < stop:
            yield (some := self._sound(start, min(stop, start + _AT_ONCE)))
            start = some.stop

    def documents_in(self, start: int, stop: int) -> range:
        """Returns the documents that have bytes in this range of the .bin file."""

        def offset(document: int) -> int:
            return int(self._sound(document, document + 1).edges[0])

        every = range(self.header.documents)
        low = max(0, bisect_right(every, start, key=offset) - 1)
        return range(low, bisect_left(every, stop, key=offset))

    def _sound(self, start: int, stop: int) -> Documents:
        """Returns the valid documents from `start`: at least one, and within `_AT_ONCE`."""
        firsts = self._firsts(start, stop + 1)
        is_bad = (firsts[:-1] < 0) | (firsts[:-1] > firsts[1:])
        is_bad |= firsts[1:] > self.header.sequences
        if is_bad[0]:
            what = f"the document has the sequences from {firsts[0]:,} to {firsts[1]:,}"
            where = self.header.firsts_at + 8 * start
            raise self._fault(f"{what}, of {self.header.sequences:,}", start, where)
        firsts = firsts[: 1 + (int(is_bad.argmax()) or len(is_bad))]
        firsts = firsts[: max(2, firsts.searchsorted(firsts[0] + _AT_ONCE, "right"))]
        first, last = int(firsts[0]), int(firsts[-1])
        if 12 * (last - first) > LARGEST_DOCUMENT:
            raise self._too_large(start)
        edges, fault = self._edges(first, last, start)
        firsts = firsts[: firsts.searchsorted(first + len(edges) - 1, "right")] - first
        if fault and len(firsts) < 2:
            raise fault
        return Documents(start, firsts, edges)

    def _edges(self, start: int, stop: int, document: int) -> tuple[NDArray[Any], Exception | None]:
        """Returns the edges of the leading valid sequences, and the error for the next, if any."""
        header, lengths = self.header, self._lengths(start, stop)
        offsets = self._offsets(start, min(stop + 1, header.sequences))
        origin = (offsets[0] if len(offsets) else self.data.size) if start else 0
        edges = np.full(len(lengths) + 1, origin, np.int64)
        edges[1:] += np.cumsum(lengths, dtype=np.int64) * self._itemsize
        is_bad = (lengths < 0) | (offsets[: len(lengths)] != edges[:-1]) | (origin < 0)
        is_bad[: len(offsets) - 1] |= offsets[1:] != edges[1 : len(offsets)]
        is_past = (edges[1:] > self.data.size) | (origin > self.data.size)
        if not (is_bad | is_past).any():
            return edges, None
        bad = int((is_bad | is_past).argmax())
        if not is_bad[bad]:
            reason = f"it ends before this document does, according to its index; {_CURE}"
            problem = Problem(reason, self.data.path, document, self.data.size)
            return edges[: bad + 1], CorruptDataError(problem)
        what = f"sequence {start + bad:,} has {lengths[bad]:,} tokens at offset {offsets[bad]:,}"
        if bad + 1 < len(offsets):
            what += f", and the next is at {offsets[bad + 1]:,}"
        where = header.offsets_at + 8 * (start + bad)
        return edges[: bad + 1], self._fault(f"{what}, which does not add up", document, where)

    def _lengths(self, start: int, stop: int) -> NDArray[Any]:
        return self._entries(self.header.lengths_at, "<i4", 4, start, stop)

    def _offsets(self, start: int, stop: int) -> NDArray[Any]:
        return self._entries(self.header.offsets_at, "<i8", 8, start, stop)

    def _firsts(self, start: int, stop: int) -> NDArray[Any]:
        return self._entries(self.header.firsts_at, "<i8", 8, start, stop)

    def _entries(self, at: int, dtype: str, size: int, start: int, stop: int) -> NDArray[Any]:
        return np.frombuffer(self.index.read_at(at + size * start, size * (stop - start)), dtype)

    def _fault(self, what: str, document: int | None = None, at: int | None = None) -> Exception:
        return CorruptDataError(Problem(f"{what}; {_CURE}", self.index.path, document, at))

    def _too_large(self, document: int) -> Exception:
        reason = "this document takes over 2 GiB; read its sequences with IndexedDataset"
        return error_for(Problem(Unsupported(reason), self.index.path, document))
