"""Gives a run many inputs at once: the items of `write_many`, or the rows of a batch."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from recstream._core.encoder import Encoder
from recstream._failures import BadValue
from recstream._fields.batch import Batch
from recstream._fields.schema import Schema
from recstream._wording import preview
from recstream._writer.results import Mark
from recstream._writer.run import Run
from recstream._writer.weights import Scales
from recstream.errors import RecordError, UsageError


def add_many(run: Run, items: Iterable[Any], fn: Callable[[Any], Any] | None) -> None:
    run.check_open()
    if fn is not None and not callable(fn):
        raise UsageError(f"fn must be a function, not {preview(fn)}")
    run.note_caller()
    scales = Scales()
    with run.stopping_on_error():
        for item in items:
            if fn is not None:
                _call(run, fn, item, *scales.weigh(item))
            elif item is None:
                run.put_result(Mark.FILTERED)
            else:
                run.add(item)
        if fn is not None:  # the caller may now close whatever `fn` reads from
            run.drain()


def _call(run: Run, fn: Callable[[Any], Any], item: Any, weight: int, unknown: bool) -> None:
    run.binding.adopt_earlier()  # since `fn` is not called for the input that decided it
    undecided = run.binding.encoder is None
    run.add_call(fn, item, weight, unknown)
    if undecided:  # the first record in order decides the schema, not the first to be ready
        run.drain()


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
        add_many(run, batch.records(), None)  # a later row must settle the schema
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
