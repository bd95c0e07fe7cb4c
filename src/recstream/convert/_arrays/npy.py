"""Locates the arrays of .npy and .npz files as byte ranges. Nothing is ever unpickled."""

from __future__ import annotations

import math
import struct
import sys
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from recstream.convert._files.digests import sampled_digest
from recstream.convert._files.stamps import Stamps
from recstream.errors import SourceError

_ZIP_MAGIC = b"PK"
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field
_ENCRYPTED = 1
_LONGEST_HEADER = 1 << 20
_ZIP_ERRORS: list[type[Exception]] = [zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError]
# zipfile lets each decompressor's own error through. Python may be built without these two.
with suppress(ImportError):
    from lzma import LZMAError

    _ZIP_ERRORS.append(LZMAError)
if sys.version_info >= (3, 14):
    with suppress(ImportError):
        from compression.zstd import ZstdError

        _ZIP_ERRORS.append(ZstdError)


@dataclass(frozen=True)
class Npy:
    """An array's header, and the location of its values."""

    name: str
    path: Path
    member: zipfile.ZipInfo | None
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    fortran: bool  # whether the values are stored column by column
    header_size: int
    stamps: Stamps  # the file's stamp, taken before the header was read

    @property
    def place(self) -> str:
        return _place(self.path, self.member)

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def compressed(self) -> bool:
        return self.member is not None and self.member.compress_type != zipfile.ZIP_STORED

    def digest(self) -> str:
        return f"{self.member.CRC:08x}" if self.member else sampled_digest(self.path)

    def offset(self) -> int:
        """Returns the file offset of the values. The array must not be compressed."""
        if self.member is None:
            return self.header_size
        with self.path.open("rb") as file:
            file.seek(self.member.header_offset)
            lengths: tuple[int, int] = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
            return file.tell() + sum(lengths) + self.header_size

    def pieces(self, size: int) -> Generator[bytes, None, None]:
        """Yields the values, `size` bytes at a time. An .npz member's CRC is checked at the end."""
        with _opened(self.path, self.member) as file:
            file.read(self.header_size)
            for start in range(0, self.size, size):
                wanted = min(size, self.size - start)
                if len(piece := file.read(wanted)) < wanted:
                    raise cut_short(self.place)
                yield piece


def arrays_in(path: Path) -> tuple[list[Npy], list[str]]:
    """Returns the arrays of an .npy or .npz file, and the names of an .npz's other members.

    The file's content, not its name, determines which kind it is.
    """
    if not path.is_file() and path.exists():
        raise SourceError(f"{path} is a device or a pipe; save it to a file first")
    with (stamps := Stamps.of(path)).unchanged():
        with path.open("rb") as file:
            if file.read(len(_ZIP_MAGIC)) != _ZIP_MAGIC:
                return [_described(path, None, stamps)], []
        with _blaming(str(path)), zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
        arrays = [_described(path, member, stamps) for member in members if is_npy(member.filename)]
    return arrays, [member.filename for member in members if not is_npy(member.filename)]


def is_npy(name: str) -> bool:
    return name.lower().endswith(".npy") and not name.rpartition("/")[2].startswith(".")


def cut_short(place: str) -> SourceError:
    return SourceError(f"{place} is truncated: it is shorter than its header says; restore it")


def _described(path: Path, member: zipfile.ZipInfo | None, stamps: Stamps) -> Npy:
    place, npy = _place(path, member), np.lib.format
    if member and member.flag_bits & _ENCRYPTED:
        raise SourceError(f"{place} is encrypted; unzip it first")
    with _opened(path, member) as file:
        try:
            is_first = npy.read_magic(file) == (1, 0)
            # NumPy also rejects a long header, but only after reading all of it.
            if not is_first and int.from_bytes(file.read(4), "little") > _LONGEST_HEADER:
                raise ValueError
            file.seek(npy.MAGIC_LEN)
            read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            shape, fortran, dtype = read_header(file)
            if min(shape, default=0) < 0:
                raise ValueError
        except (ValueError, TypeError, SyntaxError, TokenError, RecursionError, MemoryError):
            # Python's parser raises the last two for deep nesting.
            raise SourceError(
                f"{place} is not an array as numpy.save writes it, or its header is damaged"
            ) from None
        header_size = file.tell()
    name = member.filename[: -len(".npy")] if member else path.stem
    fortran = fortran and sum(length > 1 for length in shape) > 1
    array = Npy(name, path, member, dtype, shape, fortran, header_size, stamps)
    size = member.file_size if member else path.stat().st_size
    if not dtype.hasobject and size < header_size + array.size:
        raise cut_short(place)
    return array


def _place(path: Path, member: zipfile.ZipInfo | None) -> str:
    return f"{member.filename} in {path}" if member else str(path)


@contextmanager
def _opened(path: Path, member: zipfile.ZipInfo | None) -> Iterator[IO[bytes]]:
    with _blaming(_place(path, member)), ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if member:
            file = stack.enter_context(stack.enter_context(zipfile.ZipFile(file)).open(member))
        yield file


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_from_bz2 = type(error) is OSError and error.errno is None
        if not (is_from_bz2 or isinstance(error, tuple(_ZIP_ERRORS))):
            raise
        reason = str(error) or "it ends early"
        raise SourceError(f"{place} cannot be unzipped ({reason}); restore it") from error
