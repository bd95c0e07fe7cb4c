"""The child process's main loop, which answers one request at a time."""

from __future__ import annotations

import os
import selectors
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from recstream import _platform
from recstream._formats.hdf5 import wire
from recstream._formats.hdf5.library import (
    blocks,
    files,
    layouts,
    limits,
    places,
    raw,
    survey,
    sweep,
)
from recstream._formats.hdf5.library.failures import translated

JOBS: dict[str, Callable[..., Any]] = {
    "survey": survey.survey,
    "first_lost": survey.first_lost,
    "block": blocks.block,
    "layout": layouts.layout,
    "objects": sweep.objects,
    "sweep": sweep.sweep,
    "rows_in": places.rows_in,
    "offset_of": places.offset_of,
}
_IDLE_SECONDS = 1.0
_MOST_LEAKED = 32 * 2**20


def serve() -> None:
    connection = raw.parent = _platform.connection_to_parent()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**20)
    requests = selectors.DefaultSelector()
    requests.register(connection, selectors.EVENT_READ)
    _platform.prepare_child()
    os.dup2(1, 2)  # both are now the null device; only start-up errors are worth showing
    with suppress(EOFError, OSError):
        wire.send(connection, wire.encode(None))
        # A failed read leaks what it had allocated. The parent replaces a process that has ended.
        leaked = 0
        while leaked < _MOST_LEAKED:
            if not requests.select(_IDLE_SECONDS):
                files.close_all()
                _platform.limit_time(0)
            leaked += _answer(connection)
    os._exit(0)  # the library's own clean-up can crash or hang too


def _answer(connection: socket.socket) -> int:
    """Answers one request. Returns the number of bytes by which a failure grew this process."""
    job, path, arguments, limits.seconds = wire.receive(connection)
    limits.allow_time()
    before = _platform.address_space()
    try:
        reply = wire.encode((JOBS[job](path, *arguments), None))
    except Exception as error:
        reply = wire.encode((None, translated(error, path)))
    else:
        wire.send(connection, reply)
        return 0
    wire.send(connection, reply)
    return max(0, _platform.address_space() - before)
