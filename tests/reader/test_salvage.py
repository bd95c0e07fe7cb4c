"""Salvage keeps no record that may be wrong without saying so."""

import gzip
import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

import recstream as rs
from recstream._reader import salvage
from support.damage import cut, flip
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
def test_an_idx_shard_that_does_not_fit_is_lost_unless_a_manifest_frames_it(manifest, harm):
    harm(made("t", "idx", 4, shard_records=2)[0])
    if not manifest:
        os.remove("_t.manifest.json")
    kept, report = salvaged()
    assert kept == ([0, 1, 2, 3] if manifest and harm is not os.remove else [2, 3])
    assert "t-00000-of-00002" in report


def test_frames_that_damaged_deflate_data_repeats_are_left_out():
    file = Path(made("t", "tfrecord-gzip", 4)[0])
    frames = gzip.decompress(file.read_bytes())
    size = len(frames) // 4
    echoing = frames[: 2 * size + 5] + frames[:size] + frames[3 * size :]
    file.write_bytes(gzip.compress(echoing)[:-8] + file.read_bytes()[-8:])
    kept, report = salvaged()
    assert kept == [0, 1, 3] and "1 repeat of" in report


def inflating_to(written, read, manifest=True):
    """What is salvaged if damage turns one-letter records into others. A `-` is a bad frame."""

    def frames(letters):
        file = write("plain", [letter.encode() for letter in letters], if_exists="overwrite").files
        return Path(file[0]).read_bytes()

    file = Path(write("t", [letter.encode() for letter in written], compression="gzip").files[0])
    content = frames(read).replace(frames("-"), frames("-")[:-4] + bytes(4))
    file.write_bytes(gzip.compress(content)[:-8] + file.read_bytes()[-8:])
    if not manifest:
        os.remove("_t.manifest.json")
    report = rs.salvage("t", "out/t")
    assert sum("how often each was written" in note for note in report.notes) == 1
    return b"".join(rs.open("out/t")).decode(), str(report)


@pytest.mark.parametrize("manifest", [True, False])
@pytest.mark.parametrize("read", ["aab-ab", "-ababab", "ab-abab"])
def test_records_that_really_repeat_are_kept(read, manifest):
    kept, report = inflating_to(read.replace("-", "c"), read, manifest)
    assert kept == read.replace("-", "") and ("at least 1 of the" in report) == manifest


def test_an_echo_with_no_bad_frame_makes_no_more_records_than_were_written():
    kept, report = inflating_to("abab", "abbab")
    assert kept == "abba" and "1 record beyond the 4" in report and "are lost" not in report


def test_a_plain_file_with_more_frames_than_were_written_has_no_negative_loss():
    file = Path(made("t", "tfrecord", 4)[0])
    file.write_bytes(file.read_bytes() * 2 + b"stray")
    report = salvaged()[1]
    assert "holds 8 records, and 4 were written" in report and "of the 4" not in report


@pytest.mark.filterwarnings("error", "ignore:.*MNIST")
@pytest.mark.parametrize("kind", ["tfrecord", "idx"])
def test_a_misleading_name_warns_unless_the_format_is_chosen(kind):
    made("t", kind)
    with pytest.warns(RuntimeWarning, match=f"says .npy, but it is written as {kind}") as caught:
        rs.salvage("t", "o.npy")
    assert [each.filename for each in caught] == [__file__]
    assert rs.salvage("t", "meant.npy", format=kind).ok


PIXELS = np.random.default_rng(0).integers(0, 4, (1000, 12, 12), np.uint8)


def noisy(compression, manifest):
    """Returns the path of the file that holds the pixels."""
    schema = {"pixels": rs.Array("uint8", (12, 12)), "id": "int32"}
    with rs.RecordWriter("t", schema, format="idx", compression=compression) as writer:
        writer.write_batch({"pixels": PIXELS, "id": np.arange(1000, dtype=np.int32)})
    if not manifest:
        os.remove("_t.manifest.json")
    return writer.files[0]


def kept_rightly(first=0):
    kept, report = salvaged()
    for record in rs.open("out/t") if kept else ():
        assert np.array_equal(record["pixels"], PIXELS[record["id"]])
    assert kept == list(range(first, first + len(kept)))
    return len(kept), report


@pytest.mark.parametrize("manifest", [True, False])
def test_a_flip_in_zipped_idx_keeps_only_what_a_manifest_bears_out(manifest):
    file = noisy("gzip", manifest)
    size = os.path.getsize(file)
    for offset in (size // 3, size // 2, size - 500, size - 6):
        flip(file, offset)
        count, report = kept_rightly()
        if manifest:
            assert 1000 * offset / size - 60 < count <= 1000 * offset / size + 10
            assert f"{1000 - count} of the 1,000" in report and "kept 1,000" not in report
        else:
            assert count == 0
        flip(file, offset)
    cut(file, size // 2)
    assert 450 < kept_rightly()[0] < 550


def test_a_flip_that_hides_the_end_of_a_gzip_stream_is_no_cut():
    file = Path(noisy("gzip", manifest=False))
    file.write_bytes(gzip.compress(gzip.decompress(file.read_bytes())))
    for offset in range(file.stat().st_size - 40, file.stat().st_size - 10):
        flip(file, offset, offset % 8)
        assert kept_rightly()[0] == 0, offset
        flip(file, offset, offset % 8)


@pytest.mark.parametrize("manifest", [True, False])
def test_a_flip_in_an_idx_header_misframes_no_row(sample, manifest):
    file = noisy(None, manifest)
    for offset in (2, 3, 8, 10, 11, 15):
        for bit in sample(range(8), 2):
            if (offset, bit) != (2, 0):  # uint8 to int8, which only a manifest shows
                flip(file, offset, bit)
                # The first stride, of 4,096 bytes, ends in row 28.
                assert kept_rightly(first=29)[0] == (971 if manifest else 0), (offset, bit)
                flip(file, offset, bit)


@pytest.mark.parametrize("count", [0, 100, 10**6])
def test_a_wrong_count_hides_no_changed_row(count):
    with open(noisy(None, manifest=True), "r+b") as file:
        for offset, data in {4: count.to_bytes(4, "big"), 143_500: b"c"}.items():
            file.seek(offset)
            file.write(data)
    assert kept_rightly(first=29)[0] == 995 - 29


@pytest.mark.parametrize(("end", "kept"), [(b"stray", 1000), (b"\x1f\x8b\x08 damaged member", 0)])
def test_what_follows_another_tools_gzip_members(end, kept):
    file = Path(noisy("gzip", manifest=False))
    content = gzip.decompress(file.read_bytes())
    file.write_bytes(gzip.compress(content[:999]) + gzip.compress(content[999:]) + end * 20)
    assert kept_rightly()[0] == kept


@pytest.mark.parametrize(("surplus", "kept"), [(1, 1000), (5000, 0)])
def test_surplus_in_another_tools_idx(surplus, kept):
    with open(noisy(None, manifest=False), "ab") as file:
        file.write(bytes(surplus))
    assert kept_rightly()[0] == kept


def test_only_the_writers_warnings_become_notes(monkeypatch):
    def items(*arguments):
        warnings.warn("of another thread", stacklevel=1)
        return real(*arguments)

    real = salvage._items
    monkeypatch.setattr(salvage, "_items", items)
    made("t", "idx")
    with pytest.warns(UserWarning, match="another thread"):
        notes = "\n".join(rs.salvage("t", "out").notes)
    assert "MNISTIter" in notes and "another thread" not in notes
