"""`RecordWriter`, and the base that it shares with `TFRecordWriter`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields
from datetime import date
from types import TracebackType
from typing import Any, Literal, Protocol, TypeVar

from recstream._commit.checkpoint import Bookmark, Checkpoint
from recstream._commit.manifest import REJECTS, Manifest
from recstream._commit.staging import State
from recstream._core.intake import Front
from recstream._formats.base import Compression, FormatName, Reader
from recstream._io.access import StorageOptions, takes_storage_options
from recstream._writer.feeding import add_many
from recstream._writer.items import failure_of_fn
from recstream._writer.options import DEFAULT_MEMORY, IfExists, OnError, Options
from recstream._writer.run import Run
from recstream._writer.stats import Stats
from recstream._writer.terms import Terms
from recstream.errors import RecordError, UsageError

Item = TypeVar("Item")
Writer = TypeVar("Writer", bound="BaseWriter")


class _Columns(Protocol):
    def keys(self) -> Iterable[Any]: ...


class _ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...


class _ArrowArray(Protocol):
    def __arrow_c_array__(self) -> object: ...


Table = _Columns | _ArrowStream | _ArrowArray


class BaseWriter(Front):
    """The caller's handle. No thread refers to it, so dropping it unclosed is noticed."""

    _intake: Run

    def __init__(self, run: Run) -> None:
        self._intake = run
        run.watch(self)

    def flush(self) -> None:
        """Waits for pending work, and raises its errors. It makes nothing durable."""
        self._intake.flush()

    def close(self) -> None:
        """Publishes the output, and returns once it is on stable storage. May be repeated."""
        self._intake.close()

    def __enter__(self: Writer) -> Writer:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None:
            self.close()
        else:
            self._intake.stop(error)

    def __reduce__(self) -> Any:
        raise UsageError("a writer cannot be copied or sent to another process; open one there")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._intake.target.path}>"


class RecordWriter(BaseWriter):
    """Writes a dataset record by record, in fixed memory. Nothing has a final name until `close`.

        with rs.RecordWriter("data/train", {"id": "int64"}, shard_size="256MB") as writer:
            writer.write({"id": 7})

    Args:
        path: A file, or the prefix of the shards' names. Missing folders are made. It may be a
            URL, such as "s3://bucket/train".
        schema: Each field's type by name. By default, inferred from the first record.
        format: "tfrecord", "idx", "hdf5", "webdataset", "parquet", "arrayrecord" or "megatron".
            By default from the suffix, else "tfrecord".
        compression: "gzip", "zlib", "zstd" or "snappy", if the format has it; or "none". By
            default, gzip if the path ends in ".gz", snappy for Parquet, and else none.
        shard_size: The most bytes in a shard, before compression: a number, or as "256MB".
        shard_records: The most records in a shard.
        total: The number of inputs. `close` fails if another number came.
        shards: Cuts the `total` inputs, or the records of a shuffle, into this many even runs.
        memory: The budget for all that the writer holds, "8MB" or more.
        workers: The most encoder threads. By default, the CPUs that this process may use.
        if_exists: "error"; "overwrite" to replace the old dataset once the new one is ready;
            "resume" to keep what an earlier run of the same program has finished; or "append"
            to add to the dataset, or to start one.
        on_error: "raise", or "skip" to log a bad input in the rejects file and go on.
        max_errors: The most inputs to skip.
        metadata: A JSON-able dict to keep in the manifest.
        index: Also write a DALI index for each shard of TFRecord or WebDataset.
        progress: Show progress on stderr.
        part: `(i, n)`: this is writer `i`, from 0, of `n`. `rs.merge` publishes their work.
        spool_dir: A local folder in which to build each IDX or HDF5 shard, for a URL or for a
            mount that takes writes only in order. A shuffle keeps its temporary copy there.
        dry_run: Do all the work and store nothing, to learn the size and the `rejects`.
        checkpoint_seconds: How often to make the progress inside the open file durable, for a
            resume or for `rs.salvage`. By default, only finished shards are kept.
        append_id: Names the addition. If one of that name has finished, nothing is written.
        shuffle: Store the records in a random order. It takes a temporary copy of them all.
        seed: Chooses that order.
        for_readers: Adds the index or card that each of these needs: "wids", "timm", "open_clip",
            "energon", "dali" or "huggingface". The last is the default for Parquet.
        storage_options: fsspec's options for a URL, such as its credentials or its endpoint. They
            are never stored or shown.
    """

    @takes_storage_options
    def __init__(
        self,
        path: str | os.PathLike[str],
        schema: Mapping[str, Any] | None = None,
        *,
        format: FormatName | None = None,
        compression: Compression | Literal["none"] | None = None,
        shard_size: int | str | None = None,
        shard_records: int | None = None,
        total: int | None = None,
        shards: int | None = None,
        memory: int | str = DEFAULT_MEMORY,
        workers: int | None = None,
        if_exists: IfExists = "error",
        on_error: OnError = "raise",
        max_errors: int | None = None,
        metadata: Mapping[str, Any] | None = None,
        index: bool = False,
        progress: bool = False,
        part: tuple[int, int] | None = None,
        spool_dir: str | os.PathLike[str] | None = None,
        dry_run: bool = False,
        checkpoint_seconds: float | None = None,
        append_id: str | int | date | None = None,
        shuffle: bool = False,
        seed: int = 0,
        for_readers: Iterable[Reader] | None = None,
        storage_options: StorageOptions | None = None,
    ) -> None:
        given = dict(locals())
        options = Options(**{option.name: given[option.name] for option in fields(Options)})
        super().__init__(Run.open(path, schema, options))

    def write_many(
        self,
        items: Iterable[Item],
        fn: Callable[[Item], Any] | None = None,
        processes: bool = False,
    ) -> None:
        """Writes `fn(item)` for each item, in order. A result of None filters the item out.

        `fn` runs in the writer's threads, and this returns when its last call has. It may raise
        `RecordError` to refuse an item in its own words. Any exception that leaves here ends
        the run.

        With `processes`, `fn` runs in `workers` new processes instead, for code that holds the
        GIL. It, the items and its results are then pickled. Either way `fn` does not see the
        caller's thread-local settings, such as `torch.no_grad()`.
        """
        add_many(self._intake, items, fn, processes)

    def write_batch(self, columns: Table) -> None:
        """Writes each row of a table, which may be larger than the budget.

        That is a mapping of equally long columns, a data frame, or anything else that gives Arrow
        data. If a row does not fit the schema, it raises `RecordError` having stored none. A stream
        is read a batch at a time, so an error after its first batch ends the run.
        """
        from recstream._writer.batches import add_batch

        add_batch(self._intake, columns)

    def attach(self, name: str, data: bytes | str) -> None:
        """Has a small file, such as a label map, published beside the data and in the manifest.

        Datasets of one folder may share a file that is the same. If it is not, this raises
        `FileExistsError`.
        """
        self._intake.attach(name, data)

    def rejects(self) -> Iterator[RecordError]:
        """The error of each input that was skipped, in order. For after `close`."""
        return self._intake.rejects()

    def fast_forward(self) -> int:
        """Returns how many inputs an earlier run has done, and takes it that the caller skips them.

        Call it before the first input. Without it, a resumed writer expects them all again.
        """
        return self._intake.fast_forward()

    def close(self) -> None:
        """Publishes the dataset, and returns once it is on stable storage. May be repeated."""
        for caveat in self._intake.close():
            self._intake.binding.warn(caveat)

    def abort(self) -> None:
        """Discards everything staged. A published dataset stays. May be repeated."""
        self._intake.abort()

    @property
    def stats(self) -> Stats:
        """The counts and times so far."""
        return self._intake.stats()

    @property
    def files(self) -> list[str]:
        """The data files' absolute paths, in order. Empty until published, so for a part."""
        return list(self._intake.shards.data_files)

    @property
    def pattern(self) -> str:
        """The glob to give a trainer. It matches this dataset's data files alone."""
        return self._intake.shards.pattern


