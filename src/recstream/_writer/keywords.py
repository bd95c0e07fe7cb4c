"""Types for the `**options` that functions forward to a writer. Only type checkers import this."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any, Literal, TypedDict

from recstream._formats.base import Compression, FormatName, Reader
from recstream._io.access import StorageOptions
from recstream._writer.options import IfExists, OnError


class Storing(TypedDict, total=False):
    """The options that every such function accepts."""

    format: FormatName | None
    compression: Compression | Literal["none"] | None
    shard_size: int | str | None
    shard_records: int | None
    memory: int | str
    workers: int | None
    if_exists: IfExists
    on_error: OnError
    max_errors: int | None
    metadata: Mapping[str, Any] | None
    index: bool
    spool_dir: str | os.PathLike[str] | None
    append_id: str | int | date | None
    shuffle: bool
    for_readers: Iterable[Reader] | None
    storage_options: StorageOptions | None


class Running(Storing, total=False):
    """Adds the options of a single writer, except `total` and `seed`."""

    shards: int | None
    progress: bool
    part: tuple[int, int] | None
    dry_run: bool
    checkpoint_seconds: float | None


class OfTasks(Storing, total=False):
    seed: int


class OfAWriter(Running, total=False):
    total: int | None
    seed: int
