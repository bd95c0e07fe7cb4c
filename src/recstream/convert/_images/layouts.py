"""Detects a folder whose layout suggests that the user needs a different converter."""

from __future__ import annotations

import os
import re

from recstream.convert._files.scan import Scan

_IMAGES = frozenset({"images", "image", "imgs", "img", "jpegimages"})
_MASKS = frozenset({"masks", "mask", "segmentationclass", "segmentations", "annotations", "labels"})

_VOC = "for Pascal VOC's boxes, use `convert voc`"
_YOLO = "for YOLO's boxes, use `convert yolo`"
_COCO = "for COCO's boxes, use `convert coco`"
_SEGMENTATION = "for images and their masks, use `convert segmentation`"
_SHARDS = "for the shards of a WebDataset, use `convert dataset` or `convert pairs`"
_SHARD = re.compile(r"(.*[-_])?[0-9]{5,6}")
_PAIRS = "for files that share a name with an image, use `convert pairs`"


def other_converter(scan: Scan) -> str | None:
    """Returns advice to use another converter, if the scanned files suggest one."""
    folders = {folder.name.lower(): folder for folder in scan.folders}
    suffixes, many = scan.suffixes, max(1, len(scan.names) // 2)
    has_a_folder_of_images = not _IMAGES.isdisjoint(folders)
    if "jpegimages" in folders or suffixes[b".xml"] >= many:
        return _VOC
    if has_a_folder_of_images and any(folders[name].images for name in _MASKS & folders.keys()):
        return _SEGMENTATION
    if sum(name[:-4].endswith(b"_mask") for name in scan.names) >= many:
        return _SEGMENTATION
    has_yaml = suffixes[b".yaml"] or suffixes[b".yml"]
    if suffixes[b".txt"] and (has_yaml or (has_a_folder_of_images and "labels" in folders)):
        return _YOLO
    if suffixes[b".json"] and has_a_folder_of_images and "annotations" in folders:
        return _COCO
    if len(scan.names) > 1 and max(suffixes[b".txt"], suffixes[b".json"]) >= max(2, many):
        return _PAIRS + ", or `convert yolo` if they hold its boxes"
    return None


def doubt(scan: Scan, has_own_classes: bool) -> str | None:
    """Returns a warning if the layout suits another converter.

    `has_own_classes` is True if the folder names are being used as the classes.
    """
    tars = [os.fsdecode(name) for name in scan.tree.tars]
    if has_own_classes and tars and all(map(_SHARD.fullmatch, tars)):
        return f"each tar is taken for a class, such as {tars[0]}; " + _SHARDS
    if (advice := other_converter(scan)) is None:
        return None
    name = next((folder.name for folder in scan.folders if folder.name.lower() in _IMAGES), None)
    if name is not None:
        return f"the folder {name} is taken for a class; {advice}" if has_own_classes else None
    if advice is _SEGMENTATION:
        return f"masks are written as if they were images; {advice}"
    return None if scan.folders and not has_own_classes else f"only images are written; {advice}"
