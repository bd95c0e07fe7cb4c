"""Divides the time among the ways of reading, and measures them in turn."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from recstream._cli.bench.child import OutOfTime, in_child, in_children
from recstream._cli.bench.reads import worker
from recstream._cli.bench.reads.subject import Subject, counted, opened
from recstream._cli.bench.schedule import Announce, worker_counts
from recstream._cli.choosing import Choice
from recstream._io.paths import is_url
from recstream._platform import usable_cpus
from recstream._wording import counted as so_many

# The extra time allowed for slow storage, once for opening and once for the measurements.
_OVERTIME_SECONDS = 20.0
_COUNTING_SHARE = 0.2


@dataclass(frozen=True)
class Reading:
    """The result of one way of reading, summed over its worker processes."""

    name: str
    order: str
    workers: int
    records: int
    seconds: float
    records_per_second: float
    bytes_per_second: float | None  # stored bytes, estimated from the mean record size
    fetched_per_second: float | None  # bytes read from storage, not from the page cache
    cpu_share: float  # the share of its time that a worker used the CPU


@dataclass(frozen=True)
class Results:
    path: str
    subject: Subject
    cpus: int
    readings: list[Reading]
    skipped: list[str]  # the titles of the measurements that were skipped for time
    seconds: float


def measure_all(path: str, choice: Choice, seconds: float, announce: Announce) -> Results:
    start, cpus = time.monotonic(), usable_cpus()
    announce("Opening", 0.0)
    subject = _subject(path, choice, _COUNTING_SHARE * seconds)
    order = "sequential" if subject.plain.indexed is None else "random"
    ways = [("sequential", "sequential", subject.plain), ("random", "random", subject.plain)]
    ways += [("decoded", order, subject.decoded)] if subject.decoded else []
    sharing = {"sequential": worker.in_order, "random": worker.at_random}
    steps = [
        (name, order, sources)
        for name, order, views in ways
        for workers in worker_counts(cpus)
        if (sources := sharing[order](views, workers))
    ]
    titles = [f"{name}, {so_many(len(sources), 'worker')}" for name, _, sources in steps]
    left = max(start + seconds - time.monotonic(), (1 - _COUNTING_SHARE) * seconds)
    deadline = time.monotonic() + left + _OVERTIME_SECONDS
    is_whole = subject.counted_records and not (choice["fields"] or choice["group"])
    size = subject.counted_size / subject.counted_records if is_whole else None
    done: list[Reading] = []
    with suppress(OutOfTime):
        for name, order, sources in steps:
            announce(titles[len(done)], len(done) / len(steps))
            calls = [partial(worker.tally, source, left / len(steps)) for source in sources]
            done.append(_reading(name, order, in_children(calls, deadline), size, is_url(path)))
    return Results(path, subject, cpus, done, titles[len(done) :], time.monotonic() - start)


def _subject(path: str, choice: Choice, seconds: float) -> Subject:
    deadline = time.monotonic() + seconds + _OVERTIME_SECONDS
    try:
        subject = in_child(partial(opened, path, choice), deadline)
    except OutOfTime:
        raise TimeoutError(
            f"{path} did not open in {seconds + _OVERTIME_SECONDS:.0f} seconds. "
            "Check its storage, or give it longer with --seconds"
        ) from None
    try:
        return in_child(partial(counted, subject, seconds), deadline)
    except OutOfTime:  # the dataset can still be read sequentially
        return subject


def _reading(
    name: str, order: str, tallies: list[worker.Tally], size: float | None, is_remote: bool
) -> Reading:
    records, seconds = sum(each.records for each in tallies), max(each.seconds for each in tallies)
    fetched = [each.fetched for each in tallies if each.fetched is not None and not is_remote]
    return Reading(
        name=name,
        order=order,
        workers=len(tallies),
        records=records,
        seconds=seconds,
        records_per_second=records / seconds,
        bytes_per_second=size and size * records / seconds,
        fetched_per_second=sum(fetched) / seconds if fetched else None,
        cpu_share=sum(each.cpu_seconds for each in tallies) / len(tallies) / seconds,
    )
