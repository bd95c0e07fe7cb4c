"""`rs.open` and `rs.is_complete`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal, TypeVar, overload

from recstream._formats.base import Format
from recstream._io.access import StorageOptions, takes_storage_options
from recstream._io.paths import identities
from recstream._message import spelled
from recstream._reader.contents import Contents
from recstream._reader.dataset import Dataset, dataset_of
from recstream._reader.found import Found
from recstream._reader.locate import Paths, locate
from recstream._reader.table import Table
from recstream._wording import preview, printable
from recstream.errors import UsageError

Result = TypeVar("Result")


@overload
def open(
    path: Paths,
    *,
    fields: Iterable[str] | None = None,
    group: str | None = None,
    decode: bool = False,
    parse: Literal[True] = True,
    transform: None = None,
    storage_options: StorageOptions | None = None,
) -> Dataset[dict[str, Any]]: ...
@overload
def open(
    path: Paths,
    *,
    decode: bool = False,
    parse: Literal[False],
    transform: None = None,
    storage_options: StorageOptions | None = None,
) -> Dataset[bytes]: ...
@overload
def open(
    path: Paths,
    *,
    fields: Iterable[str] | None = None,
    group: str | None = None,
    decode: bool = False,
    parse: bool,
    transform: None = None,
    storage_options: StorageOptions | None = None,
) -> Dataset[dict[str, Any] | bytes]: ...
@overload
def open(
    path: Paths,
    *,
    fields: Iterable[str] | None = None,
    group: str | None = None,
    decode: bool = False,
    parse: bool = True,
    transform: Callable[[Any], Result],
    storage_options: StorageOptions | None = None,
) -> Dataset[Result]: ...
@takes_storage_options
def open(
    path: Paths,
    *,
    fields: Iterable[str] | None = None,
    group: str | None = None,
    decode: bool = False,
    parse: bool = True,
    transform: Callable[[Any], Any] | None = None,
    storage_options: StorageOptions | None = None,
) -> Dataset[Any]:
    """Opens a dataset of any format, recstream's or another tool's, for reading.

    Args:
        path: The writer's path, a folder with one dataset, a file, a glob, or a list of those.
            Each may be a URL.
        fields: The names of the only fields to read. A name also chooses the keys below `name/`.
        group: The group of an HDF5 file that holds the records. Keys are relative to it.
        decode: Turn images into arrays of pixels.
        parse: If False, a TFRecord's payloads come as bytes.
        transform: Is given each record, and returns what to yield instead.
        storage_options: fsspec's options for URLs. A pickled dataset has them too, for its workers.

    Raises `IncompleteError` for a dataset that is unfinished or lacks a file, and
    `CorruptDataError`, here or while reading, for a damaged one.
    """
    if transform is not None and not callable(transform):
        raise UsageError(f"transform must be a function, not {preview(transform)}")
    sources, format = _located(path, fields, group)
    parse = parse or not format.takes_payloads
    if decode and not parse:
        raise UsageError("decode needs the records parsed; drop decode=True or parse=False")
    if fields is not None and not parse:
        raise UsageError(spelled("{fields} needs the records parsed; drop it or {parse=False}"))
    return dataset_of(_table(sources, parse), format, decode, transform)


def open_surveyed(
    path: Paths, fields: Iterable[str] | None, group: str | None
) -> Dataset[dict[str, Any]]:
    """As `open`, for a copy, whose schema must fit all records. That may take a pass."""
    sources, format = _located(path, fields, group)
    return dataset_of(_table(sources, parse=True, surveys=True), format, False, None)


@takes_storage_options
def is_complete(path: Paths, *, storage_options: StorageOptions | None = None) -> bool:
    """Whether a manifest is there, with all of its files at their sizes. Reads no records."""
    try:
        sources = locate(path)
    except FileNotFoundError:
        return False
    return all(found.is_proven_whole() for found in sources)


def _located(
    path: Paths, fields: Iterable[str] | None, group: str | None
) -> tuple[list[Found], Format]:
    sources = locate(path, group=group, fields=fields)
    for found in sources:
        found.require_whole()
    _check_alike(sources)
    assert sources[0].format is not None
    return sources, sources[0].format


def _table(sources: list[Found], parse: bool, surveys: bool = False) -> Table:
    shards = [shard for found in sources for shard in found.shards]
    pinned = identities([path for found in sources for path in found.files])
    for shard in shards:
        shard.identities = {path: pinned[path] for path in shard.files.values() if path in pinned}
    first = next((found for found in sources if found.shards), sources[0])
    contents = Contents.of(replace(first, shards=shards), surveys)
    return Table(printable(sources[0].path), shards, contents, parse)


def _check_alike(sources: list[Found]) -> None:
    first = sources[0]
    for found in sources[1:]:
        same_format = found.format is first.format
        if not same_format or found.spec != first.spec:
            raise UsageError(
                printable(
                    f"{first.path} and {found.path} differ in "
                    f"{'schema' if same_format else 'format'}; open each by itself"
                )
            )
