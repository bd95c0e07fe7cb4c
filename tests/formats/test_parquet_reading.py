"""Other tools' Parquet files, and damaged ones."""

import datetime
import decimal
import gzip
import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recstream as rs
from recstream import convert
from recstream._cli import main
from recstream._formats.parquet import groups, reader, thrift
from support.damage import cut, flip
from support.errors import raises
from support.folders import encoded
from support.hdf5 import assert_same
from support.running import write
from support.samples import photo

DAY = datetime.datetime(1970, 1, 2)
TABLE = pa.table(
    {
        "n": [1, 2],
        "gap": [None, 0.5],
        "word": ["é", "b"],
        "tokens": [[1, 2], [3]],
        "at": pa.array([DAY, DAY], pa.timestamp("us")),
        "pose": [{"x": 1.0, "tag": "a"}, {"x": 2.0, "tag": None}],
        "steps": [[{"a": 1}], [{"a": 2}, {"a": 3}]],
    }
)
RECORDS = [
    {"n": 1, "word": "é", "tokens": np.int64([1, 2]), "pose": {"x": 1.0, "tag": "a"}},
    {"n": 2, "gap": 0.5, "word": "b", "tokens": np.int64([3]), "pose": {"x": 2.0}},
]
for record, steps in zip(RECORDS, TABLE["steps"].to_pylist(), strict=True):
    record |= {"at": 86_400 * 10**6, "steps": steps}

TOOLS = {
    "version 1 pages": lambda path: pq.write_table(TABLE, path, data_page_version="1.0"),
    "version 2 pages": lambda path: pq.write_table(TABLE, path, data_page_version="2.0"),
    "no Arrow schema": lambda path: pq.write_table(TABLE, path, store_schema=False),
    "brotli": lambda path: pq.write_table(TABLE, path, compression="brotli"),
    "lz4": lambda path: pq.write_table(TABLE, path, compression="lz4", write_page_index=True),
    "pandas": lambda path: TABLE.to_pandas().set_axis([7, 3]).to_parquet(path),
    "polars": lambda path: pl.from_arrow(TABLE).write_parquet(path),
    "duckdb": lambda path: duckdb.from_arrow(TABLE).write_parquet(str(path)),
}


def saved(path, table, **options):
    pq.write_table(pa.table(table), path, **options)
    return path


@pytest.mark.parametrize("save", TOOLS.values(), ids=TOOLS)
def test_each_tools_file(tmp_path, save):
    save(path := tmp_path / "t.parquet")
    dataset = rs.open(path)
    assert_same([*dataset, dataset[1], *dataset[[0, 0]]], [RECORDS[n] for n in (0, 1, 1, 0, 0)])
    schema = dataset.schema
    assert [schema[key] for key in ("n", "gap", "at")] == [
        "int64",
        rs.Optional("float64"),
        "datetime64[us]",
    ]
    assert_same(next(dataset.batches(5))["n"], np.int64([1, 2]))
    assert list(rs.open(path, fields=["pose/x"])) == [{"pose": {"x": x}} for x in (1.0, 2.0)]
    assert rs.verify(path, deep=True).ok and rs.info(path)[0].records == 2
    convert.dataset(path, tmp_path / "out/t.parquet", shuffle=False)
    assert_same(list(rs.open(tmp_path / "out")), RECORDS)


def test_odd_types(tmp_path):
    table = {
        "category": pa.array(["a", "b"]).dictionary_encode(),
        "price": [decimal.Decimal("1.5"), None],
        "map": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8())),
        "holes": [[1, None], [2]],
        "rows": [[[1], []], []],
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 1, 2), np.uint8)),
        "a.b": [True, False],
        "nothing": pa.nulls(2),
        "deep": [[[[1]]], []],
    }
    path, ones = saved(tmp_path / "t.parquet", table), np.ones((1, 2), np.uint8)
    first = {"category": "a", "price": 1.5, "map": [{"key": "k", "value": 1}], "holes": [1, None]}
    first |= {"rows": [np.int64([1]), np.int64([])], "tensor": ones, "a.b": True}
    second = {"category": "b", "map": [], "holes": np.int64([2]), "rows": [], "tensor": ones}
    assert_same(list(rs.open(path)), [first, second | {"a.b": False}])
    notes = " ".join(rs.info(path)[0].notes)
    assert "leave out the column 'nothing'" in notes and "leave out the column 'deep'" in notes


