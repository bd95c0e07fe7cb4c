"""Compares the Megatron output with a layout that is built here from the format's description."""

import shutil
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recstream as rs
from recstream import convert
from recstream._commit.manifest import Manifest
from recstream._formats import FORMATS
from recstream._formats.catalog import Split
from recstream._io.names import OwnNames
from recstream._io.paths import folder_at
from support.errors import raises
from support.hdf5 import assert_same
from support.jobs import by_batch, by_fn, by_write, stopped
from support.megatron import CODES, pair_at, pair_of
from support.running import contents, names, write
from support.systems import POSIX_ONLY

RAGGED = rs.Array("uint16", (None,))
SENTENCES = rs.Sequence(RAGGED)
MEGATRON = {"format": "megatron"}


def records(values):
    return [{"tokens": value} for value in values]


@pytest.mark.parametrize("dtype", CODES)
def test_each_type(tmp_path, dtype):
    values = [[1, 2, 3], [], [127]]
    write(tmp_path / "t", records(values), {"tokens": rs.Array(dtype, (None,))}, **MEGATRON)
    assert pair_at(tmp_path / "t") == pair_of([[value] for value in values], dtype)
    assert names(tmp_path) == ["_t.manifest.json", "t.bin", "t.idx"]


@pytest.mark.parametrize("feed", [by_write, by_fn, by_batch])
@pytest.mark.parametrize(
    ("field", "values", "documents"),
    [
        (rs.Array("uint16", 2), [[1, 2], [3, 4]], [[[1, 2]], [[3, 4]]]),
        (rs.Sequence("uint16"), [[1, 2], [], np.uint16([3])], [[[1, 2]], [[]], [[3]]]),
        (SENTENCES, [[[1], [], [2, 3]], [], [[4]]], None),
        (SENTENCES, [[], []], None),
        (rs.Sequence(rs.Array("uint16", 2)), [np.uint16([[1, 2], [3, 4]]), [[5, 6]]], None),
    ],
    ids=["fixed", "steps", "sentences", "no sentences", "fixed sentences"],
)
def test_each_kind_of_field(tmp_path, feed, field, values, documents):
    with rs.RecordWriter(tmp_path / "t", {"tokens": field}, **MEGATRON) as writer:
        feed(writer, records(values))
    assert pair_at(tmp_path / "t") == pair_of(documents or values)
    found = [[np.asarray(x).tolist() for x in r["tokens"]] for r in rs.open(tmp_path / "t")]
    assert found == [[np.asarray(x).tolist() for x in value] for value in values]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        ([1, 2, 3], "int32"),
        (np.int64([1, 2]), "int32"),
        (np.uint32([1, 2]), "int32"),
        (np.uint16([1, 2]), "uint16"),
    ],
)
def test_what_is_inferred(tmp_path, value, dtype):
    write(tmp_path / "t", records([value, [7]]), **MEGATRON)
    with rs.RecordWriter(tmp_path / "u", **MEGATRON) as writer:
        writer.write_batch(pa.table({"tokens": [value]}))
    for name in "tu":
        assert rs.open(tmp_path / name).schema == {"tokens": rs.Array(dtype, (None,))}


def test_no_id_wraps(tmp_path):
    with rs.RecordWriter(tmp_path / "t", **MEGATRON) as writer:
        writer.write({"tokens": np.uint16([1])})
        for bad in ([65_536], np.int64([-1]), [0.5]):
            with raises(rs.RecordError, field="tokens"):
                writer.write({"tokens": bad})
    assert pair_at(tmp_path / "t") == pair_of([[[1]]])


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"a": RAGGED, "b": RAGGED}, "one field of tokens.*'a', 'b'.*keep one"),
        ({"a": RAGGED, "b": "str"}, "'b'.*not text"),
        ({"a": "int32"}, "not single numbers.*rs.Array"),
        ({"a": rs.Array("int32", (None, 2))}, "not arrays of shape"),
        ({"a": rs.Image()}, "not images"),
        ({"a": rs.Array("uint32", 2)}, "no uint32.*int64"),
        ({"a": rs.Optional(RAGGED)}, "empty list"),
    ],
)
def test_other_schemas_are_refused(tmp_path, schema, words):
    with raises(rs.SchemaError, words):
        rs.RecordWriter(tmp_path / "t", schema, **MEGATRON)
    assert not names(tmp_path)


