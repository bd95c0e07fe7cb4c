"""What a converter tells the engine of its source."""

from __future__ import annotations

import abc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from recstream import RecordError, RecordWriter
from recstream.convert._classes.ids import Classes
from recstream.convert._engine.order import Indexes
from recstream.convert._report import Finding, Tally


class Source(abc.ABC):
    """Inputs that are numbered from 0, and of which little else is in memory.

    It needs a `count`, a `schema`, a `fingerprint` and `write`. The same source must give the same
    of everything, wherever it lies: a resume relies on it.
    """

    count: int | None  # None if it can only be read once, from its start to its end
    schema: Mapping[str, Any] | None
    fingerprint: str  # of which inputs there are, and of what is known of them without reading
    classes: Classes | None = None
    attachments: Mapping[str, bytes] = {}
    metadata: Mapping[str, Any] = {}  # of its own, to pass on
    sample_size = 16  # so many inputs are quick to write, and tell the size of the rest
    streamed = False  # whether reaching an input means reading those before it

    # These are for the report, and are read once, after `write`.
    ignored: Mapping[str, Tally] = {}  # files that are no inputs, by reason
    listing_findings: Iterable[Finding] = ()  # those that need no look at any input
    notes: Sequence[str] = ()
    nested = 0
    counted = "record"  # what `class_counts` counts

    @abc.abstractmethod
    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        """Gives the writer exactly those inputs, in order. It is called for samples too.

        Without a `count` it is called once. The numbers then count up without end from the first
        input that is not done, and it stops at its last input.
        """

    def watch(self, chunks: Iterable[Indexes]) -> None:  # noqa: B027
        """Before any `write`: those inputs are this run's, and any others are other parts'.

        Where records rely on more than one read of a file, this is when to stamp it.
        """

    def known_errors(self) -> Iterator[RecordError]:
        """Those that the listing shows `write` will meet, so that a run can fail at its start."""
        return iter(())

    def scratch_size(self, shuffled: bool) -> int:
        """The bytes of the temporary copy that it needs beside the output."""
        return 0

    def prepared(self, shuffled: bool) -> AbstractContextManager[object]:
        """Surrounds the `write` of the run itself, and holds any temporary copy."""
        return nullcontext()

    def findings(self) -> Iterator[Finding]:
        """After `write`: those of all watched inputs, even if an earlier run wrote them."""
        return iter(())

    def class_counts(self, rejected: Indexes) -> Mapping[int, int]:
        """By id, the records or boxes of all inputs but those."""
        return {}
