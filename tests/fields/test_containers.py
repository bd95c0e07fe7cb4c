"""A container's values are stored, or it is rejected. Keys and masked values are never stored."""

import collections
import mmap
import types

import numpy as np
import pytest

import recstream as rs
from support.errors import raises

NUMBERS = [[5, 6], [7, 8]]
WORDS = [["p", "q"], ["r", "s"]]
INTS, TEXTS = rs.Array("int64", (None,)), rs.Array("str", (None,))
INT_GRID, TEXT_GRID = rs.Array("int64", (2, 2)), rs.Array("str", (2, 2))
CLASSES = rs.Label(["p", "q", "r", "s"], start=5)
MASKED = np.ma.array(NUMBERS, np.uint8, mask=[[0, 1], [0, 0]])
HIDDEN = np.ma.array(5, mask=True)

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # np.matrix


class Lazy:
    """Converts to an array only on request, as a netCDF variable does."""

    def __init__(self, rows):
        self.rows = np.asanyarray(rows)
        self.shape, self.ndim = self.rows.shape, self.rows.ndim

    def __array__(self, *arguments, **options):
        return self.rows

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return Lazy(self.rows[index])


class Frame(Lazy):
    """Iterates over the names of its columns, as pandas does."""

    columns = ("p", "q")

    def __iter__(self):
        return iter(["p", "q"])


class Transposed(Frame):
    """Iterates over its columns, as Polars does."""

    def __iter__(self):
        return iter(self.rows.T.tolist())


class Items:
    """A list-like object with no base class. Each item can be read only once."""

    def __init__(self, items):
        self.items, self.length = dict(enumerate(items)), len(items)

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        if index >= self.length:
            raise IndexError
        return self.items.pop(index)


def store(path, field, value, how):
    pixels = np.zeros((2, 2), np.uint8)
    other = {"image": pixels} if how == "pooled" or field._follows else {}
    schema = {"x": field, **dict.fromkeys(other, rs.Image())}
    with rs.RecordWriter(path, schema) as writer:
        if how == "batch":
            writer.write_batch({key: [v] for key, v in {"x": value, **other}.items()})
        else:
            writer.write({"x": value, **other})
    return np.array(rs.open(path, decode=True)[0]["x"]).tolist()


def numbered(rows):
    return [pytest.param(*row, id=str(number)) for number, row in enumerate(rows)]


STORED = [
    (TEXT_GRID, Frame(WORDS), WORDS),
    (TEXT_GRID, Transposed(WORDS), WORDS),
    (TEXT_GRID, np.array(WORDS).view(np.matrix), WORDS),
    (rs.Sequence(INTS), Transposed(NUMBERS), NUMBERS),
    (rs.Sequence(INTS), np.array(NUMBERS).view(np.matrix), NUMBERS),
    (TEXTS, {"q": 1, "p": 2}.keys(), ["q", "p"]),
    (TEXTS, {1: "q", 2: "p"}.values(), ["q", "p"]),
    (TEXTS, collections.UserDict(q=1, p=2).keys(), ["q", "p"]),
    (TEXT_GRID, dict(WORDS).items(), WORDS),
    (rs.Image("png"), np.ma.array(NUMBERS, np.uint8), NUMBERS),
    (rs.Mask(image="image"), memoryview(np.eye(2, dtype=bool)), [[1, 0], [0, 1]]),
]

REFUSED = [
    (TEXTS, Frame(WORDS), "expected text"),
    (rs.Sequence(CLASSES), Frame(WORDS), "step 0"),
    (TEXTS, frozenset("pq"), "sorted"),
    (TEXT_GRID, [set("pq"), set("rs")], "sorted"),
    (INTS, {1, 2}, "sorted"),
    (TEXTS, types.MappingProxyType(dict(WORDS)), "list of its values"),
    (INTS, collections.UserDict(NUMBERS), "list of its values"),
    (INT_GRID, [collections.ChainMap(dict(NUMBERS))] * 2, "list of its values"),
    (rs.Array("bytes", (None,)), mmap.mmap(-1, 2), "expected shape"),
    (rs.Mask(image="image"), memoryview(np.ones((2, 2, 3), np.uint8)), "class indexes"),
    *(
        (field, value, "masked values")
        for field in (INT_GRID, rs.Optional(rs.Image("png")), rs.Mask(image="image"))
        for value in (MASKED, collections.deque(MASKED), Lazy(MASKED))
    ),
    (rs.Sequence(rs.Image()), [list(MASKED)], "masked values"),
    (rs.Array("bytes", ()), MASKED, "masked values"),
    (rs.Array("bytes", 2), MASKED, "masked values"),
    (rs.Array("str", ()), np.ma.array("p", mask=True), "masked values"),
    (CLASSES, HIDDEN, "masked values"),
    (INT_GRID, [Lazy(row) for row in MASKED], "masked values"),
    (CLASSES, np.datetime64(5, "ns"), "name or its number"),
    (CLASSES, np.array(5, "m8[ns]"), "name or its number"),
    (INTS, np.array([np.timedelta64(5, "ns"), 1], object), "expected int64"),
    (rs.Boxes({"p": 5}, image="image"), [(HIDDEN, 0, 0, 1, 1)], "masked values"),
]


