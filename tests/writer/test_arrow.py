"""`write_batch` on Arrow's data. The oracle is `write`, given pyarrow's own Python values."""

import datetime
import decimal
import random
import subprocess
import sys
import tracemalloc

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import recstream as rs
from recstream._fields.arrow_column import ArrowColumn
from support import oracle
from support.errors import raises
from support.running import calls_in, contents, rejects, write
from support.samples import photo

ANY = (None,)
WORDS = ["", "a", "zoë", "猫", "long " * 30]
NOON = datetime.datetime(2024, 2, 29, 12, 0, 0, 250)


def some(make, rng, most=4):
    return [make(rng) for _ in range(rng.randrange(most))]


def number(rng):
    return rng.randrange(-(2**40), 2**40)


def word(rng):
    return rng.choice(WORDS)


def step(rng):
    return {"at": {"x": rng.random()}, "word": word(rng), "pair": [number(rng), 1]}


PAIR = pa.list_(pa.int64(), 2)
STEP = pa.struct({"at": pa.struct({"x": pa.float64()}), "word": pa.string(), "pair": PAIR})
STEP_FIELDS = {"at": {"x": "float32"}, "word": "str", "pair": rs.Array("int64", 2)}
# Each Arrow type, a field for it, and a maker of values.
KINDS = {
    "int": (pa.int64(), "int64", number),
    "narrowed": (pa.int64(), "uint8", lambda rng: rng.randrange(256)),
    "bool": (pa.bool_(), "bool", lambda rng: rng.random() < 0.5),
    "float": (pa.float64(), "float32", lambda rng: rng.choice([0.1, float("nan"), -2.5])),
    "text": (pa.string(), "str", word),
    "large text": (pa.large_string(), "str", word),
    "view": (pa.string_view(), "str", word),
    "bytes": (pa.binary(), "bytes", lambda rng: rng.randbytes(rng.randrange(200))),
    "fixed bytes": (pa.binary(3), "bytes", lambda rng: rng.randbytes(3)),
    "file": (pa.large_binary(), rs.File("wav"), lambda rng: rng.randbytes(9)),
    "category": (pa.dictionary(pa.int8(), pa.string()), "str", word),
    "label": (pa.dictionary(pa.int8(), pa.string()), rs.Label(WORDS, start=1), word),
    "pair": (PAIR, rs.Array("int64", 2), lambda rng: [number(rng), 2]),
    "tokens": (pa.list_(pa.int64()), rs.Array("int64", ANY), lambda rng: some(number, rng)),
    "list view": (pa.list_view(pa.int64()), rs.Array("int64", ANY), lambda rng: some(number, rng)),
    "words": (pa.large_list(pa.string_view()), rs.Array("str", ANY), lambda rng: some(word, rng)),
    "two words": (pa.list_(pa.string()), rs.Array("str", 2), lambda rng: [word(rng), "b"]),
    "word pairs": (
        pa.list_(pa.list_(pa.string())),
        rs.Array("str", (None, 2)),
        lambda rng: some(lambda rng: [word(rng), "b"], rng),
    ),
    "pairs": (
        pa.list_(PAIR),
        rs.Array("int64", (None, 2)),
        lambda rng: some(lambda rng: [number(rng), 3], rng),
    ),
    "numbers": (pa.list_(pa.int64()), rs.Sequence("int64"), lambda rng: some(number, rng)),
    "labels": (pa.list_(pa.string()), rs.Sequence(rs.Label(WORDS)), lambda rng: some(word, rng)),
    "sentences": (
        pa.list_(pa.list_(pa.int64())),
        rs.Sequence(rs.Array("int64", ANY)),
        lambda rng: some(lambda rng: some(number, rng), rng),
    ),
    "struct": (STEP, STEP_FIELDS, step),
    "steps": (pa.list_(STEP), rs.Sequence(STEP_FIELDS), lambda rng: some(step, rng)),
    "time": (pa.timestamp("us"), "datetime64[us]", lambda rng: NOON.replace(day=rng.randint(1, 9))),
    "day": (pa.date32(), "datetime64[s]", lambda rng: datetime.date(rng.randint(1, 2400), 1, 1)),
    "span": (pa.duration("ms"), "timedelta64[s]", lambda rng: datetime.timedelta(rng.randrange(9))),
}


