"""What a converter returns. The attributes are also the keys that `--json` prints."""

from __future__ import annotations

from dataclasses import dataclass, field

from recstream import Stats


@dataclass(frozen=True)
class ClassCount:
    """One class of a dataset, and how much of it was written."""

    name: str
    """As the source, or `labels`, spells it."""
    id: int
    """The label that its records have."""
    records: int
    """How many records have it or, where `Report.counted` is "box", how many boxes."""


@dataclass
class Tally:
    """The files that were passed over for one reason."""

    count: int = 0
    """How many there are."""
    examples: list[str] = field(default_factory=list)
    """The first few, relative to the folder in which they were found."""


@dataclass(frozen=True)
class Finding:
    """Something wrong in a source that costs no record, such as a box that was clipped."""

    kind: str
    """What was found and done, as a plural that can follow a count: "boxes clipped"."""
    file: str
    """The file at fault, relative to the source."""
    detail: str = ""
    """Which image, box or line of that file it is about. It may be empty."""


@dataclass(frozen=True)
class Report:
    """The outcome of a conversion, or of a dry run. Output paths are absolute, or URLs."""

    folder: str
    """The folder that the dataset is in."""
    pattern: str
    """The glob to give a trainer. It matches exactly `files`."""
    files: list[str]
    """The data files, in order. Empty in a dry run, and for a part."""
    stats: Stats
    """The writer's counts, sizes and times."""
    classes: list[ClassCount]
    """Each class with its count, by id. Empty for a source without labels, and for a part."""
    counted: str
    """What `classes` count: "record", or "box" in a dataset for detection."""
    nested: int
    """How many images lay in folders inside their class's folder. They are written too."""
    ignored: dict[str, Tally]
    """The files that were not taken for inputs, such as hidden ones, by reason."""
    findings: list[Finding]
    """The first 50,000 faults that cost no record, such as repaired or dropped boxes."""
    finding_counts: dict[str, int]
    """How many findings there are of each kind, listed or not."""
    findings_file: str | None
    """The JSON Lines file that lists `findings`. None if there are none, and in a dry run."""
    errors: list[str]
    """The message for each of the first 50,000 inputs that were rejected."""
    rejects_file: str | None
    """The JSON Lines file that lists all rejects. None if there are none, and in a dry run."""
    notes: list[str]
    """What else a user should know, such as what was not written."""
    dry_run: bool
    """Whether nothing was stored. The counts and sizes are then what a real run would give."""
    free_space: int | None
    """The bytes that were free on the output's disk before the run. None in an object store."""
    scratch_size: int
    """In a dry run, the bytes of the temporary copy that a real run would make. Otherwise 0."""
    part: tuple[int, int] | None
    """`(i, n)` if this was one part. The files that are named here then appear with the merge."""
