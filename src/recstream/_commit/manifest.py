"""The manifest, which marks a dataset as complete and lists its files."""

from __future__ import annotations

import io
import json
from collections import Counter
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from recstream._commit.stored import dump, load
from recstream._core.crc import crc32c
from recstream._io.folder import Folder
from recstream._io.json_text import pieces
from recstream._io.names import OwnNames
from recstream._io.sink import Staged
from recstream._wording import printable
from recstream.errors import CorruptDataError, VersionError

# Applies to both the manifest and the journal. A file that an older release can use is marked as
# version 1.
FORMAT_VERSION = 2
# The roles of files.
DATA, INDEX, REJECTS, ATTACHMENT, INPUTS = "data", "index", "rejects", "attachment", "inputs"
INDEX_BESIDE = "index.beside"  # a member of a shard, with the role `INDEX`
SHARD_SIZES = ("shard_size", "shard_records")  # the options that an append inherits
SHARD_OPTIONS = (*SHARD_SIZES, "shards")

_OF_VERSION_2 = ("additions", "intent")  # keys that need version 2; "intent" is in receipts
_SMALL = 1 << 20  # bytes; encoding a smaller manifest in pieces saves too little memory
_READABLE = json.JSONEncoder(indent=1)
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


@dataclass(frozen=True)
class Settings:
    """Everything that determines a dataset's bytes, apart from the inputs."""

    format: str
    compression: str | None
    schema: list[dict[str, Any]] | None
    metadata: dict[str, Any] | None
    # The sharding options and `index`, plus `seed`, `for_readers` and the format's `version` if
    # used.
    options: dict[str, Any]

    @property
    def is_sound(self) -> bool:
        numbers = (self.options[key] for key in (*SHARD_OPTIONS, "total"))
        readers, seed = self.options.get("for_readers", []), self.options.get("seed", 0)
        return (
            all(number is None or (type(number) is int and number >= 0) for number in numbers)
            and "index" in self.options
            and (type(seed), type(readers)) == (int, list)
            and all(isinstance(reader, str) for reader in readers)
            and all(isinstance(entry["name"], str) for entry in self.schema or ())
            and isinstance(self.version, int)
        )

    @property
    def readers(self) -> list[str]:
        return list(self.options.get("for_readers") or ())

    @property
    def version(self) -> int:
        """The earliest format version whose readers support this format, schema and options."""
        stated = (each.get("version", 1) for each in [self.options, *(self.schema or ())])
        return max(2 if self.readers else 1, *stated)


@dataclass(frozen=True)
class Counts:
    inputs: int = 0
    records: int = 0
    rejected: int = 0
    filtered: int = 0
    converted: int = 0
    conversions: dict[str, int] = field(default_factory=dict)

    @classmethod
    def sum(cls, all_: list[Counts]) -> Counts:
        conversions = sum((Counter(each.conversions) for each in all_), Counter[str]())
        names = (member.name for member in fields(cls) if member.name != "conversions")
        numbers = {name: sum(getattr(each, name) for each in all_) for name in names}
        return cls(**numbers, conversions=dict(sorted(conversions.items())))


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A file in the manifest. `shard` and `records` apply only to data and index files."""

    optional_keys = True

    name: str
    role: str
    shard: int = -1
    records: int = -1
    borrowed: bool = False  # true for an attachment that the user had already put in the folder
    size: int
    crc32c: int
    prefix_crcs: str = ""  # as in `Checksum`

    @classmethod
    def of(cls, staged: Staged, name: str, role: str) -> Entry:
        return cls(**{**vars(staged), "name": name}, role=role)


@dataclass(frozen=True)
class MergedPart:
    """The manifest's record of a part, which lets a resume of that part see that it is done."""

    options: dict[str, Any]
    counts: Counts
    encoded_crc32c: int | None
    shard_count: int

    def is_of(self, receipt: Manifest) -> bool:
        return (self.counts, self.encoded_crc32c) == (receipt.counts, receipt.encoded_crc32c)


@dataclass(frozen=True)
class Intent:
    """Identifies an append. The default value is an unnamed run that creates a dataset."""

    id: str | None = None
    base: int | None = None  # the checksum of the manifest that it appends to


