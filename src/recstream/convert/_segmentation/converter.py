"""A folder of images and one of class masks, to a dataset for semantic segmentation."""

from __future__ import annotations

from typing import TYPE_CHECKING

from recstream._io.access import takes_storage_options
from recstream.convert._classes.ids import Labels
from recstream.convert._engine import Request, run
from recstream.convert._files.paths import PathLike
from recstream.convert._files.scan import Scan
from recstream.convert._files.split import find_split
from recstream.convert._report import Reports
from recstream.convert._segmentation.classes import MaskClasses
from recstream.convert._segmentation.listing import Pairs
from recstream.convert._segmentation.source import Segmentation

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import WithImagesAndClasses


@takes_storage_options
def segmentation(
    src: PathLike,
    out: PathLike,
    *,
    mask_dir: PathLike,
    mask_suffix: str | None = None,
    image_suffix: str | None = None,
    split: PathLike | None = None,
    labels: Labels | None = None,
    label_start: int | None = None,
    **options: Unpack[WithImagesAndClasses],
) -> Reports:
    """Writes the images under `src`, each with its class mask, as the dataset `out`.

    A mask is in `mask_dir`, which may be `src` itself, and is named after its image, with or
    without "_mask" at the end of the stem. `mask_suffix` states another such ending, and
    `image_suffix` one of the images. `split` keeps those that a list names: it is the list's name
    in VOC's `ImageSets/Segmentation`, or its path.

    Records have DeepLab's keys, `image/encoded` and `image/segmentation/class/encoded`. A mask
    keeps its indexes, and is turned and resized with its image.

    `labels` names the indexes, from `label_start` or 0. If Roboflow's `_classes.csv` is there, that
    names them, and `labels` gives each name another. With names, the report counts the records that
    have each class.

    `options` are those that converters share; see `help(recstream.convert)`.
    """
    request = Request.parse("segmentation", out, options, has_classes=True)
    images, masks = Scan(request.tree(src)), Scan(request.tree(mask_dir))
    classes, explorer = MaskClasses.of(masks.tree, labels, label_start, request), request.explorer
    members = None if split is None else find_split(split, explorer, images.root, "Segmentation")
    pairs = Pairs(images, masks, (image_suffix, mask_suffix), members)
    source = Segmentation(pairs, images.tree, masks.tree, classes, request)
    source.ignored = {**masks.ignored, **images.ignored}
    return run(source, request)
