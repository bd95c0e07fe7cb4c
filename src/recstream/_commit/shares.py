"""Spreads the copies of a large commit over a cluster's tasks. One process would take hours."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from recstream._commit.proof import Written

# Runs each call at least once, in any process, and returns when all have succeeded.
Spread = Callable[[list[Callable[[], object]]], None]

# Copying less than this takes about as long as starting a task.
FEWEST_FILES = 250
_FEWEST_BYTES = 16 * 2**30
# Each share has many requests in flight, and S3 promises 3,500 writes a second for one prefix.
_MOST_SHARES = 32


class Helpers(NamedTuple):
    spread: Spread
    guard: Callable[[], None]  # like the guard of `Publishing`, but picklable


def shares_of(names: list[str], written: Mapping[str, Written]) -> list[list[str]]:
    """Divides the files among tasks. Returns an empty list if there is too little to share."""
    size = sum(written[name].size for name in names)
    count = min(max(len(names) // FEWEST_FILES, size // _FEWEST_BYTES), len(names), _MOST_SHARES)
    return [names[start::count] for start in range(count)] if count > 1 else []
