"""A COCO instances file, to a dataset for detection."""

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
    """Writes the images and boxes of the COCO instances file `src` as the dataset `out`.

    `images` is the folder that the file names are relative to. The file is streamed. Records have
    the Object Detection API's keys, with `is_crowd` and `area` for each box, and
    `label_map.pbtxt` is written beside them.

    With `masks` and `keypoints`, each box has those too. `captions` is COCO's file of them for the
    same images. `normalized` says that coordinates are fractions of the image, and not pixels.

    Classes keep their category ids, unless `labels` gives each name another: a list numbered from
    `label_start` or 1, a `{name: id}` dict, or a file with a name on each line or a label map.
    A category with id 0 needs that if it has boxes, since 0 is the background to detectors.

    `options` are those that converters share; see `help(recstream.convert)`.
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
    columns = dict.fromkeys(file.image_keys, file.groups.__iter__)  # only `group_by` is asked for
    del file  # with its tables of ids
    source = Detection(annotations, classes, request, notes)
    source.columns, source.ignored, source.blames_images = columns, finder.ignored(), True
    if texts:
        source.add_captions(texts, str(texts.crc32c))
    del finder
    return run(source, request)


def _own_classes(path: Document, file: CocoFile, edit: Edit) -> Classes:
    categories = dict(file.categories)
    if 0 in categories and 0 not in file.used and len(categories) > 1:
        # Roboflow heads its categories with one that stands for the whole project.
        file.notes.append(
            f"the category {categories.pop(0)!r} has id 0 and no box, and is left out"
        )
    ids: dict[str, int] = {}
    for id_, name in categories.items():
        if edit(name) is None:
            ids.setdefault(name, -1)
            continue
        if not isinstance(id_, int) or not 0 < id_ < 2**63:
            why = "detectors take for the background" if id_ == 0 else "is no positive number"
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
