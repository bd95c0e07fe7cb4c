"""`RecordWriter`, and the base class that it shares with `TFRecordWriter`."""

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
    """The caller's handle on a `Run`.

    No thread refers to the handle, so a writer that is dropped unclosed is garbage-collected, and
    the run notices that.
    """

    _intake: Run

    def __init__(self, run: Run) -> None:
        self._intake = run
        run.watch(self)

    def flush(self) -> None:
        """Waits until the pending work is done, and raises any error from that work.

        Flushing does not make the output durable, and does not publish it.

        Raises:
            RecordError: A pending input could not be stored.
            UsageError: The writer is closed.
            OSError: Writing failed.
        """
        self._intake.flush()

    def close(self) -> None:
        """Publishes the file under its final name, and returns once it is on stable storage.

        It is safe to call `close` more than once.

        Raises:
            IncompleteError: The writer had been stopped, so nothing was published.
            OSError: Writing failed.
        """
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
    """Writes a dataset record by record, within a fixed memory budget.

    Use the writer as a context manager. The files are built in a staging folder,
    `_NAME.partial/`, and get their final names only when the `with` block ends or `close` is
    called. If the block raises an exception, nothing is published.

        with rs.RecordWriter("data/train", {"id": "int64"}, shard_size="256MB") as writer:
            writer.write({"id": 7})

    An *input* is a record, row or item that you pass to the writer. Each input is stored,
    rejected or filtered out. A *size* is a number of bytes, or a string such as `"256MB"` or
    `"1.5GiB"`, where `MB` is 10^6 bytes and `MiB` is 2^20.

    Args:
        path: The output file, or the prefix of the shards' names. It must not be a folder.
            Missing folders are created. It may be a URL, such as `"s3://bucket/train"`.
        schema: A mapping from each field's name to its type. By default, the schema is inferred
            from the first record.
        format: `"tfrecord"`, `"webdataset"`, `"parquet"`, `"arrayrecord"`, `"megatron"`, `"hdf5"`
            or `"idx"`. By default, the file extension of `path` selects the format, and
            TFRecord is used if it selects none.
        compression: `"gzip"`, `"zlib"`, `"zstd"` or `"snappy"`, if the format supports it, or
            `"none"`. Compression runs in parallel. The default is `"gzip"` if `path` ends in
            `.gz`, `"snappy"` for Parquet, and otherwise `"none"`.
        shard_size: The maximum size of a shard, before compression. A shard exceeds it only if
            it holds a single record that is larger. By default, the output is not sharded.
        shard_records: The maximum number of records in a shard. By default, there is no limit.
        total: The expected number of inputs. `close` raises `IncompleteError` if the writer
            received a different number. By default, any number is accepted.
        shards: The number of shards. The `total` inputs are split into this many even ranges,
            and a range with no stored record produces no shard. It requires `total` or
            `shuffle=True`, and cannot be combined with `shard_size` or `shard_records`. By
            default, the number of shards is not fixed.
        memory: The memory budget for everything that the writer holds, as a size of at least
            `"8MB"`. Memory is allocated only as it is needed. The default is `"256MB"`.
        workers: The maximum number of worker threads. The default is the number of CPUs that
            the process may use, within its CPU quota. The writer starts at most one thread
            for each 2 MB of `memory`.
        if_exists: What to do if the output already exists. `"error"`, the default, raises
            `ExistsError`. `"overwrite"` replaces the old dataset once the new one is ready.
            `"resume"` continues an interrupted run of the same program, and writes nothing if the
            dataset is already complete. `"append"` appends to the dataset, or creates it if there
            is none.
        on_error: What to do with a bad input. `"raise"`, the default, raises `RecordError`.
            `"skip"` logs the input in the rejects file and continues.
        max_errors: The maximum number of inputs to skip with `on_error="skip"`. The next bad
            input raises `RecordError`. By default, there is no limit.
        metadata: A JSON-serialisable dict to store in the manifest, and in HDF5 and Parquet also in
            the files. NumPy values become numbers and lists. By default, none is stored.
        index: If True, also writes a DALI index for each shard. This requires uncompressed
            TFRecord or WebDataset. The default is False.
        progress: If True, shows a progress bar on stderr. If stderr is not a terminal, a line
            is printed every ten seconds instead. The default is False.
        part: A pair `(i, n)`, which makes this writer number `i` of `n` writers of one dataset,
            counting from 0. `rs.merge` publishes the parts. By default, this writer writes the
            complete dataset.
        spool_dir: A local folder for temporary files. IDX and HDF5 require it, with room for one
            shard, when they write to a URL or to a mount that accepts only sequential writes.
            A shuffle keeps its temporary copy of the records there. When the output is a URL
            or a mount, a long index that a format writes at the end of a shard is also kept
            there. The default is None.
        dry_run: If True, does all the work but stores nothing except the rejects file, which
            goes in a temporary folder. `stats` reports the exact size of the output.
            `if_exists` raises the same errors as in a real run, but nothing is resumed. The
            default is False.
        checkpoint_seconds: The interval, in seconds, at which to make the progress inside the
            open file durable, for a later resume or `rs.salvage`. By default, only finished
            shards are kept.
        append_id: A name for this append, with `if_exists="append"`: a string of 1 to 200
            characters, an integer or a date. If an append with that name has already finished,
            nothing is written. By default, the append has no name.
        shuffle: If True, stores the records in a random order. This needs disk space for a
            temporary copy of all the records. The default is False.
        seed: The integer that determines the order of a shuffle. The default is 0.
        for_readers: The loaders to write an index or a dataset card for, from `"wids"`, `"timm"`,
            `"open_clip"`, `"energon"`, `"dali"` and `"huggingface"`. The default is
            `["huggingface"]` for Parquet, and otherwise none.
        storage_options: fsspec options for a URL, such as credentials or an endpoint. They are
            never stored or shown. The default is None.

    Raises:
        UsageError: The path or an option is invalid.
        SchemaError: The schema is invalid, or the format cannot store it.
        ExistsError: The output exists, is being written by another writer, or cannot be resumed
            or appended to.
        CorruptDataError: The dataset to resume or append to is damaged.
        VersionError: A newer version of recstream wrote the existing dataset.
        OSError: The output could not be created.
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
        """Writes many records, and optionally runs a function in parallel to produce them.

        Records are written in the order of `items`. The method returns when the last call of `fn`
        has returned. An exception from `items`, from `fn` or from a bad record ends the run,
        unless `on_error="skip"` skips the bad input.

            writer.write_many(paths, lambda path: {"text": path.read_text()})

        Args:
            items: An iterable of items for `fn`. Without `fn`, the items are the records, and
                an item that is None is filtered out.
            fn: A function that turns an item into a record, or returns None to filter the item
                out. It may raise `rs.RecordError(reason, source=path)` to reject the item with
                its own message. It runs in the writer's worker threads, and does not see the
                caller's thread-local settings, such as `torch.no_grad()`. The default is None.
            processes: If True, `fn` runs in `workers` new processes instead of threads, which
                suits code that holds the GIL. `fn`, the items and the results must then be
                picklable. The default is False.

        Raises:
            RecordError: An input could not be stored, or `fn` raised an exception for it.
            UsageError: `fn` is not callable or cannot be sent to the worker processes, or the
                writer is closed.
            IncompleteError: A worker process died.
        """
        add_many(self._intake, items, fn, processes)

    def write_batch(self, columns: Table) -> None:
        """Writes each row of a table as a record.

        The table may be larger than the memory budget. If a row does not fit the schema, no row
        of the table is stored and the writer stays usable. A stream is read one batch at a time,
        so an error after its first batch ends the run. With `on_error="skip"`, only the bad rows
        are skipped.

            writer.write_batch({"id": [1, 2, 3], "name": ["a", "b", "c"]})

        Args:
            columns: A mapping from field names to columns of equal length, a pyarrow table, a
                pandas or Polars data frame, or any other object that exports Arrow data, such
                as a DuckDB result.

        Raises:
            RecordError: A row does not fit the schema, or columns are missing or differ in length.
            UsageError: The writer is closed.
        """
        from recstream._writer.batches import add_batch

        add_batch(self._intake, columns)

    def attach(self, name: str, data: bytes | str) -> None:
        """Adds a small file, such as a label map, to the dataset.

        The file is published beside the data and is listed in the manifest. A dataset may have
        up to 1,000 attachments, totalling 16 MiB. Datasets in the same folder may share an
        attachment if its bytes are identical.

        Args:
            name: The file's name, without a folder.
            data: The file's content. Text is encoded as UTF-8.

        Raises:
            ExistsError: A file with that name and different content exists, and this writer may
                not replace it. This is a `FileExistsError`.
            UsageError: The name is invalid or reserved, a limit is exceeded, or the writer is
                closed.
        """
        self._intake.attach(name, data)

    def rejects(self) -> Iterator[RecordError]:
        """Returns the errors of the inputs that `on_error="skip"` skipped.

        Call this method after the writer is closed.

        Returns:
            An iterator over one `RecordError` for each skipped input, in input order.

        Raises:
            UsageError: The writer has not been closed successfully.
        """
        return self._intake.rejects()

    def fast_forward(self) -> int:
        """Returns how many inputs an earlier run finished, so that you can skip them.

        By default, a resumed writer expects every input again and discards the finished ones.
        After this call it expects only the remaining inputs. Call it before the first input.

        The count is of inputs: each record of `write`, row of `write_batch` and item of
        `write_many` is one. Do not use it to skip larger units that each make several records.

            writer.write_many(items[writer.fast_forward() :], load)

        Returns:
            The number of inputs to skip, including rejected and filtered ones. It is 0 if there
            is nothing to resume.

        Raises:
            UsageError: Inputs have already been written. Or the earlier run caught a
                `RecordError` and continued, so its count does not match a position in your source.
        """
        return self._intake.fast_forward()

    def close(self) -> None:
        """Publishes the dataset, and returns once it is on stable storage.

        Leaving the `with` block normally calls this method. It is safe to call it more than
        once.

        If there are no records, it publishes an empty dataset with a warning, or raises
        `IncompleteError` if that would replace an existing dataset. Pass `total=0` to allow an
        empty dataset in both cases.

        Raises:
            IncompleteError: Nothing was published, because the number of inputs differs from
                `total`, every input was rejected, an empty dataset would have replaced an
                existing one, or the run had been stopped.
            RecordError: A pending input could not be stored.
            ExistsError: The inputs do not match those of the run that is being resumed.
            OSError: Writing failed.
        """
        for caveat in self._intake.close():
            self._intake.binding.warn(caveat)

    def abort(self) -> None:
        """Stops the writer, and discards everything that it has staged.

        If the writer resumed an earlier run, that run's unpublished work is discarded too. A
        dataset that is already published stays in place. After `abort`, `close` does nothing.
        It is safe to call `abort` more than once.
        """
        self._intake.abort()

    @property
    def stats(self) -> Stats:
        """The writer's counts and timings so far, as a `Stats` object."""
        return self._intake.stats()

    @property
    def files(self) -> list[str]:
        """The absolute paths of the published data files, in order.

        The list is empty until the dataset is published. It stays empty for a part and for a dry
        run.
        """
        return list(self._intake.shards.data_files)

    @property
    def pattern(self) -> str:
        """The glob pattern to pass to a trainer. It matches only this dataset's data files."""
        return self._intake.shards.pattern


