"""Damaged deflate data can inflate to echoes: copies of earlier frames that pass their checksums.

Nothing tells an echo from a record that was written twice. So repeats are left out only if none
comes before the first flaw, and if that costs at most one record for each flaw.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from recstream._formats.reading import ShardReader
from recstream._problem import Problem
from recstream._wording import counted

_WINDOW = 2048  # the most frames in the 32 KiB that deflate data can refer back to


def without_echoes(reader: ShardReader, path: str, written: int) -> Iterator[Any]:
    """As `reader.salvage`, but a file with flaws gives at most `written` records."""
    flaws, before, after = _census(reader)
    echoes = after if not before and after <= flaws else 0
    count = 0
    for item, is_repeat in _marked(reader):
        if isinstance(item, Problem):
            yield item
        elif not (echoes and is_repeat):
            count += 1
            if count <= written or not flaws:
                yield item
    if echoes:
        reason = f"left out {counted(echoes, 'repeat')} of earlier records, after the damage"
        yield Problem(reason, path)
    if flaws and count > written:
        surplus = counted(count - written, "record")
        yield Problem(f"left out {surplus} beyond the {written:,} that were written", path)


def _census(reader: ShardReader) -> tuple[int, int, int]:
    """How many flaws there are, and how many repeats before and after the first."""
    flaws = before = after = 0
    for item, is_repeat in _marked(reader):
        flaws += isinstance(item, Problem)
        before += is_repeat and not flaws
        after += is_repeat and flaws > 0
    return flaws, before, after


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
