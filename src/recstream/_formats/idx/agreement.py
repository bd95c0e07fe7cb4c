"""Checks that a shard's IDX files agree with their headers and with each other."""

from __future__ import annotations

from recstream._formats.idx.file import IDXFile
from recstream._formats.reading import CURE
from recstream._io.source import Content
from recstream._problem import Problem
from recstream._wording import counted
from recstream.errors import CorruptDataError

_MOST_EMPTY_RECORDS = 2**16

OpenFiles = dict[str, tuple[IDXFile, Content]]


def agreed_count(files: OpenFiles) -> int:
    """Returns the record count that all the headers share.

    Raises for any problem that can be found without decompressing intact files.
    """
    headers = [header for header, _ in files.values()]
    if problem := too_many_empty(headers):
        raise CorruptDataError(problem)
    problem = uneven(headers, CURE)
    confirm_sizes(
        {
            key: (header, content)
            for key, (header, content) in files.items()
            if problem or header.little_endian or header.compression is None
        }
    )
    if problem:
        raise CorruptDataError(problem)
    return headers[0].count if headers else 0


def confirm_sizes(files: OpenFiles) -> None:
    for header, content in files.values():
        size = content.measure()
        if problem := header.problem(size, content.fault):
            raise CorruptDataError(problem)


def too_many_empty(headers: list[IDXFile]) -> Problem | None:
    """Limits the count of zero-byte records: no file size bounds it, and billions take hours."""
    if not headers or any(
        header.row_size or header.count <= _MOST_EMPTY_RECORDS for header in headers
    ):
        return None
    reason = (
        f"its header claims {headers[0].count:,} records of shape {headers[0].shape}, which hold "
        f"nothing, and the limit for those is {_MOST_EMPTY_RECORDS:,}; restore the file"
    )
    return Problem(reason, headers[0].path, offset=0)


def uneven(headers: list[IDXFile], then: str) -> Problem | None:
    """Returns a problem if the files' counts differ. `then` is appended to its reason."""
    if len({header.count for header in headers}) < 2:
        return None
    fewest, most = (pick(headers, key=lambda header: header.count) for pick in (min, max))
    reason = (
        f"it has {counted(fewest.count, 'record')}, but {most.path} has {most.count:,}, "
        f"so the two may not belong together; "
    )
    return Problem(reason + then, fewest.path, fewest.count)
