"""Turns files that share a stem into records with one field per suffix."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

import recstream as rs
from recstream._message import Option
from recstream._wording import counted, preview
from recstream.convert._boxes.placing import reading
from recstream.convert._engine import Files, Indexes, Request, Source, each
from recstream.convert._files.digests import fingerprint
from recstream.convert._files.explorer import File
from recstream.convert._files.names import Names
from recstream.convert._files.scan import Scan
from recstream.convert._files.text import MAX_LINE
from recstream.convert._pairs.stems import ABSENT, DOUBLED, Stems, is_an_image

_READ = {"txt": "str", "json": "str", "cls": "int64"}  # other suffixes are stored unchanged
_WHOLE = re.compile(r"-?[0-9]{1,18}")
_STEM = "stem"


class Paired(Source):
    """A source with one input per stem.

    An input is named after its file in the first image field. If there are no image fields, the
    field with the largest files is used instead.
    """

    count: int
    files: Files
    schema: dict[str, Any]

    def __init__(self, scan: Scan, stems: Stems, request: Request) -> None:
        self._scan, self._stems, self._format = scan, stems, request.format
        self._resizes = bool(request.image.size or request.image.max_side)
        self.count, table = len(stems.files), stems.files
        images = [n for n, field in enumerate(stems.fields) if is_an_image(field)]
        sizes = [
            scan.tree.size(scan.names[int(c.max())]) or 0 if c.max() >= 0 else 0 for c in table.T
        ]
        main = table[:, images[0] if images else int(np.argmax(sizes))]
        self._main, names = np.where(main >= 0, main, stems.firsts), Names()
        names.extend(b"", map(scan.names.__getitem__, self._main.data))
        self.files = Files(scan.tree, names, range(self.count), labels=self._size)
        others = table[(table >= 0) & (table != self._main[:, None])]
        scan.tree.set_aside(map(scan.names.__getitem__, others.data))
        self.fingerprint = fingerprint(names, repr(stems.fields), np.packbits(table >= 0).data)
        self.ignored, self.listing_findings = scan.ignored, stems.findings()

        self.schema = {_STEM: "str"} if request.format.holds("str") else {}
        self.notes = notes = []
        for field, column in zip(stems.fields, table.T, strict=True):
            entry: Any = _READ.get(field) or rs.File(field)
            entry = request.image.field(request.format) if is_an_image(field) else entry
            self.schema[field] = entry
            if (lacking := int((column == ABSENT).sum())) and request.format.traits.omits:
                self.schema[field] = rs.Optional(entry)
                notes.append(f"{field!r} is optional, and absent in {counted(lacking, 'record')}")

    def doubts(self) -> Iterator[str]:
        images = list(filter(is_an_image, self._stems.fields))
        if images[1:] and self._resizes:
            yield (
                f"{' and '.join(images)} are resized as photos, which would blur a mask's indexes; "
                "for images and their masks, use `convert segmentation`"
            )

    def _size(self, index: int) -> int:
        """Returns the total size of the input's files, excluding the file that names it."""
        numbers = (n for n in self._stems.files[index].tolist() if 0 <= n != self._main[index])
        return sum(self._scan.tree.size(self._scan.names[n]) or 0 for n in numbers)

    def adapt(self, schema: Mapping[str, Any]) -> None:
        """Keeps the dataset's optional fields optional, even if all or no new stems have them."""
        for field, entry in schema.items():
            if isinstance(entry, rs.Optional):
                own = self.schema.get(field, entry)
                self.schema[field] = own if isinstance(own, rs.Optional) else rs.Optional(own)
        self.schema = {
            **{key: self.schema[key] for key in schema if key in self.schema},
            **self.schema,
        }

    def write(self, writer: rs.RecordWriter, chunks: Iterable[Indexes]) -> None:
        self.files.feed(writer, each(chunks), self._record)

    def _record(self, index: int, main: File) -> dict[str, Any]:
        record: dict[str, Any] = {}
        if _STEM in self.schema:
            record[_STEM] = self.files[index].rpartition(b".")[0].decode(errors="backslashreplace")
        for field, number in zip(
            self._stems.fields, self._stems.files[index].tolist(), strict=True
        ):
            if number >= 0:
                is_main = number == self._main[index]
                file = main if is_main else self._scan.tree.file(self._scan.names[number])
                record[field] = _value(file, field) if field in _READ else file
            elif number == DOUBLED:
                reason = f"its stem has several files for {field!r}; remove all but one"
                raise rs.RecordError(reason, source=os.fspath(main))
            elif not self._format.traits.omits:
                reason = (
                    f"its stem has no file for {field!r}, and {self._format.title} needs one in "
                    "every record; add it, or name the fields to write with " + Option("fields")
                )
                raise rs.RecordError(reason, source=os.fspath(main))
        return record


def _value(file: File, field: str) -> str | int:
    """Reads a text or class file.

    The byte order mark and trailing newlines are removed, and line endings become Unix newlines.
    """
    with reading(file):
        stream = open(file, "rb") if isinstance(file, str) else file.open()  # noqa: SIM115
        try:
            with io.TextIOWrapper(stream, "utf-8-sig") as reader:
                text = reader.read(MAX_LINE + 1)
        except UnicodeDecodeError:
            raise rs.RecordError("it is not UTF-8 text; save it as UTF-8") from None
        if len(text) > MAX_LINE:
            raise rs.RecordError(
                f"it has over {MAX_LINE >> 20} MiB of text; give it another suffix"
            )
        if _READ[field] == "str":
            return text.rstrip("\n")
        if not _WHOLE.fullmatch(text.strip()):
            raise rs.RecordError(f"it should hold a class number, but has {preview(text)}")
        return int(text)
