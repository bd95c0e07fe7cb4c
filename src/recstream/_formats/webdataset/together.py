"""The checks of `verify` that go beyond a single tar: repeated keys, and stale indexes."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing

from recstream._commit.manifest import DATA
from recstream._formats.reading import MOST_PROBLEMS
from recstream._formats.webdataset.indexes import mismatch
from recstream._formats.webdataset.reader import TarReader
from recstream._formats.webdataset.walk import Sample
from recstream._io import paths
from recstream._io.names import OwnNames
from recstream._io.source import PinnedFile
from recstream._problem import Problem
from recstream._wording import preview

_SHARD = 2**40  # a sample's place is its shard's number times this, plus its own number
_REPEATS = """
    SELECT key, min(place), max(place), count(*) FROM keys GROUP BY key HAVING count(*) > 1 LIMIT ?
"""


def repeated_keys(shards: list[TarReader]) -> list[Problem]:
    """Finds repeated keys. SQLite sorts them in a few megabytes, using temporary files."""
    with closing(sqlite3.connect("")) as keys:
        try:
            keys.execute("CREATE TABLE keys (key BLOB, place INTEGER)")
            keys.executemany("INSERT INTO keys VALUES (?, ?)", _places(shards))
            repeats = keys.execute(_REPEATS, [MOST_PROBLEMS]).fetchall()
        except sqlite3.OperationalError as error:
            reason = f"the keys cannot be compared ({error}); set TMPDIR to a larger disk"
            raise OSError(reason) from None
    problems = []
    for key, first, last, count in sorted(repeats, key=lambda repeat: repeat[2]):
        here, there = (shards[place // _SHARD].stored.files[DATA] for place in (last, first))
        reason = (
            f"{count:,} samples have the key {preview(key.decode())}, the first being record "
            f"{first % _SHARD}{f' of {there}' * (there != here)}; give each a key of its own, "
            "and keep a sample's files together"
        )
        problems.append(Problem(reason, here, last % _SHARD))
    return problems


def wrong_indexes(dataset: str, shard: TarReader, proven: Collection[str]) -> Iterator[Problem]:
    """Checks any indexes in the places where recstream, Energon and DALI's tool put them."""
    tar = shard.stored.files[DATA]
    folder, name = paths.split(tar)
    ours = OwnNames(os.path.basename(dataset)).index(name)
    for each in dict.fromkeys([ours, f"{name}.idx", f"{os.path.splitext(name)[0]}.idx"]):
        if (path := paths.folder_at(folder).path(each)) not in proven and paths.is_file(path):
            with PinnedFile(path).open() as index:
                if problem := mismatch(index, _samples(shard), name):
                    yield problem


def _samples(shard: TarReader) -> Iterator[Sample]:
    return (step for step in shard.steps() if isinstance(step, Sample))


def _places(shards: list[TarReader]) -> Iterator[tuple[bytes, int]]:
    for number, shard in enumerate(shards):
        for place, sample in enumerate(_samples(shard), number * _SHARD):
            yield sample.key.encode(), place
