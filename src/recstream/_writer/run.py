"""One writer's life: its threads, its one failure path, and the ways in which it ends."""

from __future__ import annotations

import contextlib
import threading
import time
import warnings
import weakref
from collections.abc import Iterator
from typing import Any, NoReturn

from recstream import _platform
from recstream._commit.attempt import Attempt
from recstream._commit.existing import Existing
from recstream._commit.leftovers import Leftovers
from recstream._commit.staging import Staging
from recstream._core.block import Block
from recstream._core.intake import Intake
from recstream._failures import annotate
from recstream._pipeline.line import Halted, Line
from recstream._pipeline.pool import Pool
from recstream._pipeline.stretch import Stretch
from recstream._writer import progress
from recstream._writer.binding import Binding
from recstream._writer.blocks import Blocks
from recstream._writer.earlier import Conduct, Earlier, settings_of
from recstream._writer.heaps import Heaps
from recstream._writer.io_thread import IOThread
from recstream._writer.jobs import PLACE_COST, End, Packed, Result
from recstream._writer.ledger import read_rejects
from recstream._writer.options import Options
from recstream._writer.replay import Replay
from recstream._writer.shards import Shards
from recstream._writer.sizes import BLOCKS_IN_LINE, Budget
from recstream._writer.stats import Stats
from recstream._writer.target import Target
from recstream.errors import IncompleteError, RecordError, UsageError

# How long a stopped run may go on storing what it had accepted, so as to keep those shards,
# and then how long it waits for calls of `fn` that are still running.
_GRACE_SECONDS = 10.0
# The same after Ctrl-C.
_HURRY_SECONDS = 0.5

_runs: weakref.WeakSet[Run] = weakref.WeakSet()