def batched(path, data, schema=None, **options):
    with rs.RecordWriter(path, schema, **options) as writer:
        writer.write_batch(data)
    return writer


@pytest.mark.parametrize(
    ("format", "nulls"), [("tfrecord", 0), ("tfrecord", 0.3), ("tfrecord", 1), ("hdf5", 0)]
)
def test_a_table_gives_the_bytes_of_single_writes(tmp_path, format, nulls):
    rng = random.Random(0)
    kinds = {name: kind for name, kind in KINDS.items() if format != "hdf5" or name != "sentences"}
    if nulls:
        del kinds["file"]  # which would send all rows to the pool
    schema = {name: rs.Optional(field) if nulls else field for name, (_, field, _) in kinds.items()}
    rows = [
        {name: None if rng.random() < nulls else make(rng) for name, (*_, make) in kinds.items()}
        for _ in range(300)
    ]
    types = pa.schema({name: kind for name, (kind, *_) in kinds.items()})
    whole = pa.Table.from_pylist(rows[:7] + rows, types)[7:]
    pieces = pa.concat_tables([whole[:1], whole[1:1], whole[1:120], whole[120:]])
    write(tmp_path / "rows/t", rows, schema, format=format)
    for name, data in {
        "sliced": whole,
        "pieces": pieces,
        "stream": pieces.to_reader(),
        "columns": dict(zip(pieces.column_names, pieces.columns, strict=True)),
    }.items():
        batched(tmp_path / name / "t", data, schema, format=format)
        assert contents(tmp_path / name) == contents(tmp_path / "rows"), name


@pytest.mark.parametrize("name", KINDS)
def test_no_column_runs_python_for_each_row(tmp_path, name):
    kind, field, make = KINDS[name]
    rng = random.Random(1)
    values = [make(rng) if number % 5 or name == "file" else None for number in range(100)]
    table = pa.table({"x": pa.array(values * 80, kind)})
    with rs.RecordWriter(
        tmp_path / "t", {"x": field if name == "file" else rs.Optional(field)}
    ) as w:
        w.write_batch(table[:9])  # which imports what it needs
        assert calls_in(w.write_batch, table) < 3000
    assert w.stats.records == 8009


SOURCES = {
    "table": lambda table: table,
    "record batch": lambda table: table.to_batches()[0],
    "struct array": lambda table: table.to_struct_array(),
    "pandas": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype).set_axis([7, 3]),
    "from pandas": lambda table: pa.Table.from_pandas(SOURCES["pandas"](table)),
    "polars": pl.from_arrow,
    "polars series": lambda table: pl.from_arrow(table).to_dict(),
    "duckdb": lambda table: duckdb.connect().from_arrow(table),
}


@pytest.mark.parametrize("source", SOURCES)
def test_each_library_with_no_schema(tmp_path, source):
    table = pa.table(
        {
            "age": [None, 53],
            "score": pa.array([0.5, None], pa.float32()),
            "kind": pa.array(["cat", None]).dictionary_encode(),
            "tags": [["a", "b"], []],
            "place": [{"town": "Zoë", "xy": [1, 2]}, None],
            "seen": pa.array([NOON, None], pa.timestamp("us")),
        }
    )
    writer = batched(tmp_path / "t", SOURCES[source](table))
    assert oracle.examples(writer.files) == [
        {
            "score": [0.5],
            "kind": [b"cat"],
            "tags": [b"a", b"b"],
            "place/town": ["Zoë".encode()],
            "place/xy": [1, 2],
            "seen": [1709208000_000250],
        },
        {"age": [53], "tags": []},
    ]


