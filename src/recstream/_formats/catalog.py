"""The files with which a consumer reads all of a folder.

They describe several datasets, so they belong to no manifest, and are derived from all.
"""

from __future__ import annotations

import abc
import errno
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from recstream._commit.catalog import manifests_in, rebuild
from recstream._commit.manifest import DATA, Entry, Manifest
from recstream._fields.specs import declaration
from recstream._formats import FORMATS
from recstream._formats.resolving import split_name
from recstream._formats.snippet import literal
from recstream._io.folder import Folder
from recstream._io.names import OwnNames
from recstream._message import listed
from recstream._wording import printable
from recstream.errors import ExistsError, UsageError

Declared = Mapping[str, Any]  # a schema, as a writer takes it


@dataclass(frozen=True)
class Split:
    """A dataset, as one of those in its folder."""

    dataset: str  # the last part of the writer's path
    format: str
    schema: Declared | None
    manifest: Manifest | None = None  # once it is published

    @classmethod
    def of(cls, dataset: str, manifest: Manifest) -> Split:
        spec = manifest.settings.schema
        return cls(dataset, manifest.settings.format, declaration(spec) if spec else None, manifest)

    @property
    def name(self) -> str:
        """Without a format's suffix."""
        return split_name(self.dataset, FORMATS[self.format])[1]

    @property
    def shards(self) -> list[Entry]:
        return self.manifest.with_role(DATA) if self.manifest else []

    @property
    def records(self) -> int:
        return self.manifest.counts.records if self.manifest else 0


class Catalog(abc.ABC):
    """A subclass has `describe` and `own_files`. A file that is not its own is never replaced."""

    reader: ClassVar[str]  # as `for_readers` has it
    title: ClassVar[str]
    follows_additions: ClassVar[bool] = True
    is_edited: ClassVar[bool] = False  # whether users have good reasons to keep files of their own
    way_out: ClassVar[str] = "move it away"  # for such a file

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._left_out: dict[str, str] = {}

    @abc.abstractmethod
    def describe(self, splits: list[Split]) -> dict[str, bytes]:
        """The files, in the order in which to write them. There is one split or more, by age.

        It is also given one with no manifest, and then only the files' names count.
        """

    @abc.abstractmethod
    def own_files(self) -> list[str]:
        """The files in the folder whose content shows that `describe` gave them."""

    def remains(self, name: str) -> bytes | None:
        """What a user has added to one of its files, once that has nothing to describe."""
        return None

    def loading(self, split: Split) -> str | None:
        """The lines with which the consumer loads it. Text enters them through `literal`."""
        return None

    def check(self, split: Split, compression: str | None) -> None:
        """Refuses a dataset that the consumer could not read. It looks at no file.

        A schema that is inferred is None at first, and is checked with the first record.
        """
        return

    def doubt(self, split: Split) -> str | None:
        """What to warn of, for a dataset with a schema."""
        return None

    def conflict(self, split: Split, other: Split) -> str | None:
        """Why it cannot list both, as words that follow the first one's name."""
        if split.name == other.name:
            return f"would be the same {self.title} split as {other.dataset}"
        return None

    def is_wanted(self, manifest: Manifest) -> bool:
        return self.reader in manifest.settings.readers

    @property
    def option(self) -> str:
        """That asks for it."""
        return listed("for_readers", [self.reader])

    def require_fit(self, split: Split, compression: str | None) -> None:
        """As `check`, and it also refuses a new dataset for what else is in the folder."""
        self.check(split, compression)
        if conflict := self._conflict(split, self.splits()):
            raise UsageError(conflict)
        for name in self._in_the_way(self.describe([split])):
            reason = (
                self.option + f" would replace this file; {self.way_out}, or use another folder"
            )
            raise ExistsError(errno.EEXIST, reason, self.folder.path(name))

    def splits(self) -> list[Split]:
        """Those that have asked for it and are whole, oldest first."""
        return [Split.of(*each) for each in self._listed().items()]

    def update(self, staging: str = "") -> dict[str, str]:
        """Brings the files up to date. Returns why each dataset that they leave out is left out."""
        rebuild(self.folder, self._listed, self._changes, staging)
        return self._left_out

    def stale(self) -> tuple[list[str], dict[str, str]]:
        """The files that `update` would change, and what it would return."""
        changes = self._changes(self._listed()).items()
        return [name for name, new in changes if self.folder.read(name) != new], self._left_out

    def read(self, name: str) -> bytes:
        """Nothing, unless it is a regular file that may be read."""
        with suppress(PermissionError):
            return (self.folder.read(name) if self.folder.size(name) else None) or b""
        return b""

    def _listed(self) -> dict[str, Manifest]:
        found = manifests_in(folder := self.folder.snapshot())
        return {
            name: manifest
            for name, manifest in found.items()
            if self.is_wanted(manifest)
            and manifest.settings.format in FORMATS
            and manifest.with_role(DATA)
            and all(folder.size(file.name) == file.size for file in manifest.with_role(DATA))
        }

    def _changes(self, found: dict[str, Manifest]) -> dict[str, bytes | None]:
        """Leaves out a dataset that has raced with an older one, and conflicts with it."""
        splits: list[Split] = []
        self._left_out = {}
        for split in (Split.of(*each) for each in found.items()):
            if conflict := self._conflict(split, splits):
                self._left_out[split.dataset] = conflict
            else:
                splits.append(split)
        files = self.describe(splits) if splits else {}
        if others := self._in_the_way(files):
            path = printable(self.folder.path(others[0]))
            reason = (
                f"{path} is not as recstream wrote it, and is left alone; {self.way_out}, and "
                "run `recstream merge` on the dataset"
            )
            self._left_out |= dict.fromkeys((split.dataset for split in splits), reason)
            files = {}
        return {**{n: self.remains(n) for n in self.own_files() if n not in files}, **files}

    def _in_the_way(self, files: Mapping[str, bytes]) -> list[str]:
        """Ours are looked for last, since another writer may be making them."""
        there = [
            name for name in files if self.folder.identity(name) or self.folder.is_folder(name)
        ]
        own = self.own_files() if there else []
        return [name for name in there if name not in own and self.read(name) != files[name]]

    def _conflict(self, split: Split, others: list[Split]) -> str | None:
        for other in others:
            if other.dataset != split.dataset and (problem := self.conflict(split, other)):
                path = self.folder.path(split.dataset)
                return printable(
                    f"{path} " + problem + ". Remove one of them, or use another folder"
                )
        return None


def dali_files(folder: Folder, split: Split) -> str | None:
    """Lines that set `files` and `indexes`, if the dataset is local and has DALI's index."""
    is_indexed = split.manifest and split.manifest.settings.options.get("index")
    if not (is_indexed and split.schema) or "://" in folder.path():
        return None
    indexes = literal(folder.path(OwnNames(split.dataset).indexes))
    return (
        "from pathlib import Path\nfrom nvidia.dali import fn\n"
        f'indexes = sorted(map(str, Path({indexes}).glob("*.idx")))\n'
        "files = [str(Path(index).parents[1] / Path(index).stem) for index in indexes]"
    )
