"""Cuts the ordered records into shards, stages each, and publishes them all."""

from __future__ import annotations

import glob
import os
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from recstream._commit.checkpoint import Checkpoint, ResumePoint
from recstream._commit.manifest import DATA, INDEX, REJECTS, Entry, Manifest
from recstream._commit.staging import Staging
from recstream._core.block import Block
from recstream._formats.base import NewShard, ShardWriter, shard_tag
from recstream._formats.globs import exact_glob
from recstream._io.paths import join
from recstream._pipeline.pool import Pool
from recstream._writer.binding import Binding
from recstream._writer.jobs import Encoded
from recstream._writer.ledger import Ledger
from recstream._writer.options import Options
from recstream._writer.results import Packed
from recstream._writer.settings import settings_of
from recstream._writer.sizes import Budget
from recstream._writer.target import Target


@dataclass
class _Open:
    writer: ShardWriter
    end: int | None  # the input position at which its even run ends
    records: int = 0
    size: int = 0  # before compression


class Shards:
    """Only the I/O thread calls its methods. Other threads may read its properties."""

    def __init__(
        self,
        target: Target,
        options: Options,
        budget: Budget,
        binding: Binding,
        staging: Staging,
        pool: Pool,
        earlier: ResumePoint,
        threaded: Callable[[], bool],
    ) -> None:
        self.ledger = Ledger(staging, options, earlier.end)
        # The inputs that there were when a call first raised. The caller's thread sets it.
        self.first_raised = -1 if earlier.end.raised else None
        self.data_files: list[str] = []  # once published
        self._target = target
        self._options = options
        self._budget = budget
        self._binding = binding
        self._staging = staging
        self._pool = pool
        self._open: _Open | None = None
        self._threaded = threaded
        self._finished = list(earlier.shards)
        self._finished_size = sum(shard.size for shard in earlier.shards)

    @property
    def count(self) -> int:
        return len(self._finished) + (self._open is not None)

    @property
    def open_size(self) -> int:
        shard = self._open
        return shard.size if shard else 0

    @property
    def size(self) -> int:
        return self._finished_size + self.open_size

    @property
    def pattern(self) -> str:
        count = self.count if self._options.sharded else None
        names = self._target.format.pattern(self._target.layout, count)
        if files := [os.path.basename(file) for file in self.data_files]:
            names = exact_glob(names, files, self._target.folder.names()) or names
        return join(glob.escape(self._target.folder.path()), names)

    @property
    def resumable(self) -> bool:
        return not self._threaded()

    def caveats(self) -> list[str]:
        most = max((shard.records for shard in self._finished), default=0)
        return self._target.caveats(self._binding.columns, most)

    def append(self, result: Packed | Encoded, halted: Callable[[], bool]) -> None:
        """Gives up between shards once `halted`, since a block may have many and each is synced."""
        block, start = result.block, result.start if isinstance(result, Packed) else 0
        while start < block.count and not halted():
            shard = self._open or self._start()
            stop = self._fitting(shard, block, start)
            if stop > start:
                shard.writer.append(block, start, stop)
                shard.records += stop - start
                shard.size += block.offset(stop) - block.offset(start)
                self.ledger.store(block, start, stop, cheap=isinstance(result, Packed))
                if isinstance(result, Encoded):
                    self.ledger.convert(result.notes[start:stop])
            if stop < block.count:
                self._finish(shard)
            else:
                self.finish_if_due()
            start = stop

    def finish_if_due(self) -> None:
        shard, sharding = self._open, self._options
        if shard is not None and (
            shard.end == self.ledger.inputs
            or shard.records == sharding.shard_records
            or (sharding.shard_size is not None and shard.size >= sharding.shard_size)
        ):
            self._finish(shard)

    def publish(self) -> None:
        if self._staging.confirm_found():
            names = [file.name for shard in self._finished for file in shard.files.values()]
        else:
            names = [file.name for file in self._publish().with_role(DATA)]
        if not self._options.dry_run and not self._options.part:
            self.data_files = [self._target.folder.path(name) for name in names]

    def _publish(self) -> Manifest:
        if not self.count and not self._options.sharded:
            self._start()
        if self._open is not None:
            self._finish(self._open, last=True)
        end, settings = (
            self.ledger.checkpoint(),
            settings_of(self._target, self._options, self._binding),
        )
        listed = list(self._listed(end))
        # Without the fingerprints, which depend on how the inputs were given.
        manifest = Manifest(settings, end.counts, end.encoded_crc32c, [file for file, _ in listed])
        if not self._options.part:
            self._target.attach_dataset_files(manifest, self._staging)
        self._staging.publish(manifest, {file.name: staged for file, staged in listed})
        return manifest

    def _start(self) -> _Open:
        schema, encoder = self._binding.for_shard()
        shard = NewShard(
            self.count,
            self._target.layout,
            schema,
            encoder,
            self._options.metadata,
            self._staging,
            self._pool,
            self._budget.block,
            self._budget.window,
            with_prefixes=not self._target.format.checks_records,
        )
        writer = self._target.format.open_shard(shard)
        self._open = _Open(writer, self._options.run_end(self.ledger.inputs))
        return self._open

    def _fitting(self, shard: _Open, block: Block, start: int) -> int:
        """The end of the records from `start` on that belong in `shard`."""
        sharding = self._options
        stop = block.count
        if shard.end is not None:
            stop = min(stop, start + shard.end - self.ledger.inputs)
        if sharding.shard_records is not None:
            stop = min(stop, start + sharding.shard_records - shard.records)
        if sharding.shard_size is not None:
            limit = block.offset(start) + sharding.shard_size - shard.size
            stop = bisect_right(range(stop + 1), limit, lo=start, key=block.offset) - 1
        return stop if shard.records else max(stop, start + 1)

    def _finish(self, shard: _Open, last: bool = False) -> None:
        self._staging.require_claim()  # in a store, finishing would replace another's file
        files = shard.writer.finish()
        raised = self.first_raised is not None and self.first_raised < self.ledger.inputs
        known = {"records": shard.records, "files": files, "last": last, "raised": raised}
        checkpoint = self.ledger.checkpoint(**known, threaded=self._threaded())
        self._staging.add_shard(settings_of(self._target, self._options, self._binding), checkpoint)
        self._open = None
        self._finished.append(checkpoint)
        self._finished_size += checkpoint.size

    def _listed(self, end: Checkpoint) -> Iterator[tuple[Entry, str]]:
        """Each file as the manifest lists it, and its staged name."""
        for number, shard in enumerate(self._finished):
            tag = shard_tag(number, self.count) if self._options.sharded else ""
            for member, staged in shard.files.items():
                name, role = self._target.file_name(tag, member), INDEX if member == INDEX else DATA
                file = Entry.of(staged, name, role)
                yield replace(file, shard=number, records=shard.records), staged.name
        if end.rejects:
            staged = self._staging.freeze(end.rejects)
            yield Entry.of(staged, self._target.own.rejects, REJECTS), staged.name
