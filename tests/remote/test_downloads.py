"""Reading in a store. tests/contract reads and checks each format there."""

import errno
import ntpath
import os
from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from support.errors import raises
from support.running import contents, write
from support.stores import SCHEMA, URL, rows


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


def fetches(objects):
    """Records the size of each later range request, by object name."""
    sizes, cat_file = Counter(), objects.cat_file

    def counting(self, path, start=None, end=None):
        sizes[path.rpartition("/")[2]] += len(data := cat_file(self, path, start, end))
        return data

    return sizes, patch.object(objects, "cat_file", counting)


@pytest.mark.parametrize(("count", "size"), [(300, 20_000), (120_000, 30)])
def test_an_index_spares_the_scan_of_a_shard(objects, count, size):
    records = [b"%0*d" % (size + n % 7, n) for n in range(count)]
    write(f"{URL}/t", records, index=True, shard_records=count - 3)
    dataset, (sizes, counting) = rs.open(URL), fetches(objects)
    assert dataset[0] == records[0]
    chosen = [count - 4, 1, count // 2, count - 1]
    with counting:
        assert [dataset[n] for n in chosen] == dataset[chosen] == [records[n] for n in chosen]
        assert list(dataset[count - 9 :]) == records[-9:]
    assert sizes["t-00000-of-00002"] < 1_000_000


@pytest.mark.parametrize("junk", [b"0 18\n18 16\n", b"x" * 11, b"\n" * 11, b"0 -1\n-1 35\n", None])
@pytest.mark.filterwarnings("error")
def test_an_index_that_is_damaged_or_lost_is_passed_over(objects, junk):
    write(f"{URL}/t", [b"a", b"b"], index=True)
    dataset, key = rs.open(URL), "bucket/out/_t.index/t.idx"
    del objects.store[key]
    objects.store |= {key: junk} if junk else {}
    assert dataset[1] == b"b"
