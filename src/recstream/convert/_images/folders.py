"""Finds each image's class from the folder layout. Raises if the layout is ambiguous."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from recstream._message import LABELS, Option
from recstream._wording import counted
from recstream.convert._classes.ids import Classes
from recstream.convert._classes.names import clean
from recstream.convert._engine import Output, Request
from recstream.convert._files.paths import PathLike
from recstream.convert._files.scan import Kind, Scan, Subfolder
from recstream.convert._files.stamps import unchanged
from recstream.convert._images.classification import Labelled
from recstream.convert._images.ground_truth import GroundTruth
from recstream.convert._images.layouts import other_converter
from recstream.convert._images.tars import open_tars
from recstream.convert._report import some
from recstream.errors import SourceError, UsageError

_SYNSET = re.compile(r"n[0-9]{8}")
_SPLITS = frozenset(
    {"train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing"}
)


def scan_of(
    src: PathLike, request: Request, classes: Classes | None, beside: Kind | None = None
) -> Scan:
    """Scans a folder in which each class is a subfolder or a tar."""

    known = set(map(clean, classes.unedited if classes else ()))

    def is_a_class(name: str) -> bool:
        return clean(name) in known or _SYNSET.fullmatch(name) is not None

    tree = request.explorer.tree(request.explorer.root(src, is_a_class))
    open_tars(tree, request, is_a_class)
    return Scan(tree, beside=beside)


def read_folder(
    scan: Scan,
    request: Request,
    classes: Classes | None,
    start: int | None,
    ground_truth: GroundTruth | None,
) -> Labelled:
    if not scan.names:
        raise scan.nothing_found()
    filled = [folder for folder in scan.folders if folder.images]
    if filled and ground_truth is not None:
        raise UsageError(
            Option("ground_truth")
            + f" is for a flat folder, but {scan.root} has images in folders: {_listed(filled)}"
        )
    if filled:
        if classes is None:
            _refuse_doubt(scan, filled)
            names = [
                folder.name for folder in scan.folders if _is_class(folder, scan.root, request.out)
            ]
            classes = Classes.found(names, start or 0, request.edit)
        return _by_folder(scan, filled, classes)
    if ground_truth is not None:
        with unchanged(ground_truth.path):
            truth = ground_truth.read(scan, classes, start or 0, request.edit)
        return Labelled(scan.tree, scan.names, scan.loose, *truth)
    if classes is not None or start is not None:
        raise UsageError(
            f"{scan.root} has no class folders, so its images have no labels. "
            "Give their classes with " + Option("ground_truth", "FILE")
        )
    return Labelled(scan.tree, scan.names, scan.loose)


def _by_folder(scan: Scan, filled: list[Subfolder], classes: Classes) -> Labelled:
    labels = np.zeros(len(scan.names), np.int64)
    for folder in filled:
        id_ = classes.require(folder.name, str(scan.root / folder.name))
        labels[folder.images.start : folder.images.stop] = id_
    scan.ignore("images outside the class folders", (scan.names[i] for i in scan.loose))
    return Labelled(scan.tree, scan.names, range(len(scan.loose), len(scan.names)), classes, labels)


def _is_class(folder: Subfolder, root: Path, out: Output) -> bool:
    """An empty folder counts as a class, so that splits with the same folders get the same ids."""
    if folder.images:
        return True
    return not folder.has_other_files and not out.is_below(root / folder.name)


def _refuse_doubt(scan: Scan, filled: list[Subfolder]) -> None:
    """Raises `SourceError` if the layout suggests that the folders are not the classes."""
    if scan.loose:
        raise SourceError(
            f"{scan.root} has both {counted(len(scan.loose), 'image')} with no class (such as "
            f"{scan.names.text(0)}) and folders of images ({_listed(filled)}). Move one or the "
            "other away, or name the classes with "
            + LABELS
            + " to convert the folders alone"
            + _other_advice(scan)
        )
    deep = [folder for folder in filled if folder.nested == len(folder.images)]
    splits = [folder for folder in deep if folder.name.lower() in _SPLITS]
    if splits or len(deep) == len(filled):
        example = Path(scan.names.text((splits or deep)[0].images[0]))
        raise SourceError(
            f"looked for images in the subfolders of {scan.root}, but found them deeper, such as "
            f"{example}. Did you mean {scan.root / example.parent.parent}? If the classes really "
            f"are {_listed(filled)}, name them with " + LABELS + _other_advice(scan)
        )


def _other_advice(scan: Scan) -> str:
    return f". Or, {advice}" if (advice := other_converter(scan)) else ""


def _listed(folders: list[Subfolder]) -> str:
    return some([folder.name for folder in folders])
