"""Images with a synset each, to records in the layout of `build_imagenet_data.py`."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from recstream import Array, Image, RecordWriter
from recstream.convert._boxes.repair import Corners
from recstream.convert._files.scan import Scan
from recstream.convert._imagenet.boxes import ImagenetBoxes
from recstream.convert._images.classification import Classification
from recstream.convert._images.layout import Layout
from recstream.convert._running.keys import SIDES
from recstream.convert._running.order import Indexes
from recstream.convert._running.report import Finding
from recstream.convert._running.source import each

_NO_WORDS = "image/class/text is the synset, since no file of words was given"


class Synsets(Classification):
    """Outside TFRecord it is a plain `Classification`, with `bbox/...` if there are boxes."""

    def __init__(
        self,
        scan: Scan,
        layout: Layout,
        format: str,
        image: Image,
        words: Mapping[int, str] | None,
        boxes: ImagenetBoxes | None,
    ) -> None:
        super().__init__("imagenet", scan.root, scan.names, layout, format, image)
        self.ignored, self.nested = scan.ignored, sum(folder.nested for folder in scan.folders)
        self._words = {id_: text.encode() for id_, text in (words or {}).items()}
        self._boxes = boxes
        parts = self.fingerprint, sorted(self._words.items()), boxes and boxes.fingerprint()
        self.fingerprint = hashlib.sha256(repr(parts).encode()).hexdigest()

        fields: dict[str, Any] = dict(self.schema or {})
        prefix = "image/object/bbox" if format == "tfrecord" else "bbox"
        self._sides = [f"{prefix}/{side}" for side in SIDES if boxes or format == "tfrecord"]
        fields |= {key: Array("float32", (None,)) for key in self._sides}
        if format == "tfrecord":
            fields["image/object/bbox/label"] = Array("int64", (None,))
            fields["image/class/synset"] = "bytes"
        self.schema = fields

    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        writer.write_many(each(chunks), self.record)

    def watch(self, chunks: Iterable[Indexes]) -> None:
        if self._boxes:
            self._boxes.watch(chunk + self._layout.images.start for chunk in chunks)

    def record(self, index: int) -> dict[str, Any]:
        record = super().record(index)
        boxes: list[Corners] = []
        if self._boxes:
            key = "image/encoded" if self._format == "tfrecord" else "images"
            record[key], boxes = self._boxes.with_boxes(self._layout.images[index], record[key])
        for side, key in enumerate(self._sides):
            record[key] = [box[side] for box in boxes]
        if self._format == "tfrecord":
            label, synset = record["image/class/label"], record["image/class/text"]
            record["image/object/bbox/label"] = [label] * len(boxes)
            record["image/class/synset"] = synset
            record["image/class/text"] = self._words.get(label, synset)
        return record

    def findings(self) -> Iterator[Finding]:
        return self._boxes.findings() if self._boxes else iter(())

    def listing_findings(self) -> Iterator[Finding]:
        return self._boxes.listing_findings() if self._boxes else iter(())

    def leave_out(self, chunks: Iterable[Indexes]) -> None:
        if self._boxes:
            for chunk in chunks:
                self._boxes.review.mark(chunk + self._layout.images.start, False)

    def notes(self) -> list[str]:
        notes = []
        if self._format == "tfrecord" and not self._words:
            notes.append(_NO_WORDS)
        if self._format != "tfrecord" and self._words:
            notes.append("the classes' words are written only to TFRecord")
        if self._boxes:
            notes.append(f"{self._boxes.count:,} of the {self.count:,} images have a box file")
        return notes
