"""What checking a dataset tells its caller."""

from __future__ import annotations

from dataclasses import dataclass

from recstream._message import plain
from recstream._problem import Problem
from recstream._wording import counted


@dataclass(frozen=True, kw_only=True)
class Report:
    """The outcome of `rs.verify` or `rs.salvage`. It is true if `ok`, and prints as a summary.

    Attributes:
        records: How many were found sound.
        files: The absolute paths of the data files that were checked, or that salvaging wrote.
        problems: What is wrong, or was lost.
        notes: What is worth knowing, and is no fault.
    """

    records: int
    files: list[str]
    problems: list[Problem]
    notes: list[str]

    def __post_init__(self) -> None:
        object.__setattr__(self, "notes", [plain(self, note) for note in self.notes])

    @property
    def ok(self) -> bool:
        """Whether there is no problem."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        verdict = "sound" if self.ok else counted(len(self.problems), "problem")
        head = f"{verdict}: {counted(self.records, 'record')} in {counted(len(self.files), 'file')}"
        return "\n".join([head, *map(str, self.problems), *self.notes])
