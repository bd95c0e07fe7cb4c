"""What the writer stores, as `struct`, zlib and NumPy read it."""

import glob
import gzip
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

import recstream as rs
from support import images
from support.errors import raises
from support.running import names, write
from support.samples import photo, real

TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def load(path):
    data = Path(path).read_bytes()
    if str(path).endswith(".gz"):
        stream = zlib.decompressobj(31)
        data = stream.decompress(data)
        assert stream.eof and not stream.unused_data
    zero, code, rank = struct.unpack_from(">HBB", data)
    assert zero == 0
    shape = struct.unpack_from(f">{rank}I", data, 4)
    return np.frombuffer(data, TYPES[code], offset=4 + 4 * rank).reshape(shape)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("shape", [(), (3,), (2, 300), (2, 1, 3, 2), (1,) * 31])
def test_every_type_at_any_rank(tmp_path, shape, compression):
    rng = np.random.default_rng(0)
    columns = {}
    for stored in map(np.dtype, TYPES.values()):
        noise = rng.bytes(5 * int(np.prod(shape)) * stored.itemsize)
        columns[stored.name] = np.frombuffer(noise, stored.name).reshape(5, *shape)
    schema = {name: rs.Array(name, shape) for name in columns}
    records = [{name: rows[n, ...] for name, rows in columns.items()} for n in range(5)]
    writer = write(tmp_path / "t", records, schema, format="idx", compression=compression)
    for file, (name, rows) in zip(writer.files, columns.items(), strict=True):
        suffix = ".gz" if compression else ""
        assert Path(file).name == f"t-{name}-idx{1 + len(shape)}-ubyte{suffix}"
        found = load(file)
        assert (found.dtype.name, found.shape) == (name, rows.shape)
        assert found.astype(name).tobytes() == rows.tobytes()
    for found, record in zip(rs.open(tmp_path / "t"), records, strict=True):
        for name, value in record.items():
            np.testing.assert_array_equal(found[name], value)


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_65_536_images_of_one_pixel(tmp_path, compression):
    records = ({"images": np.full((1, 1), n % 256, np.uint8)} for n in range(65_536))
    writer = write(tmp_path / "t", records, format="idx", compression=compression)
    assert load(writer.files[0]).shape == (65_536, 1, 1)
    assert load(writer.files[0]).ravel().tolist() == [n % 256 for n in range(65_536)]


def test_a_known_header(tmp_path):
    writer = write(tmp_path / "t", [{"images": np.zeros((2, 300), np.uint8)}], format="idx")
    header = bytes.fromhex("00000803 00000001 00000002 0000012c")
    assert Path(writer.files[0]).read_bytes() == header + bytes(600)


@pytest.mark.parametrize(
    ("schema", "value", "message"),
    [
        (None, 256, r"256.*int16"),
        ({"labels": "uint8"}, 256, r"256"),
        ({"labels": "uint8"}, 1.5, r"1\.5"),
        ({"labels": rs.Array("uint8", 2)}, np.array([0.0, 0.5]), r"float"),
    ],
)
def test_values_that_uint8_cannot_hold(tmp_path, schema, value, message):
    with raises(rs.RecordError, message, field="labels"):
        write(tmp_path / "t", [{"labels": value}], schema, format="idx")
    assert names(tmp_path) == []


@pytest.mark.parametrize("bad", [{"labels": 300}, {"images": b"not an image"}])
def test_a_rejected_record_is_gone_from_every_file(tmp_path, bad):
    records = [{"id": n, "images": np.full((2, 2), n, np.uint8), "labels": n} for n in range(4)]
    records[1] |= bad
    schema = {"id": "uint8", "images": rs.Image("raw"), "labels": "uint8"}
    writer = write(tmp_path / "t", records, schema, format="idx", on_error="skip")
    assert [load(file).reshape(3, -1)[:, 0].tolist() for file in writer.files] == [[0, 2, 3]] * 3


