"""What a Parquet file holds, as pyarrow, Polars and DuckDB see it."""

import datetime
import json
import os

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recstream as rs
from recstream._formats.parquet import shard
from support.errors import raises
from support.folders import encoded
from support.hdf5 import assert_same
from support.running import contents, names, write
from support.samples import photo

PNG = encoded(photo(0, 6, 8), "PNG")
FILE = pa.struct({"bytes": pa.binary(), "path": pa.string()})
UTC = datetime.timezone.utc

# A field, its type in the file, and for each record: the value, pyarrow's, and what rs.open gives.
TYPES = {
    "bool": (rs.Optional("bool"), pa.bool_(), [True, None, False]),
    "uint64": ("uint64", pa.uint64(), [2**64 - 1, 0]),
    "text": (rs.Optional("str"), pa.string(), ["é\0", None, ""]),
    "texts": (rs.Array("str", (2, 1)), pa.list_(pa.list_(pa.string(), 1), 2), [[["a"], [""]]]),
    "grid": (rs.Array("int8", (1, 2)), pa.list_(pa.list_(pa.int8(), 2), 1), [[[1, -2]]]),
    "absent grid": (
        rs.Optional(rs.Array("bool", (1, 2))),
        pa.list_(pa.list_(pa.bool_(), 2)),
        [None, [[True, False]], None],
    ),
    "ragged": (rs.Array("int64", (None, 1)), pa.list_(pa.list_(pa.int64(), 1)), [[], [[1], [2]]]),
    "ragged steps": (
        rs.Optional(rs.Sequence(rs.Array("float32", (None,)))),
        pa.list_(pa.list_(pa.float32())),
        [[[1.5], []], None, []],
    ),
    "dict": (
        {"a": "int32", "b": rs.Optional({"c": "str", "d": rs.Array("uint8", 1)})},
        pa.struct({"a": pa.int32(), "b": pa.struct({"c": pa.string(), "d": pa.list_(pa.uint8())})}),
        [{"a": 1, "b": None}, {"a": 2, "b": {"c": None, "d": [3]}}],
    ),
    "steps of dicts": (
        rs.Optional(rs.Sequence({"a": "int16", "b": {"c": "bytes"}})),
        pa.list_(pa.struct({"a": pa.int16(), "b": pa.struct({"c": pa.binary()})})),
        [[{"a": 1, "b": {"c": b"x"}}, {"a": 2, "b": {"c": b""}}], None, []],
    ),
    "image": (rs.Optional(rs.Image()), FILE, [None, {"bytes": PNG, "path": None}]),
    "frames": (rs.Sequence(rs.Image()), pa.list_(FILE), [[{"bytes": PNG, "path": None}], []]),
    "audio": (rs.File("wav"), FILE, [{"bytes": b"RIFF", "path": None}]),
    "other file": (rs.File("json"), pa.binary(), [b"{}"]),
    "date": ("datetime64[D]", pa.date32(), [datetime.date(1969, 2, 3)]),
    "hours": ("datetime64[h]", pa.timestamp("ms"), [datetime.datetime(1960, 1, 2, 3)]),
    "zone": (
        rs.Optional("datetime64[us, UTC]"),
        pa.timestamp("us", "UTC"),
        [datetime.datetime(2020, 1, 2, 3, 4, 5, 6, UTC), None],
    ),
    "durations": (
        rs.Array("timedelta64[m]", (None,)),
        pa.list_(pa.duration("s")),
        [[datetime.timedelta(minutes=-3)], []],
    ),
}


def features(path):
    return json.loads(pq.read_schema(path).metadata[b"huggingface"])["info"]["features"]


@pytest.fixture
def small_groups(monkeypatch):
    monkeypatch.setattr(shard, "GROUP_WEIGHT", 1000)


@pytest.mark.parametrize(("field", "kind", "values"), TYPES.values(), ids=TYPES)
def test_a_field_has_its_natural_type_and_reads_back_as_in_tfrecord(tmp_path, field, kind, values):
    records = [{"n": 0, "x": value} for value in values]
    for name in ("t.parquet", "t.tfrecord") if field != "uint64" else ("t.parquet",):
        write(tmp_path / name, records, {"n": "int64", "x": field})
    table = pq.read_table(path := tmp_path / "t.parquet", page_checksum_verification=True)
    assert (table.schema.field("x").type, table.to_pylist()) == (kind, records)
    assert len(pl.read_parquet(path)) == len(duckdb.read_parquet(str(path)).to_arrow_table())
    expected = records if field == "uint64" else list(rs.open(tmp_path / "t.tfrecord"))
    schema = rs.open(path).schema
    os.remove(tmp_path / "_t.parquet.manifest.json")
    assert_same(list(dataset := rs.open(path)), expected)
    assert_same(dataset[list(range(len(records)))], expected)
    assert dataset.schema == schema


