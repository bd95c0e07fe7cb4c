"""What the targets in fuzz/ have found, each with others of its kind."""

import gzip
import struct

import pytest

import recstream as rs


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
