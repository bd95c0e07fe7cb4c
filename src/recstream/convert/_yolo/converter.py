"""Converts a YOLO dataset, in the Ultralytics or Roboflow layout, to a detection dataset."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from recstream._io.access import takes_storage_options
from recstream.convert._boxes.detection import Detection
from recstream.convert._classes.ids import Classes, Labels
from recstream.convert._engine import Request, run
from recstream.convert._files.paths import PathLike
from recstream.convert._report import Reports
from recstream.convert._yolo.description import Description
from recstream.convert._yolo.listing import YoloListing

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import WithImagesAndClasses

_FIRST_LABEL = 1


@takes_storage_options
def yolo(
    src: PathLike,
    out: PathLike,
    *,
    split: str | None = None,
    masks: bool = False,
    keypoints: bool = False,
    labels: Labels | None = None,
    label_start: int | None = None,
    **options: Unpack[WithImagesAndClasses],
) -> Reports:
    """Converts a YOLO dataset in the Ultralytics or Roboflow layout to a detection dataset.

    Each image becomes one record with the keys of TensorFlow's Object Detection API. A polygon is
    stored as the box that encloses it. `label_map.pbtxt` is written beside the data. `exif`
    defaults to `"apply"`, because YOLO's tools show photos upright.

        convert.yolo("export/data.yaml", "data/train", split="train")

    Args:
        src: The dataset's YAML file, or the folder or archive that contains it.
        out: The output path, as for `RecordWriter`.
        split: The split to write: `"train"`, `"val"` or `"test"`. By default, the images of all
            splits are written.
        masks: If True, also writes each polygon as a mask. Defaults to False.
        keypoints: If True, also writes the keypoints of a pose dataset. Defaults to False.
        labels: New ids for the class names: a list of names, a `{name: id}` dict, or the path of
            a label map or of a file with one name per line. By default, a class's id is its YOLO
            number plus `label_start`.
        label_start: The id of the first class. Defaults to 1, because 0 is the background in this
            layout. Pass 0 to keep YOLO's numbers. Does not apply to a dict or a label map.
        **options: The shared converter options, including those for images and classes. See
            `help(recstream.convert)`.

    Returns:
        A `Report`. With `splits`, a dict that has a `Report` for each split name.

    Raises:
        SourceError: The YAML file is invalid, the split's images or labels cannot be found, or
            the requested masks or keypoints are missing.
        RecordError: An image or a label file is unusable, and `on_error` is not `"skip"`.
        UsageError: An option is invalid, or the output format cannot hold boxes.
    """
    request = Request.parse("yolo", out, options, has_classes=True)
    # YOLO's tools show and load photos upright.
    request = replace(request, image=replace(request.image, exif=request.image.exif or "apply"))
    classes = request.classes(labels, label_start, _FIRST_LABEL)
    description = Description(src, request.explorer)
    listing = YoloListing(description, split, request.explorer, masks, keypoints)
    if classes is None:
        start = _FIRST_LABEL if label_start is None else label_start
        ids: dict[str, int] = {}
        for number, name in sorted(description.names.items()):
            ids.setdefault(name, start + number)
        classes = Classes(ids, description.path.name, request.edit)
        if len(ids) < len(description.names):
            listing.notes.append("classes with the same name are merged, and get the lowest id")
    source = Detection(listing.annotations, classes, request, listing.notes)
    source.ignored = listing.images.ignored
    del listing
    return run(source, request)
