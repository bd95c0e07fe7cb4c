"""Reading and checking in a store say what they would of the same files on a disk."""

import errno
import ntpath
import os
import pickle

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from support.errors import raises
from support.running import contents, write

URL = "objects://bucket/out"
SCHEMA = {"id": "int32", "x": rs.Array("uint8", 3000)}
EVERY_KIND = pytest.mark.parametrize(
    "options",
    [{"format": f, "compression": c} for f in ("tfrecord", "idx", "hdf5") for c in (None, "gzip")],
    ids=str,
)


def rows(count=300):
    random = np.random.default_rng(0)
    return [{"id": n, "x": random.integers(0, 256, 3000, np.uint8)} for n in range(count)]


def upload(objects, folder):
    objects.store = {f"bucket/out/{name}": data for name, data in contents(folder).items()}


def plain(records):
    return [(record["id"], record["x"].tobytes()) for record in records]


@EVERY_KIND
def test_every_way_to_name_it(tmp_path, objects, options):
    write(tmp_path / "t", rows(), SCHEMA, shard_records=120, **options)
    upload(objects, tmp_path)
    (found,) = rs.info(URL)
    assert (found.state, found.size) == ("complete", rs.info(tmp_path)[0].size)
    for path in (f"{URL}/t", URL, f"{URL}/", f"{URL}/t-*", found.pattern, found.files):
        dataset = pickle.loads(pickle.dumps(rs.open(path)))
        assert dataset.files == found.files and plain(dataset) == plain(rows())
    if options["format"] == "hdf5" or not options["compression"]:
        assert plain([dataset[250], dataset[3]]) == plain([rows()[250], rows()[3]])
    assert rs.is_complete(f"{URL}/t") and rs.verify(URL, deep=True).records == 300


@pytest.mark.sweep
@EVERY_KIND
@pytest.mark.parametrize("harm", ["flip", "cut", "remove", "no manifest"])
def test_damage(tmp_path, objects, options, harm):
    write(tmp_path / "t", rows(), SCHEMA, shard_records=120, **options)
    file = max(tmp_path.glob("t-00001*"), key=lambda path: path.stat().st_size)
    data = bytearray(file.read_bytes())
    data[100_000] ^= harm == "flip"
    file.write_bytes(data if harm == "flip" else data[:200_000])
    if harm in ("remove", "no manifest"):
        (file if harm == "remove" else tmp_path / "_t.manifest.json").unlink()
    upload(objects, tmp_path)
    report = rs.verify(URL)
    local = str(rs.verify(tmp_path)).replace(f"{tmp_path}{os.sep}", f"{URL}/")
    assert not report.ok and str(report) == local


def test_opening_takes_no_request_for_each_shard(objects):
    write(f"{URL}/t", [{"id": 1}] * 100, shard_records=1)
    objects.log.clear()
    assert len(rs.open(f"{URL}/t")) == 100
    assert len(objects.log) < 20


@pytest.mark.parametrize("name", ["t", "t.h5"])
def test_an_object_that_is_replaced_or_out_of_reach(tmp_path, objects, name):
    write(f"{URL}/{name}", rows(), SCHEMA, spool_dir=tmp_path)
    dataset = rs.open(f"{URL}/{name}")
    objects.fail_at(0, once=False, late=False)
    with raises(OSError, "did not answer", errno=errno.EIO):
        dataset[200]
    objects.heal()
    assert dataset[200]["id"] == 200
    write(f"{URL}/{name}", rows()[::-1], SCHEMA, spool_dir=tmp_path, if_exists="overwrite")
    with pytest.raises(rs.CorruptDataError, match="changed since it was opened"):
        dataset[7]


def test_a_wrong_name(objects):
    write(f"{URL}/train", [b""])
    with pytest.raises(rs.NotFoundError, match=f"nearest are {URL}/train"):
        rs.open(f"{URL}/trian")
    assert not rs.is_complete("objects://other/t")


def test_converting_and_salvaging_between_a_disk_and_a_store(tmp_path, objects):
    np.save(tmp_path / "x.npy", np.arange(600).reshape(100, 6))
    for place in (tmp_path / "local", URL):
        report = convert.arrays(tmp_path / "x.npy", f"{place}/a.tfrecord.gz", shard_records=30)
        convert.dataset(f"{place}/a.tfrecord.gz", f"{place}/b.h5", seed=1, spool_dir=tmp_path)
        rs.salvage(f"{place}/a.tfrecord.gz", f"{place}/c")
    assert objects.below("out") == contents(tmp_path / "local")
    assert (report.folder, report.free_space) == (URL, None)
    with raises(rs.UsageError, cure="spool_dir"):
        convert.dataset(f"{URL}/a.tfrecord.gz", f"{URL}/d", seed=1)
    with pytest.raises(rs.UsageError, match="is the source"):
        convert.dataset(f"{URL}/c", f"{URL}/c", if_exists="overwrite")


def test_urls_keep_their_slashes_on_windows(objects, monkeypatch):
    write(f"{URL}/ours", [b"a", b"b"], shard_records=1)
    objects.store["bucket/out/other-00000-of-00002"] = objects.below("out")["ours-00000-of-00002"]
    expected = rs.info(URL), rs.verify(URL)
    with monkeypatch.context() as patch:
        patch.setattr(os, "path", ntpath)
        found = rs.info(URL), rs.verify(URL)
        with pytest.raises(rs.UsageError, match=f"{URL}/other, {URL}/ours"):
            rs.open(URL)
    assert found == expected
