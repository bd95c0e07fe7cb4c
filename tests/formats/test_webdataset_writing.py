"""What is in a tar, as `tarfile`, `json` and NumPy see it."""

import base64
import io
import json
import os
import re
import tarfile
from itertools import groupby

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from recstream._core.block import Block
from recstream._fields.numbers import DTYPES
from recstream._fields.schema import Schema
from recstream._formats import FORMATS
from recstream._formats.webdataset.headers import give_keys
from recstream._writer.cluster import Driver
from support.errors import raises
from support.folders import encoded, tree
from support.hdf5 import assert_same
from support.jobs import stopped
from support.running import contents, names, numbered, write
from support.samples import photo

JPEG, PNG = encoded(photo(0, 6, 8)), encoded(photo(1, 6, 8), "PNG")
ID = {"id": "int64"}


def samples(*paths):
    """Returns each sample's key, and its members by suffix."""
    found = []
    for path in paths:
        with tarfile.open(path) as tar:
            files = [(*each.name.split(".", 1), tar.extractfile(each).read()) for each in tar]
        for key, own in groupby(files, lambda file: file[0]):
            found.append((key, {suffix: data for _, suffix, data in own}))
    return found


def stored(tmp_path, schema, *records):
    """Returns each sample's members, and checks that the records read back."""
    write(path := tmp_path / "t.tar", records, schema, if_exists="overwrite")
    assert_same(list(rs.open(path)), list(records))
    return [members for _, members in samples(path)]


def keys(path):
    return [key for key, _ in samples(*rs.open(path).files)]


def test_headers_are_plain_ustar_and_the_file_ends_with_two_blocks(tmp_path):
    write(path := tmp_path / "t.tar", [{"bin": b"x" * 513, "cls": -3}])
    data = path.read_bytes()
    with tarfile.open(path) as tar:
        first, second = tar
    assert (first.name, first.size, second.name) == ("000000000.bin", 513, "000000000.cls")
    assert (first.mode, first.uid, first.gid, first.mtime, first.type) == (0o644, 0, 0, 0, b"0")
    assert (data[124:136], data[257:265]) == (b"00000001001\0", b"ustar\x0000")
    assert data[2048:] == b"-3" + bytes(510 + 1024)


@pytest.mark.parametrize(
    ("key", "field", "value", "suffix"),
    [
        ("jpg", rs.Image(), JPEG, "jpg"),
        ("jpg", rs.Image("png"), PNG, "png"),
        ("left.png", rs.Image("jpeg"), JPEG, "left.jpg"),
        ("jpg", "bytes", JPEG, "jpg"),
        ("image/encoded", rs.Image("png"), PNG, "image.encoded.png"),
        ("Photo", rs.Image(), JPEG, "photo.jpg"),
        ("jpg", rs.Image("raw", size=(1, 1)), b"\1", "jpg.bin"),
        ("txt", "str", "é", "txt"),
        ("caption.txt", "str", "é", "caption.txt"),
        ("txt", "bytes", b"a", "txt"),
        ("cls", rs.Label(["a", "b"]), 1, "cls"),
        ("cls", "uint64", 2**64 - 1, "cls"),
        ("cls", "float32", 0.5, "json"),
        ("cls", "str", "cat", "json"),
        ("txt", "int64", 1, "json"),
        ("id", "bytes", b"\xff", "id.bin"),
        ("feat.npy", rs.Array("int8", 1), np.int8([1]), "feat.npy"),
        ("jpg", rs.Array("int8", 1), np.int8([1]), "jpg.npy"),
        ("hash", "uint64", 2**64 - 1, "json"),
        ("x", rs.Optional(rs.Array("uint64", (1, 1))), np.uint64([[2**64 - 1]]), "json"),
        ("speech", rs.File("wav"), b"RIFF", "speech.wav"),
        ("wav", rs.File("wav"), b"RIFF", "wav"),
        ("jpg", rs.File("wav"), b"RIFF", "jpg.wav"),
        ("scan", rs.File("nii.gz"), b"", "scan.nii.gz"),
        ("mask", rs.Optional("bytes"), b"\xff", "json"),
    ],
)
def test_a_field_has_the_suffix_that_is_true_of_it(tmp_path, key, field, value, suffix):
    given = np.ones((1, 1), np.uint8) if suffix == "jpg.bin" else value
    write(path := tmp_path / "t.tar", [{key: given}], {key: field})
    assert [[*members] for _, members in samples(path)] == [[suffix]]
    assert_same(list(rs.open(path)), [{key: value}])


