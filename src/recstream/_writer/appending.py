"""The settings that an append inherits from its dataset, and those that it may not change."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from recstream._commit.adding import Adding
from recstream._commit.existing import Existing
from recstream._commit.leftovers import Leftovers
from recstream._commit.manifest import DATA, SHARD_OPTIONS, SHARD_SIZES, Manifest, Settings
from recstream._commit.outcome import opening
from recstream._commit.proof import require_unchanged
from recstream._commit.staging import Staging
from recstream._core.block import Block
from recstream._fields.base import Column
from recstream._fields.schema import Schema
from recstream._fields.specs import declaration_of, stored_fields
from recstream._formats.resolving import stored_layout
from recstream._message import Option, joined, listed, spelled
from recstream._wording import printable
from recstream._writer.blocks import Blocks
from recstream._writer.options import Options
from recstream._writer.readers import describe_folder
from recstream._writer.settings import MOST_DIFFERENCES, changes
from recstream._writer.target import Target, locate
from recstream.errors import ExistsError

_A_COPY = "`recstream convert dataset` makes a copy that"


def find_base(path: object, options: Options) -> Adding:
    """Finds the dataset to append to.

    A single writer first finishes any interrupted publishing, because that changes the result.
    """
    ended = None if options.part or options.dry_run else finish_publishing(path)
    return Adding.look(*locate(path), options.append_id, ended)


def finish_publishing(path: object) -> Leftovers | None:
    """Finishes an interrupted commit, and returns the run that made the commit, if any.

    It also removes the files that a kill left behind after a commit.
    """
    folder, own = locate(path)
    if not folder.is_folder(own.staging):
        return None
    staging = Staging(Existing(folder, own, lambda name: False), describe=describe_folder)
    with opening(staging):
        left = staging.take_over()
        if not (left.resumable or left.unreadable or staging.parts.names()):
            staging.go_on_from(Leftovers())
    staging.release()
    return staging.ended


def fitted(
    target: Target, schema: Mapping[str, Any] | None, options: Options, adding: Adding
) -> tuple[Mapping[str, Any] | None, Options]:
    """Returns the schema and options for an append. Raises if they do not fit the dataset."""
    if (base := adding.base) is None:
        return schema, options
    then, existing = base.settings, Existing(target.folder, target.own, None, adding)
    stored_layout(then, target.path)  # raises if a newer release wrote it
    if not adding.done:
        _refuse_what_differs(existing, then, target, schema)
        _refuse_what_cannot_follow(existing, base, target, options)
    sharding: dict[str, Any] = {}
    if not any(getattr(options, name) for name in SHARD_OPTIONS):
        sharding = {name: then.options.get(name) for name in SHARD_SIZES}
    metadata = (
        then.metadata if options.metadata is None else (then.metadata or {}) | options.metadata
    )
    side_files: dict[str, Any] = {
        "index": bool(then.options.get("index")),
        "for_readers": tuple(then.readers),
    }
    options = replace(options, **sharding, **side_files, metadata=metadata)
    if adding.done:  # nothing will be written, so the arguments need not match
        return schema or (then.schema and stored_fields(then.schema)) or None, options
    return stored_fields(then.schema) if then.schema else schema, options


def _refuse_what_differs(
    existing: Existing, then: Settings, target: Target, schema: Mapping[str, Any] | None
) -> None:
    assert existing.base is not None
    now = replace(then, format=target.format.name, compression=target.layout.compression)
    if schema is not None and now == then and (then.schema or existing.base.counts.records):
        spec = Schema(schema, target.format.traits).spec()
        places = {entry["name"]: place for place, entry in enumerate(then.schema or ())}
        now = replace(now, schema=sorted(spec, key=lambda e: places.get(e["name"], len(places))))
    if found := list(islice(changes(then, now), MOST_DIFFERENCES)):
        problem = "cannot be appended to with different settings: " + joined("; ", found)
        advice = ". Use the dataset's settings, or write to another path"
        raise existing.refusal(printable(problem + advice))


def _refuse_what_cannot_follow(
    existing: Existing, base: Manifest, target: Target, options: Options
) -> None:
    name, format = target.own.dataset, target.format

    def refusal(problem: str) -> ExistsError:
        return existing.refusal("cannot be appended to" + problem)

    if options.index and not base.settings.options.get("index"):
        problem = spelled(" with {index=True}, since its shards have no index; leave that out. ")
        raise refusal(problem + f"{_A_COPY} can have indexes")
    if options.sharded and not base.is_sharded:
        given = next(key for key in (*SHARD_OPTIONS, "part") if getattr(options, key))
        problem = " with " + Option(given) + ", since it is not sharded; leave that out. "
        raise refusal(problem + f"{_A_COPY} can be sharded")
    if base.counts.records and not (base.settings.schema or format.takes_payloads):
        raise refusal(f", since it has no schema. {_A_COPY} has one")
    if format.dataset_files(name, base):
        raise refusal(
            f", since {format.title} has files that describe the entire dataset; "
            "write to another path"
        )
    if options.for_readers is not None and [*options.for_readers] != base.settings.readers:
        given, then = (
            listed("for_readers", [*r]) for r in (options.for_readers, base.settings.readers)
        )
        problem = " with " + given + ", since it was written with " + then + "; leave that out. "
        raise refusal(problem + f"{_A_COPY} can be for other readers")
    for catalog in (make(target.folder) for make in format.catalogs.values()):
        if not catalog.follows_additions and catalog.is_wanted(base) and catalog.own_files():
            raise refusal(
                f", since it is listed for {catalog.title}, which needs one total in all of its "
                "shards' names; append to another dataset instead, then copy that with "
                "`recstream convert dataset` and " + catalog.option
            )


def old_blocks(
    target: Target, base: Manifest, columns: list[Column], blocks: Blocks
) -> Generator[Block, None, None]:
    """Yields the records of a single-shard dataset, encoded as when they were first written."""
    from recstream._formats.reading import Stored

    format, folder, files = target.format, target.folder, base.with_role(DATA)
    stored = Stored(
        format.files_by_key(columns, (folder.path(file.name) for file in files)),
        base.settings.compression if format.compresses_files else None,
        {folder.path(f.name): found for f in files if (found := folder.identity(f.name))},
    )
    for file in files:  # otherwise damaged data would get a valid checksum in the copy
        require_unchanged(folder, file)
    if encoder := format.payload_encoder():
        records = format.reader(stored).read()
    else:
        plain = Schema(declaration_of(columns), format.traits)
        plain.columns = columns  # a format may store files and images differently from bytes
        encoder = format.encoder(plain)
        records = format.reader(stored).read(columns=columns)
    record = next(records, None)
    while record is not None:
        block = blocks.take(0)
        record = encoder.fill(block, chain([record], records))
        if not block.count:  # the record is larger than a block
            blocks.recycle(block)
            block, record = encoder.pack(record, lambda size: None), next(records, None)
        yield block
