"""A shuffle's order is uniform, and follows from the seed and the inputs' positions alone."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

import recstream as rs
from recstream._writer.shuffle import Shuffle
from support import oracle
from support.errors import raises
from support.fitting import first_version, fit_all, fit_key, fit_schema, id_of
from support.jobs import EVERY_FORMAT, by_batch, by_fn, by_write, stopped
from support.running import contents, ids_by_shard, manifest, numbered, write
from support.samples import photo
from support.stores import URL


def order(path, count, **options):
    with rs.RecordWriter(path, shuffle=True, if_exists="overwrite", **options) as writer:
        writer.write_batch({"id": np.arange(count)})
    return np.array([record["id"] for record in rs.open(path)])


def is_likely(counts):
    """Pearson's test against a uniform distribution, within five standard deviations."""
    counts = np.ravel(counts)
    statistic, freedom = ((counts - counts.mean()) ** 2 / counts.mean()).sum(), len(counts) - 1
    return abs(statistic - freedom) < 5 * math.sqrt(2 * freedom)


@pytest.mark.slow
def test_every_order_of_four_is_as_likely(tmp_path):
    seen = Counter(tuple(order(tmp_path / "t", 4, seed=seed)) for seed in range(240))
    assert is_likely([seen[each] for each in itertools.permutations(range(4))])


def test_any_input_may_land_anywhere_and_beside_any_other(tmp_path):
    """Spans many sorted runs, because shuffling only within each run is not uniform."""
    count = 400_000
    found = order(tmp_path / "t", count, memory="8MB")
    assert np.array_equal(np.sort(found), np.arange(count))
    for one, other in [(np.arange(count), found), (found[:-1], found[1:])]:
        assert is_likely(np.histogram2d(one, other, bins=30)[0])
        assert is_likely(np.bincount(one % 32 * 32 + other % 32))
    assert abs(np.mean(found[1:] > found[:-1]) - 0.5) < 5 / math.sqrt(12 * count)
    assert not is_likely(np.histogram2d(np.arange(count), np.sort(found), bins=30)[0])


def test_the_order_is_released(tmp_path):
    assert order(tmp_path / "t", 8).tolist() == [7, 0, 5, 6, 1, 4, 3, 2]


@pytest.mark.sweep(most=2)
@EVERY_FORMAT
def test_it_depends_on_nothing_else(tmp_path, format):
    records = [{"id": n, "x": np.full(40_000, n % 251, np.uint8)} for n in range(200)]
    schema = {"id": "int32", "x": rs.Array("uint8", 40_000, as_bytes=format == "tfrecord")}
    records, schema = fit_all(format, records), fit_schema(format, schema)
    ways = [(by_write, {}), (by_fn, {"memory": "8MB", "workers": 3})]
    ways += [(by_batch, {"checkpoint_seconds": 0, "spool_dir": tmp_path / "spool"})]
    for number, (feed, options) in enumerate(ways):
        path, options = tmp_path / str(number) / "t", {"shard_size": "3MB", **options}
        with rs.RecordWriter(
            path, schema, format=format, shuffle=True, seed=5, **options
        ) as writer:
            feed(writer, records)
        assert contents(path.parent) == contents(tmp_path / "0")
    assert [*map(id_of, rs.open(path))] == order(tmp_path / "t", 200, seed=5).tolist()
    x = fit_key(format, "x")
    assert all(record[x][39_999] == id_of(record) % 251 for record in rs.open(path))
    assert manifest(path)["format_version"] == first_version(format)
    assert not list((tmp_path / "spool").iterdir())


def test_records_of_no_bytes_and_of_more_than_the_memory(tmp_path):
    payloads = [b"", b"a" * 9_000_000, b"b", b"c" * 4_000_000, b"", b"d" * 2_900_000]
    write(tmp_path / "t", payloads, shuffle=True, memory="8MB")
    stored = list(rs.open(tmp_path / "t", parse=False))
    assert stored == [payloads[n] for n in order(tmp_path / "u", 6)]


def test_inputs_are_counted_as_they_came_and_shards_are_even(tmp_path):
    records = [{"id": "bad"} if n % 3 == 1 else {"id": n} for n in range(100)]
    writer = write(tmp_path / "t", records, shuffle=True, shards=7, on_error="skip")
    assert [error.position for error in writer.rejects()] == list(range(1, 100, 3))
    shards = ids_by_shard(writer)
    assert sorted(map(len, shards)) == [9, 9, 9, 10, 10, 10, 10]
    assert [*itertools.chain(*shards)] == [n for n in order(tmp_path / "u", 100) if n % 3 != 1]
    with pytest.raises(rs.IncompleteError, match="total is 3, but 2"):
        write(tmp_path / "v", numbered(2), shuffle=True, shards=2, total=3)
    assert (
        write(tmp_path / "v", numbered(2), shuffle=True, shards=2, if_exists="resume").stats.resumed
        == 2
    )


