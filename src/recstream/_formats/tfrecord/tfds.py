"""The files with which `tfds.builder_from_directory` reads a folder, a dataset to a split.

They describe several datasets, so they belong to none. They are derived from the manifests alone,
and any conversion into the folder brings them up to date.
"""

from __future__ import annotations

import contextlib
import errno
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from recstream._commit.catalog import manifests_in, rebuild
from recstream._commit.manifest import DATA, Manifest
from recstream._fields.specs import declaration
from recstream._formats.base import Wanted
from recstream._formats.tfrecord.format import TFRecord
from recstream._formats.tfrecord.tfds_features import FEATURES, Features, labels_files
from recstream._io.folder import Folder
from recstream._message import spelled
from recstream._wording import printable
from recstream.errors import ExistsError, UsageError

_INFO = "dataset_info.json"
_NAME = "recstream_dataset"  # by which a `dataset_info.json` is known to be ours


@dataclass(frozen=True)
class _Split:
    dataset: str  # its name, with any suffix
    features: Features

    @property
    def name(self) -> str:
        return os.path.splitext(self.dataset)[0]

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.dataset)[1]

    def entry(self, manifest: Manifest) -> dict[str, Any]:
        shards = manifest.with_role(DATA)
        tag = "" if shards[0].name == self.dataset else "-{SHARD_X_OF_Y}"
        return {
            "name": self.name,
            "filepathTemplate": "{SPLIT}" + tag + self.suffix,
            "shardLengths": [str(shard.records) for shard in shards],
            "numBytes": str(sum(shard.size for shard in shards)),
        }


class TFDS:
    """A `Catalog`."""

    def __init__(self, folder: Folder, wanted: Wanted) -> None:
        self._folder, self._wanted = folder, wanted
        self._left_out: dict[str, str] = {}

    def require_fit(self, name: str, schema: Mapping[str, Any] | None, compressed: bool) -> None:
        stem, suffix = os.path.splitext(name)
        if compressed or suffix.lower() == ".gz":
            raise UsageError(
                spelled("{tfds=True} cannot go with {compression}, which TFDS does not read")
            )
        is_plain = re.fullmatch(r"[\w-]+", stem) and suffix.lower() in ("", *TFRecord.suffixes)
        if not is_plain or stem == "all":
            raise UsageError(
                f"TFDS takes {name!r} for the name of a split. That has only letters, digits, "
                "'_' and '-', and is not 'all'; use one such as 'train'"
            )
        split, listed = _Split(name, Features.of(schema)), self._listed()
        if conflict := self._conflict(split, _splits(listed)):
            raise UsageError(conflict)
        if not listed and not self.exists():
            there = self._folder.names()
            for file in (_INFO, *split.features.files()):
                if file in there or self._folder.identity(file):  # the latter in any letter case
                    reason = spelled(
                        "{tfds=True} would replace this file; move it away, or use another folder"
                    )
                    raise ExistsError(errno.EEXIST, reason, self._folder.path(file))

    def exists(self) -> bool:
        return f'"name": "{_NAME}"'.encode() in self._read(_INFO)

    def lists(self, name: str) -> bool:
        split = json.dumps(os.path.splitext(name)[0])
        return self.exists() and f'"name": {split}'.encode() in self._read(_INFO)

    def update(self) -> dict[str, str]:
        rebuild(self._folder, self._listed, self._describe)
        return self._left_out

    def _listed(self) -> dict[str, Manifest]:
        """Oldest first."""
        found = manifests_in(self._folder).items()
        return {name: manifest for name, manifest in found if self._wanted(name, manifest)}

    def _conflict(self, split: _Split, others: Iterable[_Split]) -> str | None:
        for other in (other for other in others if other.dataset != split.dataset):
            if split.name == other.name:
                problem = f"would be the same TFDS split as {other.dataset}"
            elif difference := split.features.difference(other.features):
                problem = f"cannot be a TFDS split beside {other.dataset}: " + difference
            else:
                continue
            path = self._folder.path(split.dataset)
            return printable(f"{path} " + problem + ". Remove one of them, or use another folder")
        return None

    def _describe(self, listed: dict[str, Manifest]) -> dict[str, bytes | None]:
        """Leaves out a dataset that has raced with an older one, and conflicts with it."""
        splits: list[_Split] = []
        self._left_out = {}
        for split in _splits(listed):
            if conflict := self._conflict(split, splits):
                self._left_out[split.dataset] = conflict
            else:
                splits.append(split)
        files = {}
        if splits:
            entries = [split.entry(listed[split.dataset]) for split in splits]
            entries.sort(key=lambda entry: entry["name"])
            info = {"name": _NAME, "version": "1.0.0", "fileFormat": "tfrecord", "splits": entries}
            files = {**splits[0].features.files(), _INFO: json.dumps(info, indent=1) + "\n"}
        old = [FEATURES, _INFO]
        with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
            old = [*labels_files(self._read(FEATURES)), *old]
        gone = {name: None for name in old if name not in files}
        return {**gone, **{name: text.encode() for name, text in files.items()}}

    def _read(self, name: str) -> bytes:
        """Nothing, unless it is a regular file."""
        return (self._folder.read(name) if self._folder.size(name) else None) or b""


def _splits(listed: Mapping[str, Manifest]) -> Iterator[_Split]:
    for name, manifest in listed.items():
        if (spec := manifest.settings.schema) and manifest.with_role(DATA):
            yield _Split(name, Features.of(declaration(spec)))
