"""Passes the items of `write_many` to a run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from recstream._wording import preview
from recstream._writer.results import Mark
from recstream._writer.run import Run
from recstream._writer.weights import Scales
from recstream.errors import UsageError


def add_many(
    run: Run, items: Iterable[Any], fn: Callable[[Any], Any] | None, processes: bool = False
) -> None:
    run.check_open()
    if fn is not None and not callable(fn):
        raise UsageError(f"fn must be a function, not {preview(fn)}")
    if not isinstance(processes, bool):
        cure = "the writer's workers option sets the number of processes"
        raise UsageError(f"processes must be True or False, not {preview(processes)}; {cure}")
    run.note_caller()
    if processes and fn is not None:
        from recstream._writer.spawning import add_through_processes

        add_through_processes(run, items, fn)
        return
    scales = Scales()
    with run.stopping_on_error():
        for item in items:
            if fn is not None:
                run.call(fn, item, *scales.weigh(item))
            elif item is None:
                run.put_result(Mark.FILTERED)
            else:
                run.add(item)
        if fn is not None:  # after this returns, the caller may close whatever `fn` reads from
            run.drain()
