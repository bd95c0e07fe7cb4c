"""Splits the ordered records into shards, stages each shard, and publishes them all."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from recstream._commit.checkpoint import Checkpoint, OpenFiles, ResumePoint
from recstream._commit.manifest import DATA, Manifest, Settings
from recstream._commit.staging import Staging, State
from recstream._core.block import Block
from recstream._formats.writing import NewShard, ShardWriter
from recstream._io.names import SPOOL
from recstream._io.paths import path_text
from recstream._io.sink import Staged
from recstream._pipeline.line import Halted
from recstream._pipeline.pool import Pool
from recstream._writer import listing
from recstream._writer.binding import Binding
from recstream._writer.blocks import Blocks
from recstream._writer.jobs import Encoded
from recstream._writer.ledger import Ledger
from recstream._writer.options import Options
from recstream._writer.pace import Pace, Progress
from recstream._writer.results import Packed
from recstream._writer.settings import settings_of
from recstream._writer.sizes import Budget
from recstream._writer.target import Target
from recstream._writer.terms import Terms

if TYPE_CHECKING:
    from recstream._writer.shuffle import Shuffle


@dataclass
class _Open:
    shard: NewShard
    writer: ShardWriter
    end: int | None  # with `shards`, the position at which this shard's range ends
    records: int = 0
    size: int = 0  # before compression

    def take(self, block: Block, start: int, stop: int) -> None:
        self.writer.append(block, start, stop)
        self.records += stop - start
        self.size += block.offset(stop) - block.offset(start)


class Shards:
    """Only the I/O thread calls its methods. Other threads may read its properties."""

    def __init__(
        self,
        target: Target,
        options: Options,
        terms: Terms,
        budget: Budget,
        binding: Binding,
        staging: Staging,
        pool: Pool,
        earlier: ResumePoint,
        threaded: Callable[[], bool],
        halted: Callable[[], bool],
    ) -> None:
        self.ledger = Ledger(staging, options, earlier.end, terms.logbook)
        # The number of inputs at the time that a call first raised. The caller's thread sets it.
        self.first_raised = -1 if earlier.end.raised else None
        self.data_files: list[str] = []  # once published
        self._target = target
        self._options = options
        self._terms = terms
        self._budget = budget
        self._binding = binding
        self._staging = staging
        self._pool = pool
        self._threaded = threaded
        self._halted = halted
        self._open: _Open | None = None
        self._finished = list(earlier.shards)
        self._finished_size = sum(shard.size for shard in earlier.shards)
        # The shard that the resumed checkpoint left open. It is reopened when it is first needed.
        self._begun = earlier.open if earlier.open and earlier.open.end.records else None

        adding = None if options.part else staging.existing.adding
        self._first = adding.first_shard if adding else 0
        self._numbered = options.sharded or bool(adding and adding.base and adding.base.is_sharded)
        self._copied = adding.copied if adding and not options.dry_run else None
        staged = [*earlier.shards, *([self._begun.end] if self._begun else [])]
        self._placed = sum(each.records for each in staged)  # counts only this run's own records
        self._placed -= self._copied.counts.records if self._copied and staged else 0
        base = staging.existing.base
        self._before = base.counts.records if base and base.is_sharded else terms.records_before
        # Records before the open shard.
        self._before += sum(shard.records for shard in earlier.shards)
        self._shuffle: Shuffle | None = None
        if options.shuffle and not options.dry_run:
            from recstream._writer.shuffle import Shuffle

            self._shuffle = Shuffle(staging, options.seed, budget, earlier)
        self._pace = Pace(options.checkpoint_seconds, self._progress)

    @property
    def count(self) -> int:
        return len(self._finished) + bool(self._open or self._begun)

    @property
    def open_size(self) -> int:
        shard = self._open or self._begun
        return shard.size if shard else 0

    @property
    def size(self) -> int:
        return self._finished_size + self.open_size

    @property
    def pattern(self) -> str:
        count = self._first + self.count if self._numbered else None
        return self._target.pattern(count, self.data_files)

    @property
    def resumable(self) -> bool:
        return not self._threaded()

    def caveats(self) -> list[str]:
        most = max((shard.records for shard in self._finished), default=0)
        return self._staging.warnings + self._target.caveats(self._binding.columns, most)

    def append(self, result: Packed | Encoded) -> None:
        block, start = result.block, result.start if isinstance(result, Packed) else 0

        def account(start: int, stop: int, crc: int) -> None:
            self.ledger.store(block, start, stop, crc, cheap=isinstance(result, Packed))
            if isinstance(result, Encoded):
                self.ledger.convert(result.notes[start:stop])

        if self._shuffle is None:
            self._cut(block, start, account)
        elif start < block.count:
            self._shuffle.add(block, start, self.ledger.inputs)
            account(start, block.count, block.checksum(start, block.count))

    def finish_if_due(self) -> None:
        shard, sharding = self._current(), self._options
        if shard is not None and (
            shard.end == self._position
            or shard.records == sharding.shard_records
            or (sharding.shard_size is not None and shard.size >= sharding.shard_size)
        ):
            self._finish(shard)

    def checkpoint_if_due(self) -> None:
        if self._pace.is_due(self._shuffle.runs if self._shuffle else 0):
            self._checkpoint()
        elif (
            self._open
            and self._target.checkpoints
            and (self._terms.syncs_ahead or self._pace.is_near())
        ):
            for sink in self._open.shard.sinks.values():
                sink.sync_ahead()

    def keep(self) -> None:
        """Takes a checkpoint when the run stops between two records, with its files intact."""
        is_asked = self._options.checkpoint_seconds is not None and not self._terms.expendable
        if is_asked or self._is_spooling:
            self._checkpoint()

    def publish(self, inputs: int) -> None:
        """Publishes the dataset. `inputs` is the number of inputs that the writer accepted."""
        if not self._staging.confirm_found():
            if self._options.total not in (None, inputs):
                self.keep()
            self.ledger.check_whole(inputs, self._terms.may_reject_all)
            self._place_the_rest()
            self._publish()
        if (manifest := self._staging.manifest) and not (
            self._options.dry_run or self._options.part
        ):
            self.data_files = [self._target.folder.path(f.name) for f in manifest.with_role(DATA)]

    @property
    def _settings(self) -> Settings:
        return settings_of(self._target, self._options, self._binding)

    @property
    def _progress(self) -> Progress:
        return Progress(
            self.ledger.inputs, self._placed, self._shuffle.runs if self._shuffle else 0
        )

    @property
    def _is_spooling(self) -> bool:
        return self._shuffle is not None and self._shuffle.spool is None

    @property
    def _position(self) -> int:
        """The position in the sequence that `shards` divides: inputs, or records if shuffled."""
        return self._placed if self._shuffle else self.ledger.inputs

    def _cut(
        self, block: Block, start: int, account: Callable[[int, int, int], None] | None = None
    ) -> None:
        """Writes a block to shards.

        If the run is halted, it stops between two shards, because one block may span many shards
        and each of them is synced.
        """
        while start < block.count and not self._halted():
            shard = self._current() or self._start()
            stop = self._fitting(shard, block, start)
            if stop > start:
                crc = block.checksum(start, stop) if account else 0  # `take` may change the bytes
                shard.take(block, start, stop)
                self._placed += stop - start
                if account:
                    account(start, stop, crc)
            if stop < block.count:
                self._finish(shard)
            else:
                self.finish_if_due()
            start = stop

    def _place_the_rest(self) -> None:
        if self._shuffle and self._placed < self.ledger.records:
            if self._is_spooling:
                end = self._end(0, {SPOOL: self._shuffle.finish()}, last=True)
                self._staging.add_spooled(self._settings, end)
            blocks = Blocks(self._budget.block, self.open_size)
            for block in self._relayed(self._shuffle.blocks(self._placed, blocks), blocks):
                self._cut(block, 0)
                self.checkpoint_if_due()
        if not self.count and not self._numbered and not self._staging.existing.base:
            self._start()
        if shard := self._current():
            self._finish(shard, last=True)
        if self._shuffle:
            self._shuffle.remove()

    def _publish(self) -> None:
        end, options, staging = self.ledger.checkpoint(), self._options, self._staging
        terms = Terms() if options.dry_run else self._terms
        shards, rejects = self._finished, None if options.dry_run else end.rejects
        listed = list(
            listing.of_a_run(
                self._target, staging, shards, rejects, self._numbered, options.part, terms
            )
        )
        # The manifest omits the fingerprints, which depend on how the inputs were passed.
        files = [file for file, _ in listed]
        manifest = Manifest(
            self._settings, end.counts, end.encoded_crc32c, files, additions=terms.inherited
        )
        if not options.part:
            self._target.attach_dataset_files(manifest, staging)
        staging.publish(manifest, {file.name: staged for file, staged in listed})

    def _current(self) -> _Open | None:
        return self._start() if self._begun else self._open

    def _start(self) -> _Open:
        begun = self._begun
        if begun:
            self._binding.adopt_earlier()
        schema, encoder = self._binding.for_shard()
        spool_dir = self._options.spool_dir
        new = NewShard(
            len(self._finished),
            self._target.layout,
            schema,
            encoder,
            self._options.metadata,
            self._staging,
            self._pool,
            self._budget.block,
            self._budget.window,
            with_prefixes=not self._target.format.checks_records,
            reads_back=self._target.folder.checkpoints and not self._options.dry_run,
            spool_dir=None if spool_dir is None else path_text(spool_dir),
            part=self._options.part.index if self._options.part else None,
            first_record=self._before,
            resumed=begun,
            state=self._staging.saved_state() if begun else {},
        )
        total = self.ledger.records if self._shuffle else self._options.total
        end = self._options.run_end(self._position, total)
        try:
            shard = _Open(new, self._target.format.open_shard(new), end)
        except KeyError as error:  # the checkpoint is missing a file that the schema requires
            raise self._staging.damaged_checkpoint() if begun else error from None
        new.state.clear()
        if begun:
            shard.records, shard.size = begun.end.records, begun.size
        elif self._copied and self._copied.counts.records:
            self._copy(self._copied, shard)
        self._open, self._begun = shard, None
        return shard

    def _copy(self, base: Manifest, shard: _Open) -> None:
        from recstream._writer.appending import old_blocks

        blocks = Blocks(self._budget.block)
        old = old_blocks(self._target, base, self._binding.columns, blocks)
        for block in self._relayed(old, blocks, shard):
            shard.take(block, 0, block.count)

    def _relayed(
        self, made: Generator[Block, None, None], blocks: Blocks, shard: _Open | None = None
    ) -> Iterator[Block]:
        """Yields blocks that the I/O thread fills itself, and reuses each after it is stored."""
        with closing(made):
            for block in made:
                blocks.send(block)
                yield block
                if self._halted():
                    raise Halted
                blocks.give_back(block, shard.size if shard else self.open_size)

    def _fitting(self, shard: _Open, block: Block, start: int) -> int:
        """Returns the end index of the records, from `start`, that belong in `shard`."""
        sharding = self._options
        stop = block.count
        if shard.end is not None:
            stop = min(stop, start + shard.end - self._position)
        if sharding.shard_records is not None:
            stop = min(stop, start + sharding.shard_records - shard.records)
        if sharding.shard_size is not None:
            limit = block.offset(start) + sharding.shard_size - shard.size
            stop = bisect_right(range(stop + 1), limit, lo=start, key=block.offset) - 1
        return stop if shard.records else max(stop, start + 1)

    def _finish(self, shard: _Open, last: bool = False) -> None:
        self._staging.require_claim()  # in an object store, we could replace another writer's file
        last = last or (self._shuffle is not None and self._placed == self.ledger.records)
        end = self._end(shard.records, shard.writer.finish(), last)
        self._staging.add_shard(self._settings, end)
        shard.shard.remove_scratches()
        self._open = None
        self._finished.append(end)
        self._finished_size += end.size
        self._before += end.records
        self._pace.note(self._progress)

    def _checkpoint(self) -> None:
        if not self.ledger.records or self._staging.state is State.FOUND or self._options.dry_run:
            return
        if self._pace.durable == self._progress:
            self._staging.save_attachments()
            return
        if self._shuffle and self._is_spooling:
            sinks, state, records, size = {SPOOL: self._shuffle.flushed()}, {}, 0, 0
        elif not self._target.checkpoints:
            return
        elif shard := self._current():
            sinks, state = shard.shard.sinks, shard.shard.save(shard.writer)
            records, size = shard.records, shard.size
        else:  # every input since the last shard was rejected or filtered
            sinks, state, records, size = {}, {}, 0, 0
        files = OpenFiles.of(self._end(records, {}), sinks, size, self._terms.expendable)
        self._staging.add_open(self._settings, files, state)
        self._pace.note(self._progress)

    def _end(self, records: int, files: dict[str, Staged], last: bool = False) -> Checkpoint:
        raised = self.first_raised is not None and self.first_raised < self.ledger.inputs
        end = self.ledger.checkpoint(records=records, files=files, last=last, raised=raised)
        return replace(end, threaded=self._threaded())
