"""The real gcsfs, adlfs and s3fs, against the small servers of `clouds.py`."""

import errno
import ssl
import sys

import fsspec
import pyarrow.fs
import pytest
import trustme

import recstream as rs
from children import finish, start
from clouds import Azure, Cloud, Google
from recstream._io.remote import azure
from recstream._io.remote.store import Store
from support.parts import write_and_merge
from support.running import contents, write

ABFS = "abfs://bucket@prod.dfs.core.windows.net"
LARGE = [bytes([number]) * 3_000_000 for number in range(3)]
FORKS = pytest.mark.skipif(sys.platform != "linux", reason="forks")


@pytest.fixture
def gs(monkeypatch):
    with Google() as server:
        monkeypatch.setitem(fsspec.config.conf, "gs", {"endpoint_url": server.url, "token": "anon"})
        yield server


@pytest.fixture
def abfs(monkeypatch):
    with Azure() as server:
        setting = f"AccountName=prod;AccountKey=a2V5;BlobEndpoint={server.url}/prod"
        monkeypatch.setitem(fsspec.config.conf, "abfs", {"connection_string": setting})
        yield server


@pytest.fixture
def s3(monkeypatch):
    with Cloud() as server:
        monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": server.url, "anon": True})
        yield server


def server_of(root, request):
    return request.getfixturevalue(root.partition(":")[0])


@pytest.mark.parametrize("root", ["gs://bucket", "abfs://bucket", ABFS])
def test_writing_and_reading(root, request, tmp_path):
    server = server_of(root, request)
    for place in (tmp_path, root):
        write(f"{place}/t", [b"old"] * 3, shard_records=1)
        write(f"{place}/t", LARGE, shard_records=2, memory="32MB", if_exists="overwrite")
    assert server.objects == contents(tmp_path)
    for path in (root, f"{root}/t", f"{root}/t-?????-of-*"):
        dataset = rs.open(path)
        assert dataset.files == [f"{root}/t-0000{number}-of-00002" for number in (0, 1)]
    assert list(dataset) == LARGE


@pytest.mark.parametrize("root", ["gs://bucket", ABFS])
def test_parts_are_merged(root, request, tmp_path):
    server = server_of(root, request)
    for place in (tmp_path, f"{root}/out"):
        write_and_merge(place)
    assert server.objects == {f"out/{name}": data for name, data in contents(tmp_path).items()}


@pytest.mark.parametrize("root", ["gs://bucket", ABFS])
@pytest.mark.parametrize("size", [10, 12_000_000])
def test_another_writers_object_is_not_replaced(root, request, size):
    server = server_of(root, request)
    with (
        pytest.raises(rs.DisturbedError, match="another writer"),
        rs.RecordWriter(f"{root}/t", memory="64MB") as writer,
    ):
        server.store("_t.partial/00000.data", b"theirs")
        writer.write(bytes(size))
    assert "t" not in server.objects


@pytest.mark.parametrize("root", ["gs://bucket", ABFS])
def test_an_identity_lasts_as_long_as_its_object(root, request):
    server_of(root, request)
    store, seen = Store(root), set()
    for data in (b"a", b"b"):
        store.put(f"{root}/out/x", data)
        assert store.entries(f"{root}/out") == {"x": store.identity(f"{root}/out/x")}
        seen.add(store.identity(f"{root}/out/x"))
    assert len(seen) == 2


@pytest.mark.parametrize("root", ["gs://bucket", ABFS, "s3://bucket"])
@pytest.mark.parametrize("status", [401, 403, 404])
def test_the_kind_of_a_refusal(root, status, request):
    server_of(root, request).refusal = status
    for call in (rs.open, rs.RecordWriter, Store(root).get):
        with pytest.raises(FileNotFoundError if status == 404 else PermissionError):
            call(f"{root}/t")


@pytest.fixture
def secure_gs(tmp_path):
    """Provides a GCS mock with TLS, and a function to run steps. gcsfs tries gRPC only over TLS."""
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(pem := str(tmp_path / "authority.pem"))
    tls.set_alpn_protocols(["h2", "http/1.1"])
    trust = dict.fromkeys(["SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"], pem)
    with Google(tls) as server, server.with_grpc():
        yield server, lambda *steps: finish(start("gcs_steps.py", server.url, *steps, **trust))


@FORKS
def test_forked_workers_read_from_gcs(secure_gs):
    server, run = secure_gs
    assert run("write", "fork") == [0, 1, 2, 3] and "gRPC" not in server.log
    assert sum("storageLayout" in request for request in server.log) == 1


@FORKS
def test_a_zonal_bucket(secure_gs):
    server, run = secure_gs
    server.zonal, server.reads_by_http = True, False
    assert run("write", "read") == [0, 1, 2, 3] and len(server.objects) == 3
    assert "finalize out/_t.partial/00000.data" in server.log
    assert any("/moveTo/" in request for request in server.log)
    server.log, server.reads_by_http = [], True
    assert run("fork") == [0, 1, 2, 3] and "gRPC" not in server.log


