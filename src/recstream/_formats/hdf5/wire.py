"""Sends messages between the reader and its child process, without copying large arrays.

Each side pickles only values that it has built itself: numbers, text, and arrays of plain types.
"""

from __future__ import annotations

import pickle
import socket
import struct
from typing import Any

import numpy as np

_HEAD = struct.Struct("2Q")  # the size of the pickle, and the number of buffers after it
_SMALLEST_BUFFER = 16 * 1024

Packet = list[bytes | memoryview]


class RemotePath(str):
    """The URL of an object. The child has neither the credentials nor the memory for a client."""

    identity: tuple[int, object]


def connected_pair() -> tuple[socket.socket, socket.socket]:
    ends = socket.socketpair()
    for end in ends:
        end.setblocking(True)  # regardless of the program's default timeout
        if end.family == socket.AF_INET:  # on systems without Unix sockets
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return ends


def encode(value: object) -> Packet:
    buffers: list[memoryview] = []

    def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _SMALLEST_BUFFER:
            return True
        buffers.append(buffer.raw())
        return False

    data = pickle.dumps(value, 5, buffer_callback=stays_in_pickle)
    sizes = struct.pack(f"{len(buffers)}Q", *map(len, buffers))
    return [_HEAD.pack(len(data), len(buffers)) + sizes + data, *buffers]


def send(connection: socket.socket, message: Packet) -> None:
    for piece in message:
        connection.sendall(piece)


def receive(connection: socket.socket) -> Any:
    """Raises `EOFError` if the other side has closed the connection."""
    size, count = _HEAD.unpack(_exactly(connection, _HEAD.size))
    data = _exactly(connection, 8 * count + size)
    buffers = [_exactly(connection, length) for length in struct.unpack_from(f"{count}Q", data)]
    return pickle.loads(data[8 * count :], buffers=buffers)


def _exactly(connection: socket.socket, size: int) -> memoryview:
    rest = whole = np.empty(size, np.uint8).data
    while rest:
        if not (count := connection.recv_into(rest, 0, socket.MSG_WAITALL)):
            raise EOFError
        rest = rest[count:]
    return whole
