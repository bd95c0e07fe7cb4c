"""`rs.merge`."""

from __future__ import annotations

import errno
import os
import warnings

from recstream._reader.found import UNPROVEN
from recstream._reader.info import Info, describe
from recstream._reader.locate import locate
from recstream._wording import printable
from recstream._writer.merge import merge_parts
from recstream.errors import NotFoundError


def merge(path: str | os.PathLike[str]) -> Info:
    """Publishes what writers with `part=(i, n)` have left under `path`, in the order of `i`.

    It may be repeated, also after a kill: once the dataset is published it only describes that, and
    brings the side files of `for_readers` up to date.

    Raises `IncompleteError`, having published nothing, if a part is missing or does not agree
    with the others in its options, schema and metadata.
    """
    caveats = merge_parts(path)
    found, *others = locate(path)
    if others or found.state == UNPROVEN:
        problem = f"{printable(found.path)} has no parts; give the path that their writers had"
        raise NotFoundError(errno.ENOENT, problem)
    found.require_whole()
    for caveat in caveats:
        warnings.warn(f"{printable(found.path)}: " + caveat, RuntimeWarning, stacklevel=2)
    return describe(found)
