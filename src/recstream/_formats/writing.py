"""The interface through which a writer has a format write one shard."""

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
    """Writes one shard, in the I/O thread. A shard is one or more files, called its members.

    The members `DATA`, `INDEX` and `INDEX_BESIDE` mean the same in every format. `INDEX_BESIDE` is
    an index whose name is the data file's name plus ".idx".
    """

    def append(self, block: Block, start: int, stop: int) -> None:
        """Appends the block's records from `start` up to `stop`.

        This may modify those records in place. The block is reused as soon as no view of it
        remains.
        """

    def save(self) -> Any:
        """Returns the state needed to resume, apart from the files, as JSON values and bytes.

        The state must not grow with the shard, and calling this must not change the shard's bytes.
        Checkpoints store the state, so changing its structure requires a new format version.
        """

    def finish(self) -> dict[str, Staged]:
        """Puts the shard on stable storage, and returns its files by member."""


@dataclass(frozen=True)
class NewShard:
    """Describes a shard to be written, and opens its files within the memory reserved for them.

    If `is_resumed` is true, the files continue from a checkpoint.
    """

    number: int
    layout: Layout
    schema: Schema | None  # None for payloads, or if there was no record to infer it from
    encoder: Encoder | None
    metadata: dict[str, Any] | None
    staging: Staging
    pool: Pool
    buffer_size: int
    window: int  # the number of pieces that may be compressed at once
    with_prefixes: bool  # whether to keep prefix checksums, which locate damage
    reads_back: bool  # whether the staging folder is on a disk, so its files can be read back
    spool_dir: str | None  # where scratch files go if `reads_back` is false
    part: int | None  # the writer's number, if there are several writers
    # The number of earlier records: those of the dataset being appended to, plus this writer's.
    first_record: int
    resumed: OpenFiles | None = None
    # The result of `save`; only set while a resumed shard is being opened.
    state: dict[str, Any] = field(default_factory=dict)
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
        """The result of the `ShardWriter`'s `save`, if the shard is resumed."""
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
        """Opens a member with the layout's compression, using that `share` of the memory."""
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
        """Returns all of the shard's state that is not in its `sinks` after this call."""
        own = writer.save()
        deflaters = {member: each.save() for member, each in self._deflaters.items()}
        held = {name: bytes(each.held) for name, each in self._scratches.items()}
        return {"writer": own, "deflaters": deflaters, "scratches": held}

    def scratch(self, name: str) -> Scratch:
        """Creates a scratch buffer. Call this while opening the shard, with no member's name."""
        from recstream._formats.scratch import Scratch

        held = bytes(self.state["scratches"][name]) if self.is_resumed else b""
        self._scratches[name] = Scratch(partial(self._overflow, name), held, self._had(name))
        return self._scratches[name]

    def remove_scratches(self) -> None:
        """Call this only once the shard is journalled. Until then, a checkpoint may need them."""
        for scratch in self._scratches.values():
            scratch.remove()

    def _overflow(self, name: str) -> Overflow:
        from recstream._formats.scratch import InStaging, Nameless

        if self.reads_back or self._had(name):
            return InStaging(self.staging, self.sink(name))
        return Nameless(self.spool_dir)

    def _had(self, member: str) -> bool:
        """Whether the checkpoint includes that member's file."""
        return self.resumed is not None and member in self.resumed.end.files
