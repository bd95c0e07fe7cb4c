"""The writing side that converters share."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from recstream import RecordWriter
from recstream.errors import _UsageError

_SHARD_OPTIONS = ("shard_size", "shard_records", "shards")


def format_of(out: str | os.PathLike[str], options: Mapping[str, Any]) -> str:
    """The format that the writer will choose, unless it refuses the path or the options."""
    implied = "hdf5" if Path(out).suffix.lower() in (".h5", ".hdf5") else "tfrecord"
    return str(options.get("format") or implied).lower()


def open_writer(
    out: str | os.PathLike[str],
    schema: Mapping[str, Any],
    total: int,
    listing: Mapping[str, Any],
    options: Mapping[str, Any],
) -> RecordWriter:
    """A writer with `options`, the converters' defaults, and `listing` in its metadata."""
    options = dict(options)
    metadata = options.pop("metadata", None) or {}
    if "listing" in metadata:
        raise _UsageError("metadata cannot have the key 'listing', which the converter fills in")
    unsharded = all(options.get(name) is None for name in _SHARD_OPTIONS)
    if unsharded and not Path(out).suffix and format_of(out, options) == "tfrecord":
        options["shard_size"] = "256MB"
    return RecordWriter(
        out, schema, total=total, metadata={**metadata, "listing": listing}, **options
    )


def rejects_file(out: Path) -> Path:
    return out.with_name(f"_{out.name}.rejects.jsonl")


def rejected(rejects: Path) -> Iterator[tuple[int, str]]:
    """The position of each skipped input, and the reason."""
    with rejects.open("rb") as file:
        for line in file:
            entry = json.loads(line)
            yield entry["position"], entry["reason"]