def test_the_columns_of_pandas(tmp_path):
    frame = pd.DataFrame(
        {
            "count": pd.array([2**60 + 1, None], "Int64"),
            "flag": pd.array([None, True], "boolean"),
            "nan": [float("nan"), 1.5],
            "text": pd.Series([float("nan"), "b"], dtype=object),
            "string": pd.Series(["a", None], dtype="string[python]"),
            "kind": pd.Categorical([None, "dog"]),
            "naive": pd.to_datetime([None, "1970-01-02"]).as_unit("s"),
            "zoned": pd.to_datetime(["1970-01-01", None]).as_unit("ms").tz_localize("Asia/Tokyo"),
            "array": [np.array([1]), np.array([2, 3])],
            "dict": [{"a": 1}, {"a": 2}],
            "sparse": pd.arrays.SparseArray([0, 4]),
        },
    ).set_axis([1.5, 0.5])
    first, second = oracle.examples(batched(tmp_path / "t", frame).files)
    assert np.isnan(first.pop("nan"))
    assert first == {
        "count": [2**60 + 1],
        "string": [b"a"],
        "zoned": [-9 * 3600_000],
        "array": [1],
        "dict/a": [1],
        "sparse": [0],
    }
    assert second == {
        "flag": [1],
        "nan": [1.5],
        "text": [b"b"],
        "kind": [b"dog"],
        "naive": [86400],
        "array": [2, 3],
        "dict/a": [2],
        "sparse": [4],
    }
    assert rs.open(tmp_path / "t").schema["zoned"] == rs.Optional("datetime64[ms, Asia/Tokyo]")


def test_objects_in_polars_are_not_taken_for_their_addresses(tmp_path):
    frame = pl.DataFrame({"x": pl.Series([np.arange(2), np.arange(3)], dtype=pl.Object)})
    assert oracle.examples(batched(tmp_path / "t", frame).files) == [
        {"x": [0, 1]},
        {"x": [0, 1, 2]},
    ]


def test_what_duckdb_computes(tmp_path):
    query = """select sum(n) as total, 0.07 as rate, time '00:01:00' as clock, map {'k': 5} as m,
        'b'::enum('a', 'b') as kind, [1, 2]::int[2] as pair,
        timestamp '2020-01-02' - timestamp '2020-01-01' as gap from range(4) as numbers(n)"""
    batched(tmp_path / "t.h5", duckdb.connect().sql(query))
    (record,) = rs.open(tmp_path / "t.h5")
    assert record.pop("pair").tolist() == [1, 2]
    expected = {"total": 6, "rate": 0.07, "clock": 60_000_000, "kind": "b", "gap": 864 * 10**8}
    assert record == expected | {"m": [{"key": "k", "value": 5}]}


@pytest.mark.parametrize(
    ("format", "is_stream", "values", "expected"),
    [
        ("tfrecord", False, [[1], [2]], rs.Array("int64", ANY)),
        ("hdf5", False, [[1], [2]], rs.Array("int64", 1)),
        ("hdf5", False, [[1], [2, 3]], rs.Array("int64", ANY)),
        ("hdf5", True, [[1], [2]], rs.Array("int64", ANY)),
        ("idx", True, [[1], [2]], rs.Array("uint8", 1)),
        ("tfrecord", True, [1], rs.Optional("int64")),
        ("tfrecord", False, [[[1, 2]], []], rs.Array("int64", (None, 2))),
        ("tfrecord", False, [[[1, 2], [3]]], rs.Sequence(rs.Array("int64", ANY))),
        ("tfrecord", False, [decimal.Decimal("1.25")], "float64"),
        ("hdf5", False, [[{"a": [1.5]}]], rs.Sequence({"a": rs.Array("float64", 1)})),
    ],
)
def test_what_is_inferred(tmp_path, format, is_stream, values, expected):
    table = pa.table({"x": values})
    batched(tmp_path / "t", table.to_reader() if is_stream else table, format=format)
    assert rs.open(tmp_path / "t").schema == {"x": expected}


