"""A folder of images, to a dataset for classification."""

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
    """Writes the images under `src`, a folder per class or a flat folder, as the dataset `out`.

    It may be a tar or a zip, and a class's folder may be a tar.

    `labels` fixes the classes and their ids: a list, a `{name: id}` dict, or a file with a name
    on each line or a label map. Without it they are the folders' names in order, 2 before 10.
    Lists are numbered from `label_start`, or 0. A flat folder has no labels unless
    `ground_truth` names a file with a line for each image.

    TFRecord and ArrayRecord get the keys of TensorFlow's `build_image_data.py`. WebDataset gets
    `jpg`, `cls` and `json`, and Parquet `image` and `label`. IDX and HDF5 get the fields
    `images` and `labels`. Images are raw and grey in IDX. In HDF5 they stay encoded, unless
    `size` is given: then they are raw and RGB.

    `options` are those that converters share; see `help(recstream.convert)`. A source with no
    images, or with a doubtful layout, raises a `ValueError`.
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