def open_writer(
    path: object, schema: Mapping[str, Any] | None, options: Options, terms: Terms
) -> RecordWriter:
    writer = RecordWriter.__new__(RecordWriter)
    BaseWriter.__init__(writer, Run.open(path, schema, options, terms))
    return writer


def take_payloads(writer: RecordWriter) -> None:
    """Makes the writer accept encoded records, while still storing its schema in the manifest."""
    writer._intake.binding.take_payloads()


def reject(writer: RecordWriter, error: RecordError) -> None:
    """Passes the writer a known bad input, which it skips or raises according to `on_error`."""
    writer._intake.refuse(failure_of_fn(error, None))


def add_bookmark(writer: RecordWriter, place: dict[str, int]) -> None:
    """Notes the source's position after the inputs so far. Checkpoints store it for a resume."""
    writer._intake.shards.ledger.bookmarks.append(Bookmark(writer._intake.inputs, place))


def resumed_from(writer: RecordWriter) -> Checkpoint:
    """Returns the checkpoint at the end of the earlier run's work."""
    return writer._intake.resumed_from


def attached_earlier(writer: RecordWriter, name: str) -> bytes:
    """Returns an attachment as the resumed or finished earlier run left it, or empty bytes."""
    staging = writer._intake.staging
    if staging.state is State.FOUND:
        return staging.folder.read(name) or b""
    return staging.unfinished.attachments().get(name, b"")


def manifest_found(writer: RecordWriter) -> Manifest | None:
    """Returns the dataset's manifest, if the writer found the dataset already complete."""
    staging = writer._intake.staging
    return staging.manifest if staging.state is State.FOUND else None


def rejects_name(writer: RecordWriter) -> str:
    """Returns the name of a closed writer's rejects file. For a part, the merge creates it."""
    staging = writer._intake.staging
    adding, listed = staging.existing.adding, staging.manifest
    if listed and (files := listed.with_role(REJECTS)) and not writer._intake.options.part:
        return files[0].name
    return staging.own.side_file(REJECTS, adding and adding.rejects_tag)


def close_quietly(writer: RecordWriter) -> list[str]:
    """Closes the writer, and returns the warnings instead of issuing them."""
    return [f"{writer._intake.target.path}: " + caveat for caveat in writer._intake.close()]