def test_raw_pixels_of_one_shape_are_an_array(tmp_path):
    schema = {"x": rs.Image("raw", size=(6, 8), mode="RGB")}
    write(path := tmp_path / "t.tar", [{"x": photo(0, 6, 8)}], schema)
    assert_same(np.load(io.BytesIO(samples(path)[0][1]["x.npy"])), photo(0, 6, 8))


def test_names_from_any_text_are_safe_and_distinct(tmp_path):
    fields = [
        "../up",
        "/abs",
        "a b",
        "a_b",
        "a\nb",
        "__x__",
        "图",
        "像",
        ".",
        "a..b",
        "c\\d",
        "A/b",
    ]
    fields += ["x" * 300, "x" * 301, "y" * 68 + ".bin", "_fields.json"]
    longest = rs.File(".".join(["s" * 16] * 4))
    schema = dict.fromkeys(fields, "bytes") | {"z" * 40: longest}
    (members,) = stored(tmp_path, schema, {key: key.encode() for key in schema})
    assert sorted(members.values()) == sorted(key.encode() for key in schema)
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9_.+-]{0,67}", each) for each in members)
    assert not any(".." in each for each in members)


@pytest.mark.parametrize(
    "schema",
    [
        {"X": "bytes", "x": "bytes"},
        {"a/b": "bytes", "a.b": "bytes"},
        {"x": rs.Array("int8", 1), "x.npy": rs.Array("int8", 1)},
        {"a": "int8", "json": {"a": "int8"}},
    ],
)
def test_fields_that_would_share_a_member_are_refused(tmp_path, schema):
    with raises(rs.SchemaError, "rename one"):
        rs.RecordWriter(tmp_path / "t.tar", schema)
    assert not names(tmp_path)


@pytest.mark.parametrize("dtype", sorted({*DTYPES} - {"bool"}))
def test_any_bits_of_a_number_are_exact_in_json(tmp_path, dtype):
    values = np.frombuffer(np.random.default_rng(0).bytes(800), dtype)
    if values.dtype.kind == "f":
        small = np.finfo(dtype).smallest_subnormal
        odd = [0, -0.0, np.nan, np.inf, -np.inf, 0.1, 1, 1e4, 1e-4, small, np.finfo(dtype).max]
        values = np.concatenate([values, np.array(odd, dtype)])
    else:
        values = np.concatenate(
            [values, np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)]
        )
    with rs.RecordWriter(path := tmp_path / "t.tar", {"x": rs.Optional(dtype)}) as writer:
        writer.write_batch({"x": values})
    expected = [{"x": value} for value in values.tolist()]
    shown = [{"x": str(value)} for value in values.tolist()] if dtype == "uint64" else expected
    assert_same([json.loads(members["json"]) for _, members in samples(path)], shown)
    assert_same(list(rs.open(path)), expected)


def test_short_decimals_stay_short(tmp_path):
    values = [0.1, -2.5, 1e-7, 123456.789, 3.0]
    (members,) = stored(tmp_path, None, dict(zip("abcde", values, strict=True)))
    assert members["json"] == b'{"a":0.1,"b":-2.5,"c":0.0000001,"d":123456.789,"e":3.0}'


def test_optional_values_and_lists_gather_in_the_json(tmp_path):
    schema = {
        'te"xt': "str",
        "blob": rs.Optional("bytes"),
        "grid": rs.Optional(rs.Array("float32", (None, 2))),
        "steps": rs.Optional(rs.Sequence(rs.Array("bool", 2))),
        "ragged": rs.Sequence(rs.Array("int8", (None,))),
        "words": rs.Array("str", (None, 2)),
        "frames": rs.Sequence("bytes"),
    }
    text, frames = "".join(map(chr, range(300))) + "\U0001f600", [b"\xfe" * n for n in range(5)]
    full = {
        'te"xt': text,
        "blob": b"\xff\0",
        "grid": np.float32([[1, 2], [3, 4]]),
        "steps": [np.array([True, False])],
        "ragged": [np.int8([]), np.int8([-1, 2])],
        "words": [["a", "b"], ["", "d"]],
        "frames": frames,
    }
    empty = {'te"xt': "", "ragged": [], "words": [], "frames": []}
    no_rows = empty | {"blob": b"", "grid": np.zeros((0, 2), np.float32), "steps": []}
    first, second, _ = stored(tmp_path, schema, full, empty, no_rows)
    assert [*first] == [*second] == ["json"] and json.loads(second["json"]) == empty
    assert json.loads(first["json"]) == {
        **full,
        "blob": "/wA=",
        "grid": [[1, 2], [3, 4]],
        "steps": [[True, False]],
        "ragged": [[], [-1, 2]],
        "frames": [base64.b64encode(frame).decode() for frame in frames],
    }


