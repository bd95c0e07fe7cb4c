"""Passes the rows of a batch to a run."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from recstream._core.encoder import Encoder
from recstream._failures import BadValue
from recstream._fields.batch import Batch
from recstream._fields.schema import Schema
from recstream._fields.tables import batches_in, columns_in, is_stream
from recstream._message import AboutTheCall
from recstream._writer.feeding import add_many
from recstream._writer.run import Run


def add_batch(run: Run, data: Any) -> None:
    run.check_open()
    run.note_caller()
    earlier = 0
    try:
        for columns in batches_in(data) if is_stream(data) else [columns_in(data)]:
            _add_columns(run, Batch(columns), earlier)
            earlier += len(columns)
    except BaseException as error:
        failure = run.raised(error, run.inputs) if isinstance(error, BadValue) else error
        # A stream's stored rows cannot be taken back, so an error after them must end the run.
        with run.stopping_on_error() if earlier else nullcontext():
            raise failure from failure.__cause__


def _add_columns(run: Run, batch: Batch, earlier: int) -> None:
    """`earlier` is the number of rows in the previous batches of the same stream."""
    if not batch.count:
        return
    first = batch.first_record()
    try:
        schema, encoder = run.binding.propose(first, batch.columns.entry)
        if schema is None:
            raise BadValue("this writer takes payloads, which have no columns; use write_many")
        batch.check_names(schema, first)
    except BadValue as problem:
        if run.binding.encoder or not (run.skips(run.inputs) or problem.late):
            raise
        add_many(run, batch.records(), None)  # a later row must settle the schema
        return
    fitted = batch.fitted(schema)
    if not run.skips(run.inputs):
        _check_batch(run, fitted, schema, encoder, earlier)
    if run.binding.adopt(schema, encoder) is not encoder:
        _add_columns(run, batch, earlier)  # retry with the schema that was bound instead
        return
    with run.stopping_on_error():
        for chunk in fitted.chunks(schema):
            run.check_open()
            if rows := chunk.for_core(schema, encoder):
                run.add_rows(rows)
            else:
                for record in chunk.records():
                    run.add(record)


def _check_batch(run: Run, batch: Batch, schema: Schema, encoder: Encoder, earlier: int) -> None:
    """Raises for a bad row before any row is stored."""
    for chunk in batch.chunks(schema):
        if found := chunk.first_problem(schema, encoder):
            row, problem = chunk.start + found[0], found[1]
            if run.skips(run.inputs + row):
                return
            where = "of its stream" if earlier else "of a batch, none of which was stored"
            problem.reason += AboutTheCall(f". This is row {earlier + row} {where}")
            raise run.raised(problem, run.inputs + row)
