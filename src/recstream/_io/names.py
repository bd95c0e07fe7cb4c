"""The names of recstream's own files. The underscore keeps them out of a trainer's glob."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

# In a staging folder.
LOCK = "lock"
JOURNAL = "journal"
REJECTS = "rejects"
PARTS = "parts"
CHECKPOINT = "checkpoint"
ATTACHED = "attached"
SPOOL = "spool"
FAR_SPOOL = "spool.elsewhere"  # as the journal names one that lies in `spool_dir`

_LOG = re.compile(rf"_[^/]+\.partial/({PARTS}/[^/]+/[^/]+/)?({JOURNAL}|{REJECTS})")
_UNNAMED = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")  # no bytes of a name decode to these
_WORK_SUFFIX = r"partial(\.replaced)?"
_FOLDER_SUFFIXES = f"index|{_WORK_SUFFIX}"
_OWN_FOLDER = re.compile(rf"_[^/]*\.({_FOLDER_SUFFIXES})")
_IN_OWN_FOLDER = re.compile(rf"(^|/)_[^/]*\.(index/[^/]*|{_WORK_SUFFIX}/.*)$", re.DOTALL)
_RESERVED = re.compile(rf"_.+\.(manifest\.json|rejects\.jsonl|{_FOLDER_SUFFIXES})", re.DOTALL)


def is_reserved(name: str) -> bool:
    """Whether some dataset's own file or folder would have that name."""
    return _RESERVED.fullmatch(name) is not None


def is_own_folder(name: str) -> bool:
    return _OWN_FOLDER.fullmatch(name) is not None


def is_in_own_folder(path: str) -> bool:
    return _IN_OWN_FOLDER.search(path.replace(os.sep, "/")) is not None


def is_log(name: str) -> bool:
    """Whether it is a file that grows on after a sync, which an object in a bucket cannot."""
    return _LOG.fullmatch(name) is not None


@dataclass(frozen=True)
class OwnNames:
    dataset: str  # the last part of the writer's path
    attempt: str = ""  # for a part, its own folder within the dataset's staging

    @classmethod
    def marked_by(cls, name: str) -> OwnNames | None:
        """The dataset whose manifest or staging folder has that name."""
        match = re.fullmatch(r"_(.+)\.(?:manifest\.json|partial)", name, re.DOTALL)
        return cls(match[1]) if match else None

    @property
    def manifest(self) -> str:
        return f"_{self.dataset}.manifest.json"

    @property
    def rejects(self) -> str:
        return self.side_file(REJECTS)

    @property
    def indexes(self) -> str:
        return f"_{self.dataset}.index"

    @property
    def staging(self) -> str:
        return f"_{self.dataset}.partial" + (f"/{self.attempt}" if self.attempt else "")

    @property
    def replaced(self) -> str:
        return f"_{self.dataset}.partial.replaced"

    def side_file(self, kind: str, *tags: object) -> str:
        """`tags` tell those of additions and parts apart. None is no tag."""
        steps = (self.dataset, kind, *(tag for tag in tags if tag is not None), "jsonl")
        return "_" + ".".join(map(str, steps))

    def has_index(self, names: Iterable[str]) -> bool:
        return any(name.startswith(f"{self.indexes}/") for name in names)

    def index(self, data_file: str) -> str:
        return f"{self.indexes}/{data_file}.idx"

    def staged(self, name: str) -> str:
        return f"{self.staging}/{name}"

    def may_list(self, name: object) -> bool:
        """Whether a manifest or a journal may name this file: none may reach out of the folder."""
        if not isinstance(name, str):
            return False
        return is_plain(name.removeprefix(f"{self.indexes}/"))

    def may_stage(self, name: object) -> bool:
        """The same for a file in the staging, or in an attempt at a part."""
        steps = name.split("/") if isinstance(name, str) else []
        return (len(steps) == 1 or (len(steps) == 4 and steps[0] == PARTS)) and all(
            map(is_plain, steps)
        )


def is_plain(name: str) -> bool:
    """Whether it names a file right in a folder. On Windows a drive or a backslash does not."""
    return (
        name not in ("", ".", "..") and os.path.basename(name) == name and not _UNNAMED.search(name)
    )
