"""Keeps signals from cutting short the steps that cleaning up depends on."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def held() -> Iterator[None]:
    """Delays stopping signals until the end. A mask would not: any thread may receive them."""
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
    """Makes a closed terminal stop the command as SIGTERM does, unless it is under nohup."""
    usual = signal.getsignal(signal.SIGHUP)
    if usual == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, usual)
