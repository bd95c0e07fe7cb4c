"""ImageNet as it is distributed, to the shards that `build_imagenet_data.py` writes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from recstream import Array, Image, RecordWriter
from recstream._fields.boxes import SIDES
from recstream._formats.base import Format
from recstream._formats.resolving import titles
from recstream._io.access import takes_storage_options
from recstream._message import spelled
from recstream.convert._boxes.detection import require_format_for_boxes
from recstream.convert._boxes.placing import Corners
from recstream.convert._classes.ids import Labels
from recstream.convert._engine import Indexes, Request, each, run
from recstream.convert._files.digests import fingerprint
from recstream.convert._files.explorer import File
from recstream.convert._files.paths import PathLike
from recstream.convert._files.scan import IMAGES, XML, Scan
from recstream.convert._files.stamps import unchanged
from recstream.convert._imagenet.boxes import ImagenetBoxes
from recstream.convert._imagenet.devkit import ground_truth_at
from recstream.convert._imagenet.words import read_words
from recstream.convert._images.classification import Classification, Labelled
from recstream.convert._images.folders import read_folder, scan_of
from recstream.convert._images.ground_truth import GroundTruth
from recstream.convert._report import Finding, Reports

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import WithImagesAndClasses

_FIRST_LABEL = 1
# Some trainers spell these files' names out, and do not glob.
_USUAL_SHARDS = {"train": 1024, "validation": 128}
_GIVE_BOXES = spelled("give their XML files with {boxes=DIR}")
_NO_WORDS = "image/class/text is the synset, since no file of words was given"


@takes_storage_options
def imagenet(
    src: PathLike,
    out: PathLike,
    *,
    labels: Labels | None = None,
    label_start: int | None = None,
    ground_truth: PathLike | None = None,
    words: PathLike | None = None,
    boxes: PathLike | None = None,
    **options: Unpack[WithImagesAndClasses],
) -> Reports:
    """Writes the images under `src` as TensorFlow's `build_imagenet_data.py` does.

    `src` has a folder per synset, or is flat, with a synset for each image in the file
    `ground_truth`, which may also be the devkit. Any folder may be a tar or a zip.

    `labels` fixes the synsets and their ids: a list, a `{name: id}` dict, or a file with one on
    each line. Without it they are those of `src`, in order. Lists are numbered from `label_start`,
    or 1.

    `words` is a file with a synset and its words on each line, for `image/class/text`. `boxes` is
    a folder of XML files, each named after its image. The report lists each box that was repaired
    or dropped; none costs its image.

    Images are stored as JPEG and EXIF orientation is ignored, unless `image_format` or `exif` says
    otherwise. Without a shard option, an `out` named "train" gets 1,024 TFRecord shards and one
    named "validation" 128, if there are that many images.

    `options` are those that converters share; see `help(recstream.convert)`.
    """
    request = Request.parse("imagenet", out, options, has_classes=True)
    format = request.format
    if boxes is not None:
        require_format_for_boxes(format)
    image_options = replace(request.image, exif=request.image.exif or "ignore")
    image = image_options.field(format, format.conventions.described, encoded="jpeg")
    classes = request.classes(labels, label_start, _FIRST_LABEL)
    start = _FIRST_LABEL if label_start is None else label_start

    scan, truth = scan_of(src, request, classes, None if boxes is None else XML), None
    if ground_truth is not None:
        path, synsets = ground_truth_at(ground_truth, request.explorer)
        truth = GroundTruth(path, needs_synsets=True, synsets=synsets)
    listed = read_folder(scan, request, classes, start, truth)
    assert listed.classes is not None  # given a `start`, it refuses a source without labels
    texts = {}
    if words is not None:
        with unchanged(path := request.explorer.document(words)):
            texts = read_words(path, listed.classes)
    xml = None if boxes is None else Scan(request.tree(boxes), XML, IMAGES)
    found = None if xml is None else ImagenetBoxes(xml, scan, listed, image)
    source = _Synsets(listed, format, image, texts, found)
    source.ignored, source.nested = scan.ignored, scan.nested
    if truth and truth.has_boxes and boxes is None:
        source.notes.append(f"the boxes in {truth.path.name} are not written; " + _GIVE_BOXES)
    return run(source, request)


class _Synsets(Classification):
    """Where images are not described it is a plain `Classification`, with any `bbox/...`."""

    notes: list[str]
    usual_shards = _USUAL_SHARDS

    def __init__(
        self,
        listed: Labelled,
        format: Format,
        image: Image,
        words: Mapping[int, str],
        boxes: ImagenetBoxes | None,
    ) -> None:
        super().__init__(listed, format, image)
        self._words = {id_: text.encode() for id_, text in words.items()}
        self._boxes = boxes
        pieces = self.fingerprint, sorted(self._words.items()), boxes and boxes.fingerprint
        self.fingerprint = fingerprint(repr(pieces))

        described = self._keys.described
        prefix = "image/object/bbox" if described else "bbox"
        self._sides = [f"{prefix}/{side}" for side in SIDES if boxes or described]
        self.schema |= {key: Array("float32", (None,)) for key in self._sides}
        self.notes = notes = []
        if described:
            self.schema["image/object/bbox/label"] = Array("int64", (None,))
            self.schema["image/class/synset"] = "bytes"
            notes += [] if words else [_NO_WORDS]
        elif words:
            with_words = titles(lambda other: other.conventions.described)
            notes.append(f"the classes' words are written only to {with_words}")
        if boxes:
            self.listing_findings = boxes.listing_findings()
            notes.append(f"{boxes.count:,} of the {self.count:,} images have a box file")

    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        self.files.feed(writer, each(chunks), self.record)

    def watch(self, chunks: Iterable[Indexes]) -> None:
        if self._boxes:
            self._boxes.watch(chunk + self._listed.images.start for chunk in chunks)

    def record(self, index: int, file: File) -> dict[str, Any]:
        record, image = super().record(index, file), self._keys.image
        boxes: list[Corners] = []
        if self._boxes:
            record[image], boxes = self._boxes.with_boxes(self._listed.images[index], file)
        for side, key in enumerate(self._sides):
            record[key] = [box[side] for box in boxes]
        if self._keys.described:
            label, synset = record[self._keys.label], record["image/class/text"]
            record["image/object/bbox/label"] = [label] * len(boxes)
            record["image/class/synset"] = synset
            record["image/class/text"] = self._words.get(label, synset)
        return record

    def findings(self) -> Iterator[Finding]:
        return self._boxes.findings() if self._boxes else iter(())
