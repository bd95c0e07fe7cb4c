"""Finds a file's footer, and reads its list of chunks without holding it all in memory."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream._core.scan import payloads
from recstream._failures import BadValue
from recstream._formats.arrayrecord import layout
from recstream._formats.arrayrecord.chunks import Chunk, head_at
from recstream._formats.arrayrecord.groups import Group, Undecodable
from recstream._formats.arrayrecord.layout import BLOCK
from recstream._formats.arrayrecord.scanning import entries, fields
from recstream._io.source import OpenFile
from recstream._problem import Unsupported

START, PLAIN, RECORDS = range(3)  # the columns of `Footer.take`, and the first ones of `heads`
_AT_ONCE = 16384
_LONGEST_MESSAGE = 65536
_DAMAGED = "its footer is damaged"


class Summary(NamedTuple):
    """The contents of a footer's first record."""

    version: int
    chunks: int
    records: int
    options: str


class Footer:
    """One pass over a footer. Any problem in it raises `Undecodable`."""

    def __init__(self, file: OpenFile, offset: int) -> None:
        head = head_at(file, offset)
        if head is None or head.end > file.size or not (chunk := Chunk(file, head)).is_sound:
            raise Undecodable("its footer fails its checksum")
        self._group = Group(chunk, _LONGEST_MESSAGE)
        if (summary := _summary(self._group)) is None:
            raise Undecodable(_DAMAGED)
        if summary.version != layout.VERSION:
            reason = f"its version, {summary.version}, is not supported; read it with array_record"
            raise Undecodable(Unsupported(reason))
        if summary.records > offset:  # a chunk has a byte or more for each record
            raise Undecodable(_DAMAGED)
        self.summary, self.offset = summary, offset
        self.listed = 0  # the number of records in the chunks listed so far
        self._last = 0  # the offset of the last chunk listed

    def take(self, most: int = _AT_ONCE) -> NDArray[np.int64]:
        """Returns a row for each of the next chunks. The result is empty only at the end."""
        if not self._group.left:
            if self.listed != self.summary.records:
                stated = f"its footer states {self.summary.records:,} records"
                raise Undecodable(f"{stated}, and lists chunks that have {self.listed:,}")
            return np.empty((0, 3), np.int64)
        try:
            rows = entries(*self._group.take(most))
        except BadValue:
            raise Undecodable(_DAMAGED) from None
        starts = rows[:, START]
        if not self._last < starts[0] <= starts[-1] < self.offset or (np.diff(starts) <= 0).any():
            raise Undecodable("its footer lists chunks that are out of order, or past their end")
        if rows[:, RECORDS].max() > self.offset:
            raise Undecodable(_DAMAGED)
        self._last, self.listed = int(starts[-1]), self.listed + int(rows[:, RECORDS].sum())
        return rows


def find_footer(file: OpenFile) -> int | None:
    """Returns the footer's offset, if the file ends with a valid postscript."""
    last = file.size - BLOCK
    head = head_at(file, last) if last > 0 and last % BLOCK == 0 else None
    if head is None or head.end > file.size or not (chunk := Chunk(file, head)).is_sound:
        return None
    with suppress(Undecodable):
        offset = _footer_offset(Group(chunk, _LONGEST_MESSAGE))
        return offset if offset is not None and len(layout.SIGNATURE) <= offset < last else None
    return None


def is_of_the_ending(chunk: Chunk) -> bool:
    """Whether an intact chunk parses as a footer or a postscript, which no Example does."""
    if chunk.head.plain > _LONGEST_MESSAGE * chunk.head.records:
        return False
    with suppress(Undecodable):
        summary = _summary(Group(chunk, _LONGEST_MESSAGE))
        is_a_footer = summary is not None and summary.version == layout.VERSION
        return is_a_footer or _footer_offset(Group(chunk, _LONGEST_MESSAGE)) is not None
    return False


def _footer_offset(postscript: Group) -> int | None:
    stated = _first_message(postscript)
    return stated.get(layout.FOOTER_TAG) if stated.get(layout.MAGIC_TAG) == layout.MAGIC else None


def _summary(footer: Group) -> Summary | None:
    stated = _parsed(_first_message(footer).get(layout.METADATA, b""))
    if layout.VERSION_TAG not in stated or stated.get(layout.CHUNKS_TAG, 0) != footer.left:
        return None
    options = stated.get(layout.OPTIONS_TAG, b"").decode(errors="replace")
    records = stated.get(layout.RECORDS_TAG, 0)
    return Summary(stated[layout.VERSION_TAG], footer.left, records, options)


def _first_message(group: Group) -> dict[int, Any]:
    frame, _ = group.take(1)
    return _parsed(payloads(frame, 0, len(frame))[0])


def _parsed(message: bytes) -> dict[int, Any]:
    try:
        return fields(message)
    except BadValue:
        return {}
