"""Describes a dataset that recstream wrote, from its manifest and its staging folder."""

from __future__ import annotations

import glob

from recstream._commit.adding import way_to_finish
from recstream._commit.leftovers import Leftovers
from recstream._commit.manifest import DATA, INDEX, Entry, Manifest
from recstream._commit.parts import Part, Parts
from recstream._formats.globs import is_among, starting_with
from recstream._formats.reading import Index
from recstream._formats.resolving import stored_layout
from recstream._io.folder import Folder
from recstream._io.names import LOCK, OwnNames
from recstream._io.paths import join
from recstream._message import OVERWRITE
from recstream._problem import Problem
from recstream._reader.found import COMPLETE, RESTORE, UNFINISHED, WRITING, Found, Shard
from recstream.errors import CorruptDataError, VersionError


def find_ours(folder: Folder, own: OwnNames, names: list[str]) -> Found | None:
    """Returns the dataset, or None if it has neither a manifest nor a staging folder.

    `names` is the folder's sorted listing.
    """
    found = Found(folder.path(own.dataset), COMPLETE)
    try:
        left = Leftovers.read(folder, own) if folder.is_folder(own.staging) else None
        unfinished = _unfinished(folder, own, left) if left else None
        data = folder.read(own.manifest)
        if data is None or (unfinished and unfinished.publishing):
            return unfinished
        manifest = Manifest.decode(data, own, folder.path(own.manifest))
        _take_manifest(found, folder, own, manifest, names)
        if left and left.commit and left.commit.base is not None:
            moving = set(map(folder.path, [*left.commit.old, *left.commit.new]))
            found.pending = [path for path in found.strays if path in moving]
            found.strays = [path for path in found.strays if path not in moving]
    except VersionError as error:
        found.too_new = error
    except CorruptDataError as error:
        found.damage.append(error.problem)
    else:
        if unfinished and (unfinished.state == WRITING or unfinished.resumable):
            doing = "is being written" if unfinished.state == WRITING else "is unfinished"
            what = "an append to it" if unfinished.adds else "a run to replace it"
            found.notes.append(f"{what} {doing}, in {folder.path(own.staging)}")
    return found


def _unfinished(folder: Folder, own: OwnNames, left: Leftovers) -> Found:
    live = folder.is_locked(own.staged(LOCK))
    found = Found(folder.path(own.dataset), WRITING if live else UNFINISHED, settings=left.settings)
    found.format = stored_layout(left.settings, found.path)[0] if left.settings else None
    if left.has_progress:
        found.counts = left.end.counts
        found.staged = len(left.shards), sum(file.size for file in left.files())
    parts = Parts(folder, own)
    names = [] if left.commit else parts.names()
    in_parts = bool(names) and parts.any_is_begun()
    done = f"{left.progress()} in {own.staging}"
    go_on = "run its writer again with " + way_to_finish(left.intent)
    if live:
        reason = f"it is being written, with {done}; wait for its writer"
    elif left.commit:
        cure = "run `recstream merge` on it again" if left.commit.is_of_parts else go_on
        reason = "its writer stopped while publishing it; " + cure
    elif in_parts:
        reason = "it is in parts; once all of them are finished, run `recstream merge` on it"
        if not any(map(Part.named, names)):
            reason = "its Ray or Spark job has stopped; run that again with " + OVERWRITE
    else:
        reason = f"it is unfinished, with {done}; " + go_on
        reason += ", or keep that work with `recstream salvage`" * left.has_progress
    found.missing.append(Problem(reason, found.path))
    found.resumable = left.resumable or in_parts
    extends = left.commit is not None and left.commit.base is not None
    found.publishing = not extends and left.is_publishing(folder, own)
    found.adds = bool(left.intent) or (in_parts and not parts.replacing)
    return found


def _take_manifest(
    found: Found, folder: Folder, own: OwnNames, manifest: Manifest, names: list[str]
) -> None:
    format, layout, columns = stored_layout(manifest.settings, found.path)
    found.format, found.settings, found.counts = format, manifest.settings, manifest.counts
    found.listed = {folder.path(file.name): file for file in manifest.files}
    for path, file in found.listed.items():
        _check_size(found, path, file, folder.size(file.name))
    indexes = {
        file.shard: Index(folder.path(file.name), file.crc32c) for file in manifest.with_role(INDEX)
    }
    for files in manifest.shards():
        paths = format.files_by_key(columns, (folder.path(file.name) for file in files))
        found.shards.append(
            Shard(paths, format, files[0].records, index=indexes.get(files[0].shard))
        )
    pattern = format.pattern(layout, len(found.shards) if manifest.is_sharded else None)
    found.pattern = join(glob.escape(folder.path()), pattern)
    # Find the files that are named like this dataset's files and have no manifest of their own.
    alike = [
        name
        for name in starting_with(names, layout.stem)
        if format.is_data(layout, columns, name)
        and name.endswith(".gz") == pattern.endswith(".gz")
        and (name == own.dataset or not is_among(names, OwnNames(name).manifest))
    ]
    alike += [f"{own.indexes}/{name}" for name in folder.names(own.indexes) if name[0] != "."]
    alike += [own.rejects] if is_among(names, own.rejects) else []
    found.strays = [
        path
        for name in alike
        if (path := folder.path(name)) not in found.listed and not folder.is_folder(name)
    ]


def _check_size(found: Found, path: str, listed: Entry, size: int | None) -> None:
    what = {DATA: "shard", INDEX: "index"}.get(listed.role, "file")
    if size is None:
        reason = f"this {what} is missing; {RESTORE}"
        found.missing.append(Problem(reason, path))
    elif size != listed.size:
        reason = f"this {what} has {size:,} bytes, and was written with {listed.size:,}; {RESTORE}"
        found.damage.append(Problem(reason, path))
