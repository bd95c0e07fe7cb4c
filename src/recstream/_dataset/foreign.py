"""Other tools' files, gathered into datasets by their names."""

from __future__ import annotations

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from recstream._dataset.found import UNPROVEN, Found, Shard
from recstream._formats import FORMATS, sniff
from recstream._formats.base import DATA
from recstream._formats.naming import split_name
from recstream._formats.reading import Problem
from recstream._storage.local import Folder

_IDX_FILES = [
    re.compile(rf"{start}(?P<end>[-._]idx\d+[-._][a-z]+(\.gz)?)", re.IGNORECASE | re.DOTALL)
    for start in (
        "(?P<stem>.+)-(?P<key>[^-]+)",
        "(?P<stem>.+)_(?P<key>[^_]+)",
        "(?P<stem>)(?P<key>.+)",
    )
]
_SHARD = re.compile(r"(.*?)([-_.]?)([0-9]{1,9})-of-([0-9]{1,9})(?![0-9])(.*)", re.DOTALL)
_MOST_NAMED = 20


@dataclass(frozen=True)
class Member:
    """What a file's name says of it."""

    name: str
    dataset: str  # the name less its shard number and its column
    key: str = DATA
    number: int = 0
    of: int | None = None
    pattern: str = ""
    format: str | None = None  # that the name leads one to expect

    @classmethod
    def parse(cls, name: str) -> Member:
        rest, key, tail, format = name, DATA, "", split_name(name)[0]
        if match := next(filter(None, (form.fullmatch(name) for form in _IDX_FILES)), None):
            rest, key, format = match["stem"], match["key"], "idx"
            tail = name[len(rest) : match.start("key")] + "*" + re.sub(r"\d+", "*", match["end"])
        if not (match := _SHARD.fullmatch(rest)):
            return cls(name, rest or "idx", key, 0, None, glob.escape(rest) + tail, format)
        stem, separator, number, of, suffix = match.groups()
        tag = f"{separator}{'?' * len(number)}-of-{of}"
        pattern = glob.escape(stem) + tag + glob.escape(suffix) + tail
        format = format or ("tfrecord" if suffix in ("", ".gz") else None)
        return cls(name, stem + suffix or "shards", key, int(number), int(of), pattern, format)


def group(names: Iterable[str]) -> dict[str, list[Member]]:
    groups = defaultdict(list)
    for name in names:
        member = Member.parse(name)
        groups[member.dataset].append(member)
    return groups


def is_dataset(folder: Folder, members: list[Member]) -> bool:
    """Whether a name or the content says so. An empty file could be anything."""
    first = members[0]
    if not (size := folder.size(first.name)):
        return size is not None and first.format is not None
    return first.format is not None or sniff.recognise(folder.path(first.name)) is not None


def find_foreign(folder: Folder, members: list[Member]) -> Found:
    first = members[0]
    found = Found(folder.path(first.dataset), UNPROVEN)
    found.pattern = os.path.join(glob.escape(folder.path()), first.pattern)
    recognised = (
        sniff.recognise(folder.path(member.name))
        for member in members[:_MOST_NAMED]
        if folder.size(member.name)
    )
    format = next(filter(None, recognised), (first.format,))[0]
    if format is None and folder.size(first.name):
        reason = (
            "it is not TFRecord, IDX or HDF5, or its start is damaged; leave it out or, if it is "
            "TFRecord, try `recstream salvage`"
        )
        found.damage.append(Problem(reason, folder.path(first.name)))
    found.format = FORMATS[format or "tfrecord"]

    files: dict[tuple[int | None, int], dict[str, str]] = defaultdict(dict)
    # A file that is there both plain and zipped sorts plain first.
    for member in sorted(members, key=lambda m: (m.of or 0, m.number, m.key, len(m.name))):
        key = member.key if member.key != DATA and found.format.file_per_column else DATA
        files[member.of, member.number].setdefault(key, folder.path(member.name))
    found.shards = [Shard(paths, found.format.name) for paths in files.values()]
    _check_run(found, members)
    keys = {key for shard in found.shards for key in shard.files}
    for shard in found.shards:
        for key in sorted(keys - shard.files.keys()):
            reason = f"the {key!r} file that belongs with it is missing; restore that"
            found.missing.append(Problem(reason, shard.path))
    return found


def _check_run(found: Found, members: list[Member]) -> None:
    runs = {member.of for member in members}
    if len(runs) > 1:
        kinds = " and ".join(sorted("unsharded" if of is None else f"-of-{of}" for of in runs))
        reason = f"files of several runs have this name ({kinds}); remove the stale ones"
        found.damage.append(Problem(reason, found.path))
    elif (of := members[0].of) is not None:
        numbers = {member.number for member in members}
        start = int(of in numbers and 0 not in numbers)  # some tools count from 1
        absent = (number for number in range(start, start + of) if number not in numbers)
        count = of - sum(start <= number < start + of for number in numbers)
        folder = os.path.dirname(found.path)
        for number in islice(absent, _MOST_NAMED):
            reason = (
                f"this shard is missing ({count:,} of {of:,} are); restore it, or write them again"
            )
            found.missing.append(
                Problem(reason, os.path.join(folder, _renumbered(members[0], number)))
            )
        for member in members:
            if member.number >= start + of:
                reason = f"its number is past the end of a run of {of:,}; move it away"
                found.damage.append(Problem(reason, os.path.join(folder, member.name)))


def _renumbered(member: Member, number: int) -> str:
    match = _SHARD.fullmatch(member.name)
    assert match is not None
    return f"{match[1]}{match[2]}{number:0{len(match[3])}}{member.name[match.end(3) :]}"
