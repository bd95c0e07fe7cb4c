"""A dataset of recstream's, as its manifest and its staging show it."""

from __future__ import annotations

import glob
from typing import Any

from recstream._commit import manifest
from recstream._commit.leftovers import Leftovers
from recstream._commit.parts import Part, Parts
from recstream._fields.specs import stored_columns
from recstream._formats import FORMATS
from recstream._formats.base import DATA, INDEX, Layout
from recstream._formats.globs import is_among, starting_with
from recstream._formats.naming import split_name
from recstream._io.folder import Folder
from recstream._io.names import LOCK, OwnNames
from recstream._io.paths import join
from recstream._message import OVERWRITE, RESUME
from recstream._problem import Problem
from recstream._reader.found import COMPLETE, RESTORE, UNFINISHED, WRITING, Found, Listed, Shard
from recstream._wording import counted
from recstream.errors import CorruptDataError, VersionError

_GO_ON = "run its writer again with " + RESUME


def find_ours(folder: Folder, own: OwnNames, names: list[str]) -> Found | None:
    """`names` are the folder's, sorted. None if there is neither a manifest nor staging."""
    found = Found(folder.path(own.dataset), COMPLETE)
    try:
        unfinished = _unfinished(folder, own) if folder.is_folder(own.staging) else None
        data = folder.read(own.manifest)
        if data is None or (unfinished and unfinished.publishing):
            return unfinished
        contents = manifest.decode(data, own, folder.path(own.manifest))
        _take_manifest(found, folder, own, contents, names)
    except VersionError as error:
        found.too_new = error
    except CorruptDataError as error:
        found.damage.append(error.problem)
    except (TypeError, KeyError, ValueError, AttributeError):
        reason = "it is no manifest of recstream's; remove it"
        return Found(found.path, COMPLETE, damage=[Problem(reason, folder.path(own.manifest))])
    else:
        if unfinished and (unfinished.state == WRITING or unfinished.resumable):
            doing = "is being written" if unfinished.state == WRITING else "is unfinished"
            found.notes.append(f"a run to replace it {doing}, in {folder.path(own.staging)}")
    return found


def _unfinished(folder: Folder, own: OwnNames) -> Found:
    left = Leftovers.read(folder, own)
    live = folder.is_locked(own.staged(LOCK))
    found = Found(folder.path(own.dataset), WRITING if live else UNFINISHED, settings=left.settings)
    found.format = FORMATS.get(left.settings.get("format", ""))
    if left.shards:
        found.counts = {**left.shards[-1]["counts"], "shards": len(left.shards)}
        found.counts["size"] = sum(file["size"] for file in left.files())
    parts = Parts(folder, own)
    names = [] if left.commit else parts.names()
    in_parts = any(map(parts.is_begun, names))
    done = f"{counted(len(left.shards), 'finished shard')} in {own.staging}"
    if live:
        reason = f"it is being written, with {done}; wait for its writer"
    elif left.commit:
        cure = "run `recstream merge` on it again" if left.commit.is_of_parts else _GO_ON
        reason = "its writer stopped while publishing it; " + cure
    elif in_parts:
        reason = "it is in parts; once all of them are finished, run `recstream merge` on it"
        if not any(map(Part.named, names)):
            reason = "its Ray job has stopped; run that again with " + OVERWRITE
    else:
        reason = f"it is unfinished, with {done}; " + _GO_ON
    found.missing.append(Problem(reason, found.path))
    found.resumable = left.resumable or in_parts
    found.publishing = left.is_publishing(folder, own)
    return found


def _take_manifest(
    found: Found, folder: Folder, own: OwnNames, contents: dict[str, Any], names: list[str]
) -> None:
    format = found.format = FORMATS[contents["format"]]
    found.settings, found.counts = contents, contents["counts"]
    columns = stored_columns(contents["schema"], format.traits) if contents["schema"] else []
    shards: dict[int, Shard] = {}
    for file in contents["files"]:
        path = folder.path(file["name"])
        listed = Listed(file["name"], file["size"], file["crc32c"], file.get("marks", ""))
        found.listed[path] = listed
        if file["role"] == DATA:
            shard = shards.setdefault(file["shard"], Shard({}, format.name, int(file["records"])))
            key = columns[len(shard.files)].key if format.file_per_column else DATA
            shard.files[key] = path
        _check_size(found, path, listed, folder.size(listed.name), file["role"])
    found.shards = list(shards.values())

    _, stem, suffix = split_name(own.dataset)
    layout = Layout(stem, suffix, contents["compression"], contents["options"]["index"])
    options = (contents["options"][key] for key in ("shard_size", "shard_records", "shards"))
    sharded = "parts" in contents or any(options)
    pattern = format.pattern(layout, len(shards) if sharded else None)
    found.pattern = join(glob.escape(folder.path()), pattern)
    # Files that are named as this dataset's, and that no manifest of their own accounts for.
    alike = [
        name
        for name in starting_with(names, stem)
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


def _check_size(found: Found, path: str, listed: Listed, size: int | None, role: str) -> None:
    what = {DATA: "shard", INDEX: "index"}.get(role, "file")
    if size is None:
        reason = f"this {what} is missing; {RESTORE}"
        found.missing.append(Problem(reason, path))
    elif size != listed.size:
        reason = f"this {what} has {size:,} bytes, and was written with {listed.size:,}; {RESTORE}"
        found.damage.append(Problem(reason, path))
