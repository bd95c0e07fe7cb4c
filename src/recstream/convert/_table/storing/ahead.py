"""Reads a table ahead on a background thread while the caller works."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import TypeVar

Item = TypeVar("Item")


@contextmanager
def ahead(items: Generator[Item, None, None]) -> Iterator[Iterator[Item]]:
    """Iterates over `items` one item ahead, on another thread. No item may be None.

    Leaving the context waits for the item that is being produced.
    """

    def each() -> Iterator[Item]:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item

    with closing(items), ThreadPoolExecutor(1, "recstream-table") as thread:
        yield each()
