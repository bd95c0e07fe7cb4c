"""Interprets h5py's errors. For a damaged file, it may raise almost any type."""

import errno
import os

from recstream._formats.hdf5.protocol import CURE, DatasetInfo, Fault

# The wording is not documented, and differs between versions of the library.
_FAILED_FILTER = ("filter returned failure", "inflate() failed", "Fletcher32")
# Errors that mean real I/O failure. A damaged address can cause others, such as EINVAL.
_FAILED_IO = {
    getattr(errno, name)
    for name in ("EIO", "ESTALE", "ETIMEDOUT", "ENOENT", "EACCES", "EMFILE", "ENFILE", "ENOTCONN")
}


def translated(
    error: Exception, path: str, info: DatasetInfo | None = None, key: str | None = None
) -> Exception:
    """Returns a `Fault` or an `OSError`. Translating the result again does not change it."""
    if isinstance(error, Fault):
        return error
    if isinstance(error, OSError) and error.errno in _FAILED_IO:
        return OSError(error.errno, os.strerror(error.errno or 0), path)
    detail = str(error.args[-1] if error.args else type(error).__name__)[:200]
    if isinstance(error, MemoryError) or "allocat" in detail:
        detail = "it claims more bytes than the file can hold"
    elif any(words in detail for words in _FAILED_FILTER):
        detail = "a chunk fails its checksum, or does not decompress"
    what = f"dataset {info.key!r}" if info else repr(key) if key else "its structure"
    return Fault(f"{what} is damaged ({detail}); {CURE}", info=info)