@pytest.mark.parametrize("shape", [(2, 3), (None, 3)])
def test_as_bytes_packs_an_array_into_one_value(tmp_path, shape):
    array = np.arange(6, dtype=np.float16).reshape(2, 3)
    field = rs.Array("float16", shape, as_bytes=True)
    records = [{"a": array}, {"a": -array, "b": array}]
    write(path := tmp_path / "t.parquet", records, {"a": field, "b": rs.Optional(field)})
    assert pq.read_table(path)["b"].to_pylist() == [None, array.tobytes()]
    assert_same(list(rs.open(path)), records)


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ({"a": 0, "b": 1}, ["a", "b"]),
        ({"a": 1, "(unused 0)": 3}, ["((unused 0))", "a", "(unused 2)", "(unused 0)"]),
        ({"a": -1, "b": 0}, None),
        ({"a": 0, "b": 10**12}, None),
    ],
)
def test_a_class_keeps_its_number(tmp_path, ids, expected):
    write(path := tmp_path / "t.parquet", [{"y": name} for name in ids], {"y": rs.Label(ids)})
    assert pq.read_table(path)["y"].to_pylist() == list(ids.values())
    assert features(path)["y"].get("names") == expected


@pytest.mark.parametrize(
    ("field", "bad"),
    [
        ("datetime64[D]", 2**31),
        (rs.Array("datetime64[s]", 2), np.int64([0, -(2**62)])),
        (rs.Sequence("timedelta64[D]"), [1, 2**62]),
    ],
)
def test_a_time_that_would_overflow_is_refused(tmp_path, field, bad):
    with raises(rs.RecordError, "'x'.*check its unit"):
        write(tmp_path / "t.parquet", [{"x": bad}], {"x": field})
    writer = rs.RecordWriter(tmp_path / "u.parquet", {"x": field})
    with raises(rs.RecordError, "'x'.*check its unit"), writer:
        writer.write_batch({"x": np.array([np.zeros_like(bad)] * 20_000 + [bad])})


def test_what_it_cannot_hold_is_refused_when_the_writer_opens(tmp_path):
    for schema, said in [
        ({"x": rs.Sequence({"y": rs.Array("uint8", (1,) * 31)})}, "nested over 32 deep"),
        ({"x": rs.Array("uint8", 2**31)}, "under 1 GiB"),
        ({f"x{n}": "uint8" for n in range(2049)}, "at most 2,048 fields"),
    ]:
        with raises(rs.SchemaError, said):
            rs.RecordWriter(tmp_path / "t.parquet", schema)
    assert not names(tmp_path)


@pytest.mark.parametrize("compression", [None, "none", "zstd", "gzip"])
def test_media_is_plain_and_the_rest_is_compressed(tmp_path, compression):
    schema = {"a": {"image": rs.Image(), "tokens": rs.Array("int32", (None,))}, "b": "str"}
    records = [{"a": {"image": PNG, "tokens": np.int32([1, 2])}, "b": "x" * 500}] * 3
    write(path := tmp_path / "t.parquet", records, schema, compression=compression)
    group = pq.read_metadata(path).row_group(0)
    image, _, tokens, text = map(group.column, range(4))
    codec = {None: "SNAPPY", "none": "UNCOMPRESSED"}.get(compression) or compression.upper()
    assert [c.compression for c in (image, tokens, text)] == ["UNCOMPRESSED", codec, codec]
    assert [c.has_dictionary_page for c in (image, tokens, text)] == [False, True, False]
    assert not (image.is_stats_set or text.is_stats_set)
    assert_same(list(rs.open(path)), records)


def test_only_numbers_that_repeat_get_a_dictionary(tmp_path):
    rng, count = np.random.default_rng(0), 50_000
    columns = {"few": rng.integers(0, 9, count), "tokens": rng.integers(0, 20_000, count, "i4")}
    columns |= {"ids": np.arange(count), "noise": rng.random(count)}
    with rs.RecordWriter(path := tmp_path / "t.parquet") as writer:
        writer.write_batch(columns)
    group = pq.read_metadata(path).row_group(0)
    coded = {
        each.path_in_schema for each in map(group.column, range(4)) if each.has_dictionary_page
    }
    assert coded == {"few", "tokens"}


