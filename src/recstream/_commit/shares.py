"""Has a cluster's tasks make the copies of a large commit, which would take one process hours."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from recstream._commit.proof import Written

# Makes each of the calls at least once, in any process, and returns when all have ended well.
Spread = Callable[[list[Callable[[], object]]], None]

# Less than this is done in about the time that it takes to start a task.
FEWEST_FILES = 250
_FEWEST_BYTES = 16 * 2**30
# Each has many requests under way, and S3 promises 3,500 writes a second for one prefix.
_MOST_SHARES = 32


class Helpers(NamedTuple):
    spread: Spread
    guard: Callable[[], None]  # as a `Publishing` has it, but it can be pickled


def shares_of(names: list[str], written: Mapping[str, Written]) -> list[list[str]]:
    """Empty if they are too few to share."""
    size = sum(written[name].size for name in names)
    count = min(max(len(names) // FEWEST_FILES, size // _FEWEST_BYTES), len(names), _MOST_SHARES)
    return [names[start::count] for start in range(count)] if count > 1 else []
