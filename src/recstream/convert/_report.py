"""The report that a converter returns. Its attributes are also keys that `--json` prints."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import InitVar, dataclass, field
from typing import Any, NamedTuple, TypeAlias

from recstream import Stats
from recstream._message import Message, has, plain, worded
from recstream._wording import first_few

EXAMPLES = 3
MOST_LISTED = 50_000  # the maximum number of findings, and of rejects, in a report


def some(names: Collection[str | bytes]) -> str:
    """Formats the first few of `names` for a message."""
    return first_few(names, EXAMPLES)


@dataclass(frozen=True)
class ClassCount:
    """One class of a dataset, and how many records or boxes were written for it.

    Attributes:
        name: The class's name, as it is spelled in the source or in `labels`.
        id: The integer label that is stored for the class.
        count: The number of records of this class, or the number of boxes if `Report.counted` is
            `"box"`.
    """

    name: str
    id: int
    count: int


@dataclass
class Tally:
    """The files that a converter ignored for one reason.

    Attributes:
        count: The number of files.
        examples: The paths of the first few files, relative to the folder that was searched.
    """

    count: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Finding:
    """A problem in the source that did not prevent a record from being written.

    A box that had to be clipped to its image is an example.

    Attributes:
        kind: What was found and what was done about it, such as `"boxes clipped"`. It is a plural
            phrase that can follow a count.
        file: The file with the problem, relative to the source.
        detail: The image, box or line of that file that has the problem. It may be empty.
    """

    kind: str
    file: str
    detail: str = ""


class Asked(NamedTuple):
    """The arguments that the summary needs.

    `Report` has no field for them, so `--json` omits them.
    """

    out: str
    format: str
    skips: bool  # whether a real run skips bad inputs, up to `max_errors` of them
    max_errors: int | None


@dataclass(frozen=True)
class Report:
    """The outcome of a conversion or a dry run.

    `print(report)` shows the same summary as the `recstream convert` command. The paths of output
    files are absolute paths or URLs.

    Attributes:
        folder: The folder that contains the dataset.
        pattern: A glob that matches exactly `files`, to pass to a training job.
        files: The data files, in order. The list is empty for a dry run and for a part.
        stats: The writer's `Stats`: counts, sizes and times. After an append, they cover only the
            appended inputs.
        classes: A `ClassCount` for each class, in order of id. After an append, the counts cover
            only the appended inputs. The list is empty for a source without labels and for a part.
        counted: What the counts in `classes` count: `"record"`, or `"box"` in a detection dataset.
        nested: The number of images that were in subfolders of their class's folder. These images
            are written like any others.
        ignored: The files that were not treated as inputs, such as hidden files. It maps each
            reason to a `Tally`.
        findings: A `Finding` for each of the first 50,000 problems that did not prevent a record
            from being written, such as repaired or dropped boxes.
        finding_counts: The number of findings of each kind, including any that are not listed.
        findings_file: The path of the JSON Lines file that lists the findings. It is None if there
            are no findings, and in a dry run.
        rejects: The error message of each of the first 50,000 rejected inputs.
        rejects_file: The path of the JSON Lines file that lists all rejected inputs. It is None if
            there are no rejects, and in a dry run.
        notes: Other remarks about the conversion, such as what was not written.
        dry_run: Whether this was a dry run. If so, nothing was stored, and the counts and sizes are
            those that a real run would produce.
        free_space: The number of bytes that were free on the output's disk before the run. It is
            None for an object store.
        scratch_size: In a dry run, the size in bytes of the temporary copy that a real run would
            make. Otherwise it is 0.
        part: `(i, n)` if the run wrote one part of a dataset, and otherwise None. For a part, the
            files that the report names appear only after the merge.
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
        from recstream.convert._summary import as_printed, summary  # avoids an import cycle

        return as_printed(summary(self))


class SplitReports(dict[str, Report]):
    """Maps each split's name to its report. Printing it shows the command's summary."""

    def __str__(self) -> str:
        from recstream.convert._summary import as_printed, summary_of_splits

        return as_printed(summary_of_splits(self)) if self else repr(self)


def asked_of(report: Report) -> Asked | None:
    """Returns the call's arguments, or None if the report was not made by a converter."""
    return vars(report).get("_asked")


class Before(Message):
    """A note on what a dataset contained before an append."""


def is_an_addition(report: Report) -> bool:
    return any(has(worded(report, note), Before) for note in report.notes)


# With `splits`, a converter returns a dict of reports. `Any` saves other callers from having to
# narrow the type.
Reports: TypeAlias = Report | Any
