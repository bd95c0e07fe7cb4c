"""What a name says of its format."""

from __future__ import annotations

import os

from recstream._formats import FORMATS


def split_name(name: str) -> tuple[str | None, str, str]:
    """The format that the suffix implies, the stem and the suffix."""
    base, last = os.path.splitext(name)
    plain = base if last.lower() == ".gz" else name
    stem, suffix = os.path.splitext(plain)
    for format in FORMATS.values():
        if suffix.lower() in format.suffixes:
            return format.name, stem, name[len(stem) :]
    return None, plain, name[len(plain) :]
