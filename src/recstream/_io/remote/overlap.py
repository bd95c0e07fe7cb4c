"""Makes many requests at once, since each spends most of its time waiting."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Iterable
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any

from recstream._io.folder import R, T
from recstream._pipeline.pool import Pool
from recstream._pipeline.task import Task

# If each response takes 50 ms, this many requests keep the client's single HTTP thread busy.
MOST_AT_ONCE = 32

_pool: ContextVar[Pool | None] = ContextVar("pool", default=None)


def is_one_of_many() -> bool:
    return _pool.get() is not None


def each(call: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Calls `call` on the items concurrently, and returns the results in order.

    If this function raises an error, no call is still running. A `call` may itself use `each`, and
    the nested calls then share the same threads.
    """
    items = list(items)
    if len(items) < 2:
        return list(map(call, items))
    is_outermost, pool = not is_one_of_many(), _pool.get() or Pool(MOST_AT_ONCE - 1)
    results, pending, has_ended = list[R](), deque[Task[R]](), False

    def run(item: T) -> Any:
        _pool.set(pool)
        return None if has_ended else call(item)

    try:
        for item in items:
            pending.append(Task(pool, partial(copy_context().run, run, item)))
            if len(pending) == 4 * MOST_AT_ONCE:
                results.append(pending.popleft().result())
        return results + [task.result() for task in pending]
    finally:
        has_ended = True
        for task in pending:
            with contextlib.suppress(Exception):
                task.result()
        if is_outermost:
            end(pool)


def end(pool: Pool) -> None:
    """Drops the calls that have not begun, and waits for the others."""
    pool.stop()
    for thread in pool.threads:
        thread.join()
