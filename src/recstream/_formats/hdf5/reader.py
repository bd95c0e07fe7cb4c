"""Reads an HDF5 file as records: a row of each dataset. h5py does the reading, in `child`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from recstream._commit.manifest import DATA
from recstream._fields.base import Column, Traits
from recstream._fields.specs import Spec, stored_columns
from recstream._formats.hdf5 import child, values, wire
from recstream._formats.hdf5.attributes import METADATA, SCHEMA
from recstream._formats.hdf5.protocol import CACHE_SIZE, CURE, Fault, Survey
from recstream._formats.hdf5.superblock import read_superblock
from recstream._formats.reading import MOST_PROBLEMS, Comparison, ShardReader, Stored, as_records
from recstream._io.paths import is_url
from recstream._problem import Problem
from recstream._wording import counted, printable
from recstream.errors import CorruptDataError, UsageError

_BLOCK_SIZE = 1024 * 1024
_LARGE_BLOCK_SIZE = 32 * 1024 * 1024  # where each block inflates its chunks anew
_MOST_BLOCK_ROWS = 4096
_FIRST_BLOCK_ROWS = 4  # of items whose size is not yet known
_MOST_NAMED = 8

_Block = dict[str, list[Any]]  # each column's values


class HDF5Reader(ShardReader):
    def __init__(self, stored: Stored, traits: Traits) -> None:
        super().__init__(stored)
        self._path = stored.files[DATA]
        self._source = stored.pinned(DATA)
        self._traits = traits
        self._surveyed: Survey | None = None  # threads that race to fill it find the same

    @property
    def seekable(self) -> bool:
        return True  # a file that is compressed as a whole cannot be iterated either

    def count(self) -> int:
        survey = self._only_split()
        if survey.gap:  # callers allocate by the count, so the header's will not do
            raise self._damage(survey.gap)
        return survey.rows

    def columns(self) -> list[Column]:
        return [column for column, _ in self._only_split().columns.values()]

    def read(
        self, start: int = 0, stop: int | None = None, columns: list[Column] | None = None
    ) -> Iterator[Any]:
        survey = self._only_split()
        columns = columns or self.columns()
        self._confirm(columns)
        stop = survey.rows if stop is None else min(stop, survey.rows)
        written = _written(survey)
        for block in self._blocks(survey, columns, start, min(stop, written)):
            if isinstance(block, Fault):
                raise self._damage(block)
            yield from as_records(block)
        if survey.gap and max(start, written) < stop:
            raise self._damage(survey.gap)

    def check(self) -> tuple[int, list[Problem]]:
        try:
            survey = self._survey(thorough=True)
        except CorruptDataError as damage:
            return 0, [damage.problem]
        sound, problems = 0, self._description()[2]
        for split in survey.splits.values() or [survey]:
            count, seen = self._check_rows(split)
            sound, problems = sound + count, problems + seen
        return sound, problems[:MOST_PROBLEMS]

    def salvage(self, columns: list[Column] | None) -> Iterator[Any | Problem]:
        """The rows that the library can read. No checksum vouches for those of a plain dataset."""
        survey = self._only_split()
        self._confirm(columns := columns or self.columns())
        for block in self._blocks(survey, columns, 0, _written(survey)):
            if not isinstance(block, Fault):
                yield from as_records(block)
                continue
            yield self._damage(block).problem
            if block.fatal:
                return
        if survey.gap:
            yield self._damage(survey.gap).problem

    def salvage_listed(
        self, columns: list[Column] | None, comparison: Comparison
    ) -> Iterator[Any | Problem]:
        """All or nothing: a changed byte of an index could lead any row to another's bytes."""
        if not any(comparison.doubtful.values()):
            return self.salvage(columns)
        reason = (
            f"its {counted(comparison.records, 'record')} are left out, since it is changed or cut "
            "short; to keep the rows that still read, unproven, salvage a copy of this file alone"
        )
        return iter([Problem(reason, self._path)])

    def _check_rows(self, survey: Survey) -> tuple[int, list[Problem]]:
        sound, problems = 0, []
        columns = [column for column, _ in survey.columns.values()]
        for block in self._blocks(survey, columns, 0, _written(survey)):
            if not isinstance(block, Fault):
                sound += len(block[columns[0].key])
                continue
            problems.append(self._damage(block).problem)
            if block.fatal or len(problems) == MOST_PROBLEMS:
                break
        if survey.gap:
            problems.append(self._damage(survey.gap).problem)
        return sound, problems

    def embedded(self) -> tuple[Spec | None, dict[str, Any] | None]:
        return self._description()[:2]

    def records_in(self, path: str, start: int, stop: int) -> range | None:
        with suppress(CorruptDataError, Fault):
            rows: range | None = self._ask("rows_in", self._survey().infos, range(start, stop))
            return rows
        return None

    def notes(self) -> list[str]:
        """What the file holds besides its records."""
        if self._survey().splits:
            return [self._on_splits()]
        if not (keys := self._survey().left_out):
            return []
        named = ", ".join(map(repr, keys[:_MOST_NAMED]))
        more = f" and {len(keys) - _MOST_NAMED:,} more" if len(keys) > _MOST_NAMED else ""
        return [f"{self._path} also holds {named}{more}, which records leave out"]

    def _only_split(self) -> Survey:
        if self._survey().splits:
            raise UsageError(printable(self._on_splits()))
        return self._survey()

    def _on_splits(self) -> str:
        named = ", ".join(
            f"{split.infos[0].key!r} has {counted(split.rows, 'row')}"
            for split in self._survey().splits.values()
        )
        return (
            f"{self._path} holds several splits ({named}), and a record is a row of each "
            "dataset; read it with h5py, or give each split a file"
        )

    def _survey(self, thorough: bool = False) -> Survey:
        if self._surveyed is None or thorough:
            try:
                self._confirm_ends()
                self._surveyed = self._ask("survey", thorough)
            except Fault as fault:
                raise self._damage(fault) from None
        assert self._surveyed is not None
        return self._surveyed

    def _confirm_ends(self) -> None:
        """Refuses a file that the library would refuse obscurely, or open though unfinished."""
        if self.stored.compression:
            raise Fault(
                f"it is HDF5 inside {self.stored.compression}, and HDF5 cannot be read as a "
                "stream; unzip it first"
            )
        with self._source.open() as file:
            superblock, size = read_superblock(file), file.size
        if superblock is None:
            what = "it does not start as HDF5 does" if size else "it is empty"
            raise Fault(f"{what}; {CURE}", offset=0)
        if superblock.unclosed:
            way = "`h5clear -s`" if superblock.version >= 3 else 'h5py.File(path, "r+").close()'
            raise Fault(
                "it was never closed, so its writer was killed or is still running; write it "
                f"again or, to take what was flushed, clear that mark with {way}"
            )
        if size < superblock.file_size:
            row = None
            with suppress(Fault):
                row = self._ask("first_lost", superblock.file_size)
            lost = counted(superblock.file_size - size, "byte")
            raise Fault(f"it is cut short by {lost}; {CURE}", row, offset=size)

    def _confirm(self, columns: list[Column]) -> None:
        shown = self._survey().columns
        for column in columns:
            if column.key not in shown:
                raise self._damage(Fault(f"field {column.key!r} has no dataset; {CURE}"))
            if not values.holds(found := shown[column.key][0], column):
                reason = (
                    f"dataset {column.key!r} holds {found.dtype} of shape {found.shape}, and its "
                    f"field is {column.dtype} of shape {column.shape}; {CURE}"
                )
                raise self._damage(Fault(reason))

    def _description(self) -> tuple[Spec | None, dict[str, Any] | None, list[Problem]]:
        """The schema if it fits the datasets, the metadata, and what is wrong with either."""
        survey, spec, metadata, problems = self._survey(), None, None, []
        for name, text in ((SCHEMA, survey.schema), (METADATA, survey.metadata)):
            try:
                if (value := json.loads("null" if text is None else text)) is None:
                    continue
                if name == SCHEMA:
                    self._confirm(stored_columns(value, self._traits))
                    spec = value
                else:
                    metadata = {**value}
            except CorruptDataError as damage:
                problems.append(damage.problem)
            except (TypeError, ValueError, LookupError, AttributeError, RecursionError):
                problems.append(Problem(f"its attribute {name!r} is damaged; {CURE}", self._path))
        return spec, metadata, problems

    def _blocks(
        self, survey: Survey, columns: list[Column], start: int, stop: int
    ) -> Iterator[_Block | Fault]:
        """Runs of rows, and a fault in place of each row or chunk that cannot be read."""
        infos = survey.infos
        cached = sum(info.band_size for info in infos if info.filtered) <= CACHE_SIZE
        size = _BLOCK_SIZE if cached else _LARGE_BLOCK_SIZE
        step = max(1, min(size // max(1, sum(i.row_size for i in infos)), _MOST_BLOCK_ROWS))
        if any(info.variable for info in infos):
            step = min(step, _FIRST_BLOCK_ROWS)
        suspect = 0  # blocks do not grow before this row
        while start < stop:
            end = min(start + step, stop)
            try:
                block, used = self._block(survey, columns, range(start, end), 4 * size)
            except Fault as fault:
                info = fault.info
                if end - start > 1:  # damage, which this places, or rows that grew too large
                    # Halving would run into the same hang or memory limit again and again.
                    costly = fault.fatal or (info and info.variable)
                    suspect, step = end, 1 if costly else (end - start + 1) // 2
                    continue
                if info and info.filtered and not info.variable:
                    end = min(stop, start - start % info.chunk_rows + info.chunk_rows)
                yield Fault(fault.reason, start, info, fatal=fault.fatal)
            else:
                yield block
                most = step if end < suspect else min(8 * step, _MOST_BLOCK_ROWS)
                step = max(1, min(size * (end - start) // used, most))
            start = end

    def _block(
        self, survey: Survey, columns: list[Column], rows: range, most: int
    ) -> tuple[_Block, int]:
        """Also its size. Several rows with over `most` bytes of variable items are a `Fault`."""
        block = {}
        origins = [survey.columns[column.key][1] for column in columns]
        packed = self._ask("block", survey.infos, origins, rows, most)
        for column, each in zip(columns, packed, strict=True):
            try:
                block[column.key] = values.unpack(each, column, len(rows))
            except ValueError as error:
                raise Fault(f"dataset {column.key!r} is damaged ({error}); {CURE}") from None
        return block, sum(map(values.memory_for, packed))

    def _ask(self, job: str, *arguments: object) -> Any:
        if is_url(self._path):
            with self._source.open() as file:
                remote = wire.RemotePath(self._path)
                remote.identity = self._source.identity or (file.size, None)
                return child.ask(job, remote, *arguments, file=file)
        try:
            return child.ask(job, self._path, *arguments)
        finally:  # the answer, good or bad, counts only if it came from the same file
            with self._source.open():
                pass

    def _damage(self, fault: Fault) -> CorruptDataError:
        offset = fault.offset
        if fault.info and fault.row is not None:
            with suppress(Fault):
                offset = self._ask("offset_of", fault.info, fault.row)
        return CorruptDataError(Problem(fault.reason, self._path, fault.row, offset))


def _written(survey: Survey) -> int:
    return (survey.gap.row or 0) if survey.gap else survey.rows
