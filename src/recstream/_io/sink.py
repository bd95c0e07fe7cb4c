"""Turns writes of any size into large aligned ones, and keeps the file's checksum."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from recstream._core.block import Block
from recstream._core.buffers import address_of, copy_from
from recstream._core.heap import Pages
from recstream._core.rows import Cells, copy_all
from recstream._io.checksum import Checksum
from recstream._io.folder import ALIGNMENT, File

SMALL_BUFFER = 64 * 1024
# A smaller write is not worth its own system call, or bypassing the page cache.
_LARGE_WRITE = 128 * 1024
# Patches are batched, because each patch waits for all other writes and leaves the disk idle.
_MOST_PATCHES = 64


def round_end(start: int, size: int) -> int:
    """Returns a round offset at which to end a write of at most `size` bytes from `start`.

    Rounding shortens the write by less than a quarter. Direct writes only require page alignment,
    but a disk's own units, such as stripes, erase blocks and a host's cache, are far larger.
    """
    unit = max(1 << size.bit_length() >> 3, ALIGNMENT)
    return (start + size) // unit * unit


def grain(size: int) -> int:
    """Returns the alignment for boundaries between the buffers and huge pages of one write.

    `size` is the size of the write. A virtual disk may pass on each piece as a separate write.
    """
    return min(max(1 << size.bit_length() >> 7, ALIGNMENT), _LARGE_WRITE // 2)


@dataclass(frozen=True)
class Staged:
    """Describes the part of a staged file that is on stable storage."""

    name: str
    size: int
    crc32c: int
    prefix_crcs: str = ""  # as in `Checksum`


Buffer = bytes | bytearray | memoryview
# `copy(out, skip)` fills `out` with a source's bytes, from `skip` bytes into it.
Copy = Callable[[memoryview, int], None]


class Stream(Protocol):
    """Accepts the bytes of a staged file. `write` may keep a view of its data for a while.

    A stream may start with zeros as a placeholder for a *head*, which is known only at the end.
    """

    def write(self, data: Buffer, crc: int | None = None) -> None:
        """Appends `data`. `crc` is the CRC-32C of `data`, if the caller knows it."""

    def write_with(self, size: int, copy: Copy) -> None:
        """Writes `size` bytes, which `copy` puts straight into the stream's buffer."""

    def finish(self, head: bytes = b"") -> Staged: ...


