"""Tars, plain and compressed, through their reader and through the public API.

An input is four bytes of settings, a tar, and perhaps a separator and its index. A setting gives
each header its checksum, and another leaves out runs of zeros, so that inputs stay small.
"""

import io
import struct
import tarfile

import numpy as np

import recstream as rs
from recstream._commit.manifest import DATA
from recstream._fields.schema import Schema
from recstream._formats import FORMATS
from recstream._formats.reading import Stored, UnsupportedError
from recstream._problem import Problem
from targets import files

_SETTINGS = struct.Struct("<BHB")
_FORMAT = FORMATS["webdataset"]
_SCHEMA = {
    "cls": "int8",
    "txt": "str",
    "grid": rs.Array("int16", (None, 2)),
    "x": "float32",
    "blobs": rs.Optional(rs.Sequence("bytes")),
    "steps": rs.Sequence(rs.Array("uint8", (None,))),
}
_RECORD = {"cls": 1, "txt": "a", "grid": [[1, 2]], "x": 0.5, "blobs": [b"a"], "steps": [[1], []]}
_COLUMNS = Schema(_SCHEMA, _FORMAT.traits).columns


def seeds():
    with files.scratch() as folder:
        with rs.RecordWriter(folder / "t.tar", _SCHEMA, index=True) as writer:
            writer.write_many([_RECORD] * 2)
        tars = [(folder / "t.tar").read_bytes()]
        indexes = [(folder / "_t.tar.index/t.tar.idx").read_bytes(), np.uint64([0, 512]).tobytes()]
    for form in (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=form) as tar:
            for name in ("a.txt", "a.cls", "d" * 101 + "/b.txt", "__x__", "c.txt"):
                info = tarfile.TarInfo(name)
                info.size = 1
                tar.addfile(info, io.BytesIO(b"1"))
        tars.append(file.getvalue())
    for tar in tars:
        for flags in range(4):
            short = files.shortened(tar)
            yield _SETTINGS.pack(flags, 0, 0) + short + files.SEPARATOR + indexes[flags // 2]


def check(data):
    flags, place, change = _SETTINGS.unpack_from(data.ljust(_SETTINGS.size))
    short, _, index = data[_SETTINGS.size :].partition(files.SEPARATOR)
    tar = files.lengthened(short)
    tar, codec = files.sealed(tar) if flags & 2 == 0 else tar, files.CODECS[flags & 1]
    with files.scratch() as folder:
        (path := folder / "t.tar").write_bytes(
            files.harmed(files.wrapped(tar, codec), place, change)
        )
        try:
            samples = _read(_FORMAT.reader(Stored({DATA: str(path)}, codec)))
        except UnsupportedError:
            return
        if samples is not None and not change:
            _compare(samples, tar)
        if files.is_chosen(data, 8) and rs.info(path)[0].format == _FORMAT.name:
            files.read_every_way(path)
            (folder / "t.tar.idx").write_bytes(index)
            rs.verify(path)


def _read(reader):
    """The samples' bytes, or None if the tar is damaged. Checking and salvaging must agree."""
    count, problems = reader.check()
    salvaged = list(reader.salvage(None))
    kept = [item for item in salvaged if not isinstance(item, Problem)]
    list(reader.salvage(_COLUMNS))
    records, whole = files.until_refused(reader.read())
    files.until_refused(reader.batches(0, None, None, 2))
    if len(kept) < len(salvaged):
        assert problems and not whole
        return None
    assert all("which loaders" in problem.reason for problem in problems)  # links, hidden files
    assert reader.count() == count == len(kept) and (not whole or len(records) == count)
    if reader.seekable and whole and records:
        assert repr(reader.take([count - 1, 0])) == repr([records[-1], records[0]])
    return kept


def _compare(samples, tar):
    """`tarfile` must find each member of the samples in the tar too, if it reads that far."""
    try:
        whole, ours = (_files(each) for each in (tar, b"".join(samples) + bytes(1024)))
    except (tarfile.TarError, ValueError, OverflowError, IndexError):
        return
    if len(whole) >= len(ours) and b"g" not in tar[156::512]:  # a global header is not copied
        assert {*ours} <= {*whole}


def _files(tar):
    with tarfile.open(fileobj=io.BytesIO(tar), mode="r:") as opened:
        return [(each.name, each.size) for each in opened if each.isreg()]
