"""One writer's run: how inputs enter it, its single failure path, and the ways in which it ends.

A *cheap* record is one that needs no worker thread. The core checks it and encodes it into the open
block, in the caller's thread. A full block takes a place in the line, which is the ordered queue.
An input that needs the thread pool (an image, or a call of `fn`) first takes its own place, which a
worker fills later. The I/O thread takes results from the front of the line, splits them into
shards, and passes them to the format.
"""

from __future__ import annotations

import contextlib
import threading
import time
import warnings
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NoReturn

from recstream import _platform
from recstream._commit.attempt import Attempt
from recstream._commit.checkpoint import Checkpoint, ResumePoint
from recstream._commit.existing import Existing
from recstream._commit.outcome import opening
from recstream._commit.staging import Staging
from recstream._core.block import Block
from recstream._core.encoder import Encoder
from recstream._core.fingerprint import fingerprint
from recstream._core.heap import Heaps
from recstream._failures import BadValue, annotate
from recstream._io.sink import grain
from recstream._message import spelled
from recstream._pipeline.line import Halted, Line
from recstream._pipeline.pool import Pool
from recstream._pipeline.section import CriticalSection
from recstream._platform import usable_cpus
from recstream._writer import progress
from recstream._writer.binding import Binding
from recstream._writer.blocks import Blocks
from recstream._writer.caller import warner
from recstream._writer.entrance import Entrance
from recstream._writer.io_thread import IOThread
from recstream._writer.items import view_for_fingerprint
from recstream._writer.jobs import PLACE_COST, Joiner
from recstream._writer.ledger import read_rejects
from recstream._writer.options import Options
from recstream._writer.readers import describe_folder, require_fit
from recstream._writer.replay import Repeat, Replay, Unnamed
from recstream._writer.results import End, Packed
from recstream._writer.settings import objection, settings_of
from recstream._writer.shards import Shards
from recstream._writer.sizes import BLOCKS_IN_LINE, Budget
from recstream._writer.stats import Stats
from recstream._writer.target import Target
from recstream._writer.terms import Terms
from recstream.errors import IncompleteError, RecordError, UsageError

# How long a stopped run may continue to store the inputs that it had accepted, so that their shards
# are kept. It then waits this long again for running calls of `fn`.
GRACE_SECONDS = 10.0
# The same limit, after Ctrl-C.
_HURRY_SECONDS = 0.5

_USUAL = Terms()

_runs: weakref.WeakSet[Run] = weakref.WeakSet()


