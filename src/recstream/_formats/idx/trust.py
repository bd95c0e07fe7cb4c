"""Decides how many rows of a damaged IDX file can be trusted when there is no checksum."""

from __future__ import annotations

from typing import NamedTuple

from recstream._formats.idx.file import IDXFile
from recstream._formats.reading import content_of
from recstream._io.inflate import Ending, Inflated
from recstream._io.source import OpenFile

_PIECE = 1024 * 1024


class Scanned(NamedTuple):
    """A file that has been read to its end."""

    header: IDXFile
    size: int  # of its content
    fault: str | None  # any error in its compressed stream
    ending: Ending
    end: bytes  # the last four bytes of the raw file


def scan(file: OpenFile, header: IDXFile) -> Scanned:
    content, size = content_of(file, header.compression), 0
    while piece := content.read_at(size, _PIECE):
        size += len(piece)
    ending = content.ending if isinstance(content, Inflated) else Ending.WHOLE
    return Scanned(header, size, content.fault, ending, file.read_at(file.size - 4, 4))


def believable_rows(file: Scanned, shard: list[Scanned]) -> int:
    """Counts the complete rows if truncation or a wrong count explains the size, or returns 0.

    Damaged deflate data can decompress to wrong bytes long before an error appears, and a changed
    dimension misaligns every row.
    """
    header, size, _, ending, end = file
    whole = header.whole_rows(size)
    if ending is Ending.CUT:
        # gzip ends with the content's size. If that is present, the file is damaged, not truncated.
        has_trailer = end == (header.size % 2**32).to_bytes(4, "little")
        return whole if not has_trailer and (size <= header.size or not header.count) else 0
    if ending is Ending.DAMAGED or header.fits_another_shape(size):
        return 0
    if size <= header.size or not header.count:
        return whole
    # The file is longer than its header says, so an intact file's count must confirm the rows.
    counts = {other.header.count for other in shard if other.size == other.header.size}
    if whole in counts and size == header.offset(whole):
        return whole
    return header.count if header.count in counts and size <= header.size + header.row_size else 0
