"""When an append raises an error, and what repeating an append does."""

import contextlib
import datetime
import errno
import itertools
import shutil
from pathlib import Path

import pytest

import recstream as rs
from recstream import convert
from recstream._message import APPEND
from recstream._writer import appending
from recstream._writer.cluster import Driver
from support import golden, oracle
from support.errors import OVERWRITE, RESUME, options, raises
from support.jobs import by_fn, by_items, by_write, stopped
from support.running import contents, manifest, numbered, write

SCHEMA = {"id": "int64"}


@pytest.fixture
def path(tmp_path):
    write(tmp_path / "t", numbered(4), SCHEMA, shard_records=2)
    return tmp_path / "t"


def add(path, records, schema=None, **options):
    return write(path, records, schema, if_exists="append", **options)


def ids(path):
    return [record["id"] for record in rs.open(path)]


@pytest.mark.parametrize(
    ("given", "differs"),
    [
        ({"schema": {"id": "int32"}}, ("schema", "id")),
        ({"schema": {"id": "int64", "x": "str"}}, ("schema",)),
        ({"format": "hdf5"}, ("format",)),
        ({"compression": "gzip"}, ("compression",)),
    ],
)
def test_other_settings_are_refused_by_name(path, given, differs):
    before = contents(path.parent)
    with raises(rs.ExistsError, differs=differs) as caught:
        rs.RecordWriter(path, if_exists="append", **given)
    assert contents(path.parent) == before and OVERWRITE not in options(caught.value)


def test_what_cannot_follow(path, tmp_path):
    write(one := tmp_path / "one", numbered(1))
    convert.dataset(path, listed := tmp_path / "tfds/train", tfds=True)
    before = contents(tmp_path)
    for place, given, cure in [
        (path, {"index": True}, "index"),
        (one, {"shard_records": 1}, "shard_records"),
        (one, {"part": (0, 2)}, "part"),
        (listed, {}, "tfds"),
    ]:
        with raises(rs.ExistsError, "convert dataset", cure=cure):
            rs.RecordWriter(place, if_exists="append", **given)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["t", "new"])
def test_a_writer_that_gets_in_between_looking_and_locking(path, monkeypatch, name):
    def looked(*arguments, real=appending.find_base):
        found = real(*arguments)
        monkeypatch.setattr(appending, "find_base", real)
        add(path.with_name(name), numbered(1))
        return found

    monkeypatch.setattr(appending, "find_base", looked)
    with raises(rs.ExistsError, "another writer", errno=errno.EBUSY):
        add(path.with_name(name), numbered(1))


def test_a_stray_or_a_missing_shard_is_refused(path):
    (stray := path.with_name("t-00002-of-00003")).write_bytes(b"someone's")
    with raises(rs.ExistsError, "t-00002-of-00003 is named like one of its files"):
        add(path, numbered(1))
    stray.unlink()
    path.with_name("t-00000-of-00002").unlink()
    with raises(rs.CorruptDataError, "is missing") as caught:
        add(path, numbered(1))
    assert OVERWRITE not in options(caught.value)


def test_the_schema_is_the_datasets_in_any_order(tmp_path):
    write(tmp_path / "t", [{"b": 1.5, "a": "x"}], {"b": "float64", "a": "str"})
    add(tmp_path / "t", [{"a": "y", "b": 2}])
    add(tmp_path / "t", [{"a": "z", "b": 3}], {"a": "str", "b": "float64"})
    assert [record["b"] for record in rs.open(tmp_path / "t")] == [1.5, 2.0, 3.0]


def test_payloads_stay_payloads_and_an_empty_dataset_takes_anything(tmp_path):
    add(tmp_path / "t", [], total=0)
    add(tmp_path / "t", [b"one"])
    with pytest.raises(rs.RecordError, match="payloads"):
        add(tmp_path / "t", numbered(1))
    with raises(rs.ExistsError, differs=("schema",)):
        add(tmp_path / "t", numbered(1), SCHEMA)
    add(tmp_path / "t", [b"", b"three"])
    assert list(rs.open(tmp_path / "t", parse=False)) == [b"one", b"", b"three"]


