"""How far the rows of a damaged IDX file can be believed, with no checksum to tell."""

from __future__ import annotations

import zlib
from typing import NamedTuple

from recstream._formats.idx.table import Table
from recstream._storage.source import OpenFile

_PIECE = 256 * 1024


class Measured(NamedTuple):
    """A file that has been read through."""

    table: Table
    size: int  # of its content
    fault: str | None  # of its compressed stream
    end: bytes  # the last four of the file itself


def believable_rows(file: Measured, shard: list[Measured]) -> int:
    """Its whole rows if a cut or a wrong count explains its size, and else none.

    Damaged deflate data can go on inflating to wrong bytes long before that shows, and a changed
    dimension misframes every row.
    """
    table, size, fault, end = file
    whole = table.whole_rows(size)
    # The words are those of `Inflated.fault`.
    if fault and "cut short" in fault:
        # gzip ends with its content's size. If that is there, damage has only hidden the end.
        has_trailer = end == (table.size % 2**32).to_bytes(4, "little")
        return whole if not has_trailer and (size <= table.size or not table.count) else 0
    if fault and "stray bytes" not in fault:  # those come after a checksum that has passed
        return 0
    if table.fits_another_shape(size):
        return 0
    if size <= table.size or not table.count:
        return whole
    # It is longer than its header says, so it takes a sound file's count to back the rows.
    counts = {other.table.count for other in shard if other.size == other.table.size}
    if whole in counts and size == table.offset(whole):
        return whole
    return table.count if table.count in counts and size <= table.size + table.row_size else 0


def inflated_before(file: OpenFile, stop: int) -> int:
    """How much content comes from a compressed file's first `stop` bytes alone."""
    inflater, size = zlib.decompressobj(32 + zlib.MAX_WBITS), 0  # gzip or zlib
    try:
        for offset in range(0, stop, _PIECE):
            data = file.read_at(offset, min(_PIECE, stop - offset))
            while not inflater.eof and (piece := inflater.decompress(data, _PIECE)):
                size, data = size + len(piece), inflater.unconsumed_tail
            if inflater.eof:
                break
    except zlib.error:
        return 0
    return size
