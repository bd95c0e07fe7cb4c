"""Reads a file's bytes from the disk or, for an object store, through the parent process."""

from __future__ import annotations

import io
import os
import socket
from typing import Any

import numpy as np

from recstream import _platform
from recstream._formats.hdf5 import wire

parent: socket.socket | None = None  # the connection to the parent process


def size_of(path: str) -> int:
    return path.identity[0] if isinstance(path, wire.RemotePath) else os.path.getsize(path)


def read_at(path: str, offset: int, size: int) -> bytes:
    if isinstance(path, wire.RemotePath):
        assert parent is not None
        wire.send(parent, wire.encode(range(offset, offset + size)))
        data: bytes = wire.receive(parent)
        return data
    with open(path, "rb", opener=_platform.open) as file:
        file.seek(offset)
        return file.read(size)


class Padded(io.RawIOBase):
    """A file of `size` bytes for h5py, padded with zeros beyond the end of the real file."""

    def __init__(self, path: str, size: int) -> None:
        self._path = path
        self._size = size
        self._position = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        view = np.frombuffer(buffer, np.uint8)
        data = read_at(self._path, self._position, len(view))
        view[: len(data)] = np.frombuffer(data, np.uint8)
        view[len(data) :] = 0
        self._position += len(view)
        return len(view)