def test_an_image_is_encoded_once_through_any_resume(tmp_path, faults):
    loaded, schema = [], {"image": rs.Image("png")}
    options = {"shuffle": True, "shard_records": 3, "if_exists": "resume"}

    def feed(writer, stop=10):
        writer.write_many(range(stop), lambda n: loaded.append(n) or {"image": photo(n, 4, 5)})

    stopped(tmp_path / "out/t", lambda writer: feed(writer, 4), schema, **options)
    faults.fail("open", "00002.data")
    with (
        pytest.raises(OSError, match="10 records to be shuffled are kept"),
        rs.RecordWriter(tmp_path / "out/t", schema, **options) as writer,
    ):
        feed(writer)
    faults.heal()
    faults.fail("open", "00000.data")
    with rs.RecordWriter(tmp_path / "out/t", schema, **options) as writer:
        feed(writer)
    faults.heal()
    assert sorted(loaded) == list(range(10))
    with rs.RecordWriter(tmp_path / "clean/t", schema, **options) as writer:
        feed(writer)
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


@pytest.mark.parametrize(
    ("options", "differs"), [({}, ("shuffle",)), ({"shuffle": True, "seed": 1}, ("seed",))]
)
def test_a_resume_needs_the_same_order(tmp_path, options, differs):
    stopped(tmp_path / "t", lambda writer: writer.write({"id": 1}), shuffle=True)
    with raises(rs.ExistsError, differs=differs):
        rs.RecordWriter(tmp_path / "t", if_exists="resume", **options)


@pytest.mark.parametrize("offset", [0, 9, 17, 21, 30, -1])
def test_a_spool_that_changes_is_never_published(tmp_path, monkeypatch, offset):
    def harmed(shuffle, *arguments, real=Shuffle.blocks):
        data = bytearray((spool := tmp_path / "_t.partial/spool").read_bytes())
        data[offset] ^= 0x40
        spool.write_bytes(data)
        return real(shuffle, *arguments)

    with monkeypatch.context() as patch, pytest.raises(rs.DisturbedError, match="spool"):
        patch.setattr(Shuffle, "blocks", harmed)
        write(tmp_path / "t", numbered(9), shuffle=True, shard_records=2)
    writer = write(tmp_path / "t", numbered(9), shuffle=True, shard_records=2, if_exists="resume")
    assert sorted(itertools.chain(*ids_by_shard(writer))) == list(range(9))


def test_a_store_needs_a_spool_and_resumes_from_it(tmp_path, objects):
    with raises(rs.UsageError, cure="spool_dir"):
        rs.RecordWriter(f"{URL}/t", shuffle=True)
    options = {"shuffle": True, "spool_dir": tmp_path / "spool", "if_exists": "resume"}
    stopped(f"{URL}/t", lambda writer: writer.write_many(numbered(5)), **options)
    write(local := tmp_path / "near/t", [], total=0)
    stopped(local, lambda writer: writer.write({"id": 1}), **options | {"if_exists": "append"})
    with raises(rs.ExistsError, "spool file is in another folder", cure="spool_dir"):
        rs.RecordWriter(local, shuffle=True, if_exists="append")
    assert rs.salvage(local, local, spool_dir=tmp_path / "spool").records == 1
    assert rs.salvage(f"{URL}/t", tmp_path / "saved/t", spool_dir=tmp_path / "spool").records == 5
    assert write(f"{URL}/t", numbered(9), **options).stats.resumed == 5
    write(tmp_path / "local/t", numbered(9), shuffle=True)
    assert objects.below("out") == contents(tmp_path / "local")
    assert not list((tmp_path / "spool").iterdir())


def test_a_part_shuffles_only_itself(tmp_path):
    for index in range(2):
        write(
            tmp_path / "t", numbered(20, 20 * index), {"id": "int64"}, shuffle=True, part=(index, 2)
        )
    shards = [[e["id"][0] for e in oracle.examples(f)] for f in rs.merge(tmp_path / "t").files]
    own = order(tmp_path / "u", 20)
    assert shards == [own.tolist(), (own + 20).tolist()]