@pytest.mark.parametrize(("field", "value", "stored"), numbered(STORED))
@pytest.mark.parametrize("how", ["write", "batch"])
def test_stored(tmp_path, field, value, stored, how):
    assert store(tmp_path / "t", field, value, how) == stored


@pytest.mark.parametrize(("field", "value", "cure"), numbered(REFUSED))
@pytest.mark.parametrize("how", ["write", "pooled", "batch"])
def test_refused(tmp_path, field, value, cure, how):
    with raises(rs.RecordError, cure, position=0, field="x"):
        store(tmp_path / "t", field, value, how)


def test_any_sequence_is_looked_into_and_read_once(tmp_path):
    assert store(tmp_path / "t", INT_GRID, Items(np.ma.array(NUMBERS)), "write") == NUMBERS
    for value in (Items(MASKED), [Items(row) for row in MASKED]):
        with pytest.raises(rs.RecordError, match="masked values"):
            store(tmp_path / "u", INT_GRID, value, "write")


def test_the_steps_of_a_jagged_tensor(tmp_path):
    class Jagged(list):
        shape, ndim = (2, None), 2

        def __array__(self, *arguments, **options):
            raise RuntimeError("its rows differ in length")

    with rs.RecordWriter(tmp_path / "t", {"x": rs.Sequence(INTS)}) as writer:
        writer.write({"x": Jagged([[1], [2, 3]])})
    assert [step.tolist() for step in rs.open(tmp_path / "t")[0]["x"]] == [[1], [2, 3]]


@pytest.mark.parametrize("field", [rs.Label, lambda names: rs.Boxes(names, image="image")])
def test_a_frames_columns_are_no_classes(field):
    with pytest.raises(rs.SchemaError, match="give its column of names"):
        field(Frame(WORDS))


def test_a_masked_payload_is_refused(tmp_path):
    with pytest.raises(rs.RecordError, match="masked"), rs.RecordWriter(tmp_path / "t") as writer:
        writer.write(MASKED)


@pytest.mark.parametrize("wrap", [np.asanyarray, Lazy])
@pytest.mark.parametrize("field", [rs.Image("raw", size=(1, 2), mode="L"), "bytes"])
def test_only_the_masked_row_of_a_column_is_rejected(tmp_path, field, wrap):
    with rs.RecordWriter(tmp_path / "t.h5", {"x": field}, on_error="skip") as writer:
        writer.write_batch({"x": wrap(MASKED.reshape(2, 1, 2))})
    assert [error.position for error in writer.rejects()] == [0]
    assert [bytes(record["x"]) for record in rs.open(tmp_path / "t.h5")] == [b"\7\10"]


class Table(list):
    """A table whose slices are dicts of columns, as in Hugging Face datasets."""

    def __getitem__(self, rows):
        return {"text": super().__getitem__(rows)}


@pytest.mark.parametrize("column", [Table("p"), collections.UserDict(p=1), collections.deque("p")])
def test_a_column_that_gives_no_rows_is_refused(tmp_path, column):
    writer = rs.RecordWriter(tmp_path / "t", {"x": "str"})
    with raises(rs.RecordError, "'x.*a list or an array"), writer:
        writer.write_batch({"x": column})


def test_a_series_is_cut_by_position(tmp_path):
    class Series(Lazy):
        iloc = property(lambda self: self.rows)

        def __getitem__(self, labels):
            return self.rows[::-1][labels]

    with rs.RecordWriter(tmp_path / "t") as writer:
        writer.write_batch({"x": Series([5, 6])})
    assert [record["x"] for record in rs.open(tmp_path / "t")] == [5, 6]


def test_a_list_that_holds_itself_twice_is_refused_at_once(tmp_path):
    loop = []
    loop += [loop, loop]
    with pytest.raises(rs.RecordError, match="nested over 32 deep"):
        store(tmp_path / "t", INTS, loop, "write")
