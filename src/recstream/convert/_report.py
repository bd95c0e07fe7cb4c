"""What a converter returns. The attributes are also the keys that `--json` prints."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import InitVar, dataclass, field
from typing import Any, NamedTuple, TypeAlias

from recstream import Stats
from recstream._message import Message, has, plain, worded
from recstream._wording import first_few

EXAMPLES = 3
MOST_LISTED = 50_000  # findings, and rejects


def some(names: Collection[str | bytes]) -> str:
    """The first few of `names`, for a message."""
    return first_few(names, EXAMPLES)


@dataclass(frozen=True)
class ClassCount:
    """One class of a dataset, and how much of it was written.

    Attributes:
        name: As the source, or `labels`, spells it.
        id: The label that its records have.
        count: How many records have it or, where `Report.counted` is "box", how many boxes.
    """

    name: str
    id: int
    count: int


@dataclass
class Tally:
    """The files that were passed over for one reason.

    Attributes:
        count: How many there are.
        examples: The first few, relative to the folder in which they were found.
    """

    count: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Finding:
    """Something wrong in a source that costs no record, such as a box that was clipped.

    Attributes:
        kind: What was found and done, as a plural that can follow a count: "boxes clipped".
        file: The file at fault, relative to the source.
        detail: Which image, box or line of that file it is about. It may be empty.
    """

    kind: str
    file: str
    detail: str = ""


class Asked(NamedTuple):
    """What the summary says of the call. It is no field, and so no key of `--json`."""

    out: str
    format: str
    skips: bool  # and so many bad inputs, were it no dry run
    max_errors: int | None


@dataclass(frozen=True)
class Report:
    """The outcome of a conversion, or of a dry run. It prints as the command's summary.

    Output paths are absolute, or URLs.

    Attributes:
        folder: The folder that the dataset is in.
        pattern: The glob to give a trainer. It matches exactly `files`.
        files: The data files, in order. Empty in a dry run, and for a part.
        stats: The writer's counts, sizes and times.
        classes: Each class with its count, by id. Empty for a source without labels, and for a
            part.
        counted: What `classes` count: "record", or "box" in a dataset for detection.
        nested: How many images lay in folders inside their class's folder. They are written too.
        ignored: The files that were not taken for inputs, such as hidden ones, by reason.
        findings: The first 50,000 faults that cost no record, such as repaired or dropped boxes.
        finding_counts: How many findings there are of each kind, listed or not.
        findings_file: The JSON Lines file that lists `findings`. None if there are none, and in a
            dry run.
        rejects: The message for each of the first 50,000 inputs that were rejected.
        rejects_file: The JSON Lines file that lists all rejects. None if there are none, and in a
            dry run.
        notes: What else a user should know, such as what was not written.
        dry_run: Whether nothing was stored. The counts and sizes are then what a real run would
            give.
        free_space: The bytes that were free on the output's disk before the run. None in an object
            store.
        scratch_size: In a dry run, the bytes of the temporary copy that a real run would make.
            Otherwise 0.
        part: `(i, n)` if this was one part. The files that are named here then appear with the
            merge.
    """

    folder: str
    pattern: str
    files: list[str]
    stats: Stats
    classes: list[ClassCount]
    counted: str
    nested: int
    ignored: dict[str, Tally]
    findings: list[Finding]
    finding_counts: dict[str, int]
    findings_file: str | None
    rejects: list[str]
    rejects_file: str | None
    notes: list[str]
    dry_run: bool
    free_space: int | None
    scratch_size: int
    part: tuple[int, int] | None
    _asked: InitVar[Asked | None] = None

    def __post_init__(self, _asked: Asked | None) -> None:
        object.__setattr__(self, "_asked", _asked)
        for name in ("rejects", "notes"):
            object.__setattr__(self, name, [plain(self, text) for text in getattr(self, name)])

    def __str__(self) -> str:
        from recstream.convert._summary import as_printed, summary  # which imports this module

        return as_printed(summary(self))


class SplitReports(dict[str, Report]):
    """A report for each split, by its name. It prints as the command's summary."""

    def __str__(self) -> str:
        from recstream.convert._summary import as_printed, summary_of_splits

        return as_printed(summary_of_splits(self)) if self else repr(self)


def asked_of(report: Report) -> Asked | None:
    """None for a report that no converter has made."""
    return vars(report).get("_asked")


class Before(Message):
    """A note on what a dataset had before an addition."""


def is_an_addition(report: Report) -> bool:
    return any(has(worded(report, note), Before) for note in report.notes)


# With `splits`, a converter returns a dict of reports. `Any` spares other callers a test for that.
Reports: TypeAlias = Report | Any
