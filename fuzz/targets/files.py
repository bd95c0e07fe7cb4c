"""Turns an input into files, and reads them through the public API."""

import contextlib
import os
import shutil
import tempfile
import zlib
from pathlib import Path

import recstream as rs

SEPARATOR = b"<>"
CODECS = [None, "gzip", "zlib"]

# A sync would take most of each run, and nothing here has to outlive it.
os.fsync = os.fdatasync = lambda descriptor: None


@contextlib.contextmanager
def scratch():
    folder = tempfile.mkdtemp(prefix="fuzz-", dir="/dev/shm" if os.path.isdir("/dev/shm") else None)
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder)


def wrapped(content, codec, members=1):
    """`content`, compressed in that many streams."""
    if codec is None:
        return content
    edges = [len(content) * number // members for number in range(members + 1)]
    streams = []
    for number in range(members):
        stream = zlib.compressobj(1, wbits={"gzip": 31, "zlib": 15}[codec], memLevel=1)
        streams.append(stream.compress(content[edges[number] : edges[number + 1]]) + stream.flush())
    return b"".join(streams)


def harmed(data, place, change):
    """`data` as it is if `change` is 0, cut if 1, extended if 2, and else with a byte changed."""
    if not change or not data:
        return data
    place %= len(data)
    if change == 1:
        return data[:place]
    if change == 2:
        return data + data[:place]
    return data[:place] + bytes([data[place] ^ change]) + data[place + 1 :]


def is_chosen(data, share):
    """True for one input in `share`, whatever the fuzzer favours. It rations the slow checks."""
    return zlib.crc32(data) % share == 0


def until_refused(records):
    """The records that come before any `CorruptDataError`, and whether that was all of them."""
    found = []
    try:
        for record in records:
            found.append(record)
    except rs.CorruptDataError:
        return found, False
    return found, True


def read_every_way(path):
    """Returns the records, or None if they are refused. `info` and `verify` must not raise."""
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
    """Salvages the dataset, and holds the copy to its report, which it returns if any."""
    try:
        report = rs.salvage(path, out, memory="8MB")
    except rs.SchemaError:  # an IDX header can state a shape that the writer does not take
        return None
    if report.records:
        copy = rs.verify(out)
        assert copy.ok and copy.records == report.records, copy
    return report
