"""Internal writer settings that recstream's own callers use, in addition to the public options."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from recstream._commit.adding import Adding
from recstream._commit.manifest import Addition


class Logbook(Protocol):
    """A source's notes about its inputs, by position. The I/O thread calls these methods."""

    def strike(self, position: int) -> None:
        """Records that the input at `position` was rejected."""

    def reach(self, inputs: int) -> None:
        """Records that the first `inputs` inputs have been processed."""

    def tallies(self) -> dict[str, int]:
        """Returns counts for the processed inputs. A checkpoint stores them as its bookmark."""

    def save(self, attach: Callable[[str, str], None]) -> None:
        """Attaches other notes about the processed inputs, so that the checkpoint keeps them."""


@dataclass(frozen=True, kw_only=True)
class Terms:
    lone: bool = False  # the output is one file, with no manifest
    expendable: bool = False  # the source can be read again, so a run may discard a checkpoint
    salvaging: bool = False  # accept no inputs, and publish whatever an earlier run kept
    may_reject_all: bool = False
    adding: Adding | None = None  # the append target, if the caller has already looked it up
    records_before: int = 0  # records in the dataset that a task appends to, from its driver
    syncs_ahead: bool = False  # inputs arrive slower than the disk writes, so syncs are free
    siblings: Collection[str] = ()  # neighbouring datasets that the same caller writes or replaces
    inherited: list[Addition] | None = None  # the appends of the dataset that this one copies
    # Takes the positions of the rejected inputs, and yields a sidecar file that lists all inputs.
    inputs: Callable[[Iterator[int]], Iterable[bytes]] | None = None
    logbook: Logbook | None = None
