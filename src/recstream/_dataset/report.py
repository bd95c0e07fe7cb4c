"""What checking a dataset tells its caller."""

from __future__ import annotations

from dataclasses import dataclass, field

from recstream._formats.reading import Problem


@dataclass(frozen=True)
class Report:
    """The outcome of `rs.verify` or `rs.salvage`."""

    records: int  # that were found sound
    files: list[str]
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # worth knowing, and no fault

    @property
    def ok(self) -> bool:
        """Whether there is no problem."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        verdict = "sound" if self.ok else f"{len(self.problems):,} problem(s)"
        head = f"{verdict}: {self.records:,} records in {len(self.files):,} file(s)"
        return "\n".join([head, *map(str, self.problems), *self.notes])
