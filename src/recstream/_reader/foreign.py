"""Groups other tools' files into datasets by their names."""

from __future__ import annotations

import glob
import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from recstream._commit.manifest import DATA
from recstream._formats import DEFAULT, FORMATS, sniff
from recstream._formats.base import Format
from recstream._formats.containers import unsupported
from recstream._formats.resolving import split_name, titles
from recstream._io.folder import Folder
from recstream._io.paths import join
from recstream._io.source import PinnedFile
from recstream._problem import Problem
from recstream._reader.found import UNPROVEN, Found, Shard

_PAIRED = re.compile(r"(.*?)[-_.]?(image|label)(s?)(.*)", re.IGNORECASE | re.DOTALL)
# The stem, a separator, the shard's number, the number of shards, and the suffix.
_SHARD = re.compile(r"(.*?)([-_.]?)([0-9]{1,9})-of-([0-9]{1,9})(?![0-9])(.*)", re.DOTALL)
_NUMBERED = re.compile(r"(.*?)([0-9]{2,9})(\.[^0-9]+)", re.DOTALL)
_DIGEST = re.compile(r"-[0-9a-f]{16}(?=\.)")  # Hugging Face has put this in shards' names
_MOST_NAMED = 20


@dataclass(frozen=True)
class FileName:
    """The facts that can be read from a file's name."""

    name: str
    dataset: str  # the name without its shard number and its column
    key: str = DATA
    number: int = 0
    of: int | None = None  # the N of an -of-N name
    pattern: str = ""  # a glob for the whole dataset
    format: Format | None = None  # the format that the name suggests

    @classmethod
    def parse(cls, name: str) -> FileName:
        rest, key, tail, format = name, DATA, "", split_name(name)[0]
        for each in FORMATS.values():
            if column := each.column_file(name):
                (rest, key, tail), format = column, each
        unnamed = format.name if format else name
        if not (match := _SHARD.fullmatch(rest)):
            return cls(name, rest or unnamed, key, 0, None, glob.escape(rest) + tail, format)
        stem, separator, number, of, suffix = match.groups()
        tag = f"{separator}{'?' * len(number)}-of-{of}"
        if format and format.is_archive and _DIGEST.match(suffix):
            tag, suffix = f"{tag}-*", _DIGEST.sub("", suffix, count=1)
        pattern = glob.escape(stem) + tag + glob.escape(suffix) + tail
        if format is None and suffix in ("", ".gz"):  # TFDS puts a suffix before the number
            format = split_name(stem)[0] or DEFAULT
        return cls(name, stem + suffix or "shards", key, int(number), int(of), pattern, format)


def group(folder: Folder, names: list[str]) -> dict[str, list[FileName]]:
    """Groups a folder's files by the name of the dataset that each file would belong to."""
    members = {name: FileName.parse(name) for name in names}
    members |= _column_pairs(folder, [name for name in names if members[name].format is None])
    for format in filter(lambda each: each.members, FORMATS.values()):
        members |= _member_sets(folder, members, format)
    members |= _numbered_archives(members.values())
    members |= _parts(members.values())
    groups = defaultdict(list)
    for member in members.values():
        groups[member.dataset].append(member)
    return dict(groups)


def _column_pairs(folder: Folder, names: list[str]) -> dict[str, FileName]:
    """Pairs the column files whose names differ only in "images" and "labels"."""
    alike = defaultdict(list)
    for match in filter(None, map(_PAIRED.fullmatch, names)):
        alike[match[1], match[4]].append(match)
    paired = {}
    for (start, end), matches in alike.items():
        contents = (_content(folder, match[0]) for match in matches)
        formats = (format for format in contents if format and format.file_per_column)
        if len({match[2].lower() for match in matches}) == 2 and (format := next(formats, None)):
            both = FileName.parse((start + end).lstrip("-_."))
            for match in matches:
                paired[match[0]] = replace(
                    both, name=match[0], key=match[2] + match[3], format=format
                )
    return paired


