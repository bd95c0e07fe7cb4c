"""Keeps signals from interrupting the steps that cleanup depends on."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from recstream._platform import HANGUPS

_STOPS = (signal.SIGINT, signal.SIGTERM, *HANGUPS)


@contextmanager
def held() -> Iterator[None]:
    """Delays SIGINT, SIGTERM and hangups until the block ends.

    A signal mask would not work, because any thread may receive the signal.
    """
    came: list[int] = []
    usual = {stop: signal.signal(stop, lambda number, _: came.append(number)) for stop in _STOPS}
    try:
        yield
    finally:
        for stop, handler in usual.items():
            signal.signal(stop, handler)
        for number in came:
            signal.raise_signal(number)


@contextmanager
def hangup_terminating() -> Iterator[None]:
    """Makes a closed terminal stop the command as SIGTERM does, except under nohup."""
    fatal = [hangup for hangup in HANGUPS if signal.getsignal(hangup) == signal.SIG_DFL]
    for hangup in fatal:
        signal.signal(hangup, signal.getsignal(signal.SIGTERM))
    try:
        yield
    finally:
        for hangup in fatal:
            signal.signal(hangup, signal.SIG_DFL)
