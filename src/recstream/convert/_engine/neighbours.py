"""What a conversion must mind in the folder of its output."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator

from recstream import Info, info
from recstream._commit.catalog import manifests_in
from recstream._formats import FORMATS
from recstream._formats.resolving import split_name
from recstream._io import paths
from recstream._io.names import OwnNames
from recstream._message import LABELS
from recstream._wording import printable
from recstream.convert._classes.ids import Classes
from recstream.convert._engine.output import Output
from recstream.errors import UsageError


def refuse_another_kind_of_file(out: Output) -> None:
    """Refuses an `out` that is a file but no dataset. It may be the source, or its labels."""
    named = split_name(out.name)[0]
    if not (named.is_archive if named else paths.is_file(out.path)) or paths.is_folder(out.path):
        return
    if paths.is_file(out.beside(OwnNames(out.name).manifest)):
        return
    try:
        found = info(out)
    except FileNotFoundError:
        return
    if not paths.is_file(out.path):  # so these are its shards, or what it matches as a glob
        found = [each for each in found if paths.split(each.path)[1] == out.name]
    if any(map(_is_an_archive, found)):
        raise UsageError(
            f"{printable(out.path)} has no manifest and may be a source, so it is never replaced; "
            "remove it, or end with another path, for the new dataset"
        )
    if any(map(_is_no_dataset, found)):
        raise UsageError(
            f"{printable(out.path)} is a file, and no dataset, so it is never replaced; "
            "end with another path, for the new dataset"
        )


def _is_an_archive(found: Info) -> bool:
    """Nothing tells a dataset in one from any other files. Ours may be half published."""
    is_ours = found.state in ("unfinished", "writing")
    return not is_ours and found.format is not None and FORMATS[found.format].is_archive


def _is_no_dataset(found: Info) -> bool:
    """A file of a kind that we do not read has no format, and no problem either."""
    return found.state == "damaged" or (found.format is None and found.size > 0)


def refuse_to_replace(source_files: list[str], out: Output) -> None:
    """Refuses an `out` that is the source, as its last shard is after `train-*` with no output."""
    if paths.is_folder(out.path):  # the writer refuses a folder, in better words
        return
    with contextlib.suppress(FileNotFoundError):
        taken = {paths.resolved(name) for found in info(out) for name in (found.path, *found.files)}
        source = [*source_files, *(found.path for found in info(source_files[-1:]))]
        if not taken.isdisjoint(map(paths.resolved, source)):
            raise UsageError(
                f"{printable(out.path)} is the source, or part of it; end with another path, "
                "for the new dataset"
            )


def clashing_ids(out: Output, classes: Classes | None, own: Collection[str]) -> Iterator[str]:
    """A warning for each dataset beside `out` that gives one of these classes another id.

    Those of the names `own` are written by this conversion.
    """
    ids = classes.ids if classes else {}
    folder = paths.folder_at(out.folder)
    for other, manifest in sorted(manifests_in(folder).items()) if ids else ():
        clashes = (
            f"{name!r} has the id {ids[name]} here, and {id_} in {folder.path(other)}"
            for field in manifest.settings.schema or ()
            for name, id_ in field.get("names", {}).items()
            if other not in own and ids.get(name, id_) != id_
        )
        if clash := next(clashes, None):
            yield printable(
                f"the class {clash}; if they are splits of one dataset, convert both with the "
                "same " + LABELS
            )
