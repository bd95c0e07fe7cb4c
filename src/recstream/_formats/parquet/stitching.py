"""Makes one file of many that have a row group each.

pyarrow's writer keeps the whole footer in memory, uses one thread, and cannot go on from a
checkpoint. But pages do not depend on their place, so only the offsets in a footer have to change.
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
    """Its pages and its footer."""
    start = len(file) - TAIL - int.from_bytes(file[-TAIL : -len(MAGIC)], "little")
    return file[len(MAGIC) : start], bytes(file[start:-TAIL])


def moved_group(footer: bytes, offset: int) -> bytes:
    """The entry of its one row group, for a file in which the pages start at `offset`."""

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
    changes[numbers.GROUP_ORDINAL] = None  # which is only for encryption, and has 15 bits
    return packed_struct(footer, group, changes)


def around_groups(empty: bytes, rows: int, groups: int) -> tuple[bytes, bytes]:
    """What comes before and after the row groups' entries, given the footer of an empty file."""
    members, _ = struct_at(empty, 0)
    # Members are in the order of their numbers, and the row groups follow the number of rows.
    _, start, stop, _ = members[numbers.FILE_ROWS]
    _, groups_start, groups_stop, _ = members[numbers.FILE_GROUPS]
    before = empty[:start] + packed_number(rows) + empty[stop:groups_start] + list_head(groups)
    return before, empty[groups_stop:]
