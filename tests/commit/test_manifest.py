"""How the parser handles a manifest that this release did not write."""

import json

import pytest

import recstream as rs
from recstream._commit import journal
from recstream._core.crc import crc32c

SCHEMA = {"x": "int64"}
FROM_THE_FUTURE = {
    "format": lambda contents: contents.update(format="lance"),
    "compression": lambda contents: contents.update(compression="zstd"),
    "field": lambda contents: contents["schema"][0].update(type="File"),
    "argument": lambda contents: contents["schema"][0].update(zone="UTC"),
}


def write(path, **options):
    with rs.RecordWriter(path, SCHEMA, shard_records=1, **options) as writer:
        writer.write({"x": 1})
    return writer


def edit(file, change):
    """Stores the manifest as a writer would, with a valid checksum."""
    contents = json.loads(file.read_bytes())
    del contents["checksum"]
    change(contents)
    checksum = crc32c(json.dumps(contents, sort_keys=True, separators=(",", ":")).encode())
    file.write_text(json.dumps({**contents, "checksum": checksum}, indent=1) + "\n")


@pytest.mark.parametrize("what", FROM_THE_FUTURE)
def test_what_a_newer_release_wrote_is_no_damage(tmp_path, what):
    write(path := tmp_path / "t")
    edit(tmp_path / "_t.manifest.json", FROM_THE_FUTURE[what])
    for call in (rs.open, rs.merge, lambda path: write(path, if_exists="resume")):
        with pytest.raises(rs.VersionError, match="newer one wrote it; upgrade"):
            call(path)
    (problem,) = rs.verify(path).problems
    assert "upgrade" in problem.reason and rs.info(path)[0].problems == [problem]
    assert not rs.is_complete(path)
    write(path, if_exists="overwrite")
    assert list(rs.open(path)) == [{"x": 1}]


@pytest.mark.parametrize("what", FROM_THE_FUTURE)
def test_nor_is_its_part(tmp_path, what):
    write(tmp_path / "t", part=(0, 1))
    edit(next(tmp_path.rglob("receipt")), FROM_THE_FUTURE[what])
    with pytest.raises(rs.VersionError):
        rs.merge(tmp_path / "t")
    assert next(tmp_path.rglob("00000.data"))


@pytest.mark.parametrize("what", FROM_THE_FUTURE)
def test_nor_is_its_unfinished_run(tmp_path, what):
    with pytest.raises(rs.IncompleteError):
        write(tmp_path / "t", total=2)
    file = tmp_path / "_t.partial" / "journal"
    entries = journal.decode(file.read_bytes())
    FROM_THE_FUTURE[what]([entry for entry in entries if "settings" in entry][-1]["settings"])
    file.write_bytes(journal.encode(entries))
    for call in (rs.open, lambda path: write(path, total=2, if_exists="resume")):
        with pytest.raises(rs.VersionError):
            call(tmp_path / "t")
    assert next(tmp_path.rglob("00000.data"))


def test_keys_that_it_does_not_know_are_passed_over(tmp_path):
    def add_keys(contents):
        for place in (contents, contents["counts"], contents["files"][0]):
            place["later"] = 1

    write(path := tmp_path / "t")
    edit(tmp_path / "_t.manifest.json", add_keys)
    assert rs.verify(path).ok and list(rs.open(path)) == [{"x": 1}]
    assert write(path, if_exists="resume").stats.resumed == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda contents: contents.pop("counts"),
        lambda contents: contents.update(files={}),
        lambda contents: contents.update(format=None),
        lambda contents: contents["files"][0].update(size="1"),
        lambda contents: contents["files"][0].pop("crc32c"),
        lambda contents: contents["files"].append(None),
    ],
)
def test_a_value_of_the_wrong_type_is_damage(tmp_path, change):
    write(tmp_path / "t")
    edit(tmp_path / "_t.manifest.json", change)
    with pytest.raises(rs.CorruptDataError):
        rs.open(tmp_path / "t")


@pytest.mark.parametrize("key", ["counts", "records", "last", "given_crc32c"])
def test_a_checkpoint_that_lacks_a_key_is_not_resumed(tmp_path, key):
    with pytest.raises(rs.IncompleteError):
        write(tmp_path / "t", total=2)
    file = tmp_path / "_t.partial" / "journal"
    entries = journal.decode(file.read_bytes())
    del next(entry for entry in entries if "shard" in entry)["shard"][key]
    file.write_bytes(journal.encode(entries))
    with pytest.raises(rs.CorruptDataError):
        write(tmp_path / "t", total=2, if_exists="resume")


NONSENSE = {
    "a count that no shard bears out": lambda c: c["files"][0].update(records=2**31),
    "a count past any integer": lambda c: c["counts"].update(inputs=10**30),
    "a checksum of 64 bits": lambda c: c.update(encoded_crc32c=2**40),
    "a negative size": lambda c: c["files"][0].update(size=-1),
    "marks that are no hex": lambda c: c["files"][0].update(marks="data"),
    "a name that no file can have": lambda c: c["files"][0].update(name="\ud800"),
    "an option that is missing": lambda c: c["options"].pop("total"),
    "an option of another type": lambda c: c["options"].update(shard_records="1"),
    "a field with no name": lambda c: c["schema"].append({}),
}


@pytest.mark.parametrize("what", NONSENSE)
def test_nonsense_with_a_sound_checksum_is_damage(tmp_path, what):
    write(tmp_path / "t")
    write(tmp_path / "u", part=(0, 1))
    for file in (tmp_path / "_t.manifest.json", next(tmp_path.rglob("receipt"))):
        edit(file, NONSENSE[what])
    for call, name in [(rs.open, "t"), (rs.merge, "u")]:
        with pytest.raises(rs.CorruptDataError, match="damaged"):
            call(tmp_path / name)
