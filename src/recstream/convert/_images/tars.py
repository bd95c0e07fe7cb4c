"""Treats the tars in a local folder as subfolders, as needed for ImageNet's 1,000 class tars."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from recstream._formats.archives.base import ARCHIVE_NAME, PLAIN_TAR_NAME
from recstream._message import LABELS
from recstream._wording import printable
from recstream._writer.caller import warner
from recstream.convert._engine import Request
from recstream.convert._files.archive import Archive
from recstream.convert._files.explorer import CLUTTER, Is, Tree
from recstream.convert._files.scan import IMAGES, Kind, Scan
from recstream.convert._report import some


def open_tars(
    tree: Tree, request: Request, is_wanted: Callable[[str], bool], kind: Kind = IMAGES
) -> None:
    """Makes `tree` read the tars that `is_wanted` selects, or all tars if it has no other inputs.

    A tar that has already been unpacked beside itself is not read.
    """
    if tree.archive is not None:
        return
    # Tars that this conversion writes as output are not inputs.
    beside = (out for out in request.outs if out.local and out.local.parent == tree.path)
    own = tuple(Path(out.name).stem + end for out in beside for end in "-.")
    tars, folders, has_images = {}, set(), False
    for entry, what in tree.entries(b""):
        if CLUTTER.fullmatch(entry):
            continue
        if what is Is.FOLDER:
            folders.add(os.fsdecode(entry))
        elif not (suffix := ARCHIVE_NAME.search(entry)):
            has_images = has_images or bool(IMAGES.pattern.search(entry))
        elif what is Is.FILE and not os.fsdecode(entry).startswith(own):
            tars[tree.path / os.fsdecode(entry)] = os.fsdecode(entry[: suffix.start()])
    if not tars:
        return

    def count(tree: Tree) -> int:
        return len(Scan(tree, kind).names)

    are_all = not has_images and not any(count(Tree(tree.path / name)) for name in folders)
    unread, unfinished, opened = [], [], {}
    for path, name in sorted(tars.items()):
        if not (PLAIN_TAR_NAME.search(os.fsencode(path)) and (are_all or is_wanted(name))):
            unread += [path.name] if name not in folders and (folders or not has_images) else []
            continue
        archive = Archive(path, request.explorer.scratch, is_a_folder=True)
        if name not in folders or not (unpacked := count(Tree(tree.path / name))):
            opened[os.fsencode(name)] = archive
        elif unpacked < (packed := count(Tree(path, archive))):
            unfinished.append(f"{name} ({unpacked:,} of {packed:,})")
    tree.tars = opened
    if unread and kind is IMAGES:
        _warn(
            f"these archives are not read: {some(unread)}. If they are classes, the other "
            "classes' ids are shifted; unpack them, or name all classes with " + LABELS
        )
    if unfinished:
        _warn(
            f"these folders have fewer files than the tars beside them: {some(unfinished)}. "
            "Remove such a folder to have its tar read"
        )


def _warn(text: str) -> None:
    warner()(printable(text))
