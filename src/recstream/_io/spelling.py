"""Most file systems of Windows and macOS take several spellings for one name."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Iterable

from recstream._io.folder import Folder


def respelled(folder: Folder, present: Collection[str], names: Iterable[str]) -> dict[str, str]:
    """For each of `names` that leads to a file which the folder lists otherwise, the listed name.

    `present` is that listing.
    """
    absent = {_folded(name): name for name in names if name not in present}
    alike = {absent[key]: name for name in present if absent and (key := _folded(name)) in absent}
    return {name: listed for name, listed in alike.items() if folder.size(name) is not None}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