def test_shards_and_their_replacement(tmp_path):
    records = [{"a": n, "b": n} for n in range(4)]
    write(tmp_path / "t", records, format="idx", shard_records=1)
    write(tmp_path / "t-other", records, format="idx")
    writer = write(tmp_path / "t", records, format="idx", shard_records=2, if_exists="overwrite")
    ours = [f"t-0000{n}-of-00002-{key}-idx1-ubyte" for n in (0, 1) for key in "ab"]
    others = ["t-other-a-idx1-ubyte", "t-other-b-idx1-ubyte"]
    assert [name for name in names(tmp_path) if name[0] != "_"] == ours + others
    assert [load(file).tolist() for file in writer.files] == [[0, 1], [0, 1], [2, 3], [2, 3]]
    writer = write(tmp_path / "t", records, format="idx", if_exists="overwrite")
    assert sorted(glob.glob(writer.pattern)) == writer.files


def test_gzip_is_written_once(tmp_path, faults):
    write(tmp_path / "t", [{"x": photo()}] * 500, format="idx", compression="gzip")
    written = {name for call, name in faults.log if call == "pwritev"}
    assert len(written - {"journal", "manifest"}) == 1


def test_encoded_images_are_decoded_and_sized(tmp_path):
    pixels = photo(0, 6, 8)[..., 0]
    schema = {"images": rs.Image("raw", mode="L", size=(6, 8)), "labels": rs.Label(["a", "b"])}
    records = [{"images": images.encoded("PNG", pixels), "labels": "b"}]
    records.append({"images": photo(1, 20, 20), "labels": 0})
    stored, labels = map(load, write(tmp_path / "t", records, schema, format="idx").files)
    assert (stored.shape, labels.dtype, labels.tolist()) == ((2, 6, 8), np.uint8, [1, 0])
    np.testing.assert_array_equal(stored[0], pixels)


@pytest.mark.filterwarnings("error")
def test_what_mxnet_would_misread_is_said(tmp_path):
    digit = {"images": np.zeros((28, 28), np.uint8), "labels": 1}
    write(tmp_path / "fine", [digit], format="idx")
    for name, change, options, message in [
        ("colour", {"images": photo()}, {}, r"misread 'images'.*\(48, 64, 3\)"),
        ("wide", {"labels": 0.5}, {}, "misread 'labels'.*float64"),
        ("zipped", {}, {"compression": "gzip"}, "reads no gzip"),
    ]:
        with pytest.warns(RuntimeWarning, match=message):
            write(tmp_path / name, [digit | change], format="idx", **options)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"x": "int64"}, "no int64"),
        ({"x": "str"}, "no str"),
        ({"x": rs.Image()}, "raw"),
        ({"x": rs.Optional("uint8")}, "same shape"),
        ({"x": rs.Array("uint8", (None,))}, "same shape"),
        ({"x": rs.Sequence("uint8")}, "same shape"),
        ({"x": rs.Label([str(n) for n in range(257)])}, "256"),
        ({"../x": "uint8"}, "file's name"),
        ({f"x{n}": "uint8" for n in range(17)}, "at most 16"),
    ],
)
def test_refused_at_open(tmp_path, schema, message):
    with pytest.raises(rs.SchemaError, match=message):
        rs.RecordWriter(tmp_path / "t", schema, format="idx")
    assert names(tmp_path) == []


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_notmnist_comes_back_byte_for_byte(tmp_path, compression):
    source = rs.open(real("notmnist"))
    writer = write(tmp_path / "t10k", source, source.schema, format="idx", compression=compression)
    for original, copy in zip(source.files, writer.files, strict=True):
        data = Path(copy).read_bytes()
        assert Path(original).name.startswith(Path(copy).name)
        unzipped = gzip.decompress(data) if compression else data
        assert unzipped == gzip.decompress(Path(original).read_bytes())


def test_a_field_that_windows_cannot_have_in_a_name(tmp_path, monkeypatch):
    monkeypatch.setattr("recstream._formats.idx.format.flaw_of_name", lambda name: "no colon")
    with pytest.raises(rs.SchemaError, match="a file's name, and no colon"):
        rs.RecordWriter(tmp_path / "t", {"a:b": "uint8"}, format="idx")
