"""What earlier releases stored must still open, verify and resume."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import recstream as rs
from recstream._commit.manifest import FORMAT_VERSION
from support import golden

GOLDEN = Path(__file__).parents[1] / "golden"
RUNS = [("complete", name, golden.COUNT) for name in golden.DATASETS]
RUNS += [("interrupted", name, golden.STOP) for name in golden.DATASETS]
RUNS += [("publishing", "plain", golden.COUNT)]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize(("state", "name", "done"), RUNS)
def test_golden(tmp_path, version, state, name, done):
    folder = shutil.copytree(GOLDEN / f"v{version}" / state, tmp_path / state)
    assert rs.is_complete(folder / name) == (state == "complete")
    assert golden.convert(folder, name).stats.resumed == done
    report = rs.verify(folder / name, deep=True)
    assert (report.problems, report.records) == ([], golden.COUNT - 1)
    schema, _ = golden.DATASETS[name]
    dataset = rs.open(folder / name, decode=True)
    assert (dataset.schema, dataset.metadata) == (schema, {"v": 1})
    numbers = [number for number in range(golden.COUNT) if number != golden.BAD]
    for found, number in zip(dataset, numbers, strict=True):
        for key, value in golden.record(number, schema).items():
            np.testing.assert_array_equal(np.ravel(found.get(key)), np.ravel(value))
