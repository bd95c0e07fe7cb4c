"""Paths as a caller is given them."""

from __future__ import annotations

import os

from recstream._storage.paths import is_url

_MOST_LISTED = 8


def join(folder: str, name: str) -> str:
    """`os.path.join` would put a backslash into a URL on Windows."""
    return f"{folder.rstrip('/')}/{name}" if is_url(folder) else os.path.join(folder, name)


def listing(paths: list[str]) -> str:
    """The first few, for a message."""
    return ", ".join(paths[:_MOST_LISTED]) + (", ..." if len(paths) > _MOST_LISTED else "")
