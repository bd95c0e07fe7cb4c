"""What a converter tells the engine of its source."""

from __future__ import annotations

import abc
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream import RecordError, RecordWriter
from recstream._commit.manifest import Addition
from recstream.convert._classes.ids import Classes, are_ids
from recstream.convert._engine.files import Files
from recstream.convert._engine.logbook import Logbook
from recstream.convert._engine.order import Indexes
from recstream.convert._engine.output import Output
from recstream.convert._engine.reordering import Placing
from recstream.convert._files.listing import natural
from recstream.convert._report import Finding, Tally


class Origin(NamedTuple):
    """A file whose rows are inputs."""

    name: str  # without its folder
    size: int
    digest: str
    rows: int


@dataclass(frozen=True)
class Strata:
    """Each input's one class."""

    numbers: Indexes
    names: Mapping[int, str]

    def name_of(self, index: int) -> str:
        return self.names[int(self.numbers[index])]

    def counts(self, numbers: Indexes) -> Counter[str]:
        found, counts = np.unique(numbers, return_counts=True)
        return Counter(
            dict(zip(map(self.names.__getitem__, found.tolist()), counts.tolist(), strict=True))
        )

    def ids(self) -> dict[str, int]:
        """For classes that have none: whole numbers are their own, and others count from 0."""
        names = sorted(self.names.values(), key=natural)
        are_own = are_ids(names, ())
        return {name: int(name) if are_own else id_ for id_, name in enumerate(names)}


class Source(abc.ABC):
    """Inputs that are numbered from 0, and of which little else is in memory.

    It needs a `count`, a `schema`, a `fingerprint` and `write`. The same source must give the same
    of everything, wherever it lies: a resume relies on it.
    """

    count: int | None  # None if it can only be read once, from its start to its end
    schema: Mapping[str, Any] | None
    fingerprint: str  # of which inputs there are, and of what is known of them without reading
    classes: Classes | None = None
    wanted: NDArray[np.bool_] | None = None  # all inputs but those of a class that is dropped
    # If only loading its inputs shows their findings and classes, it notes them in `logbook`.
    # That is there while a dataset itself is written.
    keeps_a_logbook = False
    logbook: Logbook | None = None
    # One of these two names its inputs, for splits and additions.
    files: Files | None = None
    origins: Sequence[Origin] = ()
    has_shards = False  # whether its origins belong together, and later ones may join them
    # To split by: for each column, a function that gives each input's value.
    columns: Mapping[str, Callable[[], Iterable[Any]]] = {}
    file_column: str | None = None  # the one that names a file, if the inputs are rows
    additions: list[Addition] | None = None  # those with a name, of a dataset that it copies
    usual_shards: Mapping[str, int] = {}  # by the output's name, unless the user chooses
    attachments: Mapping[str, bytes] = {}
    metadata: Mapping[str, Any] = {}  # of its own, to pass on
    sample_size = 16  # so many inputs are quick to write, and tell the size of the rest
    streamed = False  # whether reaching an input means reading those before it
    on_a_bad_file = "A resume needs the same list of files, so repair or skip this one, but keep it"

    # These are for the report, and are read once, after `write`.
    ignored: Mapping[str, Tally] = {}  # files that are no inputs, by reason
    listing_findings: Iterable[Finding] = ()  # those that need no look at any input
    notes: Sequence[str] = ()
    nested = 0
    counted = "record"  # what `class_counts` counts

    @property
    def is_one_pass(self) -> bool:
        """Whether its inputs are written in an order of its own, for the writer to shuffle."""
        return self.files is not None and self.files.tree.is_one_pass

    @abc.abstractmethod
    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        """Gives the writer exactly those inputs, in order. It is called for samples too.

        Without a `count` it is called once. The numbers then count up without end from the first
        input that is not done, and it stops at its last input.
        """

    def doubts(self) -> Iterator[str]:
        """Warnings, for when the source is listed."""
        return iter(())

    def watch(self, chunks: Iterable[Indexes]) -> None:  # noqa: B027
        """Before a dataset's `write`: those inputs are its own, and not other parts' or splits'.

        Where records rely on more than one read of a file, this is when to stamp it.
        """

    def known_errors(self) -> Iterator[RecordError]:
        """Those that the listing shows `write` will meet, so that a run can fail at its start."""
        return iter(())

    def adapt(self, schema: Mapping[str, Any]) -> None:  # noqa: B027
        """Before an addition to a dataset with that schema, if its own is only inferred."""

    def attachments_for(self, dataset: str) -> Mapping[str, bytes]:
        """For the output of that name."""
        return self.attachments

    def earlier_inputs(self) -> Iterator[tuple[int, Iterable[bytes]]]:
        """If it is a whole dataset, the checksum and the lines of each list of its inputs."""
        return iter(())

    def strata(self) -> Strata | None:
        """None unless it knows which of its values is the class."""
        return None

    def scratch_size(self, shuffled: bool, count: int) -> int:
        """The bytes of the temporary copy that it needs beside the output, for so many inputs."""
        return 0

    def prepared(self, placing: Placing | None, out: Output) -> AbstractContextManager[object]:
        """Surrounds the `write` of the run itself, and holds any temporary copy.

        In a shuffle, `placing` has the inputs that `write` is about to be given.
        """
        return nullcontext()

    def findings(self) -> Iterator[Finding]:
        """After `write`: those of all watched inputs, even if an earlier run wrote them."""
        return iter(())

    def class_counts(self, inputs: NDArray[np.bool_]) -> Mapping[int, int]:
        """By id, the records or boxes of the inputs in that mask."""
        return {}
