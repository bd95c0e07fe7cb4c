"""The driver behind the sinks of Ray and Spark, with this process acting as the engine."""

import pickle
import threading
from dataclasses import replace

import pyarrow as pa
import pytest

import recstream as rs
from recstream._commit import shares
from recstream._io.local import LocalFolder
from recstream._writer import cluster
from recstream._writer.cluster import Driver
from support.errors import OVERWRITE, raises
from support.running import contents, names, run
from support.stores import URL

SCHEMA = {"id": "int64"}


def test_only_the_receipts_that_it_is_given_count(tmp_path):
    with Driver(tmp_path / "t", SCHEMA, {}) as driver:
        attempts = [driver.plan.write(task, [{"id": [n]}]) for n, task in enumerate([1, 0, 0, 1])]
        driver.publish([attempts[1], attempts[3]], rows=2)
    assert [record["id"] for record in rs.open(tmp_path / "t")] == [1, 3]
    assert "_t.partial" not in names(tmp_path)


@pytest.mark.parametrize(("suffix", "rows", "words"), [("", 2, "2 rows"), ("x", 1, "nodes share")])
def test_receipts_that_do_not_account_for_every_row(tmp_path, suffix, rows, words):
    with (
        pytest.raises(rs.IncompleteError, match=words),
        Driver(tmp_path / "t", SCHEMA, {}) as driver,
    ):
        driver.publish([driver.plan.write(0, [{"id": [0]}]) + suffix], rows)
    assert not names(tmp_path)


def test_after_a_killed_driver_every_way_in_says_to_overwrite(tmp_path):
    script = """
    from recstream._writer.cluster import Driver
    Driver(sys.argv[1], {"id": "int64"}, {}).plan.write(0, [{"id": [0]}])
    os._exit(0)
    """
    run(script, path := tmp_path / "t")
    for call in (rs.merge, rs.open, lambda path: Driver(path, SCHEMA, {})):
        with raises(rs.RecstreamError, cure=OVERWRITE) as caught:
            call(path)
        assert "merge" not in str(caught.value)
    with Driver(path, SCHEMA, {"if_exists": "overwrite"}) as driver:
        driver.publish([driver.plan.write(0, [{"id": [7]}])], rows=1)
    assert list(rs.open(path)) == [{"id": 7}]


@pytest.mark.parametrize("option", [{"total": 1}, {"part": (0, 1)}, {"if_exists": "resume"}])
def test_options_that_tasks_cannot_have(tmp_path, option):
    with pytest.raises(rs.UsageError, match=r"leave it out|cannot resume"):
        Driver(tmp_path / "t", SCHEMA, option)


@pytest.fixture(params=["disk", "store"])
def place(request, tmp_path, objects):
    """Also provides a function that lists the files at the output."""
    if request.param == "store":
        return URL, lambda: objects.below("out")
    return tmp_path, lambda: [file for file in tmp_path.rglob("*") if file.is_file()]


@pytest.mark.parametrize("shards", [0, 2])
def test_a_task_that_outlives_a_failed_job_leaves_nothing(place, monkeypatch, shards):
    monkeypatch.setattr(cluster, "_STRAGGLER_SECONDS", 0)
    driver = Driver(f"{place[0]}/t", SCHEMA, {"shard_records": 1})

    def batches():
        yield {"id": list(range(shards))}
        with pytest.raises(KeyError), driver:
            raise KeyError
        yield {"id": [9]}

    for rows in (batches(), [{"id": [0]}]):
        with pytest.raises(rs.IncompleteError):
            driver.plan.write(0, rows)
        assert not place[1]()


@pytest.mark.timeout(30)
def test_a_driver_waits_for_a_task_that_is_being_killed(tmp_path):
    with Driver(tmp_path / "t", SCHEMA, {}) as driver:
        twin = LocalFolder(str(tmp_path)).lock("_t.partial/parts/00000/0001-0123456789ab/lock")
        driver.publish([driver.plan.write(0, [{"id": [0]}])])
        threading.Timer(0.2, twin.close).start()
    assert names(tmp_path) == ["_t.manifest.json", "t-00000-of-00001"]


def test_a_task_on_another_file_system_stops_before_its_rows(tmp_path):
    rows = iter([{"id": [0]}])
    with Driver(tmp_path / "t", SCHEMA, {}) as driver:
        with pytest.raises(rs.IncompleteError, match="nodes share"):
            replace(driver.plan, path=str(tmp_path / "elsewhere/t")).write(0, rows)
        assert next(rows) and not names(tmp_path / "elsewhere")


def test_a_tasks_requests_do_not_grow_with_the_other_tasks(objects):
    counts = []
    with Driver(f"{URL}/t.parquet", SCHEMA, {}) as driver:
        for task in range(5):
            objects.log.clear()
            driver.plan.write(task, [{"id": [task]}])
            counts.append(len(objects.log))
    assert len(set(counts)) == 1


@pytest.mark.parametrize("size", [10, 70_000])
@pytest.mark.parametrize("fails", [None, KeyError, KeyboardInterrupt])
def test_tasks_share_the_copies_of_a_large_commit(objects, monkeypatch, tmp_path, size, fails):
    monkeypatch.setattr(shares, "FEWEST_FILES", 3)
    made = []

    def spread(calls):
        for call in [*calls[:2], *calls][: 3 if fails else None]:  # some are retried
            made.append(pickle.loads(pickle.dumps(call))())
        if fails:
            raise fails

    def job(path, letter):
        options = {"shard_records": 1, "if_exists": "overwrite"}
        with Driver(path, {"x": "bytes"}, options) as driver:
            names = [driver.plan.write(n, [{"x": [letter * size] * 5}]) for n in range(2)]
            driver.publish(names, spread=spread if letter == b"n" else None)

    job(tmp_path / "t", b"n")
    job(f"{URL}/t", b"o")
    objects.log.clear()
    if fails is KeyboardInterrupt:
        with pytest.raises(fails):
            job(f"{URL}/t", b"n")
        rs.merge(f"{URL}/t")
    elif fails:
        with pytest.warns(RuntimeWarning, match="the driver copied them instead"):
            job(f"{URL}/t", b"n")
    else:
        job(f"{URL}/t", b"n")
        assert not [k for call, k in objects.log if call == "get" and "-of-" in k and size > 10]
    assert len(made) == (3 if fails else 5) and objects.below("out") == contents(tmp_path)


def test_a_schema_from_arrows(tmp_path):
    columns = pa.schema([pa.field("id", pa.int64(), nullable=False), ("text", pa.string())])
    with Driver(tmp_path / "t", None, {}, columns=columns) as driver:
        rows = pa.table({"id": [1, 2], "text": ["a", None]}, columns)
        driver.publish([driver.plan.write(0, rows.to_batches())])
    assert list(rs.open(tmp_path)) == [{"id": 1, "text": "a"}, {"id": 2}]
    with pytest.raises(rs.SchemaError, match="column 'text': the schema has no such field"):
        Driver(tmp_path / "u", SCHEMA, {}, columns=columns)


@pytest.mark.parametrize(
    ("name", "options", "cure"),
    [
        ("t.h5", {}, "spool_dir"),
        ("t", {"shuffle": True}, "spool_dir"),
        ("t", {"memory": "9MB"}, "memory"),
    ],
)
def test_what_a_store_cannot_do_is_refused_before_any_task(objects, name, options, cure):
    with raises(rs.UsageError, cure=cure):
        Driver(f"{URL}/{name}", SCHEMA, options)
    assert not objects.store