def test_tensors(tmp_path):
    pixels = np.stack([photo(seed) for seed in range(3)])
    table = pa.table({"x": pa.FixedShapeTensorArray.from_numpy_ndarray(pixels)})[1:]
    for name, schema in {"inferred": None, "image": {"x": rs.Image("raw")}}.items():
        batched(tmp_path / f"{name}.h5", table, schema)
        assert np.array_equal([each["x"] for each in rs.open(tmp_path / f"{name}.h5")], pixels[1:])


def tensors(rows, shape, **options):
    storage = pa.array(rows, pa.list_(pa.int64(), len(rows[0])))
    return pa.ExtensionArray.from_storage(
        pa.fixed_shape_tensor(pa.int64(), shape, **options), storage
    )


def test_a_permuted_tensor(tmp_path):
    column = tensors([range(24)], [2, 3, 4], permutation=[1, 2, 0])
    batched(tmp_path / "t.h5", pa.table({"x": column}))
    expected = np.arange(24).reshape(2, 3, 4).transpose(1, 2, 0)
    assert np.array_equal(rs.open(tmp_path / "t.h5")[0]["x"], expected)


class Doubled(pa.ExtensionArray):
    def to_numpy(self, **options):
        return self.storage.to_numpy()[:, None].repeat(2, axis=1)


class DoubledType(pa.ExtensionType):
    """An extension that has its own way to NumPy, as Ray's tensors do."""

    def __init__(self):
        super().__init__(pa.int64(), "test.doubled")

    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls()

    def __arrow_ext_class__(self):
        return Doubled


def test_extensions_inside_other_types(tmp_path):
    column = pa.ExtensionArray.from_storage(DoubledType(), pa.array([1, 2]))
    table = pa.table(
        {
            "a": pa.StructArray.from_arrays([column], ["x"]),
            "b": pa.ListArray.from_arrays([0, 0, 2], column),
        }
    )
    found = oracle.examples(batched(tmp_path / "t.tfrecord", table.select(["a"])).files)
    assert found == [{"a/x": [1, 1]}, {"a/x": [2, 2]}]
    batched(tmp_path / "t.h5", table)
    assert rs.open(tmp_path / "t.h5")[1]["b"].tolist() == [[1, 1], [2, 2]]


def test_periods_do_not_pass_for_times(tmp_path):
    frame = pd.DataFrame({"x": pd.period_range("2020-01", periods=2, freq="M")})
    with raises(rs.RecordError, "to_timestamp", field="x"):
        batched(tmp_path / "t", frame, {"x": "datetime64[D]"})


@pytest.mark.filterwarnings("ignore:.*stored as NaN")
@pytest.mark.parametrize(
    ("column", "field", "expected"),
    [
        (pd.Series(pd.Categorical([None, 1.5])), "float32", [np.nan]),
        (pd.Series(pd.Categorical([2**70])), "float32", [2**70]),
        (pl.Series([[1.5, None]]), rs.Array("float32", 2), [1.5, np.nan]),
        (pl.Series([{"x": 1.5, "y": 2.0}]), rs.Array("float32", 2), [1.5, 2]),
        (tensors([range(4)], [2, 2]), rs.Array("int64", 4), range(4)),
    ],
)
def test_a_loose_column_that_only_numpy_makes_fit(tmp_path, column, field, expected):
    writer = batched(tmp_path / "t", {"x": column}, {"x": field})
    np.testing.assert_array_equal(oracle.examples(writer.files)[0]["x"], expected)


