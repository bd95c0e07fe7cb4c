"""Accounts for every input: stored, rejected or filtered."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from recstream._storage.sink import Sink, Staged
from recstream._storage.staging import Staging
from recstream._writer.options import Options
from recstream._writer.stats import Conversion
from recstream.errors import IncompleteError, RecordError, _annotate, _BadValue

_MOST_EXAMPLES = 5


class Ledger:
    """Only the I/O thread changes it, in input order. Other threads may read the counts."""

    def __init__(self, staging: Staging, options: Options) -> None:
        self.records = 0
        self.rejected = 0
        self.filtered = 0
        self.converted = 0
        self.conversions: dict[str, Conversion] = {}
        self._staging = staging
        self._options = options
        self._rejects: Sink | None = None
        self._synced_rejects: Staged | None = None
        self._first_rejected: RecordError | None = None

    @property
    def inputs(self) -> int:
        return self.records + self.rejected + self.filtered

    def counts(self) -> dict[str, Any]:
        """As the journal and the manifest store them."""
        return {
            "inputs": self.inputs,
            "records": self.records,
            "rejected": self.rejected,
            "filtered": self.filtered,
            "converted": self.converted,
            "conversions": {kind: seen.count for kind, seen in sorted(self.conversions.items())},
        }

    def convert(self, changes: Iterable[str], source: str | None) -> None:
        self.converted += 1
        for change in changes:
            seen = self.conversions.get(change, Conversion(0, ()))
            examples = seen.examples if source is None else (*seen.examples, source)
            self.conversions[change] = Conversion(seen.count + 1, examples[:_MOST_EXAMPLES])

    def reject(self, problem: _BadValue) -> None:
        """Logs the next input as rejected, or raises if the run must stop at it."""
        error = problem.at(self.inputs)
        if not self._options.skip:
            raise error
        if self.rejected == self._options.max_errors:
            _annotate(error, f"That is one bad input more than max_errors={self.rejected}")
            raise error
        if self._rejects is None:
            self._rejects = self._staging.create("rejects")
            self._first_rejected = error
        line = {name: getattr(error, name) for name in ("position", "source", "field", "reason")}
        self._rejects.write(json.dumps(line).encode() + b"\n")
        self.rejected += 1

    def sync_rejects(self) -> Staged | None:
        synced = self._synced_rejects.size if self._synced_rejects else 0
        if self._rejects is not None and self._rejects.size > synced:
            self._synced_rejects = self._rejects.sync()
        return self._synced_rejects

    def check_whole(self, accepted: int) -> None:
        """Raises if what came should not be published."""
        if accepted != self.inputs:
            raise IncompleteError(
                f"{accepted:,} inputs were accepted and {self.inputs:,} arrived, so nothing was "
                "published; this is a bug in recstream"
            )
        total = self._options.sharding.total
        if total is not None and self.inputs != total:
            raise IncompleteError(
                f"total is {total:,}, but {self.inputs:,} inputs came, so nothing was published; "
                "check the source, or correct total"
            )
        if self.rejected and not self.records:
            raise IncompleteError(
                f"no record was stored and {self.rejected:,} were rejected, so nothing was "
                f"published. The first was {self._first_rejected}"
            )
        intended = total == 0 or not self._options.manifest
        if not self.records and not intended and self._staging.old_files():
            raise IncompleteError(
                "no record came, so the old dataset was kept; "
                "check the source, or pass total=0 to replace it with an empty one"
            )