class Run(Entrance):
    """The state behind a writer. Every failure goes through `_fail`.

    The base classes are compiled. `Intake` handles cheap records, and `Entrance` all other inputs.
    """

    def __init__(self, target: Target, options: Options, binding: Binding, terms: Terms) -> None:
        super().__init__()
        self.terms = terms
        self.target = target = target.for_writing(options)
        self.options, self.skip = options, options.skip
        self.binding = binding
        memory = options.memory - target.uploads(options).cost
        workers = options.workers or usable_cpus()
        piece_cost = target.format.piece_cost(target.layout.compression)
        budget = Budget.divide(memory, workers, piece_cost, options.shuffle)
        self.line = Line(budget.line, budget.workers, budget.block)
        self.workers, self.pool = budget.workers, Pool(budget.workers)
        self.heaps = Heaps(budget.heaps, budget.block)
        self._forwarded = 0
        self._aborted = False
        self._watch: weakref.finalize[[], object] | None = None
        self._patience = GRACE_SECONDS
        self._ended = threading.Event()
        self._start_time = time.perf_counter()
        self._end_time: float | None = None
        self._earlier = ResumePoint()
        self._caveats: list[str] = []
        self.staging = _staging_for(target, options, target.existing(binding, terms))
        self.staging.attachments.siblings = terms.siblings
        with opening(self.staging):
            self.staging.open(
                options.if_exists, settings_of(target, options, binding), self._resume
            )
            for doubt in filter(None, [self.staging.doubt(), self.staging.restarted]):
                binding.warn(doubt)
        self.replay = self._replay()
        self.shards = Shards(
            target,
            options,
            terms,
            budget,
            binding,
            self.staging,
            self.pool,
            self._earlier,
            self._is_threaded,
            lambda: self.line.failure is not None,
        )
        self._blocks = Blocks(budget.block, self.shards.open_size)
        self.fingerprints = self.shards.ledger.fingerprints
        self._earlier_records = self.shards.ledger.records
        self._io = IOThread(
            self.line,
            self._blocks,
            Joiner(budget.block, grain(budget.block)),
            self.shards,
            self.staging,
            self._idle,
            self._fail,
            self._end,
        )
        self._threads: list[threading.Thread] = [self._io]
        _runs.add(self)
        self._start_threads()

    @classmethod
    def open(
        cls, path: object, schema: Mapping[str, Any] | None, options: Options, terms: Terms = _USUAL
    ) -> Run:
        if options.shards and options.total is None and not (options.shuffle or terms.salvaging):
            raise UsageError(
                spelled("{shards} needs total, the number of inputs; without it, use ")
                + spelled("{shard_size} or {shard_records}")
            )
        target = Target.parse(path, options)
        names_readers = options.for_readers is not None and not terms.salvaging
        if options.appends:
            from recstream._writer.appending import find_base, fitted

            adding = terms.adding or find_base(path, options)
            schema, options = fitted(target, schema, options, adding)
            terms = replace(terms, adding=adding)
            if not adding.done:
                target = Target.parse(path, options)
        binding = Binding(target.format, schema, options.part is None, warner(target.path))
        require_fit(target, options, binding, names_readers)
        base = terms.adding and terms.adding.base
        if base and base.counts.records and not schema:
            binding.expect(None)
            binding.adopt_earlier()
        for doubt in () if options.is_task else _doubts(target, options, terms):
            binding.warn(doubt)
        return cls(target, options, binding, terms)

    def _inside(self) -> CriticalSection:
        """Returns a section in which this thread must not re-enter the writer."""
        return CriticalSection(self._stop_for, self._threads_inside)

    def stopping_on_error(self) -> CriticalSection:
        return CriticalSection(self._stop_for)

    def _stop_for(self, error: BaseException) -> None:
        if isinstance(error, Halted):
            self._raise_failure()
        self.stop(error, keep=isinstance(error, Exception))

    def refuse(self, problem: BadValue, record: Any = None) -> None:
        if (schema := self.binding.schema) and type(record) is dict:
            problem.source = schema.source(record) or problem.source
        bare = problem.detached()
        if not self.skips(self.inputs) and not problem.late:
            self.check_open()
            raise self.raised(bare, self.inputs) from problem.__cause__
        # If the schema is already settled, as on a resume, such a record goes to the thread pool.
        # It therefore needs a fingerprint here too.
        self.put_result(bare, fingerprint(record, view_for_fingerprint) if problem.late else None)

    def fast_forward(self) -> int:
        self.check_open()
        if self.inputs not in (0, self._forwarded):
            raise UsageError("inputs were already written; call fast_forward before the first one")
        if self._earlier.end.raised and not self.terms.salvaging:
            raise UsageError(
                "the earlier run continued after a call had raised, so its count does not match a "
                "position in the source; pass every input again without fast_forward, or start "
                'again with on_error="skip"'
            )
        with self.my_turn():
            self.binding.adopt_earlier()
            self.replay.pass_all()
            self.queued = self._forwarded = self.replay.done
        return self._forwarded

    @property
    def resumed_from(self) -> Checkpoint:
        return self._earlier.end

    def skips(self, position: int) -> bool:
        earlier = self.replay.skipped_at(position)
        return self.skip if earlier is None else earlier

    def raised(self, problem: BadValue, position: int) -> RecordError:
        if self.shards.first_raised is None:
            self.shards.first_raised = self.inputs
        if self.skip and not self.skips(position):
            problem.reason += ". The run being resumed did not skip it, so the source has changed"
        return problem.at(position)

    def exchange(self, size: int) -> None:
        with self.my_turn():
            self.hand_over()
            if self._blocks.is_oversized(size):
                self.line.wait_for_room(size)
            self.block = self._blocks.take(size)

    def drain(self) -> None:
        with self._inside():
            self.line.drain()

    def flush(self) -> None:
        with self.my_turn():
            self.hand_over()
        self.drain()

    def attach(self, name: object, data: object) -> None:
        self.check_open()
        with self.turn:  # not `my_turn`, because an error here must leave the writer usable
            self._check_state()
            self.staging.attach(name, data)

    def rejects(self) -> Iterator[RecordError]:
        if not self.staging.published:
            raise UsageError("the rejects are known once the writer is closed; call close first")
        ledger = self.shards.ledger
        rejects = self.staging.rejects() if ledger.rejected else None
        return read_rejects(rejects, ledger.inputs) if rejects else iter(())

    def close(self) -> list[str]:
        """Publishes the dataset. The first call returns any warnings."""
        self._check_caller()
        if self._aborted:
            return []
        is_news = not self._ended.is_set() and not self.options.part
        with self._inside():
            with self.turn:
                if not self._closing:
                    self._closing = True
                    self.encoder = None
                    self.hand_over()
                    self._caveats = self.replay.finish()
                    self.line.fill(self.line.enter(PLACE_COST), End(self.inputs))
            start = time.perf_counter()
            self._ended.wait()
            self.line.waited_seconds += max(0.0, (self._end_time or start) - start)
        if not self.staging.published:
            self._raise_failure()
        self._join()
        caveats, self._caveats = self._caveats, []
        is_empty = not (self.shards.ledger.records or self.terms.may_reject_all)
        if is_news and is_empty and self.options.total != 0:
            what = self.staging.existing.without_records()
            return [*caveats, f"{what}; pass total=0 if that is intended"]
        return caveats + self.shards.caveats() if is_news else caveats

    def abort(self) -> None:
        self._check_caller()
        self._aborted = True
        self._unwatch()
        self._fail(UsageError(f"the writer of {self.target.path} was aborted; open a new one"))
        self._ended.wait()
        self._join()
        self.staging.discard()

    def stop(self, cause: BaseException, keep: bool = False) -> None:
        """Ends the run without publishing, because the caller raised `cause`.

        With `keep`, later calls raise `cause` itself. Otherwise they raise an `IncompleteError`
        that is chained to it.
        """
        if self._forked or (self._closing and isinstance(cause, UsageError)):
            return
        self._unwatch()
        patient = isinstance(cause, Exception)
        if not patient:
            self._patience = _HURRY_SECONDS
        failure = cause
        if not keep:
            failure = IncompleteError(
                f"the writer of {self.target.path} was stopped by {type(cause).__name__}"
            )
            failure.__cause__ = cause
        try:
            self._settle(self._patience)
        finally:
            self._fail(failure)
        if self._ended.wait(None if patient else _HURRY_SECONDS):
            self._join()
            if self.line.failure is failure is not cause and (note := self._io.leftovers()):
                annotate(cause, note)

    def watch(self, handle: object) -> None:
        """Abandons the run if `handle` is garbage-collected, or still exists at exit."""
        self._watch = weakref.finalize(handle, self._abandon)

    def _unwatch(self) -> None:
        """Cancels `watch`, once the caller has seen or caused the failure.

        The failure's traceback refers to the handle, so the finaliser would keep both alive for
        ever.
        """
        if self._watch is not None:
            self._watch.detach()

    def _abandon(self) -> None:
        """Stops a writer that was never closed, and warns. This may run in any thread."""
        if self._forked or self.staging.published:
            return
        reason = f"the writer of {self.target.path} was never closed, so nothing was published"
        thread = threading.current_thread()
        if thread in self._threads or thread.ident in self.pool.serving:
            self._fail(IncompleteError(reason))
        else:
            self.stop(GeneratorExit())
        if not isinstance(failure := self.line.failure, IncompleteError):
            reason += f"; it had failed with {type(failure).__name__}: {failure}"
        warnings.warn(f"{reason}. Use `with`, or call close()", RuntimeWarning, stacklevel=1)

    def stats(self) -> Stats:
        ledger = self.shards.ledger
        seconds = (self._end_time or time.perf_counter()) - self._start_time
        packed = 0 if self.replay.active else self.packed - self.replay.packed
        accepted = self._earlier_records + packed + self._io.pooled_records
        return Stats(
            records=accepted if self.line.failure is None else ledger.records,
            rejected=ledger.rejected,
            filtered=ledger.filtered,
            resumed=self.replay.done,
            converted=ledger.converted,
            conversions=ledger.conversions,
            bytes_written=self.shards.size,
            shards=self.shards.count,
            seconds=seconds,
            caller_seconds=max(0.0, seconds - self.line.waited_seconds),
            encoder_seconds=self.pool.busy_seconds,
            disk_seconds=self._io.busy_seconds,
        )

    def _resume(self, earlier: ResumePoint) -> None:
        now = settings_of(self.target, self.options, self.binding)
        if not self.terms.salvaging and (reason := objection(earlier, now, self.target)):
            raise self.staging.existing.refusal(reason)
        if not self.options.dry_run:
            self._earlier = earlier
            if earlier.settings and earlier.end.counts.records:
                self.binding.expect(earlier.settings.schema)

    def _replay(self) -> Replay:
        adding, refusal = self.terms.adding, self.staging.existing.refusal
        if not adding or not adding.done or self.options.dry_run:
            return Replay(self._earlier, refusal, self._is_threaded)
        if adding.intent.id is None:
            return Unnamed(self._earlier, refusal, adding.marks)
        return Repeat(self._earlier, self._is_threaded, adding.intent.id)

    def _is_threaded(self) -> bool:
        return self.threaded

    def _start_threads(self) -> None:
        try:
            self._io.start()
        except RuntimeError:
            self.staging.release()
            raise
        if self.options.progress:
            shown = (self.target.own.dataset, self.options.total, self.stats, self._ended)
            thread = threading.Thread(None, progress.show, "recstream-progress", shown, daemon=True)
            with self.stopping_on_error():
                thread.start()
            self._threads.append(thread)

    def _open_fast_path(self, encoder: Encoder) -> None:
        with self.my_turn():
            self.encoder = encoder
            if self.line.failure is not None:  # the run failed after `my_turn` checked
                self.encoder = None

    def _send(self, block: Block) -> None:
        try:
            start = self.replay.pass_block(block)
        # This may run in any thread, even one that is stopping the run.
        except Exception as refusal:
            self._fail(refusal)
            raise Halted from None
        if start and start == block.count:
            self._blocks.recycle(block)
            return
        # A few blocks are enough to keep the disk busy. More would only fall out of the CPU cache.
        cost = max(block.capacity, self.line.entry_limit // BLOCKS_IN_LINE)
        place = self.line.enter(cost)
        self._blocks.send(block)
        self.line.fill(place, Packed(block, start))

    def _idle(self) -> None:
        if self.turn.acquire(blocking=False):
            try:
                if not len(self.line):  # entering an empty line cannot block on this same thread
                    self.hand_over()
            finally:
                self.turn.release()

    def _settle(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        with contextlib.suppress(Halted):
            self.line.drain(seconds)
            self._idle()
            self.line.drain(max(0.0, deadline - time.monotonic()))

    def _fail(self, error: BaseException) -> None:
        self.line.fail(error)
        self.encoder = None  # must follow setting the failure; `_open_fast_path` relies on that

    def _end(self) -> None:
        self.pool.stop()
        self._blocks.free()
        self.block = None
        failure = self.line.failure
        if failure and not self._aborted and (note := self._io.leftovers()):
            annotate(failure, note)
        self._end_time = time.perf_counter()
        self._ended.set()

    def _join(self) -> None:
        """Waits for the threads, with a timeout because a worker may be stuck in `fn`."""
        deadline = time.monotonic() + self._patience
        for thread in (*self._threads, *self.pool.threads):
            thread.join(max(0.0, deadline - time.monotonic()))

    def _raise_failure(self) -> NoReturn:
        self._unwatch()
        self._ended.wait()  # so that the output is unlocked before the caller sees the error
        self._join()
        assert self.line.failure is not None
        failure = self.line.failure
        raise failure from failure.__cause__

    def _disown(self) -> None:
        """Runs in a forked child, which has the writer's memory but none of its threads."""
        self._forked = True
        self.encoder = None
        self.staging.forget()


def _doubts(target: Target, options: Options, terms: Terms) -> Iterator[str]:
    if doubt := target.doubt(options):
        yield doubt
    if options.checkpoint_seconds is None or terms.expendable or target.checkpoints:
        return
    if target.is_remote:
        problem = spelled(
            "an object store keeps only finished shards, despite {checkpoint_seconds}"
        )
        is_cut = options.shard_size or options.shard_records or options.shards
        if not (is_cut or options.shuffle):  # a shuffle's spool file is on a local disk
            raise UsageError(problem + spelled("; pass {shard_size} instead"))
        if not options.shuffle:
            yield problem
    elif not (options.sharded or (terms.adding and terms.adding.first_shard)):
        where = "here" if target.format.checkpoints else f"in {target.format.title}"
        yield (
            f"only finished shards can be kept {where}, so checkpoint_seconds has no effect on "
            "a single file; pass shard_size"
        )


def _staging_for(target: Target, options: Options, existing: Existing) -> Staging:
    if options.dry_run:
        from recstream._commit.dry import DryStaging

        return DryStaging(existing, options.part is not None)
    spool_dir = target.spool_dir(options)
    if options.part:
        return Attempt(existing, options.part, spool_dir)
    return Staging(existing, spool_dir, None if existing.lone else describe_folder)


def _disown_all() -> None:
    for run in _runs:
        run._disown()


_platform.after_fork(_disown_all)
