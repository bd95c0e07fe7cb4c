"""Memory does not grow with the data, in writing or in reading."""

import tracemalloc

import numpy as np
import psutil
import pytest

import recstream as rs
from support.memory import LINUX_ONLY, check_bounded

pytestmark = pytest.mark.slow


def many_rows(format):
    record = f"fit({format!r}, {{'x': noise[:28, :28], 'y': 1}})"
    return f"from support.fitting import fit; writer.write_many([{record}] * 150_000)"


@LINUX_ONLY
def test_writing_rows(tmp_path, kind):
    body = "slow_disk(0.001)\n" + many_rows(kind["format"])
    check_bounded(tmp_path / "t", f"**{kind}, workers=8", body, 150_000)


@LINUX_ONLY
@pytest.mark.formats(that=lambda can: can.holds("bytes"))
def test_writing_blobs(tmp_path, format):
    body = "writer.write_many([{'x': bytes(999)}] * 150_000)"
    check_bounded(tmp_path / "t", f"{format=}", body, 150_000)


@LINUX_ONLY
def test_a_shuffle_with_checkpoints_and_few_descriptors(tmp_path, can, format):
    kind = {"format": format, "index": can.indexed}
    body = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))\n"
    body += many_rows(format)
    check_bounded(tmp_path / "t", f"**{kind}, shuffle=True, checkpoint_seconds=0.1", body, 150_000)


def test_reading_keeps_little_memory_and_no_descriptors(tmp_path, kind):
    with rs.RecordWriter(tmp_path / "t", shard_records=400, **kind) as writer:
        writer.write_batch({"x": np.zeros((600, 100_000), np.uint8)})
    tracemalloc.start()
    try:
        assert sum(record["x"].size for record in rs.open(tmp_path / "t")) == 60_000_000
        assert rs.verify(tmp_path / "t", deep=True).ok
        assert tracemalloc.get_traced_memory()[1] < 32_000_000  # a shard has 40 MB
    finally:
        tracemalloc.stop()
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]
