"""Opens the dataset and locates its records. These functions run in a child process."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from typing import Any

import recstream as rs
from recstream._cli.choosing import Choice
from recstream._io.paths import total_size
from recstream._reader.pieces import decoded, each_shard, shard_by_shard
from recstream.errors import SourceError


@dataclass(frozen=True)
class Views:
    """The two views through which workers can share a dataset: by shard, or by index."""

    shards: list[rs.Dataset[Any]]
    indexed: rs.Dataset[Any] | None = None  # the leading shards whose records have been located


@dataclass(frozen=True)
class Subject:
    whole: rs.Dataset[Any]
    format: str
    compression: str | None
    size: int
    plain: Views
    decoded: Views | None  # None if the dataset has no images
    # These cover only the shards that there was time to count.
    counted_shards: int = 0
    counted_records: int = 0
    counted_size: int = 0
    counting_seconds: float = 0.0


def opened(path: str, choice: Choice) -> Subject:
    dataset = rs.open(path, **choice)
    if not any(True for _ in dataset):
        raise SourceError(f"{path} has no records to read")
    pixels = decoded(dataset)
    return Subject(
        whole=dataset,
        format=dataset.format,
        compression=dataset.compression,
        size=total_size(dataset.files),
        plain=Views(each_shard(dataset)),
        decoded=None if pixels is None else Views(each_shard(pixels)),
    )


def counted(subject: Subject, seconds: float) -> Subject:
    """Counts and indexes shards, starting no new shard after `seconds`.

    A reader does this only once per shard, so the time is kept out of the measured rates.
    """
    start, files, seekable = time.monotonic(), list[str](), True
    for shards, step in enumerate(shard_by_shard(subject.whole), 1):  # noqa: B007
        files += step.files
        seekable &= step.seekable
        if time.monotonic() >= start + seconds and len(step.records):
            break
    spent = time.monotonic() - start
    if seekable:
        pixels = subject.decoded and replace(subject.decoded, indexed=decoded(step.records))
        subject = replace(
            subject, plain=replace(subject.plain, indexed=step.records), decoded=pixels
        )
    return replace(
        subject,
        counted_shards=shards,
        counted_records=len(step.records),
        counted_size=total_size(files),
        counting_seconds=spent,
    )
