"""A file that a field takes as it does a path, though it lies inside another."""

from __future__ import annotations

from recstream._images.job import Job


class PackedFile:
    """Its path is only for messages."""

    __slots__ = ()
    held: bytes  # its content, once that is in memory

    def __fspath__(self) -> str:
        raise NotImplementedError

    def read(self, job: Job, is_image: bool) -> bytes:
        """`job` pays for it. Raises `BadValue` or `OSError`."""
        raise NotImplementedError
