"""`rs.merge`."""

from __future__ import annotations

import errno
import os

from recstream._io.access import StorageOptions, takes_storage_options
from recstream._reader.found import UNPROVEN
from recstream._reader.info import Info, describe
from recstream._reader.locate import locate
from recstream._wording import printable
from recstream._writer.caller import warner
from recstream._writer.merge import merge_parts
from recstream.errors import NotFoundError


@takes_storage_options
def merge(path: str | os.PathLike[str], *, storage_options: StorageOptions | None = None) -> Info:
    """Publishes what writers with `part=(i, n)` have left under `path`, in the order of `i`.

    It may be repeated, also after a kill: once the dataset is published it only describes that, and
    brings the side files of `for_readers` up to date. `storage_options` are as for `rs.open`.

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
        warner()(f"{printable(found.path)}: " + caveat)
    return describe(found)
