"""One HDF5 file, accessed through the child process: its survey, and its faults as errors."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from recstream._commit.manifest import DATA
from recstream._formats.hdf5 import child, wire
from recstream._formats.hdf5.protocol import CURE, Fault, Survey
from recstream._formats.hdf5.superblock import read_superblock
from recstream._formats.reading import Stored
from recstream._io.paths import is_url
from recstream._problem import Problem
from recstream._wording import counted
from recstream.errors import CorruptDataError


class HDF5File:
    def __init__(self, stored: Stored) -> None:
        self.path = stored.files[DATA]
        self.source = stored.pinned(DATA)
        self._stored = stored
        self._surveyed: Survey | None = None  # threads that race to set this compute the same value

    def survey(self, thorough: bool = False) -> Survey:
        """Raises `CorruptDataError` for damage, but not for a file that is merely not a table."""
        if compression := self._stored.compression:
            reason = f"it is HDF5 inside {compression}, which is not supported; unzip it first"
            return Survey(0, (), {}, refusal=reason)
        if self._surveyed is None or thorough:
            try:
                self._confirm_ends()
                choice = self._stored.group, self._stored.fields
                self._surveyed = self.ask("survey", thorough, *choice)
            except Fault as fault:
                raise self.damage(fault) from None
        assert self._surveyed is not None
        return self._surveyed

    def ask(self, job: str, *arguments: object) -> Any:
        if is_url(self.path):
            with self.source.open() as file:
                remote = wire.RemotePath(self.path)
                remote.identity = self.source.identity or (file.size, None)
                return child.ask(job, remote, *arguments, file=file)
        try:
            return child.ask(job, self.path, *arguments)
        finally:  # the result or error is valid only if the file has not been replaced
            self.source.open().close()

    def damage(self, fault: Fault) -> CorruptDataError:
        offset = fault.offset
        if fault.info and fault.row is not None:
            with suppress(Fault):
                offset = self.ask("offset_of", fault.info, fault.row)
        return CorruptDataError(Problem(fault.reason, self.path, fault.row, offset))

    def _confirm_ends(self) -> None:
        """Raises for files that the library would reject obscurely, or open though unfinished."""
        with self.source.open() as file:
            superblock, size = read_superblock(file), file.size
        if superblock is None:
            what = "it has no HDF5 signature" if size else "it is empty"
            raise Fault(f"{what}; {CURE}", offset=0)
        if superblock.unclosed:
            way = "`h5clear -s`" if superblock.version >= 3 else 'h5py.File(path, "r+").close()'
            raise Fault(
                "it was never closed, so its writer was killed or is still running; write it "
                f"again or, to read what was flushed, clear its open flag with {way}"
            )
        if size < superblock.file_size:
            row = None
            with suppress(Fault):
                row = self.ask("first_lost", superblock.file_size)
            lost = counted(superblock.file_size - size, "byte")
            raise Fault(f"it is cut short by {lost}; {CURE}", row, offset=size)
