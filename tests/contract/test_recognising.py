"""A suffix chooses the format to write, and the content determines the format to read."""

import glob
import os
from operator import attrgetter

import pytest

import recstream as rs
from contract.asking import write
from recstream._formats import FORMATS
from recstream._formats.resolving import split_name
from support.datasets import SCHEMA, ids, rows
from support.errors import raises
from support.running import contents, names

HAS_A_SUFFIX = pytest.mark.formats(that=attrgetter("suffixes"))
ONE_FILE = pytest.mark.formats(that=lambda can: not (can.file_per_column or can.members))


def other_suffixes(can):
    return [suffix for each in FORMATS.values() if each is not can for suffix in each.suffixes]


@HAS_A_SUFFIX
@pytest.mark.filterwarnings("error")
def test_each_suffix_chooses_it_and_follows_the_shard_number(tmp_path, can):
    for number, suffix in enumerate([*can.suffixes, can.suffixes[0].upper()]):
        by_suffix, by_option = (tmp_path / f"{way}{number}" for way in "ab")
        writer = write(by_suffix / f"t{suffix}", rows(2), SCHEMA, shard_records=1)
        write(by_option / f"t{suffix}", rows(2), SCHEMA, shard_records=1, format=can.name.upper())
        assert os.path.basename(writer.files[-1]) == f"t-00001-of-00002{suffix}"
        assert rs.open(by_suffix).format == can.name
        assert contents(by_suffix) == contents(by_option)


@pytest.mark.formats(that=attrgetter("needs_suffix"))
def test_a_path_without_the_suffix_is_kept_with_a_warning(tmp_path, can):
    with pytest.warns(RuntimeWarning, match=f"end the path with {can.suffixes[0]}"):
        writer = write(tmp_path / "t", rows(2), SCHEMA, format=can.name)
    assert writer.files == [str(tmp_path / "t")]


@HAS_A_SUFFIX
def test_gz_after_the_suffix_compresses_or_is_refused(tmp_path, can):
    path = tmp_path / f"t{can.suffixes[0]}.gz"
    if can.gz_suffix:
        write(path, rows(2), SCHEMA)
        assert (rs.open(path).format, rs.open(path).compression) == (can.name, "gzip")
    else:
        with raises(rs.UsageError, cure='compression="gzip"'):
            rs.RecordWriter(path, SCHEMA)


def test_what_it_cannot_do_is_refused_before_anything_is_made(tmp_path, can):
    for suffix in other_suffixes(can):
        if split_name(f"t{suffix}")[0].version > can.version:
            continue  # the suffix had no meaning when this format was released
        with raises(rs.UsageError, cure=f'format="{can.name}"'):
            rs.RecordWriter(tmp_path / f"t{suffix}", format=can.name)
    for codec in {c for each in FORMATS.values() for c in each.compressions} - {*can.compressions}:
        with raises(rs.UsageError, cure="compression"):
            rs.RecordWriter(tmp_path / "t", format=can.name, compression=codec)
    if not can.indexed:
        with raises(rs.UsageError, cure="index=True"):
            rs.RecordWriter(tmp_path / "t", format=can.name, index=True)
    assert not names(tmp_path)


def test_its_magic_is_no_other_formats(tmp_path, can):
    files = write(tmp_path / "t", rows(2), SCHEMA, format=can.name).files
    for file in files[-1:] if can.members else files:
        with open(file, "rb") as opened:
            head = opened.read(512)
        assert [each for each in FORMATS.values() if each.has_magic(head)] == [can]


@pytest.mark.sweep(most=10)
@pytest.mark.parametrize("options", [{}, {"shard_records": 4}], ids=["whole", "sharded"])
def test_without_a_manifest(tmp_path, can, kind, options):
    writer = write(tmp_path / "t", rows(10), SCHEMA, **kind, **options)
    assert sorted(glob.glob(writer.pattern)) == sorted(writer.files)
    os.remove(tmp_path / "_t.manifest.json")
    for given in (tmp_path / "t", tmp_path, writer.pattern, writer.files):
        dataset = rs.open(given)
        assert (dataset.format, len(dataset), ids(dataset)) == (can.name, 10, list(range(10)))
        (info,) = rs.info(given)
        assert (info.format, info.records) == (can.name, 10)
        report = rs.verify(given, deep=True)
        assert (report.problems, report.records) == ([], 10)
    assert not rs.is_complete(tmp_path / "t")


@ONE_FILE
def test_a_renamed_file(tmp_path, can, kind):
    (file,) = write(tmp_path / "written/t", rows(3), SCHEMA, **kind).files
    compression = kind["compression"] if can.compresses_files else None
    for name in ["data", "data.bin", "data.gz", *(f"data{end}" for end in other_suffixes(can))]:
        os.rename(file, file := tmp_path / name)
        dataset = rs.open(file)
        assert (dataset.format, dataset.compression) == (can.name, compression), name
        assert ids(dataset) == [0, 1, 2] and rs.verify(file).ok, name
