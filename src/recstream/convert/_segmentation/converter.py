"""A folder of images and one of class masks, to a dataset for semantic segmentation."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from recstream._message import LABELS
from recstream.convert._classes.ids import Classes, Labels
from recstream.convert._classes.names import Edit, clean
from recstream.convert._engine import Request, run
from recstream.convert._files.explorer import Document
from recstream.convert._files.paths import PathLike
from recstream.convert._files.scan import Scan
from recstream.convert._files.split import find_split
from recstream.convert._files.stamps import unchanged
from recstream.convert._files.text import lines
from recstream.convert._report import Reports
from recstream.convert._segmentation.listing import Pairs
from recstream.convert._segmentation.source import Segmentation
from recstream.errors import SourceError, UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import WithImagesAndClasses

_ROBOFLOWS = "_classes.csv"
_CELLS = re.compile(r'"?[\t;]"?|\A"|"\Z')
_INDEX = re.compile(r"([0-9]{1,5})(?:[.,]0*)?")
_HEADING = re.compile(r"class|name|label", re.IGNORECASE)


def segmentation(
    src: PathLike,
    out: PathLike,
    *,
    mask_dir: PathLike,
    mask_suffix: str | None = None,
    split: PathLike | None = None,
    labels: Labels | None = None,
    label_start: int | None = None,
    **options: Unpack[WithImagesAndClasses],
) -> Reports:
    """Writes the images under `src`, each with its class mask, as the dataset `out`.

    A mask is in `mask_dir`, which may be `src` itself, and is named after its image, with or
    without "_mask" at the end of the stem. `mask_suffix` states another such ending. `split` keeps
    those that a list names: it is the list's name in VOC's `ImageSets/Segmentation`, or its path.

    Records have DeepLab's keys, `image/encoded` and `image/segmentation/class/encoded`. A mask
    keeps its indexes, and is turned and resized with its image.

    `labels` names the indexes, from `label_start` or 0, as Roboflow's `_classes.csv` does if it is
    there. The report then counts the records with each class, and one that is dropped becomes 0.

    `options` are those that converters share; see `help(recstream.convert)`.
    """
    request = Request.parse("segmentation", out, options, has_classes=True)
    classes, explorer = request.classes(labels, label_start), request.explorer
    images, masks = Scan(request.tree(src)), Scan(request.tree(mask_dir))
    if classes is None and (table := masks.tree.document(_ROBOFLOWS.encode())).is_file():
        classes = _classes_in(table, request.edit)
    if classes is None and (request.edit or label_start is not None):
        raise UsageError("a mask's indexes have no names; give them with " + LABELS)
    members = None if split is None else find_split(split, explorer, images.root, "Segmentation")
    pairs = Pairs(images, masks, mask_suffix, members)
    source = Segmentation(pairs, images.tree, masks.tree, classes, request)
    source.ignored = {**masks.ignored, **images.ignored}
    return run(source, request)


def _classes_in(table: Document, edit: Edit) -> Classes:
    """Its rows are an index and a name, below a heading."""
    ids: dict[str, int] = {}
    has_begun = False
    with unchanged(table):
        for number, line in lines(table):
            if not (cells := [cell for cell in map(clean, _CELLS.split(line)) if cell]):
                continue
            index = _INDEX.fullmatch(cells[0])
            if not (has_begun or index):
                has_begun = _HEADING.fullmatch(cells[-1]) is not None
            elif (
                index
                and len(cells) == 2
                and cells[1] not in ids
                and int(index[1]) not in ids.values()
            ):
                has_begun, ids[cells[1]] = True, int(index[1])
            else:
                problem = "expected a new index and a new name; correct it, or pass " + LABELS
                raise SourceError(f"{table}, line {number}: " + problem)
    if not ids:
        raise SourceError(
            f"{table} has no row of an index and a name; correct it, or pass " + LABELS
        )
    return Classes(ids, table.name, edit)