def test_arrays_and_steps_are_what_numpy_saves(tmp_path):
    schema = {"a": rs.Array("float16", (None, 3)), "b": rs.Sequence(rs.Array("int16", 2))}
    records = [
        {"a": np.ones((n, 3), np.float16), "b": [np.int16([n, 1])] * n} for n in (0, 1, 12_345)
    ]
    for members, record in zip(stored(tmp_path, schema, *records), records, strict=True):
        assert_same(np.load(io.BytesIO(members["a.npy"])), record["a"])
        assert_same(np.load(io.BytesIO(members["b.npy"])), np.int16(record["b"]).reshape(-1, 2))


def test_a_field_named_json_is_that_member(tmp_path):
    assert stored(tmp_path, None, {"json": {"a": 1}, "b": 2}) == [{"json": b'{"b":2,"a":1}'}]
    assert stored(tmp_path, None, {"json": {"a": np.int8([1, 2])}}) == [{"json": b'{"a":[1,2]}'}]
    members = {"json": b"[1, 2]", "_fields.json": b'{"b":2}'}
    assert stored(tmp_path, None, record := {"json": "[1, 2]", "b": 2}) == [members]
    assert list(rs.open(tmp_path / "t.tar", fields=["b"])) == [{"b": 2}]
    (tmp_path / "_t.tar.manifest.json").unlink()
    assert list(rs.open(tmp_path / "t.tar")) == [record]


@pytest.mark.parametrize(
    ("key", "field", "good", "bad"),
    [
        ("json", "str", "{}", "{'a': 1}"),
        ("json", "str", "1", "[" * 100_000),
        ("txt", "bytes", b"a", b"\xe9"),
        ("cls", "bytes", b"3", b"cat"),
        ("npy", rs.Optional("bytes"), None, b"\x93NUMPY"),
        ("notes", rs.File("txt"), b"a", b"\xe9"),
    ],
    ids=lambda value: str(value)[:9],
)
def test_what_a_loader_would_fail_on_is_refused(tmp_path, recwarn, key, field, good, bad):
    import pyarrow as pa

    with rs.RecordWriter(tmp_path / "t.tar", {key: field}, on_error="skip") as writer:
        writer.write({key: bad})
        writer.write_batch(pa.table({key: [good] * 2000 + [bad]}))
    assert [(each.position, each.field) for each in writer.rejects()] == [(0, key), (2001, key)]
    assert "loaders decode" in next(writer.rejects()).reason and writer.stats.records == 2000


def test_a_field_named_key_does_not_name_members(tmp_path):
    with pytest.warns(RuntimeWarning, match="numbers the samples"):
        found = stored(tmp_path, None, *[{"__key__": "../a", "txt": "b"}] * 2)
    assert found[1] == {"txt": b"b", "json": b'{"__key__":"../a"}'}
    assert keys(tmp_path / "t.tar") == ["000000000", "000000001"]
    with pytest.warns(RuntimeWarning, match="in the member _fields.json"):
        (members,) = stored(tmp_path, None, {"__key__": "a", "json": "1"})
    assert members["_fields.json"] == b'{"__key__":"a"}'


def test_a_sample_with_no_value_still_has_a_member(tmp_path):
    with pytest.warns(RuntimeWarning, match="Hugging Face"):
        found = stored(tmp_path, {"txt": rs.Optional("str")}, {}, {"txt": ""})
    assert found == [{"json": b"{}"}, {"txt": b"", "json": b"{}"}]


@pytest.mark.parametrize("sharding", [{}, {"shard_records": 7}], ids=str)
def test_keys_count_on_through_shards_shuffles_and_additions(tmp_path, sharding):
    for shuffle in (True, False, True):
        options = {"if_exists": "append", "shuffle": shuffle, "on_error": "skip", **sharding}
        write(tmp_path / "t.tar", [{}, *numbered(20)], ID, **options)
    assert keys(tmp_path / "t.tar") == [f"{number:09}" for number in range(60)]


