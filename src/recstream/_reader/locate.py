"""Resolves a path, a glob or a list of them to datasets."""

from __future__ import annotations

import errno
import glob
import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import TypeAlias

from recstream._io.names import is_in_own_folder
from recstream._io.paths import (
    absolute,
    files_matching,
    is_file,
    is_file_or_lost,
    is_folder,
    join,
    path_text,
    split,
)
from recstream._message import Option, spelled
from recstream._problem import Problem
from recstream._reader.found import UNPROVEN, Found
from recstream._reader.nearest import nearest
from recstream._reader.survey import FolderSurvey
from recstream._wording import first_few, preview, printable
from recstream.errors import NotFoundError, UsageError

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]


def locate(
    paths: Paths,
    several: bool = False,
    *,
    group: str | None = None,
    fields: Iterable[str] | None = None,
) -> list[Found]:
    """Returns the datasets, or their picked files, in order.

    A folder may hold more than one dataset only if `several` is set.
    """
    if group is not None and not isinstance(group, str):
        raise UsageError(Option("group") + f" must be a group's name, not {preview(group)}")
    names = None if fields is None else _field_names(fields)
    single = isinstance(paths, (str, bytes, os.PathLike)) or not isinstance(paths, Iterable)
    texts = [path_text(path) for path in ([paths] if single else paths)]  # type: ignore[union-attr]
    if not texts:
        raise NotFoundError(errno.ENOENT, f"{preview(paths)} names no file; check its glob")
    locator = _Locator(several)
    for text in texts:
        locator.add(text)
    if not (sources := locator.result()):
        raise _not_found(f"{printable(texts[0])} belongs to a dataset but has no records", texts[0])
    for found in sources:
        if group is not None and found.format and not found.format.has_groups:
            what = printable(f"{found.path} is {found.format.title}, which has no groups")
            raise UsageError(what + spelled("; drop {group}, or choose keys with {fields}"))
        found.fields = names
        for shard in found.shards:
            shard.group, shard.fields = group, names
    return sources


def _field_names(fields: object) -> tuple[str, ...]:
    names = tuple(fields) if isinstance(fields, Iterable) and not isinstance(fields, str) else ()
    if not names or not all(isinstance(name, str) for name in names):
        example = f"[{preview(fields)}]" if isinstance(fields, str) else '["image", "label"]'
        raise UsageError(
            Option("fields") + f" must be a list of names, such as {example}, not {preview(fields)}"
        )
    return tuple(map(str, names))


class _Locator:
    """Collects what each path picks, which is a whole dataset or some of its files.

    The picked files are the keys of a dict, which serves as an ordered set.
    """

    def __init__(self, several: bool) -> None:
        self._several = several
        self._survey = cache(FolderSurvey)
        # Each pick is a dataset and its picked files, or None for all of its files.
        self._picks: list[tuple[Found, dict[str, None] | None]] = []
        # Keyed by the id of a dataset or shard whose files all join one pick, in any order.
        self._picked_of: dict[int, dict[str, None]] = {}
        self._globbed = False

    def add(self, text: str) -> None:
        folder, name = split(text)
        survey = self._survey(absolute(folder))
        names_a_file = is_file_or_lost(text)
        found = survey.named(name) if name else None
        if not found and (names_a_file or is_folder(text)) and survey.is_beside_data(name):
            return  # a shell glob also matches these sidecar files
        if names_a_file and not (found and found.listed):
            self._add_file(text)
        elif found:
            self._picks.append((found, None))
        elif is_folder(text):
            self._add_folder(text)
        elif member := survey.member_of(name):
            self._add_file(text + member.removeprefix(name))
        elif os.path.exists(text):
            raise UsageError(f"{printable(text)} is a device or a pipe; save it to a file first")
        else:
            self._add_glob(text)

    def result(self) -> list[Found]:
        picked = [files for _, files in self._picks]
        alone = not self._globbed and len(picked) == 1 and len(picked[0] or ()) == 1
        return _paired(
            found if files is None else _narrowed(found, files, alone)
            for found, files in self._picks
        )

    def _add_folder(self, text: str) -> None:
        survey = self._survey(absolute(text))
        names = survey.names()
        if not names:
            what = f"the folder {printable(text)} holds no dataset"
            other = survey.other_kind()
            raise _not_found(f"{what} ({other})" if other else what, text)
        if len(names) > 1 and not self._several:
            shown = first_few([join(text, name) for name in names])
            raise UsageError(
                printable(f"{text} holds {len(names)} datasets; name one, or give a glob: {shown}")
            )
        self._picks += [(found, None) for found in filter(None, map(survey.named, names))]

    def _add_glob(self, text: str) -> None:
        matches = files_matching(text)
        # Data files that are named like our own files count only if the glob matches nothing else.
        files = [path for path in matches if not _looks_own(path)]
        files = files or list(filter(self._holds_records, matches))
        if not files:
            what = "nothing matches" if glob.escape(text) != text else "there is no dataset at"
            raise _not_found(f"{what} {printable(text)}", text)
        self._globbed = True
        for path in files:
            self._add_file(path)

    def _holds_records(self, path: str) -> bool:
        folder, name = os.path.split(absolute(path))
        return self._survey(folder).holds_records(name, listed_only=is_in_own_folder(path))

    def _add_file(self, text: str) -> None:
        folder, given = os.path.split(path := absolute(text))
        if (name := self._survey(folder).spelling_of(given)) != given:
            path = join(folder, name)
        if self._survey(folder).is_beside_data(name):
            return
        found = self._survey(folder).owner_of(name)
        last, files = self._picks[-1] if self._picks else (None, None)
        # Reading keeps the caller's order, so a file joins the last pick or starts a new one. Order
        # does not matter when checking, or among the column files of one shard.
        shard = found.shard_of.get(path)
        together = found if self._several else shard if shard and len(shard.files) > 1 else None
        if id(together) in self._picked_of:
            files = self._picked_of[id(together)]
        elif last is not found or files is None:
            self._picks.append((found, files := {}))
        files[path] = None
        if together:
            self._picked_of[id(together)] = files


