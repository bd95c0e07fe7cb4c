"""Finds the bottleneck of each workload."""

from __future__ import annotations

from collections import Counter
from typing import Literal

from recstream._cli.bench.results import Measured, Results
from recstream._cli.bench.workloads import COMPRESSED

Limit = Literal["disk", "syncs", "caller", "encoders", "I/O thread", "mixed"]

# A stage that is busy for less than this share of the time is not the bottleneck.
_BUSY = 0.7
_IDLE = 0.3


def limit_of(measured: Measured, results: Results) -> Limit:
    """Returns the busiest stage, or "mixed" if none is busy enough to be the bottleneck."""
    run = measured.run
    if (results.publish_seconds or 0.0) >= run.seconds / 2:
        return "syncs"
    loads: dict[Limit, float] = {
        "disk": run.byte_rate / results.disk.best,
        "caller": run.caller_cpu_seconds / run.seconds,
        "encoders": run.encoder_seconds / (run.seconds * measured.workers),
    }
    # Workers look idle while other threads are using the CPUs that they need.
    if run.encoder_seconds >= run.cpu_seconds / 2:
        loads["encoders"] = max(loads["encoders"], run.cpu_seconds / (run.seconds * results.cpus))
    busiest = max(loads, key=loads.__getitem__)
    if loads[busiest] >= _BUSY:
        return busiest
    # Check the I/O thread last, because it also counts as busy while it waits for compression.
    if run.disk_seconds / run.seconds >= _BUSY:
        its_cpu = run.cpu_seconds - run.caller_cpu_seconds - run.encoder_seconds
        if its_cpu >= _IDLE * run.disk_seconds:
            return "I/O thread"
        if measured.name not in COMPRESSED or run.encoder_seconds < _IDLE * run.seconds:
            return "disk"
    return "mixed"


def limits(results: Results) -> dict[str, Limit]:
    return {name: limit_of(each, results) for name, each in results.workloads.items()}


def bottleneck(results: Results) -> Limit | None:
    """Returns the limit that applies to the most workloads, or None if none was measured."""
    counts = Counter(limits(results).values())
    return max(counts, key=lambda limit: (limit != "mixed", counts[limit]), default=None)
