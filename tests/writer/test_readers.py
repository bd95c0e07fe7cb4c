"""`for_readers`: a folder's sidecar files follow every kind of change to its datasets."""

import json
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import recstream as rs
from support.errors import raises
from support.folders import encoded
from support.jobs import published, stopped
from support.running import contents, names, write
from support.samples import photo

ALL = ["wids", "timm", "open_clip", "energon", "dali"]
SCHEMA = {"jpg": rs.Image(), "cls": "int64", "txt": "str"}
JPEG = encoded(photo(0, 8, 8))


def samples(count):
    return [{"jpg": JPEG, "cls": number, "txt": "a"} for number in range(count)]


def made(path, count=5, **options):
    return write(path, samples(count), SCHEMA, **{"for_readers": ALL, "shard_records": 2} | options)


def loaded(file):
    return json.loads("".join(line for line in file.read_text().splitlines() if line[0] != "#"))


def check(folder, **counts):
    """Asserts that every sidecar file lists only these splits, as `tarfile` counts them."""
    shards = {}
    for split, count in counts.items():
        shards[split] = {}
        for file in sorted(folder.glob(f"{split}*.tar")):
            with tarfile.open(file) as tar:
                shards[split][file.name] = len({name.split(".")[0] for name in tar.getnames()})
        assert sum(shards[split].values()) == count
    whole = {name: count for each in shards.values() for name, count in each.items()}
    wids = {file.name: loaded(file)["shardlist"] for file in folder.glob("*.wids.json")}
    assert {name: {s["url"]: s["nsamples"] for s in each} for name, each in wids.items()} == {
        f"_{split}.tar.wids.json": each for split, each in shards.items()
    }
    timm = loaded(folder / "_info.json")["splits"]
    assert {name: each["num_samples"] for name, each in timm.items()} == counts
    for split, each in timm.items():
        assert dict(zip(each["filenames"], each["shard_lengths"], strict=True)) == shards[split]
    assert {name: n for name, n in loaded(folder / "sizes.json").items() if n} == whole
    assert loaded(folder / ".nv-meta/.info.json") == {"shard_counts": whole}
    parts = loaded(folder / ".nv-meta/split.yaml")["split_parts"]
    assert parts == {split: list(each) for split, each in shards.items()}
    report = rs.verify(folder)
    assert (report.problems, report.notes) == ([], [])


@pytest.mark.filterwarnings("error")
def test_splits_additions_parts_and_overwrites(tmp_path):
    made(tmp_path / "train.tar")
    made(tmp_path / "val.tar", 3, shard_records=None)
    check(tmp_path, train=5, val=3)
    write(tmp_path / "train.tar", samples(3), if_exists="append")
    write(tmp_path / "val.tar", samples(1), if_exists="append")
    check(tmp_path, train=8, val=4)
    for index in range(2):
        made(tmp_path / "test.tar", 3, part=(index, 2))
    assert "test" not in loaded(tmp_path / "_info.json")["splits"]
    rs.merge(tmp_path / "test.tar")
    made(tmp_path / "train.tar", 1, if_exists="overwrite", shuffle=True)
    check(tmp_path, train=1, val=4, test=6)
    for split in ("train", "test"):
        made(tmp_path / f"{split}.tar", if_exists="overwrite", for_readers=None)
    check(tmp_path, val=4)
    made(tmp_path / "val.tar", if_exists="overwrite", for_readers=None)
    assert all(name.endswith((".tar", ".manifest.json")) for name in names(tmp_path))


def test_writers_that_race_lose_no_split(tmp_path):
    counts = {f"s{number}": number + 1 for number in range(6)}
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda name: made(tmp_path / f"{name}.tar", counts[name]), counts))
    check(tmp_path, **counts)


def test_a_salvage_and_a_store(tmp_path, objects):
    options = {"for_readers": ALL, "checkpoint_seconds": 0}
    stopped(tmp_path / "t.tar", lambda writer: writer.write_many(samples(3)), SCHEMA, **options)
    rs.salvage(tmp_path / "t.tar", tmp_path / "t.tar")
    check(tmp_path, t=3)
    made("objects://bucket/data/t.tar")
    made(tmp_path / "local/t.tar")
    objects().get("bucket/data", str(tmp_path / "copy"), recursive=True)
    assert contents(tmp_path / "copy") == contents(tmp_path / "local")


