"""Translates the drivers' errors to the right kind of `OSError`, and removes secrets from them."""

from __future__ import annotations

import errno
import re
import traceback
from http import HTTPStatus

from recstream._io.access import Access
from recstream._message import Option
from recstream._wording import printable
from recstream.errors import DisturbedError, UsageError

_ERRNOS = {FileNotFoundError: errno.ENOENT, PermissionError: errno.EACCES}
_BY_STATUS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT}
_ABOUT_CREDENTIALS = re.compile("Credential|Token|Profile|Refresh|Auth")  # in a type's name
# A URL's user and password, or its query, which may hold a signature.
_SECRETS = re.compile(r"(?<=://)[^/\s]*@|(?<=\w)\?[\w-]+=[^\s'\"]*")
_UNKNOWN_OPTION = re.compile(r"unexpected keyword argument '(\w+)'")
_LONGEST_DETAIL = 300
_MOST_CAUSES = 4


def translated(error: Exception, url: str, access: Access) -> OSError | UsageError:
    kind = type(error).__name__
    said = access.hidden_in(str(getattr(error, "strerror", None) or error))
    detail = _SECRETS.sub("", said)[:_LONGEST_DETAIL]
    if (
        isinstance(error, TypeError)
        and (name := _UNKNOWN_OPTION.search(said))
        and access.has(name[1])
    ):
        return UsageError(
            Option("storage_options") + f" has {name[1]!r}, which its driver does not accept"
        )
    code = next((code for base, code in _ERRNOS.items() if isinstance(error, base)), None)
    if is_conflict(error):
        code = errno.EEXIST
    if code is None and _ABOUT_CREDENTIALS.search(kind):
        code = errno.EACCES
    code = code or _BY_STATUS.get(http_status(error), errno.EIO)
    what, cure = {
        errno.ENOENT: ("The store has no such bucket or object", "check the URL"),
        errno.EACCES: ("The store refused", "check the credentials and their permissions"),
        errno.EEXIST: ("The store has another writer's object", "run one writer at a time"),
        errno.EIO: ("The store failed or did not answer", "check the store and the network"),
    }[code]
    return OSError(code, f"{what} ({kind}: {' '.join(detail.split())}); {cure}", url)


def anothers(url: str) -> DisturbedError:
    return DisturbedError(f"{printable(url)} has been written by another writer")


def is_conflict(error: BaseException) -> bool:
    """Whether a conditional request failed, or lost a race, which Amazon reports as HTTP 409."""
    has_lost = "(ConditionalRequestConflict)" in str(error.__cause__)
    has_failed = http_status(error) == HTTPStatus.PRECONDITION_FAILED
    return isinstance(error, FileExistsError) or has_failed or has_lost


def http_status(error: BaseException) -> int:
    """Returns the HTTP status of the response that caused the error, or 0."""
    for _ in range(_MOST_CAUSES):
        if status := _own_status(error):
            return status
        error = error.__cause__ or error
    return 0


def _own_status(error: BaseException) -> int:
    found = [getattr(error, name, None) for name in ("status_code", "code")]  # Azure's, Google's
    if isinstance(response := getattr(error, "response", None), dict):  # botocore's
        found.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    # gcsfs raises a bare OSError for 403. Only the frame that raised it still has the status.
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__") == "gcsfs.retry":
            found.append(frame.f_locals.get("status"))
    return next((status for status in found if isinstance(status, int)), 0)
