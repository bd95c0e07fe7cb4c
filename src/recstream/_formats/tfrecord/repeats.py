"""Damaged deflate data can inflate to copies of earlier frames, which pass their checksums.

Nothing tells such a copy from a record that was written twice. So repeats are left out only if
none comes before the first problem, and if that costs at most one record for each problem.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from recstream._formats.reading import ShardReader
from recstream._problem import Problem
from recstream._wording import counted

_WINDOW = 2048  # the most frames in the 32 KiB that deflate data can refer back to


def without_copies(reader: ShardReader, path: str, written: int) -> Iterator[Any]:
    """As `reader.salvage`, but a damaged file gives at most `written` records."""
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
    """How many problems there are, and how many repeats before and after the first."""
    problems = before = after = 0
    for item, is_repeat in _marked(reader):
        problems += isinstance(item, Problem)
        before += is_repeat and not problems
        after += is_repeat and problems > 0
    return problems, before, after


def _marked(reader: ShardReader) -> Iterator[tuple[Any, bool]]:
    """Each record or `Problem`, and whether it repeats a record within the window."""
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
