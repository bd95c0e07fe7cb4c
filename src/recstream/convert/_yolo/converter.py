"""A dataset as Ultralytics and Roboflow lay it out for YOLO, to a dataset for detection."""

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
    """Writes the images and boxes that the YAML file `src` describes as the dataset `out`.

    `src` may also be the folder or the archive that has that file. `split` is "train", "val" or
    "test". Without it, the images of all are written.

    A polygon gives the box that encloses it and, with `masks`, its mask. With `keypoints`, each
    box has those of a pose. Records have the keys of the Object Detection API, and
    `label_map.pbtxt` is written beside them.

    A class's id is its number plus `label_start`, or plus 1, since 0 is the background to those
    detectors. `labels` gives each name another.

    `options` are those that converters share; see `help(recstream.convert)`.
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
            listing.notes.append("classes that have the same name are one, with the lowest id")
    source = Detection(listing.annotations, classes, request, listing.notes)
    source.ignored = listing.images.ignored
    del listing
    return run(source, request)