def open_writer(
    path: object, schema: Mapping[str, Any] | None, options: Options, terms: Terms
) -> RecordWriter:
    writer = RecordWriter.__new__(RecordWriter)
    BaseWriter.__init__(writer, Run.open(path, schema, options, terms))
    return writer


def take_payloads(writer: RecordWriter) -> None:
    """Has it take records that are encoded already, and still keep its schema in the manifest."""
    writer._intake.binding.take_payloads()


def reject(writer: RecordWriter, error: RecordError) -> None:
    """Gives it an input that is known to be bad, to skip or to raise as `on_error` says."""
    writer._intake.refuse(failure_of_fn(error, None))


def add_bookmark(writer: RecordWriter, place: dict[str, int]) -> None:
    """Notes where the source is after the inputs so far. Checkpoints keep it for a resume."""
    writer._intake.shards.ledger.bookmarks.append(Bookmark(writer._intake.inputs, place))


def resumed_from(writer: RecordWriter) -> Checkpoint:
    """The end of what an earlier run has done."""
    return writer._intake.resumed_from


def attached_earlier(writer: RecordWriter, name: str) -> bytes:
    """What the run that it resumes, or has found finished, has left of that attachment."""
    staging = writer._intake.staging
    if staging.state is State.FOUND:
        return staging.folder.read(name) or b""
    return staging.unfinished.attachments().get(name, b"")


def manifest_found(writer: RecordWriter) -> Manifest | None:
    """Of the dataset, if it has found its work finished."""
    staging = writer._intake.staging
    return staging.manifest if staging.state is State.FOUND else None


def rejects_name(writer: RecordWriter) -> str:
    """Of the file that lists the rejects of a closed writer. A part's comes with its merge."""
    staging = writer._intake.staging
    adding, listed = staging.existing.adding, staging.manifest
    if listed and (files := listed.with_role(REJECTS)) and not writer._intake.options.part:
        return files[0].name
    return staging.own.side_file(REJECTS, adding and adding.rejects_tag)


def close_quietly(writer: RecordWriter) -> list[str]:
    """Returns what `close` would warn of."""
    return [f"{writer._intake.target.path}: " + caveat for caveat in writer._intake.close()]
