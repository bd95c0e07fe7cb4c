"""ArrayRecord files, through their reader and through the public API.

An input is a recipe, since a fuzzer would never find a hash: settings, and then a piece for each
chunk. A piece yields either valid records, or arbitrary data under a header that may be wrong.
The footer may be absent or wrong, and the finished file may be damaged in one place.
"""

import contextlib
import struct

import recstream as rs
from recstream._commit.manifest import DATA
from recstream._formats import FORMATS
from recstream._formats.reading import Stored, UnsupportedError
from recstream._problem import Problem
from support import riegeli
from targets import files

_SETTINGS = struct.Struct("<BBBhB")  # flags, the footer's lie, and what `harmed` takes, in three
_PIECE = struct.Struct("<BBB")  # its kind, and two numbers
_FORMAT = FORMATS["arrayrecord"]
_CODECS = [None, "zstd", "brotli", "snappy"]
_HAS_NO_FOOTER, _NEARS_A_BLOCK = 4, 8  # flags; the lowest two bits are the footer's codec
_RAW, _RAW_FOOTER = 4, 5  # kinds of piece; a lower one is a codec
_ODD_NUMBERS = [2**16, 2**20 + 1, 2**31, 2**32, 2**55, 2**61, 2**63, 2**64 - 1]


def seeds():
    records = [b"a" * 9, b"", b"\n\x0e\n\x0c\n\x01a\x12\x07\x1a\x05\n\x03\x01\x02\x03"]
    for kind, codec in enumerate(_CODECS):
        for group in (records[:1], records):
            sound = _PIECE.pack(kind, 0, 0) + b",".join(group)
            raw = _PIECE.pack(_RAW, len(group), len(b"".join(group)))
            pieces = files.SEPARATOR.join([sound, raw + riegeli.data_of(group, codec), sound])
            for flags, lie, change in [(0, 0, 0), (4, 0, 9), (8, 0, 1), (8, 0, 9), (0, 5, 0)]:
                yield _SETTINGS.pack(flags | kind, lie, 1, 9, change) + pieces
    footer = [riegeli.message(riegeli.message(1, 1, 1, b"zstd")), riegeli.message(64, 1, 1)]
    pieces = [_PIECE.pack(0, 0, 0) + b"a", _PIECE.pack(_RAW_FOOTER, 0, 0) + b",".join(footer)]
    yield bytes(_SETTINGS.size) + files.SEPARATOR.join(pieces)


def check(data):
    flags, lie, anchor, step, change = _SETTINGS.unpack_from(data.ljust(_SETTINGS.size, b"\0"))
    pieces = data[_SETTINGS.size :].split(files.SEPARATOR)[:12]
    whole, written, starts = _built(flags, lie, anchor, pieces)
    anchors = [*starts, 0, riegeli.BLOCK, len(whole) - riegeli.BLOCK]
    with files.scratch() as folder:
        path = folder / "t.array_record"
        path.write_bytes(files.harmed(whole, anchors[anchor % len(anchors)] + step, change))
        try:
            is_sound, kept = _read(_FORMAT.reader(Stored({DATA: str(path)}, None)))
        except UnsupportedError:
            return
        if written is not None and change != 2:  # which appends chunks of the file to itself
            rest = iter(written)
            assert kept == written or change or flags & _HAS_NO_FOOTER
            assert all(record in rest for record in kept), "salvage invented a record"
            assert not (is_sound and change > 2), "a changed byte went unnoticed"
        if files.is_chosen(data, 16) and rs.info(path)[0].format == _FORMAT.name:
            # A loop takes nothing from the footer's entries, so it may pass where a part does not.
            with contextlib.suppress(*[rs.CorruptDataError] * (not is_sound)):
                files.read_every_way(path)
            files.salvaged(path, folder / "out.array_record")


def _number(byte):
    return _ODD_NUMBERS[byte % 8] if byte >= 248 else byte


def _built(flags, lie, anchor, pieces):
    """Returns the file, its records (unless a piece is raw), and its chunks' offsets."""
    file, written, footer = riegeli.Riegeli(), [], None
    if flags & _NEARS_A_BLOCK:
        file.group(written := [bytes(65_200 + anchor)])
    is_raw = False
    for piece in pieces:
        kind, first, second = _PIECE.unpack_from(piece.ljust(_PIECE.size, b"\0"))
        body = piece[_PIECE.size :]
        is_raw |= kind % 6 >= _RAW
        if kind % 6 == _RAW_FOOTER:
            footer = body.split(b",")
        elif kind % 6 == _RAW:
            length = _number(kind) if kind >= 200 else None
            type = b"rrtps"[kind // 6 % 5 :]
            file.chunk(type, body, min(_number(first), 2**16), _number(second), length)
        else:
            file.group(records := body.split(b","), _CODECS[kind % 6])
            written = written + records
    starts, listed = [*(entry[0] for entry in file.listed), len(file)], file.listed[:]
    if lie and listed:
        entry = list(listed[anchor % len(listed)])
        entry[lie % 3] = _number(lie)
        listed[anchor % len(listed)] = entry
    if flags & _HAS_NO_FOOTER:
        whole = bytes(file)
    elif footer:
        whole = file.ended(footer, _CODECS[flags & 3])
    else:
        whole = file.closed(_CODECS[flags & 3], listed)
    return whole, None if is_raw else written, starts


def _read(reader):
    """Returns whether the file is valid, and what salvage keeps. Every way to read must agree."""
    count, problems = reader.check()
    salvaged = list(reader.salvage(None))
    kept = [item for item in salvaged if not isinstance(item, Problem)]
    records, is_whole = files.until_refused(reader.read())
    assert records == kept[: len(records)] and bool(problems) == (len(kept) < len(salvaged))
    try:
        rows = [min(reader.count(), len(kept)) - 1, 0]
        taken = reader.take(rows) if rows[0] >= 0 else []
    except rs.CorruptDataError:
        assert problems
    if not problems:
        assert is_whole and reader.count() == count == len(records) == len(kept)
        assert taken == records[-1:] + records[:1]
    return not problems, kept
