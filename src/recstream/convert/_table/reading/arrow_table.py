"""Reads tables that declare their column types: Parquet, Arrow files and Arrow streams."""

from __future__ import annotations

import abc
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pyarrow as pa

from recstream._fields.arrow import weigh
from recstream.convert._table.cells import MAX_COLUMNS
from recstream.convert._table.reading.files import TableFile
from recstream.convert._table.reading.rows import PIECE, Batch, Reader
from recstream.errors import SourceError

_BATCH = 4 * PIECE  # bytes
_BUFFER = PIECE >> 4
_MOST_ROWS = 1 << 15
_FEW_ROWS = 256
_LENIENCY = 8  # a batch made only of the widest rows may exceed `_BATCH` by this factor


class _TypedTable(Reader):
    title = "Parquet or Arrow"
    unit = "row"
    names: list[str]
    _only: list[str] | None = None

    def __init__(self, file: TableFile) -> None:
        super().__init__(file)
        with self._opened() as stream:
            self.schema = self._read(stream)[0]
        self.names = self.schema.names
        if len(self.names) > MAX_COLUMNS:
            raise SourceError(f"{file.path} has over {MAX_COLUMNS:,} columns")
        for name, times in Counter(self.names).most_common(1):
            if times > 1:
                raise SourceError(f"{file.path} has {times} columns named {name!r}; rename them")
        # pandas uses these names for unnamed index levels.
        self._index = [name for name in self.names if name.startswith("__index_level_")]
        self.names = [name for name in self.names if name not in self._index]

    @abc.abstractmethod
    def _read(self, stream: IO[bytes]) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]: ...

    def only_as_bytes(self, name: str) -> None:
        self.names = self._only = [name]

    def batches(self, exact: bool) -> Iterator[Batch]:
        row = 1
        with self._opened() as stream:
            for whole in self._read(stream)[1]:
                if self._only:
                    cells = whole.column(self._only[0])
                    whole = pa.record_batch([_as_bytes(cells)], self._only)
                whole.validate(full=True)  # pyarrow does not check the offsets in a file
                step = _rows_at_once(len(whole), size := _decoded_size(whole))
                for start in range(0, len(whole), step):
                    some = whole.slice(start, step)
                    rows = np.arange(row, row := row + len(some), dtype=np.int64)
                    columns = {name: some.column(name) for name in self.names}
                    yield Batch(columns, rows, known_size=1 + size * len(some) // len(whole))

    def notes(self) -> list[str]:
        return ["the pandas index is not written"] * bool(self._index)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            with self.file.open() as stream:
                yield stream
        except pa.ArrowNotImplementedError as error:
            raise SourceError(
                f"{self.file.path} has something that pyarrow {pa.__version__} does not support "
                f"({error}); save it in another way"
            ) from None
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            if getattr(error, "errno", None):
                raise
            raise SourceError(
                f"{self.file.path} is damaged or cut short ({str(error).strip()}); fetch it again"
            ) from None


class Parquet(_TypedTable):
    suffix = ".parquet"

    def _read(self, stream: IO[bytes]) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        from pyarrow.parquet import ParquetFile

        from recstream._formats.parquet.dictionaries import widest_row

        file = ParquetFile(
            stream, buffer_size=_BUFFER, pre_buffer=False, page_checksum_verification=True
        )

        def batches() -> Iterator[pa.RecordBatch]:
            for number in range(file.num_row_groups):
                group = file.metadata.row_group(number)
                step = _rows_at_once(group.num_rows, group.total_byte_size)
                if step > _FEW_ROWS:  # the row group's size counts each dictionary value only once
                    coded = _coded_blobs(group)
                    widest = widest_row(stream, file.metadata, number, coded, _FEW_ROWS)
                    step = min(step, _rows_at_once(_LENIENCY, widest))
                yield from file.iter_batches(step, [number], self._only, use_threads=False)

        return file.schema_arrow, batches()


class ArrowFile(_TypedTable):
    def _read(self, stream: IO[bytes]) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        file = pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
        return file.schema, map(file.get_batch, range(file.num_record_batches))


class ArrowStream(_TypedTable):
    def _read(self, stream: IO[bytes]) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        file = pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
        return file.schema, file


def _as_bytes(cells: pa.Array) -> pa.Array:
    kind = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}.get(cells.type)
    return cells.view(kind) if kind else cells


def _decoded_size(batch: pa.RecordBatch) -> int:
    encoded = (each for each in batch.columns if re.search("dictionary<|run_end_", str(each.type)))
    return int(batch.get_total_buffer_size()) + 8 * sum(map(weigh, encoded))


def _coded_blobs(group: Any) -> dict[str, int]:
    return {
        column.path_in_schema: -(-column.num_values // group.num_rows)
        for column in map(group.column, range(group.num_columns))
        if column.has_dictionary_page and column.physical_type == "BYTE_ARRAY"
    }


def _rows_at_once(rows: int, size: int) -> int:
    return max(1, min(_MOST_ROWS, rows * _BATCH // max(1, size)))
