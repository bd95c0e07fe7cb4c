"""`recstream bench --read`. Nothing here depends on how fast the machine is."""

import itertools
import multiprocessing
import os
import time

import pytest

import recstream as rs
from recstream._cli.bench.reads import display, schedule, subject, worker
from support.damage import flip
from support.running import contents, numbered, write
from support.samples import photo
from support.systems import POSIX_ONLY

ALL = {"fields": None, "group": None}


@pytest.fixture
def bench(cli, monkeypatch):
    """Runs the command briefly with two CPUs, and checks that it changes no files."""
    measure = schedule.measure_all
    monkeypatch.setattr(schedule, "usable_cpus", lambda: 2)
    monkeypatch.setattr(
        schedule, "measure_all", lambda path, choice, _, tell: measure(path, choice, 0.2, tell)
    )

    def run(*args, status=0):
        before = contents(".")
        done = cli("bench", "--read", *args, status=status)
        assert contents(".") == before and not multiprocessing.active_children()
        return done

    return run


def rows(found):
    return [(each["name"], each["order"], each["workers"]) for each in found["reads"]]


@pytest.mark.parametrize("format", ["tfrecord", pytest.param("hdf5", marks=pytest.mark.slow)])
def test_it_measures_each_way_with_each_number_of_workers(bench, format):
    write("t", [{"x": photo()}] * 4, {"x": rs.Image("jpeg")}, format=format)
    found = bench("t", "--json").json
    ways = [("sequential", "sequential"), ("random", "random"), ("decoded", "random")]
    assert rows(found) == [(*way, workers) for way in ways for workers in (1, 2)]
    assert found["counted"]["records"] == 4 and not found["skipped"]
    for each in found["reads"]:
        assert each["records_per_second"] == each["records"] / each["seconds"] > 0
        assert each["bytes_per_second"] == pytest.approx(
            each["records_per_second"] * found["size"] / 4
        )


def test_a_compressed_file_is_read_in_order_by_one_worker(bench):
    write("t", [{"x": photo(), "n": 1}], {"x": rs.Image(), "n": "int8"}, compression="gzip")
    assert rows(bench("t", "--json").json) == [
        ("sequential",) * 2 + (1,),
        ("decoded", "sequential", 1),
    ]
    out = bench("t", "--fields", "n").out
    for words in ("cannot be read at random", "shard of its own", "no images", "page cache"):
        assert words in out


def test_failures(bench, cli):
    write("empty", [], {"id": "int64"}, total=0)
    write("t", numbered(2000))
    assert "no records" in bench("empty", status=1).err
    assert "no dataset" in bench("nothing", status=1).err
    assert "--fields" in bench("t", "--fields", "di", status=2).err
    assert "add --read" in cli("bench", "--group", "train", status=2).err
    flip("t", 20)
    assert "checksum" in bench("t", status=1).err


@pytest.mark.slow
@POSIX_ONLY
@pytest.mark.timeout(60)
def test_storage_that_hangs_ends_it_in_time(bench, monkeypatch):
    write("t", numbered(4))
    monkeypatch.setattr(schedule, "_OVERTIME_SECONDS", 1.5)
    monkeypatch.setattr(worker, "_picks", lambda dataset: time.sleep(1000))
    found = bench("t", "--json").json
    assert found["skipped"] == ["random, 1 worker", "random, 2 workers"] and len(rows(found)) == 2
    monkeypatch.setattr(schedule, "_OVERTIME_SECONDS", 0)
    monkeypatch.setattr(rs, "open", lambda *_, **__: time.sleep(1000))
    assert "--seconds" in bench("t", status=1).err


@pytest.mark.parametrize("options", [{}, {"shard_records": 2}], ids=["whole", "sharded"])
def test_workers_share_the_records(tmp_path, options):
    write(tmp_path / "t", numbered(8), **options)
    views = subject.counted(subject.opened(str(tmp_path / "t"), ALL), 60).plain
    shares = [itertools.islice(source(), 8) for source in worker.in_order(views, 2)]
    first, second = ({record["id"] for record in share} for share in shares)
    assert sorted([*first, *second]) == list(range(8))


def test_random_reads_keep_to_the_shards_that_there_was_time_for(tmp_path):
    write(tmp_path / "t", numbered(8), shard_records=2)
    os.remove(tmp_path / "_t.manifest.json")
    found = subject.counted(subject.opened(str(tmp_path / "t"), ALL), 0)
    (source,) = worker.at_random(found.plain, 1)
    assert {record["id"] for record in itertools.islice(source(), 100)} == {0, 1}
    assert "first 1 of 4 shards" in display._notes(schedule.Results("t", found, 1, [], [], 1))[0]


@pytest.mark.parametrize(
    ("path", "fetched", "words"),
    [
        ("t", 0, "rates of the page cache"),
        ("t", 1e8, "The rest came"),
        ("t", None, "does not report"),
        ("memory://t", None, "to the object store"),
    ],
)
def test_what_it_says_of_the_cache(path, fetched, words):
    reading = schedule.Reading("random", "random", 1, 1, 1, 1, 1, fetched, 1)
    assert words in display._on_the_cache(schedule.Results(path, None, 1, [reading], [], 1))
