"""What a writer gives a format for one shard, and what it asks of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from recstream._commit.checkpoint import OpenFiles
from recstream._commit.staging import Staging
from recstream._core.block import Block
from recstream._core.encoder import Encoder
from recstream._fields.base import Column
from recstream._fields.schema import Schema
from recstream._formats.base import Layout
from recstream._io.folder import ALIGNMENT
from recstream._io.sink import SMALL_BUFFER, Sink, Staged, Stream
from recstream._pipeline.pool import Pool

if TYPE_CHECKING:
    from recstream._formats.scratch import Overflow, Scratch
    from recstream._io.deflate import Deflater


class ShardWriter(Protocol):
    """Writes one shard, in the I/O thread. A shard is one file or several, its *members*.

    `DATA` and `INDEX` mean the same member in every format. So does `INDEX_BESIDE`, an index that
    is named as the data and ".idx".
    """

    def append(self, block: Block, start: int, stop: int) -> None:
        """Takes the block's records from `start` up to `stop`.

        It may change those in place. The block is used again as soon as no view of it is left.
        """

    def save(self) -> Any:
        """For a checkpoint: all that it needs to go on besides its files, as JSON's values and
        bytes. That must not grow with the shard, and calling this must not change its bytes.

        Checkpoints store what it gives, so changing that takes a new format version.
        """

    def finish(self) -> dict[str, Staged]:
        """Puts the shard on stable storage, and returns its files by member."""


@dataclass(frozen=True)
class NewShard:
    """What a shard is to hold, and the means to stage it within the memory set aside for that.

    If it `is_resumed`, its files go on from a checkpoint.
    """

    number: int
    layout: Layout
    schema: Schema | None  # None for payloads, and where no record came to infer it from
    encoder: Encoder | None
    metadata: dict[str, Any] | None
    staging: Staging
    pool: Pool
    buffer_size: int
    window: int  # pieces that may be in compression at once
    with_prefixes: bool  # whether checksums must be fine enough to place damage
    reads_back: bool  # whether the staging keeps its files on a disk
    spool_dir: str | None  # for scratch files, if it does not
    part: int | None  # the number of its writer, if there are several
    first_record: int  # how many come before it: of the dataset that is added to, and its writer's
    resumed: OpenFiles | None = None
    state: dict[str, Any] = field(default_factory=dict)  # what `save` gave, while it is opened
    sinks: dict[str, Sink] = field(default_factory=dict)
    _deflaters: dict[str, Deflater] = field(default_factory=dict)
    _scratches: dict[str, Scratch] = field(default_factory=dict)

    @property
    def columns(self) -> list[Column]:
        return self.schema.columns if self.schema else []

    @property
    def is_resumed(self) -> bool:
        return self.resumed is not None

    @property
    def saved(self) -> Any:
        """What its writer's `save` gave, if it `is_resumed`."""
        return self.state.get("writer")

    def sink(self, member: str, buffer_size: int = SMALL_BUFFER) -> Sink:
        if self.resumed is None or not self._had(member):
            name = f"{self.number:05}.{member}"
            sink = self.staging.create(name, buffer_size, self.with_prefixes)
        else:
            file, provisional = self.resumed.end.files[member], self.resumed.provisional_in(member)
            sink = self.staging.reopen(file, buffer_size, self.with_prefixes, provisional)
        self.sinks[member] = sink
        return sink

    def stream(self, member: str, share: float = 1, head_size: int = 0) -> Stream:
        """A file with the layout's compression, and that `share` of the memory."""
        buffer_size = int(self.buffer_size * share) // ALIGNMENT * ALIGNMENT
        sink = self.sink(member, max(buffer_size, SMALL_BUFFER))
        if self.layout.compression is None:
            if not self.is_resumed:
                sink.provisional[0] = bytes(head_size)
                sink.write(sink.provisional[0])
            return sink
        from recstream._io.deflate import Deflater

        window = round(self.window * share)
        saved = self.state["deflaters"][member] if self.is_resumed else None
        deflater = Deflater(sink, self.layout.compression, self.pool, window, head_size, saved)
        self._deflaters[member] = deflater
        return deflater

    def save(self, writer: ShardWriter) -> dict[str, Any]:
        """Returns all of the shard that is not then in its `sinks`."""
        own = writer.save()
        deflaters = {member: each.save() for member, each in self._deflaters.items()}
        held = {name: bytes(each.held) for name, each in self._scratches.items()}
        return {"writer": own, "deflaters": deflaters, "scratches": held}

    def scratch(self, name: str) -> Scratch:
        """`name` is no member's. Ask for it while the shard is opened."""
        from recstream._formats.scratch import Scratch

        held = bytes(self.state["scratches"][name]) if self.is_resumed else b""
        self._scratches[name] = Scratch(partial(self._overflow, name), held, self._had(name))
        return self._scratches[name]

    def remove_scratches(self) -> None:
        """Once the shard is journalled. Until then a checkpoint may need them."""
        for scratch in self._scratches.values():
            scratch.remove()

    def _overflow(self, name: str) -> Overflow:
        from recstream._formats.scratch import InStaging, Nameless

        if self.reads_back or self._had(name):
            return InStaging(self.staging, self.sink(name))
        return Nameless(self.spool_dir)

    def _had(self, member: str) -> bool:
        """Whether the checkpoint has that file."""
        return self.resumed is not None and member in self.resumed.end.files
