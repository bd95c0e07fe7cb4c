"""A dataset is complete or absent: what is on disk before, during and after publishing."""

import errno
import json
import os

import crc32c
import pytest

import recstream as rs
from support.faults import LOOKS
from support.running import contents, ids_by_shard, manifest, names, numbered, write


def interrupt(path, count, **options):
    with pytest.raises(KeyError) as caught, rs.RecordWriter(path, **options) as writer:
        writer.write_many(numbered(count))
        raise KeyError
    return writer, caught.value


def test_the_manifest_describes_every_file(tmp_path):
    records = [*numbered(3), {"id": "bad"}]
    options = {"shard_records": 2, "index": True, "on_error": "skip", "metadata": {"v": [1]}}
    write(tmp_path / "t", records, **options)
    stored, files = manifest(tmp_path / "t"), contents(tmp_path)
    assert str(tmp_path).encode() not in files.pop("_t.manifest.json")
    assert {file["name"]: (file["size"], file["crc32c"]) for file in stored["files"]} == {
        name: (len(data), crc32c.crc32c(data)) for name, data in files.items()
    }
    assert [file["records"] for file in stored["files"] if file["role"] == "data"] == [2, 1]
    assert (stored["format_version"], stored["metadata"]) == (1, {"v": [1]})
    assert [stored["counts"][key] for key in ("inputs", "records", "rejected")] == [4, 3, 1]


def test_nothing_has_a_final_name_before_close(tmp_path):
    with rs.RecordWriter(tmp_path / "t", shard_records=1) as writer:
        writer.write_many(numbered(3))
        writer.flush()
        assert names(tmp_path) == ["_t.partial"]
    assert "_t.partial" not in names(tmp_path)


def test_each_step_is_synced_before_the_next(tmp_path, faults):
    write(tmp_path / "out" / "t", numbered(1))
    assert ("fsync", tmp_path.name) in faults.log
    faults.log.clear()
    write(tmp_path / "out" / "t", numbered(1), shard_records=1, if_exists="overwrite")
    steps = [f"{call} {name}" for call, name in faults.log if call not in LOOKS]
    assert steps[steps.index("pwritev 00000.data") : steps.index("unlink journal")] == [
        *("pwritev 00000.data", "fsync 00000.data", "fsync _t.partial"),
        *("pwritev journal", "fsync journal"),
        *("pwritev manifest", "fsync manifest", "fsync _t.partial"),
        *("pwritev journal", "fsync journal"),
        *("mkdir _t.partial.replaced", "fsync out"),
        *("replace _t.manifest.json", "fsync out"),  # these two set the old files aside
        *("replace t", "fsync _t.partial.replaced", "rmdir _t.index", "fsync out"),
        *("replace t-00000-of-00001", "fsync out"),
        *("replace _t.manifest.json", "fsync out"),
        *("unlink _t.manifest.json", "unlink t"),
        *("rmdir _t.index", "rmdir _t.partial.replaced", "fsync out"),
    ]


def test_overwriting_removes_the_old_files_and_nothing_else(tmp_path):
    others = ["train.txt", "train-small-00000-of-00001", "train-00000-of-00004.bak", "trainer"]
    for name in others:
        (tmp_path / name).write_text(name)
    write(tmp_path / "train", [*numbered(4), {}], shard_records=1, index=True, on_error="skip")
    write(tmp_path / "train", numbered(4), shard_records=2, if_exists="overwrite")
    ours = ["_train.manifest.json", "train-00000-of-00002", "train-00001-of-00002"]
    assert names(tmp_path) == sorted(others + ours)


def test_the_old_dataset_stays_until_the_new_one_is_ready(tmp_path):
    write(tmp_path / "t", numbered(4), shard_records=2)
    before = contents(tmp_path)
    writer, _ = interrupt(tmp_path / "t", 3, shard_records=1, if_exists="overwrite")
    assert before.items() <= contents(tmp_path).items()
    writer.abort()
    assert contents(tmp_path) == before


