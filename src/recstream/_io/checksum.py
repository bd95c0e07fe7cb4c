"""A file's CRC-32C, which stays correct when the file is patched, and which can locate damage."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from recstream._core.crc import combine, crc32c

_MOST_PREFIXES = 64


def stride_for(size: int) -> int:
    """Returns the stride: the smallest power of two that divides a file into at most 64 pieces."""
    return 1 << (max(0, size - 1) // _MOST_PREFIXES).bit_length()


class Checksum:
    """The running CRC of a file. `with_prefixes` also keeps the CRC at the end of each stride."""

    def __init__(
        self, with_prefixes: bool = False, size: int = 0, crc: int = 0, prefix_crcs: str = ""
    ) -> None:
        self.size = size
        self.crc = crc
        self._prefixes = _parsed(prefix_crcs) if with_prefixes else None

    @property
    def prefix_crcs(self) -> str:
        """The prefix CRCs as one string, with eight hex digits for each."""
        return "".join(f"{prefix:08x}" for prefix in self._prefixes or ())

    def update(self, data: memoryview, crc: int | None = None) -> None:
        """Appends `data`. `crc` is the CRC of `data`, if the caller knows it."""
        if self._prefixes is None and crc is not None:
            self.crc = combine(self.crc, crc, len(data))
            self.size += len(data)
            return
        if self._prefixes is not None:
            stride = stride_for(self.size + len(data))
            step = stride // stride_for(self.size)
            self._prefixes = self._prefixes[step - 1 :: step]
            while len(data) >= (room := stride - self.size % stride):
                self._add(data[:room])
                self._prefixes.append(self.crc)
                data = data[room:]
        self._add(data)

    def patch(self, offset: int, old: bytes, new: bytes) -> None:
        """Updates the CRCs for a change from `old` to `new` at `offset`.

        A CRC is linear, so it changes by the CRC of the difference, shifted past the bytes that
        follow.
        """
        end, stride = offset + len(new), stride_for(self.size)
        change, at = 0, offset
        for index in range(offset // stride, len(self._prefixes or ())):
            assert self._prefixes is not None
            prefix = (index + 1) * stride
            if at < end:
                at = min(prefix, end)
                change = _difference(old[: at - offset], new[: at - offset])
            change, at = combine(change, 0, prefix - at), prefix
            self._prefixes[index] ^= change
        self.crc ^= combine(_difference(old, new), 0, self.size - end)

    def _add(self, data: memoryview) -> None:
        self.crc = crc32c(data, self.crc)
        self.size += len(data)


def changed_ranges(
    blocks: Iterable[memoryview], size: int, crc: int, prefix_crcs: str
) -> Iterator[range]:
    """Yields the ranges in which `blocks` differ from a file with the given size and CRCs.

    Ranges that extend past the end of `blocks` are not checked.
    """
    stride = stride_for(size)
    ends = {n * stride: prefix for n, prefix in enumerate(_parsed(prefix_crcs), 1)}
    pending = sorted({**ends, size: crc}.items(), reverse=True)
    start = position = found = 0
    for block in blocks:
        while pending and len(block) >= (room := pending[-1][0] - position):
            found, block = crc32c(block[:room], found), block[room:]
            position, expected = pending.pop()
            if found != expected:
                yield range(start, position)
            start, found = position, expected
        found = crc32c(block, found)
        position += len(block)


def unchecked_end(present: int, size: int, prefix_crcs: str) -> range:
    """Returns the range that `changed_ranges` cannot check if only `present` bytes remain."""
    stride = stride_for(size)
    return range(
        size if present >= size else min(present // stride, len(prefix_crcs) // 8) * stride, size
    )


def _parsed(prefix_crcs: str) -> list[int]:
    return [int(prefix_crcs[n : n + 8], 16) for n in range(0, len(prefix_crcs), 8)]


def _difference(old: bytes, new: bytes) -> int:
    return crc32c(old) ^ crc32c(new)
