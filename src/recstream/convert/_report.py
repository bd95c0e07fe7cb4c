"""What a converter returns."""

from __future__ import annotations

from dataclasses import dataclass

from recstream import Stats
from recstream.convert._scan import Tally


@dataclass(frozen=True)
class ClassCount:
    name: str
    id: int
    records: int


@dataclass(frozen=True)
class Report:
    """The outcome of a finished conversion. Output paths are absolute."""

    folder: str
    pattern: str  # a glob that matches exactly `files`
    files: list[str]
    stats: Stats
    classes: list[ClassCount]  # by id; empty for a source without labels
    nested: int  # inputs that lay in folders inside their class's folder
    ignored: dict[str, Tally]  # by reason; paths are relative to the source
    rejects_file: str | None
