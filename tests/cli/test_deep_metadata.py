"""Deep metadata is either rejected when the writer opens, or handled by every command."""

import json
from pathlib import Path

import pytest

import recstream as rs
from support.datasets import EVERY_FORMAT, made


def nested(depth):
    return '{"a":' * (depth - 1) + "[]" + "}" * (depth - 1)


@pytest.mark.parametrize("depth", [982, 100_000])
def test_past_the_limit_it_is_bad_usage(cli, depth):
    Path("t.csv").write_text("a\n1\n")
    made("d", "tfrecord")
    for command in (["convert", "table", "t.csv"], ["salvage", "d"]):
        assert "nested" in cli(*command, "out/t", "--metadata", nested(depth), status=2).err
    assert not Path("out").exists()


def test_metadata_that_holds_itself_is_refused(tmp_path):
    metadata = {}
    metadata |= {"a": metadata, "b": (metadata, metadata)}
    with pytest.raises(ValueError, match="contains itself"):
        rs.RecordWriter(tmp_path / "t", metadata=metadata)


@pytest.mark.sweep(most=1)
@EVERY_FORMAT
def test_deep_metadata_works_in_every_command(cli, kind):
    Path("t.csv").write_text("a\n1\n2\n")
    given = ["table", "t.csv", "t", "--format", kind, "--metadata", nested(800)]
    for part in ("0/2", "1/2"):
        cli("convert", *given, "--part", part)
    cli("merge", "t")
    cli("verify", "t", "--deep")
    for _ in range(2):
        cli("convert", "dataset", "t", "u", "--if-exists", "resume")
    other = nested(800).replace("[]", "[1]")
    cli("convert", "dataset", "t", "u", "--if-exists", "resume", "--metadata", other, status=1)
    cli("salvage", "u", "v")
    (info,) = cli("info", "v", "--json").json["datasets"]
    assert info["metadata"]["a"] == rs.open("t").metadata["a"] == json.loads(nested(799))


def test_the_deepest_that_is_not_refused_is_written(tmp_path):
    metadata = {}
    for _ in range(1000):
        metadata = {"a": metadata}
    while True:
        try:
            writer = rs.RecordWriter(tmp_path / "t", {"x": "int64"}, metadata=metadata)
            break
        except ValueError as refusal:
            assert "nested too deep" in str(refusal)
            metadata = metadata["a"]
    with writer:
        writer.write({"x": 1})
    assert list(rs.open(tmp_path / "t")) == [{"x": 1}]
