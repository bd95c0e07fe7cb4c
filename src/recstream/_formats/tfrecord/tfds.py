"""The files that let `tfds.builder_from_directory` read a folder, with each dataset a split."""

from __future__ import annotations

import contextlib
import json
import os
import re
from typing import Any

from recstream._commit.manifest import Manifest
from recstream._formats import FORMATS
from recstream._formats.catalog import Catalog, Split
from recstream._formats.snippet import literal
from recstream._formats.tfrecord.format import TFRecord
from recstream._formats.tfrecord.tfds_features import FEATURES, Features, labels_files
from recstream._message import Option, spelled
from recstream.errors import UsageError

_INFO = "dataset_info.json"
_NAME = "recstream_dataset"  # identifies a `dataset_info.json` that recstream wrote


class TFDS(Catalog):
    """Only converters request this catalog. They record the request in their metadata."""

    reader = "tfds"
    title = "TFDS"
    follows_additions = False

    @property
    def option(self) -> str:
        return Option("tfds", True)

    def is_wanted(self, manifest: Manifest) -> bool:
        listing = (manifest.settings.metadata or {}).get("listing")
        return isinstance(listing, dict) and bool(listing.get("tfds") and manifest.settings.schema)

    def check(self, split: Split, compression: str | None) -> None:
        format, (stem, suffix) = FORMATS[split.format], os.path.splitext(split.dataset)
        if (compression and format.compresses_files) or suffix.lower() == ".gz":
            raise UsageError(
                spelled(
                    "{tfds=True} cannot be combined with {compression}, which TFDS does not read"
                )
            )
        is_plain = re.fullmatch(r"[\w-]+", stem) and suffix.lower() in ("", *format.suffixes)
        if not is_plain or stem == "all":
            raise UsageError(
                f"TFDS would use {split.dataset!r} as a split name, which may contain only "
                "letters, digits, '_' and '-', and cannot be 'all'; use a name such as 'train'"
            )
        Features.of(split.schema)

    def conflict(self, split: Split, other: Split) -> str | None:
        if same_name := super().conflict(split, other):
            return same_name
        difference = Features.of(split.schema).difference(Features.of(other.schema))
        if split.format != other.format:
            difference = (
                f"that split is {FORMATS[other.format].title}, and all must have one format"
            )
        return difference and f"cannot be a TFDS split beside {other.dataset}: " + difference

    def loading(self, split: Split) -> str:
        """TFDS reads TFRecord only in order, and ArrayRecord only by index."""
        method = "as_dataset" if split.format == TFRecord.name else "as_data_source"
        return (
            "import tensorflow_datasets as tfds\n"
            f"builder = tfds.builder_from_directory({literal(self.folder.path())})\n"
            f"dataset = builder.{method}(split={literal(split.name)})"
        )

    def own_files(self) -> list[str]:
        """Our marker is in the file written last, so an existing split also proves ownership."""
        if f'"name": "{_NAME}"'.encode() not in self.read(_INFO) and not self.splits():
            return []
        labels: list[str] = []
        with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
            labels += labels_files(self.read(FEATURES))
        return [*labels, FEATURES, _INFO]

    def describe(self, splits: list[Split]) -> dict[str, bytes]:
        entries = sorted(map(_entry, splits), key=lambda entry: entry["name"])
        format = FORMATS[splits[0].format].suffixes[0][1:]  # TFDS names formats by suffix
        info = {"name": _NAME, "version": "1.0.0", "fileFormat": format, "splits": entries}
        files = {**Features.of(splits[0].schema).files(), _INFO: json.dumps(info, indent=1) + "\n"}
        return {name: text.encode() for name, text in files.items()}


def _entry(split: Split) -> dict[str, Any]:
    tag = "" if split.dataset in (shard.name for shard in split.shards) else "-{SHARD_X_OF_Y}"
    return {
        "name": split.name,
        "filepathTemplate": "{SPLIT}" + tag + os.path.splitext(split.dataset)[1],
        "shardLengths": [str(shard.records) for shard in split.shards],
        "numBytes": str(sum(shard.size for shard in split.shards)),
    }
