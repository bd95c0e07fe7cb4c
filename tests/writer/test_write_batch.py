import sys
import tracemalloc

import numpy as np
import pytest

import recstream as rs
from support import oracle
from support.errors import raises
from support.running import contents, ids_by_shard, rejects, write
from support.samples import photo
from support.sweeps import slow_but

COUNT = 9000
RNG = np.random.default_rng(0)
COLUMNS = {
    "id": ("int32", np.arange(COUNT)),
    "vector": (rs.Array("float32", (40,)), np.asfortranarray(RNG.random((COUNT, 40)))),
    "pixels": (rs.Array("uint16", (None, 2), as_bytes=True), np.ones((COUNT, 3, 2), ">u2")),
    "exact": ("float64", RNG.random(2 * COUNT)[::2]),
    "name": ("str", np.arange(COUNT).astype(str)),
    "ragged": (rs.Array("int64", (None,)), [list(range(n % 4)) for n in range(COUNT)]),
    "by name": (rs.Label(["a", "b"]), RNG.choice(["a", "b"], COUNT)),
    "by number": (rs.Label(["a", "b"]), RNG.integers(0, 2, COUNT, np.uint8)),
    "maybe": (rs.Optional("bytes"), [b"x" if n % 2 else None for n in range(COUNT)]),
    "steps": (rs.Sequence("int8"), RNG.integers(-9, 9, (COUNT, 3))),
}


def test_a_batch_gives_the_bytes_of_single_writes(tmp_path):
    schema = {name: field for name, (field, _) in COLUMNS.items()} | {"none": rs.Optional(int)}
    columns = {name: column for name, (_, column) in COLUMNS.items()}
    rows = [{name: column[n] for name, column in columns.items()} for n in range(COUNT)]
    write(tmp_path / "rows" / "t", rows, schema, shard_records=4000)
    with rs.RecordWriter(tmp_path / "batch" / "t", schema, shard_records=4000) as writer:
        writer.write_batch({name: column[:1] for name, column in columns.items()})
        writer.write_batch({name: column[:0] for name, column in columns.items()})
        writer.write_batch({name: column[1:] for name, column in columns.items()})
    assert contents(tmp_path / "batch") == contents(tmp_path / "rows")


def test_numeric_columns_run_no_python_per_row(tmp_path):
    columns = {"x": np.ones((50_000, 4)), "label": np.zeros(50_000, np.uint8)}
    schema = {"x": rs.Array("float32", 4), "label": rs.Label(["a"])}
    calls = []
    with rs.RecordWriter(tmp_path / "t", schema) as writer:
        sys.setprofile(lambda frame, event, argument: calls.append(event))
        try:
            writer.write_batch(columns)
        finally:
            sys.setprofile(None)
    assert writer.stats.records == 50_000 and calls.count("call") < 2000


@pytest.mark.parametrize("form", [np.array, list])
def test_one_bad_row_stores_none_of_the_batch(tmp_path, form):
    with rs.RecordWriter(tmp_path / "t", {"id": "uint8"}) as writer:
        writer.write({"id": 1})
        with raises(rs.RecordError, "256 .* row 20000", position=20_001, field="id"):
            writer.write_batch({"id": form([0] * 20_000 + [256])})
        writer.write({"id": 2})
    assert ids_by_shard(writer) == [[1, 2]]


def test_skip_drops_only_the_bad_rows(tmp_path):
    with rs.RecordWriter(tmp_path / "t", {"id": "uint8"}, on_error="skip") as writer:
        writer.write_batch({"id": np.ma.array([1, 300, 3, 4, 5], mask=[0, 0, 0, 1, 0])})
    assert ids_by_shard(writer) == [[1, 3, 5]]
    assert [line["position"] for line in rejects(tmp_path / "t")] == [1, 3]


@pytest.mark.parametrize(
    ("columns", "field", "words"),
    [
        ({"a": [1, 2], "b": [1]}, "b", "has 1 rows and 'a' has 2"),
        ({"a": [1], "b": 1}, "b", "an entry per row"),
        ({"a": [1], "b": "x"}, "b", "an entry per row"),
        ({"a": [1]}, "b", "missing"),
        ([{"a": 1, "b": 1}], None, "mapping"),
    ],
)
def test_a_malformed_batch_is_refused_even_under_skip(tmp_path, columns, field, words):
    with rs.RecordWriter(tmp_path / "t", {"a": int, "b": int}, on_error="skip", total=0) as writer:  # noqa: SIM117
        with raises(rs.RecordError, words, field=field):
            writer.write_batch(columns)


def test_a_refused_batch_decides_no_schema(tmp_path):
    with rs.RecordWriter(tmp_path / "t") as writer:
        with pytest.raises(rs.RecordError):
            writer.write_batch({"id": ["a", 1]})
        writer.write_batch({"id": range(3)})
    assert ids_by_shard(writer) == [[0, 1, 2]]


def test_a_batch_of_images(tmp_path):
    images = np.stack([photo(seed) for seed in range(5)])
    with rs.RecordWriter(tmp_path / "t", {"image": rs.Image("raw"), "id": "uint8"}) as writer:
        with raises(rs.RecordError, "row 4", position=4, field="id"):
            writer.write_batch({"image": images, "id": [0, 1, 2, 3, -1]})
        writer.write_batch({"image": images, "id": range(5)})
    stored = [example["image"] for example in oracle.examples(writer.files)]
    assert stored == [[image.tobytes()] for image in images]


class OnDisk:
    """A column whose values take memory only once it is sliced."""

    def __len__(self):
        return 300

    def __getitem__(self, rows):
        return [bytes(100_000) for _ in range(300)[rows]]


def read_only(array):
    array.flags.writeable = False
    return array


WIDE_BATCHES = {
    "range checked": lambda: {
        "x": (rs.Array("uint64", 8192), read_only(np.ones((400, 8192), "u8")))
    },
    "sequences": lambda: {
        f"x{n}": (rs.Sequence(rs.Array("float32", 32)), np.ones((2000, 1, 32), "f4"))
        for n in range(50)
    },
    "blobs on disk": lambda: {"x": ("bytes", OnDisk())},
    "beside an array": lambda: {"x": ("bytes", OnDisk()), "y": ("int64", np.arange(300))},
}


@pytest.mark.parametrize("kind", slow_but(WIDE_BATCHES, WIDE_BATCHES.keys() - {"sequences"}))
def test_no_temporary_has_the_size_of_the_batch(tmp_path, kind):
    entries = WIDE_BATCHES[kind]()
    schema = {name: field for name, (field, _) in entries.items()}
    tracemalloc.start()
    try:
        with rs.RecordWriter(tmp_path / "a", schema, memory="8MB") as writer:
            writer.write_batch({name: rows for name, (_, rows) in entries.items()})
        assert tracemalloc.get_traced_memory()[1] < 12_000_000
    finally:
        tracemalloc.stop()
