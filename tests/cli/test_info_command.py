"""`recstream info`. The snippets are run in conformance/."""

import ast
import glob
import gzip
import os
from pathlib import Path

import pytest

import recstream as rs
from contract.toy import Toy
from recstream._formats import FORMATS
from support import oracle
from support.running import numbered, write
from support.systems import POSIX_ONLY


def test_a_folder_lists_every_dataset(cli, tmp_path):
    write("train", numbered(1500), shard_records=1000, compression="gzip", metadata={"v": 2})
    write("test.h5", numbered(3))
    write("digits", numbered(4), format="idx")
    Path("theirs.tfrecord").write_bytes(oracle.frame(b"payload"))
    with pytest.raises(KeyError), rs.RecordWriter("stopped", shard_records=2) as writer:
        writer.write_many(numbered(5))
        writer.flush()
        raise KeyError

    found = {Path(each["path"]).name: each for each in cli("info", ".", "--json").json["datasets"]}
    assert {
        name: (each["state"], each["format"], each["records"]) for name, each in found.items()
    } == {
        "digits": ("complete", "idx", 4),
        "stopped": ("unfinished", "tfrecord", 4),
        "test.h5": ("complete", "hdf5", 3),
        "theirs.tfrecord": ("unproven", "tfrecord", 1),
        "train": ("complete", "tfrecord", 1500),
    }
    assert found["train"]["schema"] == {"id": "int64"}

    blocks = dict(zip(found, cli("info", ".").out.split("\n\n"), strict=True))
    for expected in ("tfrecord, gzip", "1,500 in 2 shards", "id  int64", '{"v": 2}'):
        assert expected in blocks["train"]
    assert sorted(glob.glob(blocks["train"].split()[-1])) == found["train"]["files"]
    assert "4 so far, with 2 finished shards" in blocks["stopped"]
    assert "plain bytes" in blocks["theirs.tfrecord"]


def test_a_damaged_dataset_is_described_and_exits_1(cli):
    os.remove(write("train", numbered(4), shard_records=2).files[0])
    text = cli("info", "train", status=1).out
    assert "damaged" in text and "is missing" in text and "id  int64" in text


def test_many_classes_are_cut_short_but_not_in_json(cli):
    names = [f"class {number}" for number in range(1000)]
    write("train", [{"label": 0}], {"label": rs.Label(names)})
    text = cli("info", "train").out
    assert "(1,000 classes)" in text and len(text) < 1000
    (dataset,) = cli("info", "train", "--json").json["datasets"]
    assert list(dataset["classes"]["label"]) == names


@pytest.mark.parametrize("framework", ["tf", "torch"])
@pytest.mark.parametrize("odd", ["a'b", 'a"b', "'\"", '"""\\', "a\\'", "{x}\n#\r\x1b猫"])
@POSIX_ONLY
def test_a_snippet_quotes_names(cli, tmp_path, framework, odd):
    write(f"{odd}/train", [{odd: [0.5]}], {odd: rs.Array("float64", (None,))})
    code = cli("info", f"{odd}/train", "--snippet", framework).out
    constants = {node.value for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Constant)}
    assert {odd, str(tmp_path / odd / "train")} <= constants
    assert cli("info", f"{odd}/train", "--snippet", framework, "--json").json["snippet"] == code


@pytest.mark.parametrize("framework", ["tf", "torch"])
def test_a_snippet_for_some_shards_reads_only_those(cli, framework):
    files = write("train", numbered(3), shard_records=1).files
    code = cli("info", *files[:2], "--snippet", framework).out
    assert [repr(file)[1:-1] in code for file in files] == [True, True, False]


def test_mixed_codecs_suit_only_torch(cli):
    Path("a.tfrecord").write_bytes(oracle.frame(b"payload"))
    Path("b.tfrecord").write_bytes(gzip.compress(oracle.frame(b"payload")))
    command = ["info", "a.tfrecord", "b.tfrecord", "--snippet"]
    assert "IterableDataset" in cli(*command, "torch").out
    assert "one kind of compression" in cli(*command, "tf", status=2).err


def test_a_new_format_is_shown_and_has_both_snippets(cli, monkeypatch):
    monkeypatch.setitem(FORMATS, Toy.name, Toy())
    schema = {
        "i": rs.Image("raw", size=(4, 6), mode="L"),
        "kind": rs.Label(["x", "y"]),
        "maybe": rs.Optional("float64"),
    }
    write("t.toy", [{"i": [[0] * 6] * 4, "kind": "y"}], schema)
    assert cli("info", "t.toy", "--json").json["datasets"][0]["classes"] == {
        "kind": {"x": 0, "y": 1}
    }
    assert cli("head", "t.toy", "--json").json["records"] == [
        {"i": {"format": "raw", "size": 24}, "kind": {"id": 1, "name": "y"}}
    ]
    assert cli("preview", "t.toy", "s.png", "--json").json["records"] == 1
    tf, torch = (cli("info", "t.toy", "--snippet", each).out for each in ("tf", "torch"))
    assert compile(tf, "tf", "exec") and compile(torch, "torch", "exec")
    assert 'tf.reshape(tf.io.decode_raw(record["i"], tf.uint8), [4, 6, 1])' in tf
    assert '"maybe": tf.constant(float("nan"), tf.float64, [])' in tf
    assert 'STACKED = ["i", "kind"]' in torch and "decode=True" in torch
