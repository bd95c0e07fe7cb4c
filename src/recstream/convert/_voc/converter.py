"""Converts Pascal VOC XML files and their images to an object detection dataset."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from recstream._io.access import takes_storage_options
from recstream._message import spelled
from recstream.convert._boxes.detection import Detection
from recstream.convert._classes.ids import Classes, Labels
from recstream.convert._engine import Request, run
from recstream.convert._files.explorer import Explorer
from recstream.convert._files.paths import PathLike
from recstream.convert._files.scan import IMAGES, XML, Scan
from recstream.convert._files.split import find_split, read_split
from recstream.convert._files.stamps import unchanged
from recstream.convert._report import Reports
from recstream.convert._voc.listing import VocListing
from recstream.errors import SourceError

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import WithImagesAndClasses

_FIRST_LABEL = 1
_MARKED = "every image in the split's list is written, whether it is marked 1, 0 or -1"


@takes_storage_options
def voc(
    src: PathLike,
    out: PathLike,
    *,
    images: PathLike | None = None,
    split: PathLike | None = None,
    normalized: bool = False,
    labels: Labels | None = None,
    label_start: int | None = None,
    **options: Unpack[WithImagesAndClasses],
) -> Reports:
    """Converts Pascal VOC annotations and their images to an object detection dataset.

    Each XML file becomes one record with the keys of TensorFlow's Object Detection API, plus
    `difficult`, `truncated` and `view` for each box. `label_map.pbtxt` is written beside the data.
    The report lists each box that was repaired or dropped, and each image without an XML file.

        convert.voc("VOC2012", "data/train", split="train")

    Args:
        src: A VOC root folder, which contains `Annotations` and `JPEGImages`, or any folder of XML
            files. It may be an archive.
        out: The output path, as for `RecordWriter`.
        images: The folder or archive of the images. By default, they are looked for under `src`.
        split: Writes only the images in one list. Pass the list's name in `ImageSets/Main`, such
            as `"train"`, or its path. By default, all annotated images are written.
        normalized: If True, coordinates are fractions of the image's size. Defaults to False,
            which means pixels.
        labels: The classes and their ids: a list of names, a `{name: id}` dict, or the path of a
            label map or of a file with one name per line. By default, the classes are the sorted
            names from all XML files, including those outside `split`.
        label_start: The id of the first class. Defaults to 1. Does not apply to a dict or a label
            map.
        **options: The shared converter options, including those for images and classes. See
            `help(recstream.convert)`.

    Returns:
        A `Report`. With `splits`, a dict that has a `Report` for each split name.

    Raises:
        SourceError: The source has no XML files or no images, or no XML file matches an image.
        RecordError: An XML file is malformed or has no image, or an image is unusable, and
            `on_error` is not `"skip"`.
        UsageError: An option is invalid, or the output format cannot hold boxes.
    """
    request = Request.parse("voc", out, options, has_classes=True)
    classes = request.classes(labels, label_start, _FIRST_LABEL)
    explorer = request.explorer
    root = explorer.root(src)
    xml, pictures = _scans(explorer, root, None if images is None else explorer.root(images))
    members = None
    if split is not None:
        with unchanged(path := find_split(split, explorer, root, "Main")):
            members = read_split(path, xml.names, "XML file")
    listing = VocListing(root, xml, pictures, members, all_classes=classes is None)
    annotations = listing.annotations
    annotations.normalized = normalized
    if not listing.class_names and classes is None and annotations.errors:
        index, reason = next(iter(annotations.errors.items()))
        raise SourceError(f"{root / annotations.origin(index)}: {reason}")
    start = _FIRST_LABEL if label_start is None else label_start
    classes = classes or Classes.found(listing.class_names, start, request.edit)
    notes = listing.notes + ([_MARKED] if members and members.marked else [])
    source = Detection(annotations, classes, request, notes)
    source.ignored = {**xml.ignored, **pictures.ignored} if xml.root != root else pictures.ignored
    return run(source, request)


def _scans(explorer: Explorer, src: Path, images: Path | None) -> tuple[Scan, Scan]:
    """Finds and scans the XML files and the images."""
    folder = explorer.child(src, "annotations")
    if folder is None and (deeper := _root_below(explorer, src)):
        raise SourceError(f"{src} is not a VOC root. Did you mean {deeper}?")
    xml = Scan(explorer.tree(folder or src), XML, IMAGES)
    if not xml.names:
        is_in_a_root = folder is None and explorer.is_folder(src.parent / "Annotations")
        raise xml.nothing_found(f"Did you mean {src.parent}?" if is_in_a_root else "")
    if images is None and folder is not None:
        images = explorer.child(src, "jpegimages", "images")
    pictures = Scan(explorer.tree(images or src), beside=XML)
    if not pictures.names:
        is_in_a_root = src.name == "Annotations" and explorer.is_folder(src.parent / "JPEGImages")
        or_the_root = f", or convert {src.parent}" if is_in_a_root and images is None else ""
        raise pictures.nothing_found(spelled("Give their folder with {images=DIR}") + or_the_root)
    xml.tree.set_aside(xml.names)
    return xml, pictures


def _root_below(explorer: Explorer, src: Path) -> Path | None:
    """Looks for a VOC root one or two folders below `src`, unless `src` itself has XML files."""
    if any(XML.pattern.search(name) for name, _ in explorer.tree(src).entries(b"")):
        return None
    folders = [src]
    for _ in range(2):
        folders = [child for folder in folders for child in explorer.folders_in(folder)]
        if roots := [each for each in folders if explorer.is_folder(each / "Annotations")]:
            return roots[0]
    return None
