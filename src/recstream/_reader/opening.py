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
    """Opens a dataset for reading.

    The dataset can be in any format, and can come from recstream or from another tool. The format
    and the compression are detected from the content. A record is a dict of Python scalars,
    `bytes`, `str` and writable NumPy arrays.

        dataset = rs.open("data/train", fields=["image", "label"], decode=True)
        print(len(dataset), dataset[0]["label"])

    Args:
        path: The path that was given to the writer, a folder that holds one dataset, a single
            file, a glob, or a list of any of these. Each may be a URL.
        fields: A list of the names of the fields to read. A name also selects every key that
            starts with `name/`. By default, all fields are read.
        group: For HDF5, the group that holds the records, such as `"train"`. Keys are relative
            to the group. The default is None, which is the only value that other formats accept.
        decode: If True, images are returned as arrays of pixels. This applies to declared images,
            and to any field that holds a JPEG, PNG, GIF or WebP in the first 16 records. The
            default is False.
        parse: If False, the records of TFRecord and ArrayRecord are returned as bytes, and
            `fields` and `decode` cannot be used. Other formats ignore it. The default is True.
        transform: A function that is called on each record. The dataset returns the function's
            result in place of the record. By default, records are returned unchanged.
        storage_options: A dict of options for fsspec, such as credentials, for use with URLs.
            A pickled dataset contains them. By default, fsspec's own configuration applies.

    Returns:
        A `Dataset[T]`. For a type checker, `T` is `dict[str, Any]`, or `bytes` with
        `parse=False`, or the return type of `transform`.

    Raises:
        NotFoundError: There is no dataset at `path`. This is a `FileNotFoundError`.
        IncompleteError: The dataset is unfinished, or one of its files is missing.
        CorruptDataError: The dataset is damaged. Reading a record can raise this error too.
        VersionError: A newer release of recstream wrote the dataset.
        UsageError: An argument is invalid, a file is of an unsupported kind, the folder holds
            several datasets, or the datasets in a list differ in format or schema.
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
    """Opens a dataset for copying, with a schema that fits every record.

    Finding that schema may take a pass over the files.
    """
    sources, format = _located(path, fields, group)
    return dataset_of(_table(sources, parse=True, surveys=True), format, False, None)


@takes_storage_options
def is_complete(path: Paths, *, storage_options: StorageOptions | None = None) -> bool:
    """Returns whether a complete dataset exists at a path.

    It reads only the manifest and the files' sizes. To check the contents, use `rs.verify`.

    Args:
        path: Any path that `rs.open` accepts.
        storage_options: A dict of options for fsspec, as for `rs.open`. The default is None.

    Returns:
        True if the dataset has a manifest, and every file in the manifest exists and has the
        right size. False otherwise, including when nothing exists at `path`. Another tool's
        dataset has no manifest, so the result for it is always False.

    Raises:
        UsageError: `path` is invalid, or is a folder that holds several datasets.
    """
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
