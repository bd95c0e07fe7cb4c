"""Other tools' tars, and damaged ones."""

import gzip
import io
import os
import shutil
import subprocess
import tarfile
import tracemalloc

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from recstream._formats.webdataset import offsets
from support.damage import blamed, cut, flip
from support.errors import raises
from support.folders import tree
from support.hdf5 import assert_same
from support.running import numbered, write

FORMS = {"ustar": tarfile.USTAR_FORMAT, "gnu": tarfile.GNU_FORMAT, "pax": tarfile.PAX_FORMAT}
SAMPLE = 2048  # the size in bytes of each sample from `pairs`


def tarred(files, form=tarfile.USTAR_FORMAT):
    """`files` are a dict, or pairs of a name and its content."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=form) as tar:
        for name, data in files.items() if isinstance(files, dict) else files:
            info = tarfile.TarInfo(name)
            info.size, info.mtime = len(data), 0.5 if form == tarfile.PAX_FORMAT else 0
            tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def pairs(count, start=0):
    numbers = range(start, start + count)
    return {f"{n}.{suffix}": b"%d" % n for n in numbers for suffix in ("txt", "cls")}


def saved(path, data):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else tarred(data))
    return path


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def classes(path):
    return [record["cls"] for record in rs.open(path)]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_long_names_folders_and_what_loaders_skip(tmp_path, form, wrap):
    keys = ["./a", "v1.0/é b", "d" * 120 + "/" + "e" * (90 if form == FORMS["ustar"] else 300)]
    files = {"__meta__/x.json": b"", "._a.txt": b"", "LICENSE": b""}
    for number, key in enumerate(keys):
        files |= {f"{key}.TXT": key.encode(), f"{key}.cls": b"%d\n" % number}
    path = saved(tmp_path / "t.tar", wrap(tarred(files, form)))
    expected = [{"__key__": key, "txt": key, "cls": n} for n, key in enumerate(keys)]
    assert list(rs.open(path)) == expected and rs.verify(path, deep=True).ok
    assert rs.open(path).schema == {"__key__": "str", "txt": "str", "cls": "int64"}
    assert any("no suffix" in note for note in rs.info(path)[0].notes)
    assert rs.salvage(path, tmp_path / "out/t.tar", index=True).ok
    with tarfile.open(tmp_path / "out/t.tar") as tar:
        last = tar.getmembers()[-1]
    index = (tmp_path / "out/_t.tar.index/t.tar.idx").read_text(encoding="utf-8")
    assert index.startswith("v1.2 3\n") and index.endswith(f" {last.offset_data} 2 {last.name}\n")
    assert rs.open(tmp_path / "out/t.tar")[[2, 0]] == [expected[2], expected[0]]


@pytest.mark.skipif(not shutil.which("tar"), reason="no tar")
def test_the_tar_command(tmp_path):
    tree(tmp_path / "in", pairs(3))
    subprocess.run(["tar", "-cf", "../t.tar", *sorted(pairs(3))], cwd=tmp_path / "in", check=True)
    assert classes(tmp_path / "t.tar") == [0, 1, 2] and rs.verify(tmp_path / "t.tar").ok


def test_members_are_read_by_suffix_and_samples_may_differ(tmp_path):
    grid = np.arange(6, dtype=">i2").reshape(2, 3)
    files = {"a.x.npy": npy(np.asfortranarray(grid)), "a.json": b'{"a": null}', "a.pkl": b"c"}
    files |= {"b.x.npy": npy(np.array([None])), "b.cls": b"cat", "b.txt": b"\xe9"}
    saved(tmp_path / "s-00.tar", files)
    saved(tmp_path / "s-01.tar", {"c.x.npy": npy(np.float32(2))})
    expected = [
        {"__key__": "a", "x.npy": grid.astype("int16"), "json": '{"a": null}', "pkl": b"c"},
        {"__key__": "b", "x.npy": files["b.x.npy"], "cls": "cat", "txt": b"\xe9"},
        {"__key__": "c", "x.npy": 2.0},
    ]
    assert_same(list(rs.open(tmp_path)), expected)
    assert list(rs.open(tmp_path, fields=["cls"])) == [{}, {"cls": "cat"}, {}]
    assert next(rs.open(tmp_path).batches(3))["cls"] == [None, "cat", None]


def test_ours_without_a_manifest_has_its_fields(tmp_path):
    record = {"id": 1, "x": 0.5, "grid": np.int8([1]), "f.npy": np.int8([2]), "b": b"", "txt": "é"}
    write(path := tmp_path / "t.tar", [record | {"words": ["a"]}] * 2)
    os.remove(tmp_path / "_t.tar.manifest.json")
    assert_same(rs.open(path)[1], record | {"words": ["a"]})
    convert.dataset(path, tmp_path / "copy/t.tar")
    assert (tmp_path / "copy/t.tar").stat().st_size == path.stat().st_size


@pytest.mark.parametrize("name", ["shard-{:06}.tar", "{:05}.tar", "v2_{:03}.tar.gz"])
def test_numbered_shards_are_one_dataset(tmp_path, name):
    for number in (0, 1, 3):
        data = tarred(pairs(2, 2 * number))
        saved(tmp_path / name.format(number), gzip.compress(data) if "gz" in name else data)
        saved(tmp_path / f"{number:05}_stats.json", b"{}")
    (info,) = rs.info(tmp_path)
    assert (info.records, info.shards) == (6, 3) and "number 2" in info.notes[0]
    for given in (tmp_path, info.path, info.pattern, info.files):
        assert classes(given) == [0, 1, 2, 3, 6, 7]
    assert classes(info.files[1]) == [2, 3]


def test_img2datasets_folder_is_its_tars_and_its_tables(tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    for number in range(2):
        saved(tmp_path / f"{number:05}.tar", pairs(2, 2 * number))
        saved(tmp_path / f"{number:05}_stats.json", b"{}")
        pq.write_table(pa.table({"status": ["success"]}), tmp_path / f"{number:05}.parquet")
    with raises(rs.UsageError, "2 datasets"):
        rs.open(tmp_path)
    assert [(i.format, i.records) for i in rs.info(tmp_path)] == [("parquet", 2), ("webdataset", 4)]
    assert classes(tmp_path / "*.tar") == [0, 1, 2, 3] and rs.verify(tmp_path).ok


def test_a_tar_beside_a_dataset_is_not_taken_for_another(tmp_path):
    saved(tmp_path / "source.tar", pairs(2))
    write(tmp_path / "t", numbered(1))
    assert list(rs.open(tmp_path)) == [{"id": 0}] and classes(tmp_path / "source.tar") == [0, 1]


@pytest.mark.parametrize(
    "files", [["README"], ["a.py", "b.c", "c.md"], ["1.jpg", "2.jpg", "1.cls", "2.cls"]], ids=str
)
def test_a_tar_of_other_files_is_unsupported(tmp_path, files):
    path = saved(tmp_path / "t.tar", dict.fromkeys(files, b"1"))
    for call in (rs.open, lambda path: rs.salvage(path, tmp_path / "out/t.tar")):
        with raises(rs.UsageError, "not a WebDataset"):
            call(path)
    assert "not a WebDataset" in str(rs.verify(path)) and rs.info(path)[0].state == "unproven"


def test_an_index_keeps_only_some_offsets(tmp_path, monkeypatch):
    monkeypatch.setattr(offsets, "_MOST_KEPT", 4)
    dataset = rs.open(saved(tmp_path / "t.tar", pairs(37)))
    assert [dataset[n]["cls"] for n in range(37)] == list(range(37))
    assert [record["cls"] for record in dataset[30:35]] == [30, 31, 32, 33, 34]


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("more", "kept"),
    [(0, 3), (1, 3), (511, 3), (512, 3), (513, 3), (1024, 3), (1300, 3), (2048, 4)],
)
def test_any_cut_is_found_and_no_half_sample_is_kept(tmp_path, wrap, more, kept):
    path = saved(tmp_path / "t.tar", wrap(tarred(pairs(6))[: 3 * SAMPLE + more]))
    report = rs.verify(path)
    assert report.records == kept and "cut short" in str(report) and not report.ok
    with raises(rs.CorruptDataError, "cut short"):
        list(rs.open(path))
    assert rs.salvage(path, out := tmp_path / "out/t.tar").records == kept
    assert out.read_bytes() == tarred(pairs(6))[: kept * SAMPLE] + bytes(1024)


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
@pytest.mark.parametrize("at", [0, 130, 1024, 1024 + 150])
def test_a_bad_header_costs_its_sample(tmp_path, wrap, at):
    flip(path := saved(tmp_path / "t.tar", pairs(5)), 2 * SAMPLE + at)
    (problem,) = rs.verify(saved(path, wrap(path.read_bytes()))).problems
    assert (problem.record, problem.offset) == (2, 2 * SAMPLE + at // 512 * 512)
    rs.salvage(path, tmp_path / "out/t.tar")
    assert classes(tmp_path / "out/t.tar") == [0, 1, 3, 4]
    with raises(rs.ExistsError, "no schema"):
        write(tmp_path / "out/t.tar", numbered(1), if_exists="append")


def test_salvage_stays_out_of_a_nested_tar(tmp_path):
    inner = tarred({f"in{n}.tar": b"" for n in range(3)})
    files = {f"{key}.tar": inner if key == "c" else b"" for key in "abcd"}
    flip(path := saved(tmp_path / "t.tar", files), 1024)
    rs.salvage(path, tmp_path / "out/t.tar")
    assert [each["__key__"] for each in rs.open(tmp_path / "out/t.tar")] == ["a", "b", "d"]


def test_joined_tars_are_found_and_salvaged(tmp_path):
    path = saved(tmp_path / "t.tar", tarred(pairs(2)) + tarred(pairs(2, 2)))
    assert "loaders stop" in str(rs.verify(path))
    rs.salvage(path, tmp_path / "out/t.tar")
    assert classes(tmp_path / "out/t.tar") == [0, 1, 2, 3]


def test_salvage_leaves_out_changed_data_of_ours(tmp_path):
    records = [{"txt": f"{n:0400}"} for n in range(200)]
    write(path := tmp_path / "t.tar", records)
    flip(path, 100 * 1024 + 600)
    assert not rs.salvage(path, tmp_path / "out/t.tar").ok
    kept = list(rs.open(tmp_path / "out"))
    assert 190 < len(kept) < 200 and all(record in records for record in kept)


def test_a_cut_is_told_alike_by_verify_and_salvage(tmp_path):
    path = saved(tmp_path / "t.tar", tarred({"a.txt": b"a", "b.txt": bytes(700)})[:1600])
    for report in (rs.verify(path), rs.salvage(path, tmp_path / "out/t.tar")):
        assert "a member of 700 bytes" in report.problems[0].reason


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_link_that_loaders_would_skip(tmp_path, link):
    folder = tree(tmp_path / "in", pairs(2) | {"2.cls": b"2"})
    link(folder / "0.txt", folder / "2.txt")
    with tarfile.open(path := tmp_path / "t.tar", "w") as tar:
        tar.add(folder, ".")
    report = rs.verify(path)
    assert (report.records, len(report.problems)) == (3, 1) and "'./2.txt' is a link" in str(report)


def test_hidden_files_that_loaders_would_take_for_samples(tmp_path):
    files = {f"in/{mark}{name}": data for name, data in pairs(2).items() for mark in ("._", "")}
    (problem,) = rs.verify(path := saved(tmp_path / "t.tar", files)).problems
    assert "'in/._0.txt' is a hidden file" in problem.reason and classes(path) == [0, 1]
    rs.salvage(path, tmp_path / "out/t.tar")
    assert rs.verify(tmp_path / "out").ok and classes(tmp_path / "out") == [0, 1]


def test_repeated_keys(tmp_path):
    saved(tmp_path / "s-00.tar", [*pairs(3).items(), *pairs(1, 2).items()])
    second = saved(tmp_path / "s-01.tar", pairs(2, 7) | pairs(1, 1))
    near, far = rs.verify(tmp_path).problems
    assert near.record == 3 and "key '2'" in near.reason
    assert (far.file, far.record) == (str(second), 2) and "record 1 of" in far.reason
    rs.salvage(tmp_path, tmp_path / "out/t.tar")
    assert len(rs.verify(tmp_path / "out").problems) == 2


@pytest.mark.parametrize("index", ["t.tar.idx", "_t.tar.index/t.tar.idx"])
def test_an_index_that_does_not_match(tmp_path, index):
    write(path := tmp_path / "t.tar", numbered(5), for_readers=["dali", "energon"])
    os.remove(tmp_path / "_t.tar.manifest.json")
    assert rs.verify(path).ok
    sound = (index := tmp_path / index).read_bytes()
    for harm, place in [(flip, 5), (flip, len(sound) - 9), (cut, -8), (cut, 0)]:
        harm(index, place)
        assert blamed(path) == {str(index)}
        index.write_bytes(sound)
    index.write_bytes(sound + sound[-8:])
    assert blamed(path) == {str(index)}


def test_a_stale_index_of_another_tool_beside_ours(tmp_path):
    write(path := tmp_path / "t.tar", numbered(2))
    index = saved(tmp_path / "t.tar.idx", np.uint64([0, 1024, 2048]).tobytes())
    assert rs.verify(path).ok
    write(path, numbered(3), if_exists="overwrite")
    assert blamed(path) == {str(index)}


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME])
@pytest.mark.parametrize("size", [2**30, 2**60])
def test_a_claimed_size_allocates_nothing(tmp_path, wrap, kind, size):
    info = tarfile.TarInfo("a.bin")
    info.size, info.type = size, kind
    path = saved(tmp_path / "t.tar", wrap(info.tobuf(tarfile.GNU_FORMAT) + bytes(4096)))
    tracemalloc.start()
    try:
        with raises(rs.CorruptDataError):
            list(rs.open(path))
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_a_tar_whose_npy_claims_too_much_gives_its_bytes(tmp_path):
    data = npy(np.zeros(100, np.uint8)).replace(b"(100,), }" + b" " * 9, b"(100000000000,), }")
    assert rs.open(saved(tmp_path / "t.tar", {"a.npy": data}))[0]["npy"] == data


def members(path):
    with tarfile.open(path) as tar:
        return [(each.name.partition(".")[2], tar.extractfile(each).read()) for each in tar]


@pytest.mark.filterwarnings("ignore:.*(Hugging Face refuses|numbers the samples)")
@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_a_copy_has_the_members_that_only_late_samples_have(tmp_path, wrap):
    saved(tmp_path / "in/a-00.tar", wrap(tarred({f"{n}.jpg": b"j" for n in range(70)})))
    late = {"70.png": b"p", "70.txt": b"late", "71.jpg": b"j", "71.depth.exr": b"e"}
    saved(tmp_path / "in/a-01.tar", wrap(tarred(late)))
    convert.dataset(tmp_path / "in", out := tmp_path / "all.tar")
    kept = [each for each in members(out) if each[0] != "json"]
    assert kept[70:] == [("png", b"p"), ("txt", b"late"), ("jpg", b"j"), ("depth.exr", b"e")]
    convert.dataset(tmp_path / "in", out := tmp_path / "a.parquet", fields="jpg,txt")
    assert rs.open(out).schema == {"jpg": rs.Optional(rs.File("jpg")), "txt": rs.Optional("str")}
    assert list(rs.open(out)[69:]) == [{"jpg": b"j"}, {"txt": "late"}, {"jpg": b"j"}]


@pytest.mark.parametrize(
    ("last", "field"),
    [
        (np.float64([[2**24 + 1, 0.1]]), rs.Array("float64", (1, 2))),
        (np.ones((3, 2), "f2"), rs.Array("float32", (None, 2))),
        (np.ones((1, 3), "f4"), rs.File("npy")),
        (np.ones(2, "f4"), rs.File("npy")),
        (np.int64([[2**60 + 1, 0]]), rs.File("npy")),
    ],
)
def test_a_copy_keeps_arrays_that_differ_exactly(tmp_path, last, field):
    files = {f"{n}.npy": npy(np.ones((1, 2), "f4")) for n in range(70)}
    source = saved(tmp_path / "a.tar", files | {"70.npy": npy(last)})
    convert.dataset(source, out := tmp_path / "out/b.tar", drop="__key__")
    assert rs.open(out).schema == {"npy": field}
    assert np.load(io.BytesIO(members(out)[-1][1])).tolist() == last.tolist()


def test_a_copy_keeps_members_that_are_not_what_their_suffix_says(tmp_path):
    source = saved(tmp_path / "a.tar", pairs(70) | {"70.txt": b"\xff", "70.cls": b"cat"})
    convert.dataset(source, out := tmp_path / "out/b.parquet", drop="__key__")
    assert list(rs.open(out)[69:]) == [
        {"txt": b"69", "cls": b"69"},
        {"txt": b"\xff", "cls": b"cat"},
    ]
