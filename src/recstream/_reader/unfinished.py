"""Salvages the saved work of a stopped run, by publishing it in place or offering it to copy."""

from __future__ import annotations

import contextlib
import os
import tempfile
from dataclasses import dataclass, replace
from typing import Any

from recstream._commit import journal
from recstream._commit.checkpoint import Checkpoint, OpenFiles
from recstream._commit.leftovers import Leftovers
from recstream._commit.manifest import (
    ATTACHMENT,
    DATA,
    SHARD_OPTIONS,
    Counts,
    Entry,
    Intent,
    Settings,
    role_of,
)
from recstream._commit.parts import Part, Parts, Receipt
from recstream._commit.unfinished import Unfinished
from recstream._core.crc import crc32c
from recstream._fields.specs import stored_fields
from recstream._formats.resolving import stored_layout
from recstream._io import paths
from recstream._io.folder import Folder
from recstream._io.local import LocalFolder
from recstream._io.names import JOURNAL, LOCK, SPOOL, OwnNames
from recstream._io.sink import Staged
from recstream._message import OVERWRITE, Option, spelled
from recstream._problem import Problem
from recstream._reader.found import UNFINISHED, Found, Shard
from recstream._reader.locate import locate
from recstream._wording import printable
from recstream._writer.appending import finish_publishing
from recstream._writer.options import Options
from recstream._writer.record_writer import close_quietly, open_writer
from recstream._writer.terms import Terms
from recstream.errors import IncompleteError, UsageError

_OF_A_COPY: tuple[str, ...] = (
    *SHARD_OPTIONS,
    "compression",
    "index",
    "for_readers",
    "metadata",
    "shuffle",
)
_OF_A_COPY += ("part", "dry_run")
_ITS_SPOOL = spelled("; if the run had a {spool_dir}, pass the same one")


def end_its_publishing(path: str) -> bool:
    """Finishes an interrupted publish. Returns whether there was one."""
    folder, own = _place(path)
    return bool(_left_in(folder, own).commit) and finish_publishing(path) is not None


def stopped_at(path: str, options: Options) -> list[Stopped]:
    """Returns the dataset's stopped run, or its parts in order, if they have saved any work."""
    folder, own = _place(path)
    if (left := _left_in(folder, own)).has_progress and left.settings:
        return [Stopped(folder, own, left, left.settings, options)]
    parts, found = Parts(folder, own), list[Stopped]()
    for part in filter(Part.named, parts.names()):
        if receipt := parts.receipt(parts.receipt_name(part)):
            found.append(_FinishedPart(folder, own, receipt, options))
            continue
        attempts = [parts.own_of(part, attempt) for attempt in parts.attempts(part)]
        lefts = ((attempt, _left_in(folder, attempt)) for attempt in attempts)
        begun = [
            Stopped(folder, o, x, x.settings, options)
            for o, x in lefts
            if x.has_progress and x.settings
        ]
        found += sorted(begun, key=lambda each: each.left.end.counts.inputs)[-1:]
    return found


def _place(path: str) -> tuple[Folder, OwnNames]:
    folder, name = paths.split(paths.absolute(path))
    return paths.folder_at(folder), OwnNames(name)


def _left_in(folder: Folder, own: OwnNames) -> Leftovers:
    """Reads the staging folder. The result is empty while the folder's writer is running."""
    is_stopped = folder.is_folder(own.staging) and not folder.is_locked(own.staged(LOCK))
    return Leftovers.read(folder, own) if is_stopped else Leftovers()


