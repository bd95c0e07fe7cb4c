"""Joins files of one row group each into a single Parquet file.

pyarrow's writer keeps the whole footer in memory, uses one thread, and cannot resume from a
checkpoint. Pages do not depend on their position, so joining only has to change the offsets in the
footer.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from recstream._formats.parquet import numbers
from recstream._formats.parquet.format import MAGIC
from recstream._formats.parquet.thrift import (
    items_at,
    list_head,
    packed_number,
    packed_struct,
    struct_at,
)

if TYPE_CHECKING:
    from recstream._formats.parquet.thrift import Members

TAIL = 8  # bytes: the footer's size, and the magic


def taken_apart(file: memoryview) -> tuple[memoryview, bytes]:
    """Splits a file into its pages and its footer."""
    start = len(file) - TAIL - int.from_bytes(file[-TAIL : -len(MAGIC)], "little")
    return file[len(MAGIC) : start], bytes(file[start:-TAIL])


def moved_group(footer: bytes, offset: int) -> bytes:
    """Returns the entry of the footer's only row group, with its pages moved to `offset`."""

    def moved(members: Members, fields: tuple[int, ...]) -> dict[int, bytes | None]:
        old = {field: members[field][3] for field in fields if field in members}
        return {field: packed_number(at + offset - len(MAGIC)) for field, at in old.items() if at}

    def moved_chunk(start: int) -> bytes:
        chunk, _ = struct_at(footer, start)
        facts, _ = struct_at(footer, chunk[numbers.CHUNK_FACTS][1])
        changed = packed_struct(footer, facts, moved(facts, numbers.PAGE_OFFSETS))
        changes = moved(chunk, (numbers.CHUNK_OFFSET,)) | {numbers.CHUNK_FACTS: changed}
        return packed_struct(footer, chunk, changes)

    (start,) = items_at(footer, struct_at(footer, 0)[0][numbers.FILE_GROUPS][1])
    group, _ = struct_at(footer, start)
    chunks = list(map(moved_chunk, items_at(footer, group[numbers.GROUP_CHUNKS][1])))
    changes = moved(group, (numbers.GROUP_OFFSET,))
    changes[numbers.GROUP_CHUNKS] = list_head(len(chunks)) + b"".join(chunks)
    # Dropped: it is only for encryption, and has only 15 bits.
    changes[numbers.GROUP_ORDINAL] = None
    return packed_struct(footer, group, changes)


def around_groups(empty: bytes, rows: int, groups: int) -> tuple[bytes, bytes]:
    """Returns the bytes before and after the row groups' entries, from an empty file's footer."""
    members, _ = struct_at(empty, 0)
    # Members are in the order of their numbers, and the row groups follow the number of rows.
    _, start, stop, _ = members[numbers.FILE_ROWS]
    _, groups_start, groups_stop, _ = members[numbers.FILE_GROUPS]
    before = empty[:start] + packed_number(rows) + empty[stop:groups_start] + list_head(groups)
    return before, empty[groups_stop:]