class Sink:
    """A `Stream` that writes directly to a file.

    Large data is written without a copy if it is *in phase*, which means that its address and its
    file offset are equal modulo `ALIGNMENT`. Other data is gathered in a buffer, as are the bytes
    of large data before its first `grain` and after its `round_end`. There are two buffers, so one
    fills while the other is being written.
    """

    def __init__(self, file: File, name: str, buffer_size: int, checksum: Checksum) -> None:
        self.size = checksum.size  # all bytes received, including those in the buffer
        self.provisional: dict[int, bytes] = {}  # the bytes that `patch` will replace, by offset
        self._file = file
        self._name = name
        self._checksum = checksum  # covers all `size` bytes after `_sum_up`
        self._filled = 0
        self._owed: list[tuple[Cells, memoryview, int]] = []  # deferred copies into the buffer
        self._patches: list[tuple[int, bytes]] = []  # for bytes that have left the buffer
        size = round_end(0, buffer_size)
        self._buffer, self._other_buffer = (memoryview(Pages(size)) for _ in range(2))
        self._limit_the_buffer()

    def write(self, data: Buffer, crc: int | None = None) -> None:
        view = memoryview(data)
        in_place = self._goes_in_place(view)
        if in_place or crc is not None:
            self._sum_up()
            self._checksum.update(view, crc)
        if in_place:
            start = -self.size % grain(len(self._buffer))
            last = min(len(view), len(self._buffer))
            stop = round_end(self.size + len(view) - last, last) - self.size
            self._gather(view[:start])
            self._write_out(view[start:stop])
            view = view[stop:]
        self._gather(view)

    def write_with(self, size: int, copy: Copy) -> None:
        done = 0
        while done < size:
            room = self._buffer[self._filled : self._limit][: size - done]
            copy(room, done)
            done += len(room)
            self._advance(len(room))

    def write_cells(self, cells: Cells, skip: int, size: int) -> None:
        """Writes `size` bytes of `cells`, starting at `skip`. It may keep `cells` until `let_go`.

        All the copies into one buffer are made in a single call. A busy producer keeps the GIL
        until the line is full, so only one GIL-free call for each block can overlap with the
        producer.
        """
        self.write_with(size, lambda out, done: self._owed.append((cells, out, skip + done)))

    def let_go(self, but: Block | None = None) -> None:
        """Makes the copies that `write_cells` deferred, unless all are from the block `but`."""
        if any(cells.block is not but for cells, _, _ in self._owed):
            copy_all(self._owed)
            self._owed.clear()

    def patch(self, offset: int, old: bytes, new: bytes) -> None:
        """Replaces the bytes `old` at `offset` with `new`, which has the same length.

        If a checkpoint can occur before the patch, the old bytes must be listed in `provisional`.
        """
        self.provisional.pop(offset, None)
        if offset + len(new) > self._checksum.size:
            self._sum_up()
        self._checksum.patch(offset, old, new)
        written = self.size - self._filled
        if count := max(0, min(len(new), written - offset)):
            self._patches.append((offset, new[:count]))
            if len(self._patches) == _MOST_PATCHES:
                self._write_patches()
        if count < len(new):
            self._buffer[offset + count - written : offset + len(new) - written] = new[count:]

    def sync_ahead(self) -> None:
        self._file.sync_ahead()

    def sync(self) -> Staged:
        self._write_out()
        self._write_patches()
        self._file.sync()
        return Staged(self._name, self.size, self._checksum.crc, self._checksum.prefix_crcs)

    def finish(self, head: bytes = b"") -> Staged:
        self.patch(0, bytes(len(head)), head)
        staged = self.sync()
        self._file.close()
        return staged

    def _goes_in_place(self, view: memoryview) -> bool:
        if len(view) < _LARGE_WRITE:
            return False
        if not self._file.takes_direct:
            return True
        # Each direct write waits for the disk, which may be across a network.
        in_phase = (address_of(view) - self.size) % ALIGNMENT == 0
        return in_phase and len(view) >= len(self._buffer) // 2

    def _gather(self, view: memoryview) -> None:
        while view:
            room = self._buffer[self._filled : self._limit][: len(view)]
            copy_from(view, room, 0)
            view = view[len(room) :]
            self._advance(len(room))

    def _advance(self, count: int) -> None:
        self._filled += count
        self.size += count
        if self._filled == self._limit:
            self._write_out()

    def _limit_the_buffer(self) -> None:
        """After a sync, a shorter write brings the next ones back to round offsets."""
        self._limit = round_end(self.size, len(self._buffer)) - self.size

    def _sum_up(self) -> None:
        """Adds the bytes at the end of the buffer to the checksum, if that was deferred."""
        self.let_go()
        if (behind := self.size - self._checksum.size) > 0:
            self._checksum.update(self._buffer[self._filled - behind : self._filled])

    def _write_patches(self) -> None:
        for offset, data in self._patches:
            self._file.write_at(offset, data)
        self._patches.clear()

    def _write_out(self, more: bytes | memoryview = b"") -> None:
        """Writes the buffer and then `more`. A large write may still be pending on return."""
        self.let_go()
        views = [view for view in (self._buffer[: self._filled], memoryview(more)) if view]
        self.size += len(more)
        if large := self._filled + len(more) >= _LARGE_WRITE:
            self._file.append(views, self._filled % ALIGNMENT == 0 == self.size % ALIGNMENT)
        else:
            for view in views:
                self._file.write(view)
        self._sum_up()  # while the disk is busy
        if large:
            self._buffer, self._other_buffer = self._other_buffer, self._buffer
        self._filled = 0
        self._limit_the_buffer()
        # The memory budget allows one buffer's worth of data to remain pending.
        self._file.wait(but=int(len(more) <= len(self._buffer) + ALIGNMENT))
