import datetime as dt
import zoneinfo

import numpy as np
import pandas as pd
import pytest

import recstream as rs
from support import oracle
from support.errors import raises
from support.running import rejects, write
from support.samples import photo

TOKYO = zoneinfo.ZoneInfo("Asia/Tokyo")
DAY = 86_400


@pytest.mark.parametrize(
    ("field", "value", "stored"),
    [
        ("datetime64[s]", dt.datetime(1970, 1, 2), [DAY]),
        ("datetime64[s]", dt.datetime(1970, 1, 2, 9, tzinfo=TOKYO), [DAY]),
        ("datetime64[s, Asia/Tokyo]", pd.Timestamp("1970-01-02 09:00", tz=TOKYO), [DAY]),
        (pd.DatetimeTZDtype("ms", "UTC"), dt.date(1969, 12, 31), [-1000 * DAY]),
        (np.dtype("M8[ns]"), pd.Timestamp(5), [5]),
        ("datetime64[D]", np.datetime64("1970-02"), [31]),
        ("datetime64[us]", 12, [12]),
        ("timedelta64[s]", dt.timedelta(-1), [-DAY]),
        ("timedelta64[ns]", pd.Timedelta(7), [7]),
        (rs.Array("datetime64[h]", (None,)), np.array([1, 2], "M8[D]"), [24, 48]),
        (rs.Array("datetime64[h]", (None,)), [dt.date(1970, 1, 2), 3], [24, 3]),
        (rs.Array("datetime64[h]", (None,)), [], []),
        (rs.Array("timedelta64[ms]", 2), [np.timedelta64(1, "s"), 5], [1000, 5]),
        (rs.Optional("datetime64[s]"), pd.NaT, None),
        (rs.Optional("timedelta64[s]"), np.timedelta64("NaT", "ms"), None),
    ],
)
def test_a_time_is_stored_as_a_count(tmp_path, field, value, stored):
    writer = write(tmp_path / "t", [{"x": value}], {"x": field})
    assert oracle.examples(writer.files)[0].get("x") == stored


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("datetime64[s]", dt.datetime(2024, 1, 1, microsecond=1), "exactly; round it"),
        ("datetime64[ns]", dt.date(2500, 1, 1), "cannot hold 2500-01-01"),
        ("datetime64[s]", dt.timedelta(1), "convert it to a datetime"),
        ("datetime64[s]", "2024-01-01", "convert it to a datetime"),
        ("datetime64[s]", 1.5, "convert it to a datetime"),
        ("datetime64[s]", pd.NaT, "NaT.*rs.Optional"),
        ("timedelta64[s]", dt.timedelta.max, "too long"),
        *[
            (field, [np.datetime64("9999-12-31"), np.datetime64(0, "ns")], "cannot hold 9999")
            for field in (rs.Sequence("datetime64[ns]"), rs.Array("datetime64[ns]", 2))
        ],
        ("int64", np.datetime64(1, "ns"), "expected int64"),
    ],
)
def test_a_time_that_would_change_is_refused(tmp_path, field, value, words):
    with raises(rs.RecordError, words, field="x"):
        write(tmp_path / "t", [{"x": value}], {"x": field})


@pytest.mark.parametrize("name", ["datetime64", "datetime64[Y]", "timedelta64[s, UTC]", "M8"])
def test_a_time_needs_a_plain_unit(tmp_path, name):
    with raises(rs.SchemaError, r"field 'x'.*64\[u?s\]"):
        rs.RecordWriter(tmp_path / "t", {"x": name})


def test_inferred_times_keep_their_unit_and_zone(tmp_path):
    values = [dt.datetime.now(TOKYO), dt.date(1970, 1, 3), dt.timedelta(1), np.zeros(2, "M8[ms]")]
    write(tmp_path / "t.h5", [dict(zip("abcd", values, strict=True))])
    dataset = rs.open(tmp_path / "t.h5")
    kinds = ["datetime64[us, Asia/Tokyo]", "datetime64[D]", "timedelta64[us]"]
    assert list(dataset.schema.values()) == [*kinds, rs.Array("datetime64[ms]", 2)]
    assert dataset[0]["b"] == 2


@pytest.mark.parametrize("name", ["t.tfrecord", "t.h5"])
def test_a_file_is_stored_as_it_is(tmp_path, name):
    large = b"RIFF" + bytes(range(256)) * 5000
    (path := tmp_path / "a.wav").write_bytes(large)
    (empty := tmp_path / "empty.wav").touch()
    given = [path, b"abc", str(empty), bytearray(b"d"), {"bytes": b"e", "path": "gone.wav"}]
    given.append({"bytes": None, "path": str(path)})
    schema = {"x": rs.File(".WAV"), "all": rs.Sequence(rs.File("wav"))}
    write(tmp_path / name, ({"x": each, "all": given} for each in given), schema)
    expected = [large, b"abc", b"", b"d", b"e", large]
    assert list(rs.open(tmp_path / name)) == [{"x": each, "all": expected} for each in expected]
    assert rs.open(tmp_path / name).schema["x"].suffix == "wav"


def test_bad_files_are_named(tmp_path):
    given = [tmp_path / "gone.wav", tmp_path, np.zeros(3, "f4"), b"fine"]
    write(tmp_path / "t", ({"x": x} for x in given), {"x": rs.File("wav")}, on_error="skip")
    gone, folder, samples = rejects(tmp_path / "t")
    assert gone["source"] == str(given[0]) and "check the path" in gone["reason"]
    assert "is a folder; give a file" in folder["reason"]
    assert "encode it first" in samples["reason"]


@pytest.mark.parametrize("suffix", ["", "a/b", "../x", "a b", None, "x" * 99])
def test_a_suffix_is_a_plain_ending(suffix):
    with raises(rs.SchemaError, "such as 'wav'"):
        rs.File(suffix)


def test_an_image_as_hugging_face_has_it(tmp_path):
    write(tmp_path / "a", [{"x": photo(0)}], {"x": rs.Image("png")})
    (path := tmp_path / "x.png").write_bytes(png := rs.open(tmp_path / "a")[0]["x"])
    given = [{"bytes": png, "path": "other.png"}, {"bytes": None, "path": str(path)}]
    write(tmp_path / "b", ({"x": each} for each in given), {"x": rs.Image()})
    assert list(rs.open(tmp_path / "b")) == [{"x": png}] * 2


class BFloat16:
    """A stand-in for a PyTorch tensor."""

    dtype, shape, ndim = "torch.bfloat16", (1,), 1

    def __array__(self, *arguments, **options):
        raise TypeError("Got unsupported ScalarType BFloat16")

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return [self][index] if isinstance(index, int) else self


@pytest.mark.parametrize("value", [BFloat16(), np.zeros(1, "V2"), np.ones(1, complex), object()])
@pytest.mark.parametrize("field", [None, rs.Array("float32", 1), rs.Sequence("float32")])
@pytest.mark.parametrize("call", ["write", "write_batch"])
def test_an_unsupported_value_names_its_field(tmp_path, value, field, call):
    writer = rs.RecordWriter(tmp_path / "t", field and {"obs": {"x": field}})
    with raises(rs.RecordError, "expected|convert it|an entry per row", field="obs/x"), writer:
        getattr(writer, call)({"obs": {"x": value}})