class Run(Intake):
    """Whoever holds `turn` may add to the line. Every failure goes through `_fail`."""

    def __init__(self, target: Target, options: Options, binding: Binding) -> None:
        self.turn = threading.RLock()
        self.target = target
        self.options = options
        self.binding = binding
        memory = options.memory - target.uploads(options).cost
        budget = Budget.divide(memory, options.workers, bool(target.layout.compression))
        self.line: Line[Result] = Line(budget.line, budget.workers)
        self.pool = Pool(budget.workers)
        self.heaps = Heaps(budget.heaps, budget.block)
        self.queued = 0  # inputs that took a place of their own; guarded by `turn`
        self._blocks = Blocks(budget.block)
        self._first_raised: int | None = None  # the inputs that there were when a call did
        self._closing = False
        self._aborted = False
        self._forked = False
        self._watch: weakref.finalize[[], object] | None = None
        self._patience = _GRACE_SECONDS
        self._threads_inside: set[int] = set()
        self._ended = threading.Event()
        self._start_time = time.perf_counter()
        self._end_time: float | None = None
        self._existing = Existing(
            target.folder, target.own, self.is_data if options.manifest else None
        )
        self._earlier = Earlier()
        settings = settings_of(target, options, binding)
        self.staging = _staging_for(options)(
            self._existing, options.if_exists, settings, self._resume, options.part
        )
        self.replay = Replay(self._earlier, self._existing.refusal, lambda: self.threaded)
        self.shards = Shards(
            target,
            options,
            budget,
            binding,
            self.staging,
            self.pool,
            self._earlier,
            self._conduct,
        )
        self._earlier_records = self.shards.ledger.records
        self._io = IOThread(
            self.line, self._blocks, self.shards, self.staging, self._idle, self._fail, self._end
        )
        self._threads: list[threading.Thread] = [self._io]
        _runs.add(self)
        self._start_threads()

    @property
    def inputs(self) -> int:
        return self.packed + self.queued

    @property
    def ended(self) -> bool:
        return self._ended.is_set()

    def my_turn(self) -> Stretch:
        """For changing the line. An exception in there, even Ctrl-C, ends the run."""
        self._check_caller()
        return Stretch(self._stop_for, self._threads_inside, self.turn, self._check_state)

    def _inside(self) -> Stretch:
        """In which this thread must not enter the writer a second time."""
        return Stretch(self._stop_for, self._threads_inside)

    def stopping_on_error(self) -> Stretch:
        return Stretch(self._stop_for)

    def _stop_for(self, error: BaseException) -> None:
        if isinstance(error, Halted):
            self._raise_failure()
        self.stop(error, keep=isinstance(error, Exception))

    def check_open(self) -> None:
        self._check_caller()
        self._check_state()

    def _check_state(self) -> None:
        if self.line.failure is not None and not self.staging.published:
            self._raise_failure()
        if self._closing:
            raise UsageError(f"the writer of {self.target.path} is closed; open a new one")

    def hand_over(self) -> None:
        """Sends the open block to the I/O thread. Needs the turn."""
        block, self.block = self.block, None
        if block is not None:
            self._send(block)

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
        with self.turn:  # not `my_turn`, since a refusal leaves the writer usable
            self._check_state()
            self.staging.attach(name, data)

    def rejects(self) -> Iterator[RecordError]:
        if not self.staging.published:
            raise UsageError("the rejects are known once the writer is closed; call close first")
        ledger = self.shards.ledger
        return read_rejects(self.staging.rejects(), ledger.inputs) if ledger.rejected else iter(())

    def close(self) -> None:
        self._check_caller()
        if self._aborted:
            return
        with self._inside():
            with self.turn:
                if not self._closing:
                    self._closing = True
                    self.encoder = None
                    self.hand_over()
                    self.replay.finish()
                    self.line.fill(self.line.enter(PLACE_COST), End(self.inputs))
            start = time.perf_counter()
            self._ended.wait()
            self.line.waited_seconds += max(0.0, (self._end_time or start) - start)
        if not self.staging.published:
            self._raise_failure()
        self._join()

    def abort(self) -> None:
        self._check_caller()
        self._aborted = True
        self._unwatch()
        self._fail(UsageError(f"the writer of {self.target.path} was aborted; open a new one"))
        self._ended.wait()
        self._join()
        self.staging.discard()

    def stop(self, cause: BaseException, keep: bool = False) -> None:
        """Ends the run unpublished, because of the caller's `cause`.

        Later calls raise `cause` itself with `keep`, and else an error that points to it.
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
        """Has the run abandoned if `handle` is collected, or is still there at exit."""
        self._watch = weakref.finalize(handle, self._abandon)

    def _unwatch(self) -> None:
        """For when the caller has heard of the failure, or caused it.

        The failure's traceback holds the handle, so the watch would keep both for ever.
        """
        if self._watch is not None:
            self._watch.detach()

    def _abandon(self) -> None:
        """It may run in any thread."""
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
            conversions=ledger.conversions.copy(),
            bytes_written=self.shards.size,
            shards=self.shards.count,
            seconds=seconds,
            caller_seconds=max(0.0, seconds - self.line.waited_seconds),
            encoder_seconds=self.pool.busy_seconds,
            disk_seconds=self._io.busy_seconds,
        )

    def _resume(self, found: Leftovers | dict[str, Any]) -> None:
        earlier = Earlier.of(found)
        if objection := earlier.objection(settings_of(self.target, self.options, self.binding)):
            raise self._existing.refusal(objection)
        if self.options.dry_run:
            return
        self._earlier = earlier
        if earlier.checkpoints and earlier.checkpoints[-1].counts["records"]:
            self.binding.expect(earlier.settings["schema"])

    def _conduct(self, position: int) -> Conduct:
        raised = self._first_raised is not None and self._first_raised < position
        return Conduct(self.threaded, raised or self._earlier.conduct.raised)

    def is_data(self, name: str) -> bool:
        return self.target.format.is_data(self.target.layout, self.binding.columns, name)

    def _start_threads(self) -> None:
        try:
            self._io.start()
        except RuntimeError:
            self.staging.release()
            raise
        if self.options.progress:
            shown = (self.target.own.dataset, self.options.sharding.total, self.stats, self._ended)
            thread = threading.Thread(None, progress.show, "recstream-progress", shown, daemon=True)
            with self.stopping_on_error():
                thread.start()
            self._threads.append(thread)

    def _send(self, block: Block) -> None:
        try:
            start = self.replay.pass_block(block)
        except Exception as refusal:  # any thread may be here, even one that is stopping the run
            self._fail(refusal)
            raise Halted from None
        if start and start == block.count:
            self._blocks.recycle(block)
            return
        # A few blocks keep the disk busy, and more would only be colder in the cache.
        cost = max(block.capacity, self.line.entry_limit // BLOCKS_IN_LINE)
        place = self.line.enter(cost)
        self._blocks.send(block)
        self.line.fill(place, Packed(block, start))

    def _idle(self) -> None:
        if self.turn.acquire(blocking=False):
            try:
                if not len(self.line):  # so entering it cannot wait for this very thread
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
        self.encoder = None  # after the failure is set, which `_open_fast_path` relies on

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
        """Waits for the threads, but not for ever: a worker may be stuck in the caller's `fn`."""
        deadline = time.monotonic() + self._patience
        for thread in (*self._threads, *self.pool.threads):
            thread.join(max(0.0, deadline - time.monotonic()))

    def _raise_failure(self) -> NoReturn:
        self._unwatch()
        self._ended.wait()  # so that the output is unlocked when the caller hears of it
        self._join()
        assert self.line.failure is not None
        failure = self.line.failure
        raise failure from failure.__cause__

    def _check_caller(self) -> None:
        if self._forked:
            raise UsageError(
                f"the writer of {self.target.path} belongs to the process that opened it; "
                "open one in each process, or use write_many in this one"
            )
        thread = threading.get_ident()
        if thread in self.pool.serving:
            raise UsageError("fn cannot use the writer that calls it; return the record instead")
        if thread in self._threads_inside:
            raise UsageError(
                "the writer was called in the middle of its own call, as from a signal handler; "
                "set a flag there, and close the writer from the loop"
            )

    def _disown(self) -> None:
        """In a forked child, which has the writer's memory and none of its threads."""
        self._forked = True
        self.encoder = None
        self.staging.forget()


def _staging_for(options: Options) -> type[Staging]:
    if options.dry_run:
        from recstream._commit.dry import DryStaging

        return DryStaging
    return Attempt if options.part else Staging


def _disown_all() -> None:
    for run in _runs:
        run._disown()


_platform.after_fork(_disown_all)