@pytest.mark.parametrize(
    ("data", "first"),
    [
        *[
            (pd.DataFrame({"x": pd.Series([value, np.nan], dtype=object)}), stored)
            for value, stored in [(True, 1), ([2], 2), (datetime.date(1970, 1, 4), 3)]
        ],
        (pd.DataFrame({"x": [{"y": 1}, pd.NA]}), 1),
        (pa.table({"x": pa.array([5, None]).dictionary_encode(null_encoding="encode")}), 5),
        (pa.table({"x": pa.RunEndEncodedArray.from_arrays([1, 2], [6, None])}), 6),
    ],
)
def test_nulls_in_disguise(tmp_path, data, first):
    found = oracle.examples(batched(tmp_path / "t", data).files)
    assert [list(record.values()) for record in found] == [[[first]], []]


def test_a_null_for_hdf5_is_not_told_to_be_optional(tmp_path):
    with raises(rs.RecordError, "needs a value in every record, so fill it in. This", position=1):
        batched(tmp_path / "t.h5", pa.table({"x": [1, None]}))


NOT_UTF_8 = pa.array([b"a", b"\xff"]).view(pa.string())


@pytest.mark.parametrize(
    ("field", "column", "words"),
    [
        ("int64", pa.array([53, None]), "it is None.*rs.Optional"),
        ("float32", pa.array([0.5, None]), "it is None.*rs.Optional"),
        ("uint8", pa.array([1, 256]), "256 does not fit"),
        ("str", NOT_UTF_8, "not valid Unicode"),
        (rs.Label(["cat"]), pa.array(["cat", "cta"]), "did you mean 'cat'"),
        (rs.Array("float32", ANY), pa.array([[1.0], [None]]), "got None; a list cannot keep"),
        (rs.Array("int8", 1), tensors([[1], [None]], [1]), "got None; a list cannot keep"),
        ("timedelta64[s]", pa.array([(0, 1, 0), (1, 0, 0)], pa.month_day_nano_interval()), "1 mon"),
        (rs.Array("int64", 1), pa.array([[1], [1, 2]]), r"shape \(2,\)"),
        (rs.Array("str", 1), pa.array([["a"], []]), r"shape \(1,\)"),
        (rs.Sequence("uint8"), pa.array([[1], [1, -1]]), "step 1: -1 does not fit"),
        ({"a": "int64"}, pa.array([{"a": 1}, None]), "None|missing"),
        ("datetime64[s]", pa.array([1000, 1001], pa.timestamp("ms")), "cannot hold .*01.001"),
        (
            rs.Sequence({"a": int, "b": int}),
            pa.array([{"a": [1], "b": [1]}, {"a": [1], "b": []}]),
            "has 0 steps and 'x/a' has 1",
        ),
    ],
)
def test_a_bad_row_is_named_and_can_be_skipped(tmp_path, field, column, words):
    table = pa.table({"x": column})
    with rs.RecordWriter(tmp_path / "t", {"x": field}) as writer:
        with raises(rs.RecordError, f"field 'x.*({words}).*row 1 of a batch", position=1):
            writer.write_batch(table)
        writer.write_batch(table[:1])
    assert writer.stats.records == 1
    assert batched(tmp_path / "s", table, {"x": field}, on_error="skip").stats.records == 1
    assert [line["position"] for line in rejects(tmp_path / "s")] == [1]


def test_nul_in_text_for_hdf5(tmp_path):
    with raises(rs.RecordError, "holds NUL", position=1):
        batched(tmp_path / "t.h5", pa.table({"x": ["a", "b\0"]}))


def test_a_loose_columns_null_stays_nan_in_a_required_float_but_warns(tmp_path):
    with pytest.warns(RuntimeWarning, match="'x' is not optional, so the nulls in its column"):
        batched(tmp_path / "t.h5", {"x": pa.array([1.0, None])})
    assert np.isnan(rs.open(tmp_path / "t.h5")[1]["x"])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (pa.array([1]), "cannot be read as an Arrow table"),
        (pl.Series([1]), "cannot be read as an Arrow table"),
        (pa.table([[1], [2]], names=["x", "x"]), "two columns have this name"),
        (pa.table({"x": [1], "y": [1]}), "'y': the schema has no such field"),
        (pa.table({"x": [pa.MonthDayNano([1, 2, 3])]}), "field 'x'"),
    ],
)
def test_what_is_no_table_for_the_schema(tmp_path, data, words):
    with raises(rs.RecordError, words):
        batched(tmp_path / "t", data, {"x": "int64"})


