"""`convert.arrays`."""

import gzip
import os
import zipfile
from functools import partial

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from recstream.convert._arrays import converter as _arrays
from recstream.convert._arrays import npy_rows as _npy_rows
from support.conversions import check_resume, plain
from support.errors import raises
from support.running import contents, names

pytestmark = pytest.mark.usefixtures("quick_syncs")

COUNT = 60
CUBE = np.arange(COUNT * 6).reshape(COUNT, 2, 3)
ARRAYS = {
    "id": np.arange(COUNT),
    "big": CUBE.astype(">f8") / 3,
    "fortran": np.asfortranarray(CUBE.astype(">i2")),
    "flag": np.arange(COUNT) % 3 == 0,
    "text": np.array([f"né {n}" for n in range(COUNT)], ">U8"),
    "words": np.asfortranarray(CUBE[:, 0].astype("S4")),
}


def save(src, kind, **arrays):
    if kind == "npy":
        for name, array in arrays.items():
            np.save(src / name, array)
        return src
    {"stored": np.savez, "compressed": np.savez_compressed}[kind](src / "a.npz", **arrays)
    return src / "a.npz"


@pytest.mark.parametrize("kind", ["npy", "stored", "compressed"])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("format", ["tfrecord", "hdf5"])
def test_rows_stay_together_in_any_layout(src, out, monkeypatch, kind, shuffle, format):
    for module in (_arrays, _npy_rows):
        monkeypatch.setattr(module, "BLOCK_SIZE", 512)
    convert.arrays(save(src, kind, **ARRAYS), out, shuffle=shuffle, format=format)
    records = plain(out)
    ids = [record["id"] for record in records]
    assert sorted(ids) == list(range(COUNT)) and (ids != sorted(ids)) == shuffle
    for key, array in ARRAYS.items():
        assert [record[key] for record in records] == array[ids].tolist()
    assert len(names(out.parent)) == 3


def test_files_are_listed_or_found_and_others_counted(src, out):
    save(src, "npy", x=CUBE, y=np.arange(COUNT))
    (src / "._x.npy").write_bytes(b"junk")
    assert convert.arrays(src, out).ignored["not named .npy"].examples == ["._x.npy"]
    convert.arrays([src / "y.npy"], out, if_exists="overwrite")
    assert rs.open(out).schema == {"y": "int64"}
    with pytest.raises(rs.SourceError, match="would both be the key 'y'"):
        convert.arrays([src, src / "y.npy"], out)
    with pytest.raises(rs.UsageError, match="looks like a source"):
        convert.arrays([src / "x.npy"], src / "y.npy", if_exists="overwrite")


@pytest.mark.parametrize(
    "keys", ["images=x_train, labels=y_train", {"images": "x_train", "labels": "y_train"}]
)
def test_keras_mnist_becomes_the_ubyte_files(src, out, keys):
    pixels = CUBE.astype(np.uint8)
    arrays = {"x_test": pixels[:9], "x_train": pixels, "y_train": np.arange(COUNT)}
    file = save(src, "compressed", **arrays, y_test=np.arange(9))
    with pytest.raises(
        rs.SourceError, match=r"60 rows in x_train, y_train; 9 .*images=x_train,labels"
    ):
        convert.arrays(file, out)
    report = convert.arrays(file, out, keys=keys, format="idx", shuffle=False)
    files = contents(out.parent)
    assert files["train-images-idx3-ubyte"][16:] == pixels.tobytes()
    assert files["train-labels-idx1-ubyte"] == b"\0\0\x08\x01\0\0\0<" + bytes(range(COUNT))
    assert "'labels' is uint8" in report.notes[0] and "x_test, y_test" in report.notes[1]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [("labls", "did you mean 'labels'"), ("labels=y", "y=labels"), ("a=x,a=labels", "two arrays")],
)
def test_a_wrong_key_is_explained(src, out, keys, reason):
    with pytest.raises(rs.UsageError, match=reason):
        convert.arrays(save(src, "npy", x=CUBE, labels=CUBE), out, keys=keys)


@pytest.mark.parametrize(
    ("dtype", "last", "stored"),
    [
        ("i8", 255, "uint8"),
        (">i8", 256, "int16"),
        ("i8", -1, "int8"),
        ("u2", 40_000, "int32"),
        ("i4", 1, "int32"),
        ("?", True, "uint8"),
        ("f2", 0.5, "float32"),
        ("f8", 0.1, "float64"),
    ],
)
def test_idx_narrows_only_as_far_as_the_last_value_allows(src, out, dtype, last, stored):
    convert.arrays(save(src, "npy", x=np.array([0, 1, last], dtype)), out, format="idx")
    assert rs.open(out).schema == {"x": stored}
    assert sorted(record["x"] for record in rs.open(out)) == sorted([0, 1, last])


