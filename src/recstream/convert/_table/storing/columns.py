"""Writes one record per row. Rows are not kept in memory; the table is read a second time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from recstream import RecordError, RecordWriter
from recstream._core.columnar import rows_of
from recstream._fields.arrow import columnar
from recstream._message import Advice
from recstream._wording import counted
from recstream._writer.record_writer import reject
from recstream.convert._engine import Indexes, Output, Source, Strata
from recstream.convert._engine.reordering import Placing
from recstream.convert._report import some
from recstream.convert._table.cells import check_marks
from recstream.convert._table.reading.rows import MOST_CELLS, Batch, Mask, as_mask
from recstream.convert._table.reading.table import Table
from recstream.convert._table.storing.ahead import ahead
from recstream.convert._table.storing.parts import Column, Part
from recstream.convert._table.storing.pictures import ClassPart
from recstream.convert._table.storing.shuffling import needs_a_file, shuffled
from recstream.errors import SourceError

_CELL_COST, _ROW_COST = 4, 8  # overhead per cell and per row in a temporary copy, in bytes
_LEAST_BATCH = 128  # rows. If bad rows are closer than this, single writes are faster.
_ANY = "surrogatepass"  # a message may contain a file name that is not UTF-8


class ColumnTable(Source):
    """A source with one input per row.

    `part_for` returns the `Part` for a column, or None to omit the column. The parts in `others`
    come after the parts of the columns.
    """

    count: int
    notes: list[str]
    schema: dict[str, Any]
    streamed = True
    sample_size = 256

    def __init__(
        self, table: Table, part_for: Callable[[str], Part | None], others: Sequence[Part] = ()
    ) -> None:
        self._table = table
        self._shuffle: tuple[Placing, Output] | None = None
        by_name: dict[str, Part | None] = {}
        self.count = self._size = sound = 0
        with ahead(table.batches(any(part.is_exact for part in others))) as batches:
            for batch in batches:
                by_name |= {name: part_for(name) for name in batch.columns if name not in by_name}
                for part in (*map(by_name.get, batch.columns), *others):
                    if part:
                        part.see(batch)
                self.count += len(batch)
                self._size += batch.size
                sound += len(batch) - len(batch.problems)
        self._parts: list[Part] = []
        self._has_bad_rows = sound < self.count
        if not sound or not by_name:
            raise next(self.known_errors(), SourceError(f"{table.path} has no values"))
        self._parts = [*filter(None, by_name.values()), *others]
        self._size += self.count * (_ROW_COST + _CELL_COST * len(self._parts))
        self.columns = table.columns(by_name)
        self.notes = self._settled(sound)
        self.schema = {}
        for part in self._parts:
            if self.schema.setdefault(part.key, part.entry) is not part.entry:
                raise SourceError(f"the images need the key {part.key!r}; rename that column")
        of_classes = (p for p in self._parts if isinstance(p, ClassPart) and p.is_counted)
        self._class = next(of_classes, None)
        self.classes = self._class.classes if self._class else None
        self.wanted = self._class.wanted() if self._class else None
        self.fingerprint, self.origins = table.fingerprint(), table.origins()

    def adapt(self, schema: Mapping[str, Any]) -> None:
        for part in self._parts:
            if part.key in schema:
                part.adapt(schema[part.key])
        self.schema = {part.key: part.entry for part in self._parts}

    def scratch_size(self, shuffled: bool, count: int) -> int:
        size = self._size * count // self.count
        return size if shuffled and needs_a_file(size) else 0

    @contextmanager
    def prepared(self, placing: Placing | None, out: Output) -> Iterator[None]:
        self._shuffle = None if placing is None else (placing, out)
        try:
            yield
        finally:
            self._shuffle = None

    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        placing, out = self._shuffle or (((chunk, chunk) for chunk in chunks), None)
        with ahead(self._picked(placing)) as picked:
            if out is None:
                for batch, _ in picked:
                    self._write(writer, self._converted(batch))
                return
            parts = ((self._converted(batch), positions) for batch, positions in picked)
            scratch = partial(out.scratch_file, anywhere=True)
            with closing(shuffled(parts, self.count, self._size, scratch)) as stretches:
                for rows in stretches:
                    self._write(writer, rows)

    def known_errors(self) -> Iterator[RecordError]:
        flawed = [part for part in self._parts if part.is_flawed]
        for batch in self._table.batches(self._is_exact) if self._is_flawed else ():
            for part in flawed:
                part.values(batch, batch.problems)
            for row, problem in sorted(batch.problems.items()):
                yield self._table.bad_input(int(batch.lines[row]), problem)

    def strata(self) -> Strata | None:
        return self._class.strata() if self._class else None

    def class_counts(self, inputs: Mask) -> Mapping[int, int]:
        return self._class.counts(inputs) if self._class else {}

    @property
    def _is_flawed(self) -> bool:
        return self._has_bad_rows or any(part.is_flawed for part in self._parts)

    @property
    def _is_exact(self) -> bool:
        return any(part.is_exact for part in self._parts)

    def _settled(self, rows: int) -> list[str]:
        """Settles each part's type, and returns notes for the report."""
        plain = [part for part in self._parts if isinstance(part, Column)]
        marks = {part.key: part.type.marks for part in plain if part.type.kind is float}
        notes = self._table.notes() + check_marks(self._table, marks)
        by_type = defaultdict(list)
        for part in self._parts:
            notes += part.settle(rows)
            by_type[part.described].append(part.key)
        by_type.pop("", None)
        self._parts = [part for part in self._parts if part.entry is not None]
        if not self._parts:
            raise SourceError(f"{self._table.path} has no values")
        return notes + [
            f"{counted(len(names), 'column')} of {described}: {some(names)}"
            for described, names in by_type.items()
        ]

    def _picked(self, placing: Placing) -> Generator[tuple[Batch, Indexes], None, None]:
        """Yields the rows that `placing` selects, with their positions. Stops after the last."""
        placing = iter(placing)
        if (first := next(placing, None)) is None:
            return
        (rows, positions), step = first, max(1, MOST_CELLS // len(self._parts))
        file, start = self._table.file_with(rows[0])
        for batch in self._table.batches(self._is_exact, file):
            stop, wanted = start + len(batch), [(rows, positions)]
            while wanted[-1][0][-1] < stop and (more := next(placing, None)):
                wanted.append(more)
            rows, positions = map(np.concatenate, zip(*wanted, strict=True))
            own = int(rows.searchsorted(stop))
            for at in range(0, own, step):
                some_rows = slice(at, min(at + step, own))
                yield batch.take(rows[some_rows] - start), positions[some_rows]
            rows, positions, start = rows[own:], positions[own:], stop
            if not len(rows):
                return

    def _converted(self, batch: Batch) -> pa.RecordBatch:
        """Converts a batch to one column per part.

        If the table has any bad row, two more columns hold each row's line number and problem.
        """
        problems = dict(batch.problems)
        columns = [part.values(batch, problems) for part in self._parts]
        if self._is_flawed:
            reasons = np.full(len(batch), None)
            reasons[list(problems)] = [text.encode(errors=_ANY) for text in problems.values()]
            columns += [pa.array(batch.lines), pa.array(reasons, pa.binary())]
        return pa.record_batch(columns, [""] * len(columns))

    def _write(self, writer: RecordWriter, rows: pa.RecordBatch) -> None:
        if not self._is_flawed or rows.columns[-1].null_count == len(rows):
            writer.write_batch(self._by_key(rows))
            return
        is_bad = as_mask(rows.columns[-1].is_valid())
        lines, problems = (
            column.filter(pa.array(is_bad)).to_pylist() for column in rows.columns[-2:]
        )
        reasons = (Advice.restored(problem.decode(errors=_ANY)) for problem in problems)
        errors = map(self._table.bad_input, lines, reasons)
        records = None
        if len(lines) * _LEAST_BATCH > len(rows):
            records = _records(self._by_key(rows.filter(pa.array(~is_bad))))
        start = 0
        for stop in (*np.flatnonzero(is_bad).tolist(), len(rows)):
            if records is not None:
                writer.write_many(islice(records, stop - start))
            elif start < stop:
                writer.write_batch(self._by_key(rows[start:stop]))
            if stop < len(rows):
                reject(writer, next(errors))
            start = stop + 1

    def _by_key(self, rows: pa.RecordBatch) -> dict[str, Any]:
        pairs = zip(self._parts, rows.columns, strict=False)
        return {part.key: part.for_writer(values) for part, values in pairs}


def _records(columns: dict[str, Any]) -> Iterator[dict[str, Any]]:
    return iter(
        rows_of({k: columnar(c) if isinstance(c, pa.Array) else c for k, c in columns.items()})
    )
