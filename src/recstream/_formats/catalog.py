"""Catalogs: the sidecar files that let a loader read all the datasets in a folder.

These files describe several datasets, so no manifest lists them. They are derived from all the
manifests in the folder.
"""

from __future__ import annotations

import abc
import errno
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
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

Declared = Mapping[str, Any]  # a schema, in the form that a writer accepts
_NUMBERED = re.compile(r"(.*-)([0-9]{5,})(-of-[0-9]{5,}[^-]*)", re.DOTALL)


@dataclass(frozen=True)
class Split:
    """A dataset, seen as one of the splits in its folder."""

    dataset: str  # the last part of the writer's path
    format: str
    schema: Declared | None
    manifest: Manifest | None = None  # None until the dataset is published

    @classmethod
    def of(cls, dataset: str, manifest: Manifest) -> Split:
        spec = manifest.settings.schema
        return cls(dataset, manifest.settings.format, declaration(spec) if spec else None, manifest)

    @property
    def name(self) -> str:
        """The dataset's name without the format's suffix."""
        return split_name(self.dataset, FORMATS[self.format])[1]

    @property
    def shards(self) -> list[Entry]:
        return self.manifest.with_role(DATA) if self.manifest else []

    @property
    def records(self) -> int:
        return self.manifest.counts.records if self.manifest else 0

    def numbered_runs(self) -> Iterator[tuple[str, list[str], str]]:
        """Yields the prefix, numbers and suffix of each run of names that differ only in number.

        A name with no shard number is all prefix, and its number is empty.
        """
        named = (_NUMBERED.fullmatch(each.name) or ("", each.name, "", "") for each in self.shards)
        for (start, end), run in groupby(named, lambda parts: (parts[1], parts[3])):
            yield start, [parts[2] for parts in run], end


class Catalog(abc.ABC):
    """Maintains one loader's sidecar files. It never replaces a file that it did not write.

    A subclass implements `describe` and `own_files`.
    """

    reader: ClassVar[str]  # the loader's name in `for_readers`
    title: ClassVar[str]
    follows_additions: ClassVar[bool] = True
    is_edited: ClassVar[bool] = False  # whether users commonly have their own file of the same name
    way_out: ClassVar[str] = "move it away"  # the advice for a user's file that is in the way

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._left_out: dict[str, str] = {}

    @abc.abstractmethod
    def describe(self, splits: list[Split]) -> dict[str, bytes]:
        """Returns the files' contents by name, in the order in which to write them.

        `splits` has at least one split, oldest first. This is also called with a split that has no
        manifest yet, and then only the names of the files are used.
        """

    @abc.abstractmethod
    def own_files(self) -> list[str]:
        """Lists the files in the folder whose contents show that `describe` produced them."""

    def remains(self, name: str) -> bytes | None:
        """Returns what to keep of a file that has no splits left: the user's additions, if any."""
        return None

    def loading(self, split: Split) -> str | None:
        """Returns code that loads `split` in this loader. Pass all text through `literal`."""
        return None

    def check(self, split: Split, compression: str | None) -> None:
        """Raises if the loader could not read the dataset. Reads no files.

        An inferred schema is None at first, and is checked again with the first record.
        """
        return

    def doubt(self, split: Split) -> str | None:
        """Returns a warning about a dataset that has a schema, or None."""
        return None

    def conflict(self, split: Split, other: Split) -> str | None:
        """Says why both splits cannot be listed, in words that follow the name of `split`."""
        if split.name == other.name:
            return f"would be the same {self.title} split as {other.dataset}"
        return None

    def is_wanted(self, manifest: Manifest) -> bool:
        return self.reader in manifest.settings.readers

    @property
    def option(self) -> str:
        """The option that requests this catalog."""
        return listed("for_readers", [self.reader])

    def require_fit(self, split: Split, compression: str | None) -> None:
        """Runs `check`, and also raises if a new dataset conflicts with the folder's contents."""
        self.check(split, compression)
        if conflict := self._conflict(split, self.splits()):
            raise UsageError(conflict)
        for name in self._in_the_way(self.describe([split])):
            reason = (
                self.option + f" would replace this file; {self.way_out}, or use another folder"
            )
            raise ExistsError(errno.EEXIST, reason, self.folder.path(name))

    def splits(self) -> list[Split]:
        """Returns the complete datasets that requested this catalog, oldest first."""
        return [Split.of(*each) for each in self._listed().items()]

    def update(self, staging: str = "") -> dict[str, str]:
        """Updates the files. Returns each dataset that was left out, with the reason."""
        rebuild(self.folder, self._listed, self._changes, staging)
        return self._left_out

    def stale(self) -> tuple[list[str], dict[str, str]]:
        """Returns the files that `update` would change, and the result that it would return."""
        changes = self._changes(self._listed()).items()
        return [name for name, new in changes if self.folder.read(name) != new], self._left_out

    def read(self, name: str) -> bytes:
        """Returns a file's contents, or no bytes unless it is a readable regular file."""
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
        """Returns each file's new contents, or None for a file to delete.

        If two conflicting datasets were written at the same time, the newer one is left out.
        """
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
                f"{path} is not as recstream wrote it, so it was not updated; {self.way_out}, and "
                "run `recstream merge` on the dataset"
            )
            self._left_out |= dict.fromkeys((split.dataset for split in splits), reason)
            files = {}
        return {**{n: self.remains(n) for n in self.own_files() if n not in files}, **files}

    def _in_the_way(self, files: Mapping[str, bytes]) -> list[str]:
        """Lists the existing files that would be replaced and that recstream did not write.

        `own_files` is called last, since another writer may be creating those files right now.
        """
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
    """Returns code that sets `files` and `indexes`, for a local dataset with DALI's index."""
    is_indexed = split.manifest and split.manifest.settings.options.get("index")
    if not (is_indexed and split.schema) or "://" in folder.path():
        return None
    indexes = literal(folder.path(OwnNames(split.dataset).indexes))
    return (
        "from pathlib import Path\nfrom nvidia.dali import fn\n"
        f'indexes = sorted(map(str, Path({indexes}).glob("*.idx")))\n'
        "files = [str(Path(index).parents[1] / Path(index).stem) for index in indexes]"
    )
