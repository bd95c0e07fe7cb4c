import glob
import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import recstream as rs
from support import oracle
from support.running import ids_by_shard, names, numbered, run, write
from support.systems import POSIX_ONLY


@pytest.mark.parametrize(
    ("count", "options", "expected"),
    [
        (4, {"shard_records": 2}, [[0, 1], [2, 3]]),
        (3, {"total": 3, "shards": 8}, [[0], [1], [2]]),
        (7, {"total": 7, "shards": 3}, [[0, 1], [2, 3], [4, 5, 6]]),
        (3, {"shard_size": 1}, [[0], [1], [2]]),
        (5, {"shard_size": 70, "shard_records": 3}, [[0, 1], [2, 3], [4]]),
        (5, {"shard_size": "1kB", "shard_records": 3}, [[0, 1, 2], [3, 4]]),
    ],
)
def test_no_shard_is_empty(tmp_path, count, options, expected):
    assert ids_by_shard(write(tmp_path / "t", numbered(count), **options)) == expected


@given(st.lists(st.sampled_from("kkkrf"), max_size=30), st.integers(1, 8))
def test_even_runs_count_skipped_inputs(tmp_path_factory, fates, shards):
    fates = [*fates, "k"]
    records = [{"k": {"id": i}, "r": {}, "f": None}[fate] for i, fate in enumerate(fates)]
    options = {"total": len(fates), "shards": shards, "on_error": "skip"}
    with rs.RecordWriter(tmp_path_factory.mktemp("runs") / "t", {"id": int}, **options) as writer:
        writer.write_many(records)
    edges = [number * len(fates) // shards for number in range(shards + 1)]
    runs = [[i for i in range(*edges[n : n + 2]) if fates[i] == "k"] for n in range(shards)]
    assert ids_by_shard(writer) == [run for run in runs if run]
    stats = writer.stats
    assert [stats.records, stats.rejected, stats.filtered] == [fates.count(f) for f in "krf"]


def test_a_shard_is_as_full_as_shard_size_allows(tmp_path):
    payloads = [bytes(number * 7919 % 5000) for number in range(2000)]
    writer = write(tmp_path / "t", payloads, shard_size="0.7 MB", memory="8MB")
    shards = [oracle.payloads(file) for file in writer.files]
    assert [payload for shard in shards for payload in shard] == payloads
    for file, following in zip(writer.files, shards[1:], strict=False):
        assert os.path.getsize(file) <= 700_000 < os.path.getsize(file) + 16 + len(following[0])
    assert writer.stats.bytes_written == sum(map(os.path.getsize, writer.files))


@pytest.mark.parametrize("count", [2, 4])
def test_another_number_than_total_publishes_nothing(tmp_path, count):
    with pytest.raises(rs.IncompleteError, match=f"total is 3, but {count} inputs arrived"):
        write(tmp_path / "t", numbered(count), total=3, shards=2)
    assert names(tmp_path) == ["_t.partial"]


@pytest.mark.parametrize(
    ("name", "shard", "compression"),
    [
        ("train", "train-00001-of-00002", None),
        ("v1.2 [é]", "v1.2 [é]-00001-of-00002", None),
        ("train.record", "train-00001-of-00002.record", None),
        ("train.TFRecord.gz", "train-00001-of-00002.TFRecord.gz", "gzip"),
    ],
)
def test_names_and_the_glob_for_them(tmp_path, name, shard, compression):
    write(tmp_path / "train-small", numbered(1), shard_records=1)
    writer = write(tmp_path / name, numbered(2), shard_records=1)
    assert oracle.examples(tmp_path / shard, compression) == [{"id": [1]}]
    assert sorted(glob.glob(writer.pattern)) == writer.files


def test_dali_indexes_locate_every_frame(tmp_path):
    payloads = [bytes(number % 300) for number in range(12_000)]
    writer = write(tmp_path / "t", payloads, shard_records=5000, index=True, memory="8MB")
    frames = []
    for file in map(os.path.basename, writer.files):
        data = (tmp_path / file).read_bytes()
        for line in (tmp_path / "_t.index" / f"{file}.idx").read_text().splitlines():
            offset, length = map(int, line.split(" "))
            frames.append(data[offset : offset + length])
    assert frames == list(map(oracle.frame, payloads))


def test_a_slow_producers_shard_is_staged_without_a_flush(tmp_path):
    with rs.RecordWriter(tmp_path / "t", shard_records=2) as writer:
        writer.write_many(numbered(3))
        while not (tmp_path / "_t.partial" / "journal").exists():
            time.sleep(0.01)
    assert ids_by_shard(writer) == [[0, 1], [2]]


@pytest.mark.slow
@POSIX_ONLY
def test_1024_shards_with_32_descriptors(tmp_path):
    script = """
        import resource
        os.fsync = lambda descriptor: None
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        with rs.RecordWriter(sys.argv[1], total=2048, shards=1024, index=True) as writer:
            writer.write_batch({"id": np.arange(2048)})
    """
    run(script, tmp_path / "t")
    stored = oracle.examples(sorted(tmp_path.glob("t-*-of-01024")))
    assert stored == [{"id": [number]} for number in range(2048)]


def test_no_records_is_published_with_a_warning(tmp_path):
    with pytest.warns(RuntimeWarning, match="no records"):
        write(tmp_path / "one", [])
    write(tmp_path / "many", [], total=0, shards=4)
    assert names(tmp_path) == ["_many.manifest.json", "_one.manifest.json", "one"]
