"""Cuts the ordered records into shards, stages each, and publishes them all."""

from __future__ import annotations

import glob
import os
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from recstream._commit.staging import Staging
from recstream._core.block import Block
from recstream._formats.base import DATA, INDEX, Shard, ShardWriter, shard_tag
from recstream._formats.globs import exact_glob
from recstream._io.paths import join
from recstream._io.sink import Staged
from recstream._pipeline.pool import Pool
from recstream._writer.binding import Binding
from recstream._writer.earlier import Conduct, Earlier, Finished, settings_of
from recstream._writer.jobs import Encoded, Packed
from recstream._writer.ledger import Ledger
from recstream._writer.options import Options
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
        earlier: Earlier,
        conduct: Callable[[int], Conduct],
    ) -> None:
        self.ledger = Ledger(staging, options, earlier)
        self.data_files: list[str] = []  # once published
        self._target = target
        self._options = options
        self._budget = budget
        self._binding = binding
        self._staging = staging
        self._pool = pool
        self._open: _Open | None = None
        self._conduct = conduct
        self._complete_files = earlier.data_files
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
        return not self._conduct(self.ledger.inputs).threaded

    def caveats(self) -> list[str]:
        most = max((shard.records for shard in self._finished), default=0)
        return self._target.format.caveats(self._target.layout, self._binding.columns, most)

    def append(self, result: Packed | Encoded) -> None:
        block, start = result.block, result.start if isinstance(result, Packed) else 0
        while start < block.count:
            shard = self._open or self._start()
            stop = self._fitting(shard, block, start)
            if stop > start:
                shard.writer.append(block, start, stop)
                shard.records += stop - start
                shard.size += block.offset(stop) - block.offset(start)
                self.ledger.store(block, start, stop, cheap=isinstance(result, Packed))
                if isinstance(result, Encoded) and result.changes:
                    self.ledger.convert(result.changes, result.source)
            if stop < block.count:
                self._finish(shard)
            else:
                self.finish_if_due()
            start = stop

    def finish_if_due(self) -> None:
        shard, sharding = self._open, self._options.sharding
        if shard is not None and (
            shard.end == self.ledger.inputs
            or shard.records == sharding.shard_records
            or (sharding.shard_size is not None and shard.size >= sharding.shard_size)
        ):
            self._finish(shard)

    def publish(self) -> None:
        if self._staging.complete:
            self._staging.published = True
        names = self._complete_files if self._staging.complete else self._publish()
        if not self._options.dry_run and not self._options.part:
            self.data_files = [self._target.folder.path(name) for name in names]

    def _publish(self) -> list[str]:
        """Returns the data files' names."""
        if not self.count and not self._options.sharded:
            self._start()
        if self._open is not None:
            self._finish(self._open, last=True)
        listed = self._listed()
        files = [
            {**details, "size": staged.size, "crc32c": staged.crc32c}
            | ({"marks": staged.marks} if staged.marks else {})
            for staged, details in listed
        ]
        settings = self._settings()
        # Not the fingerprints, which depend on how the inputs were given.
        end = self.ledger.checkpoint()
        totals = {"counts": end.counts, "encoded_crc32c": end.encoded_crc32c}
        contents = {**settings, **totals, "files": files}
        names = {details["name"]: staged.name for staged, details in listed}
        self._staging.publish(settings, names, contents)
        return [file["name"] for file in files if file["role"] == DATA]

    def _start(self) -> _Open:
        schema, encoder = self._binding.for_shard()
        shard = Shard(
            self.count,
            self._target.layout,
            schema,
            encoder,
            self._options.metadata,
            self._staging,
            self._pool,
            self._budget.block,
            self._budget.window,
            marked=not self._target.format.checks_records,
        )
        writer = self._target.format.open_shard(shard)
        self._open = _Open(writer, self._options.sharding.run_end(self.ledger.inputs))
        return self._open

    def _fitting(self, shard: _Open, block: Block, start: int) -> int:
        """The end of the records from `start` on that belong in `shard`."""
        sharding = self._options.sharding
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
        rejects = self.ledger.sync_rejects()
        entry = {
            "records": shard.records,
            "files": {part: asdict(staged) for part, staged in files.items()},
            "rejects": rejects and asdict(rejects),
            **asdict(self.ledger.checkpoint()),
            "last": last,
            **asdict(self._conduct(self.ledger.inputs)),
        }
        self._staging.add_shard(self._settings(), entry)
        self._open = None
        self._finished.append(Finished(files, shard.records))
        self._finished_size += self._finished[-1].size

    def _settings(self) -> dict[str, Any]:
        return settings_of(self._target, self._options, self._binding)

    def _listed(self) -> list[tuple[Staged, dict[str, Any]]]:
        """Each staged file, with what the manifest says of its place in the dataset."""
        target = self._target
        listed: list[tuple[Staged, dict[str, Any]]] = []
        for number, shard in enumerate(self._finished):
            tag = shard_tag(number, self.count) if self._options.sharded else ""
            for part, staged in shard.files.items():
                name, role = target.file_name(tag, part), INDEX if part == INDEX else DATA
                details = {"name": name, "role": role, "shard": number, "records": shard.records}
                listed.append((staged, details))
        if rejects := self.ledger.sync_rejects():
            details = {"name": target.own.rejects, "role": "rejects"}
            listed.append((self._staging.freeze(rejects), details))
        return listed + self._staging.stage_attachments()
