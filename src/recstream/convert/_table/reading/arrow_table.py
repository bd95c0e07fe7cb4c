"""Tables whose files give their columns' types: Parquet, and Arrow's two forms."""

from __future__ import annotations

import abc
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
import pyarrow as pa

from recstream.convert._table.cells import MAX_COLUMNS
from recstream.convert._table.reading.files import TableFile
from recstream.convert._table.reading.rows import PIECE, Batch, Reader
from recstream.errors import SourceError

_BATCH = 4 * PIECE  # bytes
_MOST_ROWS = 1 << 15


class _TypedTable(Reader):
    title = "Parquet or Arrow"
    unit = "row"
    names: list[str]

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
        # pandas gives such names to the levels of an index that have none.
        self._index = [name for name in self.names if name.startswith("__index_level_")]
        self.names = [name for name in self.names if name not in self._index]

    @abc.abstractmethod
    def _read(self, stream: IO[bytes]) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]: ...

    def batches(self, exact: bool) -> Iterator[Batch]:
        row = 1
        with self._opened() as stream:
            for whole in self._read(stream)[1]:
                whole.validate(full=True)  # since pyarrow trusts a file's offsets
                step = _rows_at_once(len(whole), size := whole.get_total_buffer_size())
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
    def _read(self, stream: IO[bytes]) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        from pyarrow.parquet import ParquetFile

        file = ParquetFile(
            stream, buffer_size=PIECE >> 4, pre_buffer=False, page_checksum_verification=True
        )

        def batches() -> Iterator[pa.RecordBatch]:
            for number in range(file.num_row_groups):
                group = file.metadata.row_group(number)
                step = _rows_at_once(group.num_rows, group.total_byte_size)
                yield from file.iter_batches(step, [number], use_threads=False)

        return file.schema_arrow, batches()


class ArrowFile(_TypedTable):
    def _read(self, stream: IO[bytes]) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        file = pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
        return file.schema, map(file.get_batch, range(file.num_record_batches))


class ArrowStream(_TypedTable):
    def _read(self, stream: IO[bytes]) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        file = pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
        return file.schema, file


def _rows_at_once(rows: int, size: int) -> int:
    return max(1, min(_MOST_ROWS, rows * _BATCH // max(1, size)))
