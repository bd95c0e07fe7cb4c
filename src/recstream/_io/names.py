"""The names of recstream's own files. The underscore keeps them out of a trainer's glob."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

# The names of the files in a staging folder.
LOCK = "lock"
JOURNAL = "journal"
REJECTS = "rejects"
PARTS = "parts"
CHECKPOINT = "checkpoint"
ATTACHED = "attached"
SPOOL = "spool"
FAR_SPOOL = "spool.elsewhere"  # the journal's name for a spool file in `spool_dir`

_LOG = re.compile(rf"_[^/]+\.partial/({PARTS}/[^/]+/[^/]+/)?({JOURNAL}|{REJECTS})")
_UNNAMED = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")  # no file name decodes to these
_WORK_SUFFIX = r"partial(\.replaced)?"
_FOLDER_SUFFIXES = f"index|{_WORK_SUFFIX}"
_OWN_FOLDER = re.compile(rf"_[^/]*\.({_FOLDER_SUFFIXES})")
_IN_OWN_FOLDER = re.compile(rf"(^|/)_[^/]*\.(index/[^/]*|{_WORK_SUFFIX}/.*)$", re.DOTALL)
_RESERVED = re.compile(rf"_.+\.(manifest\.json|rejects\.jsonl|{_FOLDER_SUFFIXES})", re.DOTALL)


def is_reserved(name: str) -> bool:
    """Whether the name could belong to a dataset's manifest, rejects file or own folder."""
    return _RESERVED.fullmatch(name) is not None


def is_own_folder(name: str) -> bool:
    return _OWN_FOLDER.fullmatch(name) is not None


def is_in_own_folder(path: str) -> bool:
    return _IN_OWN_FOLDER.search(path.replace(os.sep, "/")) is not None


def is_log(name: str) -> bool:
    """Whether the file is a log, which grows after a sync. An object in a bucket cannot."""
    return _LOG.fullmatch(name) is not None


@dataclass(frozen=True)
class OwnNames:
    """The names of recstream's own files for one dataset."""

    dataset: str  # the last part of the writer's path
    attempt: str = ""  # for a part, its subfolder in the dataset's staging folder

    @classmethod
    def marked_by(cls, name: str) -> OwnNames | None:
        """Returns the dataset whose manifest or staging folder has that name, if any."""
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
        """Names a sidecar file. `tags` distinguish appends and parts, and None tags are skipped."""
        steps = (self.dataset, kind, *(tag for tag in tags if tag is not None), "jsonl")
        return "_" + ".".join(map(str, steps))

    def has_index(self, names: Iterable[str]) -> bool:
        return any(name.startswith(f"{self.indexes}/") for name in names)

    def index(self, data_file: str) -> str:
        return f"{self.indexes}/{data_file}.idx"

    def staged(self, name: str) -> str:
        return f"{self.staging}/{name}"

    def may_list(self, name: object) -> bool:
        """Whether a manifest or a journal may list this name, which must not escape the folder."""
        if not isinstance(name, str):
            return False
        return is_plain(name.removeprefix(f"{self.indexes}/"))

    def may_stage(self, name: object) -> bool:
        """Like `may_list`, for a file in the staging folder or in an attempt at a part."""
        steps = name.split("/") if isinstance(name, str) else []
        return (len(steps) == 1 or (len(steps) == 4 and steps[0] == PARTS)) and all(
            map(is_plain, steps)
        )


def is_plain(name: str) -> bool:
    """Whether the name is that of a file directly in a folder.

    On Windows, a name with a drive or a backslash is not.
    """
    return (
        name not in ("", ".", "..") and os.path.basename(name) == name and not _UNNAMED.search(name)
    )
