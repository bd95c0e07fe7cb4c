"""All the datasets of a folder, and the files that describe them together."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping

from recstream._commit.leftovers import Leftovers
from recstream._commit.manifest import Manifest
from recstream._commit.parts import Parts
from recstream._io.folder import Folder
from recstream._io.names import PARTS, OwnNames
from recstream.errors import CorruptDataError, VersionError


def manifests_in(folder: Folder) -> dict[str, Manifest]:
    """Returns the readable manifests by dataset name. On a local disk, the oldest is first."""
    folder, found = folder.snapshot(), []
    for name in folder.names():
        own = OwnNames.marked_by(name)
        if own and own.manifest == name and (identity := folder.identity(name)):
            with contextlib.suppress(CorruptDataError, VersionError):
                if manifest := Manifest.read(folder, own):
                    found.append((identity[1], own.dataset, manifest))
    return {name: manifest for _, name, manifest in sorted(found)}


def stored_format(folder: Folder, own: OwnNames) -> str | None:
    """Returns the format of the unfinished run, else of its parts, else of the dataset."""
    with contextlib.suppress(CorruptDataError, VersionError):
        for each in _runs_and_datasets(folder, own):
            if each and each.settings:
                return each.settings.format
    return None


def _runs_and_datasets(folder: Folder, own: OwnNames) -> Iterator[Leftovers | Manifest | None]:
    if folder.is_folder(own.staging):
        yield Leftovers.read(folder, own)
        names = Parts(folder, own).names()
        # The first part usually has the answer. If not, all parts have probably only just started,
        # and one listing shows that.
        yield from _runs_of_parts(folder, own, names[:1])
        if names[1:]:
            yield from _runs_of_parts(folder.snapshot(own.staged(PARTS)), own, names[1:])
    yield Manifest.read(folder, own)


def _runs_of_parts(
    folder: Folder, own: OwnNames, names: list[str]
) -> Iterator[Leftovers | Manifest | None]:
    parts = Parts(folder, own)
    for part in names:
        if folder.size(receipt := parts.receipt_name(part)) is not None:
            yield parts.receipt(receipt)
        for attempt in parts.attempts(part):
            yield Leftovers.read(folder, parts.own_of(part, attempt))


def rebuild(
    folder: Folder,
    look: Callable[[], dict[str, Manifest]],
    describe: Callable[[dict[str, Manifest]], Mapping[str, bytes | None]],
    staging: str = "",
) -> None:
    """Updates the files that describe the datasets that `look` finds. None content removes a file.

    No lock is needed, because every writer looks again after it writes, so the last of several
    racing writers leaves the right content. A file that is already correct is not rewritten,
    because its disk may be read-only. If the caller holds a `staging` folder, temporary files are
    created there, so that a kill leaves none in the output folder.
    """
    seen = None
    while seen != (seen := look()):
        for name, content in describe(seen).items():
            if content is None:
                folder.remove(name)
                if within := name.rpartition("/")[0]:
                    folder.remove_if_empty(within)
            elif folder.size(name) != len(content) or folder.read(name) != content:
                _replace(folder, name, content, staging)


def _replace(folder: Folder, name: str, content: bytes, staging: str) -> None:
    staged = f"{staging}/catalog" if staging else f"_{os.urandom(16).hex()}.tmp"
    if within := name.rpartition("/")[0]:
        folder.make(within)
    try:
        folder.replace(name, [content], through=staged)
    finally:
        folder.remove(staged)
