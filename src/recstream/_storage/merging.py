"""The dataset's own staging, held in order to publish its parts."""

from __future__ import annotations

from typing import Any

from recstream._storage.leftovers import Leftovers
from recstream._storage.staging import Resume, Staging
from recstream.errors import IncompleteError, _printable


class Merging(Staging):
    """Until `prepare` it only finishes an earlier commit, so a refusal loses nothing."""

    _found = Leftovers()

    def refuse_if_unfinished(self) -> None:
        """With no part to merge, whatever dataset is there must not pass for the new one."""
        if any(map(self.parts.is_begun, self.parts.names())):
            problem = 'was left unfinished by a Ray job; run that again with if_exists="overwrite"'
        elif self.parts.replacing:
            problem = 'has no finished part; run each with if_exists="resume", then merge again'
        elif self._found.resumable:
            problem = 'is not in parts, and is unfinished; run its writer with if_exists="resume"'
        else:
            return
        raise IncompleteError(f"{_printable(self.folder.path(self.own.dataset))} {problem}")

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
