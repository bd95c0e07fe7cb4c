"""Splits the columns of `write_batch` into chunks, so that no temporary is as big as the batch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from recstream._core.columnar import Columnar, Lists, Sparse, rows_of
from recstream._core.encoder import Encoder
from recstream._core.intake import Rows
from recstream._failures import BadValue
from recstream._fields.given import Members
from recstream._fields.nesting import Nest
from recstream._fields.schema import Schema

_CHUNK_VALUES = 256 * 1024
_CHUNK_ROWS = 8192


class Batch:
    def __init__(self, columns: Members) -> None:
        self.columns = columns
        self.count = len(columns)

    def check_names(self, schema: Schema, first: dict[str, Any]) -> None:
        """Raises `BadValue` for a missing or unknown column. Nested keys are checked per row."""
        members = schema.nest.members
        groups = {name: nest for name in first if isinstance(nest := members.get(name), Nest)}
        flat = {name: value for name, value in first.items() if name not in groups}
        schema.check_keys(flat | {key: None for nest in groups.values() for key in nest.leaves})

    def fitted(self, schema: Schema) -> Batch:
        columns = dict(self.columns.columns)
        for stored in schema.columns:
            if stored.key in columns and (found := columns[stored.key].through_numpy(stored)):
                columns[stored.key], loses_nulls = found
                if loses_nulls:
                    schema.warn(
                        stored.key,
                        f"field {stored.key!r} is not optional, so the nulls in its column "
                        "are stored as NaN; declare it rs.Optional, or fill them in first",
                    )
        return Batch(Members(columns))

    def chunks(self, schema: Schema | None = None) -> Iterator[Chunk]:
        """Yields the chunks. They are larger if `schema` accepts every column without a copy."""
        fields = schema.fields if schema else {}
        columns = self.columns.columns.items()
        is_plain = all(name in fields and given.is_plain(fields[name]) for name, given in columns)
        start, step = 0, _CHUNK_ROWS
        while start < self.count:
            step = min(step, self.count - start)
            weight = 0 if is_plain else self.columns.weigh(start, start + step)
            if weight <= _CHUNK_VALUES or step == 1:
                yield Chunk(start, step, self.columns.rows(start, start + step))
                start += step
            step = max(1, min(_CHUNK_ROWS, step * _CHUNK_VALUES * 7 // max(1, 8 * weight)))

    def first_record(self) -> Any:
        return next(iter(rows_of(self.columns.rows(0, 1))))

    def records(self) -> Iterator[Any]:
        for chunk in self.chunks():
            yield from chunk.records()


@dataclass(frozen=True)
class Chunk:
    """`count` rows of a batch, starting at row `start`."""

    start: int
    count: int
    columns: dict[str, Columnar]

    def records(self) -> Iterable[Any]:
        return rows_of(self.columns)

    def for_core(self, schema: Schema, encoder: Encoder, trial: bool = False) -> Rows | None:
        """Returns the chunk as `Rows` for the core, or None if it must be written row by row.

        `trial` means that the rows are only being checked, and will not be stored.
        """
        flat = _flattened(self.columns, schema.nest) if schema.inline else None
        if flat is None or not flat.keys() <= schema.fields.keys():
            return None
        columns: dict[str, Columnar] = {}
        for name, field in schema.fields.items():
            check = field._check_rows if trial else partial(schema.check_rows, name)
            columns[name] = _for_core(check, flat[name]) if name in flat else (None,) * self.count
            if field._pooled and isinstance(columns[name], tuple):
                return None
        for sequence in schema.nest.sequences:
            if not _have_equal_steps([columns[key] for key in sequence.leaves]):
                return None
        return Rows(encoder, columns.values(), self.count)

    def first_problem(self, schema: Schema, encoder: Encoder) -> tuple[int, BadValue] | None:
        """Returns the index in this chunk of the first row that fails `schema`, and its error."""
        if rows := self.for_core(schema, encoder, trial=True):
            return rows.first_problem()
        check = schema.check if schema.pooled else encoder.check
        for index, record in enumerate(self.records()):
            try:
                check(record)
            except BadValue as problem:
                return index, problem
        return None


def _flattened(column: Columnar, nest: Nest, in_steps: bool = False) -> dict[str, Columnar] | None:
    """Returns a column for each flat key in `nest`, or None if rows must be flattened singly."""
    if isinstance(column, Sparse):
        flat = _flattened(column.values, nest, in_steps) if column.present.any() else {}
        return flat and {key: Sparse.of(column.present, each) for key, each in flat.items()}
    if isinstance(column, Lists) and nest.has_steps and not in_steps:
        flat = _flattened(column.values, nest, in_steps=True)
        return flat and {key: Lists(column.offsets, each) for key, each in flat.items()}
    if not isinstance(column, dict):
        return None
    found: dict[str, Columnar] = {}
    for name, inner in column.items():
        member = nest.members.get(name) or nest.key_of(name)
        flat = _flattened(inner, member) if isinstance(member, Nest) else {member: inner}
        if flat is None or not found.keys().isdisjoint(flat):
            return None
        found |= flat
    return found


def _for_core(check: Any, rows: Columnar) -> Columnar:
    """Returns a column in a form that `Rows` accepts: checked in bulk, or else a tuple of rows."""
    try:
        plain = None if isinstance(rows, tuple) else check(rows)
    except BadValue:
        plain = None
    return tuple(rows_of(rows)) if plain is None else plain


def _have_equal_steps(columns: list[Columnar]) -> bool:
    def steps(column: Columnar) -> list[Any] | None:
        if isinstance(column, Sparse):
            return [column.present, *(steps(column.values) or ())]
        return [column.offsets] if isinstance(column, Lists) else None

    first, *others = map(steps, columns)
    return all(
        first and other and len(first) == len(other) and all(map(np.array_equal, first, other))
        for other in others
    )
