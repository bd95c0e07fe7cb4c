"""How invalid values are reported, and how a failure is annotated on its way to the caller."""

from __future__ import annotations

import errno
import traceback
from collections.abc import Collection

from recstream._message import Changed, Option, has, message_of, plain, reword
from recstream._wording import preview, shortened, suggestion
from recstream.errors import RecordError, RecstreamError, SourceError, UsageError

_MACHINE_ERRNOS = frozenset(
    getattr(errno, name)
    for name in ("ENOSPC", "EDQUOT", "EMFILE", "ENFILE", "ENOMEM", "EIO", "ESTALE", "ETIMEDOUT")
    if hasattr(errno, name)
)


# The errors that the command line rewords, in addition to our own errors and `OSError`.
_REPORTED = (KeyboardInterrupt, MemoryError, ImportError, RuntimeError)


class BadValue(Exception):
    """An invalid value. The writer, which knows the input's position, makes it a `RecordError`."""

    def __init__(self, reason: str, field: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.field = field
        self.source: str | None = None
        self.late = False  # detected in the call, but ends the run like a worker's error

    def at(self, position: int) -> RecordError:
        error = RecordError(self.reason, position, self.field, self.source)
        error.__cause__ = self.__cause__
        return error

    def detached(self) -> BadValue:
        """Returns a copy without a traceback.

        The traceback's frames would keep the record alive, outside the memory budget.
        """
        traceback.clear_frames(self.__traceback__)
        bare = BadValue(shortened(self.reason), shortened(self.field))
        bare.source = shortened(self.source)
        return bare


class NeedsPool(Exception):
    """The core cannot encode a field's value as it is, so the record needs the thread pool."""


def choice(option: str, given: object, choices: Collection[str]) -> str:
    """Returns the entry of `choices` that matches `given` in any case, or raises `UsageError`."""
    if isinstance(given, str) and given.lower() in choices:
        return given.lower()
    listed = ", ".join(f'"{choice}"' for choice in choices)
    near = suggestion(given, choices) if isinstance(given, str) else ""
    raise UsageError(Option(option) + f" cannot be {preview(given)}{near}; choose from {listed}")


def machine_failure(error: BaseException) -> BaseException | None:
    """Returns the error, or its cause, if it shows a failing machine or a changing source.

    Neither of these is a bad record, so neither is ever skipped.
    """
    # Causes are not checked for `ImportError`, because an entire job may run inside the `except
    # ImportError` block of an optional package.
    if isinstance(error, ImportError) or (isinstance(error, SourceError) and has(error, Changed)):
        return error
    seen = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        if isinstance(link, (MemoryError, TimeoutError)):
            return link
        if isinstance(link, OSError) and link.errno in _MACHINE_ERRNOS:
            return link
        seen.add(id(link))
        link = link.__cause__ or link.__context__
    return None


class naming:
    """Sets the file name on an `OSError`, since an error from a file descriptor has none."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            error.filename = self._path


def annotate(error: BaseException, note: str) -> None:
    """Appends `note` to the message of an `OSError` or our own error, else to the traceback."""
    if isinstance(error, OSError) and error.strerror:
        reword(error, message_of(error) + " (" + note + ")")
    elif isinstance(error, RecstreamError):
        reword(error, message_of(error) + ". " + note)
    else:  # a user's error must unpickle without recstream, so it gets plain text
        text = plain(error, note) if isinstance(error, _REPORTED) else str(note)
        error.__dict__.setdefault("__notes__", []).append(text)
