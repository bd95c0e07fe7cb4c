"""Runs strict mypy, with PyTorch's own annotations, on programs that read datasets."""

import subprocess
import sys

import pytest

from manual import pages

READING = """\
from typing import Any, Literal

import numpy as np
from torch.utils.data import DataLoader, DistributedSampler, Subset
from typing_extensions import assert_type

import recstream as rs

Record = dict[str, Any]

dataset = rs.open("t", fields=["x"], group="train", decode=True)
assert_type(dataset[0], Record)
assert_type(dataset[np.int64(0)], Record)
assert_type(dataset[[0, 1]], list[Record])
assert_type(dataset[np.arange(2)], list[Record])
assert_type(dataset[1:].part(0, 2), rs.Dataset)
assert_type(next(iter(dataset)), Record)
assert_type(next(dataset.batches(2)), Record)
assert_type(rs.open("t", parse=False)[0], bytes)
assert_type(rs.open("t", parse=False, transform=len)[:2][0], int)
assert_type(dataset.compression, Literal["gzip", "zlib"] | None)

assert_type(DataLoader(dataset, sampler=DistributedSampler(dataset)), DataLoader[Record])
assert_type(Subset(dataset, [0]), Subset[Record])

# Each of these is a mistake. Strict mypy reports an `ignore` where it finds none.
dataset["x"]  # type: ignore[index]
dataset + dataset  # type: ignore[misc]
dataset.format == "tfrecords"  # type: ignore[comparison-overlap]
rs.info("t")[0].state == "broken"  # type: ignore[comparison-overlap]
rs.open("t", parse=False)[0]["x"]  # type: ignore[call-overload]
"""


@pytest.mark.timeout(500)
def test_the_documented_loader_and_each_way_of_reading(tmp_path):
    example = pages.runs("torch")["docs/guides/frameworks.md"][-1]
    proof = "    assert_type(loader, DataLoader[tuple[torch.Tensor, int]])\n"
    (tmp_path / "example.py").write_text(
        "from typing_extensions import assert_type\n" + example.code + proof
    )
    (tmp_path / "reading.py").write_text(READING)
    command = [sys.executable, "-m", "mypy", "--strict", "example.py", "reading.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
