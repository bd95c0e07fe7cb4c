"""The work of one reading process."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, cycle
from typing import Any

import recstream as rs
from recstream._cli.bench.reads.subject import Views
from recstream._platform import fetched_bytes

Records = Callable[[], Iterator[Any]]  # returns an endless iterator


@dataclass(frozen=True)
class Tally:
    records: int
    seconds: float
    cpu_seconds: float
    fetched: int | None  # bytes from storage, rather than from the page cache


def in_order(views: Views, workers: int) -> list[Records]:
    """Returns a separate share for each worker, or [] if the dataset cannot be split that far.

    Each share starts at a random shard, so that one measurement seldom warms the cache for the
    next.
    """
    if len(views.shards) >= workers:
        shares = [views.shards[rank::workers] for rank in range(workers)]
    elif views.indexed is not None and len(views.indexed) >= workers:
        shares = [[views.indexed.part(rank, workers)] for rank in range(workers)]
    else:
        return []
    return [partial(_again_and_again, random.sample(share, len(share))) for share in shares]


def at_random(views: Views, workers: int) -> list[Records]:
    return [] if views.indexed is None else [partial(_picks, views.indexed)] * workers


def tally(source: Records, seconds: float, wait: Callable[[], None]) -> Tally:
    """Reads for `seconds`. The first record, which may import libraries, is not timed."""
    next(records := source(), None)
    wait()
    fetched, cpu, start = fetched_bytes(), time.process_time(), time.monotonic()
    count, end = 0, start + seconds
    for _ in records:
        count += 1
        if time.monotonic() >= end:
            break
    spent, cpu, after = time.monotonic() - start, time.process_time() - cpu, fetched_bytes()
    return Tally(count, spent, cpu, None if after is None or fetched is None else after - fetched)


def _again_and_again(pieces: list[rs.Dataset[Any]]) -> Iterator[Any]:
    has_records = any(True for _ in chain.from_iterable(pieces))
    return chain.from_iterable(cycle(pieces) if has_records else [])


def _picks(dataset: rs.Dataset[Any]) -> Iterator[Any]:
    pick, count = random.Random().randrange, len(dataset)
    while True:
        yield dataset[pick(count)]
