"""A newcomer's mistakes, and failures from tight resource limits, must not pass unnoticed."""

import io
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import recstream as rs
from recstream import convert
from support.errors import raises


@pytest.mark.parametrize(
    ("name", "format"),
    [("t.idx", "idx"), ("t.UBYTE", "idx"), ("t-ubyte.gz", "idx"), ("t.hdf", "hdf5")],
)
def test_a_name_that_suggests_another_format_needs_the_format(tmp_path, name, format):
    with raises(rs.UsageError, cure=[f'format="{format}"', 'format="tfrecord"']):
        rs.RecordWriter(tmp_path / name)
    assert not os.listdir(tmp_path)
    with rs.RecordWriter(tmp_path / name, format="tfrecord") as writer:
        writer.write({"x": 1})
    assert rs.open(tmp_path / name).format == "tfrecord"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "claim", "cure"),
    [
        ("t.npy", ".npy", {"format": "tfrecord"}),
        ("t.v2.ZARR", ".ZARR", {"format": "tfrecord"}),
        ("t.array_record-00000-of-00001", ".array_record", {"format": "tfrecord"}),
        ("t.jsonl.gz", ".jsonl", {"format": "tfrecord"}),
        ("t.tfrecord.zst", ".zst", {"compression": "none"}),
        ("t.tar.XZ", ".tar.XZ", {"format": "tfrecord", "compression": "none"}),
        ("t.h5.bz2", ".h5.bz2", {"format": "tfrecord", "compression": "none"}),
    ],
)
def test_a_name_that_promises_something_else_warns_at_once(tmp_path, name, claim, cure):
    with pytest.warns(RuntimeWarning, match=f"its name says {claim}, but") as caught:
        writer = rs.RecordWriter(tmp_path / name)
    assert [each.filename for each in caught] == [__file__]
    assert all(f'{key}="{value}"' in str(caught[0].message) for key, value in cure.items())
    with writer, rs.RecordWriter(tmp_path / "meant" / name, **cure) as meant:
        writer.write({"x": 1})
        meant.write({"x": 1})
    assert (tmp_path / name).read_bytes() == (tmp_path / "meant" / name).read_bytes()


@pytest.mark.filterwarnings("error")
def test_a_format_says_nothing_of_a_compression(tmp_path):
    with pytest.raises(RuntimeWarning, match=r"says \.zst, but .* no compression"):
        rs.RecordWriter(tmp_path / "t.npy.zst", format="tfrecord")
    assert not os.listdir(tmp_path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", ["train.v2", "data.2024", "t.gz", "t.npy.tfrecord", "t.json.h5", "npy", "t.npy.d/t"]
)
def test_other_names_do_not_warn(tmp_path, name):
    with rs.RecordWriter(tmp_path / name) as writer:
        writer.write({"x": 1})
    assert rs.is_complete(tmp_path / name)


def test_a_converter_warns_once_at_its_callers_line(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(8))
    with pytest.warns(RuntimeWarning, match="its name says") as caught:
        convert.arrays(tmp_path / "x.npy", tmp_path / "t.zarr")
    assert [each.filename for each in caught] == [__file__]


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


@pytest.mark.filterwarnings("error")
def test_one_colour_image_given_as_the_steps_is_noticed(tmp_path):
    schema = {"steps": rs.Sequence({"camera": rs.Image("png")})}
    with rs.RecordWriter(tmp_path / "t", schema) as writer:
        writer.write({"steps": {"camera": np.zeros((5, 32, 48), np.uint8)}})
    with (
        pytest.warns(RuntimeWarning, match="'steps/camera'.* 32 grey images.* wrap it in a list"),
        rs.RecordWriter(tmp_path / "u", schema) as writer,
    ):
        writer.write({"steps": {"camera": np.zeros((32, 48, 3), np.uint8)}})


def test_the_schema_suggested_for_a_longer_episode_takes_all_its_columns(tmp_path):
    def episode(n):
        return {"steps": {"action": np.zeros((n, 2)), "reward": np.zeros(n)}, "goal": np.zeros(3)}

    with pytest.raises(rs.RecordError) as refusal, rs.RecordWriter(tmp_path / "t.h5") as writer:
        writer.write_many(map(episode, (18, 29)))
    schema = eval(str(refusal.value).partition("schema=")[2].splitlines()[0])
    with rs.RecordWriter(tmp_path / "t.h5", schema) as writer:
        writer.write_many(map(episode, (18, 29)))
    assert rs.open(tmp_path / "t.h5")[1]["steps"]["reward"].shape == (29,)
    assert schema["goal"].shape == (3,)


@pytest.mark.parametrize(
    ("name", "schema", "record", "cure"),
    [
        ("t", None, {"info": {}}, "json.dumps"),
        ("t", {"info": dict}, {}, "json.dumps"),
        ("t", None, {"reward": None}, "rs.Optional"),
        ("t.h5", None, {"reward": None}, "stand-in"),
    ],
)
def test_a_value_with_no_type_gets_advice_that_works(tmp_path, name, schema, record, cure):
    with raises(rs.SchemaError, cure), rs.RecordWriter(tmp_path / name, schema) as writer:
        writer.write(record)


def test_metadata_takes_numpy_values_and_names_a_key_that_json_cannot_hold(tmp_path):
    given = {"n": np.int64(3), "high": np.float32([0.5, 2]), "on": np.True_}
    with rs.RecordWriter(tmp_path / "t", metadata=given) as writer:
        writer.write({"x": 1})
    assert rs.open(tmp_path / "t").metadata == {"n": 3, "high": [0.5, 2], "on": True}
    for bad in (np.float32([np.inf]), np.datetime64("2020", "ns"), np.longdouble(1), {1}):
        with raises(rs.UsageError, "entry 'bad'"):
            rs.RecordWriter(tmp_path / "u", metadata={**given, "bad": bad})


@pytest.mark.parametrize("append_id", ["monday", "tuesday"])
def test_a_recording_that_is_in_the_way_can_be_salvaged_as_the_error_says(tmp_path, append_id):
    def record(values, append_id, fails=False):
        options = {"if_exists": "append", "append_id": append_id, "checkpoint_seconds": 30}
        with rs.RecordWriter(tmp_path / "t.h5", **options) as writer:
            writer.write_many({"x": x} for x in values)
            if fails:
                raise ConnectionError

    record([0], "sunday")
    with pytest.raises(ConnectionError):
        record([1, 2], "monday", fails=True)
    with raises(rs.ExistsError, "recstream salvage"):
        record([7, 8], append_id)
    assert rs.salvage(tmp_path / "t.h5", tmp_path / "t.h5").records == 3


def test_a_dataset_deleted_without_its_manifest_names_the_manifest(tmp_path):
    with rs.RecordWriter(tmp_path / "t.h5") as writer:
        writer.write({"x": 1})
    os.remove(tmp_path / "t.h5")
    with raises(rs.CorruptDataError, "delete _t.h5.manifest.json too"):
        rs.RecordWriter(tmp_path / "t.h5", if_exists="resume")
