"""The measured figures. Sizes are in bytes, and rates are per second."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    path: str
    file_system: str | None  # None where the operating system does not tell
    free: int

    @property
    def in_memory(self) -> bool:
        return self.file_system in ("tmpfs", "ramfs", "devtmpfs")


@dataclass(frozen=True)
class Disk:
    """The rates of plain large writes, with their sync."""

    buffered: float
    direct: float | None  # None where it is not supported

    @property
    def best(self) -> float:
        return max(self.buffered, self.direct or 0.0)


@dataclass(frozen=True)
class Trial:
    """One dataset, from opening the writer until it was on stable storage."""

    records: int
    size: int  # as stored
    seconds: float
    # Of CPU. The writer's own figure also counts the caller's waits for a CPU or the GIL.
    caller_cpu_seconds: float
    encoder_seconds: float
    disk_seconds: float
    cpu_seconds: float  # of all threads

    @property
    def record_rate(self) -> float:
        return self.records / self.seconds

    @property
    def byte_rate(self) -> float:
        return self.size / self.seconds


@dataclass(frozen=True)
class Measured:
    """A workload with one number of workers."""

    name: str
    workers: int
    run: Trial  # the median one
    runs: int
    memory: int  # the growth of peak resident memory over all of them


@dataclass(frozen=True)
class Results:
    place: Place
    cpus: int
    disk: Disk
    publish_seconds: float | None  # for a dataset of one record; None if time ran out
    workloads: dict[str, Measured]  # with a worker for each CPU
    scaling: list[Measured]  # by rising number of workers
    skipped: list[str]  # the titles of what there was no time for
    seconds: float
