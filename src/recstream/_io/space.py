"""Advice and details for errors that are caused by a full disk."""

from __future__ import annotations

import contextlib
import errno

from recstream._io.folder import Folder
from recstream._wording import printable

CURES = {
    errno.ENOSPC: "Free some space",
    errno.EDQUOT: "Free some space, or have the quota raised",
    errno.EFBIG: "Raise the limit on a file's size",
}


def cure(error: BaseException) -> str | None:
    """Returns advice if `error` was caused by a lack of space, and otherwise None."""
    return CURES.get(error.errno or 0) if isinstance(error, OSError) else None


def describe(folder: Folder, staging: str) -> str:
    place = printable(folder.path())
    with contextlib.suppress(OSError):
        if (free := folder.free_space()) is not None:
            used = sum(folder.size(f"{staging}/{name}") or 0 for name in folder.names(staging))
            written = f"This run had written {used / 1e6:,.1f} MB in {place}"
            return f"{written}, with {free / 1e6:,.1f} MB free"
    return f"This run was writing in {place}"