def test_keys_differ_across_parts_and_tasks(tmp_path):
    path, options = tmp_path / "t.tar", {"if_exists": "append", "shard_records": 2}
    for _ in range(2):
        for part in range(2):
            write(path, numbered(3), ID, part=(part, 2), **options)
        rs.merge(path)
        with Driver(path, ID, options) as driver:
            driver.publish([driver.plan.write(task, [{"id": [1, 2, 3]}]) for task in (0, 1)], 6)
        write(path, numbered(3), ID, **options)
    assert len({*keys(path)}) == 30 and keys(path)[2:4] == ["00000-000000002", "00001-000000000"]


def test_a_key_grows_past_nine_digits():
    format, block = FORMATS["webdataset"], Block(10_000)
    format.encoder(Schema(ID, format.traits)).fill(block, iter(numbered(3)))
    give_keys(block, 0, 3, b"7-", 10**9 - 1)
    with tarfile.open(fileobj=io.BytesIO(bytes(block.view(0, 3)) + bytes(1024))) as tar:
        assert tar.getnames() == [f"7-{10**9 + step}.json" for step in (-1, 0, 1)]


@pytest.mark.parametrize("sharding", [{}, {"shard_records": 1500}], ids=str)
def test_both_indexes_survive_checkpoints_and_additions(tmp_path, sharding):
    options = {"for_readers": ["dali", "energon"], "schema": {"txt": "str", "id": "int64"}}
    options |= {"if_exists": "append", "checkpoint_seconds": 0, **sharding}
    records = [{"txt": "x" * (number % 700), "id": number} for number in range(2000)]
    stopped(tmp_path / "a/t.tar", lambda writer: writer.write_many(records[:1900]), **options)
    for folder in "ab":
        assert write(tmp_path / folder / "t.tar", records, **options).stats.resumed in (0, 1900)
        files = write(tmp_path / folder / "t.tar", records[:5], **options).files
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    for name in map(os.path.basename, files):
        with tarfile.open(tmp_path / "b" / name) as tar:
            members = list(tar)
        starts = [each.offset for each in members[::2]] + [members[-1].offset_data + 512]
        assert np.fromfile(tmp_path / "b" / f"{name}.idx", "<u8").tolist() == starts
        words = [f"{m.name.split('.')[1]} {m.offset_data} {m.size} {m.name}" for m in members]
        lines = [f"v1.2 {len(starts) - 1}", *map("{} {}".format, words[::2], words[1::2])]
        assert (tmp_path / "b/_t.tar.index" / f"{name}.idx").read_text().splitlines() == lines
    assert rs.verify(tmp_path / "b").ok and rs.open(tmp_path / "b/t*").files == files


def test_energons_index_is_merged_and_goes_with_its_dataset(tmp_path):
    for part in range(2):
        write(tmp_path / "t.tar", numbered(2), ID, part=(part, 2), for_readers=["energon"])
    indexes = [file + ".idx" for file in rs.merge(tmp_path / "t.tar").files]
    assert [np.fromfile(each, "<u8").tolist() for each in indexes] == [[0, 1024, 2048]] * 2
    write(tmp_path / "t.tar", numbered(2), ID, if_exists="overwrite")
    assert not list(tmp_path.glob("*.idx"))


def test_images_become_jpg_cls_and_json(tmp_path):
    photos = tree(tmp_path / "photos", {"cat/a.jpg": JPEG, "dog/b é.png": PNG})
    convert.images(photos, out := tmp_path / "out/train.tar", shuffle=False)
    first, second = (members for _, members in samples(out))
    assert first == {"jpg": JPEG, "cls": b"0", "json": b'{"filename":"a.jpg","class":"cat"}'}
    assert (second["jpg"], json.loads(second["json"])["filename"]) == (PNG, "b é.png")


@pytest.mark.parametrize("name", ["photos.tar", "photos.tar.gz", "backup"])
@pytest.mark.parametrize("files", [["1.jpg", "2.jpg"], ["README", "a.py", "b.c"]], ids=str)
def test_a_converter_never_replaces_a_tar_with_no_manifest(tmp_path, name, files):
    photos = tree(tmp_path / "photos", ["cat/a.jpg"])
    with tarfile.open(out := tmp_path / name, "w:gz" if "gz" in name else "w") as tar:
        for file in files:
            tar.addfile(tarfile.TarInfo(file))
    before = contents(tmp_path)
    with raises(rs.UsageError, "never replaced"):
        convert.images(photos, out, if_exists="overwrite")
    assert contents(tmp_path) == before
    out.unlink()
    for _ in range(2):
        convert.images(photos, out, if_exists="overwrite")
