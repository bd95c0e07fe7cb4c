"""What a newcomer gets wrong, or a tight machine does to them, must not pass unnoticed."""

import io
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import recstream as rs


@pytest.mark.parametrize(
    ("name", "format"),
    [("t.idx", "idx"), ("t.UBYTE", "idx"), ("t-ubyte.gz", "idx"), ("t.hdf", "hdf5")],
)
def test_a_name_that_suggests_another_format_needs_the_format(tmp_path, name, format):
    with pytest.raises(ValueError, match=f'pass format="{format}", or format="tfrecord"'):
        rs.RecordWriter(tmp_path / name)
    assert not os.listdir(tmp_path)
    with rs.RecordWriter(tmp_path / name, format="tfrecord") as writer:
        writer.write({"x": 1})
    assert rs.open(tmp_path / name).format == "tfrecord"


@pytest.mark.parametrize(
    ("record", "cure"),
    [((1, 2), "name each value"), (np.ones(2), "name each value"), (iter([{}]), "write_many")],
)
def test_a_record_that_is_no_mapping(tmp_path, record, cure):
    writer = rs.RecordWriter(tmp_path / "t", {"x": "int64"})
    with pytest.raises(rs.RecordError, match=cure), writer:
        writer.write(record)


def test_a_caveat_points_at_the_callers_line(tmp_path):
    with pytest.warns(RuntimeWarning, match="no records") as caught:
        rs.RecordWriter(tmp_path / "a").close()
        with rs.RecordWriter(tmp_path / "b"):
            pass
    assert [each.filename for each in caught] == [__file__] * 2


def test_closing_with_no_python_caller(tmp_path):
    program = "import atexit, recstream as rs; atexit.register(rs.RecordWriter('t', total=0).close)"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert not done.stderr and rs.is_complete(tmp_path / "t")


@pytest.mark.parametrize(("format", "library"), [("JPEG", "simplejpeg"), ("BMP", "PIL")])
def test_a_codec_that_does_not_load_is_not_the_images_fault(tmp_path, monkeypatch, format, library):
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, format)
    monkeypatch.setitem(sys.modules, library, None)
    writer = rs.RecordWriter(tmp_path / "t", {"image": rs.Image("png")}, on_error="skip")
    with pytest.raises(ImportError, match=library), writer:
        writer.write({"image": np.zeros((8, 8, 3), np.uint8)})
        writer.write({"image": file.getvalue()})
    assert not rs.is_complete(tmp_path / "t")


def test_a_job_in_the_handler_of_an_import_error_still_skips(tmp_path):
    class Bad:
        def __array__(self, *args, **options):
            raise ValueError

    try:
        raise ImportError
    except ImportError:
        with rs.RecordWriter(tmp_path / "t", {"x": rs.Image("png")}, on_error="skip") as writer:
            writer.write({"x": Bad()})
            writer.write({"x": np.zeros((8, 8, 3), np.uint8)})
    assert len(rs.open(tmp_path / "t")) == 1
