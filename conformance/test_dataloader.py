"""`rs.open` under PyTorch's `DataLoader`, with two workers."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import recstream as rs

PROGRAM = Path(__file__).parent / "programs/dataloader.py"
COUNT = 601
DATASETS = {
    "tfrecord": (rs.Image("png"), {}),
    "tfrecord-gzip": (rs.Image("png"), {"compression": "gzip"}),
    "idx": (rs.Image("raw"), {"format": "idx"}),
    "hdf5": (rs.Image("png"), {"format": "hdf5"}),
    "hdf5-gzip": (rs.Image("raw"), {"format": "hdf5", "compression": "gzip"}),
    "webdataset": (rs.Image("png"), {"format": "webdataset"}),
    "parquet": (rs.Image("png"), {"format": "parquet"}),
    "arrayrecord": (rs.Image("png"), {"format": "arrayrecord"}),
}


@pytest.fixture(scope="module", params=["fork", "spawn"])
def loaded(request, tmp_path_factory, digits):
    """Runs dataloader.py, and returns the folder of its results.

    It is a separate program so that its workers are not forked from a process with TensorFlow.
    """
    folder = tmp_path_factory.mktemp(request.param)
    columns = {"images": digits[0][:COUNT], "labels": digits[1][:COUNT], "id": np.arange(COUNT)}
    for name, (image, options) in DATASETS.items():
        schema = {"images": image, "labels": rs.Label(list("0123456789")), "id": "int32"}
        with rs.RecordWriter(folder / name / "a", schema, shard_records=250, **options) as writer:
            writer.write_batch(columns)
    paths = [folder / name for name in DATASETS]
    subprocess.run([sys.executable, PROGRAM, request.param, *paths], check=True)
    return folder


@pytest.mark.parametrize("name", DATASETS)
def test_each_digit_comes_once_with_its_label(loaded, digits, name):
    with np.load(loaded / f"{name}.npz") as found:
        ids = found["id"]
        assert sorted(ids) == list(range(COUNT)) != ids.tolist()
        assert set(found["worker"]) == {0, 1}
        np.testing.assert_array_equal(found["images"], digits[0][ids], strict=True)
        np.testing.assert_array_equal(found["labels"], digits[1][ids])
