"""An image's file that changes while it is read is a bad record, never a torn one."""

import os

import numpy as np
import PIL.Image
import pytest

import recstream as rs
from recstream._images.job import Unbudgeted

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


def midway(monkeypatch, path, act):
    """Has `act` happen when half of the file has been read."""
    real, status = os.read, path.stat()

    def read(descriptor, size):
        if not os.path.samestat(os.fstat(descriptor), status):
            return real(descriptor, size)
        monkeypatch.setattr(os, "read", real)
        data = real(descriptor, status.st_size - 18)
        act()
        return data

    monkeypatch.setattr(os, "read", read)


def reasons(out, record, fn=None):
    schema = {"image": rs.Image(check="header"), "mask": rs.Optional(rs.Mask(image="image"))}
    with rs.RecordWriter(out, schema, on_error="skip") as writer:
        writer.write_many([record, {"image": PIXELS}], fn)
    return [error.reason for error in writer.rejects()]


@pytest.mark.parametrize("key", ["image", "mask"])
@pytest.mark.parametrize("change", [cut, overwrite, extend])
@pytest.mark.parametrize("within_a_tick", [False, True])
def test_a_change_is_noticed(tmp_path, monkeypatch, path, key, change, within_a_tick):
    if not within_a_tick:
        os.utime(path, (10**9, 10**9))
    before = path.stat()

    def act():
        with path.open("r+b") as file:
            file.seek(20)
            file.write(b"\xff" * (change is overwrite))
            change(file)
        if within_a_tick:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    midway(monkeypatch, path, act)
    (reason,) = reasons(tmp_path / "t", {"image": PIXELS, key: path})
    assert "changed while it was read" in reason


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be replaced")
def test_a_file_that_is_replaced_by_a_rename_is_stored_whole(tmp_path, monkeypatch, path):
    data = path.read_bytes()
    (tmp_path / "new").write_bytes(b"other")
    midway(monkeypatch, path, lambda: (tmp_path / "new").replace(path))
    assert reasons(tmp_path / "t", {"image": path}) == []
    assert rs.open(tmp_path / "t")[0]["image"] == data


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
        picture = field._check(image).open(Unbudgeted())
        with path.open("r+b") as file:
            overwrite(file)
        assert np.array_equal(picture.decode(Unbudgeted())[..., 0], PIXELS)
