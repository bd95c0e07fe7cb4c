"""The files of a table. Each can be read any number of times, even if it is a pipe or a URL."""

from __future__ import annotations

import errno
import glob
import hashlib
import io
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from recstream import _platform
from recstream._io import paths
from recstream._io.source import PinnedFile
from recstream.convert._engine import Output
from recstream.convert._files.paths import PathLike, absolute, one_or_more
from recstream.convert._files.span import Span
from recstream.convert._files.stamps import Stamps
from recstream.convert._table.reading import web
from recstream.errors import SourceError, UsageError

STDIN = "-"

_PIECE = 1 << 20
_CODECS = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
}
_CODEC_SUFFIX = re.compile(r"\.(gz|gzip|zst|zstd|bz2)\Z")


class TableFile:
    """One file of a table. `path` names it in messages, and `stored` opens its raw bytes."""

    def __init__(self, path: str, stored: Callable[[], IO[bytes]], is_local: bool) -> None:
        self.path, self.stored, self.is_local = path, stored, is_local
        self.name = paths.split(path)[1]
        self.suffix = Path(_CODEC_SUFFIX.sub("", self.name.lower())).suffix
        self.stamps = Stamps(int(is_local), lambda _: path)
        with stored() as file:
            start, self.size = file.read(16), file.seek(0, os.SEEK_END)
        self.codec = next((name for name, sign in _CODECS.items() if re.match(sign, start)), None)
        # Opens the uncompressed content as a seekable file.
        self.content = None if self.codec else stored

    def open(self) -> IO[bytes]:
        return self.content() if self.content else io.BufferedReader(_Inflated(self))

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the file's raw bytes, before decompression."""
        digest = hashlib.sha256()
        with self.stamps.unchanged(), self.stored() as file:
            while piece := file.read(_PIECE):
                digest.update(piece)
        return digest.hexdigest()


class Files(ExitStack):
    """Opens the files of a table.

    Sources that are slow or impossible to read twice are copied into one temporary file, which is
    removed when the context exits.
    """

    def __init__(self, out: Output) -> None:
        super().__init__()
        self._out = out

    def at(self, src: PathLike | Iterable[PathLike]) -> list[TableFile]:
        places = [place for given in one_or_more(src) for place in _places(given)]
        if not places:
            raise UsageError("src is empty; give the path of a table")
        return list(map(self._file, dict.fromkeys(places)))

    def let_seek(self, file: TableFile) -> None:
        if not file.content:
            with file.stamps.unchanged(), file.open() as content:
                file.content = self._copied(partial(shutil.copyfileobj, content))

    def _file(self, place: str) -> TableFile:
        if place == STDIN:
            copy = self._copied(partial(shutil.copyfileobj, sys.stdin.buffer))
            return _named_by_content(TableFile("standard input", copy, is_local=False))
        if web.is_url(place):
            return TableFile(web.shown(place), self._copied(partial(web.fetch, place)), False)
        if paths.is_url(place):
            return TableFile(place, self._copied(partial(_download, place)), is_local=False)
        if os.path.isfile(place):
            return TableFile(place, lambda: open(place, "rb"), is_local=True)
        with open(place, "rb") as pipe:
            copy = self._copied(partial(shutil.copyfileobj, pipe))
        return _named_by_content(TableFile(place, copy, is_local=False))

    @cached_property
    def _scratch(self) -> IO[bytes]:
        return self.enter_context(self._out.scratch_file(anywhere=True))

    def _copied(self, write_to: Callable[[IO[bytes]], object]) -> Callable[[], IO[bytes]]:
        scratch = self._scratch
        start = scratch.seek(0, os.SEEK_END)
        write_to(scratch)
        scratch.flush()
        size = scratch.tell() - start

        def read(offset: int, most: int) -> bytes:
            return _platform.pread(scratch.fileno(), most, start + offset)

        return lambda: io.BufferedReader(Span(read, size))


@contextmanager
def unchanged(files: Iterable[TableFile]) -> Iterator[None]:
    with ExitStack() as stack:
        for file in files:
            stack.enter_context(file.stamps.unchanged())
        yield


def _places(given: PathLike) -> list[str]:
    if isinstance(given, str) and (given == STDIN or web.is_url(given)):
        return [given]
    text = paths.path_text(given)
    is_url = paths.is_url(text)
    place = text if is_url else str(absolute(text))
    if glob.has_magic(text) and not (paths.is_file(place) if is_url else os.path.lexists(place)):
        if not (found := paths.files_matching(text)):
            raise FileNotFoundError(errno.ENOENT, "No file matches", place)
        return found if is_url else [str(absolute(file)) for file in found]
    if paths.is_folder(place):
        example = paths.join(place, "*.parquet")
        raise SourceError(f"{place} is a folder; give its tables, or a glob such as '{example}'")
    return [place]


def _named_by_content(file: TableFile) -> TableFile:
    """Names piped input by its digest, because an append recognises files by their names."""
    file.name = f"stdin-{file.digest[:16]}"
    return file


def _download(url: str, target: IO[bytes]) -> None:
    with PinnedFile(url).open() as file:
        for offset in range(0, file.size, _PIECE):
            target.write(file.read_at(offset, _PIECE))


class _Inflated(io.RawIOBase):
    def __init__(self, file: TableFile) -> None:
        self._file = file
        self._stream = pa.CompressedInputStream(file.stored(), file.codec)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._stream.readinto(buffer))
        except OSError as error:
            if error.errno:
                raise
            raise SourceError(
                f"{self._file.path} is damaged or cut short ({error}); fetch it again"
            ) from None

    def close(self) -> None:
        self._stream.close()
        super().close()
