"""Concurrent requests: many calls, the ranges of a download, and the chunks of an upload."""

import os
import random
import threading
import time

import pytest

from recstream._io.remote import downloads, overlap
from recstream._io.remote.downloads import Download
from recstream._io.remote.transfers import Chunked, Multipart, Streams

pytestmark = pytest.mark.timeout(60)


class Gauge:
    """Counts the calls that are running."""

    def __init__(self):
        self.running, self.most = [], 0

    def __enter__(self):
        self.running.append(None)
        self.most = max(self.most, len(self.running))
        time.sleep(0.002)

    def __exit__(self, *_):
        self.running.pop()


def test_calls_within_calls_share_the_threads():
    gauge, together = Gauge(), threading.Event()

    def inner(number):
        with gauge:
            if len(gauge.running) > overlap.MOST_AT_ONCE // 2:
                together.set()
            assert together.wait(20)
        return number

    numbers = list(range(overlap.MOST_AT_ONCE))
    assert overlap.each(lambda _: overlap.each(inner, numbers), range(2)) == [numbers] * 2
    assert gauge.most <= overlap.MOST_AT_ONCE


def test_after_a_failure_no_call_runs_on():
    gauge, made, threads = Gauge(), [], threading.active_count()

    def call(number):
        with gauge:
            made.append(1 / (number - 50))

    with pytest.raises(ZeroDivisionError):
        overlap.each(call, range(5000))
    assert not gauge.running and len(made) < 500 and threading.active_count() <= threads


DATA = random.Random(0).randbytes(3_000_000)


@pytest.fixture
def small_ranges(monkeypatch):
    monkeypatch.setattr(downloads, "LARGEST_RANGE", 40_000)
    monkeypatch.setattr(downloads, "_SMALLEST_RANGE", 1000)


@pytest.mark.parametrize("streams", [0, 1, 8])
def test_any_reads_give_the_objects_bytes(small_ranges, streams):
    chance, offset = random.Random(streams), 0
    download = Download(lambda start, stop: DATA[start:stop], len(DATA), streams)
    for _ in range(1500):
        size = chance.choice([0, 1, 12, 999, 5000, 150_000])
        assert download.read_at(offset, size) == DATA[offset : offset + size]
        step = chance.choice([size, size, size, size // 2, -700, 3000, chance.randrange(len(DATA))])
        offset = (offset + step) % (len(DATA) + 5000)
    download.close()


def test_reads_in_order_fetch_each_byte_once_and_only_so_far_ahead(small_ranges):
    fetched, gauge = [], Gauge()

    def fetch(start, stop):
        fetched.append((start, stop))
        with gauge:
            return DATA[start:stop]

    download = Download(fetch, len(DATA), 4)
    for offset in range(0, len(DATA), 9000):
        download.read_at(offset, 10_000)  # each goes back a little, as to the start of a record
        assert max(fetched)[1] <= offset + 10_000 + 5 * 40_000
    download.close()
    assert sum(stop - start for start, stop in fetched) == len(DATA) and 1 < gauge.most <= 5


def test_a_lone_read_fetches_nothing_ahead():
    fetched = []
    download = Download(lambda *span: fetched.append(span) or DATA[slice(*span)], len(DATA), 8)
    for offset in (2_000_000, 0, 1_000_000):
        download.read_at(offset, 100_000)
    assert fetched == [(offset, offset + 100_000) for offset in (2_000_000, 0, 1_000_000)]


def test_a_range_that_failed_is_fetched_again(small_ranges):
    faults = [OSError()]

    def fetch(start, stop):
        if start <= 500_000 < stop and faults:
            raise faults.pop()
        return DATA[start:stop]

    download = Download(fetch, len(DATA), 4)
    with pytest.raises(OSError):
        download.read_at(0, len(DATA))
    assert download.read_at(480_000, 100_000) == DATA[480_000:580_000]
    download.close()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_wait_for_its_parents_threads(small_ranges):
    parent, go_on = os.getpid(), threading.Event()

    def fetch(start, stop):
        if start > 200_000 and os.getpid() == parent:
            go_on.wait()
        return DATA[start:stop]

    download = Download(fetch, len(DATA), 4)
    for offset in range(0, 150_000, 10_000):
        download.read_at(offset, 10_000)
    if not (child := os.fork()):
        os._exit(download.read_at(150_000, 10**6) != DATA[150_000:1_150_000])
    go_on.set()
    download.close()
    assert os.waitpid(child, 0)[1] == 0


class Joined(Multipart):
    def __init__(self, gauge, failing=None):
        self.gauge, self.failing, self.chunks, self.data = gauge, failing, {}, None

    def send(self, number, chunk):
        with self.gauge:
            time.sleep(0.003 * (number % 3))
            if number == self.failing:
                raise ConnectionError
            self.chunks[number] = chunk.read()

    def complete(self, count):
        self.data = b"".join(self.chunks[number + 1] for number in range(count))

    def abort(self):
        assert not self.gauge.running
        self.chunks = None


def upload(size, *files, streams=4):
    shared, put = Streams(streams), []
    uploads = [Chunked(file, put.append, 1000, shared) for file in files]
    try:
        for start in range(0, size, 250):
            for each in uploads:
                each.write(memoryview(DATA)[start : min(start + 250, size)])
        for each in uploads:
            each.finish()
    except ConnectionError:
        for each in uploads:
            each.abandon()
    return put


@pytest.mark.parametrize("size", [1000, 1001, 30_000, 30_600])
def test_files_share_the_streams_and_keep_their_bytes(size):
    files = [Joined(gauge := Gauge()), Joined(gauge)]
    assert not upload(size, *files) and [file.data for file in files] == [DATA[:size]] * 2
    assert gauge.most == 4 or size < 2000


@pytest.mark.parametrize("size", [0, 999])
def test_a_file_within_one_chunk_is_put(size):
    assert upload(size, file := Joined(Gauge())) == [DATA[:size]] and not file.chunks


@pytest.mark.parametrize("failing", [1, 7, 31])
def test_a_chunk_that_fails_is_heard_of_and_completes_nothing(failing):
    upload(30_600, file := Joined(Gauge(), failing))
    assert file.data is None and file.chunks is None