def test_a_name_is_added_once_and_no_name_each_time(path):
    day = datetime.date(2026, 1, 5)
    for _ in range(2):
        add(path, numbered(1, 10))
        writer = add(path, numbered(3, 20), append_id=day)
    assert ids(path) == [0, 1, 2, 3, 10, 20, 21, 22, 10]
    assert (writer.stats.resumed, writer.files) == (3, rs.open(path).files)
    before = contents(path.parent)
    for others in (numbered(3, 30), numbered(9, 20)):
        with pytest.warns(RuntimeWarning, match="'2026-01-05' has already finished, with diff"):
            add(path, others, append_id="2026-01-05")
    with rs.RecordWriter(path, if_exists="append", append_id=day) as writer:
        assert writer.fast_forward() == 3
    with pytest.warns(RuntimeWarning, match="no record was added"):
        add(path, [])
    assert contents(path.parent) == before


def test_a_name_that_started_the_dataset(tmp_path):
    for _ in range(2):
        add(tmp_path / "t", numbered(2), append_id=1)
    assert ids(tmp_path / "t") == [0, 1]


def test_only_the_same_addition_goes_on_from_an_unfinished_one(path):
    named = {"if_exists": "append", "append_id": "a"}
    with pytest.raises(KeyError) as caught, rs.RecordWriter(path, **named) as writer:
        writer.write_many(numbered(3, 10))
        raise KeyError
    assert APPEND in caught.value.__notes__[0] and RESUME not in caught.value.__notes__[0]
    assert ids(path) == [0, 1, 2, 3] and "an append to it is unfinished" in str(rs.verify(path))
    for other in (
        {},
        {"if_exists": "resume"},
        {"if_exists": "append"},
        {**named, "append_id": "b"},
    ):
        with raises(rs.ExistsError, "append_id='a'", cure=APPEND) as caught:
            rs.RecordWriter(path, **other)
        assert OVERWRITE not in options(caught.value)
    with raises(rs.ExistsError, "another source.*after removing") as caught:
        write(path, numbered(3, 20), **named)
    assert OVERWRITE not in options(caught.value)
    assert write(path, numbered(3, 10), **named).stats.resumed == 2
    assert ids(path) == [0, 1, 2, 3, 10, 11, 12]


def test_an_unfinished_overwrite_is_not_discarded(path):
    feed = lambda writer: writer.write_many(numbered(3, 10))  # noqa: E731
    stopped(path, feed, if_exists="overwrite", shard_records=2)
    with raises(rs.ExistsError, "run to replace it", cure=RESUME):
        add(path, numbered(1))


def test_inputs_that_cannot_be_told_from_an_unpublished_additions_are_warned_of(path, faults):
    faults.fail("replace", "_t.manifest.json")
    with pytest.raises(OSError), rs.RecordWriter(path, if_exists="append") as writer:
        by_fn(writer, numbered(2, 10))
    faults.heal()
    with (
        pytest.warns(RuntimeWarning, match="assumed to be a repeat"),
        rs.RecordWriter(path, if_exists="append") as writer,
    ):
        by_fn(writer, numbered(2, 20))


@pytest.mark.filterwarnings("ignore:.*assumed to be a repeat")
@pytest.mark.parametrize("feeds", list(itertools.product([by_write, by_items], repeat=2)))
@pytest.mark.parametrize("is_same", [False, True])
def test_after_one_with_no_name_that_was_only_not_published(path, faults, feeds, is_same):
    def run(feed, start):
        with rs.RecordWriter(path, if_exists="append", on_error="skip") as writer:
            feed(writer, [*numbered(2, start), {"id": "bad"}])

    faults.fail("replace", "_t.manifest.json")
    with pytest.raises(OSError, match="only its publishing is unfinished"):
        run(feeds[0], 10)
    faults.heal()
    if is_same and feeds[0] is feeds[1]:
        run(feeds[1], 10)
    elif not is_same:
        with raises(rs.ExistsError, "They were not appended"):
            run(feeds[1], 20)
        run(feeds[1], 20)
    else:
        with contextlib.suppress(rs.ExistsError):
            run(feeds[1], 10)
    assert ids(path) == [0, 1, 2, 3, 10, 11] + [20, 21] * (not is_same)


def test_no_advice_would_lose_the_dataset(path, tmp_path):
    add(path, numbered(1))
    with raises(rs.ExistsError, "has been appended to", cure=APPEND) as resumed:
        write(path, numbered(4), SCHEMA, shard_records=2, if_exists="resume")
    killed = Driver(path, SCHEMA, {"if_exists": "append"})
    killed.plan.write(0, [{"id": [99]}])
    killed._staging.forget()
    with raises(rs.IncompleteError, "Ray or Spark job") as merged:
        rs.merge(path)
    with rs.TFRecordWriter(tmp_path / "plain"):
        pass
    with raises(rs.ExistsError, "convert dataset") as unlisted:
        add(tmp_path / "plain", [b""])
    assert not any(OVERWRITE in options(each.value) for each in (resumed, merged, unlisted))


