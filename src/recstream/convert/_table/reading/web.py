"""Fetches a file over HTTP. A URL's query may contain a secret, so messages never show it."""

from __future__ import annotations

import errno
import http.client
import shutil
import urllib.error
import urllib.request
from typing import IO
from urllib.parse import quote, unquote, urlsplit

from recstream.errors import UsageError

_PATIENCE = 60  # timeout, in seconds without receiving a byte
_ERRNOS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def shown(url: str) -> str:
    parts = urlsplit(url)
    if "@" in parts.netloc:
        raise UsageError("the URL has a password in it; download the file, and give its path")
    return f"{parts.scheme}://{parts.netloc}{unquote(parts.path)}"


def fetch(url: str, target: IO[bytes]) -> None:
    escaped = quote(url, safe="%/:=&?~#+!$,;'@()*[]")
    try:
        with urllib.request.urlopen(escaped, timeout=_PATIENCE) as response:
            shutil.copyfileobj(response, target)
            if response.length:  # bytes that Content-Length promised but the server did not send
                raise http.client.IncompleteRead(b"")
    except urllib.error.HTTPError as error:
        error.close()
        number, reason = _ERRNOS.get(error.code, errno.EIO), f"The server answered {error.code}"
    except urllib.error.URLError as error:
        number, reason = errno.EIO, f"The server cannot be reached ({error.reason})"
    except http.client.InvalidURL:
        number, reason = errno.EINVAL, "The URL is not valid"
    except (http.client.HTTPException, ConnectionError, TimeoutError):
        number, reason = errno.EIO, "The download was cut short; try again"
    else:
        return
    raise OSError(number, reason, shown(url))