@dataclass(frozen=True)
class Addition:
    """The manifest's record of an append, which lets a repeat see that it is done."""

    intent: Intent
    start: int  # the position of its first input, among all of the dataset's inputs
    counts: Counts
    encoded_crc32c: int | None
    parts: list[MergedPart] | None


@dataclass(frozen=True)
class Manifest:
    optional_keys = True
    settings: Settings
    counts: Counts
    encoded_crc32c: int | None  # of all records
    files: list[Entry]
    parts: list[MergedPart] | None = None
    additions: list[Addition] | None = None

    @property
    def is_sound(self) -> bool:
        return sum(files[0].records for files in self.shards()) == self.counts.records

    @property
    def is_sharded(self) -> bool:
        """Whether the file names contain shard numbers."""
        return bool(self.parts) or any(map(self.settings.options.get, SHARD_OPTIONS))

    def merged(self, intent: Intent | None) -> tuple[list[MergedPart], int]:
        """Returns an append's parts and first input position. None selects the first write."""
        if intent is None:
            return self.parts or [], 0
        found = (each for each in self.additions or () if each.intent == intent)
        return next(((each.parts or [], each.start) for each in found), ([], 0))

    def with_role(self, *roles: str) -> list[Entry]:
        return [file for file in self.files if file.role in roles]

    def shards(self) -> list[list[Entry]]:
        """Returns the data files of each shard."""
        shards: dict[int, list[Entry]] = {}
        for file in self.with_role(DATA):
            shards.setdefault(file.shard, []).append(file)
        return list(shards.values())

    def encode(self) -> bytes:
        contents = dump(replace(self, files=[]))
        contents["files"] = [dump(file, sparse=True) for file in self.files]
        for key in ("parts", *_OF_VERSION_2):
            if not contents.get(key):
                contents.pop(key, None)
        version = max(self.settings.version, 2 if contents.keys() & _OF_VERSION_2 else 1)
        return _encode({"format_version": version, **contents.pop("settings"), **contents})

    @classmethod
    def decode(cls: type[M], data: bytes, own: OwnNames, path: str) -> M:
        try:
            contents = json.loads(data)
            if (version := contents["format_version"]) <= FORMAT_VERSION:
                is_unchanged = contents.pop("checksum") == _checksum(contents, len(data) < _SMALL)
                manifest = load(cls, {**contents, "settings": contents})
                if is_unchanged and all(own.may_list(file.name) for file in manifest.files):
                    return manifest
        except (ValueError, TypeError, LookupError, RecursionError):
            version = FORMAT_VERSION
        check_version(version, path)
        raise CorruptDataError(
            f"{printable(path)} is damaged or was edited; restore it, or remove it to read the "
            "files without checking that they are complete"
        )

    @classmethod
    def read(cls: type[M], folder: Folder, own: OwnNames, name: str | None = None) -> M | None:
        """Reads the dataset's manifest, or the file `name`. Returns None if the file is missing."""
        data = folder.read(name := name or own.manifest)
        return None if data is None else cls.decode(data, own, folder.path(name))


M = TypeVar("M", bound=Manifest)


def role_of(member: str) -> str:
    return INDEX if member in (INDEX, INDEX_BESIDE) else DATA


def is_as_encoded(data: bytes) -> bool:
    """Whether the bytes are exactly as encoded. This detects even a change of white space."""
    try:
        contents = json.loads(data)
        del contents["checksum"]
    except (ValueError, LookupError, TypeError):
        return False
    return data == _encode(contents)


def check_version(version: int, path: str) -> None:
    if version > FORMAT_VERSION:
        raise VersionError(
            f"{printable(path)} has format version {version}, and this recstream knows only "
            f"up to {FORMAT_VERSION}; upgrade recstream"
        )


def _encode(contents: dict[str, Any]) -> bytes:
    text = io.BytesIO()
    text.writelines(pieces({**contents, "checksum": _checksum(contents)}, _READABLE))
    text.write(b"\n")
    return text.getvalue()


def _checksum(contents: dict[str, Any], is_small: bool = False) -> int:
    """Returns the checksum of the manifest's contents, independent of their formatting."""
    crc = 0
    for piece in (
        [_CANONICAL.encode(contents).encode()] if is_small else pieces(contents, _CANONICAL)
    ):
        crc = crc32c(piece, crc)
    return crc
