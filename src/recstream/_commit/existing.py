"""What is under a dataset's final names before a writer publishes."""

from __future__ import annotations

import errno
from collections.abc import Callable, Iterable

from recstream._commit.manifest import Manifest, MergedPart
from recstream._core.crc import crc32c
from recstream._io.folder import Folder
from recstream._io.names import OwnNames
from recstream._io.spelling import respelled
from recstream._message import OVERWRITE, REPLACE_IT
from recstream._wording import printable
from recstream.errors import CorruptDataError, ExistsError


class Existing:
    """Looking changes nothing.

    `is_data(name)` says whether a file is named as this dataset's data would be. Without it the
    output is a lone file, which replaces a dataset only if it replaces that dataset's data.
    """

    def __init__(
        self, folder: Folder, own: OwnNames, is_data: Callable[[str], bool] | None
    ) -> None:
        self.folder = folder
        self.own = own
        self.lone = is_data is None
        self.is_data = is_data or (lambda name: name == own.dataset)

    def files(self, replacing: bool, new: Iterable[str] = ()) -> list[str]:
        """What publishing would remove. Raises if that is anything, unless `replacing`.

        `new` are the names to be published, once they are known.
        """
        own = self.own
        folder = self.folder.snapshot()
        present = set(folder.names())
        old = present & {own.manifest, own.rejects} | set(filter(self.is_data, present))
        indexed = (name.removesuffix(".idx") for name in self.folder.names(own.indexes))
        old.update(own.index(name) for name in indexed if self.is_data(name))
        if old and not replacing:
            what = "already exists;"
            if own.manifest not in old:
                name = printable(min(old))
                what = f"has no manifest, but {name} has one of its names; move that away, or"
            raise self.refusal(f"{what} " + REPLACE_IT)
        listed = self._listed(own, borrowed=False)
        listed = {name for name in listed if name in present or folder.size(name) is not None}
        if attached := (listed & present) - old:
            listed -= attached & self.other_owners().keys()
        old = old & {own.dataset} if self.lone and own.dataset not in listed else old | listed
        for name in old:
            if folder.is_folder(name):
                raise self.refusal(f"needs the name of the folder {printable(name)}; move that")
            if name != own.dataset and OwnNames(name).manifest in present:
                raise self.refusal(
                    f"needs the name of {printable(name)}, a dataset of its own; remove that"
                )
        needed = [own.manifest, *filter(self.is_data, [own.dataset]), *new]
        for name, other in respelled(folder, present, needed).items():
            if other not in old:
                raise self.refusal(
                    f"needs the name {printable(name)}, which this file system takes for "
                    f"{printable(other)}; spell it that way, or choose another name"
                )
        return sorted(old)

    def merged_parts(self) -> list[MergedPart]:
        manifest = Manifest.read(self.folder, self.own)
        return manifest.parts if manifest and manifest.parts else []

    def checksum(self) -> int | None:
        """Of the manifest's bytes. It tells one dataset from another."""
        data = self.folder.read(self.own.manifest)
        return None if data is None else crc32c(data)

    def complete(self) -> Manifest | None:
        """The manifest, if there is one. Raises unless each of its files has its size."""
        contents, listed = Manifest.read(self.folder, self.own), self.folder.snapshot()
        for file in contents.files if contents else ():
            if (size := listed.size(file.name)) != file.size:
                what = "is missing" if size is None else f"has {size:,} of {file.size:,} bytes"
                raise CorruptDataError(
                    f"{printable(self.folder.path(file.name))} {what}, so its dataset is "
                    "damaged; restore it, or pass " + OVERWRITE + " to write it all again"
                )
        return contents

    def other_owners(self) -> dict[str, str]:
        """For each file that another dataset of the folder lists, that dataset's name."""
        others = {own for name in self.folder.names() if (own := OwnNames.marked_by(name))}
        return {
            name: own.dataset
            for own in sorted(others - {self.own}, key=lambda own: own.dataset)
            for name in self._listed(own)
        }

    def is_someones(self, name: str) -> bool:
        """Whether a file has that name, and no dataset of the folder has put it there."""
        if self.folder.size(name) is None:
            return False
        owners = filter(None, map(OwnNames.marked_by, self.folder.names()))
        return not any(name in self._listed(own, borrowed=False) for own in owners)

    def refusal(self, problem: str, code: int = errno.EEXIST) -> ExistsError:
        return ExistsError(code, f"{printable(self.folder.path(self.own.dataset))} " + problem)

    def _listed(self, own: OwnNames, borrowed: bool = True) -> set[str]:
        """The files of a manifest. If that is damaged, their names must tell."""
        try:
            contents = Manifest.read(self.folder, own)
        except CorruptDataError:
            return set()
        files = contents.files if contents else []
        return {file.name for file in files if borrowed or not file.borrowed}
