"""What a converter returns."""

from __future__ import annotations

from dataclasses import dataclass

from recstream import Stats
from recstream.convert._files.scan import Tally
from recstream.convert._running.source import Finding


@dataclass(frozen=True)
class ClassCount:
    name: str
    id: int
    records: int  # or boxes, in a dataset for detection


@dataclass(frozen=True)
class Report:
    """The outcome of a conversion, or of a dry run. Output paths are absolute."""

    folder: str
    pattern: str  # a glob that matches exactly `files`
    files: list[str]  # none in a dry run, or for a part
    stats: Stats
    classes: list[ClassCount]  # by id; empty for a source without labels, and for a part
    counted: str  # what `classes` count: "record" or "box"
    nested: int  # inputs that lay in folders inside their class's folder
    ignored: dict[str, Tally]  # by reason; paths are relative to the source
    findings: list[Finding]  # the first 50,000
    finding_counts: dict[str, int]  # by kind, of all
    findings_file: str | None
    errors: list[str]  # of the first 50,000 inputs that were rejected
    rejects_file: str | None
    notes: list[str]
    dry_run: bool
    free_space: int | None  # in bytes, before it wrote; None in a store
    scratch_size: int = 0  # in a dry run, the bytes that a temporary copy would take besides
    part: tuple[int, int] | None = None  # if so, the files named here appear with the merge