def _narrowed(found: Found, picked: dict[str, None], alone: bool) -> Found:
    """Restricts `found` to the picked files. A file named `alone` does not need the other files."""
    shards = {id(shard): shard for path in picked if (shard := found.shard_of.get(path))}
    if found.format and found.format.members:  # any member selects its whole shard
        picked = picked | {path: None for each in shards.values() for path in each.files.values()}
    subset = replace(found, shards=[], whole=False, notes=list(found.notes))
    whole = len(shards) == len(found.shards)
    for shard in shards.values():
        keys = {path: key for key, path in shard.files.items()} | shard.spares
        subset.shards.append(chosen := replace(shard, files={}, spares={}))
        for path, key in keys.items():
            if path in picked and chosen.files.setdefault(key, path) != path:
                chosen.spares[path] = key
        whole &= len(chosen.files) == len(shard.files)
        if not set(chosen.files.values()) <= set(shard.files.values()):
            subset.pattern = None
    if alone and subset.shards:
        absent = [path for path in picked if not is_file(path)]
        subset.missing, subset.strays = [each for each in found.missing if each.file in absent], []
        subset.damage = [problem for problem in found.damage if problem.file in picked]
    subset.damage = subset.damage + [
        Problem("it is not in the manifest of the dataset whose name it has; move it away", path)
        for path in found.strays
        if path in picked
    ]
    subset.strays = [path for path in subset.strays if path not in picked]
    if subset.shards and (not whole or len(subset.missing) < len(found.missing)):
        subset.listed = {path: found.listed[path] for path in subset.files if found.listed}
        subset.pattern = None
        subset.notes.append(f"this is only a part of the dataset {found.path}")
    return subset


def _paired(sources: Iterable[Found]) -> list[Found]:
    """Joins column files that are named like one dataset's files but are in separate folders."""
    joined: list[Found] = []
    places: dict[tuple[str, int], int] = {}
    for found in sources:
        name = os.path.basename(found.path), len(found.shards)
        if found.state == UNPROVEN and found.format and found.format.file_per_column:
            place = places.setdefault(name, len(joined))
            if place < len(joined) and (both := _side_by_side(joined[place], found)):
                joined[place] = both
                continue
            places[name] = len(joined)
        joined.append(found)
    return joined


def _side_by_side(one: Found, other: Found) -> Found | None:
    pairs = list(zip(one.shards, other.shards, strict=True))
    if one.path == other.path or any(a.files.keys() & b.files.keys() for a, b in pairs):
        return None
    return replace(
        one,
        shards=[replace(a, files=a.files | b.files, spares=a.spares | b.spares) for a, b in pairs],
        pattern=None,
        missing=one.missing + other.missing,
        damage=one.damage + other.damage,
        notes=one.notes + other.notes,
    )


def _looks_own(path: str) -> bool:
    """Whether the file is named like recstream's own files, or like a marker such as _SUCCESS."""
    return os.path.basename(path).startswith("_") or is_in_own_folder(path)


def _not_found(problem: str, text: str) -> NotFoundError:
    return NotFoundError(errno.ENOENT, f"{problem}; {printable(nearest(text))}")