def test_the_path_is_a_prefix(tmp_path):
    for name in ("t.bin", "t.idx"):
        with raises(rs.UsageError, "give the prefix, t,"):
            rs.RecordWriter(tmp_path / name, **MEGATRON)
    write(tmp_path / "t.v1", records([[1]]), **MEGATRON)
    assert names(tmp_path) == ["_t.v1.manifest.json", "t.v1.bin", "t.v1.idx"]


def test_another_tools_file_is_not_replaced_unasked(tmp_path):
    (tmp_path / "t.idx").write_bytes(b"theirs")
    with raises(rs.ExistsError):
        rs.RecordWriter(tmp_path / "t", **MEGATRON)


@pytest.mark.parametrize("several", [False, True])
def test_an_index_that_outgrows_memory_is_resumed_and_added_to(tmp_path, several):
    documents = [[[n % 7] * (n % 3)] * (n % 4 if several else 1) for n in range(70_000)]
    rows = records(documents if several else [document[0] for document in documents])
    schema = {"tokens": SENTENCES if several else RAGGED}
    options = {"checkpoint_seconds": 30, **MEGATRON}
    stopped(tmp_path / "t", lambda writer: by_write(writer, rows[:30_000]), schema, **options)
    resumed = write(tmp_path / "t", rows[:-9], schema, if_exists="resume", **options)
    write(tmp_path / "t", rows[-9:], if_exists="append", **options)
    assert resumed.stats.resumed == 30_000
    assert pair_at(tmp_path / "t") == pair_of(documents)
    assert names(tmp_path) == ["_t.manifest.json", "t.bin", "t.idx"]


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"checkpoint_seconds": 0}], ids=str)
def test_documents_of_no_bytes(tmp_path, options):
    options = {"shard_records": 2, **MEGATRON, **options}
    write(tmp_path / "t", records([[]] * 5), {"tokens": RAGGED}, **options)
    assert_same(list(rs.open(tmp_path / "t")), records([np.uint16([])] * 5))


def test_converters_take_a_field_of_tokens(tmp_path):
    np.save(tmp_path / "x.npy", np.int32([[1, 2], [3, 4]]))
    column = pa.array([[1, 2], [3, 4]], pa.list_(pa.int32()))
    pq.write_table(pa.table({"ids": column}), tmp_path / "x.parquet")
    (tmp_path / "x.jsonl").write_text('{"ids": [1, 2]}\n{"ids": [3, 4]}\n')
    sources = {"x.npy": convert.arrays, "x.parquet": convert.table, "x.jsonl": convert.table}
    for name, converter in sources.items():
        converter(tmp_path / name, out := tmp_path / f"from {name}/t", shuffle=False, **MEGATRON)
        assert pair_at(out) == pair_of([[[1, 2]], [[3, 4]]], "int32"), name


def test_converters_say_how_to_choose_the_field(tmp_path):
    write(tmp_path / "source", [{"ids": np.int32([1, 2]), "mask": np.int32([1, 1])}])
    np.savez(tmp_path / "x.npz", ids=np.int32([[1, 2]]), mask=np.int32([[1, 1]]))
    with raises(rs.SchemaError, cure="fields"):
        convert.dataset(tmp_path / "source", tmp_path / "out/t", **MEGATRON)
    with raises(rs.RecstreamError, cure="keys"):
        convert.arrays(tmp_path / "x.npz", tmp_path / "out/t", **MEGATRON)
    assert not contents(tmp_path / "out")
    convert.dataset(tmp_path / "source", tmp_path / "out/t", fields="ids", **MEGATRON)
    assert pair_at(tmp_path / "out/t") == pair_of([[[1, 2]]], "int32")


@POSIX_ONLY
@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("counts", [[], [2], [11, 1, 4]], ids=str)
def test_the_summarys_line_has_each_prefix(tmp_path, counts):
    name = "a-of-b's $x"
    for count in counts or [1]:
        options = {"shard_records": 1 if counts else None, "if_exists": "append", **MEGATRON}
        files = write(tmp_path / name, records([[1]] * count), **options).files
    folder = folder_at(str(tmp_path))
    split = Split.of(name, Manifest.read(folder, OwnNames(name)))
    (line,) = FORMATS["megatron"].loading(folder, split).values()
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\n' {line}"], text=True)
    assert words.splitlines() == ["--data-path", *(file[:-4] for file in files[::2])]
