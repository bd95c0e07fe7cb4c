"""Processes write parts. One writer and the merge are killed. TensorFlow reads the result."""

import glob
import signal
import sys

import pytest
import tensorflow as tf

import recstream as rs
from children import finish, start, start_payloads

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc")

FIRSTS = [0, 1000, 2000, 2000, 3000]  # part 2 is empty


def test_four_processes(tmp_path):
    path = tmp_path / "train"

    def part(number, pause_at=None, **changes):
        first, end = FIRSTS[number : number + 2]
        options = {"shard_records": 300, "metadata": {"v": 1}, "if_exists": "resume", **changes}
        return start_payloads(
            path, end - first, 100, pause_at, first=first, part=(number, 4), **options
        )

    def refused(words):
        with pytest.raises(rs.IncompleteError, match=words):
            rs.merge(path)
        assert not glob.glob(f"{path}*") and not rs.is_complete(path)

    killed, twins = part(0, pause_at=700), [part(1, pause_at=500), part(1, pause_at=400)]
    killed.kill()
    killed.communicate()
    for process in (*twins, part(2), part(3, metadata={"v": 2})):
        finish(process)
    refused("part 0 is missing")
    assert finish(part(0))["resumed"] == 600
    refused(r"part 3 that does not belong .* metadata\['v'\] is 2 there, and 1")
    finish(part(3, if_exists="overwrite"))

    merge = start("killed_merge.py", path, 6)
    merge.communicate()
    assert merge.returncode == -signal.SIGKILL and len(glob.glob(f"{path}*")) == 6
    with pytest.raises(rs.IncompleteError, match="recstream merge"):
        rs.open(path)

    merged = rs.merge(path)
    files = sorted(tf.io.gfile.glob(merged.pattern))
    numbers = [int(record[:8]) for record in tf.data.TFRecordDataset(files).as_numpy_iterator()]
    assert numbers == list(range(3000)) and len(files) == 12
    assert rs.verify(path).ok and not (tmp_path / "_train.partial").exists()
