"""Another program damages a staging folder in an object store, or a second writer starts."""

import warnings

import pytest

import recstream as rs
from support.jobs import inputs
from support.meddling import RUNS, Job, other_bytes
from support.parts import expected, labels, write_and_merge, writer_of
from support.running import numbered, write
from support.stores import URL, final

STAGING = "bucket/out/_t.partial/"
CHANGES = ("put", "copy", "delete")


def harm(store, turn):
    staged = sorted(key for key in store if key.startswith(STAGING))
    if turn % 4 == 3:
        for key in staged:
            del store[key]
    elif staged:
        data = store.pop(key := staged[turn // 4 % len(staged)])
        if turn % 4:
            store[key] = data[: len(data) // 2] if turn % 4 == 1 else other_bytes(data)


@pytest.mark.parametrize("run", RUNS)
def test_before_every_change(objects, sample, run):
    job = Job(run, "tfrecord")
    job.prepare(URL)
    start, old = dict(objects.store), final(objects)
    objects.log.clear()
    job.go(URL)
    steps = [number for number, (call, _) in enumerate(objects.log) if call in CHANGES]
    new, refusals = final(objects), 0
    for turn, step in sample(enumerate(steps), kind=lambda case: case[0] % 4):
        objects.store, seen = dict(start), {}
        objects.log.clear()

        def before(call, key, turn=turn, step=step, seen=seen):
            if len(objects.log) == step + 1:
                seen.update(final(objects))
                seen["begun"] = any("/owner-" in key for key in objects.store)
                harm(objects.store, turn)

        objects.before = staticmethod(before)
        try:
            job.go(URL)
        except rs.RecstreamError as error:
            objects.heal()
            refusals, left, begun = refusals + 1, final(objects), seen.pop("begun")
            if "is incomplete" in str(error):
                # A store cannot move old files aside, so this needs a loss during publishing.
                assert seen != old or objects.log[step][1].count("/_t.partial/") == 0, error
                assert "_t.manifest.json" not in left, error
                assert left.items() <= old.items() or left.items() <= new.items(), error
            else:
                assert left == old, error
            job.follow_the_advice(URL, error, sure=begun)
        else:
            objects.heal()
            if final(objects) == old and not seen["begun"]:
                continue  # its journal was gone before it started
        assert final(objects) == new, step
    assert refusals > (5 if sample.full else 0)


def test_a_second_writer_stops_the_first(objects):
    first = rs.RecordWriter(f"{URL}/t", shard_records=2)
    first.write_many(numbered(3))  # so that its open shard has the name of one of the second's
    first.flush()
    with rs.RecordWriter(f"{URL}/t", shard_records=2, if_exists="overwrite") as second:
        second.write_many(numbered(4, 50))
        second.flush()
        with pytest.raises(rs.DisturbedError, match=r"took it over\. Nothing was published\. "):
            first.close()
    assert list(rs.open(f"{URL}/t")) == numbered(4, 50)


def test_a_second_writer_or_a_merge_that_is_refused_leaves_the_first_alone(objects):
    with rs.RecordWriter(f"{URL}/t", shard_records=2, on_error="skip") as first:
        first.write_many([*numbered(3), {}])
        first.flush()
        before = dict(objects.store)
        with pytest.raises(rs.ExistsError):
            rs.RecordWriter(f"{URL}/t")
        with pytest.raises(rs.IncompleteError):
            rs.merge(f"{URL}/t")
        assert objects.store == before
    assert list(rs.open(f"{URL}/t")) == numbered(3)


def test_a_twin_that_ends_after_the_merge_is_content(objects):
    with writer_of(URL, 0) as late:
        late.write_many(inputs(7))
        late.flush()
        write_and_merge(URL)
        late.write_many(list(inputs(8))[7:])
    assert labels(URL) == expected()


def large(seed):
    return [bytes([seed]) * 100_000, bytes([seed + 1]) * 100_000]


def test_large_shards_are_proven_by_their_tags_alone(objects):
    write(f"{URL}/t", large(0))

    def outage(call, key):
        if (call, key) == ("copy", "bucket/out/t-00001-of-00002"):
            raise ConnectionError

    objects.before = staticmethod(outage)
    with pytest.raises(OSError, match="only its publishing"):
        write(f"{URL}/t", large(5), shard_records=1, if_exists="overwrite")
    objects.heal()
    write(f"{URL}/t", large(5), shard_records=1, if_exists="resume")
    fetched = [key for call, key in objects.log if call == "get"]
    assert fetched and not [key for key in fetched if key.endswith((".data", "-of-00002"))]
    assert list(rs.open(f"{URL}/t")) == large(5)


def test_an_old_shard_of_the_same_size_does_not_pass_for_a_lost_one(objects):
    write(f"{URL}/t", large(0), shard_records=1)

    def outage(call, key):
        if call == "delete" and key.startswith("bucket/out/t-"):
            raise ConnectionError

    objects.before = staticmethod(outage)
    with pytest.raises(OSError, match="only its publishing"):
        write(f"{URL}/t", large(5), shard_records=1, if_exists="overwrite")
    objects.heal()
    del objects.store[f"{STAGING}00001.data"]
    assert write(f"{URL}/t", large(5), shard_records=1, if_exists="resume").stats.resumed == 1
    assert list(rs.open(f"{URL}/t")) == large(5)


def test_a_takeover_says_that_the_store_has_no_conditional_writes(objects):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        first = rs.RecordWriter(f"{URL}/t")
    with pytest.warns(RuntimeWarning, match="took over.*no conditional writes"):
        write(f"{URL}/t", [b""])
    first.abort()


def test_a_staged_file_that_changes_after_its_proof_is_not_copied(objects):
    def swap(call, key):
        if key == "bucket/out/t" and call == "delete":  # the old one, so all has been proven
            objects.store[staged] = other_bytes(objects.store[staged])

    write(f"{URL}/t", [b"old"])
    staged, objects.before = f"{STAGING}00000.data", staticmethod(swap)
    objects.log.clear()
    with pytest.raises(rs.DisturbedError):
        write(f"{URL}/t", [b"new"], if_exists="overwrite")
    assert ("copy", "bucket/out/t") not in objects.log
