"""The tar indexes that DALI and Energon read, and a check that an index matches its tar."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from recstream._formats.webdataset.walk import Sample
from recstream._io.source import OpenFile
from recstream._problem import Problem

_PIECE = 256 * 1024
_DALI = b"v1."
_LONGEST_HEAD = 32


def dali_head(count: int) -> bytes:
    return b"v1.2 %d\n" % count


def dali_line(sample: Sample, shift: int = 0, with_names: bool = True) -> bytes:
    """Returns a sample's line. DALI keeps a suffix's case, and has names only from version 1.2."""
    words = []
    for file in sample.files.values():
        words += [file.name[len(sample.key) + 1 :], str(file.offset + shift), str(file.size)]
        words += [file.name] * with_names
    return " ".join(words).encode() + b"\n"


def mismatch(index: OpenFile, samples: Iterable[Sample], tar: str) -> Problem | None:
    """Reports the first place where `index` disagrees with `samples`, all of a tar's samples."""
    head = index.read_at(0, _LONGEST_HEAD)
    version, _, count = head.partition(b"\n")[0].partition(b" ")
    if is_dalis := head.startswith(_DALI):
        offset, has_names = len(version + count) + 2, version >= b"v1.2"
        expected: Iterable[bytes] = (dali_line(each, 0, has_names) for each in samples)
    else:
        offset, expected = 0, _energon_entries(samples)
    number, held, held_at, is_alike = 0, b"", 0, True
    for entry in expected:
        if offset + len(entry) > held_at + len(held):
            held, held_at = index.read_at(offset, max(len(entry), _PIECE)), offset
        if not (is_alike := held.startswith(entry, offset - held_at)):
            break
        number, offset = number + 1, offset + len(entry)
    if is_alike and offset == index.size and not (is_dalis and count != b"%d" % number):
        return None
    whose = "DALI" if is_dalis else "Energon"
    reason = f"this index does not match {tar}, so {whose} would read wrong bytes; rebuild it"
    return Problem(reason, index.path, None if is_alike else number, offset)


def _energon_entries(samples: Iterable[Sample]) -> Iterator[bytes]:
    end = 0
    for sample in samples:
        yield sample.start.to_bytes(8, "little")
        end = sample.end
    yield end.to_bytes(8, "little")
