"""Converts bytes-like objects and text to their plain form."""

from __future__ import annotations

from typing import Any

import numpy as np

from recstream._core.containers import refuse_masked
from recstream._failures import BadValue
from recstream._fields.base import NO_NULLS_INSIDE, declarers_cure
from recstream._wording import preview

_ENCODE = declarers_cure('; encode it, or declare "str"')
_DECODE = declarers_cure('; decode it, or declare "bytes"')
_USE_FSENCODE = declarers_cure('; declare "bytes" and, for a file name, pass os.fsencode(name)')
_USE_BYTES = declarers_cure('; declare "bytes"')


def view_of(value: Any) -> memoryview | None:
    """Returns a memoryview of `value`, or None if it is not bytes-like.

    NumPy's scalars, text arrays and object arrays have buffers, but do not count as bytes-like.
    """
    if isinstance(value, str) or (isinstance(value, np.generic) and not isinstance(value, bytes)):
        return None
    try:
        view = memoryview(value)
    except (TypeError, ValueError):
        return None
    return None if "O" in view.format or "w" in view.format or not view.ndim else view


def plain_bytes(value: Any) -> bytes | memoryview:
    if type(value) is bytes:
        return value
    refuse_masked(value)
    view = view_of(value)
    if view is None:
        cure = _ENCODE if isinstance(value, str) else "; serialise it first"
        cure = NO_NULLS_INSIDE if value is None else cure
        raise BadValue(f"expected bytes, got {preview(value)}" + cure)
    return view.cast("B") if view.c_contiguous and view.nbytes else view.tobytes()


def plain_text(value: Any) -> str:
    if not isinstance(value, str):
        cure = _DECODE if isinstance(value, bytes) else "; use str() on it"
        cure = NO_NULLS_INSIDE if value is None else cure
        raise BadValue(f"expected text, got {preview(value)}" + cure)
    text = str.__str__(value)  # ignores any __str__ that a subclass defines
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise BadValue(f"{preview(text)} is not valid Unicode" + _USE_FSENCODE) from None
    return text


def nul_free_text(value: Any) -> str:
    text = plain_text(value)
    if "\0" in text:
        raise BadValue(
            f"{preview(text)} holds NUL, which this format cannot store in text" + _USE_BYTES
        )
    return text
