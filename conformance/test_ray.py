"""Writes from a real local Ray cluster, whose workers cannot import TensorFlow."""

import json

import h5py
import numpy as np
import pytest
import tensorflow as tf

import recstream as rs
from children import finish, start

pytestmark = pytest.mark.timeout(500)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ray")


@pytest.fixture(scope="module")
def outcomes(folder, tmp_path_factory):
    hidden = tmp_path_factory.mktemp("hidden")
    (hidden / "tensorflow.py").write_text("raise ImportError('TensorFlow is hidden')")
    return finish(start("ray_jobs.py", folder, PYTHONPATH=str(hidden)))


def test_each_row_is_there_once_though_a_worker_was_killed(folder, outcomes):
    assert json.loads((folder / "mark").read_text()), "the task had not finished a shard"
    assert outcomes["killed"] == 6000
    records = tf.data.TFRecordDataset(rs.open(folder / "killed").files).batch(6000)
    parsed = tf.io.parse_example(next(iter(records)), {"id": tf.io.FixedLenFeature([], tf.int64)})
    assert parsed["id"].numpy().tolist() == list(range(6000))
    assert rs.verify(folder / "killed").ok and not list(folder.glob("*.partial"))


@pytest.mark.parametrize(
    "format", ["tfrecord", "idx", "hdf5", "webdataset", "parquet", "arrayrecord"]
)
def test_tensors_as_images(folder, outcomes, format):
    assert outcomes[format] == 200
    records = list(rs.open(folder / format, decode=True))
    assert [record["id"] for record in records] == list(range(200))
    assert all(np.array_equal(r["image"], np.full((4, 6, 3), r["id"])) for r in records)
    assert rs.verify(folder / format).ok
    if format == "hdf5":
        with h5py.File(rs.open(folder / format).files[0]) as file:
            assert file["image"].shape[1:] == (4, 6, 3)


def test_the_driver_writes_the_side_files(folder, outcomes):
    info = json.loads((folder / "webdataset/_info.json").read_text())
    assert sum(info["splits"]["train"]["shard_lengths"]) == 200
    assert "split: train" in (folder / "parquet/README.md").read_text().replace('"', "")


def test_tokens(folder, outcomes):
    assert outcomes["tokens"] == 200
    assert [list(each["ids"]) for each in rs.open(folder / "tokens")] == [
        [n] * 3 for n in range(200)
    ]


def test_arrow_types(folder, outcomes):
    assert outcomes["columns"] == 2
    found = [
        {key: np.asarray(value).tolist() for key, value in record.items()}
        for record in rs.open(folder / "columns", decode=True)
    ]
    images = dict.fromkeys(["encoded", "hub"], [[0] * 3] * 2)
    assert found == [
        {"text": "", "ragged": [], "pair": [3, 4], "fixed": [[4, 5], [6, 7]], **images},
        {"text": "c", "maybe": 3, "pair": [5, 6], "fixed": [[8, 9], [10, 11]], **images},
    ]


def test_a_frames_nan_is_a_number(folder, outcomes):
    assert outcomes["frame"] == 2 and np.isnan(rs.open(folder / "frame")[1]["x"])


def test_images_of_several_sizes(folder, outcomes):
    assert outcomes["photos"] == 3
    shapes = {record["image"].shape for record in rs.open(folder / "varied.h5", decode=True)}
    assert shapes == {(4, side, 3) for side in (5, 7, 9)}


def test_bad_rows(folder, outcomes):
    assert "field 'id': 256" in outcomes["bad"] and "write task 2" in outcomes["bad"]
    assert not [path for path in (folder / "bad").rglob("*") if path.is_file()]
    assert outcomes["skipped"] == 256
    lines = (folder / "_skipped.rejects.jsonl").read_text().splitlines()
    assert [json.loads(line)["position"] for line in lines] == list(range(256, 300))


def test_ray_may_not_pass_over_a_failed_task(folder, outcomes):
    assert "max_errored_blocks" in outcomes["tolerant"] and not list(folder.glob("*tolerant*"))


def test_ray_may_not_drop_rows_from_a_rerun(folder, outcomes):
    assert all("checkpoint_config to None" in str(each) for each in outcomes["checkpointed"])
    assert not list(folder.glob("*rerun*"))


def test_what_is_there_already(folder, outcomes):
    assert "already exists" in outcomes["taken"]
    assert outcomes["empty"] == 0 and outcomes["replaced"] == 2
    assert sorted(map(str, folder.glob("replaced*"))) == rs.open(folder / "replaced").files


def test_an_addition_is_made_once(folder, outcomes):
    assert outcomes["added"] == [29, 29] and rs.verify(folder / "added").ok
    ids = [record["id"] for record in rs.open(folder / "added")]
    assert ids[:20] == list(range(20)) and sorted(ids[20:]) == list(range(9))


def test_a_store_whose_copies_the_tasks_share(server, url):
    assert finish(start("ray_store.py", f"{url}/t", json.dumps(server.options()))) == 10
    records = rs.open(url, storage_options=server.options())
    assert sorted(record["id"] for record in records) == list(range(100))
    assert len(server.stored(url)) == 11