def test_batching_workers_and_memory_change_no_byte_of_many_row_groups(tmp_path, small_groups):
    rows = [{"n": n * n % 50, "s": "é" * (n % 5) or None, "l": [n] * (n % 3)} for n in range(500)]
    schema = {"n": "int64", "s": rs.Optional("str"), "l": rs.Array("int64", (None,))}
    table = pa.Table.from_pylist(rows)
    write(tmp_path / "rows/t.parquet", rows, schema, workers=1, memory="8MB")
    for name, batches in {
        "whole": [table],
        "slices": [table[:7], table[7:]],
        "chunks": [pa.Table.from_batches(table.to_batches(33))],
    }.items():
        with rs.RecordWriter(tmp_path / name / "t.parquet", schema, workers=3) as writer:
            for batch in batches:
                writer.write_batch(batch)
        assert contents(tmp_path / name) == contents(tmp_path / "rows")


def test_many_row_groups_make_one_file_whose_statistics_hold(tmp_path, small_groups):
    table = pa.table({"n": np.arange(30_000), "word": [f"w{n % 7}" for n in range(30_000)]})
    with rs.RecordWriter(path := tmp_path / "t.parquet", workers=4) as writer:
        writer.write_batch(table)
    assert pq.read_metadata(path).num_row_groups > 400  # whose entries do not stay in memory
    assert pq.read_table(path, page_checksum_verification=True).equals(table)
    assert pl.read_parquet(path)["n"].to_list() == list(range(30_000))
    found = duckdb.read_parquet(str(path)).filter("n between 20000 and 20001").fetchall()
    assert found == [(20_000, "w1"), (20_001, "w2")]
    dataset, rows = rs.open(path), [29_999, 0, 12_345, 0]
    assert [record["n"] for record in dataset[rows]] == rows
    batches = [batch["n"] for batch in dataset[5:700].batches(300)]
    assert np.array_equal(np.concatenate(batches), np.arange(5, 700)) and len(batches) == 3


def test_a_resume_inside_a_row_group_and_a_long_footer(tmp_path, small_groups):
    schema = {"n": "int64", "s": rs.Optional(rs.Sequence("str"))}
    records = [{"n": n, "s": ["ab"] * (n % 9) or None} for n in range(20_000)]
    options = {"checkpoint_seconds": 100, "if_exists": "resume"}
    write(tmp_path / "a/t.parquet", records, schema, **options)
    with pytest.raises(KeyError), rs.RecordWriter(tmp_path / "b/t.parquet", schema, **options) as w:
        w.write_many(records[:19_001])
        raise KeyError
    assert write(tmp_path / "b/t.parquet", records, schema, **options).stats.resumed == 19_001
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


_LEAVES = {"int8": st.integers(-128, 127), "bool": st.booleans(), "str": st.text("aé", max_size=3)}


@st.composite
def fields(draw, depth=0, in_steps=False):
    """A field, and a strategy for its values."""
    is_sequence = not in_steps and draw(st.booleans())
    if depth < 2 and draw(st.booleans()):
        members = {name: draw(fields(depth + 1, in_steps or is_sequence)) for name in ("a", "b.c")}
        field = {name: each for name, (each, _) in members.items()}
        values = st.fixed_dictionaries({name: each for name, (_, each) in members.items()})
    else:
        dtype = draw(st.sampled_from(list(_LEAVES)))
        shape = draw(st.sampled_from([(), (2,), (None,), (None, 2), (2, 1)]))
        field, values = rs.Array(dtype, shape), _LEAVES[dtype]
        for length in reversed(shape):
            values = st.lists(values, min_size=length or 0, max_size=length or 2)
    if is_sequence:
        field, values = rs.Sequence(field), st.lists(values, max_size=2)
    if not in_steps and not isinstance(field, dict) and draw(st.booleans()):
        field, values = rs.Optional(field), st.none() | values
    return field, values


@pytest.mark.slow
@settings(max_examples=25)
@given(data=st.data())
def test_any_schema(tmp_path_factory, data):
    field, values = data.draw(fields())
    records = data.draw(st.lists(st.fixed_dictionaries({"x": values}), min_size=1, max_size=4))
    folder = tmp_path_factory.mktemp("any")
    for name in ("t.parquet", "t.tfrecord"):
        write(folder / name, records, {"x": field})
    assert_same(list(rs.open(folder / "t.parquet")), list(rs.open(folder / "t.tfrecord")))
    table = pq.read_table(folder / "t.parquet")
    with rs.RecordWriter(folder / "again.parquet", {"x": field}) as writer:
        writer.write_batch(table)
    assert (folder / "again.parquet").read_bytes() == (folder / "t.parquet").read_bytes()
