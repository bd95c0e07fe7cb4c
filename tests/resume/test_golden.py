"""What earlier releases stored must still open, verify and resume."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import recstream as rs
from recstream._commit.manifest import FORMAT_VERSION
from support import golden, golden_2, golden_formats

GOLDEN = Path(__file__).parents[1] / "golden"
RUNS = [("complete", name, golden.COUNT) for name in golden.DATASETS]
RUNS += [("interrupted", name, golden.STOP) for name in golden.DATASETS]
RUNS += [("publishing", "plain", golden.COUNT)]


@pytest.mark.parametrize(("state", "name", "done"), RUNS)
def test_version_1(tmp_path, state, name, done):
    folder = shutil.copytree(GOLDEN / "v1" / state, tmp_path / state)
    assert rs.is_complete(folder / name) == (state == "complete")
    assert golden.convert(folder, name).stats.resumed == done
    check(folder / name, golden_2.NUMBERS, {"v": 1})


@pytest.mark.parametrize(("program", "name", "done"), golden_2.RUNS)
def test_version_2(tmp_path, program, name, done):
    folder = shutil.copytree(GOLDEN / "v2" / program.__name__, tmp_path / "old")
    assert program(folder / name, stop=False).stats.resumed == done
    program(tmp_path / "new" / name, stop=False)
    order = [int(record["box"][0]) for record in rs.open(tmp_path / "new" / name)]
    assert sorted(order) == golden_2.NUMBERS
    check(folder / name, order, None)


@pytest.mark.parametrize("name", golden_formats.DATASETS)
def test_the_formats_of_version_2(tmp_path, name):
    path = shutil.copytree(GOLDEN / "v2" / name, tmp_path / "old") / name
    schema, _ = golden_formats.DATASETS[name]
    check(path, golden_formats.NUMBERS[:2], None, schema)
    assert golden_formats.write(path).stats.resumed == golden_formats.STOP
    check(path, golden_formats.NUMBERS, None, schema)


def test_receipts(tmp_path):
    path = shutil.copytree(GOLDEN / "v2/parts", tmp_path / "old") / "plain.tfrecord"
    rs.merge(path)
    check(path, golden_2.NUMBERS, None)


def test_a_converters_list_of_inputs(tmp_path):
    old = shutil.copytree(GOLDEN / "v2/splits", tmp_path / "old")
    (new := tmp_path / "new").mkdir()
    for folder in (old, new):
        golden_2.splits(folder, weeks=[0, 1])
    for name, count in [("a", 14), ("b", 6)]:
        assert list(rs.open(old / name)) == list(rs.open(new / name))
        assert len(rs.open(old / name)) == count


def test_nested_fields_times_and_files(tmp_path):
    golden_2.episodes(folder := shutil.copytree(GOLDEN / "v2/episodes", tmp_path / "old"))
    for name in ("a.tfrecord", "a.h5"):
        dataset = rs.open(folder / name)
        assert (dataset.schema, list(dataset)) == (golden_2.EPISODE, golden_2.EPISODES * 2)


def test_every_version_has_its_files():
    assert sorted(os.listdir(GOLDEN)) == [f"v{n}" for n in range(1, FORMAT_VERSION + 1)]


def check(path, numbers, metadata, schema=None):
    report = rs.verify(path, deep=True)
    assert (report.problems, report.records) == ([], len(numbers))
    schema = schema or golden.DATASETS[path.name][0]
    dataset = rs.open(path, decode=True)
    assert (dataset.schema, dataset.metadata) == (schema, metadata)
    for found, number in zip(dataset, numbers, strict=True):
        for key, value in golden.record(number, schema).items():
            np.testing.assert_array_equal(np.ravel(found.get(key)), np.ravel(value))
