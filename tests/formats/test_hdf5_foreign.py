"""Other tools' files, as people write them with h5py."""

import h5py
import numpy as np
import pytest

import recstream as rs
from recstream._formats.hdf5 import blocks
from recstream._problem import is_unsupported
from support import images
from support.damage import flip
from support.hdf5 import assert_same, plain_file, ragged, reader_of


def refusal(path):
    """Reading, checking and `info` must agree on the file, and none may report damage."""
    with pytest.raises(rs.UsageError) as raised:
        list(rs.open(path))
    report, (info,) = rs.verify(path), rs.info(path)
    assert str(raised.value) in report.notes and str(raised.value) in info.notes
    assert all(map(is_unsupported, report.problems)) and info.state == "unproven"
    return str(raised.value)


@pytest.mark.parametrize("libver", [None, "latest"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"chunks": True},
        {"compression": "gzip", "shuffle": True},
        {"compression": "lzf", "fletcher32": True},
    ],
    ids=str,
)
def test_layouts_and_groups(tmp_path, monkeypatch, libver, options):
    monkeypatch.setattr(blocks, "_BLOCK_SIZE", 30_000)
    x, y = np.random.default_rng(0).random((300, 9, 11), "float32"), np.arange(300)
    path = plain_file(tmp_path / "t.h5", {"train/x": x, "y": y}, libver, **options)
    dataset = rs.open(path)
    expected = [{"train/x": row, "y": n} for n, row in enumerate(x)]
    assert dataset.schema == {"train/x": rs.Array("float32", (9, 11)), "y": "int64"}
    assert_same([*dataset, dataset[177]], [*expected, expected[177]])
    assert_same(list(dataset.part(1, 3)), expected[100:200])
    report = rs.verify(path)
    assert (report.problems, report.records, rs.info(path)[0].records) == ([], 300, 300)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([1, -2], ">i4"), [1, -2]),
        (np.array([[1.5], [2]], ">f8"), [np.array([1.5]), np.array([2.0])]),
        (np.array([True, False]), [True, False]),
        (np.array([1j, 2], "complex64"), [1j, 2 + 0j]),
        (np.array([0, 7], h5py.enum_dtype({"a": 0, "b": 7}, "u1")), [0, 7]),
        (np.array([b"ab", b""]), [b"ab", b""]),
        (np.array([[b"a", b"b"], [b"c", b""]]), [[b"a", b"b"], [b"c", b""]]),
        (np.array(["é".encode(), b""], h5py.string_dtype("utf-8", 4)), ["é", ""]),
        (np.array(["é", ""], h5py.string_dtype()), ["é", ""]),
        (np.array([b"\xff", b""], h5py.string_dtype("ascii")), [b"\xff", b""]),
        (np.array([b"a\0", b"\0\0"], "V2"), [b"a\0", b"\0\0"]),
        (ragged([[1, 2], []], "u1"), [np.array([1, 2], "u1"), np.array([], "u1")]),
        (ragged([[1, 2], [3]], ">i2"), [np.array([1, 2], "i2"), np.array([3], "i2")]),
        (np.empty((2, 0), "i1"), [np.empty(0, "i1")] * 2),
    ],
    ids=lambda values: str(getattr(values, "dtype", "")),
)
def test_types(tmp_path, values, expected):
    dataset = rs.open(plain_file(tmp_path / "t.h5", {"x": values}))
    assert_same([record["x"] for record in dataset], expected)
    assert_same([dataset[n]["x"] for n in range(2)], expected)


def test_a_compound_type_gives_a_key_for_each_member(tmp_path):
    point = [("x", ">f4"), ("tag", "S2")]
    dtype = [("id", "i2"), ("box", "u1", (2,)), ("at", point), ("name", h5py.string_dtype())]
    table = np.array([(n, [n, 9], (0.5, b"t"), "é" * n) for n in range(9)], dtype)
    path = plain_file(tmp_path / "t.h5", {"t": table})
    with h5py.File(path, "r+") as file:
        file.create_dataset("pair", (9,), np.dtype(("i2", (2,))))[...] = np.ones((9, 2), "i2")
    same = {"t/at/x": 0.5, "t/at/tag": b"t", "pair": np.ones(2, "i2")}
    expected = [
        {"t/id": n, "t/box": np.array([n, 9], "u1"), "t/name": "é" * n, **same} for n in range(9)
    ]
    assert_same(list(rs.open(path)), expected)


