"""`rs.verify`: reads a whole dataset, and reports what is wrong and where."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from recstream._formats.reading import NoTableError, ShardReader, UnsupportedError
from recstream._io import paths
from recstream._io.access import StorageOptions, takes_storage_options
from recstream._pipeline.pool import Pool
from recstream._pipeline.task import Task
from recstream._platform import usable_cpus
from recstream._problem import Problem
from recstream._reader.catalogs import faults_in_catalogs
from recstream._reader.checksums import check_file, check_manifest
from recstream._reader.contents import Contents, confirm_alike
from recstream._reader.found import Found, Shard
from recstream._reader.guesses import SAMPLE_SIZE
from recstream._reader.images import ImageKeys
from recstream._reader.locate import Paths, locate
from recstream._reader.notes import notes_on
from recstream._reader.report import Report
from recstream._writer.progress import tracked
from recstream.errors import CorruptDataError

_MOST_BAD_RECORDS = 1000  # the maximum that is reported for each shard
_MOST_DECODERS = 8


@takes_storage_options
def verify(
    path: Paths,
    *,
    deep: bool = False,
    progress: bool = False,
    storage_options: StorageOptions | None = None,
) -> Report:
    """Checks a dataset, or every dataset in a folder, for damage.

    It reads every byte, and compares the files with the manifest if there is one. Damage does not
    raise an exception. It is listed in the report.

        report = rs.verify("data/train")
        for problem in report.problems:
            print(problem)

    Args:
        path: Any path that `rs.open` accepts. A folder may hold several datasets.
        deep: If True, also parse every record, decode every image, and check that masks match
            their images and boxes. The default is False.
        progress: If True, show progress on stderr. The default is False.
        storage_options: A dict of options for fsspec, as for `rs.open`. The default is None.

    Returns:
        A `Report` that covers all the datasets that were checked.

    Raises:
        NotFoundError: There is no dataset at `path`. This is a `FileNotFoundError`.
        UsageError: An argument is invalid.
    """
    sources = locate(path, several=True)
    problems = [problem for found in sources for problem in _before_shards(found)]
    records = 0
    shards = [(found, shard) for found in sources for shard in found.shards]
    inspectors = {id(found): _Inspector(found) for found in sources}
    firsts: dict[int, Shard] = {}  # each dataset's first intact shard that has all its files
    sound: dict[int, list[ShardReader]] = {id(found): [] for found in sources}
    others: list[tuple[Found, Problem]] = []  # intact files that are not tables
    for found, shard in tracked(shards, "shards checked", progress):
        count, seen = _check_shard(found, shard)
        is_whole = not seen and not _lacks_a_file(found, shard)
        if is_whole and (reason := _why_no_table(shard)):
            others.append((found, Problem(reason, shard.path)))
        else:
            if is_whole:
                seen = _unlike(firsts.setdefault(id(found), shard), shard)
                count = 0 if seen else count
                sound[id(found)] += [] if seen else [shard.reader]
            if deep and not seen and count:
                count, seen = inspectors[id(found)].check(shard)
        records += count
        problems += seen
        for path, key in shard.spares.items():
            problems += _check_shard(found, Shard({key: path}, shard.format))[1]
    problems += [problem for found, problem in others if id(found) in firsts]
    for found in sources:
        if found.format and (readers := sound[id(found)]):
            together = found.format.check_together
            problems += together(found.path, readers, found.listed, found.spec is not None)
    files = [file for found in sources for file in found.files]
    notes = list(dict.fromkeys(note for found in sources for note in notes_on(found)))
    for fault in dict.fromkeys(chain.from_iterable(map(faults_in_catalogs, sources))):
        problems.append(fault) if isinstance(fault, Problem) else notes.append(fault)
    return Report(records=records, files=files, problems=_placed_first(problems), notes=notes)


def _before_shards(found: Found) -> list[Problem]:
    """Returns the problems that need no reading, and changes to files that hold no records."""
    problems = found.problems + check_manifest(found)
    for path in (path for path in found.listed if path not in found.shard_of):
        try:
            problems += check_file(found, path)
        except OSError as error:
            problems.append(_unreadable(error, path))
    return problems


def _unreadable(error: OSError, path: str) -> Problem:
    return Problem(f"it cannot be read: {error.strerror}", error.filename or path)


def _lacks_a_file(found: Found, shard: Shard) -> bool:
    if not all(map(paths.is_file, shard.files.values())):
        return True
    return not found.listed and any(problem.file == shard.path for problem in found.missing)


def _why_no_table(shard: Shard) -> str | None:
    """Returns why the shard is not a table. This is a problem only if other shards are tables."""
    if shard.format.has_groups and shard.records is None:
        try:
            shard.reader.columns()
        except NoTableError as refusal:
            return "unlike the other shards, it is not a table: " + refusal.problem.reason
    return None


def _unlike(first: Shard, shard: Shard) -> list[Problem]:
    try:
        confirm_alike(first, shard)
    except CorruptDataError as damage:
        return [damage.problem]
    return []


def _check_shard(found: Found, shard: Shard) -> tuple[int, list[Problem]]:
    """Reads a shard. Returns its number of intact records, and its problems."""
    if not all(map(paths.is_file, shard.files.values())):
        return 0, []  # `found.problems` already reports the missing file
    try:
        if shard.records is None:
            return shard.reader.check()
        changes = [
            change for path in shard.files.values() for change in check_file(found, path, shard)
        ]
        if not changes:  # so every bit is as it was written
            return shard.records, []
        if any(change.offset is None for change in changes):  # another shard is in its place
            return 0, changes
        count, problems = shard.reader.check()
    except (CorruptDataError, UnsupportedError) as damage:
        return 0, [damage.problem]
    except OSError as error:
        return 0, [_unreadable(error, shard.path)]
    assert found.format is not None
    if not found.format.checks_records:
        return 0, problems + changes
    if not problems and count < shard.records:
        reason = f"it ends after {count:,} of its {shard.records:,} records; restore it"
        end = None if shard.reader.stored.compression else paths.size_of(shard.path)
        problems = [Problem(reason, shard.path, count, end)]
    if problems:
        return count, problems
    # Every record passes its checksum, so these are not the records that were written.
    return 0, [replace(changes[0], offset=None)]


def _placed_first(problems: list[Problem]) -> list[Problem]:
    """Groups the problems by file. Within a file, those with a record or an offset come first."""
    order = {file: n for n, file in enumerate(dict.fromkeys(problem.file for problem in problems))}
    return sorted(
        dict.fromkeys(problems), key=lambda p: (order[p.file], p.record is None, p.offset is None)
    )


class _Inspector:
    """Parses a dataset's records and decodes their images."""

    def __init__(self, found: Found) -> None:
        self._found = found
        self._known: tuple[Contents, ImageKeys] | None = None

    def check(self, shard: Shard) -> tuple[int, list[Problem]]:
        """Returns the shard's number of intact records, and its first problems."""
        sound = 0
        problems: list[Problem] = []
        for problem in self._outcomes(shard):
            sound += problem is None
            if problem and len(problems) < _MOST_BAD_RECORDS:
                problems.append(problem)
        return sound, sorted(problems, key=lambda problem: problem.record or 0)

    def _outcomes(self, shard: Shard) -> Iterator[Problem | None]:
        """Yields a `Problem` or None for each record, in any order."""
        pool = Pool(min(usable_cpus(), _MOST_DECODERS))
        pending: deque[Task[Problem | None]] = deque()
        try:
            contents, known = self._known = self._known or self._look(shard)
            for row, item in enumerate(_items(contents, shard)):
                if isinstance(item, dict) and (images := known.widened(item)).encoded:
                    pending.append(Task(pool, partial(images.check, item, shard, row)))
                else:
                    yield item if isinstance(item, Problem) else None
                if len(pending) > 2 * pool.size:
                    yield pending.popleft().result()
        except (CorruptDataError, UnsupportedError) as damage:
            yield damage.problem
        finally:
            pool.stop()
        yield from (task.result() for task in pending)

    def _look(self, shard: Shard) -> tuple[Contents, ImageKeys]:
        shards = self._found.shards
        contents = Contents.of(replace(self._found, shards=shards[shards.index(shard) :]))
        items = islice(_items(contents, shard), SAMPLE_SIZE)
        sample = (item for item in items if isinstance(item, dict))
        return contents, ImageKeys.find(contents.schema() or {}, sample)


def _items(contents: Contents, shard: Shard) -> Iterator[Any]:
    """Yields the records, with a `Problem` in place of each record that cannot be parsed."""
    columns = contents.columns_for(shard)
    if shard.format.checks_records:
        return shard.reader.salvage(columns)
    return shard.reader.read(columns=columns)
