"""A dataset as the source of a conversion: copied as its payloads, or parsed into fields."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

import recstream as rs
from recstream._writer.record_writer import take_payloads
from recstream.convert._classes.ids import Classes
from recstream.convert._dataset.records import Records
from recstream.convert._dataset.refit import refitted, without
from recstream.convert._dataset.restore import Restore
from recstream.convert._running.fingerprints import sampled_digest
from recstream.convert._running.keys import keys_of
from recstream.convert._running.manifests import (
    beside,
    files_of,
    manifests_of,
    read_attachment,
    require_unchanged,
)
from recstream.convert._running.order import Indexes
from recstream.convert._running.output import Output
from recstream.convert._running.source import Source, each
from recstream.errors import SourceError

_SAMPLE_BYTES = 2_000_000
_MOST_SAMPLED = 2048


class Copy(Source):
    """`records` are what is written. `opened` is the same dataset, parsed."""

    converter = "dataset"
    streamed = True

    def __init__(self, opened: rs.Dataset, records: rs.Dataset, out: Output) -> None:
        self._opened, self._records, self._out = opened, Records(records), out
        self._manifests = manifests_of(opened.files)
        self.remarks: list[str] = []
        self.count = self._records.count
        self.sample_size = min(_SAMPLE_BYTES // (self._records.mean_size + 1), _MOST_SAMPLED)
        self.sample_size = max(self.sample_size, Source.sample_size)
        self.metadata = opened.metadata or {}
        self.attachments = self._attachments()
        self._checksums = {
            beside(path, file["name"]): file["crc32c"]
            for path, manifest in self._manifests.items()
            for file in files_of(manifest, "data")
        }
        self.is_sampled = not all(file in self._checksums for file in opened.files)
        sums = [self._checksums.get(file) or sampled_digest(file) for file in opened.files]
        self.fingerprint = hashlib.sha256(json.dumps(sums).encode()).hexdigest()

    def scratch_size(self, shuffled: bool) -> int:
        return self._records.copy_size() if self._needs_copy(shuffled) else 0

    def prepared(self, shuffled: bool) -> AbstractContextManager[object]:
        # IDX and HDF5 records have no checksums, so the copy's would vouch for a damaged value.
        if self._opened.format != "tfrecord":
            for file in filter(self._checksums.__contains__, self._opened.files):
                require_unchanged(file, self._checksums[file])
        return self._records.copied(self._out) if self._needs_copy(shuffled) else nullcontext()

    def class_counts(self, rejected: Indexes) -> Mapping[int, int]:
        counts: Counter[int] = Counter()
        if self.classes is None:
            return counts
        left_out = set(rejected.tolist())
        for index, record in enumerate(self._opened):
            if index not in left_out and (ids := record.get(self._class_key)) is not None:
                counts.update(ids.tolist() if isinstance(ids, np.ndarray) else [ids])
        return counts

    def notes(self) -> list[str]:
        return self.remarks

    def _declare(self, schema: Mapping[str, Any] | None) -> None:
        """Sets the schema. The report counts its first label's or boxes' classes."""
        self.schema = schema
        for key in keys_of(schema, None):
            if key.classes and not key.sequence:
                self.classes, self._class_key = Classes(key.classes, "the source"), key.name
                self.counted = "box" if key.shape else "record"
                break

    def _needs_copy(self, shuffled: bool) -> bool:
        return shuffled and not self._records.shuffles_in_place

    def _attachments(self) -> dict[str, bytes]:
        """Those of several datasets are kept only where they agree, as is their metadata."""
        versions: dict[str, set[bytes]] = {}
        for path, manifest in self._manifests.items():
            if manifest["metadata"] != self._opened.metadata:
                self.remarks.append(f"the metadata of {path} is not the first's, and is not kept")
            for file in files_of(manifest, "attachment"):
                name = file["name"]
                data = read_attachment(path, file)
                if name.startswith(findings := f"_{os.path.basename(path)}.findings."):
                    name = f"_{self._out.name}.findings.{name.removeprefix(findings)}"
                versions.setdefault(name, set()).add(data)
        self.remarks += [
            f"the attachment {name} differs between the sources, and is not kept"
            for name, contents in versions.items()
            if len(contents) > 1
        ]
        return {name: contents.pop() for name, contents in versions.items() if len(contents) == 1}


class PayloadCopy(Copy):
    """TFRecord to TFRecord, which parses nothing and so loses nothing."""

    def __init__(self, opened: rs.Dataset, payloads: rs.Dataset, out: Output) -> None:
        super().__init__(opened, payloads, out)
        # Other tools' keys are guessed from a sample, and later records need not obey the guess.
        declared = any(manifest["schema"] for manifest in self._manifests.values())
        self._declare(opened.schema if declared else None)

    def write(self, writer: rs.RecordWriter, chunks: Iterable[Indexes]) -> None:
        take_payloads(writer)
        writer.write_many(self._records.at(each(chunks)))


class ParsedCopy(Copy):
    """Between formats, or with fields dropped: each record is parsed and encoded again."""

    def __init__(self, opened: rs.Dataset, out: Output, format: str, dropped: list[str]) -> None:
        super().__init__(opened, opened, out)
        if (schema := opened.schema) is None:
            if not self.count:
                return
            raise SourceError(
                f"{opened.files[0]} has no fields that recstream can declare"
                + ("; its payloads can only be copied whole" if opened.format == "tfrecord" else "")
            )
        had = {key.name for key in keys_of(schema, "tfrecord")}
        schema, notes = refitted(without(schema, dropped), opened, out, format)
        has = [key.name for key in keys_of(schema, "tfrecord")]
        self._declare(schema)
        self._restore = Restore(schema, opened.format, had.difference(has))
        self.remarks += [f"{name!r} is dropped" for name in dropped] + notes
        if opened.format == "tfrecord" and format == "hdf5":
            stored = {key.name for key in keys_of(schema, format)}
            self.remarks += [
                f"HDF5 has no {name!r}; the names are stored once, with the labels"
                for name in has
                if name not in stored
            ]

    def write(self, writer: rs.RecordWriter, chunks: Iterable[Indexes]) -> None:
        records = self._records.at(each(chunks))
        writer.write_many(map(self._restore, records) if self._restore.needed else records)
