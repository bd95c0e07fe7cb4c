"""TFRecord frames: the scanner, the walk, offsets, recovery and salvage, plain and compressed.

No fuzzer finds a CRC by chance, so an input is a recipe: six bytes of settings, then steps
between separators. A step is a kind, a number and a body, and `_built` seals what it makes.
"""

import contextlib
import struct

import recstream as rs
from recstream._commit.manifest import DATA
from recstream._core import scan
from recstream._formats.batches import rows_of
from recstream._formats.reading import Stored
from recstream._formats.tfrecord import frames, offsets, recovery
from recstream._formats.tfrecord.reader import TFRecordReader
from recstream._io import inflate
from recstream._problem import Problem
from support import oracle
from targets import examples, files

_SETTINGS = struct.Struct("<BBHBB")
_LARGEST_CONTENT = 16 * 1024
_PADDING = bytes(512)  # Python keeps smaller objects in pools, where ASan sees no ends
SOUND, RAW, CLAIM, HARMED, TORN, NESTED, REPEATED, HEADLESS = range(8)

# With the small values, a few hundred bytes cross every boundary that megabytes do otherwise.
_SIZES = [
    (module, name, getattr(module, name), small)
    for module, name, small in [
        (frames, "_FIRST_READ", 16),
        (frames, "_LARGEST_READ", 100),
        (frames, "_LONGEST_RUN", 3),
        (offsets, "_MOST_KEPT", 4),
        (offsets, "_LARGEST_READ", 100),
        (offsets, "_LARGE_FRAME", 50),
        (offsets, "_NEIGHBOURS", 100),
        (recovery, "_PIECE", 60),
        (recovery, "_SEARCH_PIECE", 40),
        (inflate, "_PIECE", 70),
        (inflate, "_FIRST_READ", 16),
    ]
]


def seeds():
    for flags in range(8):
        for kind in range(8):
            steps = [bytes([SOUND, 0]) + examples.SAMPLE, bytes([kind, 9]) + b"payload", b"\0\0end"]
            yield _SETTINGS.pack(flags, 0, 0, 0, kind) + files.SEPARATOR.join(steps)


def check(data):
    flags, members, place, change, start = _SETTINGS.unpack_from(data.ljust(_SETTINGS.size))
    codec, small = files.CODECS[flags % 4 % 3], flags & 4
    for module, name, usual, reduced in _SIZES:
        setattr(module, name, reduced if small else usual)
    content = _built(data[_SETTINGS.size :].split(files.SEPARATOR))
    stored = files.wrapped(content, codec, 1 + members % 3 if codec == "gzip" else 1)
    stored = files.harmed(stored, place, change)
    _check_scanner(_PADDING + content, len(_PADDING) + min(start, len(content)))
    with files.scratch() as folder:
        path = folder / "t.tfrecord"
        path.write_bytes(stored)
        known = stored if codec is None else None if change else content
        _check_reader(TFRecordReader(Stored({DATA: str(path)}, codec)), known, start)
        if files.is_chosen(data, 64) and rs.info(path)[0].format == "tfrecord":
            files.read_every_way(path)
            files.salvaged(path, folder / "out" / "t.tfrecord")


def _built(steps):
    parts = []
    for step in steps:
        (kind, number), body = step[:2].ljust(2, b"\0"), step[2:]
        kind, frame = kind % 8, oracle.frame(body)
        if kind == RAW:
            frame = body
        elif kind == CLAIM:
            length = body[:8].ljust(8, b"\0")
            frame = length + struct.pack("<I", oracle.masked_crc(length)) + body[8:]
        elif kind == HARMED:
            frame = files.harmed(frame, number, 0x10)
        elif kind == TORN:
            frame = frame[: number % len(frame)]
        elif kind == NESTED:
            inner = b"".join(parts[-1 - number % 4 :])
            frame = files.harmed(oracle.frame(inner + body), number // 8, number & 4)
        elif kind == REPEATED:
            frame *= number % 32
        elif kind == HEADLESS:
            frame = bytes(12) + frame[12:]
        parts.append(frame[:_LARGEST_CONTENT])
    return b"".join(parts)[:_LARGEST_CONTENT]


def _sound_start(content, offset=0):
    """An independent reader. Returns the payloads before any damage, and their end offset."""
    found = []
    while True:
        length = int.from_bytes(content[offset : offset + 8], "little")
        payload = content[offset + 12 : offset + 12 + length]
        if not content.startswith(oracle.frame(payload), offset):
            return found, offset
        found.append(payload)
        offset += 16 + length


def _check_scanner(content, start):
    expected, end = _sound_start(content, start)
    assert scan.sound_frames(content, start, 2**62) == (len(expected), end)
    assert scan.payloads(content, start, end) == expected
    assert scan.frame_edges(content, start, 2**62)[len(expected)] == end
    if (head := scan.find_head(content, start, 2**64 - 1)) is not None:
        assert scan.stated_length(content, head) is not None
    with contextlib.suppress(ValueError):
        scan.payloads(content, start, len(content))


def _check_reader(reader, content, start):
    """`content` is None where damage to the compressed stream has made it unknown."""
    read, whole = files.until_refused(reader.read())
    items = list(reader.salvage(None))
    kept = [item for item in items if not isinstance(item, Problem)]
    assert kept[: len(read)] == read and whole == (len(kept) == len(items))
    count, problems = reader.check()
    assert count == len(kept) and (whole or problems)
    if content is not None:
        expected, end = _sound_start(content)
        assert (read, whole) == (expected, end == len(content))
        assert all(oracle.frame(payload) in content for payload in set(kept))

    start %= len(read) + 2
    some, _ = files.until_refused(reader.read(start, start + 2))
    assert some == read[start : start + 2] or start > len(read)
    if reader.seekable and read:
        assert reader.take([len(read) - 1, 0]) == [read[-1], read[0]]
    try:
        counted = reader.count()
    except rs.CorruptDataError:
        assert not whole
    else:
        assert counted == len(read) or not whole

    if columns := reader.columns():
        outcomes = list(reader.salvage(columns))
        assert len(outcomes) == len(items)
        records, parsed = files.until_refused(reader.read(start, None, columns))
        batches, batched = files.until_refused(reader.batches(start, None, columns, 2))
        assert parsed == batched or start > len(read)
        assert not (parsed and batched) or sum(map(rows_of, batches)) == len(records)
