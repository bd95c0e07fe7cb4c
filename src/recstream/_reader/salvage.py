"""`rs.salvage`: copies the intact records of a damaged dataset or an unfinished run."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from recstream._commit.manifest import ATTACHMENT
from recstream._fields.base import Column
from recstream._fields.read_back import Restorer
from recstream._fields.specs import declaration
from recstream._formats import sniff
from recstream._formats.base import Format
from recstream._formats.reading import (
    Replaced,
    ShardReader,
    Stored,
    UnsupportedError,
    error_for,
    with_clause,
)
from recstream._formats.resolving import titles
from recstream._io import paths
from recstream._io.access import takes_storage_options
from recstream._io.names import OwnNames
from recstream._message import START_AGAIN, has, worded
from recstream._problem import Problem, is_unsupported
from recstream._reader.checksums import changes_in, compare
from recstream._reader.contents import Contents, fields_of
from recstream._reader.found import COMPLETE, Found, Shard
from recstream._reader.locate import Path, Paths, locate
from recstream._reader.report import Report
from recstream._reader.unfinished import Stopped, end_its_publishing, stopped_at
from recstream._wording import counted, printable
from recstream._writer.caller import warner
from recstream._writer.options import Options
from recstream._writer.record_writer import RecordWriter, close_quietly, take_payloads
from recstream._writer.target import Target
from recstream.errors import CorruptDataError, ExistsError, UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream._writer.keywords import OfAWriter

_MOST_PROBLEMS = 10_000
_REPEATING = (
    "damaged compressed data can repeat frames, so after the damage nothing proves the order of "
    "the records, or how often each was written"
)


@dataclass
class _Doubts:
    """Reasons why the number of kept records may not reveal how many were lost."""

    replaced: bool = False  # some records may belong to another dataset
    repeating: list[Shard] = field(default_factory=list)  # shards that may repeat records


@takes_storage_options
def salvage(path: Paths, out: Path, **options: Unpack[OfAWriter]) -> Report:
    """Copies the intact records of a damaged dataset to a new dataset.

    The new dataset has the same format, schema, metadata and attachments. If no record is intact,
    nothing is written.

    For an unfinished run, it keeps everything that the run had saved to stable storage. If `out` is
    the run's own path, the run is published in place instead of being copied.

    Args:
        path: Any path that `rs.open` accepts, or the staging folder (`_NAME.partial`) of an
            unfinished run.
        out: The path or URL of the new dataset.
        **options: Options of `RecordWriter` for the new dataset, such as `shard_size` or
            `storage_options`. `if_exists="resume"` is not allowed.

    Returns:
        A `Report` with the new files, the number of records kept, and a problem for each loss.

    Raises:
        NotFoundError: There is no dataset at `path`. This is a `FileNotFoundError`.
        ExistsError: A dataset already exists at `out`, and `if_exists` does not allow that.
        IncompleteError: The run is unfinished and has nothing to salvage, or it cannot be
            published in place because one of its files is missing or changed.
        UsageError: An option is invalid, the files are not all of one supported format, or `out`
            is part of the damaged dataset.
    """
    if (parsed := Options.of("salvage", options)).if_exists == "resume":
        raise UsageError("salvage cannot resume; " + START_AGAIN)
    place, (path, names_a_staging) = paths.resolved(paths.path_text(out)), _as_a_dataset(path)
    located = locate(path)
    ended = [end_its_publishing(found.path) for found in located]
    located = locate(path) if any(ended) else located
    sources, attachments, notes = list[Found](), dict[str, bytes](), list[str]()
    with ExitStack() as cleanup:
        for found in located:
            runs = stopped_at(found.path, parsed) if found.whole else []
            if len(located) == 1 and paths.resolved(found.path) == place and (runs or any(ended)):
                for run in runs:
                    run.publish()
                return _as_it_is(found.path, runs)
            if runs and (found.state != COMPLETE or runs[0].adds or names_a_staging):
                _refuse_to_replace([found], place)
                own = [each for run in runs for each in run.sources(place, cleanup)]
                # An append to a single file starts with a copy of that file.
                has = sum(shard.records or 0 for each in own for shard in each.shards)
                lacks_it = runs[0].adds and has <= sum(run.left.end.counts.records for run in runs)
                sources += _readable([found] * lacks_it) + own
                attachments |= {k: v for run in runs for k, v in run.attachments().items()}
                notes.append(_note_on(runs))
                continue
            sources += _readable([found])
            if runs:
                staging = printable(runs[0].folder.path(OwnNames(runs[0].own.dataset).staging))
                notes.append(f"a run to replace it is unfinished; to salvage that, give {staging}")
        return _copy(sources, out, options, attachments, notes)


def _as_a_dataset(path: Paths) -> tuple[Paths, bool]:
    """Maps a staging folder's path to its dataset's. Also returns whether it was such a path."""
    if isinstance(path, (str, os.PathLike)):
        folder, name = paths.split(paths.absolute(paths.path_text(path)))
        own = OwnNames.marked_by(name)  # a dataset can have such a name too, but is not a folder
        if own and own.staging == name and paths.is_folder(paths.join(folder, name)):
            return paths.join(folder, own.dataset), True
    elif isinstance(path, (list, tuple)) and len(path) == 1:
        return _as_a_dataset(path[0])
    return path, False


def _note_on(runs: list[Stopped]) -> str:
    what = "append to" if runs[0].adds else "run of"
    inputs = counted(sum(run.left.end.counts.inputs for run in runs), "input")
    return printable(f"the {what} {runs[0].path} was unfinished, and had saved {inputs}")


def _as_it_is(path: str, runs: list[Stopped]) -> Report:
    """Returns the report for a dataset that was published in place."""
    (found,) = locate(path)
    found.require_whole()
    notes = [_note_on(runs)] if runs else []
    if runs and (intent := runs[0].left.intent) and intent.id is not None:
        notes.append(
            printable(
                f"{intent.id!r} now counts as finished; append its other inputs under a new name"
            )
        )
    records = sum(shard.records or 0 for shard in found.shards)
    return Report(records=records, files=found.files, problems=[], notes=notes + found.notes)


def _copy(
    sources: list[Found],
    out: Path,
    options: Mapping[str, Any],
    attachments: dict[str, bytes],
    notes: list[str],
) -> Report:
    first, format = sources[0], _format_of(sources)
    _refuse_to_replace(sources, paths.resolved(paths.path_text(out)))
    problems = list(dict.fromkeys(problem for found in sources for problem in found.missing))
    is_undeclared = format.is_archive and not first.spec and format.whole_encoder() is not None
    if is_whole := format.takes_payloads or is_undeclared:
        contents = Contents(first.spec, None, first.settings.metadata if first.settings else None)
        schema, restore = declaration(first.spec or []) or None, None
    else:
        schema = (contents := _contents_of_rows(sources)).schema()
        restore = Restorer(schema, schema, format.traits) if schema and contents.spec else None
    chosen = options.get("format")
    options = {"metadata": contents.metadata, **options, "format": format.name}
    target, doubts = Target.parse(out, Options(**options)), _Doubts()
    # The format is passed to the writer, so the writer checks the name only against the
    # compression.
    if misnamed := target.doubt(Options(format=chosen, compression="none")):
        warner(target.path)(misnamed)
    with RecordWriter(out, schema, **options) as writer:
        if is_whole:
            take_payloads(writer)
        for name, content in (_attachments(sources, problems) | attachments).items():
            try:
                writer.attach(name, content)
            except (ExistsError, UsageError):
                notes.append(f"the attachment {printable(name)} is not kept, as its name is taken")
        for found in sources:
            for item in _items(found, contents.columns, doubts):
                if not isinstance(item, Problem):
                    writer.write(restore(item) if restore and restore.needed else item)
                elif len(problems) < _MOST_PROBLEMS:
                    problems.append(item)
        writer.flush()
        if not writer.stats.records:
            writer.abort()
            if problems and all(map(is_unsupported, problems)):
                raise error_for(problems[0])
            problems.append(Problem("no record is intact, so nothing was written", first.path))
        notes += close_quietly(writer)
    kept = writer.stats.records
    notes += [f"{printable(shard.path)}: {_REPEATING}" for shard in doubts.repeating]
    if (
        all(found.listed for found in sources if found.shards or found.missing)
        and not doubts.replaced
    ):
        written = sum(shard.records or 0 for found in sources for shard in found.shards)
        loss = f"{written - kept:,} of the {written:,} records that were written are lost"
        if not doubts.repeating:
            notes.append(loss)
        elif kept < written:
            notes.append(f"at least {loss}")
    return Report(records=kept, files=writer.files, problems=problems, notes=notes)


def _readable(sources: list[Found]) -> list[Found]:
    for found in sources:
        if not found.shards:
            found.require_whole()
        if found.format is None:
            raise _another_format(found)
    return sources


def _format_of(sources: list[Found]) -> Format:
    for found in sources:
        if found.format is not sources[0].format:
            raise _another_format(found)
    assert sources[0].format is not None
    return sources[0].format


def _another_format(found: Found) -> UsageError:
    return UsageError(
        f"only {titles()} can be salvaged, one at a time, "
        f"and {printable(found.path)} is something else; restore it, or write it again"
    )


def _refuse_to_replace(sources: list[Found], out: str) -> None:
    # If the user omits `out` after a shell glob, the last shard is taken as `out`.
    taken = {out, *(found.path for found in locate(out))} if paths.is_file(out) else {out}
    for found in sources:
        if not taken.isdisjoint(map(paths.resolved, [found.path, *found.files])):
            raise UsageError(
                f"{printable(out)} is part of the dataset to be salvaged; give another path "
                "for the new dataset, as the last argument"
            )


def _attachments(sources: list[Found], problems: list[Problem]) -> dict[str, bytes]:
    """Returns the intact attachments. If several have the same name, the first is used."""
    sound: dict[str, bytes] = {}
    for found in sources:
        for path, file in found.listed.items():
            if file.role == ATTACHMENT and paths.is_file(path):
                if changes_in(path, file) or paths.size_of(path) != file.size:
                    problems.append(Problem("this attachment has changed and is left out", path))
                else:
                    sound.setdefault(file.name, paths.folder_at(path).read("") or b"")
    return sound


def _contents_of_rows(sources: list[Found]) -> Contents:
    """Returns the declared contents, or else the columns that the most intact rows have.

    A vote is needed because any single header may be damaged.
    """
    with suppress(CorruptDataError, UnsupportedError):
        if (declared := Contents.of(sources[0])).spec:
            return declared
    votes: Counter[tuple[Column, ...]] = Counter()
    for shard in (shard for found in sources for shard in _with_every_file(found)):
        with suppress(CorruptDataError, UnsupportedError):
            if rows := shard.reader.check()[0]:
                votes[tuple(shard.reader.columns() or ())] += rows
    columns = list(max(votes, key=votes.__getitem__, default=()))
    settings = sources[0].settings
    return Contents(None, columns or None, settings.metadata if settings else None)


def _with_every_file(found: Found) -> Iterator[Shard]:
    """Yields the shards that have all their files. `found.missing` reports the other shards."""
    most = max((len(shard.files) for shard in found.shards), default=0)
    for shard in found.shards:
        if sum(map(paths.is_file, shard.files.values())) == most:
            yield shard


def _items(found: Found, columns: list[Column] | None, doubts: _Doubts) -> Iterator[Any]:
    """Yields the intact records, and a `Problem` for each loss.

    If `columns` is given, each shard must have those columns.
    """
    for shard in _with_every_file(found):
        try:
            yield from _shard_items(found, shard, columns, doubts)
        except (CorruptDataError, UnsupportedError) as error:
            yield error.problem


def _shard_items(
    found: Found, shard: Shard, columns: list[Column] | None, doubts: _Doubts
) -> Iterator[Any]:
    reader = _listed_reader(found, shard) if found.listed else shard.reader
    comparison = compare(found, shard) if found.listed else None
    if comparison and (misplaced := [each for each in comparison.changes if each.offset is None]):
        yield from (with_clause(problem, "this shard is left out") for problem in misplaced)
        return
    if columns and shard.format.file_per_column:  # otherwise the reader checks the fields
        _require_fields(found, shard, columns)
    kept, damaged, own = 0, set(), None if shard.format.file_per_column else columns
    for item in reader.salvage_listed(columns, comparison) if comparison else reader.salvage(own):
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
    """Returns a reader for a shard in the manifest, whose damaged start may look like anything.

    The reader raises an error if a file changes from now on. That covers any change that is made
    after the file's checksums are compared.
    """
    format, compression = shard.format, found.settings.compression if found.settings else None
    compression = compression if format.compresses_files else None
    if format.checks_records and (shown := sniff.recognise(shard.path)) and shown[0] is format:
        compression = shown[1]
    identities = {path: paths.folder_at(path).identity("") for path in shard.files.values()}
    known = {path: identity for path, identity in identities.items() if identity}
    return format.reader(Stored(shard.files, compression, known))
