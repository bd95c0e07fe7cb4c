"""Shows progress on stderr: a bar on a terminal, and otherwise an occasional line."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from recstream._wording import printable
from recstream._writer.stats import Stats

T = TypeVar("T")
# Receives the amount of work done, and a description of that amount.
Meter = Callable[[float, str], None]

_SECONDS_PER_FRAME = 0.2
_SECONDS_PER_LINE = 10.0


@contextlib.contextmanager
def meter(total: float | None, shown: bool, title: str = "") -> Iterator[Meter]:
    """Yields a function that updates the display. With a `title`, the last state stays visible.

    No thread is started, so it is safe to fork while the meter is open.
    """
    if not shown or sys.stderr is None:
        yield lambda done, words: None
    else:
        yield from _bar(total, title) if sys.stderr.isatty() else _lines(title)


def tracked(items: Sequence[T], what: str, shown: bool) -> Iterator[T]:
    with meter(len(items), shown) as update:
        for done, item in enumerate(items):
            update(done, f"{done:,} of {len(items):,} {what}")
            yield item
        update(len(items), f"{len(items):,} {what}")


def show(name: str, total: int | None, stats: Callable[[], Stats], ended: threading.Event) -> None:
    """Shows a writer's progress until `ended` is set. It runs in its own thread.

    If stderr is closed, only the display is lost.
    """
    with contextlib.suppress(OSError, ValueError), meter(total, True, printable(name)) as update:
        last = False
        while not last:
            last, now = ended.wait(_SECONDS_PER_FRAME), stats()
            done = now.records + now.rejected + now.filtered
            count = f"{done:,} inputs" if total is None else f"{done:,} of {total:,}"
            rejected = f", {now.rejected:,} rejected" if now.rejected else ""
            rate, size = done / now.seconds, now.bytes_written / 1e6
            update(done, f"{count}, {rate:,.0f}/s, {size:,.1f} MB{rejected}")


def _lines(title: str) -> Iterator[Meter]:
    last, line = time.monotonic(), ""

    def update(done: float, words: str) -> None:
        nonlocal last, line
        line = f"{title}: {words}" if title else words
        if time.monotonic() - last >= _SECONDS_PER_LINE:
            last = time.monotonic()
            with contextlib.suppress(OSError):
                print(line, file=sys.stderr, flush=True)

    yield update
    if title:
        print(line, file=sys.stderr, flush=True)


def _bar(total: float | None, title: str) -> Iterator[Meter]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[words]}", markup=False),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=not title,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task, last = bar.add_task(title, total=total, words=""), 0.0

        def update(done: float, words: str) -> None:
            nonlocal last
            bar.update(task, completed=done, words=words)
            if time.monotonic() - last >= _SECONDS_PER_FRAME / 2:
                last = time.monotonic()
                bar.refresh()

        yield update
