"""Drops the copies of earlier frames that damaged deflate data can produce.

Such copies pass their checksums, and look the same as records that were written twice. So repeats
are dropped only if none comes before the first problem, and if there is at most one for each
problem.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from recstream._formats.reading import ShardReader
from recstream._problem import Problem
from recstream._wording import counted

_WINDOW = 2048  # the maximum number of frames in the 32 KiB that deflate can refer back to


def without_copies(reader: ShardReader, path: str, written: int) -> Iterator[Any]:
    """Like `reader.salvage`, but a damaged file yields at most `written` records."""
    problems, before, after = _tally(reader)
    copies = after if not before and after <= problems else 0
    count = 0
    for item, is_repeat in _marked(reader):
        if isinstance(item, Problem):
            yield item
        elif not (copies and is_repeat):
            count += 1
            if count <= written or not problems:
                yield item
    if copies:
        reason = f"left out {counted(copies, 'repeat')} of earlier records, after the damage"
        yield Problem(reason, path)
    if problems and count > written:
        surplus = counted(count - written, "record")
        yield Problem(f"left out {surplus} beyond the {written:,} that were written", path)


def _tally(reader: ShardReader) -> tuple[int, int, int]:
    """Counts the problems, the repeats before the first problem, and the repeats after it."""
    problems = before = after = 0
    for item, is_repeat in _marked(reader):
        problems += isinstance(item, Problem)
        before += is_repeat and not problems
        after += is_repeat and problems > 0
    return problems, before, after


def _marked(reader: ShardReader) -> Iterator[tuple[Any, bool]]:
    """Yields each record or `Problem`, and whether it repeats a record within the window."""
    recent: OrderedDict[int, None] = OrderedDict()
    for item in reader.salvage(None):
        if isinstance(item, Problem):
            yield item, False
            continue
        yield item, (key := hash(item)) in recent
        recent[key] = None
        recent.move_to_end(key)
        if len(recent) > _WINDOW:
            recent.popitem(last=False)
