"""Parses a file's footer, and checks each offset in it against the file's size."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from recstream._formats.parquet import numbers
from recstream._formats.parquet.format import MAGIC
from recstream._formats.parquet.stitching import TAIL
from recstream._formats.parquet.thrift import items_at, struct_at
from recstream._formats.reading import error_for
from recstream._io.source import OpenFile
from recstream._problem import Problem, Unsupported
from recstream._wording import shortened
from recstream.errors import CorruptDataError, RecstreamError

if TYPE_CHECKING:
    from recstream._formats.parquet.thrift import Members

RESTORE = "; restore the file"

_LARGEST_FOOTER = 2**28
_ENCRYPTED = b"PARE"
_BYTES_PER_ITEM = 4  # the minimum size of an item in a long list
_PARSED_GROWTH = 12


class Chunk(NamedTuple):
    """One column of one row group."""

    path: str
    start: int
    size: int
    is_blobs: bool
    codec: int
    values: int
    nulls: int | None  # if the file states it
    has_negatives: bool  # for signed integers, whether the statistics show a negative value


@contextmanager
def reading(path: str, what: str, record: int | None = None) -> Iterator[None]:
    """Converts the errors that pyarrow and Thrift raise for bad bytes to recstream's errors."""
    try:
        yield
    except RecstreamError:
        raise
    except pa.ArrowNotImplementedError as error:
        reason = (
            f"pyarrow {pa.__version__} cannot read {what} ({_said(error)}); save it another way"
        )
        raise error_for(Problem(Unsupported(reason), path, record)) from None
    except (pa.ArrowException, OSError, EOFError, ValueError, LookupError, OverflowError) as error:
        if getattr(error, "errno", None):
            raise
        reason = f"{what} is damaged ({_said(error)})" + RESTORE
        raise CorruptDataError(Problem(reason, path, record)) from None


def _said(error: Exception) -> str:
    if isinstance(error, (KeyError, EOFError)):
        return "a part of it is missing"
    return shortened(" ".join(str(error).split()))


class Footer:
    """`starts` has each row group's first row, and then the number of rows."""

    def __init__(self, file: OpenFile) -> None:
        self.path = file.path
        self._end, self._data = _located(file)
        data = self._data
        with reading(file.path, "its footer"):
            members, _ = struct_at(data, 0)
            self._groups = items_at(data, members[numbers.FILE_GROUPS][1])
            rows = [struct_at(data, at)[0][numbers.GROUP_ROWS][3] for at in self._groups]
            self.starts = [0, *accumulate(rows)]
            if min(rows, default=0) < 0 or self.starts[-1] != members[numbers.FILE_ROWS][3]:
                raise ValueError("its row groups do not add up to its number of rows")
            parsed = pq.ParquetFile(
                pa.BufferReader(MAGIC + data + len(data).to_bytes(4, "little") + MAGIC),
                thrift_string_size_limit=len(data),
                thrift_container_size_limit=len(data) // _BYTES_PER_ITEM + 1,
            )
            self.parsed, self.schema = parsed.metadata, parsed.schema_arrow
            if (self.parsed.num_rows, self.parsed.num_row_groups) != (self.starts[-1], len(rows)):
                raise ValueError("its counts are ambiguous")
            self.names: list[str] = self.schema.names
            self.paths = [parsed.schema.column(n).path for n in range(self.parsed.num_columns)]
            self.keys: dict[bytes, bytes] = self.parsed.metadata or {}
        self.weight = _PARSED_GROWTH * len(data)

    def chunks(self, group: int) -> list[Chunk]:
        """Parses the chunks without pyarrow, whose accessors abort the process on some damage."""
        with reading(self.path, "its footer", self.starts[group]):
            members, _ = struct_at(self._data, self._groups[group])
            starts = items_at(self._data, members[numbers.GROUP_CHUNKS][1])
            if len(starts) != len(self.paths):
                raise ValueError("a row group has different columns from the file")
            chunks = list(map(self._chunk, self.paths, starts))
            if sum(chunk.size for chunk in chunks) > self._end:
                raise ValueError("a row group is larger than the file")
            return chunks

    def _chunk(self, path: str, at: int) -> Chunk:
        chunk, _ = struct_at(self._data, at)
        if numbers.CHUNK_FILE in chunk and self._data[chunk[numbers.CHUNK_FILE][1]]:
            reason = "it only describes other Parquet files; open those"
            raise error_for(Problem(Unsupported(reason), self.path))
        facts, _ = struct_at(self._data, chunk[numbers.CHUNK_FACTS][1])
        start, size = facts[numbers.DATA_OFFSET][3], facts[numbers.STORED_SIZE][3]
        if 0 < (dictionary := facts.get(numbers.DICTIONARY_OFFSET, (0,) * 4)[3]) < start:
            start = dictionary
        if not 0 <= start <= start + size <= self._end:
            raise ValueError(f"the column {path!r} is outside the file")
        known: Members = {}
        if numbers.STATISTICS in facts:
            known, _ = struct_at(self._data, facts[numbers.STATISTICS][1])
        return Chunk(
            path,
            start,
            size,
            facts[numbers.TYPE][3] == numbers.BYTE_ARRAY,
            facts[numbers.CODEC][3],
            facts[numbers.VALUES][3],
            known[numbers.NULLS][3] if numbers.NULLS in known else None,
            numbers.LEAST in known and self._data[known[numbers.LEAST][2] - 1] >= 0x80,
        )


def _located(file: OpenFile) -> tuple[int, bytes]:
    """Returns the footer's offset and its bytes."""
    tail = file.read_at(max(0, file.size - TAIL), TAIL)
    if tail.endswith(_ENCRYPTED):
        raise error_for(Problem(Unsupported("it is encrypted; decrypt it first"), file.path))
    if not tail.endswith(MAGIC) or file.size < len(MAGIC) + TAIL:
        reason = "it is cut short, or was never closed: Parquet ends with a footer, and it has none"
        raise CorruptDataError(Problem(reason + RESTORE, file.path, offset=file.size))
    if file.read_at(0, len(MAGIC)) != MAGIC:
        raise CorruptDataError(
            Problem("its first bytes are damaged" + RESTORE, file.path, offset=0)
        )
    size = int.from_bytes(tail[: -len(MAGIC)], "little")
    if (start := file.size - TAIL - size) < len(MAGIC):
        reason = f"its footer claims {size:,} bytes, which the file does not have"
        raise CorruptDataError(Problem(reason + RESTORE, file.path, offset=file.size - TAIL))
    if size > _LARGEST_FOOTER:
        reason = (
            f"its footer has {size:,} bytes, and at most {_LARGEST_FOOTER:,} are read; split it"
        )
        raise error_for(Problem(Unsupported(reason), file.path))
    return start, file.read_at(start, size)
