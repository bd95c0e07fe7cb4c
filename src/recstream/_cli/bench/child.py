"""Makes a measurement in a process of its own.

That gives it a peak of memory of its own, and lets it be ended at any moment, with no thread left
that could write to a folder that is being removed.
"""

from __future__ import annotations

import multiprocessing
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar, cast

from recstream import _platform
from recstream._cli.bench import signals
from recstream.errors import RecstreamError

T = TypeVar("T")


class OutOfTime(Exception):
    """The deadline came before the answer."""


def in_child(call: Callable[[], T], deadline: float) -> T:
    """The result of `call`, by `deadline` on the monotonic clock. The child is gone on return."""
    if time.monotonic() >= deadline:
        raise OutOfTime
    context = multiprocessing.get_context(_platform.START_METHOD)
    answers, answering = context.Pipe(duplex=False)
    child = context.Process(target=_answer, args=(call, answering))
    try:
        with signals.held(), answering:  # the child holds them for life, and leaves them to us
            child.start()
        if not answers.poll(max(0.0, deadline - time.monotonic())):
            raise OutOfTime
        answer = answers.recv()
    except EOFError:
        child.join()
        raise ChildProcessError(
            f"a measurement died with status {child.exitcode}; -9 often means too little memory"
        ) from None
    finally:
        with signals.held(), answers:
            if child.pid is not None:
                child.kill()
                child.join()
    if isinstance(answer, Exception):
        raise answer
    return cast(T, answer)


def _answer(call: Callable[[], object], answering: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a spawned child has inherited no handler
    try:
        answer = call()
    except (RecstreamError, OSError, MemoryError) as error:
        answer = error
    answering.send(answer)