def _member_sets(folder: Folder, files: dict[str, FileName], format: Format) -> dict[str, FileName]:
    """Finds the files that are members of `format`.

    Suffixes prove nothing, so it checks the magic.
    """
    sets: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in files:
        prefix, _, member = name.rpartition(".")
        if prefix and member in format.members:
            sets[form_of(prefix)][prefix].append(name)
    own: list[str] = []
    for alike in sets.values():
        marked = (f"{prefix}.{format.members[-1]}" for prefix in alike)
        if any(
            _content(folder, n) is format for n in islice(filter(files.get, marked), _MOST_NAMED)
        ):
            for names in alike.values():
                if names[1:] or _content(folder, names[0]) in (None, format):
                    own += names
    taken = {files[name].dataset for name in files.keys() - own}
    found = {}
    for name in own:
        prefix, _, key = name.rpartition(".")
        whole = FileName.parse(prefix)
        dataset = whole.dataset + f".{format.members[0]}" * (whole.dataset in taken)
        pattern = whole.pattern + format.members_glob
        found[name] = replace(
            whole, name=name, dataset=dataset, key=key, pattern=pattern, format=format
        )
    return found


def form_of(name: str) -> str:
    """Returns a key that is the same for all names that differ only in their numbers."""
    return re.sub("[0-9]+", "0", name)


def _numbered_archives(files: Iterable[FileName]) -> dict[str, FileName]:
    """Groups archives whose names differ only in a final number, as in shard-000000.tar.

    Each group is named by its glob.
    """
    runs = defaultdict(list)
    for file in files:
        is_free = file.format and file.format.is_archive and file.of is None
        if is_free and (match := _NUMBERED.fullmatch(file.name)):
            pattern = glob.escape(match[1]) + "?" * len(match[2]) + glob.escape(match[3])
            runs[pattern].append(
                replace(file, dataset=pattern, number=int(match[2]), pattern=pattern)
            )
    return {file.name: file for run in runs.values() if run[1:] for file in run}


def _parts(files: Iterable[FileName]) -> dict[str, FileName]:
    """Groups the files that match a format's `part_names`.

    Their numbers may repeat or have gaps, so the files are renumbered.
    """

    def order(file: FileName) -> list[str | int]:
        pieces = enumerate(re.split("([0-9]+)", file.name))
        return [int(piece) if place % 2 else piece for place, piece in pieces]

    runs = defaultdict(list)
    for file in files:
        names = file.format and file.of is None and file.format.part_names
        if names and (match := re.fullmatch(names, file.name)):
            runs[f"{match[1]}[0-9]*{os.path.splitext(file.name)[1]}"].append(file)
    return {
        file.name: replace(file, dataset=pattern, number=number, pattern=pattern)
        for pattern, run in runs.items()
        for number, file in enumerate(sorted(run, key=order))
        if run[1:]
    }


def is_lone_archive(members: list[FileName], folder: Folder) -> bool:
    """Whether this is a single archive. Next to a dataset, such a file is probably its source."""
    format = members[0].format or _recognised(folder, members)
    return bool(format and format.is_archive and members[0].of is None and not members[1:])


def is_dataset(folder: Folder, members: list[FileName]) -> bool:
    """Whether the files' names or contents show that they are a dataset."""
    if members[0].format is not None:
        return not folder.is_special(members[0].name)
    return _recognised(folder, members) is not None


def _recognised(folder: Folder, members: list[FileName]) -> Format | None:
    contents = (_content(folder, member.name) for member in members[:_MOST_NAMED])
    return next(filter(None, contents), None)


def _content(folder: Folder, name: str) -> Format | None:
    """Detects a file's format from its content. Returns None for an empty file."""
    found = sniff.recognise(folder.path(name)) if folder.size(name) else None
    return found[0] if found else None


def other_kind(path: str) -> Problem | None:
    """Identifies a file of an unsupported kind, when neither name nor content shows a format."""
    with PinnedFile(path).open() as file:
        return unsupported(file, may_be_text=True)


