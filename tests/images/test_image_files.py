"""An image file that changes while it is read makes a bad record, and is never stored."""

import os

import numpy as np
import PIL.Image
import psutil
import pytest

import recstream as rs
from recstream._failures import BadValue
from recstream._images.job import Job
from support.images import columns

PIXELS = np.arange(64, dtype=np.uint8).reshape(8, 8)


def cut(file):
    file.truncate(40)


def overwrite(file):
    file.seek(-20, os.SEEK_END)
    file.write(b"\xff" * 4)


def extend(file):
    file.seek(0, os.SEEK_END)
    file.write(b"more")


@pytest.fixture
def path(tmp_path):
    PIL.Image.fromarray(PIXELS).save(path := tmp_path / "a.png")
    return path


class Interrupted(Job):
    """Calls `act` at one memory charge: before the first read, or before the second."""

    def __init__(self, charge, act):
        self.left, self.act = charge, act

    def hold(self, nbytes):
        self.left -= 1
        if not self.left:
            self.act()


def reasons(out, record, fn=None):
    schema = {"image": rs.Image(check="header"), "mask": rs.Optional(rs.Mask(image="image"))}
    with rs.RecordWriter(out, schema, on_error="skip") as writer:
        writer.write_many([record, {"image": PIXELS}], fn)
    return [error.reason for error in writer.rejects()]


@pytest.mark.parametrize("field", [rs.Image(check="header"), rs.Mask(image="image")], ids=repr)
@pytest.mark.parametrize("change", [cut, overwrite, extend])
@pytest.mark.parametrize("within_a_tick", [False, True])
def test_a_change_is_noticed(path, field, change, within_a_tick):
    os.utime(path, None if within_a_tick else (10**9, 10**9))
    before = path.stat()

    def act():
        with path.open("r+b") as file:
            change(file)
        if within_a_tick:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    with pytest.raises(BadValue, match="changed while it was read"):
        columns(field, path, Interrupted(1 + within_a_tick, act))


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be replaced")
def test_a_file_that_is_replaced_by_a_rename_is_stored_whole(tmp_path, path):
    data = path.read_bytes()
    (tmp_path / "new").write_bytes(b"other")
    job = Interrupted(1, lambda: (tmp_path / "new").replace(path))
    assert columns(rs.Image(), path, job) == (data,)
    assert path.read_bytes() == b"other"


def test_no_descriptor_is_left_open(tmp_path, path):
    def fail():
        raise MemoryError

    columns(rs.Image(), path)
    with pytest.raises(MemoryError):
        columns(rs.Image(), path, Interrupted(1, fail))
    assert str(path) not in [file.path for file in psutil.Process().open_files()]


@pytest.mark.parametrize("fn", [None, dict])
def test_a_change_under_a_lazy_pil_image_is_noticed(tmp_path, fn):
    PIL.Image.fromarray(PIXELS).convert("RGB").save(path := tmp_path / "a.bmp")
    os.utime(path, (10**9, 10**9))
    with PIL.Image.open(path) as image:

        def read(size):
            with path.open("r+b") as file:
                overwrite(file)
            return image.fp.read(size)

        image.load_read = read
        (reason,) = reasons(tmp_path / "t", {"image": image}, fn)
    assert "changed while it was read" in reason


def test_pixels_that_pillow_has_mapped_no_longer_follow_their_file(tmp_path):
    PIL.Image.fromarray(PIXELS).save(path := tmp_path / "a.pgm")
    field = rs.Image("raw")
    with PIL.Image.open(path) as image:
        picture = field._check(image).open(Job())
        with path.open("r+b") as file:
            overwrite(file)
        assert np.array_equal(picture.decode(Job(), 1, False)[..., 0], PIXELS)
