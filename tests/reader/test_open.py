import gzip
import threading
import zlib

import numpy as np
import pytest
from hypothesis import assume, given

import recstream as rs
from recstream._formats import sniff
from support import images
from support.datasets import ids
from support.hdf5 import assert_same, datasets
from support.running import write
from support.samples import photo
from support.sweeps import examples


@examples(40)
@given(dataset=datasets())
def test_tfrecord_gives_back_what_was_written(tmp_path_factory, dataset):
    schema, records, options = dataset
    path = tmp_path_factory.mktemp("any") / "t"
    assume(fits(records))
    write(path, records, schema, **options)
    found = [{key: stacked(r[key], records[0][key]) for key in r} for r in rs.open(path)]
    assert_same(found, records)


def fits(records):
    """An int64 list has no room for the largest uint64, and a float list keeps no NaN's bits."""
    arrays = [np.asarray(v) for r in records for v in r.values() if not isinstance(v, (list, str))]
    return not any(
        (a.dtype == "uint64" and (a >> 63).any()) or (a.dtype.kind == "f" and np.isnan(a).any())
        for a in arrays
    )


def stacked(value, like):
    """A sequence's steps as one array."""
    if isinstance(value, list) and isinstance(like, np.ndarray):
        return np.array(value, like.dtype).reshape(-1, *like.shape[1:])
    return value


def test_optional_fields_labels_and_payloads(tmp_path):
    schema = {"a": rs.Optional("str"), "y": rs.Label(["cat", "dog"]), "s": rs.Sequence("bytes")}
    write(tmp_path / "t", [{"y": "dog", "s": []}, {"a": "é", "y": 0, "s": [b"x"]}], schema)
    assert list(rs.open(tmp_path / "t")) == [{"y": 1, "s": []}, {"a": "é", "y": 0, "s": [b"x"]}]
    assert rs.open(tmp_path / "t").schema == schema
    payloads = list(rs.open(tmp_path / "t", parse=False))
    write(tmp_path / "copy", payloads)
    assert (tmp_path / "copy").read_bytes() == (tmp_path / "t").read_bytes()
    assert list(rs.open(tmp_path / "copy", parse=False)) == payloads


@pytest.mark.parametrize("name", ["t.tfrecord", "t.h5"])
def test_decode(tmp_path, name):
    pixels = photo()
    schema = {"a": rs.Image("png"), "b/raw": rs.Image("raw", describe=True), "c": "bytes"}
    png = images.encoded("PNG", pixels[..., 0])
    write(tmp_path / name, [{"a": pixels, "b/raw": pixels, "c": png}], schema)
    assert rs.open(tmp_path / name)[0]["a"].startswith(b"\x89PNG")
    record = rs.open(tmp_path / name, decode=True)[0]
    assert_same([record["a"], record["b/raw"], record["c"]], [pixels, pixels, pixels[..., 0]])


def test_numpy_integers_do_not_overflow_in_a_part(tmp_path):
    write(tmp_path / "t", [{"id": n} for n in range(100)])
    assert ids(rs.open(tmp_path / "t").part(np.int8(3), np.int8(4))) == list(range(75, 100))


def test_a_transform_is_called_even_if_it_is_falsy(tmp_path):
    class Steps(list):
        def __call__(self, record):
            return "transformed"

    write(tmp_path / "t", [{"id": 1}])
    assert list(rs.open(tmp_path / "t", transform=Steps())) == ["transformed"]


@pytest.mark.timeout(20)
def test_a_thread_that_is_opening_a_shard_holds_no_other_up(tmp_path, monkeypatch):
    """If that thread held a lock, the lock would stay held in a forked worker."""
    for name in "ab":
        write(tmp_path / name, [{"id": 1}])
    slow, other = rs.open(tmp_path / "a"), rs.open(tmp_path / "b")
    real, inside, done = sniff.best_guess, threading.Event(), threading.Event()

    def guess(file):
        if not inside.is_set():
            inside.set()
            done.wait()
        return real(file)

    monkeypatch.setattr(sniff, "best_guess", guess)
    threading.Thread(target=slow.__getitem__, args=[0], daemon=True).start()
    inside.wait()
    try:
        assert other[0] == {"id": 1}
    finally:
        done.set()


@pytest.mark.parametrize("size", [60_000, 70_000, 2_000_000])
@pytest.mark.parametrize("wrap", [gzip.compress, zlib.compress])
def test_a_compressed_file_of_no_format_beside_a_dataset(tmp_path, wrap, size):
    """Each format whose signature may come late scans the file from its start."""
    (tmp_path / "corpus.gz").write_bytes(wrap(b"text\n" * (size // 5)))
    write(tmp_path / "t", [{"id": 1}])
    assert list(rs.open(tmp_path)) == [{"id": 1}]
    with pytest.raises(FileNotFoundError):
        rs.open(tmp_path / "missing")
