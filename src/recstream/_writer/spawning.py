"""`write_many` with `fn` in other processes. Results enter the run as they do from threads."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import pickle
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from recstream._core.fingerprint import fingerprint
from recstream._failures import BadValue
from recstream._fields.records import blame
from recstream._pipeline.processes import CannotLoad, Processes, WorkerLost
from recstream._wording import counted, preview
from recstream._writer.items import failure_of_fn, view_for_fingerprint
from recstream._writer.results import Mark
from recstream._writer.run import GRACE_SECONDS, Run
from recstream.errors import IncompleteError, UsageError

_COUNTED = (list, tuple, range)  # types whose length is cheap to get
_LONGEST_TRACE = 16_384
_AT_THE_TOP = "define it at the top level of a module or a script, or drop processes=True"


class _Input(NamedTuple):
    """The information about an item that stays in the parent process."""

    print_: int
    path: os.PathLike[Any] | None  # the item, if it is a path that errors can name as the source
    problem: BadValue | None  # why it was not sent


class _Failure(NamedTuple):
    """An error sent from a worker: a `BadValue` or, if `reason` is None, one that ends the run."""

    reason: str | None
    field: str | None
    source: str | None
    error: bytes | None  # pickled, if it can be
    trace: str

    def restored(self) -> BaseException:
        error: BaseException = RuntimeError(self.trace.strip().rpartition("\n")[2])
        with contextlib.suppress(Exception):  # many exceptions pickle but fail to unpickle
            error = pickle.loads(self.error or b"")
        error.__cause__ = _InAWorker(f"\n{self.trace}")
        if self.reason is None:
            return error
        problem = BadValue(self.reason, self.field)
        problem.source, problem.__cause__ = self.source, error
        return problem


class _InAWorker(Exception):
    """Shows the traceback of another process."""


class _Source:
    """Yields the items that an earlier run has not finished.

    If the iterable raises, the items already in progress get some time to be stored.
    """

    def __init__(self, run: Run, items: Iterable[Any]) -> None:
        self._run, self._items = run, items
        self.failure: Exception | None = None
        self._deadline = 0.0

    def __iter__(self) -> Iterator[Any]:
        run = self._run
        run.flush()  # the last finished inputs may be cheap records in the open block
        for item in self._until_failure():
            if run.replay.active:  # the replay compares the item with the earlier run's
                run.put_result(Mark.FILTERED, fingerprint(item, view_for_fingerprint))
            else:
                yield item

    def look_around(self) -> None:
        self._run.check_open()
        if self.failure and time.monotonic() > self._deadline:
            raise self.failure

    def _until_failure(self) -> Iterator[Any]:
        try:
            for item in self._items:  # noqa: UP028  (`yield from` would close it)
                yield item
        except Exception as error:
            self.failure, self._deadline = error, time.monotonic() + GRACE_SECONDS


def add_through_processes(run: Run, items: Iterable[Any], fn: Callable[[Any], Any]) -> None:
    if multiprocessing.current_process().daemon:
        raise UsageError("a daemon process cannot start other processes; drop processes=True")
    try:
        work = pickle.dumps(partial(_answer, fn), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        raise UsageError(f"fn cannot be pickled ({blame(error).reason}); {_AT_THE_TOP}") from error
    count = min(run.workers, len(items) or 1) if isinstance(items, _COUNTED) else run.workers
    source = _Source(run, items)
    with contextlib.ExitStack() as stack:
        memory = run.line.lend()
        stack.callback(run.line.take_back, memory)
        try:
            processes: Processes[_Input] = Processes(work, count, memory, source.look_around)
            stack.enter_context(processes)
        except CannotLoad as error:
            raise UsageError(f"a new process cannot load fn ({error}); {_AT_THE_TOP}") from None
        except WorkerLost as lost:
            raise UsageError(
                f"a worker process {lost.how} as it started. It imports the main script, whose "
                'work must therefore be under `if __name__ == "__main__":`'
            ) from None
        # End the workers before stopping the run, which may take a while.
        with run.stopping_on_error(), stack.pop_all():
            _add_all(run, processes, source)
    with run.stopping_on_error():
        run.drain()


def _add_all(run: Run, processes: Processes[_Input], source: _Source) -> None:
    try:
        for given, (failure, data) in processes.map(map(_packed, source)):
            if given.problem or failure:
                result = given.problem or failure.restored()
                if isinstance(result, BadValue) and result.source is None and given.path:
                    result.source = os.fsdecode(given.path)
                run.put_result(result, given.print_)
            elif not data:
                run.put_result(Mark.FILTERED, given.print_)
            else:
                run.add_outcome(partial(_unpacked, data), given.path, len(data), given.print_)
    except WorkerLost as lost:
        work = f", with {counted(lost.count, 'input')} from number {run.inputs + lost.place:,} on"
        raise IncompleteError(
            f"a worker process {lost.how}{work if lost.count else ''}; "
            "see whether fn crashes, or needs more memory than there is"
        ) from None
    if source.failure:
        run.drain()  # so that an earlier input's failure is raised first
        raise source.failure


def _packed(item: Any) -> tuple[_Input, bytes]:
    data, problem = b"", None
    try:
        data = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        problem = _unpicklable(preview(item), error).detached()
    path = item if isinstance(item, os.PathLike) else None
    return _Input(fingerprint(item, view_for_fingerprint), path, problem), data


def _unpacked(data: bytes, path: object) -> Any:
    return pickle.loads(data)


def _unpicklable(what: str, error: Exception) -> BadValue:
    problem = blame(error)
    problem.reason = (
        f"{what} cannot be sent between processes ({problem.reason}); use plain values, "
        "or drop processes=True"
    )
    return problem


def _answer(fn: Callable[[Any], Any], data: bytes) -> tuple[_Failure | None, bytes]:
    """Runs in a worker. Empty bytes stand for an item that is filtered out or was not sent."""
    try:
        return None, _call(fn, data) if data else b""
    except BadValue as problem:
        cause = problem.__cause__ or problem
        return _Failure(problem.reason, problem.field, problem.source, *_sendable(cause)), b""
    except BaseException as error:
        return _Failure(None, None, None, *_sendable(error)), b""


def _call(fn: Callable[[Any], Any], data: bytes) -> bytes:
    try:
        item = pickle.loads(data)
    except Exception as error:
        raise _unpicklable("the item", error) from error
    try:
        record = fn(item)
    except Exception as error:
        raise failure_of_fn(error, item) from error
    try:
        return b"" if record is None else pickle.dumps(record, pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        raise _unpicklable("the result of fn", error) from error


def _sendable(error: BaseException) -> tuple[bytes | None, str]:
    trace = "".join(traceback.format_exception(error))[-_LONGEST_TRACE:]
    with contextlib.suppress(Exception):
        if len(pickled := pickle.dumps(error)) < _LONGEST_TRACE:
            return pickled, trace
    return None, trace
