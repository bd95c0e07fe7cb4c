"""`rs.info`: what datasets are there, without reading them through."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

from recstream._fields.groups import nested
from recstream._formats.base import FormatName
from recstream._formats.reading import NoTableError, UnsupportedError
from recstream._io.access import StorageOptions, takes_storage_options
from recstream._io.paths import total_size
from recstream._message import plain
from recstream._problem import Problem
from recstream._reader.contents import Contents, confirm_alike
from recstream._reader.found import COMPLETE, UNPROVEN, Found, State
from recstream._reader.locate import Paths, locate
from recstream._reader.notes import notes_on
from recstream.errors import CorruptDataError, UsageError

# Counting other tools' payloads reads them, which beyond this is a job for `verify`.
_MOST_COUNTED_BYTES = 2 * 10**9


@dataclass(frozen=True, kw_only=True)
class Info:
    """A dataset at a glance. For an unfinished one, the counts are of its finished shards.

    Attributes:
        path: The one to give `rs.open`.
        state: "complete", "unproven" (it has no manifest), "writing", "unfinished" or "damaged".
        format: As the writer's option has it, such as "tfrecord". None if nothing tells.
        compression: Its name, such as "gzip" or "zstd", or None.
        records: Their number. None where counting would take long, or cannot be done.
        rejected: The number of inputs that its writer skipped.
        shards: Their number.
        size: Of the data files, in bytes.
        files: The data files' absolute paths, in order.
        pattern: The glob to give a trainer, or None if none matches exactly `files`.
        schema: As declared, or inferred from other tools' files. None for payloads.
        metadata: What the writer was given as `metadata`.
        problems: Those that show at a glance. `rs.verify` finds the rest.
        notes: What is worth knowing, and is no fault.
    """

    path: str
    state: State | Literal["damaged"]
    format: FormatName | None
    compression: str | None
    records: int | None
    rejected: int
    shards: int
    size: int
    files: list[str]
    pattern: str | None
    schema: dict[str, Any] | None
    metadata: dict[str, Any] | None
    problems: list[Problem]
    notes: list[str]

    def __post_init__(self) -> None:
        object.__setattr__(self, "notes", [plain(self, note) for note in self.notes])


@takes_storage_options
def info(
    path: Paths,
    *,
    fields: Iterable[str] | None = None,
    group: str | None = None,
    storage_options: StorageOptions | None = None,
) -> list[Info]:
    """Describes the dataset at `path`, or each one in a folder, unfinished or damaged ones too.

    `fields`, `group` and `storage_options` are as for `rs.open`.
    """
    return [describe(found) for found in locate(path, several=True, group=group, fields=fields)]


def describe(found: Found) -> Info:
    problems, contents = found.problems, Contents()
    format, unread = found.format, []
    size = total_size(found.files)
    records = found.counts.records if found.counts else None
    compression = found.settings.compression if found.settings else None
    shards, size = found.staged or (len(found.shards), size)
    is_chosen = bool(found.fields) or any(shard.group for shard in found.shards)
    try:
        contents = Contents.of(found)
        if found.listed:
            records = sum(shard.records or 0 for shard in found.shards)
        elif found.shards:
            compression = found.shards[0].reader.compression()
            if size <= _MOST_COUNTED_BYTES or found.shards[0].format.states_count:
                records = sum(shard.reader.count() for shard in found.shards)
            for shard in found.shards:
                confirm_alike(found.shards[0], shard)
    except NoTableError:
        if is_chosen:
            raise  # and otherwise the notes say so
    except UnsupportedError as other:
        unread = [str(other.problem)]
        format = None if other.problem.file == found.shards[0].path else format
    except UsageError:
        if is_chosen:
            raise
    except CorruptDataError as damage:
        problems = list(dict.fromkeys([*problems, damage.problem]))
    except OSError as error:
        problems = problems or [Problem(f"it cannot be read: {error.strerror}", error.filename)]
    notes = unread or notes_on(found)
    if odd := contents.undeclarable():
        notes += [f"records also have {c.key!r}, of {c.dtype}, which no field holds" for c in odd]
        contents = replace(contents, columns=[c for c in contents.columns or [] if c not in odd])
    return Info(
        path=found.path,
        state="damaged" if problems and found.state in (COMPLETE, UNPROVEN) else found.state,
        format=cast(FormatName, format.name) if format else None,
        compression=compression,
        records=records,
        rejected=found.counts.rejected if found.counts else 0,
        shards=shards,
        size=size,
        files=found.files,
        pattern=found.pattern,
        schema=(schema := contents.schema()) and nested(schema),
        metadata=contents.metadata,
        problems=problems,
        notes=notes,
    )
