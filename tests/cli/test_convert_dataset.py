"""`recstream convert dataset`."""

import re

import recstream as rs
from support.conversions import plain
from support.running import numbered, write


def test_it_reshards_and_shuffles_only_with_a_seed(cli):
    files = write("old", numbered(20), shard_records=7).files
    assert "20 records in 2 files" in cli("convert", "dataset", *files, "a", "--shards", 2).out
    cli("convert", "dataset", "old-*", "b.h5", "--seed", 0)
    assert plain("a") == numbered(20) != plain("b.h5")
    assert "is the source" in cli("convert", "dataset", *files, status=2).err
    assert "old" in cli("convert", "dataset", "odl", "c", status=1).err


def test_the_advice_on_fields_that_do_not_fit_can_be_pasted(cli):
    write("old", [{"id": 1, "name": "a", "tags": [1, 2]}])
    command = ["convert", "dataset", "old", "new", "--format", "idx"]
    advice = re.search(r"--drop \S+", cli(*command, status=2).err)[0]
    assert "'tags' is dropped" in cli(*command, *advice.split()).out
    assert rs.open("new").schema == {"id": "uint8"}
