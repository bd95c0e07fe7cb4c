"""Converts ImageNet, as distributed, to the shards that `build_imagenet_data.py` writes."""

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
# Some training scripts hard-code the shard names instead of using a glob.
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
    """Converts one ImageNet split to the records of TensorFlow's `build_imagenet_data.py`.

    Images are stored as JPEG unless `image_format` says otherwise, and EXIF orientation is ignored
    unless `exif` says otherwise. Without a shard option, an output named "train" gets 1,024
    shards and an output named "validation" gets 128, if there are that many images. This applies
    to TFRecord, ArrayRecord and WebDataset.

        convert.imagenet("ILSVRC/train", "data/train", words="words.txt")

    Args:
        src: A folder with one subfolder or tar per synset, or a flat folder of images. It may be
            a tar or a zip.
        out: The output path, as for `RecordWriter`.
        labels: The synsets and their ids: a list of synsets, a `{name: id}` dict, or the path of
            a label map or of a file with one synset per line. By default, the synsets in the
            source are numbered in sorted order.
        label_start: The id of the first synset. Defaults to 1. Does not apply to a dict or a label
            map.
        ground_truth: The labels for a flat `src`, which requires them. Pass the ImageNet devkit,
            or a file with a synset for each image, such as Kaggle's `LOC_val_solution.csv`.
        words: A file with a synset, a tab or a space, and the synset's words on each line. It must
            cover every class. The words are written to `image/class/text`, which holds the synset
            by default.
        boxes: A folder or archive with XML box files at any depth, each named after its image.
            The report lists each box that was repaired or dropped, and the image is still written.
            By default, records have no boxes.
        **options: The shared converter options, including those for images and classes. See
            `help(recstream.convert)`.

    Returns:
        A `Report`. With `splits`, a dict that has a `Report` for each split name.

    Raises:
        SourceError: The source has no images or an ambiguous layout, or `labels`, `ground_truth`,
            `words` or `boxes` does not match it.
        RecordError: An image is unusable, and `on_error` is not `"skip"`.
        UsageError: An option is invalid, a flat `src` has no `ground_truth`, or `boxes` is given
            and the output format cannot hold boxes.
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
    assert listed.classes is not None  # with a `start`, `read_folder` raises if there are no labels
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
    """Adds ImageNet's keys to a `Classification`.

    In a format that does not use TensorFlow's `image/...` keys, it adds only the `bbox/...` lists.
    """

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