@pytest.mark.sweep
@pytest.mark.parametrize("way_on", ["resume", "merge"])
def test_after_any_failed_call_the_next_writer_finishes_them(tmp_path, faults, sample, way_on):
    readers = {"for_readers": ["timm", "energon"], "shard_records": None}
    made(tmp_path / "clean/t.tar", **readers)
    calls = list(faults.log)
    start = calls.index(("replace", "t.tar"))
    for number in sample(range(start, len(calls)), 6):
        faults.fail_at(number, once=False)
        try:
            made(path := tmp_path / f"{number}/t.tar", **readers)
        except OSError:
            faults.heal()
            made(path, if_exists="resume", **readers) if way_on == "resume" else rs.merge(path)
        faults.heal()
        assert published(path.parent) == contents(tmp_path / "clean"), calls[number]


@pytest.mark.parametrize("name", ["sizes.json", "_info.json", ".nv-meta/.info.json"])
def test_anothers_file_is_never_replaced(tmp_path, name):
    (file := tmp_path / name).parent.mkdir(exist_ok=True)
    file.write_text("{}")
    with raises(rs.ExistsError, cure="for_readers", filename=str(file)):
        made(tmp_path / "t.tar")
    assert contents(tmp_path) == {name: b"{}"}
    file.unlink()
    writer = rs.RecordWriter(tmp_path / "t.tar", SCHEMA, for_readers=ALL)
    writer.write_many(samples(1))
    file.write_text("{}")
    with pytest.warns(RuntimeWarning, match="so it was not updated"):
        writer.close()
    assert file.read_text() == "{}" and rs.is_complete(tmp_path / "t.tar")


def test_energon_keeps_the_users_type_of_sample(tmp_path):
    made(tmp_path / "train.tar")
    (file := tmp_path / ".nv-meta/dataset.yaml").write_text(mine := file.read_text() + "# mine\n")
    made(tmp_path / "val.tar")
    assert file.read_text() == mine
    check(tmp_path, train=5, val=5)


def test_verify_finds_a_wrong_count_and_merge_mends_it(tmp_path):
    made(tmp_path / "train.tar")
    old = (tmp_path / "sizes.json").read_bytes()
    made(tmp_path / "val.tar")
    (tmp_path / "sizes.json").write_bytes(old)
    (tmp_path / "_info.json").unlink()
    report = rs.verify(tmp_path)
    assert [problem.file for problem in report.problems] == [str(tmp_path / "sizes.json")]
    assert len(report.notes) == 1 and "_info.json" in report.notes[0]
    rs.merge(tmp_path / "val.tar")
    check(tmp_path, train=5, val=5)
    (tmp_path / "sizes.json").write_bytes(old.replace(b": 2", b": 3"))
    assert "sizes.json is not as recstream wrote it" in str(rs.verify(tmp_path).problems)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("t.tar", {"for_readers": ["openclip"]}, "open_clip"),
        ("t.tfrecord", {"for_readers": ["timm"]}, "needs WebDataset"),
        ("t.tar.gz", {"for_readers": ["wids"]}, "seeks"),
        ("t.tar.gz", {"for_readers": ["energon"]}, "seeks"),
        ("t.tar.gz", {"for_readers": ["dali"]}, "only plain"),
        ("target.tar", {"for_readers": ["timm"]}, "list of shards"),
        ("a{1,2}.tar", {"for_readers": ["open_clip"]}, "misread"),
        ("a#b.tar", {"for_readers": ["wids"]}, "misread"),
    ],
)
def test_what_a_reader_could_not_load_is_refused_at_the_start(tmp_path, name, options, words):
    with raises(rs.UsageError, words):
        rs.RecordWriter(tmp_path / name, SCHEMA, **options)
    assert not names(tmp_path)


def test_conflicts_and_other_readers_than_before(tmp_path):
    made(path := tmp_path / "train.tar")
    with raises(rs.UsageError, "same timm split"):
        made(tmp_path / "train", format="webdataset", for_readers="timm")
    with raises(rs.UsageError, "a different sample type"):
        rs.RecordWriter(tmp_path / "val.tar", {"txt": "str"}, for_readers="Energon")
    with raises(rs.ExistsError, differs=("for_readers",)):
        made(path, if_exists="resume", for_readers=["dali"])
    with raises(rs.ExistsError, cure="for_readers"):
        made(path, if_exists="append", for_readers=["dali"])


@pytest.mark.parametrize("schema", [{"txt": "str"}, None], ids=["declared", "inferred"])
def test_a_member_that_a_reader_looks_for(tmp_path, schema):
    with pytest.warns(RuntimeWarning, match="timm looks for the member jpg") as caught:
        write(tmp_path / "t.tar", [{"txt": "a"}] * 3, schema, for_readers=["timm"])
    assert len(caught) == 1


def test_dali_is_the_index(tmp_path):
    write(tmp_path / "a/t", [b"x"], for_readers=["dali"])
    write(tmp_path / "b/t", [b"x"], index=True)
    assert contents(tmp_path / "a/_t.index") == contents(tmp_path / "b/_t.index") != {}
