"""What `verify(deep=True)` finds in records whose checksums pass."""

import pytest

import recstream as rs
from recstream._reader import verify
from support import images, oracle
from support.running import numbered, write

JPEG = images.encoded("JPEG")


def failing(path):
    report = rs.verify(path, deep=True)
    return [problem.record for problem in report.problems], report.records


def test_it_goes_on_past_each_malformed_example(tmp_path, monkeypatch):
    payloads = oracle.payloads(write(tmp_path / "a", numbered(400)).files[0])
    for row in (3, 200, 300):
        payloads[row] = b"\xff\xff"
    (tmp_path / "b").write_bytes(b"".join(map(oracle.frame, payloads)))
    assert failing(tmp_path / "b") == ([3, 200, 300], 397)
    monkeypatch.setattr(verify, "_MOST_BAD_RECORDS", 2)
    assert failing(tmp_path / "b") == ([3, 200], 397)


@pytest.mark.parametrize(("key", "bad"), [("x", [21]), ("image/encoded", [*range(20), 21])])
def test_images_are_found_in_any_record(tmp_path, key, bad):
    values = [*[b"<html>404"] * 20, JPEG, JPEG[: len(JPEG) * 3 // 4]]
    write(tmp_path / "t", [{key: value} for value in values], {key: "bytes"})
    assert failing(tmp_path / "t") == (bad, 22 - len(bad))


def test_pixels_that_are_said_to_be_raw_are_no_damage(tmp_path):
    record = {"image/encoded": bytes(12), "image/format": b"raw"}
    write(tmp_path / "t", [record], dict.fromkeys(record, "bytes"))
    assert failing(tmp_path / "t") == ([], 1)


def test_an_empty_value_among_undeclared_images_passes(tmp_path):
    write(tmp_path / "t", [{"mask": b""}, {"mask": JPEG}], {"mask": "bytes"})
    assert failing(tmp_path / "t") == ([], 2)
    empty, full = rs.open(tmp_path / "t", decode=True)
    assert (empty["mask"], full["mask"].ndim) == (b"", 3)
