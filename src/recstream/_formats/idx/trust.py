"""How far the rows of a damaged IDX file can be believed, with no checksum to tell."""

from __future__ import annotations

import enum
import zlib
from typing import NamedTuple

from recstream._formats.idx.table import IDXFile
from recstream._formats.reading import content_of
from recstream._io.inflate import GZIP_MAGIC
from recstream._io.source import OpenFile

_PIECE = 1024 * 1024
_STEP = 4096  # of compressed bytes, which can inflate a thousandfold


class Ending(enum.Enum):
    """How a compressed stream ends."""

    WHOLE = enum.auto()  # its checksum has passed, whatever stray bytes follow
    CUT = enum.auto()
    DAMAGED = enum.auto()


class Measured(NamedTuple):
    """A file that has been read through."""

    table: IDXFile
    size: int  # of its content
    fault: str | None  # of its compressed stream
    ending: Ending
    end: bytes  # the last four of the file itself


def measured(file: OpenFile, table: IDXFile) -> Measured:
    content, size = content_of(file, table.compression), 0
    while piece := content.read_at(size, _PIECE):
        size += len(piece)
    ending = inflated_before(file, file.size)[1] if content.fault else Ending.WHOLE
    return Measured(table, size, content.fault, ending, file.read_at(file.size - 4, 4))


def believable_rows(file: Measured, shard: list[Measured]) -> int:
    """Its whole rows if a cut or a wrong count explains its size, and else none.

    Damaged deflate data can go on inflating to wrong bytes long before that shows, and a changed
    dimension misframes every row.
    """
    table, size, _, ending, end = file
    whole = table.whole_rows(size)
    if ending is Ending.CUT:
        # gzip ends with its content's size. If that is there, damage has only hidden the end.
        has_trailer = end == (table.size % 2**32).to_bytes(4, "little")
        return whole if not has_trailer and (size <= table.size or not table.count) else 0
    if ending is Ending.DAMAGED or table.fits_another_shape(size):
        return 0
    if size <= table.size or not table.count:
        return whole
    # It is longer than its header says, so it takes a sound file's count to back the rows.
    counts = {other.table.count for other in shard if other.size == other.table.size}
    if whole in counts and size == table.offset(whole):
        return whole
    return table.count if table.count in counts and size <= table.size + table.row_size else 0


def inflated_before(file: OpenFile, stop: int) -> tuple[int, Ending]:
    """How much content comes from a compressed file's first `stop` bytes alone, and how it ends."""
    size = offset = 0
    while True:
        inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)  # gzip or zlib
        while not inflater.eof:
            data = file.read_at(offset, min(_STEP, stop - offset))
            if not data:
                return size, Ending.CUT
            try:
                size += len(inflater.decompress(data))
            except zlib.error:
                return 0, Ending.DAMAGED
            offset += len(data) - len(inflater.unused_data)
        if file.read_at(offset, len(GZIP_MAGIC)) != GZIP_MAGIC:
            return size, Ending.WHOLE
