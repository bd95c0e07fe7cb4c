"""A dataset as the source of a conversion, either copied as payloads or parsed into fields."""

from __future__ import annotations

import json
import os
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

import recstream as rs
from recstream._commit.catalog import manifests_in
from recstream._commit.manifest import ATTACHMENT, DATA, INPUTS, Entry, Intent, Manifest
from recstream._commit.proof import require_unchanged
from recstream._fields.read_back import Restorer
from recstream._fields.specs import columns_of
from recstream._formats import FORMATS
from recstream._formats.base import Format
from recstream._io.paths import folder_at, join, total_size
from recstream._message import Option
from recstream._reader.dataset import shards_of
from recstream._reader.guesses import text_key
from recstream._writer.record_writer import take_payloads
from recstream.convert._classes.ids import DROPPED, Classes
from recstream.convert._classes.label_map import FILE_NAME
from recstream.convert._classes.relabelling import Relabelling
from recstream.convert._dataset.records import Records
from recstream.convert._dataset.refit import refit, without
from recstream.convert._engine import (
    Indexes,
    Origin,
    Output,
    Request,
    Source,
    Strata,
    each,
    inputs_file,
)
from recstream.convert._engine.output import findings_prefix
from recstream.convert._engine.reordering import Placing
from recstream.convert._files.digests import fingerprint, sampled_digest
from recstream.errors import SourceError, UsageError

_SAMPLE_BYTES = 2_000_000
_MOST_SAMPLED = 2048
_NO_CLASS = -(2**62)
_OF_EACH_BOX = "image/object/bbox/label"  # in ImageNet's layout
_FINDINGS = "/"  # stands for the output's `findings_prefix` in an attachment's name


