"""Checks the sidecar files that describe a folder, and finds the code that loads a dataset."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from recstream._commit.manifest import Manifest
from recstream._formats import FORMATS
from recstream._formats.catalog import Catalog, Split
from recstream._io import paths
from recstream._io.names import OwnNames
from recstream._problem import Problem
from recstream._reader.found import COMPLETE, Found
from recstream.errors import RecstreamError

_REBUILD = "`recstream merge` on the dataset writes it again"


def loading_lines(path: str) -> dict[str, str]:
    """Returns the code that loads a published dataset, for each consumer that can load it as is."""
    place, name = paths.split(path)
    folder, lines = paths.folder_at(place), {}
    with suppress(RecstreamError):
        if (manifest := Manifest.read(folder, OwnNames(name))) and manifest.counts.records:
            split, format = Split.of(name, manifest), FORMATS[manifest.settings.format]
            lines = format.loading(folder, split)
            for catalog in (make(folder) for make in format.catalogs.values()):
                is_plain = catalog.is_wanted(manifest) and not (
                    split.schema and catalog.doubt(split)
                )
                if is_plain and (code := catalog.loading(split)):
                    lines[catalog.title] = code
    return lines


def faults_in_catalogs(found: Found) -> Iterator[Problem | str]:
    """Yields a problem for a sidecar file that would mislead its consumer, or a note if missing."""
    for catalog in _catalogs(found):
        stale, left_out = catalog.stale()
        for name in stale:
            path = catalog.folder.path(name)
            if catalog.folder.size(name) is None:
                yield f"{path}, which {catalog.title} needs, is missing; {_REBUILD}"
            else:
                wrong = f"its list of shards for {catalog.title} does not match the folder"
                yield Problem(f"{wrong}; {_REBUILD}", path)
        if reason := left_out.get(paths.split(found.path)[1]):
            reason = f"it is not listed for {catalog.title}: " + reason
            yield f"{found.path}: " + reason if catalog.is_edited else Problem(reason, found.path)


def _catalogs(found: Found) -> list[Catalog]:
    """Returns the catalogs to check.

    An incomplete dataset has none, because their problems would only repeat the dataset's own.
    """
    if not (found.state == COMPLETE and found.whole and found.settings and found.format):
        return []
    folder, offered = paths.folder_at(paths.split(found.path)[0]), found.format.catalogs
    asked = [] if found.problems else found.settings.readers
    return [offered[reader](folder) for reader in asked if reader in offered]