@dataclass
class Stopped:
    """A stopped run that has saved some work. `options` are those given to `salvage`."""

    folder: Folder
    own: OwnNames
    left: Leftovers
    settings: Settings
    options: Options

    def __post_init__(self) -> None:
        stored_layout(self.settings, self.path)  # raises if a newer release wrote the run

    @property
    def path(self) -> str:
        return self.folder.path(self.own.dataset)

    @property
    def adds(self) -> bool:
        return self.left.intent is not None and self.left.intent.base is not None

    @property
    def is_a_part(self) -> bool:
        return bool(self.own.attempt)

    def attachments(self) -> dict[str, bytes]:
        return self._unfinished.attachments()

    def publish(self) -> None:
        """Publishes the run in place, which needs almost no extra space."""
        if self.is_a_part:
            raise UsageError(f"{printable(self.path)} is in parts; give another path, for a copy")
        if given := [name for name in _OF_A_COPY if getattr(self.options, name)]:
            raise UsageError(
                Option(given[0]) + " applies only to a copy; leave it out, or give another path"
            )
        if self.left.replaces and self.options.if_exists != "overwrite":
            raise UsageError(
                f"that would replace the dataset {printable(self.path)} with an unfinished one; "
                "give another path, or pass " + OVERWRITE
            )
        if self.left.intact(self.folder, self.own, self._spool_dir) != self.left:
            raise IncompleteError(
                f"a file of the unfinished {printable(self.path)} is missing or changed; give "
                "another path, for a copy of the intact records"
                + (_ITS_SPOOL if not self.left.is_in_shards else "")
            )
        self._close(self.path, self.left.intent, self.attachments(), self.options.spool_dir)

    def sources(self, out: str, cleanup: contextlib.ExitStack) -> list[Found]:
        """Returns the run's records as datasets to copy. `out` is the destination of the copy."""
        left = self.left
        shards, rest = left.shards, left.open
        if left.spooled and not (shards and shards[-1].last):  # the spool file has every record
            shards, rest = [], OpenFiles(left.spooled, 0, {SPOOL: {}}, expendable=False)
        found = [self._finished(shards)]
        if rest and rest.end.files:
            found.append(self._finished_copy(rest, self._scratch(out, cleanup)))
        return found

    @property
    def _spool_dir(self) -> Folder | None:
        given = self.options.spool_dir
        return None if given is None else LocalFolder(paths.absolute(paths.path_text(given)))

    @property
    def _unfinished(self) -> Unfinished:
        return Unfinished(self.folder, self.own, self._spool_dir)

    def _finished(self, shards: list[Checkpoint]) -> Found:
        """Returns the finished shards as a dataset. The journal serves as their manifest."""
        format, _, columns = stored_layout(self.settings, self.path)
        found = Found(self.path, UNFINISHED, format, settings=self.settings)
        for shard in shards:
            files = [file for member, file in shard.files.items() if role_of(member) == DATA]
            places = [self.folder.path(self.own.staged(file.name)) for file in files]
            found.shards.append(Shard(format.files_by_key(columns, places), format, shard.records))
            for place, file in zip(places, files, strict=True):
                found.listed[place] = Entry.of(file, file.name, DATA)
                if not paths.is_file(place):
                    found.missing.append(Problem("this shard is missing", place))
        return found

    def _finished_copy(self, files: OpenFiles, scratch: Folder) -> Found:
        """Finishes a copy of the open files as a separate run, so this run can still resume."""
        state = {} if SPOOL in files.end.files else self._unfinished.state()
        if state is None or not self._unfinished.has_its_files(files):
            reason = "its last checkpoint is lost, since one of its files is missing or changed"
            problem = Problem(reason + (_ITS_SPOOL if SPOOL in files.end.files else ""), self.path)
            return replace(self._finished([]), missing=[problem])
        own = OwnNames(self.own.dataset)
        scratch.make(own.staging)
        copies = {}
        for member, file in files.end.files.items():
            copies[member] = replace(file, name=SPOOL if member == SPOOL else f"00000.{member}")
            folder, name = self._unfinished.place_of(file.name)
            scratch.replace(own.staged(copies[member].name), folder.blocks(name))
        end = replace(files.end, files=copies, rejects=None)
        if SPOOL not in copies:  # the copy does not include the earlier shards
            end = replace(end, counts=Counts(inputs=end.records, records=end.records))
        files = replace(files, end=end)
        Unfinished(scratch, own).save(files, 0, state)
        entries = Leftovers(settings=self.settings, open=files).entries()
        scratch.replace(own.staged(JOURNAL), [journal.encode(entries)])
        self._close(path := scratch.path(self.own.dataset), None, {}, None)
        return locate(path)[0]

    def _scratch(self, out: str, cleanup: contextlib.ExitStack) -> Folder:
        place = paths.split(out)[0]
        if not paths.is_url(place) and not paths.is_on_fuse(place):
            LocalFolder(place).make()
        elif self.options.spool_dir is not None:
            os.makedirs(place := paths.path_text(self.options.spool_dir), exist_ok=True)
        else:
            cure = spelled("pass {spool_dir} for it")
            raise UsageError("the open file needs a temporary copy on a local disk; " + cure)
        return LocalFolder(
            cleanup.enter_context(tempfile.TemporaryDirectory("", "_recstream.", place))
        )

    def _close(
        self, path: str, intent: Intent | None, attachments: dict[str, bytes], spool_dir: Any
    ) -> None:
        """Resumes the run at `path`, and closes it without adding any inputs."""
        settings, stored = self.settings, self.settings.options
        options = Options(
            format=settings.format,
            compression=settings.compression or "none",
            metadata=settings.metadata,
            index=stored["index"],
            for_readers=tuple(settings.readers),
            shuffle="seed" in stored,
            seed=stored.get("seed", 0),
            if_exists="append" if intent else "resume",
            append_id=intent.id if intent else None,
            memory=self.options.memory,
            workers=self.options.workers,
            spool_dir=spool_dir,
            **{name: stored[name] for name in SHARD_OPTIONS},
        )
        schema = stored_fields(settings.schema) if settings.schema else None
        with open_writer(path, schema, options, Terms(salvaging=True)) as writer:
            for name, content in attachments.items():
                writer.attach(name, content)
            writer.fast_forward()
            close_quietly(writer)


class _FinishedPart(Stopped):
    def __init__(self, folder: Folder, own: OwnNames, receipt: Receipt, options: Options) -> None:
        def staged(file: Entry) -> Staged:
            return Staged(receipt.staged[file.name], file.size, file.crc32c, file.prefix_crcs)

        shards = [
            Checkpoint(files[0].records, {f.name: staged(f) for f in files}, counts=receipt.counts)
            for files in receipt.shards()
        ]
        left = Leftovers(shards=shards, intent=receipt.intent)
        super().__init__(folder, own, left, receipt.settings, options)
        self._attached = {file.name: staged(file) for file in receipt.with_role(ATTACHMENT)}

    @property
    def is_a_part(self) -> bool:
        return True

    def attachments(self) -> dict[str, bytes]:
        read = (
            (name, self.folder.read(self.own.staged(f.name)), f)
            for name, f in self._attached.items()
        )
        return {
            name: data for name, data, f in read if data is not None and crc32c(data) == f.crc32c
        }