@pytest.mark.parametrize(("labels", "field"), [([1, 0], rs.Label(["a", "b"])), ([-1, 0], "int64")])
def test_images_and_classes_of_hugging_face(tmp_path, labels, field):
    pixels = photo(0, 6, 8)
    file = {"bytes": encoded(pixels, "PNG"), "path": "a.png"}
    image, label = {"_type": "Image"}, {"_type": "ClassLabel", "names": ["a", "b"]}
    features = {"image": image, "label": label, "frames": {"_type": "List", "feature": image}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.table(
        {"image": [file] * 2, "label": labels, "frames": [[file]] * 2}, metadata=metadata
    )
    dataset = rs.open(saved(tmp_path / "t.parquet", table), decode=True)
    assert_same(dataset[0], {"image": pixels, "label": labels[0], "frames": [pixels]})
    assert (dataset.schema["image"], dataset.schema["label"]) == (rs.Image(exif="ignore"), field)


@pytest.mark.parametrize(
    "name",
    [
        "part-0000{n}-3f2a9c1e-7b1d-4c55-9d3e-0a1b2c3d4e5f-c000.snappy.parquet",
        "part-{n}.parquet",
        "part.{n}.parquet",
        "data_{n}.parquet",
        "000{n}.parquet",
        "train-0000{n}-of-00003-{n}f2a9c1e7b1d4c55.parquet",
    ],
)
def test_a_folder_of_parts_is_one_dataset_whose_nulls_may_come_late(tmp_path, name):
    for n in range(3):
        saved(tmp_path / name.format(n=n), {"n": [n], "x": pa.array([[1, 1, None][n]], pa.int8())})
        (tmp_path / f".{name.format(n=n)}.crc").write_bytes(b"crc\0")
    (tmp_path / "_SUCCESS").touch()
    pq.write_metadata(pq.read_schema(tmp_path / name.format(n=0)), tmp_path / "_common_metadata")
    dataset = rs.open(tmp_path)
    assert list(dataset) == [{"n": 0, "x": 1}, {"n": 1, "x": 1}, {"n": 2}]
    assert dataset.schema == {"n": "int64", "x": rs.Optional("int8")}
    (info,) = rs.info(tmp_path)
    assert len(rs.open(info.path)) == len(rs.open(info.pattern)) == rs.verify(tmp_path).records == 3


def test_values_that_are_not_in_the_files_get_a_note(tmp_path):
    metadata = {"huggingface": json.dumps({"info": {"features": {"x": {"_type": "Image"}}}})}
    for cell, expected in [(None, 0), ({"bytes": None, "path": "b.png"}, 1)]:
        table = pa.table({"x": [{"bytes": b"1", "path": "a.png"}, cell]}, metadata=metadata)
        notes = rs.info(saved(tmp_path / "t.parquet", table))[0].notes
        assert sum("lack 'x' where the file has only its path" in n for n in notes) == expected
    pq.write_to_dataset(TABLE, tmp_path / "parts", partition_cols=["n", "word"])
    report = convert.dataset(str(tmp_path / "parts/*/*/*.parquet"), tmp_path / "out/t.parquet")
    assert [note.split("'")[1] for note in report.notes if "folders'" in note] == ["word", "n"]


def test_info_does_not_call_another_tools_pages_uncompressed(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["info", str(saved(tmp_path / "t.parquet", TABLE, compression="zstd"))])
    assert "Format     parquet\n" in capsys.readouterr().out


def test_our_schema_is_not_believed_once_the_columns_have_changed(tmp_path):
    write(ours := tmp_path / "a.parquet", [{"x": 1}], {"x": rs.Label(["a", "b"])})
    stale = {"recstream.schema": pq.read_metadata(ours).metadata[b"recstream.schema"]}
    path = saved(tmp_path / "b.parquet", pa.table({"x": ["text"]}, metadata=stale))
    assert (rs.open(path).schema, list(rs.open(path))) == ({"x": "str"}, [{"x": "text"}])


def test_lookups_in_a_large_row_group_go_on_from_the_last(tmp_path, monkeypatch):
    monkeypatch.setattr(groups, "HELD", 10_000)
    monkeypatch.setattr(reader, "_KEPT_OF_A_GROUP", 1)
    starts, pieces = [], groups.pieces
    monkeypatch.setattr(groups, "pieces", lambda *given: starts.append(1) or pieces(*given))
    dataset = rs.open(saved(tmp_path / "t.parquet", {"n": np.arange(100_000)}))
    assert [dataset[n]["n"] for n in range(0, 100_000, 999)] == list(range(0, 100_000, 999))
    assert len(starts) == 1 and dataset[[99_999, 3]] == [{"n": 99_999}, {"n": 3}]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["dictionary", "dictionary in lists", "prefixes"])
