"""`rs.salvage`: copies the sound records of a damaged dataset."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from recstream._fields.base import Column
from recstream._fields.specs import declaration, declaration_of
from recstream._formats import sniff
from recstream._formats.reading import Replaced, ShardReader, Stored, with_clause
from recstream._formats.resolving import titles
from recstream._io import paths
from recstream._message import START_AGAIN, has, worded
from recstream._problem import Problem
from recstream._reader.checksums import compare
from recstream._reader.contents import Contents, fields_of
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
_REPEATING = (
    "damaged compressed data can repeat frames, so after the damage nothing proves the order of "
    "the records, or how often each was written"
)


@dataclass
class _Doubts:
    """Why the number of records that are kept may not show how many are lost."""

    replaced: bool = False  # some may be another dataset's
    repeating: list[Shard] = field(default_factory=list)  # shards that may give copies


def salvage(path: Paths, out: Path, **options: Any) -> Report:
    """Copies the sound records of a TFRecord or IDX dataset to a new one of the same format.

    `options` are `RecordWriter`'s. The report has the new files, the number of records kept, and
    a problem for each loss. If no record is sound, nothing is written.
    """
    if Options.of("salvage", options).if_exists == "resume":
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
    notes += [f"{printable(shard.path)}: {_REPEATING}" for shard in doubts.repeating]
    if all(found.listed for found in sources) and not doubts.replaced:
        written = sum(shard.records or 0 for found in sources for shard in found.shards)
        loss = f"{written - kept:,} of the {written:,} records that were written are lost"
        if not doubts.repeating:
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
                f"only {titles(lambda format: format.salvages)} can be salvaged, one at a time, "
                f"and {printable(found.path)} is something else; restore it, or write it again"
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
    for shard in _with_every_file(found):
        try:
            yield from _shard_items(found, shard, columns, doubts)
        except CorruptDataError as damage:
            yield damage.problem


def _shard_items(
    found: Found, shard: Shard, columns: list[Column] | None, doubts: _Doubts
) -> Iterator[Any]:
    reader = _listed_reader(found, shard) if found.listed else shard.reader
    comparison = compare(found, shard) if found.listed else None
    if comparison and (misplaced := [each for each in comparison.changes if each.offset is None]):
        yield from (with_clause(problem, "this shard is left out") for problem in misplaced)
        return
    if columns:
        _require_fields(found, shard, columns)
    kept, damaged = 0, set()
    for item in reader.salvage_listed(columns, comparison) if comparison else reader.salvage(None):
        if isinstance(item, Problem):
            damaged.add(item.file)
        else:
            kept += 1
        yield item
    if damaged and shard.format.takes_payloads and not reader.seekable:
        doubts.repeating.append(shard)
    for problem in reader.unexplained(comparison, kept, damaged) if comparison else ():
        doubts.replaced |= has(worded(problem, problem.reason), Replaced)
        yield problem


def _require_fields(found: Found, shard: Shard, columns: list[Column]) -> None:
    if found.listed:
        own = [column for column in Contents.of(found).columns or [] if column.key in shard.files]
    else:
        own = shard.reader.columns() or []
    if (shown := fields_of(own)) != fields_of(columns):
        reason = f"this shard is lost: it has {shown}, and the dataset has {fields_of(columns)}"
        raise CorruptDataError(Problem(reason, shard.path))


def _listed_reader(found: Found, shard: Shard) -> ShardReader:
    """For a listed shard, whose damaged start may look like anything.

    It refuses a file that changes from now on, and so after its checksums are compared.
    """
    format, compression = shard.format, found.settings.compression if found.settings else None
    if format.checks_records and (shown := sniff.recognise(shard.path)) and shown[0] is format:
        compression = shown[1]
    identities = {path: paths.folder_at(path).identity("") for path in shard.files.values()}
    known = {path: identity for path, identity in identities.items() if identity}
    return format.reader(Stored(shard.files, compression, known))
