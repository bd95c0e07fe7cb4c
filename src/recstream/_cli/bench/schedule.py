"""Divides the time among the write measurements, and runs them in turn."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from recstream._cli.bench import disk, scratch, timing, workloads
from recstream._cli.bench.child import OutOfTime, in_child
from recstream._cli.bench.results import Disk, Measured, Results
from recstream._cli.bench.workloads import SCALED, TITLES
from recstream._platform import usable_cpus
from recstream._wording import counted

# Called with the title of the next measurement, and the fraction of the steps that are done.
Announce = Callable[[str, float], None]

# The extra time allowed for slow syncs, after which the current measurement is killed.
_OVERTIME_SECONDS = 20.0
_DISK_STEPS = 3  # the two plain rates are the baseline, so they get more time than a workload
_RUNS = 3


def worker_counts(cpus: int) -> list[int]:
    """Returns 1, 2, 4 and so on, ending with `cpus`."""
    return [2**power for power in range((cpus - 1).bit_length())] + [cpus]


def measure_all(folder: str, seconds: float, announce: Announce) -> Results:
    start = time.monotonic()
    place = scratch.examine(folder)
    most_bytes = scratch.most_bytes(place)
    cpus = usable_cpus()
    steps = [(name, cpus) for name in TITLES]
    steps += [(SCALED, workers) for workers in worker_counts(cpus)[:-1]]
    shares = _DISK_STEPS + len(steps)
    share = seconds / shares
    titles = [
        TITLES[name] + ("" if workers == cpus else f", {counted(workers, 'worker')}")
        for name, workers in steps
    ]
    done: list[Measured] = []
    publish = None
    with scratch.scratch_in(folder) as room:
        announce("Plain writes", 0.0)
        # On platforms without fork, starting the children takes longer than the measurements.
        starting = (2 + 2 * len(steps)) * _seconds_to_start()
        deadline = time.monotonic() + seconds + starting + _OVERTIME_SECONDS
        try:
            plain = in_child(partial(_disk, room, _DISK_STEPS * share, most_bytes), deadline)
        except OutOfTime:
            raise TimeoutError(
                f"{folder} did not sync a few small files in {deadline - start:.0f} seconds. "
                "Check the file system, or give it longer with --seconds"
            ) from None
        inputs = workloads.generate()
        with suppress(OutOfTime):
            publish = in_child(
                partial(timing.publish_seconds, inputs[workloads.PLAIN], room), deadline
            )
            for name, workers in steps:
                if time.monotonic() + share + publish > deadline:
                    break
                announce(titles[len(done)], (_DISK_STEPS + len(done)) / shares)
                workload = inputs[name]
                size = in_child(partial(timing.round_size, workload, room), deadline)
                allowance = allow(share, publish, plain.best / size, most_bytes // size)
                measure = partial(timing.measure, name, workload, room, workers, allowance)
                done.append(in_child(measure, deadline))
    return Results(
        place=place,
        cpus=cpus,
        disk=plain,
        publish_seconds=publish,
        workloads={each.name: each for each in done if each.workers == cpus},
        scaling=sorted((each for each in done if each.name == SCALED), key=lambda m: m.workers),
        skipped=titles[len(done) :],
        seconds=time.monotonic() - start,
    )


def allow(share: float, publish: float, round_rate: float, most_rounds: int) -> timing.Allowance:
    """Plans a workload's runs to fit in `share` seconds.

    `round_rate` is the number of rounds per second that the disk can store. If short runs would
    mostly measure publishing, one long run is more accurate than their median.
    """
    runs = _RUNS if share / _RUNS >= 10 * publish else 1
    seconds = share / runs
    return timing.Allowance(runs, seconds, max(1, min(int(round_rate * seconds), most_rounds)))


def _seconds_to_start() -> float:
    start = time.monotonic()
    with suppress(OutOfTime):
        in_child(usable_cpus, start + _OVERTIME_SECONDS)
    return time.monotonic() - start


def _disk(room: str, seconds: float, most_bytes: int) -> Disk:
    path = os.path.join(room, "plain")
    rate = partial(disk.plain_rate, path, seconds / 2, most_bytes)
    return Disk(rate(direct=False), rate(direct=True) if disk.takes_direct(path) else None)
