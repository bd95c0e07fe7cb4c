"""The only thread that touches the output once the writer is open."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable

from recstream._commit import outcome
from recstream._commit.staging import Staging
from recstream._failures import BadValue
from recstream._io import access
from recstream._pipeline.line import Halted, Line
from recstream._writer.blocks import Blocks
from recstream._writer.jobs import Encoded, Joiner
from recstream._writer.results import End, Mark, Packed, Result
from recstream._writer.shards import Shards
from recstream.errors import RecordError

# After this much idle time, the I/O thread takes the open block. A slow producer's shards then
# finish promptly, without waiting for a block to fill. This is also the longest that results
# accumulate in the line.
_IDLE_SECONDS = 0.25


class IOThread(threading.Thread):
    """Stores results from the line until the dataset is published or the line has failed.

    In both cases the thread then releases the staging folder and calls `on_end`, without any help
    from the caller.
    """

    def __init__(
        self,
        line: Line[Result],
        blocks: Blocks,
        joiner: Joiner,
        shards: Shards,
        staging: Staging,
        on_idle: Callable[[], None],
        on_failure: Callable[[BaseException], None],
        on_end: Callable[[], None],
    ) -> None:
        super().__init__(name="recstream-io", daemon=True)
        self._access = access.current()
        self.busy_seconds = 0.0
        self.pooled_records = 0
        self._line = line
        self._blocks = blocks
        self._joiner = joiner
        self._shards = shards
        self._staging = staging
        self._on_idle = on_idle
        self._on_failure = on_failure
        self._on_end = on_end
        self._shortage: str | None = None
        self._of_an_input: BaseException | None = None  # an input's failure, which damaged no file

    def run(self) -> None:
        with self._access.in_force():
            self._run()

    def _run(self) -> None:
        try:
            while not self._staging.published:
                if count := self._store_front():
                    self._line.pop(count)
                else:
                    self._on_idle()
                    self._shards.checkpoint_if_due()
        except Halted:
            self._keep()
        except BaseException as error:
            if error is self._of_an_input:
                self._keep()
            self._shortage = outcome.shortage(self._staging, error)
            self._on_failure(self._staging.diagnosed(error))
        self._joiner.free()
        try:
            self._staging.release()
        finally:
            self._on_end()

    def leftovers(self) -> str | None:
        """Describes what an unpublished run has left behind, and how to continue."""
        staging, failure = self._staging, self._line.failure
        if staging.published or failure is None:
            return None
        return outcome.after_a_run(staging, failure, self._shortage, self._shards.resumable)

    def _store_front(self) -> int:
        """Stores the result at the front of the line. Returns how many places it consumed."""
        result = self._line.front(_IDLE_SECONDS)
        if result is None:
            return 0
        start = time.perf_counter()
        if isinstance(result, Encoded):
            result = self._joiner.join(self._line, result, self._shards.open_size)
        self._store(result)
        self.busy_seconds += time.perf_counter() - start
        return result.block.count if isinstance(result, Encoded) else 1

    def _keep(self) -> None:
        """Takes a last checkpoint. If that fails, the previous one and the first error remain."""
        with contextlib.suppress(Exception):
            self._shards.keep()

    def _store(self, result: Result) -> None:
        shards = self._shards
        shards.ledger.fingerprints.fold_before(shards.ledger.inputs)  # so that they do not pile up
        if isinstance(result, Packed):
            shards.append(result)
            self._blocks.give_back(result.block, shards.open_size)
        elif isinstance(result, Encoded):
            shards.append(result)
            self.pooled_records += result.block.count
        elif isinstance(result, BadValue):
            try:
                shards.ledger.reject(result)
            except RecordError as error:
                self._of_an_input = error
                raise
            shards.finish_if_due()
        elif result is Mark.FILTERED:
            shards.ledger.filtered += 1
            shards.finish_if_due()
        elif isinstance(result, End):
            return shards.publish(result.inputs)
        else:
            self._of_an_input = result
            raise result
        return shards.checkpoint_if_due()
