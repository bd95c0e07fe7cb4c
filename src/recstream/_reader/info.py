"""`rs.info`: describes datasets without reading all of their records."""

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

# Counting another tool's payloads means reading them. Above this size, that is left to `verify`.
_MOST_COUNTED_BYTES = 2 * 10**9


@dataclass(frozen=True, kw_only=True)
class Info:
    """A summary of one dataset, as returned by `rs.info` and `rs.merge`.

    For an unfinished dataset, the counts cover the work that its writer has saved so far.

    Attributes:
        path: The path to pass to `rs.open`.
        state: One of `"complete"`, `"unproven"` (there is no manifest), `"writing"` (a writer is
            running), `"unfinished"` (its writer has stopped) and `"damaged"`.
        format: The format's name, such as `"tfrecord"`, or None if the format is unknown.
        compression: The compression's name, such as `"gzip"` or `"zstd"`, or None.
        records: The number of records, or None if counting would be slow or is impossible.
        rejected: The number of inputs that the writer skipped as bad.
        shards: The number of shards.
        size: The total size of the data files, in bytes.
        files: The absolute paths of the data files, in order.
        pattern: A glob that matches exactly `files` in the folder as it is now, to pass to a
            training framework. If no such glob is found, this is None and a note says so.
        schema: The declared schema, or an inferred schema for another tool's files. It is None if
            the records are payloads (plain bytes).
        metadata: The `metadata` that was given to the writer, or None.
        problems: The problems that were found without a full read. `rs.verify` finds the rest.
        notes: Remarks that are useful to know but are not problems.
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
    """Describes a dataset, or every dataset in a folder.

    Unfinished and damaged datasets are described too. For recstream's datasets, it needs only the
    manifest and the files' sizes. The records of another tool's TFRecord files must be read to be
    counted, so they are counted only if the files total at most 2 GB.

    Args:
        path: Any path that `rs.open` accepts. A folder may hold several datasets.
        fields: The names of the fields to describe, as for `rs.open`. The default is all fields.
        group: The HDF5 group that holds the records, as for `rs.open`. The default is None.
        storage_options: A dict of options for fsspec, as for `rs.open`. The default is None.

    Returns:
        A list with an `Info` for each dataset.

    Raises:
        NotFoundError: There is no dataset at `path`. This is a `FileNotFoundError`.
        UsageError: An argument is invalid, or `fields` or `group` does not match the dataset.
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
            raise  # otherwise the notes report it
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
        notes += [f"records also have {c.key!r}, of {c.dtype}, which fits no field" for c in odd]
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
