"""The interface through which a converter describes its source to the engine."""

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
    """The class of each input, for stratified splits."""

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
        """Makes up ids.

        If every name is a whole number it is its own id; otherwise ids count from 0.
        """
        names = sorted(self.names.values(), key=natural)
        are_own = are_ids(names, ())
        return {name: int(name) if are_own else id_ for id_, name in enumerate(names)}


class Source(abc.ABC):
    """A converter's inputs, numbered from 0. Little else about them is kept in memory.

    A subclass must provide `count`, `schema`, `fingerprint` and `write`. The same source must
    produce the same values for all of them wherever it is stored, because a resume relies on that.
    """

    count: int | None  # None if the source can only be read once, from start to end
    schema: Mapping[str, Any] | None
    fingerprint: str  # identifies the inputs, and whatever is known about them without reading them
    classes: Classes | None = None
    wanted: NDArray[np.bool_] | None = None  # masks out the inputs of dropped classes
    # A source whose findings and classes become known only by loading notes them in `logbook`. The
    # engine sets `logbook` only while it writes the dataset itself, and not for samples.
    keeps_a_logbook = False
    logbook: Logbook | None = None
    # One of these two names the inputs, for splits and appends.
    files: Files | None = None
    origins: Sequence[Origin] = ()
    has_shards = False  # whether the origins are shards of one dataset, which may gain more
    # The columns to split by. Each maps to a function that yields the value of every input.
    columns: Mapping[str, Callable[[], Iterable[Any]]] = {}
    file_column: str | None = None  # the column that names a file, if the inputs are rows
    additions: list[Addition] | None = None  # the named appends of a dataset that is being copied
    usual_shards: Mapping[str, int] = {}  # default shard counts, by the output's name
    attachments: Mapping[str, bytes] = {}
    metadata: Mapping[str, Any] = {}  # the source's own metadata, to copy to the output
    sample_size = 16  # how many inputs are quick to write, yet predict the size of the rest
    streamed = False  # whether reaching an input means reading those before it
    on_a_bad_file = "A resume needs the same list of files, so repair or skip this one, but keep it"

    # These are for the report, and are read once, after `write`.
    ignored: Mapping[str, Tally] = {}  # files that are not inputs, by reason
    listing_findings: Iterable[Finding] = ()  # findings that need no input to be read
    notes: Sequence[str] = ()
    nested = 0
    counted = "record"  # what `class_counts` counts

    @property
    def is_one_pass(self) -> bool:
        """Whether inputs must be read in the source's order, and shuffled by the writer."""
        return self.files is not None and self.files.tree.is_one_pass

    @abc.abstractmethod
    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        """Writes exactly the inputs in `chunks`, in order. The engine also calls it for samples.

        If `count` is None, it is called once. The indexes then count up endlessly from the first
        input that is not done, and the method stops after the source's last input.
        """

    def doubts(self) -> Iterator[str]:
        """Yields warnings to issue once the source is listed."""
        return iter(())

    def watch(self, chunks: Iterable[Indexes]) -> None:  # noqa: B027
        """Called before `write` with this dataset's inputs, excluding other parts and splits.

        If a record depends on several reads of one file, take the file's stamp here.
        """

    def known_errors(self) -> Iterator[RecordError]:
        """Yields the errors that the listing already shows, so that a run can fail at its start."""
        return iter(())

    def adapt(self, schema: Mapping[str, Any]) -> None:  # noqa: B027
        """Called before an append, so that a source with an inferred schema can adopt this one."""

    def attachments_for(self, dataset: str) -> Mapping[str, bytes]:
        """Returns the attachments for the output with this name."""
        return self.attachments

    def earlier_inputs(self) -> Iterator[tuple[int, Iterable[bytes]]]:
        """If the source is a complete dataset, yields each input list's checksum and lines."""
        return iter(())

    def strata(self) -> Strata | None:
        """Returns each input's class, or None if the source does not know which value that is."""
        return None

    def scratch_size(self, shuffled: bool, count: int) -> int:
        """Returns the size in bytes of the temporary copy that `count` inputs need."""
        return 0

    def prepared(self, placing: Placing | None, out: Output) -> AbstractContextManager[object]:
        """Returns a context that surrounds the real run's `write`, and holds any temporary copy.

        In a shuffle, `placing` has the inputs that `write` is about to receive.
        """
        return nullcontext()

    def findings(self) -> Iterator[Finding]:
        """After `write`, yields the findings of all watched inputs, even an earlier run's."""
        return iter(())

    def class_counts(self, inputs: NDArray[np.bool_]) -> Mapping[int, int]:
        """Returns the number of records or boxes of each class id, for the inputs in the mask."""
        return {}