def test_encoded_images_decode(tmp_path):
    png = np.frombuffer(images.encoded("PNG"), "u1")
    path = plain_file(tmp_path / "t.h5", {"x": ragged([png, png[:-40]], "u1")})
    assert rs.open(path, decode=True)[0]["x"].shape == (48, 64, 3)
    assert [problem.record for problem in rs.verify(path, deep=True).problems] == [1]


def test_a_user_block_odd_names_and_links_in_circles(tmp_path):
    with h5py.File(tmp_path / "t.h5", "w", userblock_size=1024) as file:
        file["g/x"] = file[b"caf\xe9"] = [1, 2]
        file["g/up"], file["alias"] = file["/"], h5py.SoftLink("/g/x")
        file["type"] = np.dtype("f4")
    assert list(rs.open(tmp_path / "t.h5")) == [{"caf\\xe9": n, "g/x": n} for n in (1, 2)]
    assert rs.verify(tmp_path / "t.h5").ok


def test_an_axis_that_grows_and_is_not_the_first(tmp_path):
    columns, options = {"x": np.ones((8, 6))}, {"chunks": (2, 2), "maxshape": (8, None)}
    assert rs.verify(plain_file(tmp_path / "t.h5", columns, "latest", **options)).ok


def test_such_an_axis_in_a_file_that_began_in_the_old_format(tmp_path):
    h5py.File(tmp_path / "t.h5", "w").close()
    with h5py.File(tmp_path / "t.h5", "a", libver="latest") as file:
        file.create_dataset("x", data=np.ones((100, 4)), chunks=(10, 2), maxshape=(100, None))
    assert rs.verify(tmp_path / "t.h5").ok


def test_side_datasets_are_left_out(tmp_path):
    columns = {"x": np.ones((50, 4, 4, 3), "u1"), "y": np.arange(50)}
    sides = {
        "count": 50,
        "nothing": h5py.Empty("f"),
        "list_classes": [b"cat", b"dog"],
        "class_names": [str(n) for n in range(1000)],
        "average": np.ones((4, 4, 3)),
        "breeds": ["a", "b", "c", "d", "e"],
        "range": [0, 255],
    }
    path = plain_file(tmp_path / "t.h5", columns | sides)
    assert (len(rs.open(path)), list(rs.open(path)[49])) == (50, ["x", "y"])
    (note,) = reader_of(path).notes()
    assert all(repr(key) in note for key in sides)


@pytest.mark.parametrize(
    ("key", "values"),
    [
        *[("y", np.arange(length)) for length in (0, 20, 999, 1001)],
        ("file_names", ["a"] * 999),
        ("files", ["a"] * 500),
        ("labels", np.arange(5)),
        ("trainY", np.arange(16)),
        ("train_labels", np.arange(900)),
    ],
)
def test_unequal_lengths_are_named(tmp_path, key, values):
    path = plain_file(tmp_path / "t.h5", {"x": np.ones((1000, 5)), key: values})
    assert f"'x' has 1,000 rows and {key!r} has {len(values):,}" in refusal(path)


@pytest.mark.parametrize("form", ["{key}_{split}", "{split}/{key}"])
def test_several_splits_are_checked_and_not_called_damaged(tmp_path, form):
    def columns(**lengths):
        return {"classes": [b"a", b"b"]} | {
            form.format(key=key, split=split): np.arange(lengths.get(key + split, rows)) + rows
            for split, rows in [("train", 100), ("test", 30)]
            for key in "xy"
        }

    path = plain_file(tmp_path / "t.h5", columns())
    report, (info,) = rs.verify(path, deep=True), rs.info(path)
    assert (report.ok, report.records, info.state) == (True, 130, "unproven")
    assert "several splits" in str(report) and "several splits" in str(info.notes)
    with pytest.raises(rs.UsageError, match="several splits"):
        rs.open(path)
    assert "differ in length" in refusal(plain_file(path, columns(ytest=29)))
    numbers = {key: values for key, values in columns().items() if key != "classes"}
    plain_file(path, numbers, fletcher32=True)
    flip(path, path.read_bytes().index(np.arange(30, 60).tobytes()))
    assert "fails its checksum" in str(rs.verify(path))


