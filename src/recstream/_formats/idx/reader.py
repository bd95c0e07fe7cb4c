"""Reads a shard's IDX files together, one column from each."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from recstream._fields.base import Column
from recstream._formats.batches import Batch
from recstream._formats.cached import cached_property
from recstream._formats.choice import chosen
from recstream._formats.idx.agreement import (
    OpenFiles,
    agreed_count,
    confirm_sizes,
    too_many_empty,
    uneven,
)
from recstream._formats.idx.file import IDXFile, read_header
from recstream._formats.idx.trust import believable_rows, scan
from recstream._formats.reading import (
    CURE,
    MOST_PROBLEMS,
    Comparison,
    ShardReader,
    Stored,
    as_records,
    content_of,
)
from recstream._io.inflate import Ending, Inflated
from recstream._io.source import OpenFile
from recstream._problem import Problem
from recstream._wording import counted
from recstream.errors import CorruptDataError

_BLOCK_SIZE = 1024 * 1024
_MOST_BLOCK_ROWS = 4096


class IDXReader(ShardReader):
    """IDX has no checksums, so a size that contradicts the header puts every row in doubt.

    `read` therefore raises at the start for any mismatch that it can already see. The size of a
    compressed file's content is known only at the end.
    """

    def __init__(self, stored: Stored) -> None:
        super().__init__(stored)
        self._sources = {key: stored.pinned(key) for key in stored.files}
        # Threads that race to set these compute the same values.
        self._headers: dict[str, IDXFile] = {}
        self._measured = False
        self._indexed: tuple[list[Column] | None, list[str], int] | None = None  # cached by `take`

    @property
    def seekable(self) -> bool:
        try:
            return all(self._header(key).compression is None for key in self._keys)
        except CorruptDataError:
            return super().seekable

    def count(self) -> int:
        with self._open(None) as files:
            count = agreed_count(files)
            if not self._measured:  # callers allocate by this count, so verify the header's
                confirm_sizes(files)
                self._measured = True
            return count

    def columns(self) -> list[Column]:
        headers = {key: self._header(key) for key in self._keys}
        return [Column(key, header.dtype, header.shape) for key, header in headers.items()]

    def read(
        self, start: int = 0, stop: int | None = None, columns: list[Column] | None = None
    ) -> Iterator[Any]:
        with self._open(columns) as files:
            count = agreed_count(files)
            stop = count if stop is None else min(stop, count)
            reached = yield from _records(files, start, stop)
            if reached < stop or stop == count:
                confirm_sizes(files)

    def take(self, rows: Sequence[int], columns: list[Column] | None = None) -> list[Any]:
        """Checks the files only once, since opening a file that has changed since then raises."""
        if (indexed := self._indexed) is None or indexed[0] != columns:
            with self._open(columns) as files:
                indexed = self._indexed = columns and list(columns), [*files], agreed_count(files)
        _, keys, count = indexed
        if not rows or max(rows) >= count:
            return []
        values = {}
        for key in keys:
            with self._sources[key].open() as file:
                values[key] = self._headers[key].rows_at(file, rows)
        return as_records(values)

    def batches(
        self, start: int, stop: int | None, columns: list[Column] | None, size: int
    ) -> Iterator[Batch]:
        with self._open(columns) as files:
            count = agreed_count(files)
            stop = count if stop is None else min(stop, count)
            for first in range(start, stop, size):
                wanted, batch = min(size, stop - first), {}
                for key, (header, content) in files.items():
                    batch[key] = header.block(content, first, wanted).astype(header.dtype)
                    if len(batch[key]) < wanted:
                        confirm_sizes(files)
                yield batch
            if stop == count:
                confirm_sizes(files)

    def check(self) -> tuple[int, list[Problem]]:
        count, problems = self._scan(CURE)
        return count, problems[:MOST_PROBLEMS]

    def salvage(self, columns: list[Column] | None) -> Iterator[Any | Problem]:
        count, problems = self._scan(None)
        if count:
            with self._open(columns) as files:
                yield from _records(files, 0, count)
        yield from problems

    def salvage_listed(
        self, columns: list[Column] | None, comparison: Comparison
    ) -> Iterator[Any | Problem]:
        """Keeps the rows that depend on no unverified byte, and ignores the files' headers."""
        if columns is None:
            yield from self.salvage(None)
            return
        count = comparison.records
        lost = []
        with ExitStack() as stack:
            files: OpenFiles = {}
            for column in columns:
                file = stack.enter_context(self._sources[column.key].open())
                dimensions = (count, *column.fixed_shape)
                header = IDXFile(file.path, self.stored.compression, column.dtype, dimensions)
                files[column.key] = header, content_of(file, header.compression)
                doubtful = comparison.doubtful[file.path][: 1 if header.compression else None]
                for rows in filter(None, (_rows_in(file, header, each) for each in doubtful)):
                    lost.append(rows)
                    reason = (
                        f"records {rows[0]} to {rows[-1]} are left out, since the bytes that hold "
                        "them are changed or cut short"
                    )
                    yield Problem(reason, file.path, rows[0])
            start = 0
            for rows in sorted(lost, key=lambda rows: rows.start):
                yield from _records(files, start, rows.start)
                start = max(start, rows.stop)
            yield from _records(files, start, count)

    def records_in(self, path: str, start: int, stop: int) -> range | None:
        key = next(key for key, source in self._sources.items() if source.path == path)
        with self._sources[key].open() as file:
            return _rows_in(file, self._header(key), range(start, stop))

    @cached_property
    def _keys(self) -> list[str]:
        """The keys of the files that form the table."""
        fields = self.stored.fields
        return chosen(self._sources, fields) if fields else list(self._sources)

    def _header(self, key: str) -> IDXFile:
        if key not in self._headers:
            with self._sources[key].open() as file:
                self._headers[key] = read_header(file)
        return self._headers[key]

    @contextmanager
    def _open(self, columns: list[Column] | None) -> Iterator[OpenFiles]:
        for column in columns or []:
            self._confirm_column(column)
        with ExitStack() as stack:
            files = {}
            for key in [column.key for column in columns] if columns else self._keys:
                header, file = self._header(key), stack.enter_context(self._sources[key].open())
                files[key] = header, content_of(file, header.compression)
            yield files

    def _confirm_column(self, column: Column) -> None:
        if column.key not in self._sources:
            raise CorruptDataError(Problem(f"field {column.key!r} has no file; restore it"))
        header = self._header(column.key)
        if (header.dtype, header.shape) != (column.dtype, column.shape):
            reason = (
                f"it holds {header.dtype} of shape {header.shape}, and field {column.key!r} is "
                f"{column.dtype} of shape {column.shape}; restore the file"
            )
            raise CorruptDataError(Problem(reason, header.path, offset=0))

    def _scan(self, cure: str | None) -> tuple[int, list[Problem]]:
        """Reads every file to its end. Returns the number of intact rows, and the problems.

        Each problem ends with `cure`, or with what was lost if `cure` is None.
        """
        problems, shard = [], []
        for key, source in self._sources.items():
            try:
                header = self._header(key)
            except CorruptDataError as damage:
                problems.append(damage.problem)
                continue
            with source.open() as file:
                shard.append(scan(file, header))
        if problem := too_many_empty([each.header for each in shard]):
            return 0, [*problems, problem]
        rows = [believable_rows(each, shard) for each in shard]
        kept = 0 if problems else min(rows, default=0)
        for header, size, fault, *_ in shard:
            if problem := header.problem(size, fault, cure or _loss(header, size, fault, kept)):
                problems.append(problem)
        # A file that contradicts its own header is already reported, so ignore its count.
        headers = [header for header, size, *_ in shard if size == header.size]
        lost = max(rows, default=0) - kept
        loss = f"the last {counted(lost, 'record')} cannot be kept, and the rest may be mispaired"
        if problem := uneven(headers, cure or loss):
            problems.append(problem)
        return kept, problems


