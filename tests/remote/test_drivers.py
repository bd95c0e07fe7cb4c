"""Drivers differ in how they read a URL, how they copy, and what they report about a file."""

import errno
import os
import tracemalloc
from datetime import datetime
from typing import ClassVar
from unittest.mock import Mock

import fsspec
import pytest
from fsspec.utils import infer_storage_options

import recstream as rs
from recstream._io.paths import folder_at, path_text
from recstream._io.remote import gcs
from recstream._io.remote.store import Store
from support.errors import RESUME, raises
from support.objects import Objects
from support.running import contents, write
from support.stores import URL


@pytest.fixture
def use(objects):
    return lambda driver: fsspec.register_implementation("objects", driver, clobber=True)


class Hosted(Objects):
    """Reads a URL as the driver of HDFS does."""

    reached: ClassVar = set()

    def __init__(self, host="default", port=0, **options):
        super().__init__(**options)
        self.reached.add((host, port))

    @staticmethod
    def _get_kwargs_from_urls(path):
        found = infer_storage_options(path)
        return {key: found[key] for key in ("host", "port") if key in found}

    @classmethod
    def _strip_protocol(cls, path):
        return infer_storage_options(path)["path"]

    def request(self, call, path, act):
        return Objects().request(call, self._strip_protocol(path).strip("/"), act)

    def _details(self, key):
        return {**super()._details(key), "name": f"/{key}"}

    def cp_file(self, source, target):
        self.pipe_file(target, self.cat_file(source))


def test_the_host_is_the_urls_and_stays_in_what_is_found(use):
    use(Hosted)
    Hosted.reached.clear()
    url = "objects://other:8020/bucket/a@b"
    write(f"{url}/t", [b"a", b"b"], shard_records=1)
    for path in (url, f"{url}/t", f"{url}/t-?????-of-00002", "objects://other:8020/bucket/*/t-*"):
        dataset = rs.open(path)
        assert dataset.files == [f"{url}/t-0000{number}-of-00002" for number in (0, 1)]
        assert list(dataset) == [b"a", b"b"]
    assert Hosted.reached == {("other", 8020)}


@pytest.mark.parametrize(
    "url",
    [
        "abfs://data@prod.dfs.core.windows.net/a:b@c",
        "hdfs://me@other:8020/a@b",
        "hdfs://[::1]:8020/a@b",
    ],
)
def test_a_user_or_a_port_is_no_password(url):
    assert path_text(url) == url


@pytest.mark.parametrize(
    "url",
    [
        "hdfs://me:secret@other:8020/t",
        "hdfs://me@corp:secret@other/t",
        "hdfs://me:1234@other/t",
        "hdfs://me:a/secret@other/t",
        "hdfs://other:8020/t?key=secret",
        "s3://key:12/secret@bucket/t",
    ],
)
def test_a_password_is_refused(url):
    with pytest.raises(rs.UsageError, match="has a password") as caught:
        path_text(url)
    assert "secret" not in str(caught.value)


class WithoutCopy(Objects):
    def cp_file(self, source, target):
        raise NotImplementedError


class WithMove(WithoutCopy):
    def mv_file(self, source, target):
        source = self._strip_protocol(source)
        self.request("move", target, lambda key: self.store.update({key: self.store.pop(source)}))


class WithMoveByCopy(WithoutCopy):
    mv_file = WithoutCopy.cp_file


@pytest.mark.parametrize("driver", [WithoutCopy, WithMove, WithMoveByCopy])
def test_an_overwrite_where_there_is_no_copy(objects, use, tmp_path, driver):
    use(driver)
    payloads = [os.urandom(11_000_000), b"a"]
    for place in (tmp_path, URL):
        write(f"{place}/t", [b"old"])
        write(f"{place}/t", payloads, shard_records=1, if_exists="overwrite")
    assert objects.below("out") == contents(tmp_path)
    assert (("move", "bucket/out/t-00000-of-00002") in objects.log) == (driver is WithMove)


@pytest.mark.parametrize("driver", [WithoutCopy, WithMove])
def test_a_failure_there_is_resumed(objects, use, driver):
    def fail(call, key):
        if key == "bucket/out/t-00001-of-00002" and call in ("put", "move"):
            raise ConnectionError

    use(driver)
    objects.after = staticmethod(fail)
    with raises(OSError, errno=errno.EIO, cure=RESUME):
        write(f"{URL}/t", [b"a", b"b"], shard_records=1)
    objects.heal()
    assert rs.merge(f"{URL}/t").records == 2 and rs.verify(URL).ok


def test_copies_through_this_process_hold_a_few_parts(objects, use):
    class Counting(WithoutCopy):
        def _open(self, path, mode, block_size, **options):
            file = super()._open(path, mode, block_size)
            file._upload_chunk = lambda final: objects.store.update({file.path: data}) or True
            return file

    use(Counting)
    data, bucket = bytes(40_000_000), folder_at(URL)
    objects.store = {f"bucket/out/{number}": data for number in range(4)}
    tracemalloc.start()
    try:
        bucket.each(lambda name: bucket.rename(name, f"new{name}"), "0123")
        assert tracemalloc.get_traced_memory()[1] < 4 * 5 * 2**20
    finally:
        tracemalloc.stop()
    assert sorted(objects.below("out")) == ["new0", "new1", "new2", "new3"]


@pytest.mark.parametrize("left", [None, b"", b"short"])
def test_a_copy_that_is_not_whole_keeps_its_source(objects, use, left):
    class Careless(Objects):
        def cp_file(self, source, target):
            if left is not None:
                self.pipe_file(target, left)

    use(Careless)
    with raises(OSError, "copied 17 bytes", errno=errno.EIO):
        write(f"{URL}/t", [b"a"])
    assert "t" not in objects.below("out")
    use(Objects)
    assert rs.merge(f"{URL}/t").records == 1 and rs.verify(URL).ok


@pytest.mark.parametrize("name", ["mtime", "modificationTime", "modify", "created"])
def test_an_identity_from_a_time_alone(objects, use, name):
    class Timed(Objects):
        def _details(self, key):
            return {**super()._details(key), "ETag": None, name: now}

        def info(self, path):
            return {**super().info(path), name: datetime.fromtimestamp(now)}

    use(Timed)
    store, seen = Store(URL), set()
    for now in (1.7e9, 1.7e9 + 0.5):  # noqa: B007
        store.put(f"{URL}/x", b"a")
        assert store.entries(URL) == {"x": store.identity(f"{URL}/x")}
        seen.add(store.identity(f"{URL}/x"))
    assert len(seen) == 2


def test_a_bucket_whose_kind_is_not_told_is_ordinary_until_it_is(monkeypatch):
    monkeypatch.setattr(gcs, "_zonal", {})
    busy = OSError()
    busy.code = 503
    answers = [OSError("Forbidden"), busy, {"locationType": "zone"}]
    system = Mock(base="https://store.example/", call=Mock(side_effect=answers))
    assert not gcs.is_zonal(system, "bucket")
    with pytest.raises(OSError) as caught:
        gcs.is_zonal(system, "bucket")
    assert caught.value is busy
    assert gcs.is_zonal(system, "bucket") and gcs.is_zonal(system, "bucket")
