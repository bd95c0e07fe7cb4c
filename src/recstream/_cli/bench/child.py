"""Makes a measurement in a process of its own.

That gives it a peak of memory of its own, and lets it be ended at any moment, with no thread left
that could write to a folder that is being removed.
"""

from __future__ import annotations

import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from recstream import _platform
from recstream._cli.bench import signals
from recstream._io import access
from recstream.errors import RecstreamError

T = TypeVar("T")
Wait = Callable[[], None]


class OutOfTime(Exception):
    """The deadline came before the answer."""


def in_child(call: Callable[[], T], deadline: float) -> T:
    """The result of `call`, by `deadline` on the monotonic clock. The child is gone on return."""
    return in_children([partial(_at_once, call)], deadline)[0]


def in_children(calls: Sequence[Callable[[Wait], T]], deadline: float) -> list[T]:
    """As `in_child`, for each. A call must `Wait` once, which lasts until all of them have."""
    if time.monotonic() >= deadline:
        raise OutOfTime
    with ExitStack() as stack:
        children = [stack.enter_context(_started(call)) for call in calls]
        for child in children:
            _received(*child, deadline)
        for _, connection in children:
            with suppress(ConnectionError):  # it has died, which receiving reports
                connection.send(None)
        return [_received(*child, deadline) for child in children]


@contextmanager
def _started(call: Callable[[Wait], object]) -> Iterator[tuple[BaseProcess, Any]]:
    context = multiprocessing.get_context(_platform.START_METHOD)
    ours, theirs = context.Pipe()
    child = context.Process(target=_answer, args=(call, theirs, ours, access.current()))
    try:
        with signals.held(), theirs:  # the child holds them for life, and leaves them to us
            child.start()
        yield child, ours
    finally:
        with signals.held(), ours:
            if child.pid is not None:
                child.kill()
                child.join()


def _received(child: BaseProcess, connection: Connection, deadline: float) -> Any:
    try:
        if not connection.poll(max(0.0, deadline - time.monotonic())):
            raise OutOfTime
        answer = connection.recv()
    except (EOFError, ConnectionError):
        child.join()
        raise ChildProcessError(
            f"a measurement died with status {child.exitcode}; -9 often means too little memory"
        ) from None
    if isinstance(answer, Exception):
        raise answer
    return answer


def _at_once(call: Callable[[], T], wait: Wait) -> T:
    wait()
    return call()


def _answer(
    call: Callable[[Wait], object],
    connection: Connection,
    parents: Connection,
    storage: access.Access,
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a spawned child has inherited no handler
    parents.close()  # or it would wait for ever on a parent that was killed

    def wait() -> None:
        connection.send(None)
        connection.recv()

    try:
        with storage.in_force():
            answer = call(wait)
    except (RecstreamError, OSError, MemoryError) as error:
        answer = error
    connection.send(answer)
