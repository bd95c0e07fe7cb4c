"""Implements `for_readers`: a check when the writer opens, and extra files when it publishes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from recstream._commit.commit import Commit
from recstream._commit.manifest import Manifest
from recstream._fields.schema import Schema
from recstream._fields.specs import declaration
from recstream._formats import FORMATS
from recstream._formats.base import READERS
from recstream._io.folder import Folder
from recstream._io.names import OwnNames
from recstream._writer.binding import Binding
from recstream._writer.options import Options
from recstream._writer.target import Target
from recstream.errors import RecstreamError

if TYPE_CHECKING:
    from recstream._formats.catalog import Catalog


def require_fit(target: Target, options: Options, binding: Binding, is_asked: bool) -> None:
    """Raises if a reader could not read the dataset, alone or with the folder's other datasets."""
    if not (catalogs := list(_catalogs(target.folder, sorted(target.layout.readers)))):
        return
    from recstream._formats.catalog import Split

    warn = cache(binding.warn)  # several records may each propose a schema

    def split_of(schema: Schema | None) -> Split:
        declared = declaration(schema.spec()) if schema else None
        return Split(target.own.dataset, target.format.name, declared)

    def check(schema: Schema | None) -> None:
        for catalog in catalogs:
            catalog.check(split := split_of(schema), target.layout.compression)
            if schema and not options.is_task and (doubt := catalog.doubt(split)):
                warn(doubt)

    # For a default reader, a conflict with other datasets in the folder is only a warning.
    if is_asked and not options.is_task:
        for catalog in catalogs:
            catalog.require_fit(split_of(binding.schema), target.layout.compression)
    check(binding.schema)
    binding.check = check


def describe_folder(
    folder: Folder, own: OwnNames, manifest: Manifest | None, commit: Commit | None
) -> list[str]:
    """Updates the folder's catalogs, and returns any warnings.

    The dataset was either published by `commit`, or found complete. After an overwrite, every
    reader's catalog is checked, because the old dataset may have been listed in any of them.
    """
    with suppress(RecstreamError):
        manifest = manifest or Manifest.read(folder, own)
    asked, warnings = manifest.settings.readers if manifest else [], []
    replaces = commit is not None and bool(commit.old) and commit.base is None
    for catalog in _catalogs(folder, READERS if replaces else asked):
        is_due = catalog.reader in asked or catalog.own_files()
        if is_due and (reason := catalog.update(own.staging if commit else "").get(own.dataset)):
            warnings.append(f"it is written, but not listed for {catalog.title}: " + reason)
    return warnings


def _catalogs(folder: Folder, names: Iterable[str]) -> Iterator[Catalog]:
    offered = {name: make for each in FORMATS.values() for name, make in each.catalogs.items()}
    return (offered[name](folder) for name in names if name in offered)
