"""Decodes a row group, in pieces of a few megabytes however large it is."""

from __future__ import annotations

import io
from bisect import bisect_right
from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from recstream._formats.parquet import pages
from recstream._formats.parquet.dictionaries import widest_row
from recstream._formats.parquet.footer import Chunk, Footer, reading
from recstream._formats.reading import LARGEST_INFLATED_RECORD, error_for
from recstream._io.source import PinnedFile
from recstream._problem import Problem, Unsupported

HELD = 16 * 2**20  # a row group up to this stored size is read at once; a larger one is buffered
_LEAST_BUFFER = 16 * 1024
_PIECE = 4 * 2**20
_MOST_ROWS = 2**15
_FEW_ROWS = 256
_LENIENCY = 8  # a piece of only the widest rows may exceed `_PIECE` by this factor
_PER_VALUE = 4  # bytes for each value, in addition to those in its page


class _Source(io.RawIOBase):
    """A file for pyarrow that keeps no descriptor between reads, and may cache some columns."""

    def __init__(self, pinned: PinnedFile, held: list[Chunk]) -> None:
        self._pinned, self._position = pinned, 0
        with pinned.open() as file:
            self._size = file.size
            self._held = sorted((c.start, file.read_at(c.start, c.size)) for c in held)
        self._starts = [start for start, _ in self._held]

    def read_at(self, offset: int, size: int) -> bytes:
        if number := bisect_right(self._starts, offset):
            start, data = self._held[number - 1]
            if offset + size <= start + len(data):
                return data[offset - start : offset - start + size]
        with self._pinned.open() as file:
            return file.read_at(offset, size)

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        data = self.read_at(self._position, self._size if size < 0 else size)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position


def lies_under(path: str, names: Collection[str]) -> bool:
    """Whether `path` is in `names` or below one of them.

    A dot in a name can cause a false match.
    """
    return path in names or any(path[:n] in names for n, dot in enumerate(path) if dot == ".")


def pieces(
    pinned: PinnedFile, footer: Footer, group: int, names: Collection[str] | None
) -> Iterator[pa.RecordBatch]:
    """Yields the columns under `names`, or all columns. Verifies any page checksums."""
    row, stop = footer.starts[group : group + 2]
    if row == stop:
        return
    chunks = [c for c in footer.chunks(group) if names is None or lies_under(c.path, names)]
    is_held = sum(chunk.size for chunk in chunks) <= HELD
    source = _Source(pinned, chunks if is_held else [])
    with reading(pinned.path, what := f"row group {group}", row):
        step = _rows_at_once(source, footer, group, chunks)
        file = pq.ParquetFile(
            source,
            metadata=footer.parsed,
            buffer_size=0 if is_held else max(_LEAST_BUFFER, HELD // 2 // len(chunks)),
            pre_buffer=False,
            page_checksum_verification=True,
        )
        batches = file.iter_batches(step, [group], names and list(names), use_threads=False)
    while row < stop:
        with reading(pinned.path, what, row):
            if not (batch := next(batches, None)) or len(batch) > stop - row:
                raise ValueError("it does not have the rows that the footer counts")
            batch.validate(full=True)  # since pyarrow trusts a file's offsets and text
        row += len(batch)
        yield batch


def _rows_at_once(source: _Source, footer: Footer, group: int, chunks: list[Chunk]) -> int:
    rows = footer.starts[group + 1] - footer.starts[group]
    size = widest = dictionaries = 0
    coded = {}
    for chunk in chunks:
        if chunk.values < rows:
            raise ValueError(f"the column {chunk.path!r} has fewer values than there are rows")
        extent, in_a_row = pages.measure(chunk, source.read_at), -(-chunk.values // rows)
        # Runs of equal values take almost no bytes, so the file's size does not limit their number.
        if _PER_VALUE * max(in_a_row, extent.most_values) > LARGEST_INFLATED_RECORD:
            reason = f"a row or a page of {chunk.path!r} claims over 2 GiB; save smaller ones"
            raise error_for(Problem(Unsupported(reason), footer.path, footer.starts[group]))
        size += extent.size + _PER_VALUE * chunk.values
        widest += extent.widest * in_a_row
        if chunk.is_blobs and extent.dictionary:
            coded[chunk.path] = in_a_row
            dictionaries += extent.dictionary * in_a_row
    step = min(_MOST_ROWS, rows, rows * _PIECE // max(1, size))
    if step > 1 and dictionaries * step > _LENIENCY * _PIECE:
        widest += widest_row(source, footer.parsed, group, coded, min(step, _FEW_ROWS))
    return max(1, min(step, _LENIENCY * _PIECE // max(1, widest)))
