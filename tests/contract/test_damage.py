"""`verify` finds any damage, and `salvage` keeps the intact records if the format allows."""

import os
import shutil

import pytest

import recstream as rs
from contract.asking import write
from support.damage import blamed, cut, flip, swap
from support.datasets import SCHEMA, ids, rows
from support.errors import raises
from support.fitting import fit_all, fit_schema
from support.hdf5 import assert_same
from support.running import contents


def places(size):
    """Every offset of a small file, and an even sample of a larger one."""
    return range(0, size, 1 + size // 150)


@pytest.mark.sweep
def test_any_flipped_bit_and_any_cut(tmp_path, sample, kind):
    path = tmp_path / "t"
    write(path, [*rows(2), {}], SCHEMA, on_error="skip", **kind)
    assert rs.verify(path, deep=True).ok
    for name, data in contents(tmp_path).items():
        file, name = tmp_path / name, os.path.normpath(name)
        for offset in sample(places(len(data))):
            flip(file, offset, offset % 8)
            assert name in str(report := rs.verify(path)) and not report.ok, (name, offset)
            flip(file, offset, offset % 8)
        for size in [*sample(places(len(data))[::3], 3), len(data) - 1]:
            file.write_bytes(data[:size])
            assert name in str(report := rs.verify(path)) and not report.ok, (name, size)
        file.write_bytes(data + b"\n")
        assert not rs.verify(path).ok
        file.write_bytes(data)
    assert rs.verify(path).ok


def test_missing_extra_and_swapped_files(tmp_path, kind):
    path = tmp_path / "t"
    files = write(path, rows(6), SCHEMA, shard_records=2, **kind).files
    one, other = files[0], files[0].replace("00000-of", "00001-of")
    swap(one, other)
    assert blamed(path) == {one, other}
    assert f"written as {os.path.basename(other)}" in str(rs.verify(path))
    swap(one, other)
    for tag in ("00003-of-00003", "00000-of-00009"):
        extra = shutil.copy(one, one.replace("00000-of-00003", tag))
        assert blamed(path) == {extra}
        os.remove(extra)
    os.remove(other)
    assert blamed(path) == {other}
    assert rs.verify(path).records == 4


def test_a_shard_of_another_dataset(tmp_path, format):
    files = write(tmp_path / "t", rows(4), SCHEMA, format=format, shard_records=2).files
    others = write(tmp_path / "u", rows(14, 10), SCHEMA, format=format, shard_records=2).files
    shutil.copy(others[-1], files[-1])
    assert blamed(tmp_path / "t") == {files[-1]}


def test_a_cut_shows_without_a_manifest(tmp_path, kind):
    files = write(tmp_path / "t", rows(10), SCHEMA, **kind).files
    os.remove(tmp_path / "_t.manifest.json")
    cut(files[-1], -1)
    assert files[-1] in blamed(files)
    with raises(rs.CorruptDataError, file=files[-1]):
        list(rs.open(files))


@pytest.mark.parametrize("harm", [os.remove, cut, flip])
def test_salvage_keeps_sound_shards_and_invents_nothing(tmp_path, can, kind, harm):
    options = {"shard_records": 300, "metadata": {"a": 1}, **kind}
    files = write(tmp_path / "t", rows(900), SCHEMA, **options).files
    victim = next(file for file in files if "00001-of" in os.path.basename(file))
    among_records = min(os.path.getsize(victim) // 2, 20_000)  # and not in any padding after them
    harm(victim) if harm is os.remove else harm(victim, among_records)
    before = contents(tmp_path)
    report = rs.salvage(tmp_path / "t", tmp_path / "out/t")
    saved = rs.open(tmp_path / "out/t")
    assert (saved.format, saved.schema) == (can.name, fit_schema(can, SCHEMA))
    assert saved.metadata == {"a": 1}
    kept, written = ids(saved), fit_all(can, rows(900))
    assert (kept[:300], kept[-300:]) == (list(range(300)), list(range(600, 900)))
    assert_same(list(saved), [written[number] for number in kept])
    assert report.records == len(kept) < 900
    assert {problem.file for problem in report.problems} == {victim}
    assert before.items() <= contents(tmp_path).items()


def test_salvage_copies_an_intact_dataset(tmp_path, can):
    write(tmp_path / "t", rows(5), SCHEMA, format=can.name)
    assert rs.salvage(tmp_path / "t", tmp_path / "out/t").ok
    assert_same(list(rs.open(tmp_path / "out/t")), fit_all(can, rows(5)))


def test_salvage_without_a_manifest_keeps_the_other_shards(tmp_path, can):
    files = write(tmp_path / "t", rows(900), SCHEMA, format=can.name, shard_records=300).files
    os.remove(tmp_path / "_t.manifest.json")
    victim = next(file for file in files if "00001-of" in os.path.basename(file))
    cut(victim, min(os.path.getsize(victim) // 2, 20_000))
    report = rs.salvage(files, tmp_path / "out/t")
    assert report.records == len(rs.open(tmp_path / "out/t")) and 600 <= report.records < 900
    assert rs.open(tmp_path / "out/t").schema == rs.open(files[: len(files) // 3]).schema
    assert victim in {problem.file for problem in report.problems}
