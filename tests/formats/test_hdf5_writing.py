"""What the writer stores, as plain h5py reads it."""

import io
import json

import h5py
import numpy as np
import PIL.Image
import pytest
from hypothesis import given

import recstream as rs
from support import images
from support.errors import raises
from support.hdf5 import DTYPES, assert_same, datasets, extremes, plain_records
from support.running import manifest, write
from support.samples import photo
from support.sweeps import examples

COMPRESSIONS = pytest.mark.parametrize("compression", [None, "gzip"])


@COMPRESSIONS
def test_every_dtype_keeps_its_type_and_its_extremes(tmp_path, compression):
    schema, record = {}, {}
    for dtype in DTYPES:
        values = extremes(dtype)
        schema[f"{dtype}/one"], record[f"{dtype}/one"] = dtype, values[1].item()
        schema[f"{dtype}/fixed"], record[f"{dtype}/fixed"] = rs.Array(dtype, len(values)), values
        schema[f"{dtype}/ragged"], record[f"{dtype}/ragged"] = rs.Array(dtype, (None,)), values
    write(tmp_path / "t.h5", [record] * 3, schema, compression=compression)
    assert_same(plain_records(tmp_path / "t.h5"), [record] * 3)
    with h5py.File(tmp_path / "t.h5") as file:
        for dtype in DTYPES:
            one = file[f"{dtype}/one"]
            assert (one.dtype, one.compression) == (dtype, compression)
            assert one.shuffle == bool(compression and one.dtype.itemsize > 1)


@examples(40)
@given(dataset=datasets())
def test_any_schema_and_records(tmp_path_factory, dataset):
    schema, records, options = dataset
    writer = write(tmp_path_factory.mktemp("h5") / "t.h5", records, schema, **options)
    assert_same([record for file in writer.files for record in plain_records(file)], records)


def test_the_highest_rank(tmp_path):
    value = np.arange(6, dtype="int16").reshape((2, *[1] * 29, 3))
    write(tmp_path / "t.h5", [{"x": value}] * 2, {"x": rs.Array("int16", value.shape)})
    assert_same(plain_records(tmp_path / "t.h5"), [{"x": value}] * 2)


@pytest.mark.parametrize(
    "blobs", [[b"a\0b", b"\0\0\0", b"cd\0"], [b""], [b"", b"x", b""], [b"\0one row\0"]]
)
def test_blobs_that_h5py_itself_fails_to_write(tmp_path, blobs):
    with rs.RecordWriter(tmp_path / "t.h5", {"x": "bytes"}) as writer:
        writer.write_batch({"x": blobs})
    assert plain_records(tmp_path / "t.h5") == [{"x": blob} for blob in blobs]


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ("uint8", 1, 256),
        ("str", "a", "a\0b"),
        (rs.Array("str", 2), ["a", "b"], ["a", "\0"]),
        (rs.Image(), images.encoded("PNG"), b"not an image"),
    ],
    ids=["number", "NUL in text", "NUL in texts", "image"],
)
def test_a_record_rejected_in_its_second_field_is_gone_from_every_column(
    tmp_path, field, good, bad
):
    records = [{"a": b"%d" % n, "b": bad if n == 1 else good, "c": n} for n in range(3)]
    write(tmp_path / "t.h5", records, {"a": "bytes", "b": field, "c": "int8"}, on_error="skip")
    assert plain_records(tmp_path / "t.h5") == [records[0], records[2]]


def test_encoded_and_raw_images(tmp_path):
    jpeg, pixels = images.encoded("JPEG"), photo(1, 5, 7)
    schema = {
        "a/encoded": rs.Image(describe=True),
        "b/pixels": rs.Image("raw", describe=True),
        "grey": rs.Image("raw"),
        "clip": rs.Sequence(rs.Image("raw", size=(5, 7), mode="RGB")),
    }
    record = {"a/encoded": jpeg, "b/pixels": pixels, "grey": pixels[..., 0], "clip": [pixels] * 2}
    write(
        tmp_path / "t.h5", [record, {**record, "b/pixels": images.encoded("PNG", pixels)}], schema
    )
    described = {"a/height": 48, "a/width": 64, "a/channels": 3, "a/format": "JPEG"}
    described |= {"b/height": 5, "b/width": 7, "b/channels": 3, "b/format": "RAW"}
    expected = {**record, **described, "clip": np.stack([pixels] * 2)}
    assert_same(plain_records(tmp_path / "t.h5"), [expected] * 2)


def test_raw_images_must_have_the_first_ones_shape(tmp_path):
    with raises(rs.RecordError, r"\(4, 4, 3\).*\(5, 7, 3\).*size=", position=1, field="x"):
        write(
            tmp_path / "t.h5",
            [{"x": photo(0, 5, 7)}, {"x": photo(0, 4, 4)}],
            {"x": rs.Image("raw")},
        )


