"""Salvage keeps no record that may be wrong without saying so."""

import os
import shutil

import pytest

import recstream as rs
from support.damage import flip
from support.datasets import SCHEMA, ids, made, rows
from support.running import write


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def salvaged():
    report = rs.salvage("t", "out/t", if_exists="overwrite")
    assert not report.ok
    return ids(rs.open("out/t")) if report.records else [], str(report)


@pytest.mark.parametrize("kind", ["tfrecord", "idx"])
def test_a_file_with_another_shards_bytes_is_left_out(kind):
    file = made("t", kind, 6, shard_records=2)[0]
    shutil.copy(file, file.replace("00000-of", "00001-of"))
    kept, report = salvaged()
    assert kept == [0, 1, 4, 5] and "2 of the 6 records" in report


def test_a_changed_file_whose_frames_all_pass_is_reported():
    files = made("t", "tfrecord", 4, shard_records=2)
    shutil.copy(write("u", rows(12, 10), SCHEMA).files[0], files[1])
    kept, report = salvaged()
    assert kept == [0, 1, 10, 11] and "another dataset's" in report and "0 of the" not in report


@pytest.mark.parametrize("manifest", [True, False])
@pytest.mark.parametrize("harm", [os.remove, lambda file: flip(file, 11)], ids=["gone", "shape"])
def test_an_idx_shard_that_does_not_fit_is_lost(manifest, harm):
    harm(made("t", "idx", 4, shard_records=2)[0])
    if not manifest:
        os.remove("_t.manifest.json")
    kept, report = salvaged()
    assert kept == [2, 3] and "t-00000-of-00002" in report
