"""Handles file systems that accept several spellings of a name, as most on Windows and macOS do."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Iterable

from recstream._io.folder import Folder


def respelled(folder: Folder, present: Collection[str], names: Iterable[str]) -> dict[str, str]:
    """Maps each of `names` that the folder lists under another spelling to the listed spelling.

    `present` is the folder's listing.
    """
    absent = {_folded(name): name for name in names if name not in present}
    alike = {absent[key]: name for name in present if absent and (key := _folded(name)) in absent}
    return {name: listed for name, listed in alike.items() if folder.size(name) is not None}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
