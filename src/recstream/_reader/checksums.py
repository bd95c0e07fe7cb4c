"""Compares files with the checksums in their manifest."""

from __future__ import annotations

import os
from collections.abc import Iterable

from recstream._commit.manifest import Entry, is_as_encoded
from recstream._commit.proof import Written, measured
from recstream._formats.reading import Comparison
from recstream._io import paths
from recstream._io.checksum import changed_ranges, unchecked_end
from recstream._io.names import OwnNames
from recstream._problem import Problem
from recstream._reader.found import RESTORE, Found, Shard
from recstream._wording import counted
from recstream.errors import CorruptDataError


def check_manifest(found: Found) -> list[Problem]:
    """Finds changes to the manifest that keep its meaning, such as white space.

    `open` ignores them.
    """
    folder, name = os.path.split(found.path)
    name = OwnNames(name).manifest
    if not found.listed or is_as_encoded(paths.folder_at(folder).read(name) or b""):
        return []
    reason = "its bytes were changed, although its meaning is the same; restore it"
    return [Problem(reason, paths.join(folder, name))]


def check_file(found: Found, path: str, shard: Shard | None = None) -> list[Problem]:
    """Reports where a file differs from its manifest. With `shard`, the records are named too.

    A problem has no offset only if the file is an exact copy of another of the dataset's files.
    """
    if not paths.is_file(path):
        return []
    return _explained(found, path, changes_in(path, found.listed[path]), shard)


def compare(found: Found, shard: Shard) -> Comparison:
    """Compares a shard with its manifest, reading each file once. All its files must exist."""
    changes, altered, doubtful = [], False, {}
    for path in shard.files.values():
        listed = found.listed[path]
        changed = changes_in(path, listed)
        changes += _explained(found, path, changed, None)
        altered |= bool(changed)
        end = unchecked_end(paths.size_of(path), listed.size, listed.prefix_crcs)
        doubtful[path] = _joined(filter(None, [*changed, end]))
    return Comparison(shard.records or 0, changes, altered, doubtful)


def _explained(found: Found, path: str, changed: list[range], shard: Shard | None) -> list[Problem]:
    listed, size = found.listed[path], paths.size_of(path)
    if not changed and size == listed.size:
        return []
    if other := _twin(found, path, size):
        return [Problem(f"it holds what was written as {other.name}; give each its own name", path)]
    if not changed:
        reason = f"it {'ends' if size < listed.size else 'should end'} here; {RESTORE}"
        end = min(size, listed.size)
        return [Problem(reason, path, None, end)]
    return [_changed(path, span, shard) for span in changed]


def changes_in(path: str, listed: Entry) -> list[range]:
    """Returns the byte ranges in which the file differs from what was written."""
    blocks = paths.folder_at(path).blocks("")
    return _joined(changed_ranges(blocks, listed.size, listed.crc32c, listed.prefix_crcs))


def _joined(ascending: Iterable[range]) -> list[range]:
    runs: list[range] = []
    for span in ascending:
        start = runs.pop().start if runs and runs[-1].stop == span.start else span.start
        runs.append(range(start, span.stop))
    return runs


def _rows_in(shard: Shard, path: str, span: range) -> range | None:
    try:
        return shard.reader.records_in(path, span.start, span.stop)
    except CorruptDataError:
        return None


def _changed(path: str, span: range, shard: Shard | None) -> Problem:
    rows = _rows_in(shard, path, span) if shard else None
    where = f"within the {counted(len(span), 'byte')} from offset {span.start}"
    if rows:
        where += f", which belong to records {rows[0]} to {rows[-1]}"
    reason = f"it has changed since it was written, {where}; {RESTORE}"
    return Problem(reason, path, rows[0] if rows else None, span.start)


def _twin(found: Found, path: str, size: int) -> Entry | None:
    """Returns the manifest's entry for another file that has this file's size and checksum."""
    others = [other for name, other in found.listed.items() if other.size == size and name != path]
    written = measured(paths.folder_at(path), "") if others else None
    return next((other for other in others if Written.of(other) == written), None)