def find_foreign(folder: Folder, members: list[FileName]) -> Found:
    first = members[0]
    found = Found(folder.path(first.dataset), UNPROVEN)
    pattern = first.pattern
    if any(member.of != first.of for member in members):
        pattern = re.sub(r"(?<=\?-of-)[0-9]+", lambda total: "?" * len(total[0]), pattern)
    found.pattern = join(glob.escape(folder.path()), pattern)
    is_a_set = first.format is not None and first.key in first.format.members
    format = first.format if is_a_set else _recognised(folder, members) or first.format
    if format is None and folder.size(first.name) and not other_kind(folder.path(first.name)):
        reason = (
            f"it is not {titles()}, or its start is damaged; leave it out or, if it is "
            f"{DEFAULT.title}, try `recstream salvage`"
        )
        found.damage.append(Problem(reason, folder.path(first.name)))
    found.format = format or DEFAULT

    shards: dict[tuple[int | None, int], Shard] = {}
    # If a file exists both plain and gzipped, the plain one sorts first.
    for member in sorted(members, key=lambda m: (m.of or 0, m.number, m.key, len(m.name))):
        key = member.key if found.format.file_per_column or is_a_set else DATA
        path = folder.path(member.name)
        shard = shards.setdefault(
            (member.of, member.number), Shard({}, found.format, may_be_text=not format)
        )
        if shard.files.setdefault(key, path) != path:
            shard.spares[path] = key
    found.shards = list(shards.values())
    _check_sizes(found, {folder.path(member.name): folder.size(member.name) for member in members})
    _check_run(found, members)
    for shard in found.shards if found.format.members else ():
        _complete(found, shard)
    keys = {key for shard in found.shards for key in shard.files}
    for shard in found.shards:
        for key in sorted(keys - shard.files.keys()):
            reason = f"the {key!r} file that belongs with it is missing; restore that file"
            found.missing.append(Problem(reason, shard.path))
    return found


def _complete(found: Found, shard: Shard) -> None:
    """Gives the shard a path for each of its format's members, and reports the missing files."""
    there, members = dict(shard.files), shard.format.members
    prefix = shard.path if DATA in there else shard.path.rpartition(".")[0]
    shard.files = {member: f"{prefix}.{member}" for member in members}
    names = " and ".join(map(os.path.basename, shard.files.values()))
    reason = f"it is missing, and {shard.format.title} needs {names}; restore it"
    found.missing += [Problem(reason, shard.files[each]) for each in members if each not in there]


def _check_sizes(found: Found, sizes: dict[str, int | None]) -> None:
    empty = []
    for path, size in sizes.items():
        if size is None:
            found.missing.append(
                Problem("it is missing: its name leads to no file; restore it", path)
            )
        elif not size and path.lower().endswith(".gz"):
            reason = "it is truncated: it has 0 bytes, and a gzip file is never empty; restore it"
            found.damage.append(Problem(reason, path, offset=0))
        elif not size:
            empty.append(path)
    if empty and len(found.shards) > 1 and any(sizes.values()):
        more = f", as do {len(empty) - 1:,} more" if empty[1:] else ""
        found.notes.append(
            f"{empty[0]} has 0 bytes{more}, unlike other shards; it may be truncated"
        )


def _check_run(found: Found, members: list[FileName]) -> None:
    """Reports missing and extra shards, based on the shards' -of-N numbers."""
    runs = {member.of: member for member in members}
    if len(runs) > 1 and not _is_appended(members):
        kinds = " and ".join(sorted("unsharded" if of is None else f"-of-{of}" for of in runs))
        reason = f"files of several runs have this name ({kinds}); remove the stale ones"
        found.damage.append(Problem(reason, found.path))
    elif None in runs:
        steps = pairwise(sorted({member.number for member in members}))
        if gap := next((one + 1 for one, other in steps if other > one + 1), None):
            found.notes.append(f"no shard of {found.path} has the number {gap}; it may be missing")
    else:
        totals = sorted(of or 0 for of in runs)
        numbers, of = {member.number for member in members}, totals[-1]
        start = int(of in numbers and 0 not in numbers)  # some tools count from 1
        absent = (number for number in range(start, start + of) if number not in numbers)
        count = of - sum(start <= number < start + of for number in numbers)
        folder = os.path.dirname(found.path)
        for number in islice(absent, _MOST_NAMED):
            reason = (
                f"this shard is missing ({count:,} of {of:,} are); restore it, or write them again"
            )
            like = runs[totals[bisect_right(totals, number - start)]]
            found.missing.append(Problem(reason, join(folder, _renumbered(like, number))))
        for member in members:
            if member.number >= start + of:
                reason = f"its number is past the end of a run of {of:,}; move it away"
                found.damage.append(Problem(reason, join(folder, member.name)))


def _is_appended(members: list[FileName]) -> bool:
    """Whether the shard numbers for each total start at the previous total, as after appends."""
    totals = sorted({member.of or 0 for member in members})
    starts = dict(zip(totals, [0, *totals], strict=False))
    return all(member.of and starts[member.of] <= member.number < member.of for member in members)


def _renumbered(member: FileName, number: int) -> str:
    match = _SHARD.fullmatch(member.name)
    assert match is not None
    return f"{match[1]}{match[2]}{number:0{len(match[3])}}{member.name[match.end(3) :]}"
