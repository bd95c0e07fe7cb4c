"""Times the writer. These functions run in a child process, and need an empty folder."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass

from recstream._cli.bench.results import Measured, Trial
from recstream._cli.bench.workloads import Workload
from recstream._platform import peak_memory
from recstream._writer.options import Options
from recstream._writer.sizes import MEMORY_PER_WORKER


@dataclass(frozen=True)
class Allowance:
    """How many times a workload runs, and each run's limits in seconds and in rounds.

    With only a time limit, a run could queue more data than a slow disk can store in time.
    """

    runs: int
    seconds: float
    rounds: int


def budget(workers: int) -> int:
    """Returns the default memory budget, raised if it is too small for this many workers."""
    return max(Options().memory, workers * MEMORY_PER_WORKER)


def round_size(workload: Workload, folder: str) -> int:
    """Returns the number of bytes that one round stores."""
    with workload.open(folder, dry_run=True) as writer:
        workload.write_round(writer)
    return writer.stats.bytes_written


def publish_seconds(workload: Workload, folder: str) -> float:
    """Returns the fixed time that even a one-record dataset takes, which is mostly syncs."""
    _warm_up(workload, folder)
    with workload.open(folder) as writer:
        writer.write(workload.records[0])
    _empty(folder)
    return writer.stats.seconds


def measure(
    name: str, workload: Workload, folder: str, workers: int, allowance: Allowance
) -> Measured:
    _warm_up(workload, folder)
    before = peak_memory()
    runs = [_run(workload, folder, workers, allowance) for _ in range(allowance.runs)]
    median = sorted(runs, key=lambda run: run.record_rate)[len(runs) // 2]
    return Measured(name, workers, median, len(runs), peak_memory() - before)


def _warm_up(workload: Workload, folder: str) -> None:
    """Imports the libraries first, so that they do not count as the writer's time or memory."""
    with workload.open(folder, dry_run=True, memory="8MB") as writer:
        writer.write(workload.records[0])


def _run(workload: Workload, folder: str, workers: int, allowance: Allowance) -> Trial:
    cpu_at_start, caller_at_start = time.process_time(), time.thread_time()
    with workload.open(folder, workers=workers, memory=budget(workers)) as writer:
        end = time.monotonic() + allowance.seconds
        for _ in range(allowance.rounds):
            workload.write_round(writer)
            if time.monotonic() >= end:
                break
    cpu_seconds = time.process_time() - cpu_at_start
    caller_cpu_seconds = time.thread_time() - caller_at_start
    stats = writer.stats
    _empty(folder)
    return Trial(
        records=stats.records,
        size=stats.bytes_written,
        seconds=stats.seconds,
        caller_cpu_seconds=caller_cpu_seconds,
        encoder_seconds=stats.encoder_seconds,
        disk_seconds=stats.disk_seconds,
        cpu_seconds=cpu_seconds,
    )


def _empty(folder: str) -> None:
    for name in os.listdir(folder):
        os.unlink(os.path.join(folder, name))
