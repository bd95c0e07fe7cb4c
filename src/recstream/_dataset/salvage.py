"""`rs.salvage`: copies the sound records of a damaged dataset."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from recstream._dataset.checksums import check_file, rows_in, stretches
from recstream._dataset.contents import Contents, fields_of
from recstream._dataset.found import Found, Shard
from recstream._dataset.locate import Path, Paths, locate
from recstream._dataset.report import Report
from recstream._fields.base import Column
from recstream._fields.specs import declaration_of
from recstream._formats.reading import Damage, Problem
from recstream._storage import paths
from recstream._writer.record_writer import RecordWriter
from recstream.errors import _printable, _UsageError

_MOST_PROBLEMS = 10_000
_REPLACED = (
    "it has changed since it was written, though each record passes its checksum; "
    "its records are kept, and may be another dataset's"
)


def salvage(path: Paths, out: Path, **options: Any) -> Report:
    """Copies the sound records of a TFRecord or IDX dataset to a new one of the same format.

    `options` are `RecordWriter`'s. The report has the new files, the number of records kept, and
    a problem for each loss. If no record is sound, nothing is written.
    """
    if str(options.get("if_exists")).lower() == "resume":
        raise _UsageError('salvage cannot resume; pass if_exists="overwrite" to start again')
    sources = locate(path)
    first = _check(sources, paths.resolved(paths.path_text(out)))
    assert first.format is not None
    spec = first.settings.get("schema")
    problems = list(dict.fromkeys(problem for found in sources for problem in found.missing))
    schema, columns = _idx_schema(sources) if first.format.file_per_column else (None, None)
    options = {"metadata": first.settings.get("metadata"), **options, "format": first.format.name}
    with RecordWriter(out, schema, **options) as writer:
        if not first.format.file_per_column:
            writer._intake.binding.take_payloads(spec)
        for found in sources:
            for item in _items(found, columns):
                if not isinstance(item, Problem):
                    writer.write(item)
                elif len(problems) < _MOST_PROBLEMS:
                    problems.append(item)
        if not writer.stats.records:
            writer.abort()
            problems.append(Problem("no record is sound, so nothing was written", first.path))
        notes = _close(writer)
    kept = writer.stats.records
    if all(found.listed for found in sources) and all(p.reason != _REPLACED for p in problems):
        written = sum(shard.records or 0 for found in sources for shard in found.shards)
        notes.append(f"{written - kept:,} of the {written:,} records that were written are lost")
    return Report(records=kept, files=writer.files, problems=problems, notes=notes)


def _close(writer: RecordWriter) -> list[str]:
    """Returns its warnings. Catching them affects every thread, so it is done only for this."""
    with warnings.catch_warnings(record=True) as caveats:
        warnings.simplefilter("always", RuntimeWarning)
        writer.close()
    return [str(caveat.message) for caveat in caveats]


def _check(sources: list[Found], out: str) -> Found:
    """Refuses what cannot be salvaged to `out`. Returns the first source."""
    first = sources[0]
    # If `out` is forgotten after a shell's glob, the last shard takes its place.
    taken = {out, *(found.path for found in locate(out))} if paths.is_file(out) else {out}
    for found in sources:
        if not found.shards:
            found.require_whole()
        if found.format is None or found.format.name == "hdf5" or found.format is not first.format:
            raise _UsageError(
                "only TFRecord or IDX can be salvaged, one at a time, and "
                f"{_printable(found.path)} is something else; restore it, or write it again"
            )
        if not taken.isdisjoint(map(paths.resolved, [found.path, *found.files])):
            raise _UsageError(
                f"{_printable(out)} is part of what is to be salvaged; end with another path, "
                "for the new dataset"
            )
    return first


def _idx_schema(sources: list[Found]) -> tuple[dict[str, Any] | None, list[Column] | None]:
    """What was declared or else, since any header may be damaged, what most sound rows have."""
    if sources[0].listed and (declared := Contents.of(sources[0])).spec:
        return declared.schema(), declared.columns
    votes: Counter[tuple[Column, ...]] = Counter()
    for shard in (shard for found in sources for shard in _with_every_file(found)):
        with suppress(Damage):
            if rows := shard.reader.check()[0]:
                votes[tuple(shard.reader.columns() or ())] += rows
    columns = list(max(votes, key=votes.__getitem__, default=()))
    return declaration_of(columns) or None, columns or None


def _with_every_file(found: Found) -> Iterator[Shard]:
    """The others are lost, and `found.missing` says so."""
    most = max((len(shard.files) for shard in found.shards), default=0)
    for shard in found.shards:
        if sum(map(paths.is_file, shard.files.values())) == most:
            yield shard


def _items(found: Found, columns: list[Column] | None) -> Iterator[Any]:
    """Sound records, and a `Problem` for each loss. Each IDX shard must have `columns`."""
    for shard in _with_every_file(found):
        try:
            yield from _shard_items(found, shard, columns)
        except Damage as damage:
            yield damage.problem


def _shard_items(found: Found, shard: Shard, columns: list[Column] | None) -> Iterator[Any]:
    changes = [
        change
        for path in shard.files.values()
        if found.listed
        for change in check_file(found, path)
    ]
    if misplaced := [change for change in changes if change.offset is None]:
        yield from (replace(p, reason=f"{p.reason}; this shard is left out") for p in misplaced)
        return
    if columns and (shown := fields_of(shard.reader.columns() or [])) != fields_of(columns):
        reason = f"this shard is lost: it has {shown}, and the dataset has {fields_of(columns)}"
        raise Damage(Problem(reason, shard.path))
    doubtful = _doubtful_rows(found, shard) if changes else []
    for path, rows in doubtful:
        reason = f"records {rows[0]} to {rows[-1]} are left out, since some of their bytes changed"
        yield Problem(reason, path, rows[0])
    row, explained = 0, bool(doubtful)  # whether a problem has accounted for the `changes`
    most = shard.records if columns and shard.records is not None else math.inf
    reader = shard.reader
    for item in reader.salvage_unchecked() if _is_vouched(found, shard) else reader.salvage(None):
        if isinstance(item, Problem):
            explained = True
            yield item
            continue
        if row < most and not any(row in rows for _, rows in doubtful):
            yield item
        row += 1
    if explained or not changes:
        return
    if columns:  # IDX, in which only a header or a trailer can have changed
        yield from changes
    elif row >= (shard.records or 0) or stretches(shard.path, found.listed[shard.path]):
        yield Problem(_REPLACED, shard.path)
    else:
        yield Problem(f"it ends after {row:,} of its {shard.records:,} records", shard.path, row)


def _is_vouched(found: Found, shard: Shard) -> bool:
    """Whether the manifest tells the sound rows. It has no checksum for the end of a cut stream."""
    return bool(found.listed) and (
        shard.reader.seekable
        or all(paths.size_of(path) >= found.listed[path].size for path in shard.files.values())
    )


def _doubtful_rows(found: Found, shard: Shard) -> list[tuple[str, range]]:
    """Where records have no checksums, only the manifest's can show a changed value."""
    if not shard.records or found.format is None or found.format.checks_records:
        return []
    everything = range(shard.records)
    doubtful = []
    for path in shard.files.values():
        for stretch in stretches(path, found.listed[path]):
            rows = rows_in(shard, path, stretch)
            doubtful.append((path, everything if rows is None else rows))
    return [(path, rows) for path, rows in doubtful if rows]
