"""What a conversion must mind in the folder of its output."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from recstream import info
from recstream._message import LABELS
from recstream._wording import printable
from recstream.convert._classes.ids import Classes
from recstream.convert._running.manifests import manifests_in
from recstream.convert._running.output import Output, overlap
from recstream.errors import UsageError

_SUFFIXES = (".tfrecord", ".tfrecords", ".tfrec", ".record", ".h5", ".hdf5")


def refuse_another_kind_of_file(out: Output) -> None:
    """Refuses an `out` that is a file but no dataset. It may be the source, or its labels."""
    named_as_one = out.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
    unknown = out.is_file() and not named_as_one and out.path not in manifests_in(out.folder)
    if unknown and any(found.state == "damaged" for found in info(out)):
        raise UsageError(
            f"{printable(str(out))} is a file, and no dataset, so it is never replaced; "
            "end with another path, for the new dataset"
        )


def refuse_to_replace(source_files: list[str], out: Output) -> None:
    """Refuses an `out` that is the source, as its last shard is after `train-*` with no output."""
    if out.is_folder():  # the writer refuses a folder, in better words
        return
    with contextlib.suppress(FileNotFoundError):
        taken = {name for found in info(out) for name in (found.path, *found.files)}
        if overlap(taken, [*source_files, *(found.path for found in info(source_files[-1:]))]):
            raise UsageError(
                f"{printable(str(out))} is the source, or part of it; end with another path, "
                "for the new dataset"
            )


def clashing_ids(out: Output, classes: Classes | None) -> Iterator[str]:
    """A warning for each dataset beside `out` that gives one of these classes another id."""
    ids = classes.ids if classes else {}
    for path, manifest in sorted(manifests_in(out.folder).items()) if ids else ():
        clashes = (
            f"{name!r} has the id {ids[name]} here, and {id_} in {path}"
            for field in manifest.get("schema") or ()
            for name, id_ in field.get("names", {}).items()
            if path != out.path and ids.get(name, id_) != id_
        )
        if clash := next(clashes, None):
            yield printable(
                f"the class {clash}; if they are splits of one dataset, convert both with the "
                "same " + LABELS
            )
