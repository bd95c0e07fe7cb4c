"""Suggests the dataset that a mistyped path was meant to name."""

from __future__ import annotations

import contextlib
import os
import re
from difflib import SequenceMatcher

from recstream._formats.resolving import split_name
from recstream._io.paths import is_url, join, split
from recstream._reader.survey import FolderSurvey
from recstream._wording import first_few

_MOST_FOLDERS = 16
_SHARD_OR_WILDCARD = re.compile(r"[-_]?[0-9?*]+-of-[0-9?*]+|[-_]?[*?]+")


def nearest(text: str) -> str:
    """Returns a clause for an error message that suggests what to try instead of `text`."""
    if is_url(text):  # listing an object store is slow and costs money
        near = _datasets(split(text)[0])
        return f"the nearest are {first_few(near)}" if near else "check the bucket and the prefix"
    folder, rest = _deepest_folder(text)
    wanted = _SHARD_OR_WILDCARD.sub("", os.path.join(folder, *rest)).rstrip(os.sep)
    here = _datasets(folder)
    below = sorted(_subfolders(folder), key=lambda name: -_likeness(name, rest[0] if rest else ""))
    candidates = here + [
        path for name in below[:_MOST_FOLDERS] for path in _datasets(os.path.join(folder, name))
    ]
    if not candidates and os.path.basename(folder) not in ("", os.curdir, os.pardir):
        candidates = _datasets(os.path.dirname(folder))
    if not candidates:
        return f"no dataset is in or just below {os.path.abspath(folder)}"
    tail = wanted[len(folder) :].lstrip(os.sep) or os.path.basename(folder)
    best = max(candidates, key=lambda path: _score(os.path.relpath(path, folder or "."), tail))
    if len(candidates) == 1 or _score(os.path.relpath(best, folder or "."), tail) >= 0.5:
        return f"did you mean {best}?"
    return f"the nearest are {first_few(candidates)}"


def _deepest_folder(text: str) -> tuple[str, list[str]]:
    """Follows `text` as far as it exists, correcting typos.

    Returns the folder and the names left.
    """
    drive, path = os.path.splitdrive(text.replace("/", os.sep))
    folder = drive + (os.sep if path.startswith(os.sep) else "")
    rest = [name for name in path.split(os.sep) if name]
    while rest:
        name = rest[0]
        if not os.path.isdir(os.path.join(folder, name)):
            name = max(_subfolders(folder), key=lambda name: _likeness(name, rest[0]), default="")
            is_prefix = os.path.join(folder, rest[0]) in _datasets(folder)
            if len(rest) == 1 or is_prefix or _likeness(name, rest[0]) < 0.6:
                break
        folder, rest = os.path.join(folder, name), rest[1:]
    return folder, rest


def _score(candidate: str, wanted: str) -> float:
    """Rates how alike two relative paths are.

    One may have a folder where the other has a prefix.
    """
    candidate, wanted, whole = _stem(candidate), _stem(wanted), _likeness(candidate, wanted)
    first, wanted_first = candidate.split(os.sep)[0], wanted.split(os.sep)[0]
    by_name = max(_likeness(first, wanted_first), _likeness(os.path.basename(candidate), wanted))
    shortened = 0.6 if wanted and candidate.casefold().startswith(wanted.casefold()) else 0
    return max(_likeness(candidate, wanted), 0.9 * by_name, shortened) + 0.05 * whole


def _stem(path: str) -> str:
    return split_name(path)[1]


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one[:255].casefold(), other[:255].casefold()).ratio()


def _datasets(folder: str) -> list[str]:
    with contextlib.suppress(OSError):
        return [join(folder, name) for name in FolderSurvey(folder).names()]
    return []


def _subfolders(folder: str) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(folder or os.curdir) as entries:
        return sorted(e.name for e in entries if e.name[0] not in "._" and e.is_dir())
    return []
