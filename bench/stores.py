"""Measures recstream on an object store that is made to look distant.

SeaweedFS runs behind a proxy that adds 50 ms to each round trip and limits each connection to 50
MB/s. "One at a time" is recstream using only fsspec's generic operations, with one request in
flight. Each contender runs in its own process, and the proxy runs in this one.
"""

import contextlib
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import s3fs

import recstream as rs
from disk import output_root
from recstream._io.access import Access
from recstream._io.paths import folder_at
from recstream._io.remote import downloads, drivers, overlap
from recstream._writer.cluster import Driver
from script import main

sys.path.insert(0, str(Path(__file__).parents[1] / "conformance"))
from hollow import Hollow
from proxy import Proxy
from seaweed import BUCKET, Seaweed

URL, RECORD = f"s3://{BUCKET}", 100_000
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1"}


@contextlib.contextmanager
def distant_store():
    with (
        tempfile.TemporaryDirectory(dir=output_root()) as folder,
        Seaweed(Path(folder)) as server,
        Proxy(server.client.endpoint_url, delay=0.05, rate=50e6) as proxy,
    ):
        timed(ours, f"{URL}/warm/t", server.options(), 500)  # SeaweedFS first grows its volumes
        yield server, proxy


def timed(function, url, options, *arguments, **keywords):
    """Runs `function` in a fresh process, and returns the seconds that it took."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_timed, function, url, options, *arguments, **keywords).result()


def _timed(function, url, options, *arguments, **keywords):
    rs.is_complete(f"{URL}/none", storage_options=options)  # imports the client
    start = time.perf_counter()
    function(url, options, *arguments, **keywords)
    return time.perf_counter() - start


def ours(url, options, megabytes, **more):
    noise = np.random.default_rng(0).bytes(RECORD)
    with rs.RecordWriter(url, storage_options=options, **more) as writer:
        for _ in range(megabytes * 10**6 // RECORD):
            writer.write(noise)


def one_at_a_time(url, options, megabytes, **more):
    del drivers._DRIVERS["s3fs.core"]
    ours(url, options, megabytes, **more)


def put_afterwards(url, options, megabytes, **more):
    """Writes to disk and then uploads. This needs local space, and readers can see partial data."""
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        ours(f"{folder}/t", None, megabytes, **more)
        s3fs.S3FileSystem(**options).put(f"{folder}/", os.path.dirname(url), recursive=True)


def uploading():
    """The target is 4x, for one file of 2 GB."""
    gains = []
    for megabytes, more, rounds in (
        (2000, {}, 3),
        (2000, {"shard_size": "256MB"}, 1),
        (200, {}, 3),
    ):
        times, loads = {way: [] for way in (ours, one_at_a_time, put_afterwards)}, []
        for _ in range(rounds):
            with distant_store() as (server, proxy):
                for way, taken in times.items():
                    url, before = f"{URL}/{way.__name__}/t", cpu_seconds(server)
                    taken.append(timed(way, url, server.options(proxy.url), megabytes, **more))
                    loads += [cpu_seconds(server) - before] * (way is ours)
                    assert rs.is_complete(url, storage_options=server.options())
        seconds = {way.__name__: statistics.median(taken) for way, taken in times.items()}
        gains.append(seconds["one_at_a_time"] / seconds["ours"])
        rates = ", ".join(f"{way} {megabytes / each:.0f}" for way, each in seconds.items())
        print(f"{megabytes} MB {more or ''}: {rates} MB/s; {gains[-1]:.1f}x")
        load = statistics.median(loads)
        print(f"  in our {seconds['ours']:.0f} s the server took {load:.0f} s of CPU", flush=True)
    return gains[0] < 4


def uploading_to_an_idle_server():
    """Measures the same uploads against a mock server, which leaves the cores to the writers."""
    with Hollow() as server, Proxy(server.url, delay=0.05, rate=50e6) as proxy:
        options = {"key": "dummy", "secret": "dummy", "endpoint_url": proxy.url}
        ways = (ours, one_at_a_time)
        quick, slow = (timed(way, f"{URL}/{way.__name__}/t", options, 2000) for way in ways)
    print(f"2000 MB: {2000 / quick:.0f} MB/s, one at a time {2000 / slow:.0f}; {slow / quick:.1f}x")


def cpu_seconds(server):
    return sum(psutil.Process(server.pid).cpu_times()[:2])


def read(url, options):
    assert sum(map(len, rs.open(url, storage_options=options))) == 1000 * 10**6


def read_one_at_a_time(url, options):
    del drivers._DRIVERS["s3fs.core"]
    downloads.STREAMS, downloads.LARGEST_RANGE = 0, 8 * 2**20
    read(url, options)


def read_one(url, options):
    assert len(rs.open(url, storage_options=options)[9_999]) == RECORD


def reading():
    """The target is 4x, for one file of 1 GB."""
    gains = []
    with distant_store() as (server, proxy):
        options = server.options(proxy.url)
        for name, more in {"file": {}, "shards": {"shard_size": "256MB"}}.items():
            ours(url := f"{URL}/{name}/t", server.options(), 1000, index=name == "file", **more)
            rounds = [
                [timed(way, url, options) for way in (read, read_one_at_a_time)] for _ in range(3)
            ]
            quick, slow = map(statistics.median, zip(*rounds, strict=True))
            gains.append(slow / quick)
            rates = f"{1000 / quick:.0f} MB/s, one at a time {1000 / slow:.0f}"
            print(f"{name}: {rates}; {gains[-1]:.1f}x")
        seconds = timed(read_one, f"{URL}/file/t", options)
        print(f"opening the file and taking its last record: {seconds:.1f} s", flush=True)
    return gains[0] < 4


def merge(url, options, at_once=True):
    if not at_once:
        overlap.each = lambda call, items: list(map(call, items))
    rs.merge(url, storage_options=options)


def merging():
    """The target is 8x per part. One request at a time, 10,000 parts would take over an hour."""
    seconds = {}
    with distant_store() as (server, proxy):
        for count, at_once in ((200, False), (200, True), (10_000, True)):
            url = f"{URL}/{count}-{at_once}"
            with tempfile.TemporaryDirectory(dir=output_root()) as folder:
                for number in range(count):
                    with rs.RecordWriter(f"{folder}/t", {"id": "int64"}, part=(number, count)) as w:
                        w.write({"id": number})
                files = (file for file in Path(folder).rglob("*") if file.is_file())
                objects = {f"{url}/{each.relative_to(folder)}": each.read_bytes() for each in files}
                server.client.pipe(objects, batch_size=8)
            proxy.log.clear()
            seconds[count, at_once] = taken = timed(
                merge, f"{url}/t", server.options(proxy.url), at_once
            )
            assert len(rs.open(url, storage_options=server.options())) == count
            way = "overlapped" if at_once else "one at a time"
            print(f"{count:,} parts, {way}: {taken:.1f} s, {kinds(proxy.log)}", flush=True)
    gain = seconds[200, False] / 200 / (seconds[10_000, True] / 10_000)
    few = seconds[200, False] / seconds[200, True]
    print(f"{few:.1f}x for 200 parts, and {gain:.1f}x for each of 10,000")
    return gain < 8


def requests():
    """Counts the requests of a task and the driver, for one and three shards. Times a listing."""
    rows = {"data": [np.random.default_rng(0).bytes(RECORD)] * 10}
    with distant_store() as (server, proxy):
        for shards in (1, 3):
            with (
                Access(server.options(proxy.url)).in_force(),
                Driver(f"{URL}/{shards}/t", {"data": "bytes"}, {"shard_size": "256MB"}) as driver,
            ):
                proxy.log.clear()
                name = driver.plan.write(0, [rows] * 255 * shards)
                print(f"a task with {shards} of 256 MB: {kinds(proxy.log)}")
                proxy.log.clear()
                driver.publish([name])
            print(f"  its publishing: {kinds(proxy.log)}")
        server.client.pipe({f"{URL}/many/{n:05}": b"x" for n in range(10_000)}, batch_size=8)
        seconds = timed(listing, f"{URL}/many", server.options(proxy.url))
        print(f"listing 10,000 objects: {seconds:.1f} s")


def listing(url, options):
    with Access(options).in_force():
        assert len(folder_at(url).names()) == 10_000


def kinds(log):
    found = Counter(
        "LIST" if re.search("list-type|uploads&", target) else method for method, target in log
    )
    return (
        f"{len(log):,} requests ("
        + ", ".join(f"{n:,} {kind}" for kind, n in sorted(found.items()))
        + ")"
    )


if __name__ == "__main__":
    main(__doc__, uploading, uploading_to_an_idle_server, reading, merging, requests)
