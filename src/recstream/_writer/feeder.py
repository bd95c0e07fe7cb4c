"""Takes inputs from the caller.

A cheap record is checked and encoded by the core, in the caller's thread, into the open block.
A full block takes a place in the line. An input that needs the pool (an image, or a call of
`fn`) takes a place of its own first, and a worker fills that later. The I/O thread takes results
from the front of the line, cuts them into shards, and hands them to the format.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from recstream._core.encoder import Encoder
from recstream._core.fingerprint import fingerprint
from recstream._failures import BadValue
from recstream._fields.batch import Batch
from recstream._fields.schema import Schema
from recstream._pipeline.line import Place
from recstream._wording import preview
from recstream._writer.items import keep_item, view_for_fingerprint
from recstream._writer.jobs import PLACE_COST, Job, Mark, Result
from recstream._writer.run import Run
from recstream._writer.weights import Scales
from recstream.errors import RecordError, UsageError


class Feeder(Run):
    _forwarded = 0

    def add_slowly(self, record: Any) -> None:
        self.check_open()
        try:
            encoder = self.binding.bind(record)
            schema = self.binding.pooled
            checked = schema.check(record) if schema else {}
        except BadValue as problem:
            refused = problem
        else:
            if self.encoder is None and (schema is None or schema.inline):
                self._open_fast_path(encoder)
                self.add(record)  # so that a record's path does not depend on its being the first
            elif schema is None:
                self.add(record)
            else:
                weight = schema.weigh(checked)
                self._submit(record, weight, Job.encode, lambda: [schema.keep(checked)])
            return
        self.refuse(refused, record)

    def refuse(self, problem: BadValue, record: Any = None) -> None:
        if (schema := self.binding.pooled) and type(record) is dict:
            problem.source = schema.source(record)
        bare = problem.detached()
        if not self._skips(self.inputs) and not problem.late:
            self.check_open()
            raise self._raised(bare, self.inputs) from problem.__cause__
        # Once the schema is settled, as on resume, such a record goes to the pool.
        self._put(bare, fingerprint(record, view_for_fingerprint) if problem.late else None)

    def fast_forward(self) -> int:
        self.check_open()
        if self.inputs not in (0, self._forwarded):
            raise UsageError("inputs have come already; call fast_forward before the first")
        if self._earlier.conduct.raised:
            raise UsageError(
                "the earlier run went on after a call had raised, so its count is no place in the "
                "source; give every input again without fast_forward, or use "
                'on_error="skip" anew'
            )
        with self.my_turn():
            self.binding.adopt_earlier()
            self.replay.pass_all()
            self.queued = self._forwarded = self.replay.done
        return self._forwarded

    def add_many(self, items: Iterable[Any], fn: Callable[[Any], Any] | None) -> None:
        self.check_open()
        if fn is not None and not callable(fn):
            raise UsageError(f"fn must be a function, not {preview(fn)}")
        self.note_caller()
        scales = Scales()
        with self.stopping_on_error():
            for item in items:
                if fn is not None:
                    self._call(fn, item, *scales.weigh(item))
                elif item is None:
                    self._put(Mark.FILTERED)
                else:
                    self.add(item)
            if fn is not None:  # the caller may now close whatever `fn` reads from
                self.drain()

    def add_batch(self, columns: Any) -> None:
        self.check_open()
        self.note_caller()
        try:
            batch = Batch(columns)
        except BadValue as problem:
            raise self._raised(problem, self.inputs) from problem.__cause__
        if not batch.count:
            return
        first = batch.first_record()
        try:
            schema, encoder = self.binding.propose(first)
            if schema is None:
                raise BadValue("this writer takes payloads, which have no columns; use write_many")
            schema.conform(first)
        except BadValue as problem:
            if self.binding.encoder or not (self._skips(self.inputs) or problem.late):
                raise self._raised(problem, self.inputs) from problem.__cause__
            self.add_many(batch.records(), None)  # a later row must settle the schema
            return
        if not self._skips(self.inputs):
            self._check_batch(batch, schema, encoder)
        if self.binding.adopt(schema, encoder) is not encoder:
            self.add_batch(columns)  # against the schema that was bound in its place
            return
        with self.stopping_on_error():
            for chunk in batch.chunks(schema):
                self.check_open()
                if rows := chunk.for_core(schema, encoder):
                    self.add_rows(rows)
                else:
                    for record in chunk.records():
                        self.add(record)

    def _check_batch(self, batch: Batch, schema: Schema, encoder: Encoder) -> None:
        """Finds a bad row before any is stored."""
        for chunk in batch.chunks(schema):
            if found := chunk.first_problem(schema, encoder):
                row = chunk.start + found[0]
                if self._skips(self.inputs + row):
                    return
                raise self._bad_row(found[1], row)

    def _bad_row(self, problem: BadValue, row: int) -> RecordError:
        problem.reason += f". This is row {row} of a batch, none of which was stored"
        return self._raised(problem, self.inputs + row)

    def _skips(self, position: int) -> bool:
        earlier = self.replay.skipped_at(position)
        return self.options.skip if earlier is None else earlier

    def _raised(self, problem: BadValue, position: int) -> RecordError:
        if self._first_raised is None:
            self._first_raised = self.inputs
        if self.options.skip and not self._skips(position):
            problem.reason += ". The run being resumed did not skip it, so the source has changed"
        return problem.at(position)

    def _open_fast_path(self, encoder: Encoder) -> None:
        with self.my_turn():
            self.encoder = encoder
            if self.line.failure is not None:  # it came since `my_turn` looked
                self.encoder = None

    def _call(self, fn: Callable[[Any], Any], item: Any, weight: int, unknown: bool) -> None:
        self.binding.adopt_earlier()  # since `fn` is not called for the input that decided it
        undecided = self.binding.encoder is None
        self._submit(item, weight, Job.call, lambda: [fn, keep_item(item)], unknown)
        if undecided:  # the first record in order decides the schema, not the first to be ready
            self.drain()

    def _submit(
        self,
        given: Any,
        weight: int,
        step: Callable[..., Result],
        arguments: Callable[[], list[Any]],
        unknown: bool = False,
    ) -> None:
        """`arguments()` copies the caller's buffers, so it waits until the budget has `weight`."""
        with self.my_turn():
            if place := self._enter(weight, fingerprint(given, view_for_fingerprint), unknown):
                job = Job(self.line, place, self.heaps, self.binding, self.options.skip)
                self.pool.submit(partial(job.run, step, [job, *arguments()]))

    def _put(self, result: Result, print_: int | None = None) -> None:
        with self.my_turn():
            if place := self._enter(0, print_):
                self.line.fill(place, result)

    def _enter(
        self, weight: int, print_: int | None, unknown: bool = False
    ) -> Place[Result] | None:
        """None for an input that an earlier run has done."""
        self.hand_over()
        place = None
        if self.replay.active:
            self.replay.pass_input(print_)
            if not self.replay.active:
                self.binding.adopt_earlier()
        else:
            place = self.line.enter(PLACE_COST + weight, unknown)
            if print_ is not None:
                self.shards.ledger.fingerprints.append((self.inputs, print_))
        self.queued += 1
        return place
