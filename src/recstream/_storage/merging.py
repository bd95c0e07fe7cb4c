"""The dataset's own staging, held in order to publish its parts."""

from __future__ import annotations

from typing import Any

from recstream._storage.leftovers import Leftovers
from recstream._storage.staging import Resume, Staging


class Merging(Staging):
    """Until `prepare` it only finishes an earlier commit, so a refusal loses nothing."""

    _found = Leftovers()

    def prepare(self) -> None:
        """Raises unless the parts may be published, and else clears what is in their way."""
        self.replacing = self.parts.replacing
        self._refuse_to_discard(self._found)
        self.old_files()
        self._clear()

    def _begin(self, settings: dict[str, Any], resume: Resume | None) -> None:
        self._take_lock()
        self._found = self._take_over()
        if (commit := self._found.commit) is None:
            return
        has_lost_files = self._roll_forward(self._found, commit).replaces
        self._found = Leftovers()
        if has_lost_files and commit.is_of_parts:
            self.parts.mark_replacing()  # those that are written again must replace what is left
            self._clear()
