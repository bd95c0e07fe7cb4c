"""The writer's options, as the converters check them and fill them in."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from recstream import RecordWriter
from recstream._wording import suggestion
from recstream.convert._files.image_options import IMAGE_OPTIONS
from recstream.convert._running.order import Order
from recstream.convert._running.output import Out, Output
from recstream.convert._running.source import Source
from recstream.errors import UsageError


def format_of(out: Out, options: Mapping[str, Any]) -> str:
    """The format that the writer will choose, unless it refuses the path or the options."""
    implied = "hdf5" if Path(out).suffix.lower() in (".h5", ".hdf5") else "tfrecord"
    return str(options.get("format") or implied).lower()


def has_shard_option(options: Mapping[str, Any]) -> bool:
    return any(options.get(name) is not None for name in ("shard_size", "shard_records", "shards"))


def refuse_unknown(options: Mapping[str, Any], source: Source) -> None:
    """The writer would too, but in its own name, which the caller never used."""
    writers = inspect.signature(RecordWriter.__init__).parameters.keys()
    known = writers - {"self", "path", "schema", "total"}
    if name := min(options.keys() - known, default=None):
        taken = "shuffle", "seed", "tfds", *(IMAGE_OPTIONS if source.resizable else ())
        hint = suggestion(name, sorted({*known, *taken}))
        raise TypeError(f"convert.{source.converter}() has no option {name!r}{hint}")


def with_defaults(
    source: Source, out: Output, order: Order, tfds: bool, options: dict[str, Any]
) -> dict[str, Any]:
    """`options` with the converters' defaults, and the listing's fingerprint in the metadata."""
    metadata = options.get("metadata") or {}
    if "listing" in metadata:
        raise UsageError("metadata cannot have the key 'listing', which the converter fills in")
    listing: dict[str, Any] = {"converter": source.converter, "sha256": source.fingerprint}
    listing |= {"seed": order.seed}
    listing |= {"tfds": True} if tfds else {}
    listing |= {"source": source.metadata["listing"]} if "listing" in source.metadata else {}
    options = {**options, "metadata": {**source.metadata, **metadata, "listing": listing}}
    if not has_shard_option(options) and not out.suffix and format_of(out, options) == "tfrecord":
        options["shard_size"] = "256MB"
    if options.get("dry_run"):  # its job is to find every problem, not the first
        options |= {"on_error": "skip", "max_errors": None}
    return options
