"""Inspects the files under a dataset's final names, before a writer publishes."""

from __future__ import annotations

import errno
from collections.abc import Callable, Collection, Iterable

from recstream._commit.adding import Adding, way_to_finish
from recstream._commit.manifest import Intent, Manifest, MergedPart
from recstream._core.crc import crc32c
from recstream._io.folder import Folder
from recstream._io.names import OwnNames
from recstream._io.spelling import respelled
from recstream._message import APPEND, OVERWRITE, REPLACE_IT, RESUME, reworded
from recstream._wording import printable
from recstream.errors import CorruptDataError, ExistsError


class Existing:
    """No method of this class changes any file.

    `is_data(name)` returns whether a file has the name of one of this dataset's data files. If it
    is None, the output is a single file with no manifest. Such a file replaces a dataset only if it
    replaces that dataset's data.
    """

    def __init__(
        self,
        folder: Folder,
        own: OwnNames,
        is_data: Callable[[str], bool] | None,
        adding: Adding | None = None,
    ) -> None:
        self.adding = adding
        self.folder = folder
        self.own = own
        self.lone = is_data is None
        self.is_data = is_data or (lambda name: name == own.dataset)

    def without_records(self) -> str:
        """The warning for a run that wrote no record."""
        return "no record was added" if self.base else "it has no records"

    def files(self, replacing: bool, new: Iterable[str] = ()) -> list[str]:
        """Returns the files that publishing would remove. Raises if any exist, unless `replacing`.

        `new` lists the names that will be published, once they are known.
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
                if self.adding:
                    raise self.refusal(
                        f"has no manifest, so {name} cannot be appended to; copy that file with "
                        "`recstream convert dataset` and append to the copy, or move it away"
                    )
                what = f"has no manifest, but the file {name} is in the way; move it, or"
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
                    f"needs the name {printable(name)}, which this file system treats as "
                    f"{printable(other)}; spell it that way, or choose another name"
                )
        return sorted(old)

    @property
    def base(self) -> Manifest | None:
        """The dataset that the run appends to."""
        return self.adding.base if self.adding else None

    def in_the_way(self, replacing: bool, new: Iterable[str] = ()) -> list[str]:
        """Like `files`, but the dataset being appended to is allowed, and must be unchanged."""
        if self.adding and self.checksum() != self.adding.intent.base:
            problem = "was changed by another writer during this run; run it again"
            raise self.refusal(problem, errno.EBUSY)
        if self.adding is None or self.adding.base is None:
            return self.files(replacing, new)
        listed = {self.own.manifest, *(file.name for file in self.adding.base.files)}
        if strays := set(self.files(True, new)) - listed:
            raise self.refusal(
                f"cannot be appended to, since {printable(min(strays))} is named like one of its "
                "files but is not in its manifest; move that file away"
            )
        return []

    def manifest(self) -> Manifest | None:
        """Reads the manifest. An append's base is not decoded again, since it may be very long."""
        if (data := self.folder.read(self.own.manifest)) is None:
            return None
        if self.adding and self.adding.base and crc32c(data) == self.adding.intent.base:
            return self.adding.base
        return Manifest.decode(data, self.own, self.folder.path(self.own.manifest))

    def merged_parts(self, intent: Intent | None) -> list[MergedPart]:
        manifest = self.manifest()
        return manifest.merged(intent)[0] if manifest else []

    def checksum(self) -> int | None:
        """Returns the checksum of the manifest's bytes, which identifies the dataset."""
        data = self.folder.read(self.own.manifest)
        return None if data is None else crc32c(data)

    def complete(self) -> Manifest | None:
        """Returns the manifest, if any. Raises if a file is missing or has the wrong size."""
        contents, listed = self.manifest(), self.folder.snapshot()
        for file in contents.files if contents else ():
            if (size := listed.size(file.name)) != file.size:
                what = "is missing" if size is None else f"has {size:,} of {file.size:,} bytes"
                anew = ", or pass " + OVERWRITE + " to write it all again"
                anew += f". If you meant to delete it, delete {printable(self.own.manifest)} too"
                raise CorruptDataError(
                    f"{printable(self.folder.path(file.name))} {what}, so its dataset is "
                    "damaged; restore it" + ("" if self.adding else anew)
                )
        return contents

    def resumable(self) -> Manifest | None:
        """Like `complete`, but raises if appends mean that no single run wrote the dataset."""
        manifest = self.complete()
        if manifest and any(each.intent.base is not None for each in manifest.additions or ()):
            raise self.refusal(
                "is complete and has been appended to, so it cannot be resumed; leave it as it "
                "is, or pass " + APPEND + " to add more"
            )
        return manifest

    def other_owners(self, but: Collection[str] = ()) -> dict[str, str]:
        """Maps each file that another dataset in the folder lists to that dataset's name."""
        others = {own for name in self.folder.names() if (own := OwnNames.marked_by(name))}
        return {
            name: own.dataset
            for own in sorted(others - {self.own}, key=lambda own: own.dataset)
            if own.dataset not in but
            for name in self._listed(own)
        }

    def is_someones(self, name: str) -> bool:
        """Whether a file with this name exists, and no dataset in the folder created it."""
        if self.folder.size(name) is None:
            return False
        owners = filter(None, map(OwnNames.marked_by, self.folder.names()))
        return not any(name in self._listed(own, borrowed=False) for own in owners)

    def refusal(
        self, problem: str, code: int = errno.EEXIST, as_it_is: bool = False
    ) -> ExistsError:
        path = printable(self.folder.path(self.own.dataset))
        return ExistsError(code, f"{path} " + (problem if as_it_is else self.advice(problem)))

    def advice(self, text: str) -> str:
        """Rewords advice for an append, where overwriting to start again would lose the dataset."""
        if self.adding is None:
            return text
        way = APPEND if self.adding.intent.id is None else way_to_finish(self.adding.intent)
        ways: dict[str, str] = {RESUME: way}
        if self.base:
            staging = printable(self.folder.path(self.own.staging))
            ways[OVERWRITE] = way + f" after removing {staging}"
        return reworded(text, ways.get)

    def _listed(self, own: OwnNames, borrowed: bool = True) -> set[str]:
        """Returns the files in a manifest. If it is damaged, callers must rely on file names."""
        try:
            contents = self.manifest() if own == self.own else Manifest.read(self.folder, own)
        except CorruptDataError:
            return set()
        files = contents.files if contents else []
        return {file.name for file in files if borrowed or not file.borrowed}
