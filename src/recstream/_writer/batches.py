"""Gives a run the rows of a batch: all of them or, if one is bad, none."""

from __future__ import annotations

from typing import Any

from recstream._core.encoder import Encoder
from recstream._failures import BadValue
from recstream._fields.batch import Batch
from recstream._fields.schema import Schema
from recstream._writer.run import Run
from recstream.errors import RecordError


def add_batch(run: Run, columns: Any) -> None:
    run.check_open()
    run.note_caller()
    try:
        batch = Batch(columns)
    except BadValue as problem:
        raise run.raised(problem, run.inputs) from problem.__cause__
    if not batch.count:
        return
    first = batch.first_record()
    try:
        schema, encoder = run.binding.propose(first)
        if schema is None:
            raise BadValue("this writer takes payloads, which have no columns; use write_many")
        schema.conform(first)
    except BadValue as problem:
        if run.binding.encoder or not (run.skips(run.inputs) or problem.late):
            raise run.raised(problem, run.inputs) from problem.__cause__
        run.add_many(batch.records(), None)  # a later row must settle the schema
        return
    if not run.skips(run.inputs):
        _check_batch(run, batch, schema, encoder)
    if run.binding.adopt(schema, encoder) is not encoder:
        add_batch(run, columns)  # against the schema that was bound in its place
        return
    with run.stopping_on_error():
        for chunk in batch.chunks(schema):
            run.check_open()
            if rows := chunk.for_core(schema, encoder):
                run.add_rows(rows)
            else:
                for record in chunk.records():
                    run.add(record)


def _check_batch(run: Run, batch: Batch, schema: Schema, encoder: Encoder) -> None:
    """Finds a bad row before any is stored."""
    for chunk in batch.chunks(schema):
        if found := chunk.first_problem(schema, encoder):
            row = chunk.start + found[0]
            if run.skips(run.inputs + row):
                return
            raise _bad_row(run, found[1], row)


def _bad_row(run: Run, problem: BadValue, row: int) -> RecordError:
    problem.reason += f". This is row {row} of a batch, none of which was stored"
    return run.raised(problem, run.inputs + row)
