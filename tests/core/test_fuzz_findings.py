"""What the targets in fuzz/ have found, each with others of its kind."""

import gzip
import io
import struct
import tarfile
import tempfile

import numpy as np
import pytest

import recstream as rs
from recstream._core.decoder import ExampleDecoder
from recstream._failures import BadValue
from recstream._fields.base import Column
from recstream.convert._files.archive import Archive
from support import oracle


def idx(path, *shape, values=b"", compress=bytes):
    path.write_bytes(compress(struct.pack(f">2xBB{len(shape)}I", 8, len(shape), *shape) + values))
    return path


@pytest.mark.timeout(20)
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("surplus", [b"", b"x"])
@pytest.mark.parametrize("shape", [(2**32 - 1, 0), (2**16 + 1, 3, 0)])
def test_a_count_that_no_bytes_vouch_for_is_refused(tmp_path, shape, surplus, compress):
    path = idx(tmp_path / "t-images-idx2-ubyte", *shape, values=surplus, compress=compress)
    for use in (len, lambda dataset: next(iter(dataset))):
        with pytest.raises(rs.CorruptDataError, match="which hold nothing"):
            use(rs.open(path))
    assert rs.info(path)[0].state == "damaged"
    report = rs.verify(path, deep=True)
    assert report.records == 0 and "which hold nothing" in report.problems[0].reason


def test_another_file_can_vouch_for_empty_records(tmp_path):
    count = 2**16 + 1
    idx(tmp_path / "t-images-idx2-ubyte", count, 0)
    idx(tmp_path / "t-labels-idx1-ubyte", count, values=bytes(count))
    assert len(rs.open(tmp_path / "t")) == rs.verify(tmp_path / "t").records == count


def as_float16(number, shape):
    example = oracle.Example()
    example.features.feature["a"].float_list.value.append(number)
    frame, records = oracle.frame(example.SerializeToString()), []
    ExampleDecoder([Column("a", "float16", shape)], True).decode_frames(
        frame, 0, len(frame), records
    )
    return records[0]["a"]


@pytest.mark.parametrize("shape", [(), (1,), (None,)])
@pytest.mark.parametrize("number", [65520, -65520, 3e38])
def test_a_float_too_large_for_its_float16_is_refused(number, shape):
    with pytest.raises(BadValue, match="does not fit float16"):
        as_float16(number, shape)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("number", [65504, -65519.99, 1e-30, np.inf, -np.inf, np.nan])
def test_any_other_float_is_a_float16(number):
    np.testing.assert_array_equal(as_float16(number, (1,)), [np.float16(number)])


LYING_SHAPES = [(3, 2**31 + 5), (3, 60000, 60000), (2**32 - 1, 0), (3, *[2] * 39), (3, 4096)]


@pytest.mark.parametrize("shape", LYING_SHAPES)
def test_salvage_believes_no_header_that_no_record_bears_out(tmp_path, shape):
    idx(tmp_path / "t-00000-of-00002-images-idx2-ubyte", *shape, values=bytes(12))
    idx(tmp_path / "t-00001-of-00002-images-idx2-ubyte", 3, 4, values=bytes(12))
    report = rs.salvage(tmp_path / "t", tmp_path / "out" / "t")
    assert report.records == 3 and "00000-of-00002" in report.problems[0].file
    alone = idx(tmp_path / "u-images-idx2-ubyte", *shape, values=bytes(12))
    assert "no record is intact" in str(rs.salvage(alone, tmp_path / "out" / "u"))


HARD, SYMBOLIC = tarfile.LNKTYPE, tarfile.SYMTYPE
ONE = ("a", b"1")
# The members of a tar, and what "b" holds after GNU tar has unpacked them.
REPEATED_NAMES = [
    ([ONE, ("b", SYMBOLIC, "a"), ("b", b"2")], b"2"),
    ([ONE, ("b", HARD, "a"), ("b", b"2")], b"2"),
    ([ONE, ("b", b"2"), ("b", SYMBOLIC, "a")], b"1"),
    ([ONE, ("b", HARD, "a"), ("a", b"2")], b"1"),
    ([ONE, ("b", SYMBOLIC, "a"), ("a", b"2")], b"2"),
    ([ONE, ("c", SYMBOLIC, "a"), ("c", b"2"), ("b", SYMBOLIC, "c")], b"2"),
    ([ONE, ("c", HARD, "a"), ("b", HARD, "c"), ("c", b"2"), ("a", b"3")], b"1"),
]


@pytest.mark.parametrize(("members", "expected"), REPEATED_NAMES)
def test_links_among_repeated_names_mean_what_unpacking_gives(tmp_path, members, expected):
    with tarfile.open(tmp_path / "t.tar", "w") as tar:
        for name, *rest in members:
            info = tarfile.TarInfo(name)
            if len(rest) == 2:
                info.type, info.linkname = rest
            else:
                info.size = len(rest[0])
            tar.addfile(info, io.BytesIO(rest[0]))
    archive = Archive(tmp_path / "t.tar", tempfile.TemporaryFile)
    assert archive.read(archive.find(b"b")) == expected
    listed = [archive.names[number] for number in archive.files[b""]]
    assert len(listed) == len(set(listed)) and not archive.passed_over


@pytest.mark.parametrize("name", ["a.jpg", "nested.tar"])
@pytest.mark.parametrize("size", [2**40, 2**50, 2**62 - 1])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_member_larger_than_any_file_is_damage(tmp_path, name, size, compress):
    (outer := tarfile.TarInfo(name)).size = size
    (inner := tarfile.TarInfo("b.jpg")).size = size // 2
    headers = b"".join(info.tobuf(tarfile.GNU_FORMAT) for info in (outer, inner))
    (tmp_path / "t.tar").write_bytes(compress(headers + bytes(2048)))
    with pytest.raises(rs.SourceError, match="cannot be read"):
        Archive(tmp_path / "t.tar", tempfile.TemporaryFile)
