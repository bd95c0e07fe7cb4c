"""Converts a COCO instances file to an object detection dataset."""

from __future__ import annotations

from typing import TYPE_CHECKING

from recstream._io.access import takes_storage_options
from recstream._message import LABELS, spelled
from recstream._wording import preview
from recstream.convert._boxes.detection import Detection
from recstream.convert._classes.ids import Classes, Labels
from recstream.convert._classes.names import Edit
from recstream.convert._coco.listing import CocoFile
from recstream.convert._coco.shapes import CocoShapes
from recstream.convert._engine import Request, run
from recstream.convert._files.explorer import Document
from recstream.convert._files.finder import Finder
from recstream.convert._files.paths import PathLike
from recstream.convert._files.scan import Scan
from recstream.convert._files.stamps import unchanged
from recstream.convert._report import Reports, some
from recstream.errors import SourceError, UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import WithImagesAndClasses


@takes_storage_options
def coco(
    src: PathLike,
    out: PathLike,
    *,
    images: PathLike,
    masks: bool = False,
    keypoints: bool = False,
    captions: PathLike | None = None,
    normalized: bool = False,
    labels: Labels | None = None,
    label_start: int | None = None,
    **options: Unpack[WithImagesAndClasses],
) -> Reports:
    """Converts a COCO instances file and its images to an object detection dataset.

    Each image becomes one record with the keys of TensorFlow's Object Detection API, plus
    `is_crowd` and `area` for each box. `label_map.pbtxt` is written beside the data. The JSON file
    is read as a stream.

        convert.coco("instances_val2017.json", "data/val", images="val2017")

    Args:
        src: The COCO instances file.
        out: The output path, as for `RecordWriter`.
        images: The folder or archive that the file names in `src` are relative to.
        masks: If True, writes a mask for each box, crowds included, from its polygons or its
            run-length encoding. Defaults to False.
        keypoints: If True, writes each box's keypoints, from a file such as
            `person_keypoints_train2017.json`. Defaults to False.
        captions: A COCO captions file with the same image ids. Each image's captions are written
            as the list `image/caption`. By default, no captions are written.
        normalized: If True, the coordinates of boxes, polygons and keypoints are fractions of the
            image's size. Defaults to False, which means pixels.
        labels: The classes and their ids: a list of names, a `{name: id}` dict, or the path of a
            label map or of a file with one name per line. Categories are matched by name. By
            default, classes keep their category ids. `labels` is required if a category with id 0
            has boxes, because detectors treat 0 as the background.
        label_start: The id of the first name in `labels`. Defaults to 1. Requires `labels`, and
            does not apply to a dict or a label map.
        **options: The shared converter options, including those for images and classes. See
            `help(recstream.convert)`.

    Returns:
        A `Report`. With `splits`, a dict that has a `Report` for each split name.

    Raises:
        SourceError: `src` is not a valid instances file, its category ids cannot be used, or the
            requested masks, keypoints or captions are missing.
        RecordError: An image is missing or unusable, and `on_error` is not `"skip"`.
        UsageError: An option is invalid, or the output format cannot hold boxes.
    """
    request = Request.parse("coco", out, options, has_classes=True)
    classes = request.classes(labels, label_start, usual=1)
    if classes is None and label_start is not None:
        raise UsageError(spelled("{label_start} needs {labels=FILE}, since COCO has its own ids"))
    explorer = request.explorer
    path, finder = explorer.regular_file(src), Finder(Scan(request.tree(images)))
    shapes = CocoShapes(explorer.scratch, masks, keypoints)
    with unchanged(path):
        file = CocoFile(
            path, finder, shapes, request.splitting.group_by if request.splitting else None
        )
    annotations, notes, texts = file.annotations, file.notes, None
    annotations.normalized = normalized
    if captions is not None:
        with unchanged(of_captions := explorer.regular_file(captions)):
            texts = file.captions_in(of_captions, explorer.scratch)
    classes = classes or _own_classes(path, file, request.edit)
    columns = dict.fromkeys(file.image_keys, file.groups.__iter__)  # only `group_by` is ever read
    del file  # frees its id tables
    source = Detection(annotations, classes, request, notes)
    source.columns, source.ignored, source.blames_images = columns, finder.ignored(), True
    if texts:
        source.add_captions(texts, str(texts.crc32c))
    del finder
    return run(source, request)


def _own_classes(path: Document, file: CocoFile, edit: Edit) -> Classes:
    categories = dict(file.categories)
    if 0 in categories and 0 not in file.used and len(categories) > 1:
        # Roboflow's first category stands for the whole project.
        file.notes.append(
            f"the category {categories.pop(0)!r} has id 0 and no box, and is left out"
        )
    ids: dict[str, int] = {}
    for id_, name in categories.items():
        if edit(name) is None:
            ids.setdefault(name, -1)
            continue
        if not isinstance(id_, int) or not 0 < id_ < 2**63:
            why = "detectors take for the background" if id_ == 0 else "is not a positive integer"
            fault = f"the category {name!r} has the id {preview(id_)}, which {why}"
        elif ids.setdefault(name, id_) != id_:
            fault = f"the categories {ids[name]} and {id_} are both named {name!r}"
        else:
            continue
        raise SourceError(
            f"{path}: {fault}. To number the classes from 1, put their names "
            f"({some(dict.fromkeys(categories.values()))}) in a file, one on each line, "
            "and pass " + LABELS + " for every split"
        )
    return Classes(ids, path.name, edit)
