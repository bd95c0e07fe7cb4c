"""Converts a folder of images and a folder of class masks to a semantic segmentation dataset."""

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
    """Converts images and their class masks to a semantic segmentation dataset.

    A mask is an image in which each pixel's value is a class index. Records use DeepLab's keys,
    including `image/encoded` and `image/segmentation/class/encoded`. A mask keeps its indexes, and
    is rotated and resized with its image. If the classes have names, the report counts the records
    that contain each class.

        convert.segmentation("scenes/images", "data/train", mask_dir="scenes/masks")

    Args:
        src: The folder or archive of the images.
        out: The output path, as for `RecordWriter`.
        mask_dir: The folder or archive of the masks, each named after its image. It may be `src`
            itself, as in Roboflow's export.
        mask_suffix: The text at the end of each mask's stem, such as `"-gt"` for `1-gt.png`. By
            default, `"_mask"` and no suffix are both tried.
        image_suffix: The text at the end of each image's stem that its mask does not have, such
            as Cityscapes' `"_leftImg8bit"`. By default, there is none.
        split: Writes only the images in one list. Pass the list's name in VOC's
            `ImageSets/Segmentation`, such as `"val"`, or its path. By default, all images that
            have a mask are written.
        labels: The names of the mask indexes: a list of names, a `{name: id}` dict, or the path of
            a label map or of a file with one name per line. If Roboflow's `_classes.csv` is with
            the masks, that file names the indexes, and `labels` gives each name a new index.
            Without either, the indexes have no names.
        label_start: The index of the first name in `labels`. Defaults to 0. Does not apply to a
            dict or a label map.
        **options: The shared converter options, including those for images and classes. See
            `help(recstream.convert)`.

    Returns:
        A `Report`. With `splits`, a dict that has a `Report` for each split name.

    Raises:
        SourceError: No mask matches an image, or `_classes.csv` is invalid or has a class that is
            not in `labels`.
        RecordError: A mask has no image, or a mask or an image is unusable, and `on_error` is not
            `"skip"`.
        UsageError: An option is invalid, or needs class names that were not given.
    """
    request = Request.parse("segmentation", out, options, has_classes=True)
    images, masks = Scan(request.tree(src)), Scan(request.tree(mask_dir))
    classes, explorer = MaskClasses.of(masks.tree, labels, label_start, request), request.explorer
    members = None if split is None else find_split(split, explorer, images.root, "Segmentation")
    pairs = Pairs(images, masks, (image_suffix, mask_suffix), members)
    source = Segmentation(pairs, images.tree, masks.tree, classes, request)
    source.ignored = {**masks.ignored, **images.ignored}
    return run(source, request)
