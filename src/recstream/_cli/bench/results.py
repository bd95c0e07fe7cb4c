"""The measured figures. Sizes are in bytes, and rates are per second."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    path: str
    file_system: str | None  # None if the operating system does not report it
    free: int

    @property
    def in_memory(self) -> bool:
        return self.file_system in ("tmpfs", "ramfs", "devtmpfs")


@dataclass(frozen=True)
class Disk:
    """The rates of plain large writes, including the final sync."""

    buffered: float
    direct: float | None  # None if direct writes are not supported

    @property
    def best(self) -> float:
        return max(self.buffered, self.direct or 0.0)


@dataclass(frozen=True)
class Trial:
    """The timing of one dataset, from opening the writer until the data was on stable storage."""

    records: int
    size: int  # as stored
    seconds: float
    # CPU time only. `Stats.caller_seconds` also counts waits for a CPU or the GIL.
    caller_cpu_seconds: float
    encoder_seconds: float
    disk_seconds: float
    cpu_seconds: float  # summed over all threads

    @property
    def record_rate(self) -> float:
        return self.records / self.seconds

    @property
    def byte_rate(self) -> float:
        return self.size / self.seconds


@dataclass(frozen=True)
class Measured:
    """The result of one workload at one worker count."""

    name: str
    workers: int
    run: Trial  # the median run
    runs: int
    memory: int  # the growth of peak resident memory over all the runs


@dataclass(frozen=True)
class Results:
    place: Place
    cpus: int
    disk: Disk
    publish_seconds: float | None  # the time to write a one-record dataset; None if time ran out
    workloads: dict[str, Measured]  # measured with one worker per CPU
    scaling: list[Measured]  # sorted by number of workers
    skipped: list[str]  # the titles of the measurements that were skipped for time
    seconds: float
