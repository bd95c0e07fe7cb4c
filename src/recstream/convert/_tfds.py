"""The converters' `tfds` option. A format's `Catalog` writes the files."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from recstream._formats import FORMATS
from recstream._formats.base import Format
from recstream._formats.catalog import Catalog, Split
from recstream._formats.resolving import titles
from recstream._io.paths import folder_at
from recstream._message import Option
from recstream.errors import UsageError


def require_readable(
    out: Path, schema: Mapping[str, Any] | None, format: Format, compression: str | None
) -> None:
    """Raises `UsageError` if TFDS could not read the output, alone or with the other splits."""
    if not _serves(format):
        needed = f" needs {titles(_serves)}, and this output is {format.name}"
        raise UsageError(Option("tfds", True) + needed)
    _catalog(format, out.parent).require_fit(Split(out.name, format.name, schema), compression)


def update(out: Path, asked: bool) -> None:
    """Updates the TFDS files after `out` is published.

    `asked` is the `tfds` option. Even if it is false, `out` may have replaced a split that TFDS
    listed.
    """
    catalog = _catalog(next(filter(_serves, FORMATS.values())), out.parent)
    if (asked or catalog.own_files()) and (conflict := catalog.update().get(out.name)):
        raise UsageError(conflict + ". The dataset was written, but TFDS does not list it")


def _serves(format: Format) -> bool:
    return "tfds" in format.catalogs


def _catalog(format: Format, folder: Path) -> Catalog:
    return format.catalogs["tfds"](folder_at(str(folder)))
