"""Reads IDX files side by side, a column from each."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from recstream._fields.base import Column
from recstream._formats.idx.table import IDXFile, read_table
from recstream._formats.idx.trust import believable_rows, inflated_before, measured
from recstream._formats.reading import CURE, MOST_PROBLEMS, ShardReader, Stored, content_of
from recstream._io.source import Content, OpenFile
from recstream._problem import Problem
from recstream._wording import counted
from recstream.errors import CorruptDataError

_BLOCK_SIZE = 1024 * 1024
_MOST_BLOCK_ROWS = 4096
_MOST_EMPTY_RECORDS = 2**16

_Open = dict[str, tuple[IDXFile, Content]]


class IDXReader(ShardReader):
    """IDX has no checksums, so a size that belies the header puts every row in doubt.

    `read` therefore refuses at once what it can see at once. It learns a compressed file's size
    only at the end.
    """

    def __init__(self, stored: Stored) -> None:
        super().__init__(stored)
        self._sources = {key: stored.pinned(key) for key in stored.files}
        # Threads that race to fill these find the same values.
        self._tables: dict[str, IDXFile] = {}
        self._measured = False

    @property
    def seekable(self) -> bool:
        try:
            return all(self._table(key).compression is None for key in self._sources)
        except CorruptDataError:
            return super().seekable

    def count(self) -> int:
        with self._open(None) as files:
            count = _agreed_count(files)
            if not self._measured:  # callers allocate by the count, so the header's will not do
                _confirm_sizes(files)
                self._measured = True
            return count

    def columns(self) -> list[Column]:
        tables = {key: self._table(key) for key in self._sources}
        return [Column(key, table.dtype, table.shape) for key, table in tables.items()]

    def read(
        self, start: int = 0, stop: int | None = None, columns: list[Column] | None = None
    ) -> Iterator[Any]:
        with self._open(columns) as files:
            count = _agreed_count(files)
            stop = count if stop is None else min(stop, count)
            reached = yield from _records(files, start, stop)
            if reached < stop or stop == count:
                _confirm_sizes(files)

    def check(self) -> tuple[int, list[Problem]]:
        whole, problems = self._survey(CURE)
        return min(whole.values(), default=0), problems[:MOST_PROBLEMS]

    def salvage(self, columns: list[Column] | None) -> Iterator[Any | Problem]:
        whole, problems = self._survey(None)
        if count := min(whole.values(), default=0):
            with self._open(columns) as files:
                yield from _records(files, 0, count)
        yield from problems

    def salvage_proven(
        self, columns: list[Column], count: int, doubtful: Mapping[str, list[range]]
    ) -> Iterator[Any | Problem]:
        lost = []
        with ExitStack() as stack:
            files: _Open = {}
            for column in columns:
                file = stack.enter_context(self._sources[column.key].open())
                dimensions = (count, *column.fixed_shape)
                table = IDXFile(file.path, self.stored.compression, column.dtype, dimensions)
                files[column.key] = table, content_of(file, table.compression)
                stretches = doubtful[file.path][: 1 if table.compression else None]
                for rows in filter(None, (_rows_in(file, table, each) for each in stretches)):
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
        keys = [key for key, source in self._sources.items() if source.path == path]
        try:
            table = self._table(keys[0]) if keys else None
        except CorruptDataError:
            return None
        if table is None or not table.row_size:
            return None
        with self._sources[keys[0]].open() as file:
            return _rows_in(file, table, range(start, stop))

    def _table(self, key: str) -> IDXFile:
        if key not in self._tables:
            with self._sources[key].open() as file:
                self._tables[key] = read_table(file)
        return self._tables[key]

    @contextmanager
    def _open(self, columns: list[Column] | None) -> Iterator[_Open]:
        for column in columns or []:
            self._confirm_column(column)
        with ExitStack() as stack:
            files = {}
            for key in [column.key for column in columns] if columns else self._sources:
                table, file = self._table(key), stack.enter_context(self._sources[key].open())
                files[key] = table, content_of(file, table.compression)
            yield files

    def _confirm_column(self, column: Column) -> None:
        if column.key not in self._sources:
            raise CorruptDataError(Problem(f"field {column.key!r} has no file; restore it"))
        table = self._table(column.key)
        if (table.dtype, table.shape) != (column.dtype, column.shape):
            reason = (
                f"it holds {table.dtype} of shape {table.shape}, and field {column.key!r} is "
                f"{column.dtype} of shape {column.shape}; restore the file"
            )
            raise CorruptDataError(Problem(reason, table.path, offset=0))

    def _survey(self, cure: str | None) -> tuple[dict[str, int], list[Problem]]:
        """Reads each file through. Returns its sound rows, and problems with `cure` or the loss."""
        whole = dict.fromkeys(self._sources, 0)
        problems, files = [], {}
        for key, source in self._sources.items():
            try:
                table = self._table(key)
            except CorruptDataError as damage:
                problems.append(damage.problem)
                continue
            with source.open() as file:
                files[key] = measured(file, table)
        shard = list(files.values())
        for key, each in files.items():
            whole[key] = believable_rows(each, shard)
        if problem := _unvouched([table for table, *_ in shard]):
            return dict.fromkeys(whole, 0), [*problems, problem]
        kept = min(whole.values(), default=0)
        for table, size, fault, *_ in shard:
            if problem := table.problem(size, fault, cure or _loss(table, size, fault, kept)):
                problems.append(problem)
        # A file that belies its own header has been named, and its count proves nothing.
        tables = [table for table, size, *_ in shard if size == table.size]
        lost = max(whole.values(), default=0) - kept
        loss = f"the last {counted(lost, 'record')} cannot be kept, and the rest may be mispaired"
        if problem := _uneven(tables, cure or loss):
            problems.append(problem)
        return whole, problems


def _rows_in(file: OpenFile, table: IDXFile, stretch: range) -> range:
    """Those that depend on that stretch of the file's own bytes."""
    if not table.row_size:
        return range(0)
    if table.compression:  # all that follows may refer back to those bytes
        sound = max(inflated_before(file, stretch.start)[0] - table.offset(0), 0)
        return range(sound // table.row_size, table.count)
    start, stop = (max(edge - table.offset(0), 0) for edge in (stretch.start, stretch.stop))
    if start >= stop:
        return range(0)
    return range(table.count)[start // table.row_size : -(-stop // table.row_size)]


def _records(files: _Open, start: int, stop: int) -> Generator[dict[str, Any], None, int]:
    """Returns the row that it came to, which is before `stop` if a file ends early."""
    row_size = sum(table.row_size for table, _ in files.values())
    step = max(1, min(_BLOCK_SIZE // max(row_size, 1), _MOST_BLOCK_ROWS))
    while start < stop:
        count = min(step, stop - start)
        columns = {
            key: table.rows(content, start, count) for key, (table, content) in files.items()
        }
        records: list[dict[str, Any]] = [{} for _ in range(min(map(len, columns.values())))]
        for key, values in columns.items():
            for record, value in zip(records, values, strict=False):
                record[key] = value
        yield from records
        start += len(records)
        if len(records) < count:
            break
    return start


def _agreed_count(files: _Open) -> int:
    """The count in every header. Raises whatever can be seen without inflating sound files."""
    tables = [table for table, _ in files.values()]
    if problem := _unvouched(tables):
        raise CorruptDataError(problem)
    uneven = _uneven(tables, CURE)
    _confirm_sizes(
        {
            key: (table, content)
            for key, (table, content) in files.items()
            if uneven or table.little_endian or table.compression is None
        }
    )
    if uneven:
        raise CorruptDataError(uneven)
    return tables[0].count if tables else 0


def _confirm_sizes(files: _Open) -> None:
    for table, content in files.values():
        size = content.measure()
        if problem := table.problem(size, content.fault):
            raise CorruptDataError(problem)


def _unvouched(tables: list[IDXFile]) -> Problem | None:
    """No size bounds the count of records that have no bytes, and billions take hours."""
    if not tables or any(table.row_size or table.count <= _MOST_EMPTY_RECORDS for table in tables):
        return None
    reason = (
        f"its header claims {tables[0].count:,} records of shape {tables[0].shape}, which hold "
        f"nothing, and the limit for those is {_MOST_EMPTY_RECORDS:,}; restore the file"
    )
    return Problem(reason, tables[0].path, offset=0)


def _uneven(tables: list[IDXFile], then: str) -> Problem | None:
    """The problem if the files' counts differ. `then` ends its reason."""
    if len({table.count for table in tables}) < 2:
        return None
    fewest, most = (pick(tables, key=lambda table: table.count) for pick in (min, max))
    reason = (
        f"it has {counted(fewest.count, 'record')}, but {most.path} has {most.count:,}, "
        f"so the two may not belong together; {then}"
    )
    return Problem(reason, fewest.path, fewest.count)


def _loss(table: IDXFile, size: int, fault: str | None, kept: int) -> str:
    """What salvaging loses of that file, in words."""
    lost = max(table.count, table.whole_rows(size)) - kept
    left = size - table.offset(kept)
    loss = f"kept {counted(kept, 'record')}, and lost {lost:,} ({counted(left, 'byte')} left over)"
    if not kept:
        return f"{loss}; with such damage any row may be wrong"
    return f"{loss}; nothing vouches for the values kept" if fault else loss
