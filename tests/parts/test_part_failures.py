"""Each system call of the parts and of their merge fails in turn, or is the last before a crash."""

import errno
import shutil
import sys

import pytest

import recstream as rs
from support.errors import RESUME, options
from support.jobs import published
from support.parts import write_and_merge, write_part, write_parts
from support.power import PowerLoss, restore
from support.running import contents

RUNS = pytest.mark.parametrize("if_exists", ["error", "overwrite"])


def prepare(tmp_path, out, if_exists):
    """The old files and the new. Only part 0 is left to write."""
    write_and_merge(tmp_path / "clean")
    if if_exists == "overwrite":
        write_and_merge(out, shift=100, shard_records=2)
    for number in (1, 2):
        write_part(out, number, if_exists=if_exists)
    return published(out), contents(tmp_path / "clean")


def finish(out, if_exists):
    write_part(out, 0, if_exists=if_exists)
    rs.merge(out / "t")


def check_and_mend(out, old, new, lossy=False):
    left = published(out)
    assert left.items() <= old.items() or left.items() <= new.items(), "a mixture, or a torn file"
    assert left in (old, new) or not rs.is_complete(out / "t")
    try:
        rs.merge(out / "t")
    except rs.IncompleteError as error:
        # A power loss may keep one half of a rename, and so lose a file.
        assert RESUME in options(error) and (lossy or "part 0 is missing" in str(error))
        write_and_merge(out, if_exists="resume")
    assert contents(out) == new


@pytest.mark.sweep
@RUNS
@pytest.mark.parametrize("once", [True, False], ids=["once", "from then on"])
def test_every_call(tmp_path, faults, sample, if_exists, once):
    old, new = prepare(tmp_path, tmp_path / "start", if_exists)
    shutil.copytree(tmp_path / "start", tmp_path / "counted")
    faults.log.clear()
    finish(tmp_path / "counted", if_exists)
    failures = 0
    for number, _ in sample(enumerate(faults.log), kind=lambda case: case[1][0]):
        out = shutil.copytree(tmp_path / "start", tmp_path / str(number))
        faults.fail_at(number, once)
        try:
            finish(out, if_exists)
        except OSError as error:
            failures += 1
            assert error.errno == errno.EIO
        else:
            assert published(out) == new
        faults.heal()
        check_and_mend(out, old, new)
    assert failures > (100 if sample.full else 4)


@RUNS
@pytest.mark.skipif(sys.platform != "linux", reason="uses /proc")
def test_power_loss(tmp_path, monkeypatch, sample, if_exists):
    out = tmp_path / "disk/out"
    old, new = prepare(tmp_path, out, if_exists)
    with monkeypatch.context() as patch:
        disk = PowerLoss(patch, out.parent)
        try:
            write_part(out, 0, if_exists=if_exists)
            handed_in = disk.possible()
            rs.merge(out / "t")
            merged = disk.possible()
        finally:
            disk.stop()
    for number, tree in enumerate([*handed_in, *merged, *sample(disk.trees)]):
        found = restore(tree, tmp_path / str(number)) / "out"
        if tree in merged:
            assert published(found) == new
        if tree in handed_in:
            rs.merge(found / "t")
        check_and_mend(found, old, new, lossy=True)


def test_a_merge_that_has_lost_a_file_has_its_parts_written_again(tmp_path, faults):
    old, new = prepare(tmp_path, tmp_path / "out", "overwrite")
    faults.fail("replace", "t-00001-of-00003", errno.EIO)
    with pytest.raises(OSError, match="merge again"):
        finish(tmp_path / "out", "overwrite")
    faults.heal()
    with pytest.raises(rs.ExistsError, match="recstream merge"):
        write_part(tmp_path / "out", 0, if_exists="overwrite")
    assert write_part(tmp_path / "out", 0, if_exists="resume").stats.resumed == 8
    (tmp_path / "out/t-00000-of-00003").unlink()
    with pytest.raises(rs.IncompleteError, match="damaged part 0"):
        rs.merge(tmp_path / "out/t")
    write_parts(tmp_path / "out", if_exists="resume")
    rs.merge(tmp_path / "out/t")
    assert contents(tmp_path / "out") == new != old
