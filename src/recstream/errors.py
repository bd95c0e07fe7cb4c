"""The errors that recstream raises. Each is also the built-in kind that Python would use."""

from __future__ import annotations

from recstream._message import Culprit, as_text, plain, with_facts
from recstream._problem import Problem, told
from recstream._wording import printable, shortened

__all__ = [
    "CorruptDataError",
    "DisturbedError",
    "ExistsError",
    "IncompleteError",
    "NotFoundError",
    "NotIndexableError",
    "RecordError",
    "RecstreamError",
    "SchemaError",
    "SourceError",
    "UsageError",
    "VersionError",
]


class RecstreamError(Exception):
    """The base of recstream's own errors. I/O failures stay `OSError`."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(plain(self, each) for each in args))


class RecordError(RecstreamError, ValueError):
    """One input cannot be stored.

    Attributes:
        reason: What is wrong with it, and what to do.
        position: Its number among the inputs, from 0. None until a writer has placed it.
        field: The name of the field at fault, or None.
        source: The file that the input came from, or None.

    A text of over 4,096 characters loses its middle.
    """

    def __init__(
        self,
        reason: str,
        position: int | None = None,
        field: str | None = None,
        source: str | None = None,
    ) -> None:
        reason, field, source = shortened(reason), shortened(field), shortened(source)
        place = ["record" if position is None else f"record {position}"]
        if field is not None:
            place.append(f"field {field!r}")
        if source is not None:
            place.append(f"file {source}")
        where = with_facts(Culprit(", ".join(place)), source=source)
        super().__init__(printable(where + ": " + as_text(reason)))
        self.reason = plain(self, reason)
        self.position = position
        self.field = field
        self.source = source

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.reason,), {**self.__dict__, "args": self.args}


class SchemaError(RecstreamError, ValueError):
    """A schema or a field is declared wrongly, or the format cannot hold it."""

    def __init__(self, *args: object) -> None:
        super().__init__(*map(shortened, args))  # an inferred field's name is an input's text


class SourceError(RecstreamError, ValueError):
    """A converter's source, or a file that describes it, is not as the converter needs it."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(shortened(message)))


class CorruptDataError(RecstreamError, ValueError):
    """Stored data is damaged.

    Attributes:
        problem: What is wrong, and where.
    """

    def __init__(self, *args: object) -> None:
        if args and isinstance(args[0], Problem):
            self.problem, args = args[0], (told(args[0]), *args[1:])
        else:
            self.problem = Problem(as_text(args[0]) if args else "")
        super().__init__(*args)


class IncompleteError(RecstreamError, RuntimeError):
    """A dataset is not whole, so it was not published or cannot be opened."""


class DisturbedError(IncompleteError, OSError):
    """Something other than the writer has changed its unfinished files."""


class UsageError(RecstreamError, ValueError):
    """An option or a call makes no sense."""


class VersionError(RecstreamError, ValueError):
    """A newer recstream wrote this."""


class NotFoundError(RecstreamError, FileNotFoundError):
    """No dataset is at a path."""


class ExistsError(RecstreamError, FileExistsError):
    """The output is taken, is being written, or cannot be resumed."""


class NotIndexableError(RecstreamError, TypeError):
    """Only iteration can reach a dataset's records."""