class Copy(Source):
    """Base class of both kinds of copy. It writes `records`; `opened` is the same data, parsed."""

    count: int
    notes: list[str]
    streamed = True
    has_shards = True
    _relabelling: Relabelling | None = None

    def __init__(
        self, opened: rs.Dataset, records: rs.Dataset[Any], stored: Format, group: str | None = None
    ) -> None:
        self._opened, self._records = opened, Records(records)
        self._stored = stored
        self._manifests = _manifests_of(opened.files)
        self.notes = []
        self.count = self._records.count
        self.sample_size = min(_SAMPLE_BYTES // (self._records.mean_size + 1), _MOST_SAMPLED)
        self.sample_size = max(self.sample_size, Source.sample_size)
        self.metadata = opened.metadata or {}
        self.attachments = self._attachments()
        self._unproved = {
            _beside(path, file): file
            for path, manifest in self._manifests.items()
            for file in manifest.with_role(DATA)
        }
        checksums = {path: file.crc32c for path, file in self._unproved.items()}
        self.is_sampled = not all(file in checksums for file in opened.files)
        sums = [checksums.get(file) or sampled_digest(file) for file in opened.files]
        # A resume or an append treats each group of a file as a separate input.
        within = f"/{name}" if (name := (group or "").strip("/")) else ""
        self.fingerprint = fingerprint(json.dumps(sums) + within)
        digests = dict(zip(opened.files, map(str, sums), strict=True))
        self.origins = [
            Origin(
                os.path.basename(files[0]) + within,
                total_size(files),
                " ".join(map(digests.__getitem__, files)) + within,
                rows,
            )
            for files, rows in shards_of(records)
        ]
        self._whole = {
            path: manifest
            for path, manifest in self._manifests.items()
            if all(_beside(path, file) in digests for file in manifest.with_role(DATA))
        }
        self.additions = [
            # Only the append ids matter in the copy, and their rejects files are not copied.
            replace(each, intent=Intent(each.intent.id), counts=replace(each.counts, rejected=0))
            for manifest in self._whole.values()
            for each in manifest.additions or ()
            if each.intent.id is not None
        ]
        singles = [c.key for c in columns_of(opened.schema) if c.shape in ((), (1,))]
        self.columns = {key: partial(self._column, key) for key in singles}

    def attachments_for(self, dataset: str) -> Mapping[str, bytes]:
        return {
            name.replace(_FINDINGS, findings_prefix(dataset)): data
            for name, data in self.attachments.items()
        }

    def earlier_inputs(self) -> Iterator[tuple[int, Iterable[bytes]]]:
        for path, manifest in self._whole.items():
            for file in manifest.with_role(INPUTS):
                yield file.crc32c, inputs_file.stored(folder_at(os.path.dirname(path)), file)

    def scratch_size(self, shuffled: bool, count: int) -> int:
        return self._records.copy_size(count) if self._needs_copy(shuffled) else 0

    def prepared(self, placing: Placing | None, out: Output) -> AbstractContextManager[object]:
        if not self._stored.checks_records:  # otherwise the copy's checksums would hide the damage
            for file in filter(self._unproved.__contains__, self._opened.files):
                require_unchanged(folder_at(os.path.dirname(file)), self._unproved.pop(file))
        if placing is None or not self._needs_copy(shuffled=True):
            return nullcontext()
        return self._records.copied(placing, out)

    def strata(self) -> Strata | None:
        if self.classes is None:
            return None
        numbers = array("q")
        for index, ids in enumerate(self._classes_of(range(self.count))):
            if len(set(ids)) > 1:
                problem = f" needs one class in each input, and record {index:,} has several"
                raise UsageError(Option("stratify") + problem + "; drop that option")
            numbers.append(ids[0] if ids else _NO_CLASS)
        names = {id_: name for name, id_ in self.classes.ids.items()}
        return Strata(np.asarray(numbers), {n: names.get(n, "") for n in set(numbers)})

    def class_counts(self, inputs: NDArray[np.bool_]) -> Mapping[int, int]:
        return Counter(chain.from_iterable(self._classes_of(compress(range(self.count), inputs))))

    def _classes_of(self, indexes: Iterable[int]) -> Iterator[list[int]]:
        for record in Records(self._opened).at(indexes):
            ids = record.get(self._class_key)
            ids = ids.tolist() if isinstance(ids, np.ndarray) else [] if ids is None else [ids]
            if self._relabelling:
                ids = [n for n in map(self._relabelling.id_of, ids) if n not in (None, DROPPED)]
            yield ids

    def _column(self, key: str) -> Iterator[Any]:
        return (record.get(key) for record in self._opened)

    def _declare(self, schema: Mapping[str, Any] | None) -> None:
        """Sets the schema, and makes the report count the classes of its first label or boxes."""
        self.schema = schema
        for column in columns_of(schema):
            if column.labels and not column.sequence:
                self.classes, self._class_key = Classes(column.labels, "the source"), column.key
                self.counted = "box" if column.shape else "record"
                break

    def _needs_copy(self, shuffled: bool) -> bool:
        return shuffled and not self._records.shuffles_in_place

    def _attachments(self) -> dict[str, bytes]:
        """Returns the attachments on which all sources agree.

        It adds a note for each attachment, and each source's metadata, that is not kept.
        """
        versions: dict[str, set[bytes]] = {}
        for path, manifest in self._manifests.items():
            if manifest.settings.metadata != self._opened.metadata:
                self.notes.append(
                    f"the metadata of {path} differs from the first source's, and is not kept"
                )
            findings = findings_prefix(os.path.basename(path))
            folder = folder_at(os.path.dirname(path))
            for file in manifest.with_role(ATTACHMENT):
                name = file.name
                require_unchanged(folder, file)
                data = folder.read(name) or b""
                if name.startswith(findings):
                    name = _FINDINGS + name.removeprefix(findings)
                versions.setdefault(name, set()).add(data)
        self.notes += [
            f"the attachment {name.replace(_FINDINGS, 'findings.')} differs between the sources, "
            "and is not kept"
            for name, contents in versions.items()
            if len(contents) > 1
        ]
        return {name: contents.pop() for name, contents in versions.items() if len(contents) == 1}


class PayloadCopy(Copy):
    """Copies payloads between formats that store them. It parses nothing, so it loses nothing."""

    def __init__(self, opened: rs.Dataset, payloads: rs.Dataset[bytes], request: Request) -> None:
        super().__init__(opened, payloads, request.format)
        # The keys of other tools' files are guessed from a sample, so later records may differ.
        declared = any(manifest.settings.schema for manifest in self._manifests.values())
        self._declare(opened.schema if declared else None)

    def write(self, writer: rs.RecordWriter, chunks: Iterable[Indexes]) -> None:
        take_payloads(writer)
        writer.write_many(self._records.at(each(chunks)))


class ParsedCopy(Copy):
    """Parses each record and encodes it again, to change the format, the fields or the classes."""

    def __init__(
        self,
        opened: rs.Dataset,
        stored: Format,
        request: Request,
        dropped: list[str],
        group: str | None,
        classes: Classes | None,
    ) -> None:
        super().__init__(opened, opened, stored, group)
        format = request.format
        if (schema := opened.schema) is None:
            if not self.count:
                return
            raise SourceError(
                f"{opened.files[0]} has no fields that recstream can declare"
                + ("; its payloads can only be copied whole" if stored.takes_payloads else "")
            )
        fitted, notes = refit(without(schema, dropped), opened, format)
        self._declare(fitted)
        self._restore = Restorer(schema, fitted, stored.traits)
        if classes or request.edit:
            self._relabel(Relabelling.of(fitted, classes, request.edit))
        self.notes += [f"{name!r} is dropped" for name in dropped] + notes
        if stored.traits.ragged_blobs:
            kept = {column.key for column in columns_of(fitted, format.traits)}
            self.notes += [
                f"{format.title} has no {column.key!r}; the names are stored once, with the labels"
                for column in columns_of(fitted)
                if column.key not in kept
            ]

    def write(self, writer: rs.RecordWriter, chunks: Iterable[Indexes]) -> None:
        records = self._records.at(each(chunks))
        records = map(self._restore, records) if self._restore.needed else records
        writer.write_many(map(self._relabelled, records) if self._relabelling else records)

    def _relabelled(self, record: dict[str, Any]) -> dict[str, Any] | None:
        """Relabels a record, including the other keys in which some layouts repeat its class."""
        assert self._relabelling
        name, old = self._relabelling.name, record.get(self._relabelling.name)
        if self._relabelling(record) is None:
            return None
        if not self._relabelling.has_boxes and old is not None:
            if (new := self._relabelling.new_name(old)) is not None:
                for key in filter(record.__contains__, self._text_keys):
                    record[key] = new if isinstance(record[key], str) else new.encode()
            if _OF_EACH_BOX in record:
                record[_OF_EACH_BOX] = [record[name]] * len(record[_OF_EACH_BOX])
        return record

    def _relabel(self, relabelling: Relabelling | None) -> None:
        if relabelling is None:
            raise UsageError("the source declares no rs.Label or rs.Boxes, so it has no classes")
        classes = relabelling.classes
        self._declare(relabelling.schema)
        self.classes, self._relabelling = classes, relabelling
        self._class_key = next(
            column.key
            for column in columns_of({relabelling.name: relabelling.schema[relabelling.name]})
            if column.labels
        )
        unknown = [name for name in relabelling.old_names if classes.find(name) is None]
        if unknown:
            raise SourceError(classes.why_unknown(unknown[0]))
        beside = (format.conventions.class_name for format in FORMATS.values())
        self._text_keys = {text_key(relabelling.name), "image/class/synset", *filter(None, beside)}
        if FILE_NAME in self.attachments:
            self.attachments = {**self.attachments, FILE_NAME: classes.as_label_map()}
        if not relabelling.has_boxes and DROPPED in map(classes.find, relabelling.old_names):
            labels = (record.get(self._class_key) for record in self._opened)
            self.wanted = np.fromiter((relabelling.id_of(n) != DROPPED for n in labels), bool)


def _manifests_of(data_files: Iterable[str]) -> dict[str, Manifest]:
    """Returns the manifests that list any of these files, keyed and sorted by dataset path."""
    files = set(data_files)
    found = {
        folder.path(name): manifest
        for folder in map(folder_at, set(map(os.path.dirname, files)))
        for name, manifest in manifests_in(folder).items()
        if any(folder.path(file.name) in files for file in manifest.with_role(DATA))
    }
    return dict(sorted(found.items()))


def _beside(dataset: str, file: Entry) -> str:
    return join(os.path.dirname(dataset), file.name)
