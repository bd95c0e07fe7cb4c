"""Checks the existing files and datasets in the output's folder."""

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
    """Raises if `out` is a file that is not a dataset. It may be the source or a label file."""
    named = split_name(out.name)[0]
    if not (named.is_archive if named else paths.is_file(out.path)) or paths.is_folder(out.path):
        return
    if paths.is_file(out.beside(OwnNames(out.name).manifest)):
        return
    try:
        found = info(out)
    except FileNotFoundError:
        return
    if not paths.is_file(out.path):  # then `found` has its shards, or its matches as a glob
        found = [each for each in found if paths.split(each.path)[1] == out.name]
    if any(map(_is_an_archive, found)):
        raise UsageError(
            f"{printable(out.path)} has no manifest and may be a source, so it is never replaced; "
            "remove it, or end with another path, for the new dataset"
        )
    if any(map(_is_no_dataset, found)):
        raise UsageError(
            f"{printable(out.path)} is a file but not a dataset, so it is never replaced; "
            "end with another path, for the new dataset"
        )


def _is_an_archive(found: Info) -> bool:
    """Returns whether this is an archive that may be a source.

    Without a manifest, a dataset in an archive looks like any other files. An unfinished dataset is
    excluded, because it may be our own, half published.
    """
    is_ours = found.state in ("unfinished", "writing")
    return not is_ours and found.format is not None and FORMATS[found.format].is_archive


def _is_no_dataset(found: Info) -> bool:
    """A file of a kind that recstream does not read has no format, and is not marked damaged."""
    return found.state == "damaged" or (found.format is None and found.size > 0)


def refuse_to_replace(source_files: list[str], out: Output) -> None:
    """Raises if `out` is part of the source.

    This happens when a user passes `train-*` and forgets the output: the shell expands the glob,
    and the last shard becomes `out`.
    """
    if paths.is_folder(out.path):  # the writer has a better error for a folder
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
    """Yields a warning for each dataset beside `out` that has another id for one of `classes`.

    `own` names the datasets that this conversion writes, which are not checked.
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
