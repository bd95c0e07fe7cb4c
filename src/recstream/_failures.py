"""How values are refused, and what becomes of a failure on its way to the caller."""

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


# Besides our own and `OSError`, the errors that the command line reports in its own terms.
_REPORTED = (KeyboardInterrupt, MemoryError, ImportError, RuntimeError)


class BadValue(Exception):
    """A refusal on its way to the writer, which knows the position and makes a `RecordError`."""

    def __init__(self, reason: str, field: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.field = field
        self.source: str | None = None
        self.late = False  # found in the call, but of a kind that ends the run

    def at(self, position: int) -> RecordError:
        error = RecordError(self.reason, position, self.field, self.source)
        error.__cause__ = self.__cause__
        return error

    def detached(self) -> BadValue:
        """A copy with no traceback. Frames would keep the record alive, outside the budget."""
        traceback.clear_frames(self.__traceback__)
        bare = BadValue(shortened(self.reason), shortened(self.field))
        bare.source = shortened(self.source)
        return bare


class NeedsPool(Exception):
    """A value that the core cannot take as it is belongs to a pooled field."""


def choice(option: str, given: object, choices: Collection[str]) -> str:
    """One of `choices`, given in any letter case."""
    if isinstance(given, str) and given.lower() in choices:
        return given.lower()
    listed = ", ".join(f'"{choice}"' for choice in choices)
    near = suggestion(given, choices) if isinstance(given, str) else ""
    raise UsageError(Option(option) + f" cannot be {preview(given)}{near}; choose from {listed}")


def machine_failure(error: BaseException) -> BaseException | None:
    """The error, or the one behind it, that shows a failing machine or a changing source.

    Neither is a bad record, so neither is ever skipped.
    """
    # Not one behind it: a whole job may run in the `except ImportError` of an optional package.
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
    """Has an `OSError` name that file, as one from a descriptor does not."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            error.filename = self._path


def annotate(error: BaseException, note: str) -> None:
    """Adds `note` to the message of one of our errors, or to the traceback of any other."""
    if isinstance(error, OSError) and error.strerror:
        reword(error, message_of(error) + " (" + note + ")")
    elif isinstance(error, RecstreamError):
        reword(error, message_of(error) + ". " + note)
    else:  # a user's own error must unpickle without recstream, so it gets only the text
        text = plain(error, note) if isinstance(error, _REPORTED) else str(note)
        error.__dict__.setdefault("__notes__", []).append(text)
