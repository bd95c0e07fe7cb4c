"""Behaviour that the POSIX and Windows versions of `_platform` must share."""

import contextlib
import errno
import mmap
import os
import sys

import pytest

from recstream import _platform
from recstream._core.async_io import Sync, Write
from support.systems import POSIX_ONLY

CREATE = os.O_RDWR | os.O_CREAT


@pytest.fixture
def opened(tmp_path):
    with contextlib.ExitStack() as stack:

        def opened(name, flags=CREATE):
            descriptor = _platform.open(tmp_path / name, flags, 0o666)
            stack.callback(os.close, descriptor)
            return descriptor

        yield opened


def test_bytes_are_written_and_read_by_offset_as_they_are(opened):
    file, data = opened("file"), b"\r\n\n\x1a\0" * 3
    assert Write(file, [data[:4], data[4:]], 2).result() == len(data)
    assert _platform.pwritev(file, [memoryview(b"ab")], 0) == 2
    assert Sync(file).result() == 0
    assert _platform.pread(file, 100, 0) == b"ab" + data
    assert _platform.pread(file, 3, 2) == data[:3]
    assert _platform.pread(file, 3, 2**33) == b""


@POSIX_ONLY
def test_a_huge_write_is_cut_short():
    with open(os.devnull, "wb") as file, memoryview(mmap.mmap(-1, 2**31)) as huge:
        assert Write(file.fileno(), [b"a", huge], 0).result() == 2**30
        assert _platform.pwritev(file.fileno(), [huge], 0) == 2**30


def test_a_failed_write_raises(opened):
    opened("file")
    file = opened("file", os.O_RDONLY)
    with pytest.raises(OSError):
        Write(file, [b"a"], 0).result()
    with pytest.raises(OSError):
        _platform.pwritev(file, [memoryview(b"a")], 0)


def test_opening_fails_as_os_open_does(opened):
    with pytest.raises(FileNotFoundError):
        opened("file", os.O_RDONLY)
    opened("file")
    with pytest.raises(FileExistsError):
        opened("file", CREATE | os.O_EXCL)
    with pytest.raises(FileNotFoundError):
        _platform.stat("nothing-*")
    with pytest.raises(FileNotFoundError):
        _platform.listdir("nothing-*")
    with pytest.raises(FileNotFoundError):
        opened("nothing-*", os.O_RDONLY)


def test_an_open_file_can_be_renamed_and_removed(opened, tmp_path):
    file = opened("old")
    _platform.pwritev(file, [memoryview(b"kept")], 0)
    _platform.replace(str(tmp_path / "old"), str(tmp_path / "new"))
    assert os.listdir(tmp_path) == ["new"]
    _platform.unlink(str(tmp_path / "new"))
    assert _platform.pread(file, 4, 0) == b"kept"


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("second", [False, True])
def test_only_shared_locks_go_together(opened, first, second):
    assert _platform.lock(opened("lock"), shared=first)
    assert _platform.lock(opened("lock"), shared=second) == (first and second)


@POSIX_ONLY
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, 524])
def test_a_file_system_without_locks_keeps_nobody_out(opened, monkeypatch, code):
    def flock(descriptor, how):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    assert _platform.lock(opened("lock"), shared=False)
    code = errno.EIO
    with pytest.raises(OSError):
        _platform.lock(opened("lock"), shared=False)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
def test_the_file_system_is_that_of_the_nearest_mount(monkeypatch):
    mounts = b"a / ext4 rw\nb /my\\040ram xfs rw\nc /my\\040ram tmpfs rw\n"
    monkeypatch.setattr(_platform.posix, "_from_proc", lambda name: mounts)
    assert _platform.file_system_of("/my ram/data") == "tmpfs"
    assert _platform.file_system_of("/my ramp") == "ext4"


def test_pread_leaves_the_position(opened):
    file = opened("file")
    os.write(file, b"abc")
    assert _platform.pread(file, 1, 0) == b"a"
    os.write(file, b"d")
    assert _platform.pread(file, 9, 0) == b"abcd"


@pytest.mark.parametrize("name", ["a*", "ab:c", "a\n", "Aux", "com1.h5", "a.", "a "])
def test_only_windows_refuses_these_names(name):
    assert bool(_platform.flaw_of_name(name)) == (sys.platform == "win32")
    assert _platform.flaw_of_name("auxiliary [é].h5") is None
