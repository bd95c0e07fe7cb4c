"""Turns an input into files, and reads them through the public API."""

import contextlib
import os
import re
import shutil
import tempfile
import zlib
from pathlib import Path

import recstream as rs

SEPARATOR = b"<>"
CODECS = [None, "gzip", "zlib"]
_ZEROS = b"\xfe"  # followed by a byte with the number of zeros

# A sync would take most of each run, and nothing here has to outlive it.
os.fsync = os.fdatasync = lambda descriptor: None


@contextlib.contextmanager
def scratch(on_disk=False):
    """Yields an empty folder. Memory is faster, but only a disk limits how far a file can seek."""
    in_memory = not on_disk and os.path.isdir("/dev/shm")
    folder = tempfile.mkdtemp(prefix="fuzz-", dir="/dev/shm" if in_memory else None)
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder)


def wrapped(content, codec, members=1):
    """Returns `content`, compressed as `members` concatenated streams."""
    if codec is None:
        return content
    edges = [len(content) * number // members for number in range(members + 1)]
    streams = []
    for number in range(members):
        stream = zlib.compressobj(1, wbits={"gzip": 31, "zlib": 15}[codec], memLevel=1)
        streams.append(stream.compress(content[edges[number] : edges[number + 1]]) + stream.flush())
    return b"".join(streams)


def harmed(data, place, change):
    """Damages `data`. A `change` of 0 does nothing, 1 truncates, 2 extends, others alter a byte."""
    if not change or not data:
        return data
    place %= len(data)
    if change == 1:
        return data[:place]
    if change == 2:
        return data + data[:place]
    return data[:place] + bytes([data[place] ^ change]) + data[place + 1 :]


def shortened(content):
    """Abbreviates runs of zeros, so that a tar fits in a small input."""
    pattern = rb"\0{3,255}|" + _ZEROS
    return re.sub(pattern, lambda run: _ZEROS + bytes([run[0].count(0)]), content)


def lengthened(short):
    """Undoes `shortened`. A count of 0 stands for the escape byte itself."""
    return re.sub(_ZEROS + b"(.)", lambda run: bytes(run[1][0]) or _ZEROS, short, flags=re.DOTALL)


def sealed(tar):
    """Returns the tar with the right checksum in each header."""
    blocks = [bytearray(tar[start : start + 512]) for start in range(0, len(tar), 512)]
    for block in blocks:
        if block[257:262] == b"ustar":
            block[148:156] = b"%06o\0 " % (sum(block[:148]) + 256 + sum(block[156:]))
    return b"".join(blocks)


def is_chosen(data, share):
    """True for one input in `share`, whatever the fuzzer favours. This rations slow checks."""
    return zlib.crc32(data) % share == 0


def until_refused(records):
    """Returns the records before any `CorruptDataError`, and whether reading reached the end."""
    found = []
    try:
        for record in records:
            found.append(record)
    except rs.CorruptDataError:
        return found, False
    return found, True


def read_every_way(path):
    """Returns the records, or None if reading fails. `info` and `verify` must not raise."""
    (described,) = rs.info(path)
    report = rs.verify(path, deep=True)
    try:
        dataset = rs.open(path)
        records = list(dataset)
    except rs.RecstreamError:
        assert not report.ok, "verify passes what cannot be read"
        return None
    assert report.records == described.records == len(dataset) == len(records)
    assert len(list(dataset.part(1, 2))) == len(records) - len(records) // 2
    return records


def salvaged(path, out):
    """Salvages the dataset, checks the copy against the report, and returns the report."""
    try:
        report = rs.salvage(path, out, memory="8MB")
    except rs.SchemaError:  # an IDX header can state a shape that the writer does not take
        return None
    if report.records:
        copy = rs.verify(out)
        assert copy.ok and copy.records == report.records, copy
    return report
