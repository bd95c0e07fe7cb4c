from types import SimpleNamespace

import pytest

import recstream as rs
from support import oracle
from support.running import names, write


@pytest.mark.parametrize(
    ("options", "compression"),
    [(None, None), ("", None), ("GZIP", "gzip"), (SimpleNamespace(compression_type=1), "zlib")],
)
def test_it_overwrites_one_file_whatever_its_name(tmp_path, options, compression):
    (tmp_path / "t.gz").write_text("old")
    with rs.TFRecordWriter(tmp_path / "t.gz", options) as writer:
        writer.write(b"a")
        writer.flush()
        writer.write("é")
    assert oracle.payloads(tmp_path / "t.gz", compression) == [b"a", "é".encode()]
    assert names(tmp_path) == ["t.gz"]


def test_it_leaves_no_manifest_that_describes_the_old_file(tmp_path):
    write(tmp_path / "t", [b"old"], index=True)
    rs.TFRecordWriter(tmp_path / "t").close()
    assert names(tmp_path) == ["t"]


def test_it_leaves_shards_of_the_same_prefix_alone(tmp_path):
    write(tmp_path / "t", [b"old"], shard_records=1)
    rs.TFRecordWriter(tmp_path / "t").close()
    assert names(tmp_path) == ["_t.manifest.json", "t", "t-00000-of-00001"]