def test_a_type_nested_too_deep_is_refused(tmp_path):
    kind = pa.int8()
    for _ in range(40):
        kind = pa.list_(kind)
    with raises(rs.RecordError, "nested over 32 deep", field="x"):
        batched(tmp_path / "t", pa.table({"x": pa.array([[]], kind)}))


def stream_of(batches):
    return pa.RecordBatchReader.from_batches(pa.schema({"x": pa.int64()}), batches)


def test_a_stream_is_read_a_batch_at_a_time(tmp_path):
    with rs.RecordWriter(tmp_path / "t") as writer:
        stored = []

        def batches():
            for _ in range(3):
                stored.append(writer.stats.records)
                yield pa.record_batch({"x": [1, 2]})

        writer.write_batch(stream_of(batches()))
    assert stored == [0, 2, 4]


def test_a_stream_that_fails_halfway_ends_the_run(tmp_path):
    writer = rs.RecordWriter(tmp_path / "t", {"x": "uint8"})
    with raises(rs.RecordError, "row 3 of its stream", position=3):
        writer.write_batch(stream_of(pa.record_batch({"x": x}) for x in ([1, 2], [3, -4])))
    with pytest.raises(rs.RecordError):
        writer.close()
    assert not (tmp_path / "t").exists()


POOL = pa.proxy_memory_pool(pa.default_memory_pool())  # which must outlive its buffers


def test_no_temporary_has_the_size_of_a_table(tmp_path):
    """The first rows are empty, and a dictionary is far smaller than what it stands for."""
    indexes = pa.array([0] * 10 + [1] * 400)
    table = pa.table(
        {
            "text": pa.DictionaryArray.from_arrays(indexes, ["", "x" * 100_000] + ["y"] * 9000),
            "runs": pa.RunEndEncodedArray.from_arrays([10, 410], ["", "x" * 50_000]),
            "list": pa.array([[]] * 10 + [np.ones(10_000)] * 400, pa.list_(pa.float64())),
        }
    )
    schema = {"text": "str", "runs": "str", "list": rs.Array("float32", ANY)}
    default = pa.default_memory_pool()
    pa.set_memory_pool(POOL)
    tracemalloc.start()
    try:
        batched(tmp_path / "t", table, schema, memory="8MB")
        assert tracemalloc.get_traced_memory()[1] + POOL.max_memory() < 16_000_000
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(default)


@pytest.mark.parametrize("kind", [pa.list_(pa.int32()), pa.list_(pa.int32(), 10_000)], ids=str)
def test_lists_that_need_no_copy_are_not_cut_finely(tmp_path, kind):
    rows = pa.array(list(np.arange(3_000_000, dtype=np.int32).reshape(300, -1)), kind)
    column, field = ArrowColumn(rows[1:]), rs.Array("int32", ANY)
    assert column.is_plain(field) and not column.is_plain(rs.Array("int64", ANY))
    for copied in (pa.chunked_array([rows, rows]), pa.array([None, rows[0].values], kind)):
        assert not ArrowColumn(copied).is_plain(field)
    batched(tmp_path / "t", pa.table({"x": rows[1:]}), {"x": field})
    assert [each["x"][-1] for each in rs.open(tmp_path / "t")] == [*range(19_999, 3_000_000, 10**4)]


def test_arrays_alone_import_no_pyarrow(tmp_path):
    program = (
        "import sys, recstream as rs\n"
        "with rs.RecordWriter(sys.argv[1]) as writer: writer.write_batch({'x': [1]})\n"
        "assert not {'pyarrow', 'multiprocessing'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "t"], check=True)
