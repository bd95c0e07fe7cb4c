"""Runs each measurement in a child process.

Each measurement then has its own peak memory. It can also be killed at any moment, which leaves no
thread that could write to a folder that is being removed.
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
    """The deadline passed before the child answered."""


def in_child(call: Callable[[], T], deadline: float) -> T:
    """Runs `call` in a child process, and returns its result once the child has exited.

    Raises `OutOfTime` at `deadline`, which is on the monotonic clock.
    """
    return in_children([partial(_at_once, call)], deadline)[0]


def in_children(calls: Sequence[Callable[[Wait], T]], deadline: float) -> list[T]:
    """Like `in_child`, but runs several calls at once.

    Each call must call its `Wait` argument exactly once. That blocks until all of them have.
    """
    if time.monotonic() >= deadline:
        raise OutOfTime
    with ExitStack() as stack:
        children = [stack.enter_context(_started(call)) for call in calls]
        for child in children:
            _received(*child, deadline)
        for _, connection in children:
            with suppress(ConnectionError):  # the child died, which `_received` will report
                connection.send(None)
        return [_received(*child, deadline) for child in children]


@contextmanager
def _started(call: Callable[[Wait], object]) -> Iterator[tuple[BaseProcess, Any]]:
    context = multiprocessing.get_context(_platform.START_METHOD)
    ours, theirs = context.Pipe()
    child = context.Process(target=_answer, args=(call, theirs, ours, access.current()))
    try:
        with signals.held(), theirs:  # the child keeps signals held, so only the parent acts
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
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a spawned child inherits no handler
    parents.close()  # otherwise the child would wait forever if the parent is killed

    def wait() -> None:
        connection.send(None)
        connection.recv()

    try:
        with storage.in_force():
            answer = call(wait)
    except (RecstreamError, OSError, MemoryError) as error:
        answer = error
    connection.send(answer)
