"""Where a conversion writes: a local path, or a URL."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import IO

from recstream._io import paths
from recstream._message import spelled
from recstream.convert._files.paths import PathLike
from recstream.errors import UsageError

FINDINGS = "findings"


def findings_prefix(dataset: str) -> str:
    """Returns the common prefix of a dataset's findings files. Each part has its own file."""
    return f"_{dataset}.{FINDINGS}."


class Output:
    """A converter's `out`. `local` is None for a URL."""

    def __init__(self, out: PathLike, spool_dir: PathLike | None = None) -> None:
        self.given = text = paths.path_text(out)
        self.local = None if paths.is_url(text) else Path(text).absolute()
        self.path = str(self.local or text)
        self.folder, self.name = paths.split(self.path)
        self.suffix = Path(self.name).suffix
        self._spool_dir = spool_dir

    def __fspath__(self) -> str:
        return self.path

    def real_folder(self) -> str:
        """Returns the folder with symbolic links resolved, as the writer reports it."""
        return paths.resolved(self.folder)

    def beside(self, name: str) -> str:
        """Returns the path of another file in `real_folder`."""
        return paths.join(self.real_folder(), name)

    def is_below(self, folder: Path) -> bool:
        return self.local is not None and folder.resolve() in self.local.resolve().parents

    def free_space(self) -> int | None:
        return shutil.disk_usage(_nearest_folder(self.local)).free if self.local else None

    def scratch_file(self, anywhere: bool = False) -> IO[bytes]:
        """Opens a temporary file on the output's disk, or in `spool_dir`.

        The file has no name, so even a killed process leaves nothing behind. If neither place is
        usable and `anywhere` is true, the file goes in the system's temporary folder.
        """
        on_fuse = paths.is_on_fuse(self.real_folder())
        if self._spool_dir is not None and (self.local is None or on_fuse):
            return _nameless_file(Path(self._spool_dir, "_").expanduser().absolute())
        if self.local is None or (on_fuse and not _reads_back(self.local)):
            if anywhere:
                return tempfile.TemporaryFile(prefix="_recstream.")
            cure = spelled("pass {spool_dir} for it")
            raise UsageError("this source needs a temporary copy on a local disk; " + cure)
        return _nameless_file(self.local)


def _nameless_file(beside: Path) -> IO[bytes]:
    return tempfile.TemporaryFile(prefix="_recstream.", dir=_nearest_folder(beside))


def _reads_back(beside: Path) -> bool:
    """Returns whether a file there can be read while it is written.

    Some bucket mounts forbid it.
    """
    folder = _nearest_folder(beside)
    try:
        with tempfile.NamedTemporaryFile(buffering=0, prefix="_recstream.", dir=folder) as file:
            file.write(b"\n")
            file.seek(0)
            file.write(b"\0")
            file.seek(0)
            return file.read() == b"\0"
    except OSError:
        return False


def _nearest_folder(path: Path) -> Path:
    return next(folder for folder in path.parents if folder.is_dir())
