"""Interprets a writer's path: the folder, the format, the compression and the file names."""

from __future__ import annotations

import glob
import os
from contextlib import suppress
from dataclasses import dataclass, replace

from recstream._commit.existing import Existing
from recstream._commit.manifest import DATA, INDEX, INDEX_BESIDE, Manifest
from recstream._commit.staging import Staging
from recstream._fields.base import Column
from recstream._formats.base import Format, Layout
from recstream._formats.globs import exact_glob
from recstream._formats.resolving import doubt, earlier_format, resolve
from recstream._io import paths
from recstream._io.folder import Folder
from recstream._io.local import LocalFolder
from recstream._io.mount import Mount
from recstream._io.names import OwnNames
from recstream._io.spool import PASS_A_SPOOL
from recstream._message import spelled
from recstream._platform import flaw_of_name
from recstream._wording import preview, printable
from recstream._writer.binding import Binding
from recstream._writer.options import Options
from recstream._writer.sizes import Uploads
from recstream._writer.terms import Terms
from recstream.errors import RecstreamError, UsageError

# File systems allow names of 255 bytes. Hitting that limit while publishing would waste the run.
_LONGEST_NAME = 255 - len("-0000000-of-0000000.idx")


@dataclass(frozen=True)
class Target:
    folder: Folder
    own: OwnNames
    format: Format
    layout: Layout

    @classmethod
    def parse(cls, path: object, options: Options) -> Target:
        folder, own = locate(path)
        name = own.dataset
        if not paths.is_url(folder.path()) and (flaw := flaw_of_name(name)):
            raise UsageError(f"{flaw}; choose another name than {preview(name)}")
        format, layout = resolved(folder, own, options)
        _check_length(name, format.longest_member)
        return cls(folder, own, format, layout)

    @property
    def path(self) -> str:
        """The path in printable form, for messages."""
        return printable(self.folder.path(self.own.dataset))

    @property
    def is_remote(self) -> bool:
        return paths.is_url(self.folder.path())

    @property
    def checkpoints(self) -> bool:
        """Whether a shard's progress can be made durable before the shard is finished."""
        return self.format.checkpoints and self.folder.checkpoints

    def doubt(self, options: Options) -> str | None:
        chose = bool(options.format), options.compression is not None
        return doubt(self.own.dataset, self.format, self.layout, *chose)

    def caveats(self, columns: list[Column], most_records: int) -> list[str]:
        caveats = self.format.caveats
        return caveats(self.layout.compression, columns, most_records) if caveats else []

    def existing(self, binding: Binding, terms: Terms) -> Existing:
        def is_data(name: str) -> bool:
            return self.format.is_data(self.layout, binding.columns, name)

        return Existing(self.folder, self.own, None if terms.lone else is_data, terms.adding)

    def attach_dataset_files(self, manifest: Manifest, staging: Staging) -> None:
        for name, content in self.format.dataset_files(self.own.dataset, manifest).items():
            staging.attach(name, content)

    def uploads(self, options: Options) -> Uploads:
        if not self.is_remote or options.dry_run:
            return Uploads(0, 0, 0)
        files = self.format.open_files(self.layout)
        return Uploads.within(options.memory, options.shard_size, files)

    def for_writing(self, options: Options) -> Target:
        """Returns a target whose folder keeps to the memory budget, and spools if necessary."""
        spool_dir = options.spool_dir
        if options.dry_run:
            return self
        if isinstance(self.folder, Mount) and self.format.seeks:
            spool = None if spool_dir is None else _spool(spool_dir, self.format)
            return replace(self, folder=Mount(self.folder.path(), seeks=True, spool_dir=spool))
        if not self.is_remote:
            return self
        from recstream._io.remote.bucket import Bucket

        spool = _spool(spool_dir, self.format) if self.format.seeks else None
        uploads = self.uploads(options)
        bucket = Bucket(self.folder.path(), uploads.chunk_size, uploads.streams, spool)
        return replace(self, folder=bucket)

    def spool_dir(self, options: Options) -> Folder | None:
        """Returns the folder for a shuffle's spool file, or None for the staging folder."""
        if not options.shuffle or options.dry_run:
            return None
        if options.spool_dir is not None:
            return LocalFolder(_local_folder(options.spool_dir))
        if not self.folder.checkpoints:
            raise UsageError(
                spelled("{shuffle=True} needs a temporary copy of all records on a local disk; ")
                + spelled("pass {spool_dir} for it")
            )
        return None

    def require_room(self, options: Options) -> None:
        """Checks what a dry run does not: the memory for uploads, and any required `spool_dir`."""
        self.for_writing(options).spool_dir(options)

    def pattern(self, shards: int | None, published: list[str]) -> str:
        """Returns the usual glob, or a narrower one if the usual glob matches other files too."""
        usual = names = self.format.pattern(self.layout, shards)
        if files := [os.path.basename(file) for file in published]:
            there = self.folder.names()
            if (exact := exact_glob(usual, files, there)) != usual:
                with suppress(RecstreamError):  # the extra files may be from later appends
                    now = Manifest.read(self.folder, self.own)
                    grown = [file.name for file in now.with_role(DATA)] if now else []
                    exact = exact_glob(usual, grown, there) if {*files} < {*grown} else exact
            names = exact or usual
        return paths.join(glob.escape(self.folder.path()), names)

    def file_name(self, tag: str, member: str) -> str:
        name = self.format.file_name(self.layout, tag, member)
        if member == INDEX_BESIDE:
            return f"{name}.idx"
        return self.own.index(name) if member == INDEX else name


def resolved(folder: Folder, own: OwnNames, options: Options) -> tuple[Format, Layout]:
    format = options.format or earlier_format(folder, own)
    index, readers = bool(options.index), options.for_readers
    return resolve(own.dataset, format, options.compression, index, readers)


def locate(path: object) -> tuple[Folder, OwnNames]:
    """Returns the folder, as an absolute path that survives `chdir`, and the dataset's names."""
    text = paths.path_text(path)
    parent, name = paths.split(text)
    parent = paths.resolved(parent)
    folder = Mount(parent) if paths.is_on_fuse(parent) else paths.folder_at(parent)
    _check_length(name)
    if name in ("", ".", "..") or folder.is_folder(name):
        raise UsageError(
            f"{printable(text)} is a folder, and the path must name a file or a prefix; "
            f"try {printable(paths.join(text, 'train'))}"
        )
    if folder.is_special(name):
        raise UsageError(f"{printable(text)} is a device or a pipe; name a file")
    return folder, OwnNames(name)


def _spool(given: object, format: Format) -> str:
    if given is None:
        raise UsageError(
            f"{format.name} seeks within a shard, which an object store does not allow; "
            + PASS_A_SPOOL
        )
    return _local_folder(given)


def _local_folder(given: object) -> str:
    if paths.is_url(text := paths.path_text(given)):
        raise UsageError(spelled("{spool_dir} must be a local folder"))
    os.makedirs(text, exist_ok=True)
    return os.path.abspath(text)


def _check_length(name: str, reserved: int = 0) -> None:
    if len(os.fsencode(name)) > (longest := _LONGEST_NAME - reserved):
        raise UsageError(f"the name {preview(name)} is over {longest} bytes; shorten it")