def test_the_host_of_hdfs_is_the_urls(monkeypatch, tmp_path):
    """Uses fsspec's real HDFS driver, with the local disk in place of a cluster."""
    reached = set()

    def cluster(host, port, user, **options):
        reached.add((host, port, user))
        return pyarrow.fs.LocalFileSystem()

    monkeypatch.setattr(pyarrow.fs, "HadoopFileSystem", cluster)
    write(tmp_path / "t", [b"a", b"b"], shard_records=1)
    url = f"hdfs://me@other:8020{tmp_path}"
    for path in (url, f"{url}/t-?????-of-*"):
        dataset = rs.open(path)
        assert dataset.files == [f"{url}/t-0000{number}-of-00002" for number in (0, 1)]
        assert list(dataset) == [b"a", b"b"]
    assert reached == {("other", 8020, "me")}


def client_for(host, monkeypatch, **settings):
    """Returns the Azure client for `host`. Building a client sends no request."""
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", "other")
    monkeypatch.setitem(fsspec.config.conf, "abfs", {"account_key": "a2V5", **settings})
    with Store(url := f"abfs://bucket@{host}").calling(url) as driver:
        return driver.system.service_client


@pytest.mark.parametrize(
    ("host", "domain"),
    [
        ("prod", "windows.net"),
        ("prod.dfs.core.windows.net", "windows.net"),
        ("PROD.DFS.core.windows.net", "windows.net"),
        ("prod.privatelink.dfs.core.windows.net", "windows.net"),
        ("prod.dfs.core.chinacloudapi.cn", "chinacloudapi.cn"),
        ("prod.blob.core.usgovcloudapi.net", "usgovcloudapi.net"),
    ],
)
def test_the_account_and_the_cloud_are_the_urls(monkeypatch, host, domain):
    client = client_for(host, monkeypatch)
    assert client.url == f"https://prod.blob.core.{domain}/"
    assert client.credential.account_name == "prod"


def test_an_unknown_host_must_be_configured(monkeypatch):
    host, blobs = "prod.dfs.core.stack.example", "prod.blob.core.stack.example"
    with pytest.raises(ValueError, match=f"names the host {blobs}, .*set account_host"):
        client_for(host, monkeypatch)
    with pytest.raises(ValueError, match=f"set up for {blobs}; .*set account_host"):
        client_for("prod.dfs.core.windows.net", monkeypatch, account_host=blobs)
    assert client_for(host, monkeypatch, account_host=blobs).url == f"https://{blobs}/"


def test_a_connection_string_for_another_cloud(monkeypatch):
    host = "prod.dfs.core.chinacloudapi.cn"
    setting = "DefaultEndpointsProtocol=https;AccountName=prod;AccountKey=a2V5;EndpointSuffix=core."
    with pytest.raises(ValueError, match="remove connection_string from"):
        client_for(host, monkeypatch, connection_string=f"{setting}windows.net")
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", f"{setting}windows.net")
    with pytest.raises(ValueError, match="unset AZURE_STORAGE_CONNECTION_STRING"):
        client_for(host, monkeypatch, timeout=1)  # a new option bypasses fsspec's client cache
    client = client_for(host, monkeypatch, connection_string=f"{setting}chinacloudapi.cn")
    assert client.url == "https://prod.blob.core.chinacloudapi.cn/"


@pytest.mark.parametrize("host", ["test.dfs.core.windows.net", "test.dfs.core.chinacloudapi.cn"])
def test_a_connection_string_for_another_account(abfs, host):
    with pytest.raises(ValueError, match="names the account test, but adlfs is set up for prod"):
        rs.RecordWriter(f"abfs://bucket@{host}/t")
    assert not abfs.log


def test_a_pending_copy_is_waited_for(abfs):
    abfs.states = ("pending", "pending", "success")
    write(f"{ABFS}/t", LARGE[:1])
    write(f"{ABFS}/t", LARGE[1:2], if_exists="overwrite")
    assert list(rs.open(f"{ABFS}/t")) == LARGE[1:2] and not abfs.copies


def test_a_manifest_is_never_a_pending_copy(abfs):
    abfs.states = ("failed",)
    write(f"{ABFS}/t", [b"small"])
    assert rs.verify(f"{ABFS}/t").ok


@pytest.mark.parametrize("end", ["failed", "aborted", "pending"])
def test_a_copy_that_does_not_end_well_keeps_its_source(abfs, end, monkeypatch):
    monkeypatch.setattr(azure, "_PATIENCE_SECONDS", 0.1)
    abfs.states = ("pending", end)
    with pytest.raises(OSError, match=f"copy was left {end}") as caught:
        write(f"{ABFS}/t", LARGE[:1])
    assert caught.value.errno == errno.EIO and "t" not in abfs.objects and not abfs.copies
    abfs.states = ("success",)
    abfs.copies["t"] = "elsewhere", iter(())  # as if a writer had been killed during its copy
    abfs.store("t", b"")
    assert rs.merge(f"{ABFS}/t").records == 1 and list(rs.open(f"{ABFS}/t")) == LARGE[:1]