@COMPRESSIONS
def test_no_records(tmp_path, compression):
    schema = {"a": rs.Array("int16", (2, 3)), "b": "str", "c": rs.Image("raw")}
    write(tmp_path / "t.h5", [], schema, total=0, compression=compression)
    write(tmp_path / "bare.h5", [], total=0, compression=compression)
    with h5py.File(tmp_path / "t.h5") as file, h5py.File(tmp_path / "bare.h5") as bare:
        assert [file[key][:].shape for key in "abc"] == [(0, 2, 3), (0,), (0, 0, 0)]
        assert list(bare) == []


def test_class_names_and_metadata_of_any_size(tmp_path):
    classes = {f"class number {n} é": 2 * n + 1 for n in range(8000)}
    metadata = {"note": "\0ü" * 50_000}
    schema = {"y": rs.Label(classes), "ys": rs.Sequence(rs.Label(["a", "b"]))}
    records = [{"y": "class number 7 é", "ys": ["b", 0]}] * 1000
    write(tmp_path / "t.h5", records, schema, metadata=metadata)
    with h5py.File(tmp_path / "t.h5") as file:
        assert (file["y"][999], file["ys"][999].tolist()) == (15, [1, 0])
        assert json.loads(file["y"].attrs["class_to_idx"]) == classes
        assert json.loads(file["ys"].attrs["class_to_idx"]) == {"a": 0, "b": 1}
        assert json.loads(file.attrs["recstream.metadata"]) == metadata
        assert json.loads(file.attrs["recstream.schema"])[0]["names"] == classes
    assert (tmp_path / "t.h5").stat().st_size < 1_300_000


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"x": rs.Optional("int8")}, "'x'.*drop rs.Optional"),
        ({"x": rs.Sequence(rs.Array("int8", (None,)))}, "'x'.*two lengths"),
        ({"x": rs.Sequence(rs.Image("raw"))}, "'x'.*size and a mode"),
        ({"x": rs.Array("int64", 2**28)}, "'x'.*under 2 GiB"),
        ({"x": "int8", "x/y": "int8"}, "'x/y'.*both a dataset and a group"),
        *[({key: "int8"}, "not a valid HDF5 path") for key in ("/x", "x/", "a//b", "a/./b", "a\0")],
        ({"é" * 513: "int8"}, "shorten it"),
        ({f"x{n}": "int8" for n in range(1025)}, "at most 1,024 fields"),
    ],
)
def test_refused_at_open(tmp_path, schema, message):
    with pytest.raises(rs.SchemaError, match=message):
        rs.RecordWriter(tmp_path / "t.h5", schema)
    assert not list(tmp_path.iterdir())


def test_plain_h5py_reads_a_varying_number_of_blobs(tmp_path):
    schema = {
        "words": rs.Sequence("str"),
        "frames": rs.Sequence(rs.Image("png")),
        "pairs": rs.Array("bytes", (None, 2)),
        "turns": rs.Sequence(rs.Array("str", 2)),
    }
    frame = np.arange(12, dtype=np.uint8).reshape(3, 4)
    records = [
        {
            "words": ["é" * step for step in range(count)],
            "frames": [frame] * count,
            "pairs": [[b"\0", bytes(9000 * step)] for step in range(count)],
            "turns": [["a", ""]] * count,
        }
        for count in [0, 1, 5] * 4
    ]
    write(path := tmp_path / "t.h5", records, schema)
    with h5py.File(path) as file:
        for row, record in enumerate(records):
            blobs = {
                key: np.split(group["data"][row], group["sizes"][row].cumsum())[:-1]
                for key, group in file.items()
            }
            assert [blob.tobytes().decode() for blob in blobs["words"]] == record["words"]
            assert list(map(bytes, blobs["pairs"])) == [b for pair in record["pairs"] for b in pair]
            frames = [np.asarray(PIL.Image.open(io.BytesIO(blob))) for blob in blobs["frames"]]
            assert np.array_equal(frames, record["frames"])
    dataset = rs.open(path, fields=["words", "pairs", "turns"])
    expected = [{key: record[key] for key in dataset.schema} for record in records]
    assert list(dataset) == dataset[list(range(12))] == expected
    assert next(dataset.batches(3))["turns"] == [record["turns"] for record in records[:3]]
    assert rs.verify(path, deep=True).ok and manifest(path)["format_version"] == 2


def test_sizes_that_do_not_fit_their_blobs_are_damage(tmp_path):
    write(path := tmp_path / "t.h5", [{"x": ["ab", "c"]}] * 3, {"x": rs.Sequence("str")})
    (tmp_path / "_t.h5.manifest.json").unlink()
    with h5py.File(path, "r+") as file:
        file["x/sizes"][1] = np.array([2, 2], np.uint32)
    for read in (list, lambda dataset: dataset[1]):
        with raises(rs.CorruptDataError, "'x' is damaged .its sizes do not fit"):
            read(rs.open(path))
    assert rs.salvage(path, tmp_path / "saved.h5").records == 2
