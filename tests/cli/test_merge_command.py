"""`--part` and `recstream merge`."""

import os

import numpy as np
import pytest


@pytest.fixture
def convert(cli):
    np.save("x.npy", np.arange(10))
    return lambda *more, **options: cli("convert", "arrays", "x.npy", "my data/t", *more, **options)


def test_parts_and_their_merge(cli, convert, tmp_path):
    said = " ".join(convert("--part", "1/2").out.split())
    quoted = '"my data/t"' if os.name == "nt" else "'my data/t'"
    assert "5 records in 1 shard" in said and f"recstream merge {quoted}" in said
    refusal = cli("merge", "my data/t", status=1).err
    assert "part 0 is missing" in refusal and "--if-exists resume" in refusal
    assert convert("--part", "0/2", "--json").json["part"] == [0, 2]
    assert "10 records in 2 shards" in cli("merge", "my data/t").out
    merged = cli("merge", "my data/t", "--json").json
    assert (merged["records"], merged["pattern"]) == (
        10,
        str(tmp_path / "my data/t-?????-of-?????"),
    )


@pytest.mark.parametrize(
    ("part", "words"), [("2/2", "count from 0"), ("/8", "I/N"), ("3", "I/N"), ("0/0", "at least 1")]
)
def test_a_part_that_cannot_be(convert, part, words):
    assert words in convert("--part", part, status=2).err


@pytest.mark.parametrize(
    "command", ["convert images {} out", "preview in {}", "convert arrays {} o"]
)
def test_a_url_where_only_a_local_path_will_do(cli, tmp_path, command):
    said = cli(*command.format("s3://key:secret@bucket/p.png").split(), status=2).err
    assert "local" in said and "secret" not in said and not list(tmp_path.iterdir())


def test_a_store(cli, convert, objects):
    out = "objects://bucket/t.h5"
    assert "--spool-dir" in cli("convert", "arrays", "x.npy", out, status=2).err
    assert "Size" in cli("convert", "arrays", "x.npy", out, "--dry-run").out
    assert out in cli("convert", "arrays", "x.npy", out, "--spool-dir", "spool").out
    assert cli("verify", out, "--json").json["records"] == 10
    cli("convert", "arrays", "x.npy", "objects://bucket/tf/t")
    assert "needs a plugin" in cli("info", "objects://bucket/tf", "--snippet", "tf").out
    assert "complete" in cli("info", "objects://bucket").out and "x" in cli("head", out).out
