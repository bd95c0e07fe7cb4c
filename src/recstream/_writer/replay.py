"""Skips the inputs that an earlier run stored, and checks that they have not changed."""

from __future__ import annotations

import sys
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace

from recstream._commit.checkpoint import Checkpoint, ResumePoint
from recstream._core.block import Block
from recstream._core.crc import combine
from recstream._core.fingerprint import fold
from recstream._message import START_AGAIN, Option

_OR_SALVAGE = ". To keep only what was written, run `recstream salvage`"
_CURE = (
    "give it the same inputs in the same order, or " + START_AGAIN + ". "
    "If inputs differ from run to run by design, skip the finished ones with fast_forward()"
)


class Replay:
    """Only the thread that holds the writer's turn changes this object.

    Cheap records arrive in blocks, because encoding them costs no more than checking them, so every
    byte is compared. Other inputs are not encoded, so only their fingerprints are compared.
    """

    def __init__(
        self,
        earlier: ResumePoint,
        refusal: Callable[[str], Exception],
        threaded: Callable[[], bool],
    ) -> None:
        self._checkpoints = earlier.of_inputs
        self._ends = [checkpoint.counts.inputs for checkpoint in self._checkpoints]
        self.done = earlier.end.counts.inputs
        self.packed = 0  # records that came in blocks
        self._whole = earlier.end.last
        self._refusal = refusal
        self._threaded = threaded
        self._cheap = 0
        self._pooled = False  # whether any input was skipped without being encoded
        self._given = 0
        self._move_to(0)

    def skipped_at(self, position: int) -> bool | None:
        """Whether the earlier run skipped bad inputs at `position`. None if it never got there.

        `on_error` may have changed since then. The old behaviour must apply to finished inputs, or
        the positions would shift.
        """
        if position >= self.done:
            return None
        index = bisect_right(self._ends, position)
        before = self._checkpoints[index - 1].counts.rejected if index else 0
        return self._checkpoints[index].counts.rejected > before

    def pass_block(self, block: Block) -> int:
        """Checks a block, and returns how many of its records the earlier run had stored."""
        start = 0
        while start < block.count and self.active:
            stop = min(block.count, start + self._next_end() - self._position)
            size = block.offset(stop) - block.offset(start)
            self._cheap = combine(self._cheap, block.checksum(start, stop), size)
            self.packed += stop - start
            self._advance(stop - start)
            start = stop
        return start

    def pass_input(self, fingerprint: int | None) -> None:
        """Skips one input. `fingerprint` is None if the input is known to produce no record."""
        self._next_end()
        if fingerprint is not None:
            self._pooled = True
            self._given = fold(self._given, self._position, fingerprint)
        self._advance(1)

    def pass_all(self) -> None:
        self._pooled = True
        self._move_to(self.done)

    def finish(self) -> list[str]:
        """Raises if too few inputs arrived. Returns any warnings."""
        if self._position < self.done:
            raise self._another_source(
                f"it had {self.done:,} inputs, but {self._position:,} arrived"
            )
        return []

    def _move_to(self, position: int) -> None:
        self._position = position
        # Whether the next input is replayed here, instead of being written to the shards.
        self.active: bool = self._whole or position < self.done

    def _next_end(self) -> int:
        if self._position >= self.done:
            raise self._another_source(f"it had {self.done:,} inputs in all, but more arrived")
        return self._ends[bisect_right(self._ends, self._position)]

    def _advance(self, count: int) -> None:
        index = bisect_right(self._ends, self._position)
        self._move_to(self._position + count)
        if self._position < self._ends[index] or (self._whole and self._threaded()):
            return
        if not self._matches(self._checkpoints[index]):
            first, last = self._ends[index - 1] if index else 0, self._position - 1
            raise self._another_source(f"some of the inputs {first:,} to {last:,} differ")

    def _matches(self, checkpoint: Checkpoint) -> bool:
        if not self._pooled:
            return checkpoint.encoded_crc32c in (None, self._cheap)
        # Nothing can be compared if there are no fingerprints, as when all inputs were cheap then.
        then = checkpoint.given_crc32c, checkpoint.cheap_crc32c
        return not checkpoint.given_crc32c or then == (self._given, self._cheap)

    def _another_source(self, evidence: str) -> Exception:
        cure = _CURE if self._whole else _CURE + _OR_SALVAGE
        return self._refusal(f"was written from another source: {evidence}; " + cure)


class Unnamed(Replay):
    """The replay of an unnamed append whose interrupted publishing this writer has just finished.

    The inputs may be a repeat of that append, or belong to the next one. New inputs must not be
    dropped, so any input that cannot be shown to be the same raises an error. `marks` are the
    checkpoints from the append's journal.
    """

    def __init__(
        self, earlier: ResumePoint, refusal: Callable[[str], Exception], marks: list[Checkpoint]
    ) -> None:
        super().__init__(earlier, refusal, threaded=lambda: False)
        if marks and marks[-1].counts.inputs < self.done:  # the later inputs made no record
            marks = [*marks, replace(marks[-1], counts=earlier.end.counts, given_crc32c=None)]
        self._checkpoints = marks or self._checkpoints
        self._ends = [checkpoint.counts.inputs for checkpoint in self._checkpoints]
        self._is_marked = bool(marks)

    def finish(self) -> list[str]:
        super().finish()
        doubt = (
            "an unfinished append is now published, and these inputs were assumed to be a repeat "
            "of it, though not all of their bytes could be compared; if they are new, run it "
            "again. Pass " + Option("append_id") + " to avoid this ambiguity"
        )
        return [doubt] * self._pooled

    def _matches(self, checkpoint: Checkpoint) -> bool:
        is_known = self._is_marked and (checkpoint.given_crc32c != 0 or not self._pooled)
        return is_known and super()._matches(checkpoint)

    def _another_source(self, evidence: str) -> Exception:
        return self._refusal(
            "had an unfinished append, which is now published, and these inputs could not be "
            f"matched to that append: {evidence}. They were not appended; if they are new, run it "
            "again"
        )


class Repeat(Replay):
    """The replay of a finished, named append. It accepts any inputs, and warns if they differ."""

    def __init__(self, earlier: ResumePoint, threaded: Callable[[], bool], name: str) -> None:
        super().__init__(earlier, RuntimeError, threaded)
        self._name = name

    def finish(self) -> list[str]:
        is_same = self._threaded() or self._matches(self._checkpoints[-1])
        if not self._position or (self._position == self.done and is_same):
            return []
        return [
            f"the append {self._name!r} has already finished, with different inputs: it had "
            f"{self.done:,}, and {self._position:,} arrived now. These were not appended; append "
            "any new ones with a different " + Option("append_id")
        ]

    def _next_end(self) -> int:
        return sys.maxsize

    def _advance(self, count: int) -> None:
        self._move_to(self._position + count)
