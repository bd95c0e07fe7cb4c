"""Reads an HDF5 file as records, each of which is one row of every dataset.

h5py, running in `child`, finds the table and its chunks, and `direct` reads the chunks. The child
reads rare layouts, damaged data, and everything that is being checked.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from recstream._core.opened import Declined
from recstream._core.selection import Selection, records_of
from recstream._fields.base import Column, Traits
from recstream._fields.specs import Spec, stored_columns
from recstream._formats.batches import Batch
from recstream._formats.hdf5 import joined, values
from recstream._formats.hdf5.attributes import METADATA, SCHEMA
from recstream._formats.hdf5.batching import in_batches
from recstream._formats.hdf5.blocks import Blocks
from recstream._formats.hdf5.checking import Check
from recstream._formats.hdf5.direct import Direct
from recstream._formats.hdf5.file import HDF5File
from recstream._formats.hdf5.protocol import CURE, Fault, Survey, Swept
from recstream._formats.reading import (
    MOST_PROBLEMS,
    NoTableError,
    ShardReader,
    Stored,
    error_for,
)
from recstream._problem import Problem, Unsupported
from recstream.errors import CorruptDataError, UsageError

_MOST_NAMED = 8
_MOST_TAKEN = 32  # rows in one request to the child


class HDF5Reader(ShardReader):
    def __init__(self, stored: Stored, traits: Traits) -> None:
        super().__init__(stored)
        self._file = HDF5File(stored)
        self._traits = traits
        self._checked = Swept()
        self._direct: Direct | None = None
        self._taking: tuple[list[Column] | None, Selection] | None = None  # cached by `take`

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_direct": None, "_taking": None}

    @property
    def seekable(self) -> bool:
        return True  # a file that is compressed as a whole cannot be iterated either

    def count(self) -> int:
        survey = self._table()
        if survey.gap:  # callers allocate by this count, so it must be real
            raise self._file.damage(survey.gap)
        return survey.rows

    def columns(self) -> list[Column]:
        return [column for column, _ in self._table().columns.values()]

    def read(
        self, start: int = 0, stop: int | None = None, columns: list[Column] | None = None
    ) -> Iterator[Any]:
        for block in self._run(start, stop, columns):
            yield from _records(block)

    def take(self, rows: Sequence[int], columns: list[Column] | None = None) -> list[Any]:
        if (taking := self._taking) and taking[0] == columns:
            try:
                return taking[1].records(rows)
            except (Declined, ValueError, IndexError):
                pass
        wanted = self._confirmed(columns)
        if columns and wanted is not columns:
            stored = zip(self.take(rows, wanted), rows, strict=False)
            return [self._as_declared(record, columns, row) for record, row in stored]
        if not rows or max(rows) >= self._table().written:
            return super().take(rows, columns)
        selection, others = self._maps().plan(wanted, len(rows))
        if selection and not others:
            self._taking = columns and list(columns), selection
        blocks, records = Blocks(self._file, self._table(), self._maps()), []
        for first in range(0, len(rows), _MOST_TAKEN):
            some = list(rows[first : first + _MOST_TAKEN])
            try:
                records += _records(blocks.block(wanted, some))
            except Fault as fault:
                if fault.fatal and len(some) == 1:  # a retry would take just as long
                    raise self._file.damage(replace(fault, row=some[0])) from None
                records += super().take(some, columns)
        return records

    def batches(
        self, start: int, stop: int | None, columns: list[Column] | None, size: int
    ) -> Iterator[Batch]:
        return in_batches(self._run(start, stop, columns, size), size)

    def check(self) -> tuple[int, list[Problem]]:
        try:
            survey = self._file.survey(thorough=True)
            if self.stored.compression:
                return 0, [Problem(Unsupported(survey.refusal or ""), self._file.path)]
            check = Check(self._file)
            problems = self._description()[2] + check.problems(survey)
        except CorruptDataError as damage:
            return 0, [damage.problem]
        self._checked = check.seen
        return check.records, problems[:MOST_PROBLEMS]

    def salvage(self, columns: list[Column] | None) -> Iterator[Any | Problem]:
        """Yields the rows that the library can read. An unfiltered dataset has no checksums."""
        survey = self._table()
        for block in Blocks(self._file, survey).run(self._confirmed(columns), 0, survey.written):
            if not isinstance(block, Fault):
                for record in _records(block):
                    try:
                        yield self._as_declared(record, columns) if columns else record
                    except CorruptDataError as damage:
                        yield damage.problem
                continue
            yield self._file.damage(block).problem
            if block.fatal:
                return
        if survey.gap:
            yield self._file.damage(survey.gap).problem

    def embedded(self) -> tuple[Spec | None, dict[str, Any] | None]:
        return self._description()[:2]

    def records_in(self, path: str, start: int, stop: int) -> range | None:
        with suppress(CorruptDataError, UsageError, Fault):
            rows: range | None = self._file.ask("rows_in", self._table().infos, range(start, stop))
            return rows
        return None

    def notes(self) -> list[str]:
        """Says why the file is not a table, what else it holds, and what a check could not see."""
        path, survey = self._file.path, self._file.survey()
        notes = [f"{path}: " + survey.refusal] if survey.refusal else []
        for keys, what in (
            (survey.left_out, "also holds {}, which records leave out"),
            (self._checked.elsewhere, "has the data of {} in other files, which are not checked"),
            (self._checked.unfilled, "leaves all or part of {} unwritten, to read as fill values"),
        ):
            named = ", ".join(map(repr, keys[:_MOST_NAMED]))
            more = f" and {len(keys) - _MOST_NAMED:,} more" if len(keys) > _MOST_NAMED else ""
            notes += [f"{path} {what.format(named + more)}"] if keys else []
        return notes

    def _table(self) -> Survey:
        if refusal := (survey := self._file.survey()).refusal:
            raise error_for(Problem(Unsupported(refusal), self._file.path), NoTableError)
        return survey

    def _maps(self) -> Direct:
        self._direct = self._direct or Direct(self._file, self._table())
        return self._direct

    def _run(
        self, start: int, stop: int | None, columns: list[Column] | None, batch_size: int = 1
    ) -> Iterator[Batch]:
        survey, wanted = self._table(), self._confirmed(columns)
        stop = survey.rows if stop is None else min(stop, survey.rows)
        blocks = Blocks(self._file, survey, self._maps())
        for block in blocks.run(wanted, start, min(stop, survey.written), batch_size):
            if isinstance(block, Fault):
                raise self._file.damage(block)
            if columns and wanted is not columns:
                block = self._as_declared(block, columns, is_batch=True)
            yield block
            del block  # so that the next block can reuse its memory
        if survey.gap and max(start, survey.written) < stop:
            raise self._file.damage(survey.gap)

    def _as_declared(
        self, stored: Any, columns: list[Column], row: int | None = None, is_batch: bool = False
    ) -> Any:
        try:
            return joined.as_declared(stored, columns, is_batch)
        except ValueError as error:
            raise CorruptDataError(Problem(f"{error}; {CURE}", self._file.path, row)) from None

    def _confirmed(self, columns: list[Column] | None) -> list[Column]:
        """Checks and returns the stored columns for `columns`, or all columns if none is given."""
        if not columns:
            return self.columns()
        shown, columns = self._table().columns, joined.as_stored(columns)
        for column in columns:
            if column.key not in shown:
                raise self._file.damage(Fault(f"field {column.key!r} has no dataset; {CURE}"))
            if not values.holds(found := shown[column.key][0], column):
                reason = (
                    f"dataset {column.key!r} holds {found.dtype} of shape {found.shape}, and its "
                    f"field is {column.dtype} of shape {column.shape}; {CURE}"
                )
                raise self._file.damage(Fault(reason))
        return columns

    def _description(self) -> tuple[Spec | None, dict[str, Any] | None, list[Problem]]:
        """Returns the schema if it fits the datasets, the metadata, and any problems in them."""
        survey, spec, metadata, problems = self._file.survey(), None, None, []
        for name, text in ((SCHEMA, survey.schema), (METADATA, survey.metadata)):
            try:
                if (value := json.loads("null" if text is None else text)) is None:
                    continue
                if name == SCHEMA:
                    self._confirmed(stored_columns(value, self._traits))
                    spec = value
                else:
                    metadata = {**value}
            except CorruptDataError as damage:
                problems.append(damage.problem)
            except UsageError:
                pass  # something was added to the file, so it is no longer a table
            except (TypeError, ValueError, LookupError, AttributeError, RecursionError):
                problems.append(
                    Problem(f"its attribute {name!r} is damaged; {CURE}", self._file.path)
                )
        return spec, metadata, problems


def _records(block: Batch) -> list[dict[str, Any]]:
    return records_of(list(block), list(block.values()))
