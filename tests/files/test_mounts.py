"""FUSE mounts, simulated by fault injection. `conformance/test_mounts.py` uses a real mount."""

import errno
import os

import numpy as np
import pytest

import recstream as rs
from recstream._formats import FORMATS
from recstream._io import paths
from support.faults import Faults
from support.jobs import EVERY_FORMAT, convert, interrupt
from support.parts import write_and_merge
from support.running import contents, names, write
from support.systems import POSIX_ONLY

pytestmark = [POSIX_ONLY, pytest.mark.usefixtures("quick_syncs")]


class Sequential(Faults):
    """A mount that only appends to new files, and rejects writes after a sync."""

    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self._new = set()

    def perform(self, call, real, *arguments):
        if call in ("pwritev", "ftruncate"):
            if arguments[0] not in self._new or call == "ftruncate":
                raise OSError(errno.EPERM, "Operation not permitted")
            if arguments[2] != os.fstat(arguments[0]).st_size:
                raise OSError(errno.ESPIPE, "Illegal seek")
        result = real(*arguments)
        if call == "open":
            (self._new.add if arguments[1] & os.O_EXCL else self._new.discard)(result)
        if call == "fsync":
            self._new.discard(arguments[0])
        return result


@pytest.fixture
def mount(tmp_path, monkeypatch):
    place = tmp_path / "mount"
    place.mkdir()
    kind = {True: "fuse.rclone", False: "ext4"}
    monkeypatch.setattr(paths, "file_system_of", lambda path: kind[path.startswith(str(place))])
    return place


@pytest.mark.sweep(most=4)
@EVERY_FORMAT
@pytest.mark.parametrize("kind", [Sequential, Faults], ids=["sequential", "any order"])
def test_the_bytes_of_a_local_run(tmp_path, mount, monkeypatch, format, kind):
    convert(tmp_path / "one", format, "error", count=11)
    write_and_merge(tmp_path / "parts", format)
    kind(monkeypatch)
    spools = kind is Sequential and FORMATS[format].seeks
    options = {"spool_dir": tmp_path / "spool"} if spools else {}
    convert(mount, format, "error", start=100, **options)
    interrupt(mount, format, "overwrite", after=7, **options)
    assert convert(mount, format, "resume", count=11, **options).stats.resumed == 5
    assert contents(mount) == contents(tmp_path / "one")
    write_and_merge(mount, format, if_exists="overwrite", **options)
    assert contents(mount) == contents(tmp_path / "parts") and "_t.partial" not in names(mount)


@pytest.mark.parametrize("format", ["idx", "hdf5"])
def test_a_format_that_seeks_is_refused_at_the_start(mount, monkeypatch, format):
    Sequential(monkeypatch)
    with pytest.raises(ValueError, match=r"pass spool_dir.*URL"):
        rs.RecordWriter(mount / "t", format=format)
    assert not names(mount)


@pytest.mark.parametrize(("call", "words"), [("replace", "rename"), ("unlink", "remove")])
def test_a_mount_that_cannot_publish_is_refused_at_the_start(mount, faults, call, words):
    def before(seen, name):
        if seen == call:
            raise OSError(errno.ENOSYS, "Function not implemented")

    faults.before = before
    with pytest.raises(OSError, match=f"cannot {words} a file.*URL"):
        rs.RecordWriter(mount / "t")


def test_a_shard_is_synced_once_and_has_one_write_under_way(tmp_path, mount, faults, monkeypatch):
    class Late:
        """A write that happens only when its result is asked for."""

        def __init__(self, *arguments):
            under_way.append(arguments)
            most.append(len(under_way))

        def done(self):
            return False

        def result(self):
            return os.pwritev(*under_way.pop(0))

    monkeypatch.setattr("recstream._io.local.Write", Late)
    monkeypatch.setattr("recstream._platform.O_DIRECT", 0)
    for place, syncs, writes in [(tmp_path, 3, 2), (mount, 1, 1)]:
        under_way, most = [], []
        faults.log.clear()
        write(place / "t", [np.ones(100_000, np.uint8).data] * 200, memory="16MB")
        assert (faults.log.count(("fsync", "00000.data")), max(most)) == (syncs, writes)
