"""The exceptions that recstream raises.

All of them derive from `RecstreamError`, and are also available from the top-level package, as in
`rs.RecordError`. Each subclass also derives from the built-in exception that Python would raise in
the same situation, such as `ValueError` or `FileExistsError`.

An I/O failure is raised as an ordinary `OSError`, with its original `errno`.
"""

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
    """The base class of recstream's own exceptions.

    I/O failures are raised as ordinary `OSError`s, which this class does not cover.
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*(plain(self, each) for each in args))


class RecordError(RecstreamError, ValueError):
    """One input cannot be stored. This is also a `ValueError`.

    The function that you pass to `write_many` may raise this exception to reject an item with
    its own message. The constructor's arguments set the attributes of the same names. Any text
    longer than 4,096 characters is shortened in the middle, both here and in the rejects file.

        raise rs.RecordError("the caption is empty", source=path)

    Args:
        reason: What is wrong with the input, and how to fix it.
        position: The input's index. Leave it as None, the default, for the writer to fill in.
        field: The name of the invalid field. The default is None.
        source: The file that the input came from. The default is None.

    Attributes:
        reason: What is wrong with the input, and how to fix it.
        position: The input's index among all inputs, counting from 0. It is None unless the
            error came from a writer or was given a position.
        field: The name of the invalid field, or None.
        source: The file that the input came from, or None.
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
    """A schema is invalid. This is also a `ValueError`.

    It is raised if a schema or a field is declared incorrectly, if the format cannot store the
    schema, or if no schema can be inferred.
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*map(shortened, args))  # an inferred field's name can be of any length


class SourceError(RecstreamError, ValueError):
    """A converter cannot understand its source. This is also a `ValueError`.

    The problem is in the source itself, or in a file that describes the source.
    """

    def __init__(self, message: str) -> None:
        super().__init__(printable(shortened(message)))


class CorruptDataError(RecstreamError, ValueError):
    """Stored data is damaged. This is also a `ValueError`.

    It is raised when reading a dataset, and when a resume or an append finds damage.

    Attributes:
        problem: A `Problem` that says what is wrong and where.
    """

    def __init__(self, *args: object) -> None:
        if args and isinstance(args[0], Problem):
            self.problem, args = args[0], (told(args[0]), *args[1:])
        else:
            self.problem = Problem(as_text(args[0]) if args else "")
        super().__init__(*args)


class IncompleteError(RecstreamError, RuntimeError):
    """A dataset is incomplete, so it was not published or cannot be opened.

    A writer raises it if the number of inputs differs from `total`, if every input was rejected,
    if a worker process died, or if the run had been stopped. `rs.merge` raises it if a part is
    missing or does not match the others. `rs.open` raises it if the dataset is unfinished or a
    file is missing. This is also a `RuntimeError`.
    """


class DisturbedError(IncompleteError, OSError):
    """Something other than the writer changed or removed the writer's unfinished files.

    The usual causes are a cleanup job, and another writer that took over the output. This is both
    an `IncompleteError` and an `OSError`.
    """


class UsageError(RecstreamError, ValueError):
    """An option or argument is invalid, or a call is not allowed. This is also a `ValueError`."""


class VersionError(RecstreamError, ValueError):
    """A newer version of recstream wrote the dataset. This is also a `ValueError`.

    Upgrade recstream to use the dataset.
    """


class NotFoundError(RecstreamError, FileNotFoundError):
    """There is no dataset at the path. This is also a `FileNotFoundError`."""


class ExistsError(RecstreamError, FileExistsError):
    """The output already exists, is being written, or cannot be resumed or appended to.

    This is also a `FileExistsError`. Its `errno` is `EBUSY` if another writer is in the way, and
    otherwise `EEXIST`.
    """


class NotIndexableError(RecstreamError, TypeError):
    """The dataset does not support random access. This is also a `TypeError`.

    Iterate over the dataset to read its records.
    """