def test_a_small_file_of_much_data_is_read_in_small_pieces(tmp_path, how):
    values = pa.DictionaryArray.from_arrays(np.zeros(500, np.int8), [bytes(300_000)])
    options = {"store_schema": False, "compression": "zstd"}
    if how == "prefixes":
        values = values.dictionary_decode()
        options |= {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    elif how != "dictionary":
        values = pa.ListArray.from_arrays([0, *range(0, 501, 2)], values)
    records = iter(rs.open(saved(tmp_path / "t.parquet", {"x": values}, **options)))
    before = pa.total_allocated_bytes()
    next(records)
    assert pa.total_allocated_bytes() - before < 70_000_000


def test_a_damaged_page_is_found_and_placed_with_no_manifest(tmp_path):
    noise = np.random.default_rng(0).bytes(2**21)
    write(path := tmp_path / "t.parquet", [{"x": noise}] * 6, {"x": "bytes"})
    (tmp_path / "_t.parquet.manifest.json").unlink()
    flip(path, 5 * 2**20)
    report = rs.verify(path)
    ((problem),) = report.problems
    assert (report.records, problem.record) == (4, 2) and "checksum" in problem.reason
    with raises(rs.CorruptDataError, "row group 1 is damaged", file=str(path)):
        list(rs.open(path))
    assert rs.open(path)[5] == {"x": noise}
    cut(path, 2**20)
    assert "cut short" in str(rs.verify(path))


@pytest.mark.parametrize(
    ("within", "member", "said"),
    [(None, 2, "more than its bytes"), (None, 3, "past its column"), (5, 1, "more values")],
)
def test_what_a_page_claims_is_checked(tmp_path, within, member, said):
    options = {"use_dictionary": False, "data_page_version": "1.0"}
    path = saved(tmp_path / "t.parquet", {"x": np.arange(999)}, **options)
    data = path.read_bytes()
    header, _ = thrift.struct_at(data, 4)
    _, start, stop, _ = (thrift.struct_at(data, header[within][1])[0] if within else header)[member]
    claim = thrift.packed_number(2**31 - 1)
    path.write_bytes(
        data[:start] + claim + data[stop:100] + data[100 + len(claim) + start - stop :]
    )
    assert said in str(rs.verify(path))


def test_what_is_not_supported_is_not_called_damaged(tmp_path):
    data = saved(path := tmp_path / "t.parquet", {"x": [1]}).read_bytes()
    for content, said in [
        (data[:-4] + b"PARE", "encrypted"),
        (b"PARE" + data[4:-4] + b"PARE", "encrypted"),
        (gzip.compress(data), "unpack it first"),
        (saved(path, {"x": pa.nulls(1)}).read_bytes(), "none of its columns can be read"),
    ]:
        path.write_bytes(content)
        with raises(rs.UsageError, said):
            list(rs.open(path))


@pytest.mark.parametrize("if_exists", ["overwrite", "resume", "append"])
def test_a_converter_never_replaces_another_tools_file(tmp_path, if_exists):
    one, other = (saved(tmp_path / f"{name}.parquet", {"x": [1, 2]}) for name in "ab")
    before = other.read_bytes()
    for source in (one, other):  # as `convert table *.parquet` with no output would have it
        with raises(rs.UsageError, "another path"):
            convert.table(source, other, if_exists=if_exists)
    assert other.read_bytes() == before
    shard = saved(tmp_path / "c-00000-of-00001.parquet", {"x": [1, 2]})
    with raises(rs.UsageError, "another path"):
        convert.table(one, tmp_path / "c.parquet", if_exists=if_exists, shards=1)
    assert shard.read_bytes() == before
    convert.table(one, ours := tmp_path / "ours.parquet")
    with raises(rs.UsageError, "another path"):
        convert.table(ours, ours, if_exists="overwrite")
    assert pd.read_parquet(ours)["x"].sum() == 3


def test_what_records_lack_or_round_is_noted(tmp_path):
    label = {"names": ["a", "b"], "_type": "ClassLabel"}
    table = pa.table(
        {
            "meta": [{"url": "u", "licence": None}],
            "links": [[{"to": "t", "title": None}]],
            "price": [decimal.Decimal("12345678901234567.89")],
            "label": [-1],
        },
        metadata={"huggingface": json.dumps({"info": {"features": {"label": label}}})},
    )
    pq.write_table(table, path := tmp_path / "a.parquet")
    (record,) = rs.open(path)
    assert (record["meta"], record["links"], record["label"]) == ({"url": "u"}, [{"to": "t"}], -1)
    assert rs.info(path)[0].notes[1:] == [
        "records leave out the column 'meta.licence': it has only nulls",
        "records leave out the column 'links.list.element.title': it has only nulls",
        "the decimals of 'price' are rounded to float64",
        "'label' has no class names, since some labels are negative",
    ]


def test_a_footer_that_pyarrow_reads_in_another_way(tmp_path, monkeypatch):
    """Fuzzing found such a file: pyarrow parses the types it expects, not the stated ones."""
    pq.write_table(TABLE, path := tmp_path / "a.parquet")
    pq.write_table(TABLE[:1], other := tmp_path / "b.parquet")
    parsed = pq.ParquetFile(other)
    monkeypatch.setattr(pq, "ParquetFile", lambda *args, **options: parsed)
    with raises(rs.CorruptDataError, "footer is damaged"):
        list(rs.open(path))


def test_salvage_keeps_the_types_of_a_file_that_has_no_manifest(tmp_path):
    pq.write_table(pa.table({"x": pa.array([1, None, 3], pa.int8())}), tmp_path / "theirs.parquet")
    schema = {"label": rs.Label(["cat", "dog"]), "n": "int32"}
    with rs.RecordWriter(tmp_path / "own/t.parquet", schema, metadata={"a": 1}) as writer:
        writer.write({"label": "dog", "n": 7})
    for source in (
        tmp_path / "theirs.parquet",
        (tmp_path / "own/t.parquet").rename(tmp_path / "ours.parquet"),
    ):
        out = tmp_path / source.stem / "t.parquet"
        assert rs.salvage(source, out).ok
        before, after = rs.open(source), rs.open(out)
        assert (after.schema, after.metadata, list(after)) == (
            before.schema,
            before.metadata,
            list(before),
        )
