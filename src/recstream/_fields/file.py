"""Whole files, such as audio and video, which are stored as they are."""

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
_PATH_SIZE = 1024  # about, with the objects around it


class File(Field):
    """A file, given as bytes or as a path, and stored byte for byte. A path is read in the pool.

    `suffix`, such as "wav" or "mp4", tells readers what kind of file it is. Nothing is checked
    against it.
    """

    _pooled = True
    _version = 2

    def __init__(self, suffix: str) -> None:
        match = re.fullmatch(_SUFFIX, suffix.lower()) if isinstance(suffix, str) else None
        if match is None:
            raise SchemaError(
                f"rs.File: suffix is a file name's ending, such as 'wav', not {preview(suffix)}"
            )
        self._suffix = match[1]

    @property
    def suffix(self) -> str:
        """In lower case, with no dot before it."""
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
        job.release(len(data))  # since the caller holds it anew, as a value
        return (data,)
