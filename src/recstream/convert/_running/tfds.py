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
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recstream import _platform, info, is_complete
from recstream._io.paths import folder_at
from recstream._message import Option, spelled
from recstream._wording import printable
from recstream.convert._running.manifests import Manifest, files_of, manifests_in
from recstream.convert._running.tfds_features import FEATURES, Features, labels_files
from recstream.errors import ExistsError, UsageError

_INFO = "dataset_info.json"
_NAME = "recstream_dataset"  # by which a `dataset_info.json` is known to be ours
_SPLIT = re.compile(r"(?P<split>[\w-]+)(?P<suffix>\.(?i:tfrecords?|tfrec|record))?")


@dataclass(frozen=True)
class _Split:
    path: Path
    features: Features

    @property
    def name(self) -> str:
        return self.path.stem

    def conflict(self, other: _Split) -> str | None:
        if self.path == other.path:
            return None
        if self.name == other.name:
            problem = f"would be the same TFDS split as {other.path.name}"
        elif difference := self.features.difference(other.features):
            problem = f"cannot be a TFDS split beside {other.path.name}: " + difference
        else:
            return None
        return printable(f"{self.path} " + problem + ". Remove one of them, or use another folder")

    def entry(self, manifest: Manifest) -> dict[str, Any]:
        shards = files_of(manifest, "data")
        tag = "" if shards[0]["name"] == self.path.name else "-{SHARD_X_OF_Y}"
        return {
            "name": self.name,
            "filepathTemplate": "{SPLIT}" + tag + self.path.suffix,
            "shardLengths": [str(shard["records"]) for shard in shards],
            "numBytes": str(sum(shard["size"] for shard in shards)),
        }


def require_readable(
    out: Path, schema: Mapping[str, Any] | None, format: str, compression: object
) -> None:
    """Refuses an output that TFDS could not read, or not together with the folder's others."""
    if format != "tfrecord":
        raise UsageError(Option("tfds", True) + f" needs TFRecord, and this output is {format}")
    if str(compression or "none").lower() != "none" or out.suffix.lower() == ".gz":
        raise UsageError(
            spelled("{tfds=True} cannot go with compression, which TFDS does not read")
        )
    if not _SPLIT.fullmatch(out.name) or out.stem == "all":
        raise UsageError(
            f"TFDS takes {out.name!r} for the name of a split. That has only letters, digits, "
            "'_' and '-', and is not 'all'; use one such as 'train'"
        )
    split, asking = _Split(out, Features.of(schema)), _asking(out.parent)
    for other in _splits(asking):
        if conflict := split.conflict(other):
            raise UsageError(conflict)
    if not asking and not _is_ours(out.parent):
        for name in (_INFO, *split.features.files()):
            if os.path.lexists(out.parent / name):
                reason = spelled(
                    "{tfds=True} would replace this file; move it away, or use another folder"
                )
                raise ExistsError(errno.EEXIST, reason, str(out.parent / name))


def update(out: Path, asked: bool) -> None:
    """For when `out` is published. If it has not `asked`, it may have replaced one that had."""
    folder = out.parent
    if not asked and not _is_ours(folder):
        return
    # This needs no lock. Of conversions that race, the last to write looks again afterwards.
    asking, conflicts = None, {}
    while asking != (asking := _asking(folder)):
        conflicts = _describe(folder, asking)
    if out in conflicts:
        raise UsageError(conflicts[out] + ". It is written, but TFDS does not list it")


def _asking(folder: Path) -> dict[Path, Manifest]:
    """The folder's whole datasets that were converted for TFDS, oldest first."""
    asking = {}
    for path, manifest in manifests_in(str(folder)).items():
        with contextlib.suppress(KeyError, TypeError):
            if manifest["metadata"]["listing"]["tfds"] and is_complete(path):
                asking[Path(path)] = manifest
    return asking


def _splits(asking: Mapping[Path, Manifest]) -> Iterator[_Split]:
    for path in asking:
        with contextlib.suppress(FileNotFoundError):  # it is being replaced
            if schema := info(path)[0].schema:
                yield _Split(path, Features.of(schema))


def _describe(folder: Path, asking: Mapping[Path, Manifest]) -> dict[Path, str]:
    """Writes the files. Returns why datasets are left out: they raced with an older one."""
    splits: list[_Split] = []
    conflicts = {}
    for split in _splits(asking):
        if conflict := next(filter(None, map(split.conflict, splits)), None):
            conflicts[split.path] = conflict
        else:
            splits.append(split)
    files = {}
    if splits:
        entries = [split.entry(asking[split.path]) for split in splits]
        entries.sort(key=lambda entry: entry["name"])
        described = {"name": _NAME, "version": "1.0.0", "fileFormat": "tfrecord", "splits": entries}
        files = {**splits[0].features.files(), _INFO: json.dumps(described, indent=1) + "\n"}
    old = [FEATURES, _INFO]
    with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        old = [*labels_files(_read(folder / FEATURES)), *old]
    for name in old:
        if name not in files:
            _remove(folder / name)
    for name, text in files.items():
        _replace(folder / name, text.encode())
    return conflicts


def _is_ours(folder: Path) -> bool:
    return f'"name": "{_NAME}"'.encode() in _read(folder / _INFO)


def _read(path: Path) -> bytes:
    try:
        return b"" if path.is_dir() else path.read_bytes()  # Windows has no IsADirectoryError
    except (FileNotFoundError, NotADirectoryError):
        return b""


def _remove(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        _platform.unlink(str(path))


def _replace(path: Path, content: bytes) -> None:
    """Atomically and durably. A file that is right is left alone, as its disk may be read-only."""
    if _read(path) == content:
        return
    staged = path.with_name(f"_tfds.{uuid.uuid4().hex}.tmp")
    try:
        with staged.open("xb") as file:
            file.write(content)
            file.flush()
            _platform.fsync(file.fileno())
        _platform.replace(str(staged), str(path))
    finally:
        _remove(staged)
    folder_at(str(path.parent)).sync()
