"""The result of checking or salvaging a dataset."""

from __future__ import annotations

from dataclasses import dataclass

from recstream._message import plain
from recstream._problem import Problem
from recstream._wording import counted


@dataclass(frozen=True, kw_only=True)
class Report:
    """The result of `rs.verify` or `rs.salvage`.

    A report is true if it has no problems. Printing it shows a summary, the problems and the notes.

    Attributes:
        records: The number of intact records that were found, or that `rs.salvage` kept.
        files: The absolute paths of the data files that were checked, or that `rs.salvage` wrote.
        problems: A `Problem` for each thing that is wrong, or that was lost.
        notes: Remarks that are useful to know but are not problems.
    """

    records: int
    files: list[str]
    problems: list[Problem]
    notes: list[str]

    def __post_init__(self) -> None:
        object.__setattr__(self, "notes", [plain(self, note) for note in self.notes])

    @property
    def ok(self) -> bool:
        """True if there are no problems."""
        return not self.problems

    def __bool__(self) -> bool:
        """Returns `ok`."""
        return self.ok

    def __str__(self) -> str:
        verdict = "valid" if self.ok else counted(len(self.problems), "problem")
        head = f"{verdict}: {counted(self.records, 'record')} in {counted(len(self.files), 'file')}"
        return "\n".join([head, *map(str, self.problems), *self.notes])
