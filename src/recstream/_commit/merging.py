"""The dataset's own staging, held in order to publish its parts."""

from __future__ import annotations

from typing import Any

from recstream._commit.leftovers import Leftovers
from recstream._commit.staging import Resume, Staging
from recstream._message import OVERWRITE, RESUME
from recstream._wording import printable
from recstream.errors import IncompleteError


class Merging(Staging):
    """Until `prepare` it only finishes an earlier commit, so a refusal loses nothing."""

    _found = Leftovers()

    def refuse_if_unfinished(self) -> None:
        """With no part to merge, whatever dataset is there must not pass for the new one."""
        if any(map(self.parts.is_begun, self.parts.names())):
            problem = "was left unfinished by a Ray job; run that again with " + OVERWRITE
        elif self.parts.replacing:
            problem = "has no finished part; run each with " + RESUME + ", then merge again"
        elif self._found.resumable:
            problem = "is not in parts, and is unfinished; run its writer with " + RESUME
        else:
            return
        raise IncompleteError(f"{printable(self.folder.path(self.own.dataset))} " + problem)

    def prepare(self) -> None:
        """Raises unless the parts may be published, and else clears what is in their way."""
        self.replacing = self.parts.replacing
        self._refuse_to_discard(self._found)
        self.old_files()
        self._found = Leftovers()
        self.tidy()

    def tidy(self) -> None:
        """Removes all but the parts, unless another kind of run can go on from it."""
        assert self._hold is not None
        if not (self._found.resumable or self._found.unreadable):
            self._go_on_from(self._hold, Leftovers(), was_there=False)

    def next_step(self, resumable: bool = True) -> str:
        in_the_way = self.torn or self.folder.size(self.own.manifest) is not None
        way = OVERWRITE if in_the_way and not self.parts.replacing else RESUME
        return "Run each part with " + way + ", then merge again"

    def _begin(self, settings: dict[str, Any], resume: Resume | None) -> None:
        hold = self._take_hold()
        self._found = self._end_any_commit(hold, self._take_over())