def test_info_shows_the_fields_beside_a_column_that_none_can_hold(tmp_path):
    (info,) = rs.info(plain_file(tmp_path / "t.h5", {"x": [1j], "y": [1]}))
    assert info.schema == {"y": "int64"} and "'x', of complex128" in str(info.notes)


def virtual(file, other):
    layout = h5py.VirtualLayout((2,), "i8")
    layout[:] = h5py.VirtualSource(other, "x", (2,))
    file.create_virtual_dataset("y", layout)


def unknown_filter(file, other):
    dataset = file.create_dataset("y", (2,), "u1", compression=300, allow_unknown_filter=True)
    dataset.id.write_direct_chunk((0,), b"ab")


@pytest.mark.sweep(most=2)
@pytest.mark.parametrize(
    ("add", "message"),
    [
        (virtual, "'y' is a virtual dataset"),
        (lambda file, other: file.update(y=h5py.ExternalLink(other, "x")), "'y' is an external"),
        (
            lambda file, other: file.create_dataset("y", (2,), "u1", external=other),
            "'y' has external storage",
        ),
        (
            lambda file, _: file.create_dataset("y", data=[file.ref] * 2, dtype=h5py.ref_dtype),
            "'y' holds references",
        ),
        (lambda file, _: file.create_dataset("y", (2, 2), h5py.vlen_dtype("f4")), "'y' holds nest"),
        (unknown_filter, "'y' needs HDF5 filter 300"),
        (lambda file, _: file.update({str(n): file["x"] for n in range(4100)}), "one for each"),
    ],
)
def test_refused_by_name(tmp_path, add, message):
    other = plain_file(tmp_path / "other.h5", {"x": [1, 2]})
    with h5py.File(plain_file(tmp_path / "t.h5", {"x": [1, 2]}), "r+") as file:
        add(file, str(other))
    assert message in refusal(tmp_path / "t.h5")


def test_a_shard_that_is_no_table_among_tables(tmp_path):
    for number, rows in enumerate([50, 20, 50]):
        plain_file(tmp_path / f"d-0000{number}-of-00003.h5", {"x": range(50), "y": range(rows)})
    (problem,) = rs.verify(tmp_path / "d.h5").problems
    assert "00001-of" in problem.file and "unlike the other shards" in problem.reason
    assert rs.salvage(tmp_path / "d.h5", tmp_path / "kept.h5").records == 100


def test_a_group_of_our_own_file(tmp_path):
    with rs.RecordWriter(tmp_path / "t.h5") as writer:
        writer.write({"id": 1, "obs": {"x": 2}})
    dataset = rs.open(tmp_path / "t.h5", group="obs")
    assert (dataset.schema, list(dataset)) == ({"x": "int64"}, [{"x": 2}])


def test_text_that_was_cut_inside_a_character_is_no_damage(tmp_path):
    text = np.array(["é".encode() * 3, b"ab"], h5py.string_dtype("utf-8", 5))
    path = plain_file(tmp_path / "t.h5", {"s": text})
    (problem,) = rs.verify(path).problems
    assert "not supported" in problem.reason and "damaged" not in problem.reason
    with pytest.raises(ValueError, match=r"'s' has text that is not the UTF-8.*leave it out"):
        rs.open(path)[0]


def test_rows_of_no_ragged_items_are_no_damage(tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file.create_dataset("x", (7, 0), h5py.vlen_dtype("u1"))
    assert rs.verify(tmp_path / "t.h5").ok
    assert len(list(rs.open(tmp_path / "t.h5"))) == 7
