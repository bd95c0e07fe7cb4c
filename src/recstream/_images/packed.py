"""A file inside an archive, which fields accept wherever they accept a path."""

from __future__ import annotations

from recstream._images.job import Job


class PackedFile:
    """The base class for archive members. A member's path is used only in messages."""

    __slots__ = ()
    held: bytes  # the file's content, once it has been read into memory

    def __fspath__(self) -> str:
        raise NotImplementedError

    def read(self, job: Job, is_image: bool) -> bytes:
        """Reads the file, and charges its memory to `job`. Raises `BadValue` or `OSError`."""
        raise NotImplementedError
