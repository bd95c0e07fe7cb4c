"""What a path, a glob or a list of them means."""

from __future__ import annotations

import errno
import glob
import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import TypeAlias

from recstream._dataset.found import Found
from recstream._dataset.nearest import nearest
from recstream._dataset.survey import Survey
from recstream._formats.reading import Problem
from recstream._writer.target import path_text
from recstream.errors import _NotFoundError, _preview, _printable, _UsageError

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]

_MOST_LISTED = 8


def locate(paths: Paths, several: bool = False) -> list[Found]:
    """The datasets, or parts of them, in order. With `several`, a folder may hold more than one."""
    single = isinstance(paths, (str, bytes, os.PathLike)) or not isinstance(paths, Iterable)
    texts = [path_text(path) for path in ([paths] if single else paths)]  # type: ignore[union-attr]
    if not texts:
        raise _NotFoundError(errno.ENOENT, f"{_preview(paths)} names no file; check its glob")
    locator = _Locator(several)
    for text in texts:
        locator.add(text)
    return locator.result()


class _Locator:
    def __init__(self, several: bool) -> None:
        self._several = several
        self._survey = cache(Survey)
        # In order: a dataset, and those of its files that were picked, or None for all.
        self._picks: list[tuple[Found, dict[str, None] | None]] = []
        self._globbed = False

    def add(self, text: str) -> None:
        folder, name = os.path.split(text)
        survey = self._survey(os.path.abspath(folder))
        is_file = os.path.isfile(text)
        found = survey.named(name) if name else None
        if is_file and not (found and found.listed):
            self._add_file(text)
        elif found:
            self._picks.append((found, None))
        elif os.path.isdir(text):
            self._add_folder(text)
        elif os.path.exists(text):
            raise _UsageError(f"{_printable(text)} is a device or a pipe; save it to a file first")
        else:
            self._add_glob(text)

    def result(self) -> list[Found]:
        picked = [files for _, files in self._picks]
        alone = not self._globbed and len(picked) == 1 and len(picked[0] or ()) == 1
        return [
            found if files is None else _narrowed(found, files, alone)
            for found, files in self._picks
        ]

    def _add_folder(self, text: str) -> None:
        survey = self._survey(os.path.abspath(text))
        names = survey.names()
        if not names:
            raise _not_found(f"the folder {_printable(text)} holds no dataset", text)
        if len(names) > 1 and not self._several:
            shown = ", ".join(os.path.join(text, name) for name in names[:_MOST_LISTED])
            raise _UsageError(
                _printable(
                    f"{text} holds {len(names)} datasets; name one, or give a glob: {shown}"
                    + (", ..." if len(names) > _MOST_LISTED else "")
                )
            )
        self._picks += [(found, None) for found in filter(None, map(survey.named, names))]

    def _add_glob(self, text: str) -> None:
        files = [
            path
            for path in sorted(glob.glob(text, recursive=True))
            if os.path.isfile(path) and not _is_own(path)
        ]
        if not files:
            what = "nothing matches" if glob.escape(text) != text else "there is no dataset at"
            raise _not_found(f"{what} {_printable(text)}", text)
        self._globbed = True
        for path in files:
            self._add_file(path)

    def _add_file(self, text: str) -> None:
        folder, name = os.path.split(path := os.path.abspath(text))
        found = self._survey(folder).owner_of(name)
        last, files = self._picks[-1] if self._picks else (None, None)
        if last is found and files is not None:
            files[path] = None
        else:
            self._picks.append((found, {path: None}))


def _narrowed(found: Found, picked: dict[str, None], alone: bool) -> Found:
    """`found` with only those files. One that is named `alone` does not need the others."""
    by_path = {path: shard for shard in found.shards for path in shard.files.values()}
    by_path |= {f"{path}.gz": shard for path, shard in by_path.items() if not found.listed}
    shards = {id(shard): shard for path in picked if (shard := by_path.get(path))}
    part = replace(found, shards=[], strays=list(found.strays), notes=list(found.notes))
    for shard in shards.values():
        files = {
            key: path if path in picked else f"{path}.gz"
            for key, path in shard.files.items()
            if path in picked or f"{path}.gz" in picked
        }
        part.shards.append(replace(shard, files=files))
    if alone and part.shards:
        part.missing, part.strays = [], []
        part.damage = [problem for problem in found.damage if problem.file in picked]
    part.damage = part.damage + [
        Problem("it is not in the manifest of the dataset whose name it has; move it away", path)
        for path in found.strays
        if path in picked
    ]
    part.strays = [path for path in part.strays if path not in picked]
    if part.shards and (alone or len(part.files) < len(found.files)):
        left_out = set(found.files) - set(part.files)
        if left_out or found.missing:
            part.listed = {path: found.listed[path] for path in part.files if found.listed}
            part.pattern = None
            part.notes.append(f"this is only a part of the dataset {found.path}")
    return part


def _is_own(path: str) -> bool:
    """Whether it is one of recstream's own files, or a marker such as _SUCCESS."""
    folder, name = os.path.split(path)
    inside = os.path.basename(folder)
    return name.startswith("_") or (
        inside.startswith("_") and inside.endswith((".index", ".partial"))
    )


def _not_found(problem: str, text: str) -> _NotFoundError:
    return _NotFoundError(errno.ENOENT, f"{problem}; {_printable(nearest(text))}")
