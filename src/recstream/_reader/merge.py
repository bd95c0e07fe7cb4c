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
    """Publishes the parts of a dataset as one dataset.

    Call it after all the writers with `part=(i, n)` have closed. The records are ordered by `i`.

    It is safe to call again, including after it was killed. If the dataset is already published, it
    only updates the sidecar files of `for_readers` and describes the dataset.

    Args:
        path: The path that was given to the parts' writers. It may be a URL.
        storage_options: A dict of options for fsspec, as for `rs.open`. The default is None.

    Returns:
        An `Info` that describes the merged dataset.

    Raises:
        IncompleteError: A part is missing or unfinished, or the parts differ in their options,
            schema or metadata. Nothing is published.
        DisturbedError: Another program has changed a part's files.
        NotFoundError: There are no parts and no published dataset at `path`.
    """
    caveats = merge_parts(path)
    found, *others = locate(path)
    if others or found.state == UNPROVEN:
        problem = f"{printable(found.path)} has no parts; give the path that the writers used"
        raise NotFoundError(errno.ENOENT, problem)
    found.require_whole()
    for caveat in caveats:
        warner()(f"{printable(found.path)}: " + caveat)
    return describe(found)
