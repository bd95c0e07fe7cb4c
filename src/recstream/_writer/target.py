"""What a writer's path means: the folder, the format, the compression and the names."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace

from recstream._formats import FORMATS
from recstream._formats.base import INDEX, Format, Layout
from recstream._formats.naming import DEFAULT, foreign_suffixes, split_name
from recstream._io import paths
from recstream._io.folder import Folder
from recstream._io.mount import Mount
from recstream._io.names import OwnNames
from recstream._io.spool import PASS_A_SPOOL
from recstream._message import Option, joined, spelled
from recstream._platform import flaw_of_name
from recstream._wording import preview, printable
from recstream._writer.options import Options, choice
from recstream._writer.sizes import Uploads
from recstream.errors import UsageError

# File systems allow 255 bytes. Finding that out while publishing would cost the whole run.
_LONGEST_NAME = 255 - len("-0000000-of-0000000.idx")
_IDX_FILE = re.compile(r"(.+)-[^-]+[-.]idx[0-9]+-ubyte(\.gz)?")
_NEARLY_A_SUFFIX = re.compile(r".*(?:[.-](?P<idx>idx[0-9]*|ubyte)|\.(?P<hdf5>hdf|hd5|he5))", re.I)


@dataclass(frozen=True)
class Target:
    folder: Folder
    own: OwnNames
    format: Format
    layout: Layout

    @classmethod
    def parse(cls, path: object, format: object, compression: object, index: bool) -> Target:
        folder, name = locate(path)
        if not paths.is_url(folder.path()) and (flaw := flaw_of_name(name)):
            raise UsageError(f"{flaw}; choose another name than {preview(name)}")
        _refuse_idx_file(name)
        implied, stem, suffix = split_name(name)
        if not (format or implied) and (near := _NEARLY_A_SUFFIX.fullmatch(stem)):
            raise UsageError(
                f"{printable(name)} would be written as TFRecord, which its name does not "
                "suggest; pass "
                + _set("format", near.lastgroup)
                + spelled(', or {format="tfrecord"}')
            )
        chosen = FORMATS[choice("format", format or implied or DEFAULT, FORMATS)]
        if implied not in (None, chosen.name):
            raise UsageError(
                _set("format", chosen.name) + f" contradicts the suffix {suffix}; drop one"
            )
        codec = _compression(compression, suffix, chosen)
        if suffix.lower().endswith(".gz") and chosen.name != "tfrecord":
            raise UsageError(
                spelled(
                    'only a TFRecord path ends in .gz; drop that, and pass {compression="gzip"}'
                )
            )
        if index and (codec or not chosen.indexed):
            raise UsageError(
                spelled("DALI indexes only plain files of TFRecord; drop {index=True}")
            )
        _check_length(name, chosen.longest_part)
        return cls(folder, OwnNames(name), chosen, Layout(stem, suffix, codec, bool(index)))

    @property
    def path(self) -> str:
        """For messages."""
        return printable(self.folder.path(self.own.dataset))

    @property
    def is_remote(self) -> bool:
        return paths.is_url(self.folder.path())

    def doubt(self, chose_format: bool, chose_compression: bool) -> str | None:
        """A warning, if the name promises a format or a compression that nobody chose against."""
        format, compression = foreign_suffixes(self.own.dataset)
        claims, options = [], []
        if format and not chose_format:
            claims.append(format)
            options.append(_set("format", self.format.name))
        if compression and not chose_compression:
            claims.append(compression)
            options.append(_set("compression", self.layout.compression or "none"))
        if not claims:
            return None
        return (
            f"its name says {''.join(claims)}, but it is written as {self.format.name} with "
            f"{self.layout.compression or 'no'} compression; choose another name, or pass "
            + joined(" and ", options)
            + " if that is intended"
        )

    def uploads(self, options: Options) -> Uploads:
        if not self.is_remote or options.dry_run:
            return Uploads(0, 0)
        return Uploads.within(options.memory, options.sharding.shard_size, 1 + self.layout.index)

    def for_writing(self, options: Options, spool_dir: object) -> Target:
        """With a folder that keeps within the budget, and spools if the format needs that."""
        if options.dry_run:
            return self
        if isinstance(self.folder, Mount) and self.format.seeks:
            spool = None if spool_dir is None else _spool(spool_dir, self.format)
            return replace(self, folder=Mount(self.folder.path(), seeks=True, spool_dir=spool))
        if not self.is_remote:
            return self
        from recstream._io.remote.bucket import Bucket

        spool = _spool(spool_dir, self.format) if self.format.seeks else None
        bucket = Bucket(self.folder.path(), self.uploads(options).part_size, spool)
        return replace(self, folder=bucket)

    def file_name(self, tag: str, part: str) -> str:
        name = self.format.file_name(self.layout, tag, part)
        return self.own.index(name) if part == INDEX else name


def locate(path: object) -> tuple[Folder, str]:
    """The folder, fixed against a later `chdir`, and the name in it."""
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
    return folder, name


def _set(option: str, value: object) -> Option:
    return Option(option, f'"{value}"')


def _spool(given: object, format: Format) -> str:
    if given is None:
        raise UsageError(
            f"{format.name} goes back to change a shard, which a store does not allow; "
            + PASS_A_SPOOL
        )
    if paths.is_url(text := paths.path_text(given)):
        raise UsageError(spelled("{spool_dir} must be a local folder"))
    os.makedirs(text, exist_ok=True)
    return os.path.abspath(text)


def _check_length(name: str, reserved: int = 0) -> None:
    if len(os.fsencode(name)) > (longest := _LONGEST_NAME - reserved):
        raise UsageError(f"the name {preview(name)} is over {longest} bytes; shorten it")


def _refuse_idx_file(name: str) -> None:
    if match := _IDX_FILE.fullmatch(name):
        raise UsageError(
            f"{printable(name)} names one IDX file, and there is one for each field; "
            f"give the prefix, {printable(match[1])}, and " + _set("format", "idx")
        )


def _compression(given: object, suffix: str, format: Format) -> str | None:
    implied = "gzip" if suffix.lower().endswith(".gz") else None
    if given is None:
        return implied
    codec = choice("compression", given or "none", [*format.compressions, "none"])
    if implied not in (None, codec):
        raise UsageError(_set("compression", codec) + f" contradicts the suffix {suffix}; drop one")
    return None if codec == "none" else codec
