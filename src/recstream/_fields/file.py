"""The file field, which stores files such as audio and video unchanged."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any

from recstream._core.columnar import Blobs, Columnar
from recstream._core.containers import file_in
from recstream._failures import BadValue
from recstream._fields.base import Column, Field
from recstream._fields.blobs import plain_bytes, view_of
from recstream._fields.steps import weigh
from recstream._images.job import Job
from recstream._images.sources import PathInput, name_of
from recstream._wording import preview
from recstream.errors import SchemaError

_SUFFIX = r"\.?((?:[a-z0-9_+-]{1,16}\.){0,3}[a-z0-9_+-]{1,16})"
_PATH_SIZE = 1024  # approximate bytes for a path, including the objects that hold it


class File(Field):
    """A field that holds a file of any kind, such as audio or video, byte for byte.

    A value is the file's bytes, its path, or Hugging Face's `{"bytes": ..., "path": ...}` dict.
    A path is read later, by the writer's worker threads. The file must be smaller than 2 GiB.
    The field reads back as `bytes`.

    Args:
        suffix: The file extension, such as `"wav"` or `"mp4"`, with or without the dot. It tells
            readers what kind of file this is. The content is not checked against it.

    Raises:
        SchemaError: `suffix` is not a valid file extension.

    Example:
        A schema, and a record that gives a path:

            schema = {"audio": rs.File("wav"), "transcript": "str"}
            record = {"audio": "clips/1.wav", "transcript": "Hello."}
    """

    _pooled = True
    _version = 2

    def __init__(self, suffix: str) -> None:
        match = re.fullmatch(_SUFFIX, suffix.lower()) if isinstance(suffix, str) else None
        if match is None:
            raise SchemaError(
                f"rs.File: suffix must be a file extension, such as 'wav', not {preview(suffix)}"
            )
        self._suffix = match[1]

    @property
    def suffix(self) -> str:
        """The file extension, in lower case and without a leading dot."""
        return self._suffix

    def __repr__(self) -> str:
        return f'rs.File("{self._suffix}")'

    def _spec(self) -> dict[str, Any]:
        return {"type": "File", "suffix": self._suffix}

    def _columns(self, name: str) -> list[Column]:
        return [Column(name, "bytes", suffix=self._suffix)]

    def _check(self, value: Any) -> Any:
        value = file_in(value)
        if isinstance(value, (str, os.PathLike)):
            return PathInput(value)
        view = view_of(value)
        if view is None or view.itemsize != 1:
            cure = "pass what its read() returns" if hasattr(value, "read") else "encode it first"
            raise BadValue(f"expected a file's bytes or its path, got {preview(value)}; {cure}")
        return plain_bytes(value)

    def _check_rows(self, rows: Columnar) -> Columnar | None:
        if isinstance(rows, dict) and rows.keys() == {"bytes", "path"}:
            rows = rows["bytes"]
        return rows if isinstance(rows, Blobs) and not rows.is_text else None

    def _weigh(self, checked: Any) -> int:
        return _PATH_SIZE if isinstance(checked, PathInput) else weigh(checked)

    def _source(self, value: Any) -> str | None:
        return name_of(value)

    def _encode(self, checked: Any, job: Job) -> Sequence[Any]:
        if not isinstance(checked, PathInput):
            return (checked,)
        data = checked.read(job)
        job.release(len(data))  # the caller charges these bytes again, as a value
        return (data,)
