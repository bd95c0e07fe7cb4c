"""Shows progress on stderr from a thread of its own, so that records pay nothing for it."""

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

_SECONDS_PER_FRAME = 0.2
_SECONDS_PER_LINE = 10.0


def show(name: str, total: int | None, stats: Callable[[], Stats], ended: threading.Event) -> None:
    """Returns once `ended` is set. A closed or missing stderr costs only the display."""
    with contextlib.suppress(OSError, ValueError):
        if sys.stderr is not None:
            (_bar if sys.stderr.isatty() else _lines)(printable(name), total, stats, ended)


def tracked(items: Sequence[T], what: str, shown: bool) -> Iterator[T]:
    """Yields `items`, and shows how many are done."""
    shown = shown and sys.stderr is not None
    if shown and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        yield from track(items, what, console=Console(stderr=True), transient=True)
        return
    last = time.monotonic()
    for done, item in enumerate(items):
        if shown and time.monotonic() - last >= _SECONDS_PER_LINE:
            print(f"{done:,} of {len(items):,} {what}", file=sys.stderr, flush=True)
            last = time.monotonic()
        yield item


def _lines(
    name: str, total: int | None, stats: Callable[[], Stats], ended: threading.Event
) -> None:
    last = False
    while not last:
        last = ended.wait(_SECONDS_PER_LINE)
        print(f"{name}: {_describe(stats(), total)}", file=sys.stderr, flush=True)


def _bar(name: str, total: int | None, stats: Callable[[], Stats], ended: threading.Event) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task(name, total=total, detail="")
        last = False
        while not last:
            last = ended.wait(_SECONDS_PER_FRAME)
            now = stats()
            bar.update(task, completed=_inputs(now), detail=_describe(now, total), refresh=True)


def _inputs(stats: Stats) -> int:
    return stats.records + stats.rejected + stats.filtered


def _describe(stats: Stats, total: int | None) -> str:
    done = _inputs(stats)
    parts = [
        f"{done:,} inputs" if total is None else f"{done:,} of {total:,}",
        f"{done / stats.seconds:,.0f}/s",
        f"{stats.bytes_written / 1e6:,.1f} MB",
    ]
    if stats.rejected:
        parts.append(f"{stats.rejected:,} rejected")
    return ", ".join(parts)