def test_an_attachment_is_never_rewritten(path):
    def with_attachment(name, text):
        with rs.RecordWriter(path, if_exists="append") as writer:
            writer.attach(name, text)
            writer.write({"id": 9})

    for name, text in [("a.txt", "one"), ("a.txt", "one"), ("b.txt", "two")]:
        with_attachment(name, text)
    with raises(rs.ExistsError, "choose a new name"):
        with_attachment("a.txt", "three")
    listed = [file["name"] for file in manifest(path)["files"] if file["role"] == "attachment"]
    assert listed == ["a.txt", "b.txt"] and rs.verify(path).ok


def test_an_overwrite_removes_all_additions(path, tmp_path):
    for _ in range(3):
        add(path, [{"id": "bad"}, {"id": 1}], on_error="skip")
    write(path, numbered(1), if_exists="overwrite")
    assert list(contents(tmp_path)) == ["_t.manifest.json", "t"]


def test_a_dry_run_checks_and_adds_nothing(path):
    before = contents(path.parent)
    writer = add(path, [{"id": "bad"}, {"id": 1}], on_error="skip", dry_run=True)
    assert [error.position for error in writer.rejects()] == [0] and writer.stats.records == 1
    assert contents(path.parent) == before


def test_parts(path):
    def part(index, **options):
        records = [{"id": "bad"}, *numbered(3, 10 * index + 10)]
        return add(path, records, part=(index, 2), on_error="skip", **{"append_id": "a", **options})

    part(1)
    with raises(rs.IncompleteError, "part 0 is missing", cure=APPEND):
        rs.merge(path)
    with raises(rs.ExistsError, "another run.*append_id='a'"):
        part(1, append_id="b")
    with raises(rs.ExistsError, "with parts"):
        add(path, numbered(1))
    part(0)
    assert ids(path) == [0, 1, 2, 3] and rs.merge(path).records == 10
    before = contents(path.parent)
    assert [error.position for error in part(1).rejects()] == [0]
    assert rs.merge(path).rejected == 2 and contents(path.parent) == before
    assert ids(path) == [0, 1, 2, 3, 10, 11, 12, 20, 21, 22]


def test_a_twin_of_a_part_that_ends_after_the_merge_adds_nothing(path):
    with rs.RecordWriter(path, if_exists="append", part=(0, 1)) as twin:
        add(path, numbered(1, 10), part=(0, 1))
        rs.merge(path)
        twin.write({"id": 10})
    assert rs.merge(path).records == 5


def test_parts_of_an_addition_to_a_dataset_that_is_gone(path, tmp_path):
    add(path, numbered(1, 10), part=(0, 1))
    write(tmp_path / "other/t", numbered(4, 50), SCHEMA, shard_records=2)
    shutil.copytree(tmp_path / "other", tmp_path, dirs_exist_ok=True)
    with raises(rs.IncompleteError, "has changed since its parts started appending"):
        rs.merge(path)


def test_a_cluster(path):
    named = {"if_exists": "append", "append_id": "a"}
    killed = Driver(path, SCHEMA, named)
    killed.plan.write(0, [{"id": [99]}])
    killed._staging.forget()
    for is_done in (False, True):
        with Driver(path, SCHEMA, named) as driver:
            assert driver.is_done == is_done
            if not is_done:
                driver.publish([driver.plan.write(n, [{"id": [n + 10] * 3}]) for n in (0, 1)], 6)
    assert ids(path) == [0, 1, 2, 3, 10, 10, 10, 11, 11, 11]
    assert [len(oracle.examples(file)) for file in rs.open(path).files] == [2, 2, 2, 1, 2, 1]
    assert not path.with_name("_t.partial").exists()


@pytest.mark.parametrize("name", golden.DATASETS)
def test_to_a_dataset_of_version_1(tmp_path, name):
    folder = shutil.copytree(
        Path(golden.__file__).parents[1] / "golden/v1/complete", tmp_path / "a"
    )
    schema, given = golden.DATASETS[name]
    add(folder / name, [golden.record(9, schema)], schema, **given)
    report = rs.verify(folder / name, deep=True)
    assert (report.problems, report.records) == ([], golden.COUNT)
