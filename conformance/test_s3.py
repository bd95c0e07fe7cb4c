"""Tests recstream against a real S3 server."""

import sys

import fsspec
import h5py
import numpy as np
import pytest

import recstream as rs
from children import finish, start_payloads
from recstream._formats import FORMATS
from recstream._io.remote.store import Store
from seaweed import BUCKET, SECRET
from support.fitting import holds_several
from support.running import contents

pytestmark = [
    pytest.mark.usefixtures("by_default"),
    pytest.mark.skipif(sys.platform != "linux", reason="uses /proc"),
    pytest.mark.timeout(500),
]
MB = 1_000_000


@pytest.fixture
def by_default(server, monkeypatch):
    """Makes s3:// URLs lead to the test server without any `storage_options`."""
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": server.client.endpoint_url})


def test_two_gigabytes_within_the_budget_and_with_nothing_on_disk(server, url, tmp_path):
    options = {"memory": "64MB", "shard_size": "512MB"}
    environment = {"TMPDIR": str(tmp_path)}
    took = finish(start_payloads(f"{url}/t", 20_000, 100_000, environment=environment, **options))
    assert took["growth"] < 64 * MB + 32 * 2**20
    assert took["disk"] == 0 and not list(tmp_path.iterdir())
    assert rs.info(url)[0].size > 2000 * MB and rs.verify(url).records == 20_000
    assert rs.open(url)[19_999][:8] == b"00019999" and not server.uploads()
    server.client.rm(url, recursive=True)


def test_more_shards_than_a_page_of_a_listing(server, url):
    finish(start_payloads(f"{url}/t", 1100, 10, shard_records=1))
    assert [int(record[:8]) for record in rs.open(f"{url}/t-*")] == list(range(1100))
    assert rs.is_complete(url) and len(server.client.find(url)) == 1101
    finish(start_payloads(f"{url}/t", 2, 10, shard_records=1, if_exists="overwrite"))
    assert len(server.client.find(url)) == 3


def test_a_server_that_stops_halfway(server, url, tmp_path):
    job = {"count": 600, "size": 100_000, "shard_size": "13MB", "memory": "32MB", "index": True}
    job["if_exists"] = "resume"
    finish(start_payloads(tmp_path / "t", **job))
    writer = start_payloads(f"{url}/t", pause_at=350, **job)
    assert server.uploads()
    server.stop()
    try:
        said = writer.communicate("\n", timeout=200)[1]
    finally:
        server.start()
    last = said.splitlines()[-1]
    assert last.startswith("OSError: [Errno 5] The store failed or did not answer"), said
    assert url in last and 'if_exists="resume"' in last and SECRET not in said
    assert not rs.is_complete(f"{url}/t")
    assert finish(start_payloads(f"{url}/t", **job))["resumed"] == 2 * 129
    assert server.stored(url) == contents(tmp_path) and not server.uploads()


def test_a_failure_abandons_its_upload(server, url):
    with pytest.raises(KeyError), rs.RecordWriter(f"{url}/t", memory="32MB") as writer:
        writer.write(bytes(12 * MB))
        writer.flush()
        assert server.uploads()
        raise KeyError
    assert not server.uploads() and not server.stored(url)


def test_wrong_credentials_are_refused_and_not_shown(server, url):
    wrong = {"AWS_SECRET_ACCESS_KEY": "another-secret"}
    said = start_payloads(f"{url}/t", 1, 1, environment=wrong).communicate()[1]
    assert "PermissionError" in said and "credentials" in said and "another-secret" not in said


@pytest.mark.parametrize("format", FORMATS)
def test_parts_in_each_format(server, url, tmp_path, digits, format):
    schema = {"images": rs.Array("uint8", (28, 28)), "labels": "uint8"}
    columns = dict(zip(schema, digits, strict=True))
    if not holds_several(format):
        schema, columns = {"images": rs.Array("uint8", 784)}, {"images": digits[0].reshape(-1, 784)}
    options = {"format": format, "shard_records": 2000, "spool_dir": tmp_path, "on_error": "skip"}
    for place in (url, tmp_path / "local"):
        for number, rows in enumerate([slice(2500), slice(0), slice(2500, None)]):
            with rs.RecordWriter(f"{place}/t", schema, part=(number, 3), **options) as writer:
                writer.write_batch({key: column[rows] for key, column in columns.items()})
                writer.write({})
        merged = rs.merge(f"{place}/t")
    assert server.stored(url) == contents(tmp_path / "local") and merged.rejected == 3
    assert np.array_equal([record["images"] for record in rs.open(url)], columns["images"])
    assert rs.verify(url, deep=True).ok and not rs.info(url)[0].notes[1:]
    if format == "hdf5":
        with server.client.open(rs.open(url).files[0]) as raw, h5py.File(raw) as file:
            assert np.array_equal(file["labels"], digits[1][:2000])


def test_the_empty_folders_that_a_server_keeps_are_in_nobodys_way(server, url):
    for count in (2, 3):
        for number in range(count):
            with rs.RecordWriter(f"{url}/t", part=(number, count), if_exists="overwrite") as writer:
                writer.write(b"")
        assert rs.merge(f"{url}/t").records == count == rs.merge(f"{url}/t").records
    with pytest.raises(FileExistsError, match="already exists"):
        rs.RecordWriter(f"{url}/t")


def test_a_dataloader_forks(server, url, capfd):
    from torch.utils.data import DataLoader

    with rs.RecordWriter(f"{url}/t", {"id": "int64"}, shard_records=10) as writer:
        writer.write_batch({"id": np.arange(20)})
    dataset = rs.open(url)
    assert dataset[0]["id"] == 0
    loader = DataLoader(dataset, 5, num_workers=2, multiprocessing_context="fork", timeout=60)
    assert [number for batch in loader for number in batch["id"].tolist()] == list(range(20))
    assert dataset[19]["id"] == 19 and "Traceback" not in capfd.readouterr().err


def test_a_copy_that_was_cut_short_is_abandoned(server, url, monkeypatch):
    def begin_only(store, source, target, *_):
        key = target.removeprefix(f"s3://{BUCKET}/")
        server.client.call_s3("create_multipart_upload", Bucket=BUCKET, Key=key)
        raise OSError("killed")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="killed"):
        patch.setattr(Store, "copy", begin_only)
        with rs.RecordWriter(f"{url}/t") as writer:
            writer.write(b"")
    assert server.uploads()
    assert rs.merge(f"{url}/t").records == 1 and not server.uploads()


def test_a_shuffled_addition_is_resumed_from_its_checkpoint(server, url, tmp_path):
    job = {"if_exists": "append", "shuffle": True, "shard_records": 40, "checkpoint_seconds": 0}
    job["spool_dir"], records = tmp_path / "spool", [b"%d" % n for n in range(100)]
    for place in (url, tmp_path / "local"):
        with rs.RecordWriter(f"{place}/t", **job) as writer:
            writer.write_many(records[:30])
        with pytest.raises(KeyError), rs.RecordWriter(f"{place}/t", **job) as writer:
            writer.write_many(records[30:60])
            raise KeyError
        with rs.RecordWriter(f"{place}/t", **job) as writer:
            writer.write_many(records[30:])
        assert writer.stats.resumed == 30
    assert server.stored(url) == contents(tmp_path / "local")
