"""Accounts for every input: stored, rejected or filtered."""

from __future__ import annotations

import json
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any

from recstream._commit.checkpoint import Bookmark, Checkpoint
from recstream._commit.manifest import Counts
from recstream._commit.staging import Rejects, Staging
from recstream._core.block import Block
from recstream._core.crc import combine
from recstream._core.fingerprint import Fingerprints
from recstream._failures import BadValue, annotate
from recstream._io.names import REJECTS
from recstream._io.sink import Sink, Staged
from recstream._message import Advice, Option, message_of
from recstream._wording import shortened
from recstream._writer.options import Options
from recstream._writer.results import Note
from recstream._writer.stats import Conversion
from recstream._writer.terms import Logbook
from recstream.errors import IncompleteError, RecordError

_MOST_EXAMPLES = 5


def read_rejects(rejects: Rejects, inputs: int) -> Iterator[RecordError]:
    for line in rejects.folder.lines(rejects.name):
        reject = json.loads(line)
        reject["position"] -= rejects.start
        if 0 <= reject["position"] < inputs:
            yield RecordError(**reject | {"reason": Advice.restored(reject["reason"])})


class Ledger:
    """Only the I/O thread changes the ledger, in input order. Other threads may read the counts."""

    def __init__(
        self, staging: Staging, options: Options, start: Checkpoint, logbook: Logbook | None = None
    ) -> None:
        self._logbook = logbook
        self.records = start.counts.records
        self.rejected = start.counts.rejected
        self.filtered = start.counts.filtered
        self.converted = start.counts.converted
        self._changes = Counter(start.counts.conversions)
        self._examples: defaultdict[str, list[str]] = defaultdict(list)
        self.fingerprints = Fingerprints(start.given_crc32c)  # of inputs that use the thread pool
        self.bookmarks: deque[Bookmark] = deque()  # not yet reached; added by the caller's thread
        self._bookmark = start.bookmark
        self._encoded = start.encoded_crc32c
        self._cheap = start.cheap_crc32c
        self._staging = staging
        self._options = options
        self._rejects: Sink | None = None
        self._synced_rejects = start.rejects
        self._first_rejected: RecordError | None = None

    @property
    def inputs(self) -> int:
        return self.records + self.rejected + self.filtered

    @property
    def conversions(self) -> dict[str, Conversion]:
        return {
            kind: Conversion(count, tuple(self._examples.get(kind, ())))
            for kind, count in dict(self._changes).items()
        }

    def checkpoint(self, **known: Any) -> Checkpoint:
        """Builds a checkpoint. `known` holds the fields that describe the shard and the caller."""
        kinds = dict(sorted(self._changes.items()))
        numbers = self.inputs, self.records, self.rejected, self.filtered, self.converted
        if self._logbook:
            self._logbook.reach(self.inputs)
            self._bookmark = Bookmark(self.inputs, self._logbook.tallies())
            self._logbook.save(self._staging.attach)
        return Checkpoint(
            rejects=self._sync_rejects(),
            counts=Counts(*numbers, kinds),
            encoded_crc32c=self._encoded,
            cheap_crc32c=self._cheap,
            given_crc32c=self.fingerprints.fold_before(self.inputs),
            bookmark=self._pass_bookmarks(),
            **known,
        )

    def store(self, block: Block, start: int, stop: int, crc: int, cheap: bool) -> None:
        """Counts the records `start` to `stop` as stored. `crc` covers their encoded bytes."""
        self.records += stop - start
        size = block.offset(stop) - block.offset(start)
        self._pass_bookmarks()  # so that they do not pile up
        if self._logbook:
            self._logbook.reach(self.inputs)
        if self._encoded is not None:
            self._encoded = combine(self._encoded, crc, size)
        if cheap and self._cheap is not None:
            self._cheap = combine(self._cheap, crc, size)

    def convert(self, notes: Iterable[Note | None]) -> None:
        for changes, source in filter(None, notes):
            self.converted += 1
            for change in changes:
                self._changes[change] += 1
                if source is not None and len(self._examples[change]) < _MOST_EXAMPLES:
                    self._examples[change].append(shortened(source))

    def reject(self, problem: BadValue) -> None:
        """Logs the next input as rejected, or raises if the run must stop at it."""
        error = problem.at(self.inputs)
        if self._logbook:
            self._logbook.strike(self.inputs)
        if not self._options.skip:
            raise error
        most = self._options.max_errors
        if most is not None and self.rejected >= most:
            limit = Option("max_errors", most)
            annotate(error, f"That is bad input number {self.rejected + 1}, and " + limit)
            raise error
        self._reopen_rejects()
        if self._rejects is None:
            self._rejects = self._staging.create(REJECTS)
            self._first_rejected = error
        line = {name: getattr(error, name) for name in ("position", "source", "field", "reason")}
        self._rejects.write(json.dumps(line).encode() + b"\n")
        self.rejected += 1

    def _pass_bookmarks(self) -> Bookmark | None:
        """Drops the bookmarks that have been reached, and returns the last of them."""
        while self.bookmarks and self.bookmarks[0].inputs <= self.inputs:
            self._bookmark = self.bookmarks.popleft()
        return self._bookmark

    def _sync_rejects(self) -> Staged | None:
        self._reopen_rejects()
        synced = self._synced_rejects.size if self._synced_rejects else 0
        if self._rejects is not None and self._rejects.size > synced:
            self._synced_rejects = self._rejects.sync()
        return self._synced_rejects

    def check_whole(self, accepted: int, may_reject_all: bool) -> None:
        """Raises `IncompleteError` if the inputs that arrived should not be published."""
        if accepted != self.inputs:
            raise IncompleteError(
                f"{accepted:,} inputs were accepted and {self.inputs:,} arrived, so nothing was "
                "published; this is a bug in recstream"
            )
        total = self._options.total
        if total is not None and self.inputs != total:
            # Without `shards`, or with a shuffle, `total` has not affected any shard yet.
            if self._options.shuffle or not self._options.shards:
                self._staging.allow_another_total()
            raise IncompleteError(
                f"total is {total:,}, but {self.inputs:,} inputs arrived, so nothing was "
                "published; check the source, or correct total"
            )
        # A share of an uncounted source may turn out to be empty.
        intended = total == 0 or (may_reject_all and total is None) or self._staging.existing.lone
        may_reject_all |= self._options.part is not None  # the merge checks this for a part
        if self.rejected and not self.records and not may_reject_all:
            raise IncompleteError(
                f"no record was stored and {self.rejected:,} were rejected, so nothing was "
                f"published. The first was "
                + message_of(self._first_rejected or ValueError("in an earlier run"))
            )
        if not self.records and not intended and self._staging.old_files():
            raise IncompleteError(
                "no record was written, so the old dataset was kept; "
                "check the source, or pass total=0 to replace it with an empty one"
            )

    def _reopen_rejects(self) -> None:
        if self._rejects is None and self._synced_rejects is not None:
            self._rejects = self._staging.reopen(self._synced_rejects)
