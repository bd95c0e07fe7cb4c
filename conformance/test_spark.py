"""Writes from a real local Spark, whose workers cannot import TensorFlow."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

import recstream as rs
from children import finish, start
from recstream._formats import FORMATS
from support.systems import require

pytestmark = pytest.mark.timeout(500)
URL = "s3://bucket/spark"
OF_IMAGES = sorted(set(FORMATS) - {"megatron"})


@pytest.fixture(scope="module", autouse=True)
def java():
    require("Java", shutil.which("java"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("spark")


@pytest.fixture(scope="module")
def outcomes(folder, server, tmp_path_factory):
    hidden = tmp_path_factory.mktemp("hidden")
    (hidden / "tensorflow.py").write_text("raise ImportError('TensorFlow is hidden')")
    options = json.dumps(server.options())
    return finish(start("spark_jobs.py", folder, URL, options, PYTHONPATH=str(hidden)))


def ids_in(path, **options):
    return [record["id"] for record in rs.open(path, **options)]


def require_each_row_once(path, count):
    records = tf.data.TFRecordDataset(rs.open(path).files).batch(2 * count)
    parsed = tf.io.parse_example(next(iter(records)), {"id": tf.io.FixedLenFeature([], tf.int64)})
    assert parsed["id"].numpy().tolist() == list(range(count))
    assert rs.verify(path).ok and not list(path.glob("*.partial"))


@pytest.mark.parametrize("when", ["middle", "end"])
def test_each_row_is_there_once_though_a_task_was_killed(folder, outcomes, when):
    assert (folder / f"died-{when}").exists() and outcomes[f"killed-{when}"] == 6000
    require_each_row_once(folder / f"killed-{when}", 6000)


def test_a_speculative_twin(tmp_path):
    assert finish(start("spark_twins.py", tmp_path)) == 4000
    assert (tmp_path / "attempt-1-0").exists() and (tmp_path / "attempt-1-1").exists()
    require_each_row_once(tmp_path / "out", 4000)


def test_a_url_whose_options_reach_the_tasks(folder, outcomes, server):
    assert outcomes["url"] == 6000 and not server.uploads()
    local = {path.name: path.read_bytes() for path in (folder / "killed-middle").iterdir()}
    assert server.stored(URL) == local


@pytest.mark.parametrize("format", OF_IMAGES)
def test_images_are_encoded_in_the_tasks(folder, outcomes, format):
    assert outcomes[format] == 40 and rs.verify(folder / format).ok
    records = list(rs.open(folder / format, decode=True))
    assert [record["id"] for record in records] == list(range(40))
    assert all(np.array_equal(r["image"], np.full((4, 6, 3), r["id"])) for r in records)


@pytest.mark.parametrize("format", OF_IMAGES)
def test_the_dataframes_schema_in_each_format(folder, outcomes, format):
    assert outcomes[f"plain-{format}"] == 9 and ids_in(folder / f"plain-{format}") == list(range(9))


def test_tokens(folder, outcomes):
    assert outcomes["megatron"] == 40
    found = [list(record["tokens"]) for record in rs.open(folder / "megatron")]
    assert found == [[n] * 3 for n in range(40)]


def test_sparks_types(folder, outcomes):
    assert outcomes["types"] == 2
    full, nulls = rs.open(folder / "types")
    assert {key: np.asarray(value).tolist() for key, value in full.items() if key != "struct"} == {
        "text": "é",
        "data": b"",  # NumPy strips the trailing zero byte
        "list": [1.5],
        "map": [{"key": "a", "value": 1}],
        "day": np.datetime64("2020-01-02").astype(int),
        "time": np.datetime64("2020-01-02", "us").astype(int),
        "money": 1.5,
        "flag": True,
    }
    assert full["data"] == b"\0" and full["struct"] == {"n": 2, "words": ["x"]} and not nulls


def test_odd_names_and_a_time_with_a_zone(folder, outcomes):
    assert outcomes["odd"] == 1
    assert list(rs.open(folder / "odd")) == [{"a.b": 5, "c`d": 5, "x": 5, "X": 5_000_000}]


def test_empty_partitions_make_no_shard(folder, outcomes):
    assert ids_in(folder / "sparse") == [15, 16, 95] and rs.info(folder / "sparse")[0].shards == 2
    assert outcomes["empty"] == 0 and rs.is_complete(folder / "empty")


def test_a_sorted_dataframe_keeps_its_order(folder, outcomes):
    assert ids_in(folder / "sorted") == list(range(50))[::-1]


def test_a_failed_job_leaves_the_old_dataset_whole(folder, outcomes):
    assert "field 'id': 1099511627776" in outcomes["failed"] and "task 2" in outcomes["failed"]
    assert ids_in(folder / "old") == list(range(10)) and rs.verify(folder / "old").ok
    assert not list((folder / "old").glob("*.partial/parts"))
    assert outcomes["skipped"] == 2999
    assert json.loads((folder / "skipped/_t.rejects.jsonl").read_text())["position"] == 2500


@pytest.mark.parametrize(
    ("name", "start", "words"),
    [
        ("taken", "ExistsError", "already exists"),
        ("misnamed", "SchemaError: column 'id'", "'idd'"),
        ("twice", "SchemaError: column 'id'", "rename one"),
        ("vector", "SchemaError: column 'v'", "vector_to_array"),
        ("interval", "SchemaError: column 'i'", "cast it"),
        ("stream", "UsageError", "foreachBatch"),
    ],
)
def test_what_is_refused_before_any_task(folder, outcomes, name, start, words):
    assert outcomes[name].startswith(start) and words in outcomes[name]
    assert not (folder / name).exists()


def test_an_addition_is_made_once_and_takes_the_datasets_schema(folder, outcomes):
    assert (outcomes["added-0"], outcomes["added-1"]) == (29, 29)
    assert ids_in(folder / "added") == list(range(29)) and rs.verify(folder / "added").ok
