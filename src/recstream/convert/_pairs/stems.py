"""Groups the files of a folder by stem, using only a few bytes per file."""

from __future__ import annotations

import re
from array import array
from collections.abc import Collection, Iterator

import numpy as np
from numpy.typing import NDArray

from recstream._message import Option
from recstream._wording import suggestion
from recstream.convert._files.matching import IMAGE_SUFFIX, file_key
from recstream.convert._files.scan import IMAGES, Kind, Scan
from recstream.convert._report import Finding, some
from recstream.errors import SourceError, UsageError

ABSENT, DOUBLED = -1, -2  # used in place of a file's index
IMAGE = "image"  # the field that images with mixed suffixes share

# Excludes the files that img2dataset names after a whole shard.
ANY = Kind(
    re.compile(rb"(?is)\A(?![0-9]+(?:_stats\.json|\.parquet|\.tar)\Z).+\.[a-z0-9_+-]{1,16}\Z"),
    "files with a suffix",
    "not named as a record's",
)

_OF_IMAGES = re.compile(IMAGE_SUFFIX, re.IGNORECASE)
_MOST_FIELDS = 32
_ALONE = "files that share their stem with no other, not written"
_INCOMPLETE = "stems that lack a field, not written"
_OF_NO_FIELD = "with a suffix that is no field"


def is_an_image(field: str) -> bool:
    return field == IMAGE or _OF_IMAGES.fullmatch(f".{field}") is not None


class Stems:
    """The files of a scan, grouped by stem.

    `files` has a row per record and a column per field. Each cell is a file's index in the scan.

    If `wanted` is given, it lists the fields, and a record must have all of them. With `one_image`,
    images use the field "image" even if they all have the same suffix.
    """

    def __init__(self, scan: Scan, wanted: Collection[str] | None, one_image: bool) -> None:
        if not scan.names:
            raise scan.nothing_found()
        self._scan = scan
        hashes, kinds, suffixes = array("q"), array("i"), dict[str, int]()
        for name in scan.names:
            stem, _, suffix = name.rpartition(b".")
            stem = IMAGES.pattern.sub(b"", stem)  # as in a.jpg.txt
            hashes.append(hash(file_key(stem, case=True)))
            kinds.append(suffixes.setdefault(suffix.decode().lower(), len(suffixes)))
        stems, kind = _numbered(np.asarray(hashes)), np.asarray(kinds)
        del hashes
        has_company = np.bincount(stems)[stems] > 1
        shared = np.isin(np.arange(len(suffixes)), kind[has_company])
        names = list(suffixes)
        if one_image or IMAGE in (wanted or ()) or _are_alternatives(names, shared, stems, kind):
            names = [
                IMAGE if is_an_image(name) and name not in (wanted or ()) else name
                for name in names
            ]
        self.fields = self._chosen(names, shared, wanted)

        columns = np.array([self.fields.index(n) if n in self.fields else -1 for n in names])[kind]
        scan.ignore(_OF_NO_FIELD, (scan.names[n] for n in np.flatnonzero(columns < 0).data))
        own = np.flatnonzero(columns >= 0).astype(np.int32)
        cells = stems[own].astype(np.int64) * len(self.fields) + columns[own]
        files = np.full((int(stems.max()) + 1) * len(self.fields), ABSENT, np.int32)
        files[cells] = own
        files[cells[files[cells] != own]] = DOUBLED
        rows = files.reshape(-1, len(self.fields))
        is_written = (rows != ABSENT).sum(axis=1) >= (len(self.fields) if wanted else 2)
        self.files = rows[is_written]
        self.firsts = own[np.unique(stems[own], return_index=True)[1]]  # one file of each stem
        self._left_out = self.firsts[~is_written[stems[self.firsts]]]
        self.firsts = self.firsts[is_written[stems[self.firsts]]]
        self._kind = _INCOMPLETE if wanted else _ALONE
        if not len(self.files):
            raise SourceError(f"no stem in {scan.root} has a file for each of {some(self.fields)}")

    def findings(self) -> Iterator[Finding]:
        return (Finding(self._kind, self._scan.names.text(n)) for n in self._left_out.data)

    def _chosen(
        self, names: list[str], shared: NDArray[np.bool_], wanted: Collection[str] | None
    ) -> list[str]:
        root = self._scan.root
        for field in wanted or ():
            if field not in names:
                hint = suggestion(field, names) or f" (it has {some(sorted(set(names)))})"
                raise UsageError(
                    Option("fields") + f" has {field!r}, but {root} has no such suffix{hint}"
                )
        fields = sorted(wanted or {name for name, has in zip(names, shared, strict=True) if has})
        if len(fields) < (1 if wanted else 2):
            raise SourceError(
                f"no two files in one folder of {root} share a stem, as a.jpg and a.txt would. It "
                f"has {some([self._scan.names[n] for n in range(min(4, len(self._scan.names)))])}"
            )
        if len(fields) > _MOST_FIELDS:
            many = f"the stems in {root} have {len(fields):,} suffixes; choose some with "
            raise SourceError(many + Option("fields"))
        return fields


def _numbered(hashes: NDArray[np.int64]) -> NDArray[np.int32]:
    """Numbers the hashes in order of first appearance, which does not depend on the hash seed."""
    _, firsts, numbers = np.unique(hashes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts)).astype(np.int32)[numbers]


def _are_alternatives(
    names: list[str], shared: NDArray[np.bool_], stems: NDArray[np.int32], kind: NDArray[np.int32]
) -> bool:
    """Returns whether images have several suffixes, but most stems have only one image.

    If most stems have several images, the suffixes have different roles, such as photo and mask.
    """
    images = [number for number, name in enumerate(names) if is_an_image(name) and shared[number]]
    counts = np.bincount(stems[np.isin(kind, images)])
    return len(images) > 1 and bool((counts == 1).sum() > (counts > 1).sum())
