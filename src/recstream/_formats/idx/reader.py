"""Reads IDX files side by side, a column from each."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from recstream._fields.base import Column
from recstream._formats.idx.table import Table, read_table
from recstream._formats.idx.trust import Measured, believable_rows, inflated_before
from recstream._formats.opening import CURE, MOST_PROBLEMS, content_of, opened
from recstream._formats.reading import Damage, Problem, ShardReader, Stored
from recstream._storage.source import Content
from recstream.errors import _counted

_BLOCK_SIZE = 1024 * 1024
_MOST_BLOCK_ROWS = 4096
_MOST_EMPTY_RECORDS = 2**16

_Open = dict[str, tuple[Table, Content]]


class IDXReader(ShardReader):
    """IDX has no checksums, so a size that belies the header puts every row in doubt.

    `read` therefore refuses at once what it can see at once. It learns a compressed file's size
    only at the end.
    """

    def __init__(self, stored: Stored) -> None:
        super().__init__(stored)
        self._sources = {key: stored.source(key) for key in stored.files}
        # Threads that race to fill these find the same values.
        self._tables: dict[str, Table] = {}
        self._measured = False

    @property
    def seekable(self) -> bool:
        try:
            return all(self._table(key).compression is None for key in self._sources)
        except Damage:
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
        return self._salvage(columns, *self._survey(None))

    def salvage_unchecked(self) -> Iterator[Any | Problem]:
        return self._salvage(
            None, *self._survey("the manifest tells which rows are kept", unchecked=True)
        )

    def _salvage(
        self, columns: list[Column] | None, whole: dict[str, int], problems: list[Problem]
    ) -> Iterator[Any | Problem]:
        if count := min(whole.values(), default=0):
            with self._open(columns) as files:
                yield from _records(files, 0, count)
        yield from problems

    def records_in(self, path: str, start: int, stop: int) -> range | None:
        keys = [key for key, source in self._sources.items() if source.path == path]
        try:
            table = self._table(keys[0]) if keys else None
        except Damage:
            return None
        if table is None or not table.row_size:
            return None
        if table.compression:  # all that follows may refer back to those bytes
            with opened(self._sources[keys[0]]) as file:
                sound = max(inflated_before(file, start) - table.offset(0), 0) // table.row_size
            return range(sound, table.count)
        start, stop = (max(edge - table.offset(0), 0) for edge in (start, stop))
        if start >= stop:
            return range(0)
        return range(table.count)[start // table.row_size : -(-stop // table.row_size)]

    def _table(self, key: str) -> Table:
        if key not in self._tables:
            with opened(self._sources[key]) as file:
                self._tables[key] = read_table(file)
        return self._tables[key]

    @contextmanager
    def _open(self, columns: list[Column] | None) -> Iterator[_Open]:
        for column in columns or []:
            self._confirm_column(column)
        with ExitStack() as stack:
            files = {}
            for key in [column.key for column in columns] if columns else self._sources:
                table, file = self._table(key), stack.enter_context(opened(self._sources[key]))
                files[key] = table, content_of(file, table.compression)
            yield files

    def _confirm_column(self, column: Column) -> None:
        if column.key not in self._sources:
            raise Damage(Problem(f"field {column.key!r} has no file; restore it"))
        table = self._table(column.key)
        if (table.dtype, table.shape) != (column.dtype, column.shape):
            reason = (
                f"it holds {table.dtype} of shape {table.shape}, and field {column.key!r} is "
                f"{column.dtype} of shape {column.shape}; restore the file"
            )
            raise Damage(Problem(reason, table.path, offset=0))

    def _survey(
        self, cure: str | None, unchecked: bool = False
    ) -> tuple[dict[str, int], list[Problem]]:
        """Reads each file through. Returns its sound rows, and problems with `cure` or the loss.

        With `unchecked`, every whole row counts as sound.
        """
        whole = dict.fromkeys(self._sources, 0)
        problems, files = [], {}
        for key, source in self._sources.items():
            try:
                table = self._table(key)
            except Damage as damage:
                problems.append(damage.problem)
                continue
            with opened(source) as file:
                content = content_of(file, table.compression)
                size = 0
                while block := content.read_at(size, _BLOCK_SIZE):
                    size += len(block)
                files[key] = Measured(table, size, content.fault, file.read_at(file.size - 4, 4))
        measured = list(files.values())
        for key, each in files.items():
            rows = each.table.whole_rows(each.size)
            whole[key] = rows if unchecked else believable_rows(each, measured)
        if problem := _unvouched([table for table, *_ in measured]):
            return dict.fromkeys(whole, 0), [*problems, problem]
        kept = min(whole.values(), default=0)
        for table, size, fault, _ in measured:
            if problem := table.problem(size, fault, cure or _loss(table, size, fault, kept)):
                problems.append(problem)
        # A file that belies its own header has been named, and its count proves nothing.
        tables = [table for table, size, *_ in measured if size == table.size]
        lost = max(whole.values(), default=0) - kept
        loss = f"the last {_counted(lost, 'record')} cannot be kept, and the rest may be mispaired"
        if problem := _uneven(tables, cure or loss):
            problems.append(problem)
        return whole, problems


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
        raise Damage(problem)
    uneven = _uneven(tables, CURE)
    _confirm_sizes(
        {
            key: (table, content)
            for key, (table, content) in files.items()
            if uneven or table.little_endian or table.compression is None
        }
    )
    if uneven:
        raise Damage(uneven)
    return tables[0].count if tables else 0


def _confirm_sizes(files: _Open) -> None:
    for table, content in files.values():
        size = content.measure()
        if problem := table.problem(size, content.fault):
            raise Damage(problem)


def _unvouched(tables: list[Table]) -> Problem | None:
    """No size bounds the count of records that have no bytes, and billions take hours."""
    if not tables or any(table.row_size or table.count <= _MOST_EMPTY_RECORDS for table in tables):
        return None
    reason = (
        f"its header claims {tables[0].count:,} records of shape {tables[0].shape}, which hold "
        f"nothing, and the limit for those is {_MOST_EMPTY_RECORDS:,}; restore the file"
    )
    return Problem(reason, tables[0].path, offset=0)


def _uneven(tables: list[Table], then: str) -> Problem | None:
    """The problem if the files' counts differ. `then` ends its reason."""
    if len({table.count for table in tables}) < 2:
        return None
    fewest, most = (pick(tables, key=lambda table: table.count) for pick in (min, max))
    reason = (
        f"it has {_counted(fewest.count, 'record')}, but {most.path} has {most.count:,}, "
        f"so the two may not belong together; {then}"
    )
    return Problem(reason, fewest.path, fewest.count)


def _loss(table: Table, size: int, fault: str | None, kept: int) -> str:
    """What salvaging loses of that file, in words."""
    lost = max(table.count, table.whole_rows(size)) - kept
    left = size - table.offset(kept)
    loss = (
        f"kept {_counted(kept, 'record')}, and lost {lost:,} ({_counted(left, 'byte')} left over)"
    )
    if not kept:
        return f"{loss}; with such damage any row may be wrong"
    return f"{loss}; nothing vouches for the values kept" if fault else loss
