"""Usage: extras.py EXTRA. Writes a small dataset with that extra, using only 127.0.0.1."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import recstream as rs

SCHEMA = {"id": "int64"}
IDS = list(range(100))
IMPORT_RAY_AGENT = """
import ray.data
from ray.dashboard import agent, utils
utils.get_all_modules(utils.DashboardAgentModule)
"""


def check(path):
    assert [record["id"] for record in rs.open(path)] == IDS
    assert rs.verify(path).ok


def write(url):
    with rs.RecordWriter(url, SCHEMA, shard_records=40) as writer:
        writer.write_batch({"id": IDS})
    check(url)


def with_s3():
    import fsspec

    from seaweed import BUCKET, Seaweed

    server = Seaweed(Path.cwd())
    os.environ.update(server.environment)
    fsspec.config.conf["s3"] = {"endpoint_url": server.client.endpoint_url}
    try:
        server.start()
        write(f"s3://{BUCKET}/train")
    finally:
        server.stop()


def with_gcs():
    import fsspec

    from clouds import Google

    with Google() as server:
        options = {"endpoint_url": server.url, "token": "anon"}
        fsspec.config.conf.update(gs=options, gcs=options)
        write("gs://bucket/train")


def with_gcs_emulator():
    """Uses a third-party server instead of this project's mock."""
    import fsspec
    from gcp_storage_emulator.server import create_server

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {"endpoint_url": f"http://127.0.0.1:{port}", "token": "anon"}
    fsspec.config.conf.update(gs=options, gcs=options)
    server = create_server("127.0.0.1", port, in_memory=True, default_bucket="bucket")
    server.start()
    try:
        write("gs://bucket/train")
    finally:
        server.stop()


def with_ray():
    # Ray aborts if its agent is slow to start, so the agent's modules are compiled beforehand.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    subprocess.run([sys.executable, "-c", IMPORT_RAY_AGENT], check=True)

    import ray

    import recstream.ray
    from programs.local_ray import start_local_ray

    start_local_ray()
    try:
        rows = ray.data.range(len(IDS), override_num_blocks=2)
        recstream.ray.write(rows, Path.cwd() / "train", SCHEMA)
    finally:
        ray.shutdown()
    check("train")


def with_spark():
    import recstream.spark
    from programs.local_spark import start_local_spark

    with start_local_spark() as spark:
        recstream.spark.write(spark.range(len(IDS)), Path.cwd() / "train")
    check("train")


def with_text():
    from recstream import convert
    from support import texts

    documents, tokenizer = ["One.", "Två."], texts.byte_tokenizer(Path.cwd())
    Path("a.jsonl").write_text(texts.json_lines(documents))
    convert.text("a.jsonl", "train", tokenizer=tokenizer, end_token="<end>", pack=4)
    assert texts.tokens("train") == texts.packed(documents, 4)


if __name__ == "__main__":
    os.chdir(tempfile.mkdtemp(prefix=f"{sys.argv[1]}-", dir=Path.cwd()))
    globals()[f"with_{sys.argv[1]}"]()
