"""A folder of images, to a dataset for classification."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

from recstream.convert._classes.ids import Labels
from recstream.convert._engine import Request, run
from recstream.convert._files.paths import PathLike, absolute
from recstream.convert._files.scan import Scan
from recstream.convert._images.classification import Classification
from recstream.convert._images.folders import read_folder
from recstream.convert._report import Reports

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import WithImages

_LIKE_VOC = "the folder JPEGImages is taken for a class; for Pascal VOC's boxes, use `convert voc`"


def images(
    src: PathLike,
    out: PathLike,
    *,
    labels: Labels | None = None,
    label_start: int | None = None,
    ground_truth: PathLike | None = None,
    **options: Unpack[WithImages],
) -> Reports:
    """Writes the images under `src`, a folder per class or a flat folder, as the dataset `out`.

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
    request = Request.parse("images", out, options)
    image = request.image.field(request.format, request.format.conventions.described)
    classes = request.classes(labels, label_start)
    scan = Scan(absolute(src))
    listed = read_folder(scan, request.out, classes, label_start, ground_truth)
    source = Classification(listed, request.format, image)
    source.ignored, source.nested = scan.ignored, scan.nested
    if classes is None and any(folder.name == "JPEGImages" for folder in scan.folders):
        warnings.warn(_LIKE_VOC, RuntimeWarning, stacklevel=2)
    return run(source, request)