def test_huge_integers_are_kept_or_refused(src, out):
    save(src, "npy", x=np.array([1, 2**63], np.uint64))
    with pytest.raises(rs.SourceError, match=r"'x' has the value 9,223,372,036,854,775,808"):
        convert.arrays(src, out, format="idx")
    convert.arrays(src, out, shuffle=False)
    assert plain(out) == [{"x": 1}, {"x": 2**63}]


def test_as_bytes_packs_all_but_scalars(src, out):
    convert.arrays(save(src, "npy", x=CUBE, y=np.arange(COUNT)), out, as_bytes=True)
    assert rs.open(out).schema == {"x": rs.Array("int64", (2, 3), as_bytes=True), "y": "int64"}


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (np.array([Trap()] * COUNT), "pickled"),
        (np.zeros(COUNT, "i4,f4"), "structured"),
        (np.zeros(COUNT, complex), "complex128"),
        (np.zeros(COUNT, "M8[s]"), "datetime64"),
        (np.array(3), "single value"),
        (np.zeros((COUNT, 0)), "rows are empty"),
    ],
)
def test_what_cannot_be_stored_is_named_and_can_be_left_out(src, out, array, reason):
    file = save(src, "stored", odd=array, x=CUBE)
    with raises(rs.SourceError, f"odd.npy in .*{reason}", cure='keys="x"'):
        convert.arrays(file, out)
    assert convert.arrays(file, out, keys=["x"]).stats.records == COUNT


@pytest.mark.parametrize("kind", ["npy", "stored", "compressed"])
def test_a_cut_file_is_named(src, out, kind):
    save(src, kind, x=CUBE)
    (file,) = src.iterdir()
    for size in (file.stat().st_size - 1, 100, 9, 0):
        os.truncate(file, size)
        with pytest.raises(rs.SourceError, match=file.name):
            convert.arrays(file, out)
    file.write_bytes(gzip.compress(b"something else"))
    with pytest.raises(rs.SourceError, match="not an array"):
        convert.arrays(file, out)


@pytest.mark.parametrize("kind", ["stored", "compressed"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_flipped_bit_in_an_npz_publishes_nothing(src, out, kind, shuffle):
    file = save(src, kind, x=np.random.default_rng(0).integers(0, 256, (99, 999), np.uint8))
    data = bytearray(file.read_bytes())
    data[zipfile.ZipFile(file).infolist()[0].compress_size - 99] ^= 1
    file.write_bytes(data)
    with pytest.raises(rs.SourceError, match=r"x\.npy in .* cannot be unzipped"):
        convert.arrays(file, out, shuffle=shuffle)
    assert not contents(out.parent)


@pytest.mark.parametrize("method", ["ZIP_BZIP2", "ZIP_LZMA", "ZIP_ZSTANDARD"])
def test_an_npz_that_was_zipped_in_another_way(src, out, method):
    if not hasattr(zipfile, method):
        pytest.skip("zipfile has zstd from Python 3.14 on")
    file = src / "a.npz"
    with zipfile.ZipFile(file, "w", getattr(zipfile, method)) as zipped:
        with zipped.open("x.npy", "w") as member:
            np.save(member, np.arange(300))
        start = 30 + len("x.npy")  # of the compressed bytes, after the member's header
    assert convert.arrays(file, out).stats.records == 300
    data = bytearray(file.read_bytes())
    data[start + 4 : start + 24] = b"\xff" * 20
    file.write_bytes(data)
    with pytest.raises(rs.SourceError, match=r"x\.npy in .* cannot be unzipped"):
        convert.arrays(file, out, if_exists="overwrite")


def test_a_bad_row_is_named_as_the_source_counts(src, out):
    save(src, "npy", text=np.array(["a\0b" if row == 41 else "a" for row in range(COUNT)]))
    with pytest.raises(rs.RecordError, match=r"NUL.*record 41 of the source"):
        convert.arrays(src, out, format="hdf5")


def test_no_rows_is_a_failure(src, out):
    with pytest.raises(rs.SourceError, match=r"holds no \.npy file"):
        convert.arrays(src, out)
    with pytest.raises(rs.SourceError, match="no records"):
        convert.arrays(save(src, "npy", x=np.zeros((0, 3), int)), out, format="idx")
    assert not out.parent.exists()


@pytest.mark.parametrize("kind", ["npy", "compressed"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_resume(src, tmp_path, kind, shuffle):
    check_resume(partial(convert.arrays, save(src, kind, **ARRAYS), shuffle=shuffle), tmp_path)


@pytest.mark.parametrize("kind", ["npy", "stored"])
def test_resume_refuses_other_values(src, out, kind):
    convert.arrays(save(src, kind, x=CUBE), out)
    with pytest.raises(rs.ExistsError, match="have changed"):
        convert.arrays(save(src, kind, x=CUBE + 1), out, if_exists="resume")
