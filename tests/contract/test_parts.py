"""A dataset written in parts, and merged."""

import recstream as rs
from recstream._commit.manifest import ATTACHMENT, Manifest
from recstream._io.names import OwnNames
from recstream._io.paths import folder_at
from support.fitting import fit_schema
from support.hdf5 import assert_same
from support.jobs import inputs, options_for
from support.parts import SCHEMA, interrupt_part, write_and_merge, write_parts
from support.running import contents, manifest, names


def test_it_has_the_files_of_one_writer_whose_shards_end_where_the_parts_do(tmp_path, can):
    merged = write_and_merge(tmp_path / "parts", format := can.name)
    options = {"shard_records": 3, "on_error": "skip", **options_for(format)}
    with rs.RecordWriter(tmp_path / "one/t", fit_schema(format, SCHEMA), **options) as writer:
        writer.write_many(inputs(12, format=format))
    found, wanted = (contents(tmp_path / name) for name in ("parts", "one"))
    assert found.pop("_t.manifest.json") != wanted.pop("_t.manifest.json")
    ours, theirs = (manifest(tmp_path / name / "t") for name in ("parts", "one"))
    if can.numbers_records:  # a part cannot know how many records come before its own
        assert found.keys() == wanted.keys()
        assert_same(list(rs.open(tmp_path / "parts/t")), list(rs.open(tmp_path / "one/t")))
    else:
        assert found == wanted and ours["files"] == theirs["files"]
    assert all(ours[key] == theirs[key] for key in ("counts", "options", "schema"))
    assert (merged.records, merged.rejected, merged.shards) == (9, 3, 3)
    assert merged.pattern == writer.pattern.replace(str(tmp_path / "one"), str(tmp_path / "parts"))
    assert rs.verify(tmp_path / "parts/t", deep=True).ok
    assert "_t.partial" not in names(tmp_path / "parts")


def test_a_part_resumes(tmp_path, format):
    interrupt_part(tmp_path / "out", 0, format)
    first = write_parts(tmp_path / "out", format, if_exists="resume")
    assert [writer.stats.resumed for writer in first] == [4, 0, 0]
    for _ in ("finished", "merged"):
        again = write_parts(tmp_path / "out", format, if_exists="resume")
        assert [writer.stats.resumed for writer in again] == [8, 0, 4]
        assert [[e.position for e in writer.rejects()] for writer in again] == [[1, 5], [], [1]]
        rs.merge(tmp_path / "out/t")
    write_and_merge(tmp_path / "clean", format)
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


def test_files_about_the_whole_dataset_are_attached(tmp_path, can):
    write_and_merge(tmp_path, can.name)
    listed = Manifest.read(folder_at(str(tmp_path)), OwnNames("t"))
    attached = {
        file.name: (tmp_path / file.name).read_bytes() for file in listed.with_role(ATTACHMENT)
    }
    assert attached == can.dataset_files("t", listed)
