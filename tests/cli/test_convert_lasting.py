"""Splits and appends, as a user of the command line sees them."""

import re
from pathlib import Path

from support.growing import grow

SPLIT = ["convert", "images", "classes", "out/{split}", "--splits", "train=0.8,val=0.2"]


def test_the_summary_has_each_class_in_each_split(cli):
    grow(Path(), [*(f"cat{n}" for n in range(10)), "dog1"])
    done = cli(*SPLIT, "--stratify")
    assert re.search(r"train +val\n +0  cat +8 +2\n +1  dog +1 +0\n", done.out), done.out
    assert "Warning: the split 'val' lacks the class 'dog'" in done.err
    grow(Path(), [f"dog{n}" for n in range(2, 6)])
    splits = cli(*SPLIT, "--stratify", "--if-exists", "append", "--json").json["splits"]
    assert {name: each["stats"]["records"] for name, each in splits.items()} == {
        "train": 3,
        "val": 1,
    }
    assert "--stratify was True" in cli(*SPLIT, "--if-exists", "append", status=1).err


def test_an_addition(cli):
    command = ["convert", "images", "classes", "out/train", "--checkpoint-seconds", "0.5"]
    grow(Path(), ["cat1", "cat2"])
    cli(*command)
    grow(Path(), ["cat3"])
    done = cli(*command, "--if-exists", "append", "--append-id", "monday").out
    assert "1 record in 1 shard" in done and "it had 2 records before" in done
    assert "nothing was added" in cli(*command, "--if-exists", "append").out
    assert "--if-exists append" in cli(*command, "--append-id", "a", status=2).err