def _rows_in(file: OpenFile, header: IDXFile, span: range) -> range:
    """Returns the rows that depend on `span`, a range of the file's raw bytes."""
    if not header.row_size:
        return range(0)
    if header.compression:  # everything that follows may refer back to those bytes
        before = Inflated(file, header.compression, stop=span.start)
        size = before.measure()
        sound = 0 if before.ending is Ending.DAMAGED else max(size - header.offset(0), 0)
        return range(sound // header.row_size, header.count)
    start, stop = (max(edge - header.offset(0), 0) for edge in (span.start, span.stop))
    if start >= stop:
        return range(0)
    return range(header.count)[start // header.row_size : -(-stop // header.row_size)]


def _records(files: OpenFiles, start: int, stop: int) -> Generator[dict[str, Any], None, int]:
    """Yields records, and returns the row reached: less than `stop` if a file ends early."""
    row_size = sum(header.row_size for header, _ in files.values())
    step = max(1, min(_BLOCK_SIZE // max(row_size, 1), _MOST_BLOCK_ROWS))
    while start < stop:
        count = min(step, stop - start)
        records = as_records(
            {key: header.rows(content, start, count) for key, (header, content) in files.items()}
        )
        yield from records
        start += len(records)
        if len(records) < count:
            break
    return start


def _loss(header: IDXFile, size: int, fault: str | None, kept: int) -> str:
    """Describes what a salvage loses from this file."""
    lost = max(header.count, header.whole_rows(size)) - kept
    left = size - header.offset(kept)
    loss = f"kept {counted(kept, 'record')}, and lost {lost:,} ({counted(left, 'byte')} left over)"
    if not kept:
        return f"{loss}; with such damage any row may be wrong"
    return f"{loss}; the values kept cannot be verified" if fault else loss
