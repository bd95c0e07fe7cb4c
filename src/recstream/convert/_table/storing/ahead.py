"""Lets a thread read a table while its caller works."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import TypeVar

Item = TypeVar("Item")


@contextmanager
def ahead(items: Generator[Item, None, None]) -> Iterator[Iterator[Item]]:
    """The same items, of which none is None. The exit waits for the one that is being made."""

    def each() -> Iterator[Item]:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item

    with closing(items), ThreadPoolExecutor(1, "recstream-table") as thread:
        yield each()
