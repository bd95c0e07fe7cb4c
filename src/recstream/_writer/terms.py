"""What recstream's own callers may ask of a writer, besides its public options."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from recstream._commit.adding import Adding
from recstream._commit.manifest import Addition


class Logbook(Protocol):
    """What a source notes of its inputs, by their positions. The I/O thread calls these."""

    def strike(self, position: int) -> None:
        """That input is rejected."""

    def reach(self, inputs: int) -> None:
        """So many are dealt with."""

    def tallies(self) -> dict[str, int]:
        """Of those. A checkpoint keeps them, as its bookmark."""

    def save(self, attach: Callable[[str, str], None]) -> None:
        """Attaches what else it has of them, for the checkpoint to keep as well."""


@dataclass(frozen=True, kw_only=True)
class Terms:
    lone: bool = False  # the output is one file, with no manifest
    expendable: bool = False  # the source can be read again, so no checkpoint is worth a refusal
    salvaging: bool = False  # it takes no input, and publishes whatever an earlier run has kept
    may_reject_all: bool = False
    adding: Adding | None = None  # what the caller has found to add to, and relies on
    records_before: int = 0  # of the dataset that a task adds to, which only its driver looks at
    syncs_ahead: bool = False  # it is fed more slowly than a disk writes, so syncs cost it nothing
    siblings: Collection[str] = ()  # datasets beside it that the same caller writes, or replaces
    inherited: list[Addition] | None = None  # those of a dataset that this one is a copy of
    # Given the positions of the rejected inputs, the bytes of a side file that lists all inputs.
    inputs: Callable[[Iterator[int]], Iterable[bytes]] | None = None
    logbook: Logbook | None = None
