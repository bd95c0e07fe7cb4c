"""`rs.salvage`: copies the sound records of a damaged dataset."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from recstream._fields.base import Column
from recstream._fields.specs import declaration, declaration_of
from recstream._formats import sniff
from recstream._formats.reading import ShardReader, Stored
from recstream._formats.resolving import titles
from recstream._io import paths
from recstream._message import START_AGAIN
from recstream._problem import Problem
from recstream._reader.checksums import check_file, doubtful_stretches, stretches
from recstream._reader.contents import Contents, fields_of
from recstream._reader.echoes import without_echoes
from recstream._reader.found import Found, Shard
from recstream._reader.locate import Path, Paths, locate
from recstream._reader.report import Report
from recstream._wording import printable
from recstream._writer.caller import warner
from recstream._writer.options import Options
from recstream._writer.record_writer import RecordWriter, close_quietly, take_payloads
from recstream._writer.target import Target
from recstream.errors import CorruptDataError, UsageError

_MOST_PROBLEMS = 10_000
_REPLACED = (
    "it has changed since it was written, though each record passes its checksum; "
    "its records are kept, and may be another dataset's"
)
_ECHOING = (
    "damaged compressed data can repeat frames, so after the damage nothing proves the order of "
    "the records, or how often each was written"
)


@dataclass
class _Doubts:
    """The shards whose kept records do not show how many are lost."""

    replaced: list[Shard] = field(default_factory=list)  # they may be another dataset's
    echoing: list[Shard] = field(default_factory=list)  # some may be copies of others


def salvage(path: Paths, out: Path, **options: Any) -> Report:
    """Copies the sound records of a TFRecord or IDX dataset to a new one of the same format.

    `options` are `RecordWriter`'s. The report has the new files, the number of records kept, and
    a problem for each loss. If no record is sound, nothing is written.
    """
    if Options(**options).if_exists == "resume":
        raise UsageError("salvage cannot resume; " + START_AGAIN)
    sources = locate(path)
    first = _check(sources, paths.resolved(paths.path_text(out)))
    assert first.format is not None

    problems = list(dict.fromkeys(problem for found in sources for problem in found.missing))
    if first.format.takes_payloads:
        schema, columns = declaration(first.spec or []) or None, None
    else:
        schema, columns = _schema_of_rows(sources)
    metadata, chosen = first.settings.metadata if first.settings else None, options.get("format")
    options = {"metadata": metadata, **options, "format": first.format.name}
    target, doubts = Target.parse(out, Options(**options)), _Doubts()
    # The writer is told the format, so it doubts only the compression that the name suggests.
    if misnamed := target.doubt(Options(format=chosen, compression="none")):
        warner(target.path)(misnamed)
    with RecordWriter(out, schema, **options) as writer:
        if first.format.takes_payloads:
            take_payloads(writer)
        for found in sources:
            for item in _items(found, columns, doubts):
                if not isinstance(item, Problem):
                    writer.write(item)
                elif len(problems) < _MOST_PROBLEMS:
                    problems.append(item)
        if not writer.stats.records:
            writer.abort()
            problems.append(Problem("no record is sound, so nothing was written", first.path))
        notes = close_quietly(writer)
    kept = writer.stats.records
    notes += [f"{printable(shard.path)}: {_ECHOING}" for shard in doubts.echoing]
    if all(found.listed for found in sources) and not doubts.replaced:
        written = sum(shard.records or 0 for found in sources for shard in found.shards)
        loss = f"{written - kept:,} of the {written:,} records that were written are lost"
        if not doubts.echoing:
            notes.append(loss)
        elif kept < written:
            notes.append(f"at least {loss}")
    return Report(records=kept, files=writer.files, problems=problems, notes=notes)


def _check(sources: list[Found], out: str) -> Found:
    """Refuses what cannot be salvaged to `out`. Returns the first source."""
    first = sources[0]
    # If `out` is forgotten after a shell's glob, the last shard takes its place.
    taken = {out, *(found.path for found in locate(out))} if paths.is_file(out) else {out}
    for found in sources:
        if not found.shards:
            found.require_whole()
        if found.format is None or not found.format.salvages or found.format is not first.format:
            raise UsageError(
                f"only {titles(lambda format: format.salvages)} can be salvaged, one at a "
                f"time, and "
                f"{printable(found.path)} is something else; restore it, or write it again"
            )
        if not taken.isdisjoint(map(paths.resolved, [found.path, *found.files])):
            raise UsageError(
                f"{printable(out)} is part of what is to be salvaged; end with another path, "
                "for the new dataset"
            )
    return first


def _schema_of_rows(sources: list[Found]) -> tuple[dict[str, Any] | None, list[Column] | None]:
    """What was declared or else, since any header may be damaged, what most sound rows have."""
    if sources[0].listed and (declared := Contents.of(sources[0])).spec:
        return declared.schema(), declared.columns
    votes: Counter[tuple[Column, ...]] = Counter()
    for shard in (shard for found in sources for shard in _with_every_file(found)):
        with suppress(CorruptDataError):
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


def _items(found: Found, columns: list[Column] | None, doubts: _Doubts) -> Iterator[Any]:
    """Sound records, and a `Problem` for each loss. Each shard must have any `columns`."""
    declared = Contents.of(found).columns or [] if columns and found.listed else []
    for shard in _with_every_file(found):
        try:
            if not found.listed:
                if columns:
                    _require_fields(shard, shard.reader.columns() or [], columns)
                    yield from shard.reader.salvage(None)
                else:
                    yield from _payloads(found, shard, shard.reader, [], doubts)
                continue
            reader = _reader(found, shard)
            changes = [each for path in shard.files.values() for each in check_file(found, path)]
            if misplaced := [change for change in changes if change.offset is None]:
                for problem in misplaced:
                    yield replace(problem, reason=f"{problem.reason}; this shard is left out")
            elif columns:
                _require_fields(shard, [c for c in declared if c.key in shard.files], columns)
                yield from _rows(found, shard, reader, columns, changes)
            else:
                yield from _payloads(found, shard, reader, changes, doubts)
        except CorruptDataError as damage:
            yield damage.problem


def _require_fields(shard: Shard, own: list[Column], columns: list[Column]) -> None:
    if (shown := fields_of(own)) != fields_of(columns):
        reason = f"this shard is lost: it has {shown}, and the dataset has {fields_of(columns)}"
        raise CorruptDataError(Problem(reason, shard.path))


def _reader(found: Found, shard: Shard) -> ShardReader:
    """For a listed shard, whose damaged start may look like anything.

    It refuses a file that changes from now on, and so after its checksums are compared.
    """
    format, compression = shard.format, found.settings.compression if found.settings else None
    if format.checks_records and (shown := sniff.recognise(shard.path)) and shown[0] is format:
        compression = shown[1]
    identities = {path: paths.folder_at(path).identity("") for path in shard.files.values()}
    known = {path: identity for path, identity in identities.items() if identity}
    return format.reader(Stored(shard.files, compression, known))


def _rows(
    found: Found, shard: Shard, reader: ShardReader, columns: list[Column], changes: list[Problem]
) -> Iterator[Any]:
    """Where records have no checksums, only the manifest's can show that one is sound."""
    changed = {change.file for change in changes}
    doubtful = {
        path: doubtful_stretches(path, found.listed[path]) if path in changed else []
        for path in shard.files.values()
    }
    explained = set()
    for item in reader.salvage_proven(columns, shard.records or 0, doubtful):
        if isinstance(item, Problem):
            explained.add(item.file)
        yield item
    yield from (change for change in changes if change.file not in explained)  # they cost no row


def _payloads(
    found: Found, shard: Shard, reader: ShardReader, changes: list[Problem], doubts: _Doubts
) -> Iterator[Any]:
    count, explained = 0, False  # whether a problem has accounted for the `changes`
    written = shard.records or 0
    may_echo = changes and not reader.seekable
    for item in without_echoes(reader, shard.path, written) if may_echo else reader.salvage(None):
        if isinstance(item, Problem):
            explained = True
        else:
            count += 1
        yield item
    if explained and not reader.seekable:
        doubts.echoing.append(shard)
    if not changes or (explained and count <= written):
        return
    if count >= written or stretches(shard.path, found.listed[shard.path]):
        doubts.replaced.append(shard)
        surplus = f"it holds {count:,} records, and {written:,} were written; all are kept"
        yield Problem(surplus if explained else _REPLACED, shard.path)
    else:
        yield Problem(f"it ends after {count:,} of its {written:,} records", shard.path, count)
