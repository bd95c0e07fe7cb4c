"""Converts a folder of images to a classification dataset."""

from __future__ import annotations

from typing import TYPE_CHECKING

from recstream._io.access import takes_storage_options
from recstream._wording import printable
from recstream._writer.caller import warner
from recstream.convert._classes.ids import Labels
from recstream.convert._engine import Request, run
from recstream.convert._files.paths import PathLike
from recstream.convert._images.classification import Classification
from recstream.convert._images.folders import read_folder, scan_of
from recstream.convert._images.ground_truth import GroundTruth
from recstream.convert._images.layouts import doubt
from recstream.convert._report import Reports

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import WithImagesAndClasses


@takes_storage_options
def images(
    src: PathLike,
    out: PathLike,
    *,
    labels: Labels | None = None,
    label_start: int | None = None,
    ground_truth: PathLike | None = None,
    **options: Unpack[WithImagesAndClasses],
) -> Reports:
    """Converts a folder of images to a classification dataset, with one record per image.

    The keys depend on the output format:

    - TFRecord and ArrayRecord use the keys of TensorFlow's `build_image_data.py`.
    - WebDataset uses `jpg`, `cls` and `json`.
    - Parquet uses `image` and `label`.
    - IDX and HDF5 use `images` and `labels`. By default, IDX stores raw grey pixels. HDF5 stores
      the encoded files, or raw RGB pixels if `size` is given.

    For example:

        convert.images("photos", "data/train", max_side=512)

    Args:
        src: A folder with one subfolder or tar per class, or a flat folder of images. It may be a
            tar or a zip.
        out: The output path, as for `RecordWriter`.
        labels: The classes and their ids: a list of names, a `{name: id}` dict, or the path of a
            label map or of a file with one name per line. By default, the classes are the folder
            names in sorted order, with 2 before 10.
        label_start: The id of the first class. Defaults to 0. Does not apply to a dict or a label
            map.
        ground_truth: For a flat folder, a file with one line per image that gives its class. By
            default, the images of a flat folder have no labels.
        **options: The shared converter options, including those for images and classes. See
            `help(recstream.convert)`.

    Returns:
        A `Report`. With `splits`, a dict that has a `Report` for each split name.

    Raises:
        SourceError: The source has no images or an ambiguous layout, or `labels` or
            `ground_truth` does not match it.
        RecordError: An image is unusable, and `on_error` is not `"skip"`.
        UsageError: An option is invalid, or does not apply to the layout of `src`.
    """
    request = Request.parse("images", out, options, has_classes=True)
    image = request.image.field(request.format, request.format.conventions.described)
    classes = request.classes(labels, label_start)
    scan = scan_of(src, request, classes)
    truth = None if ground_truth is None else GroundTruth(request.explorer.document(ground_truth))
    listed = read_folder(scan, request, classes, label_start, truth)
    source = Classification(listed, request.format, image)
    source.ignored, source.nested = scan.ignored, scan.nested
    if truth is None and (warning := doubt(scan, has_own_classes=classes is None)):
        warner()(printable(warning))
    return run(source, request)