@pytest.mark.parametrize("found", ["dataset", "t", "t-00003-of-00008", "staged shards"])
def test_existing_output_is_refused_untouched_or_replaced(tmp_path, found):
    if found == "dataset":
        write(tmp_path / "t", numbered(1))
    elif found == "staged shards":
        interrupt(tmp_path / "t", 2, shard_records=1)
    else:
        (tmp_path / found).write_text("someone's")
    before = contents(tmp_path), names(tmp_path)
    with pytest.raises(FileExistsError, match='if_exists="overwrite"') as caught:
        rs.RecordWriter(tmp_path / "t")
    assert isinstance(caught.value, rs.RecstreamError) and caught.value.errno == errno.EEXIST
    assert (contents(tmp_path), names(tmp_path)) == before
    assert ids_by_shard(write(tmp_path / "t", numbered(1, 9), if_exists="overwrite")) == [[9]]
    assert names(tmp_path) == ["_t.manifest.json", "t"]


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    with pytest.raises(FileExistsError), rs.RecordWriter(tmp_path / "t") as writer:
        writer.write(b"ours")
        (tmp_path / "t").write_text("theirs")
    assert (tmp_path / "t").read_text() == "theirs"


def test_a_live_writer_is_not_disturbed(tmp_path):
    with rs.RecordWriter(tmp_path / "t") as writer:
        writer.write({"id": 1})
        writer.flush()
        with pytest.raises(FileExistsError, match="another writer"):
            rs.RecordWriter(tmp_path / "t", if_exists="overwrite")
    assert ids_by_shard(writer) == [[1]]


def test_staging_stays_only_with_a_finished_shard(tmp_path):
    _, error = interrupt(tmp_path / "t", 2, shard_records=3)
    assert names(tmp_path) == [] and not hasattr(error, "__notes__")
    _, error = interrupt(tmp_path / "t", 7, shard_records=3)
    assert names(tmp_path / "_t.partial") == ["00000.data", "00001.data", "journal", "lock"]
    assert "2 finished shards are kept" in error.__notes__[0]


def test_abort_leaves_a_later_writer_alone(tmp_path):
    first, _ = interrupt(tmp_path / "t", 1, shard_records=1)
    interrupt(tmp_path / "t", 2, shard_records=1, if_exists="overwrite")
    first.abort()
    assert "00001.data" in names(tmp_path / "_t.partial")


def test_a_manifest_cannot_have_files_outside_its_folder_removed(tmp_path):
    (tmp_path / "precious").write_text("mine")
    write(tmp_path / "out" / "t", numbered(1))
    stored = manifest(tmp_path / "out" / "t")
    stored["files"][0]["name"] = "../precious"
    (tmp_path / "out" / "_t.manifest.json").write_text(json.dumps(stored))
    write(tmp_path / "out" / "t", numbered(1), if_exists="overwrite")
    assert (tmp_path / "precious").exists()


def test_a_newer_manifest_is_refused(tmp_path):
    (tmp_path / "_t.manifest.json").write_text('{"format_version": 3}')
    with pytest.raises(rs.RecstreamError, match="upgrade recstream"):
        rs.RecordWriter(tmp_path / "t", if_exists="overwrite")


def test_files_get_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    write(tmp_path / "t", numbered(1))
    assert os.stat(tmp_path / "t").st_mode == os.stat(tmp_path / "usual").st_mode


def test_an_empty_source_does_not_replace_a_dataset(tmp_path):
    write(tmp_path / "t", numbered(1))
    before = contents(tmp_path)
    with pytest.raises(rs.IncompleteError, match="old dataset was kept"):
        write(tmp_path / "t", [], if_exists="overwrite")
    assert before.items() <= contents(tmp_path).items()
    write(tmp_path / "t", [], if_exists="overwrite", total=0)
    assert (tmp_path / "t").read_bytes() == b""


def test_another_dataset_named_like_a_shard_is_not_removed(tmp_path):
    write(tmp_path / "t-00000-of-00002", numbered(1))
    with pytest.raises(FileExistsError, match="a dataset of its own"):
        rs.RecordWriter(tmp_path / "t", if_exists="overwrite")
